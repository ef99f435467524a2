import re
import shutil
import subprocess
import zipfile
from contextlib import contextmanager
from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.build import build_platform_binary
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from numpy.testing import assert_allclose, assert_array_equal

import blockrun
from blockrun import Builder, Fault, Invalid
from blockrun.tools.cli import main
from blockrun.tools.export import record

GRAPHS = Path(blockrun.__file__).with_name("graphs")
# `push` follows `error` at once, `total` only through a state, and `time` not at all.
CONTROLLER = """
    description: A <controller> & its "trip".
    rate: 100 Hz
    params: {k: [2, 3], gap: 1 mm}
    tunable: {k: [0, 10], gap: [0 mm, 5 mm]}
    blocks:
      error: {type: input, initial: [1 m, 2 m]}
      push: {type: gain, in: error, k: $k, names: [left-leg, right]}
      total: {type: integrator, in: error.y.0}
      time: {type: ramp, slope: 1 m/s^2, at: 0}
      wide: {type: constant, value: $gap}
      guard: {type: trip, in: error.y.1, max: 100 m}
    log: [push, total, time, wide]
    """
ERROR = np.random.default_rng(0).normal(size=(12, 2))
INPUTS, PUSH, TOTAL, GAIN = [1, 2], 3, 5, 8  # value references


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmu")
    (folder / "string.yaml").write_text(CONTROLLER)
    blockrun.export(blockrun.load(folder / "string.yaml"), folder / "unit.fmu")
    return folder / "unit.fmu"


def played(graph, names):
    rows = []
    with graph.start(compiled=False) as simulation:
        for error in ERROR:
            simulation["error"] = error
            simulation.step()
            rows.append(np.hstack([simulation[name] for name in names]))
    return np.array(rows)


@pytest.fixture(scope="module")
def expected(unit):
    return played(blockrun.load(unit.with_name("string.yaml")), ["push", "total", "time", "wide"])


def simulate(file, inputs, period, **options):
    """FMPy's rows for the inputs of each tick, and for the outputs without the time."""
    names = [each.name for each in fmpy.read_model_description(file).modelVariables if each.causality == "input"]
    times = period * np.repeat(np.arange(len(inputs) + 1), 2)[1:-1]
    held = np.rec.fromarrays([times, *np.repeat(inputs, 2, axis=0).T], names=["time", *names])
    options = {"stop_time": period * (len(inputs) - 1), "output_interval": period} | options
    rows = np.array(fmpy.simulate_fmu(str(file), input=held, **options).tolist())
    if options.get("use_event_mode"):  # the last row of each time is the one after its event
        rows = rows[np.diff(rows[:, 0], append=np.inf) > period / 2]
    return rows[:, 1:]


@contextmanager
def started(unit, folder, start_time=0.0):
    fmu = fmpy.instantiate_fmu(fmpy.extract(unit, folder), fmpy.read_model_description(unit), logger=lambda *_: None)
    fmu.enterInitializationMode(startTime=start_time)
    fmu.exitInitializationMode()
    yield fmu
    fmu.freeInstance()


def test_it_is_valid_and_describes_the_signals(unit):
    assert validate_fmu(str(unit)) == []
    description = fmpy.read_model_description(unit)
    assert description.description.startswith('A <controller> & its "trip".')
    assert [(each.name, each.causality, each.unit, each.start) for each in description.modelVariables] == [
        ("time", "independent", "s", None),
        ("error[1]", "input", "m", "1.0"),
        ("error[2]", "input", "m", "2.0"),
        ("push.'left-leg'", "output", None, None),
        ("push.right", "output", None, None),
        ("total", "output", "m.s", None),
        ("time_", "output", "m/s", None),
        ("wide", "output", "m", None),
        ("k[1]", "parameter", None, "2.0"),
        ("k[2]", "parameter", None, "3.0"),
        ("gap", "parameter", "m", "0.001"),
    ]
    direct = [
        [each.name for each in output.dependencies if each.causality == "input"] for output in description.outputs
    ]
    assert direct == [["error[1]", "error[2]"]] * 2 + [[]] * 3
    assert not any(name.startswith("sources/fmi3") for name in zipfile.ZipFile(unit).namelist())


def test_with_events_fmpy_gives_each_ticks_outputs_at_its_time(unit, expected):
    assert_allclose(simulate(unit, ERROR, 0.01, use_event_mode=True), expected, atol=1e-15)


def test_without_events_only_the_outputs_that_wait_for_an_input_come_a_step_later(unit, expected):
    found = simulate(unit, ERROR, 0.01)
    assert_allclose(found[:, :2], expected[[0, *range(11)], :2], atol=1e-15)
    assert_allclose(found[:, 2:], expected[:, 2:], atol=1e-15)


@pytest.mark.parametrize("step", [0.03, 0.0025, 0.007, 0.013])
def test_it_ticks_at_its_own_period_whatever_the_steps(unit, tmp_path, step):
    with started(unit, tmp_path, start_time=5.0) as fmu:
        for k in range(1, 30):
            fmu.doStep(5 + (k - 1) * step, step)
            assert fmu.getFloat64([TOTAL]) == pytest.approx([0.01 * np.floor(k * step / 0.01 + 1e-9)])


