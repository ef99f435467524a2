"""The self-test and the example that go with an export, built and run."""

import re
import subprocess
from pathlib import Path

import pytest
from exports import COMPILERS, WARNINGS

import blockrun
from blockrun import Invalid, export, load

GRAPHS = Path(blockrun.__file__).parent / "graphs"
NAMES = "pendulum_lift cbi_lift cbi_squat furuta quadrotor dc_motor spring twolink_squat arm".split()  # noqa: SIM905
MAIN = """
#include "it_selftest.h"
int main(void) { static it_state s; return it_selftest(&s) != 0; }
"""
ARDUINO = "#include <stdint.h>\nunsigned long micros();\nvoid setup();\nvoid loop();\n"
# Runs the sketch for 3 s across the wrap of micros(), and prints what it did.
BOARD = """
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
static unsigned long now = 4294000000UL;
static int steps, stops;
static double reading;
unsigned long micros() { return now % 4294967296UL; }
#include "sketch.ino"
int main(int, char **given) {
    setup();
    for (int i = 0; i < 300005; i++, now += 10) {
        if (i == 150000 && given[1][0] == 'l') now += 2000;
        if (i == 150000 && given[1][0] == 'n') reading = NAN;
        loop();
    }
    printf("%d %d", steps, stops > 1);
}
"""


