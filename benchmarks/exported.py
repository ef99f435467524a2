"""Exported C on an emulated Cortex-M: instructions and flash beside CasADi's C, the lift's memory, and the wait."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import cases
import numpy as np
from environments import CASADI, python_with
from from_tests import cortex
from peers import workloads as W
from report import GRAPHS, best, command, row

from blockrun import Export, export, load
from blockrun.tools.export import record

TICKS = 200
LEVELS = "-O3", "-O2", "-Os"  # the targets are for the first
FLAGS = ["-fno-math-errno"]
PEER = Path(__file__).parent / "peers" / "peer_casadi_c.py"

# What CasADi's `run` does for its tick.
LOOP = """
#include "{name}.h"

void run(long ticks, {name}_state *s, {name}_outputs *log) {{
    {name}_inputs in = {{0}};
    for (long k = 0; k < ticks; k++)
        if ({name}_step(s, &in, log + k)) return;
}}
"""


class Cost(NamedTuple):
    instructions: float  # a tick
    flash: int  # with the C library
    own_flash: int


def measure(folder: Path, environments: Path) -> None:
    casadi = python_with(CASADI, (3, 11), environments, "casadi")
    graphs = cases.workloads(folder)
    for name in ("lqg", "bank"):
        code = export(graphs[name])
        peer = json.loads(subprocess.check_output([casadi, PEER, "--emit", name]))
        for level in LEVELS:
            _compare(name, level, _ours(code, level), _theirs(name, peer, level))
    for chip in cortex.CHIPS:
        _lift(chip)
    exporting = "export", GRAPHS / "cbi_lift.yaml", "-o", folder / "firmware"
    for options in ((), ("--float32",)):
        command(*exporting, *options, cache=folder / "cache")
        row(" ".join(["cbi_lift: a warm export", *options]), best(*exporting, *options, cache=folder / "cache"), "s", 3)


def _compare(name: str, level: str, ours: Cost, theirs: Cost) -> None:
    is_held = level == LEVELS[0]
    most = theirs.instructions if is_held else None
    note = f"{ours.instructions:.0f}; CasADi {theirs.instructions:.0f}"
    row(f"{name}, M7, {level}: instructions a tick", ours.instructions, "", most, note)
    most = theirs.flash / 2e3 if is_held and name == "bank" else None
    note = (
        f"CasADi {theirs.flash / 1e3:.1f}; without libraries {ours.own_flash / 1e3:.1f}, {theirs.own_flash / 1e3:.1f}"
    )
    row(f"{name}, M7, {level}: flash", ours.flash / 1e3, "kB", most, note)


def _ours(code: Export, level: str) -> Cost:
    files = cortex.controller_files(code) | {"loop.c": LOOP.format(name=code.name)}
    board = cortex.Board("M7", files, ["run", f"{code.name}_init"], [level, *FLAGS])
    state = board.allocate(code.state_bytes)
    board.call(f"{code.name}_init", state)
    return _run(code.name, board, state)


def _theirs(name: str, peer: dict, level: str) -> Cost:
    board = cortex.Board("M7", {"tick.c": peer["source"]}, ["run"], [level, *FLAGS])
    first = np.array(peer["start"])
    state = board.allocate(first.nbytes)
    board.write(state, first)
    return _run(name, board, state)


def _run(name: str, board: cortex.Board, state: int) -> Cost:
    expected = W.reference(name, TICKS)
    log = board.allocate(expected.nbytes)
    instructions = board.profile("run", TICKS, state, log).total()
    np.testing.assert_allclose(board.read(log, expected.size, np.float64), expected.ravel(), rtol=0, atol=1e-9)
    return Cost(instructions / TICKS, board.program.flash, board.own_flash)


def _lift(chip: str) -> None:
    """The memory of the lift's controller, with the stack of a whole run in the loop with its plant."""
    graph = load(GRAPHS / "cbi_lift.yaml")
    code = export(graph, float32=chip == "M4F")
    for level in LEVELS:
        firmware = cortex.Firmware(chip, code, [level])
        record(graph, code, int(graph.ticks()), firmware.step)
        note = f"its next tick takes {firmware.profile_step().total()} instructions"
        row(f"cbi_lift, {chip}, {level}: flash", firmware.program.flash / 1e3, "kB", 32, note)
        note = f"state {code.state_bytes}, stack {firmware.stack}"
        row(f"cbi_lift, {chip}, {level}: RAM", firmware.ram / 1e3, "kB", 4, note)