def test_instances_stay_apart_and_each_can_be_saved_and_reset(unit, tmp_path):
    def total_after(fmu, t, error):
        fmu.setFloat64(INPUTS, [error, 0])
        fmu.doStep(t, 1)
        return round(fmu.getFloat64([TOTAL])[0], 9)

    with started(unit, tmp_path) as first:
        second = fmpy.instantiate_fmu(tmp_path, fmpy.read_model_description(unit))  # of the same library
        second.enterInitializationMode()
        second.exitInitializationMode()
        assert (total_after(first, 0, 1), total_after(second, 0, 5)) == (1, 5)
        saved = first.getFMUState()
        assert total_after(first, 1, 2) == 3
        first.setFMUState(saved)
        second.setFMUState(second.deserializeFMUState(first.serializeFMUState(saved)))
        assert (total_after(first, 1, 7), total_after(second, 1, 8)) == (8, 9)
        first.setFloat64([GAIN], [9])
        first.reset()
        first.enterInitializationMode()
        first.exitInitializationMode()
        assert first.getFloat64([PUSH, GAIN]) == [2, 2]
        assert total_after(first, 0, 4) == 4
        second.freeInstance()


def test_a_param_changes_between_steps_within_its_range_and_wrong_calls_are_refused(unit, tmp_path):
    with started(unit, tmp_path) as fmu:
        fmu.doStep(0, 0.01)
        fmu.setFloat64([GAIN + 1, *INPUTS], [5, 1, 10])
        wrong = [(fmu.setFloat64, [at], [11]) for at in (GAIN, PUSH, 0, 99)]
        wrong += [(fmu.getFloat64, [99]), (fmu.getInt32, [1]), (fmu.deserializeFMUState, b"other")]
        wrong += [(fmu.doStep, *times) for times in [(0.5, 0.01), (0.01, 0), (0.01, np.inf), (0.01, np.nan)]]
        for function, *arguments in wrong:
            with pytest.raises(FMICallException):
                function(*arguments)
        assert fmu.getFloat64([PUSH, PUSH + 1, GAIN]) == [2, 50, 2]


def as_block(unit, **options):
    builder = Builder(rate=100)
    builder.add("it", "fmu", builder.add("error", "input", initial=["0 m", "0 m"]), file=unit, **options)
    return builder.build()


def test_the_fmu_block_runs_it_with_no_delay_and_reports_its_trip(unit, expected):
    ports = [f"it.{port}" for port in ("push_left_leg", "push_right", "total", "time", "wide")]
    assert_allclose(played(as_block(unit), ports), expected, atol=1e-15)
    assert_array_equal(played(as_block(unit, start={"k": [4, 3]}), ports[:1]), 4 * ERROR[:, :1])
    with as_block(unit).start(compiled=False) as simulation:
        simulation["error"] = [0, 101]
        with pytest.raises(Fault, match=r"at tick 0 .* It says: guard failed at 0 s"):
            simulation.step()


def test_the_command_writes_the_same_bytes_and_replaces_only_its_own(unit, tmp_path, capsys):
    copy = Path(shutil.copy(unit, tmp_path))
    command = ["export", str(unit.with_name("string.yaml")), "-o", str(copy)]
    assert main(command) == 0
    assert copy.read_bytes() == unit.read_bytes()
    with zipfile.ZipFile(copy, "a") as packed:
        packed.writestr("documentation/index.html", "mine")
    edited = copy.read_bytes()
    assert main(command) == 2
    assert "would be lost" in capsys.readouterr().err
    assert copy.read_bytes() == edited


def test_nothing_is_written_without_a_compiler(unit, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(Invalid, match="no C compiler"):
        blockrun.export(blockrun.load(unit.with_name("string.yaml")), tmp_path / "unit.fmu")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.verify
def test_fmpy_rebuilds_it_from_its_source_which_is_clean_c99(unit, expected, tmp_path):
    folder = fmpy.extract(unit, tmp_path, include=lambda name: not name.startswith("binaries"))
    build_platform_binary(folder)
    assert_allclose(simulate(folder, ERROR, 0.01, use_event_mode=True), expected, atol=1e-15)
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2", "-c"]
    for compiler in filter(shutil.which, ["gcc", "clang"]):
        headers = Path(fmpy.__file__).with_name("c-code")
        subprocess.run([compiler, *strict, f"-I{headers}", *folder.glob("sources/*.c")], cwd=tmp_path, check=True)


@pytest.mark.verify
@pytest.mark.parametrize("name", ["motor_pid", "cbi_lift", "furuta", "quadrotor"])
def test_an_examples_unit_is_valid_and_gives_the_simulations_commands(name, tmp_path):
    graph = blockrun.load(GRAPHS / f"{name}.yaml")
    code = blockrun.export(graph, tmp_path / "unit.fmu")
    assert validate_fmu(str(tmp_path / "unit.fmu")) == []
    inputs, outputs = record(graph, code, 500)
    assert_allclose(simulate(tmp_path / "unit.fmu", inputs, code.period, use_event_mode=True), outputs, atol=1e-9)


@pytest.mark.verify
@pytest.mark.parametrize(("latency", "float32"), [("1 ms", False), ("1 ms", True), ("0 ms", False)])
def test_an_exported_controller_takes_its_own_place_in_the_loop(graph, tmp_path, latency, float32):
    text = (
        (GRAPHS / "motor_pid.yaml").read_text().replace("0.02 deg", "0").replace("latency: 1 ms", f"latency: {latency}")
    )
    original = graph(text)
    code = blockrun.export(original, tmp_path / "unit.fmu", float32=float32)
    drive = "before" if any(port.previous for port in code.inputs) else "drive"
    block = f"pid: {{type: fmu, file: unit.fmu, in: {{encoder: encoder, drive: {drive}}}}}"
    text = re.sub(r"pid: +\{.*", block + "\n  before: {type: delay, in: drive, time: 1 ms}", text)
    assert_allclose(graph(text).run()["motor"], original.run()["motor"], atol=1e-4 if float32 else 1e-9)