def passes(folder, *flags, compiler="gcc"):
    (folder / "main.c").write_text(MAIN)
    command = [compiler, "-std=c99", *WARNINGS, *flags, "main.c", "it.c", "it_selftest.c", "-o", "main", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    return subprocess.run([folder / "main"], check=False).returncode == 0


def pid(**params):
    return load(GRAPHS / "motor_pid.yaml", **params)


@pytest.mark.parametrize("float32", [False, True])
def test_the_self_test_fails_on_a_tampered_gain(tmp_path, float32):
    source = export(pid(), tmp_path, name="it", float32=float32).source
    assert passes(tmp_path)
    tampered, count = re.subn(r"\b30\.0(?=f?\b)", "30.03", source)
    assert count
    (tmp_path / "it.c").write_text(tampered)
    assert not passes(tmp_path)


@pytest.mark.verify
@pytest.mark.parametrize("float32", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_the_self_test_of_an_example_is_small_and_allows_other_rounding(tmp_path, name, float32):
    export(load(GRAPHS / f"{name}.yaml"), tmp_path, name="it", float32=float32)
    for compiler in COMPILERS:
        single = ["-Wdouble-promotion", "-Wfloat-conversion"] * float32
        subprocess.run([*compiler, *WARNINGS, *single, "-fsyntax-only", "it_selftest.c"], cwd=tmp_path, check=True)
    assert passes(tmp_path, "-fsanitize=undefined,address", "-fno-sanitize-recover=all")
    assert passes(tmp_path, "-O2", "-march=native", "-ffp-contract=fast")
    assert passes(tmp_path, "-O2", "-march=native", "-ffp-contract=fast", compiler="clang")
    header = (tmp_path / "it_selftest.h").read_text()
    assert "recorded" in header
    assert int(re.search(r"([\d,]+)[\s*]+bytes", header)[1].replace(",", "")) < (12_000 if float32 else 24_000)


@pytest.mark.verify
@pytest.mark.parametrize(("param", "value"), [("m", "24.2 g"), ("kv", "0.00505 Nm/V")])
def test_the_self_test_fails_on_another_controller(tmp_path, param, value):
    export(load(GRAPHS / "furuta.yaml"), tmp_path, name="it", float32=True)
    export(load(GRAPHS / "furuta.yaml", **{param: value}), name="it", float32=True).write(tmp_path)
    assert not passes(tmp_path)


def test_with_no_simulation_the_inputs_are_made_up(graph, tmp_path):
    text = "{rate: 100, params: {k: 2}, blocks: {u: {type: input}, y: {type: gain, in: u, k: $k}}, log: [y]}"
    export(graph(text), tmp_path, name="it")
    assert "made up" in (tmp_path / "it_selftest.h").read_text()
    assert passes(tmp_path)
    export(graph(text, k=2.0001), name="it").write(tmp_path)
    assert not passes(tmp_path)


def test_the_files_repeat_and_no_edit_is_lost(tmp_path):
    def texts(folder):
        return {path.relative_to(folder): path.read_text() for path in folder.rglob("*.*")}

    for folder in "ab":
        export(pid(), tmp_path / folder, name="it")
    assert len(texts(tmp_path / "a")) == 5
    assert texts(tmp_path / "a") == texts(tmp_path / "b")
    example = tmp_path / "a" / "example" / "it_example.ino"
    example.write_text("mine")
    export(pid(kp=31), tmp_path / "a", name="it")
    assert example.read_text() == "mine"
    (tmp_path / "b" / "it_selftest.c").write_text("mine")
    before = texts(tmp_path / "b")
    with pytest.raises(Invalid, match=r"it_selftest\.c would be lost"):
        export(pid(kp=31), tmp_path / "b", name="it")
    assert texts(tmp_path / "b") == before


def test_a_double_of_32_bits_is_refused_by_the_compiler(tmp_path):
    export(pid(), name="it").write(tmp_path)
    for narrow in (["-U__SIZEOF_DOUBLE__", "-D__SIZEOF_DOUBLE__=4"], ["-Ddouble=float"]):
        done = subprocess.run(["gcc", "-fsyntax-only", *narrow, "it.h"], cwd=tmp_path, capture_output=True, check=False)
        assert re.search(b"only 32 bits|needs_a_double_of_64_bits", done.stderr)


def test_the_example_keeps_time_and_stops_when_it_should(graph, tmp_path):
    export(
        graph("{rate: 3 kHz, blocks: {u: {type: input}, y: {type: gain, in: u, k: 2}}, log: [y]}"), tmp_path, name="it"
    )
    (tmp_path / "Arduino.h").write_text(ARDUINO)
    (tmp_path / "board.cpp").write_text(BOARD)
    sketch = (tmp_path / "example" / "it_example.ino").read_text()
    sketch = sketch.replace("(void)out;", "(void)out; steps++;").replace("(void)\n{\n}", "(void) { stops++; }")

    def run(sketch, *events):
        (tmp_path / "sketch.ino").write_text(sketch)
        command = ["g++", "-std=c++11", *WARNINGS, "-I.", "board.cpp", "it.c", "it_selftest.c", "-o", "board"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return [subprocess.check_output([tmp_path / "board", event], text=True) for event in events]

    assert run(sketch, "as it stands") == ["0 1"]
    filled_in = sketch.replace("return false;", "in->u = reading; return true;")
    assert run(filled_in, "usual", "late", "nan") == ["9000 0", "4499 1", "4499 1"]


@pytest.mark.verify
def test_a_controller_that_no_known_input_runs_is_written_by_itself(graph, tmp_path):
    text = "{rate: 100, blocks: {u: {type: input}, low: {type: trip, in: u, min: 20}}, log: [u]}"
    export(graph(text), tmp_path / "out", name="it")
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"it.c", "it.h"}


@pytest.mark.verify
def test_a_rig_with_devices_has_a_self_test(tmp_path):
    export(load(GRAPHS / "cbi_lift.yaml", rig="can"), tmp_path, name="it")
    assert passes(tmp_path)


@pytest.mark.verify
@pytest.mark.parametrize("chip", ["M4F", "M7"])
@pytest.mark.parametrize("name", ["cbi_lift", "furuta", "quadrotor"])
def test_the_self_test_passes_with_the_libm_and_the_fused_operations_of_a_cortex(tmp_path, name, chip):
    import cortex  # late, as only the extra `verify` has its packages

    code = export(load(GRAPHS / f"{name}.yaml"), tmp_path, name="it", float32=chip == "M4F")
    files = {path.name: path.read_text() for path in tmp_path.glob("*.[ch]")}
    board = cortex.Board(chip, files, ["it_selftest"], ["-O2", "-ffp-contract=fast"])
    assert board.call("it_selftest", board.allocate(code.state_bytes)) == 0
