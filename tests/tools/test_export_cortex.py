"""Exported C on the instruction sets of a Cortex-M4F, in float32, and of a Cortex-M7, in double precision."""

import re
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from exports import WARNINGS
from numpy.testing import assert_allclose

import blockrun
from blockrun import export, load
from blockrun.runtime.engine import Simulation, read_meters
from blockrun.runtime.plan import Meter, look_up
from blockrun.tools.export import record
from blockrun.tools.export.run import write_export

pytestmark = pytest.mark.verify

GRAPHS = Path(blockrun.__file__).parent / "graphs"
EXAMPLES = ["cbi_lift", "furuta", "quadrotor"]
# What GCC calls of itself: to copy and clear, and to convert and divide 64-bit counts.
COMPILERS_OWN = {"memcpy", "memmove", "memset", "__aeabi_l2f", "__aeabi_ul2f", "__aeabi_ldivmod"}
SOFT_DOUBLE = re.compile(r"__aeabi_(c?d\w+|\w+2d)|__[a-z]+df[a-z]*\d?")


@pytest.fixture
def cortex():
    """Imported late, as only the extra `verify` has its packages."""
    import cortex

    return cortex


@cache
def exported(name, chip):
    graph = load(GRAPHS / f"{name}.yaml")
    return graph, export(graph, float32=chip == "M4F")


def scores(graph, code, commands):
    """The graph's metrics when the rig gets these commands. Its own controller only watches, for those that name it."""
    sources = [look_up(graph.plan.scope, port.signal) for port in code.outputs]
    plan = replace(graph.plan, idle=graph.plan.idle | {ref.block for source in sources for ref in source.refs()})
    meters = [Meter(metric) for metric in plan.metrics]
    with Simulation(plan, plan.seed, compiled=True) as simulation:
        words = np.concatenate([simulation.addresses_of(source) for source in sources])
        for row in commands:
            simulation.memory[words] = row
            simulation.step()
        read_meters(meters, simulation.structure.layout.metrics, simulation.memory)
    return [meter.score for meter in meters]


def missed(scores):
    return [(metric.name, value) for metric, value in scores if not metric.holds(value)]


@pytest.mark.parametrize("level", ["-Os", "-O2", "-O3"])
@pytest.mark.parametrize("chip", ["M4F", "M7"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_in_the_loop_with_its_plant_it_keeps_the_bounds_of_its_graph(cortex, name, chip, level):
    graph, code = exported(name, chip)
    ticks = int(graph.ticks())
    commands = record(graph, code, ticks, cortex.Firmware(chip, code, [level, *WARNINGS]).step).outputs
    assert not missed(scores(graph, code, commands))
    if not code.float32:  # not for the whole run: a pendulum magnifies rounding until an encoder's count differs
        assert_allclose(commands[:500], record(graph, code, 500).outputs, rtol=0, atol=1e-9)


@pytest.mark.parametrize("chip", ["M4F", "M7"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_self_test_passes_and_fails_once_the_commands_are_wrong(cortex, name, chip, tmp_path):
    graph, code = exported(name, chip)
    write_export(code, graph, tmp_path)
    files = {path.name: path.read_text() for path in tmp_path.glob("*.[ch]")}

    def first_wrong_step(files, *flags):
        board = cortex.Board(chip, files, [f"{name}_selftest"], [*flags, *WARNINGS])
        assert not (code.float32 and any(map(SOFT_DOUBLE.fullmatch, board.program.symbols)))
        return board.call(f"{name}_selftest", board.allocate(code.state_bytes))

    for flags in (["-Os"], ["-O2", "-std=c99"], ["-O3"]):  # under c99, no product is fused with a sum
        assert first_wrong_step(files, *flags) == 0
    doubled = re.sub(r"(out->\S+ =)", r"\1 2 *", code.source)
    assert first_wrong_step(files | {f"{name}.c": doubled}, "-Os") > 0


@pytest.mark.parametrize("name", EXAMPLES)
def test_without_commands_the_bounds_are_missed(name):
    graph, code = exported(name, "M7")
    assert missed(scores(graph, code, np.zeros(int(graph.ticks()))))


@pytest.mark.parametrize("level", ["-Os", "-O2", "-O3"])
@pytest.mark.parametrize("name", EXAMPLES)
def test_on_an_m4f_it_has_no_software_double_no_global_and_no_call_beyond_libm(cortex, name, level):
    firmware = cortex.Firmware("M4F", exported(name, "M4F")[1], [level])
    libm = cortex.gcc("M4F", "-print-file-name=libm.a").strip()
    listed = subprocess.check_output(["arm-none-eabi-nm", "--defined-only", "--just-symbols", libm], text=True)
    own = firmware.objects[f"{name}.c"]
    assert not list(filter(SOFT_DOUBLE.fullmatch, firmware.program.symbols))
    assert own.writable == 0
    assert own.undefined - set(listed.split()) <= COMPILERS_OWN


def test_those_checks_find_a_double_and_a_global(cortex):
    board = cortex.Board("M4F", {"a.c": "float x; void grow(void) { x *= 1.1; }"}, ["grow"], ["-O2"])
    assert {"__aeabi_dmul", "__aeabi_f2d"} <= set(filter(SOFT_DOUBLE.fullmatch, board.program.symbols))
    assert board.objects["a.c"].writable == 4


def test_instructions_and_stack_are_counted_exactly(cortex):
    body = "push {r4, lr}; 1: cmp r0, #2; it eq; addeq.w r1, r1, #1000; subs r0, #1; bne 1b; pop {r4, pc}"
    board = cortex.Board("M7", {"a.c": f'__attribute__((naked)) void spin(void) {{ asm("{body}"); }}'}, ["spin"], [])
    assert board.profile("spin", 10) == {"spin": 1 + 10 * 5 + 1}
    assert board.stack == 8
