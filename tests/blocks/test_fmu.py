import math
import os
import tempfile
import zipfile

import fmpy
import numpy as np
import pytest
from fmus import TYPES, entries_of, variable, write_cart, write_integrator, write_registers, zipped
from numpy.testing import assert_allclose, assert_array_equal

import blockrun
from blockrun import Fault, GraphError, read_recording
from blockrun.runtime import limits

FORCE = np.random.default_rng(0).normal(size=20)
BOTH = pytest.mark.parametrize("version", [2, 3])
COMPILED_TO_VERIFY = pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
LOOP = """
    rate: 100 Hz
    duration: 0.2 s
    params: {mass: 2 kg}
    tunable: {mass: [1 kg, 3 kg]}
    blocks:
      force: {type: formula, in: [cart.x], y: 1 - x}
      cart: {type: fmu, in: force, file: cart.fmu, start: {mass: $mass}}
    metrics:
      reach: {max: cart.x}
    """
UNITS = """<UnitDefinitions>
    <Unit name="degC"><BaseUnit K="1"/></Unit>
    <Unit name="Fahrenheit"><BaseUnit K="1" factor="0.5555555555555556" offset="255.3722222222222"/></Unit>
    <Unit name="rpm"><BaseUnit s="-1" factor="0.10471975511965977"/></Unit>
    <Unit name="turn"><BaseUnit rad="1" factor="6.283185307179586"/></Unit>
    <Unit name="mmol"><BaseUnit mol="1" factor="0.001"/></Unit>
    <Unit name="deg"/><Unit name="kg.m2"/><Unit name="apples"/></UnitDefinitions>
    <TypeDefinitions><Float64Type name="Angle" unit="deg"/>
    <Float64Type name="Rise" unit="degC" relativeQuantity="true"/>
    <EnumerationType name="Gear"><Item name="low" value="1"/><Item name="high" value="7"/></EnumerationType>
    </TypeDefinitions>"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "cart.fmu"


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """The folder for temporary files."""
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


@BOTH
def test_another_exporters_unit_follows_its_closed_form_and_fmpy(drive, file, version):
    found = drive("fmu", {"force": FORCE}, file=write_cart(file, version), start={"mass": "500 g", "v": 3})
    t = 0.01 * np.arange(20)
    since = np.maximum(t[:, None] - t, 0)
    assert_allclose(found["v"], 3 * np.exp(-2 * t) - np.expm1(-2 * since) @ np.diff(FORCE, prepend=0), rtol=1e-12)
    held = np.array(
        list(zip(np.repeat(t, 2)[1:], np.repeat(FORCE, 2), strict=False)), [("time", float), ("force", float)]
    )
    theirs = fmpy.simulate_fmu(
        str(file), stop_time=0.19, output_interval=0.01, input=held, start_values={"mass": 0.5, "v": 3}, validate=False
    )
    assert_allclose([found["x"], found["v"]], [theirs["x"], theirs["v"]], atol=1e-14)


@BOTH
@COMPILED_TO_VERIFY
def test_each_output_is_of_its_ticks_time_whatever_the_steps(drive, file, version, compiled):
    write_integrator(file, version)
    for options, period in [({}, 1), ({"max_step": "3 ms"}, 1), ({"rate": 25}, 4)]:
        found = drive("fmu", {"u": FORCE}, file=file, compiled=compiled, **options)
        assert_allclose(found["clock"][::period], 0.01 * np.arange(0, 20, period), rtol=1e-14)
        assert_allclose(found["y"][period::period], 0.01 * period * np.cumsum(FORCE[::period])[:-1], atol=1e-15)


def test_a_step_that_its_fixed_step_does_not_divide_is_refused(drive, refusal, file):
    write_integrator(file, interface='fixedInternalStepSize="0.004"')
    assert "a step of 0.01 s is 2.5 of the fixed steps of 0.004 s" in refusal("fmu", {"u": FORCE}, file=file)
    assert drive("fmu", {"u": FORCE}, file=file, rate=50)["clock"][2] == 0.02


@BOTH
@COMPILED_TO_VERIFY
def test_every_type_of_number_goes_in_and_comes_out(drive, file, version, compiled):
    kinds = list(TYPES[version])
    declared = [variable(f"to{kind}", 10 + i, "input", kind, version) for i, kind in enumerate(kinds)]
    declared += [variable(kind, 110 + i, "output", kind, version) for i, kind in enumerate(kinds)]
    given = [0.1, 2.6, -2.6, 200, -4e4, 3e9, 2.0**52 + 1, 0, 0]
    write_registers(file, "".join(declared), version)
    found = drive("fmu", {f"to{kind}": given for kind in kinds}, file=file, compiled=compiled)
    for kind in kinds:
        if kind == "Boolean":
            expected = np.not_equal(given, 0)
        elif "Int" in kind:
            whole = np.iinfo("int32" if version == 2 else kind.lower())
            expected = np.clip(np.rint(given), whole.min, whole.max)
        else:
            expected = np.array(given, np.float32 if kind == "Float32" else float)
        assert_array_equal(found[kind][1:], expected[:-1], kind)


def test_names_and_arrays_become_ports(bench, file):
    elements = {"body.v[2]": 11, "body.v[1]": 10, "der(q[1])": 12, "der(q[2])": 13, "gap[1]": 14, "gap[3]": 15}
    elements |= {"output": 10, "der(x)": 11, "der_x": 12, "2nd": 13, "R[1,1]": 10, "R[1,2]": 11, "R[2,1]": 12}
    declared = [variable(name, 100 + at, "output") for name, at in (elements | {"R[2,2]": 13}).items()]
    declared.append(variable("rate", 5010, "input", inside='<Dimension start="2"/><Dimension start="3"/>'))
    declared.append(variable("inner.w", 115, "local") + variable("label", 1, "output", "String"))
    rows = [[[1, 2, 3], [4, 5, 6]]] * 2
    made = bench("fmu", {"rate_": rows}, file=write_registers(file, "".join(declared)))
    found = {port: rows[1].tolist() for port, rows in made.play(made.graph.start(compiled=False)).items()}
    assert found == {"body_v": [1, 2], "der_q": [3, 4], "gap_1": 5, "gap_3": 6, "R": [[1, 2], [3, 4]]} | {
        "output_": 1,
        "der_x": 2,
        "der_x_": 3,
        "variable_2nd": 4,
    }
    made = bench("fmu", {"rate_": rows}, file=file, outputs=["inner.w", "body.v[2]", "der(q)"])
    found = {port: rows[1].tolist() for port, rows in made.play(made.graph.start(compiled=False)).items()}
    assert found == {"inner_w": 6, "body_v_2": 2, "der_q": [3, 4]}


@pytest.mark.parametrize(
    ("attributes", "own", "si", "unit"),
    [
        ({"unit": "degC"}, 20, 293.15, "K"),
        ({"unit": "Fahrenheit"}, 212, 373.15, "K"),
        ({"unit": "degC", "relativeQuantity": "true"}, 20, 20, "K"),
        ({"declaredType": "Rise"}, 20, 20, "K"),
        ({"declaredType": "Angle"}, 90, math.pi / 2, "rad"),
        ({"unit": "rpm"}, 60, math.tau, "rad/s"),
        ({"unit": "turn"}, 2, 2 * math.tau, "rad"),
        ({"unit": "kg.m2"}, 3, 3, "kg m^2"),
        ({"unit": "mmol"}, 3, 0.003, ""),
        ({"unit": "apples"}, 3, 3, ""),
    ],
)
def test_units_are_converted_each_way(bench, file, attributes, own, si, unit):
    declared = variable("u", 10, "input", **attributes) + variable("p", 11, "parameter", **attributes)
    declared += variable("y", 110, "output", **attributes) + variable("raw", 110, "output")
    write_registers(file, declared + variable("raw_p", 111, "output"), definitions=UNITS)
    made = bench("fmu", {"u": [si, si]}, file=file, start={"p": f"{si} {unit}"})
    found = made.play(made.graph.start(compiled=False))
    assert_allclose([found["y"][1], found["raw"][1], found["raw_p"][0]], [si, own, own], rtol=1e-12)
    assert str(made.block.signals["y"]) == unit


@pytest.fixture
def settable(file):
    declared = [
        variable("u", 1, "input", unit="rpm"),
        variable("hot", 10, "parameter", unit="degC", max=100),
        variable("gear", 11, "parameter", "Enumeration", declaredType="Gear"),
        variable("on", 12, "parameter", "Boolean"),
        variable("count", 13, "parameter", "UInt8"),
        variable("k[1]", 14, "parameter") + variable("k[2]", 15, "parameter"),
        variable("all", 5110, "output", inside='<Dimension start="6"/>'),
        variable("y", 2, "output"),
    ]
    return write_registers(file, "".join(declared), definitions=UNITS)


def test_start_values_of_every_kind_and_an_input_that_is_left_at_one(drive, settable):
    start = {"hot": "373.15 K", "gear": "high", "on": True, "count": 255, "k": [5, 6], "u": "100 rpm"}
    found = drive("fmu", ticks=2, file=settable, start=start)
    assert_allclose([*found["all"][0], found["y"][1]], [100, 7, 1, 255, 5, 6, 1])


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"hot": 20}, "hot: the FMU has it in degC, so a bare 20 could be that or K"),
        ({"hot": "3 m"}, "hot: takes K, but is given in m"),
        ({"hot": "400 K"}, "must be from -inf to 100 degC, but is 126.85"),
        ({"hot": "warm"}, "expected a number, found 'warm'"),
        ({"gear": "hihg"}, "Did you mean high?"),
        ({"count": 256}, "must be a whole number from 0 to 255"),
        ({"count": 1.5}, "must be a whole number"),
        ({"k": [1, 2, 3]}, "expected 2 values, found 3 values"),
        ({"cuont": 1}, "Did you mean count?"),
        ({"y": 1}, "fixes it or works it out"),
    ],
)
def test_a_wrong_start_value_is_refused(refusal, settable, start, message):
    assert message in refusal("fmu", {"u": FORCE}, file=settable, start=start)


def test_a_wire_is_held_to_the_inputs_unit_and_size_and_may_not_be_forgotten(refused, refusal, settable):
    text = "{rate: 1, blocks: {a: {type: constant, value: 1 m}, it: {type: fmu, in: a, file: cart.fmu}}}"
    assert "it.u takes rad/s, but a is in m" in refused(text)[0].message
    assert "it.u takes 1 value" in refusal("fmu", {"u": [[1, 2]]}, file=settable)
    assert "it.u is not wired" in refusal("fmu", file=settable)


@pytest.fixture
def passing(file):
    """y' = u, and echo = u."""
    declared = variable("u", 1, "input") + variable("y", 2, "output") + variable("echo", 101, "output")
    structure = '<Output valueReference="2" dependencies=""/><Output valueReference="101" dependencies="1"/>'
    return write_registers(file, declared, structure=structure)


@COMPILED_TO_VERIFY
def test_declared_feedthrough_is_never_a_tick_late_unasked(drive, refusal, passing, compiled):
    assert "echo depends at once on u" in refusal("fmu", {"u": FORCE}, file=passing)
    at_once, late = (drive("fmu", {"u": FORCE}, file=passing, feedthrough=f, compiled=compiled) for f in (True, False))
    assert_array_equal(at_once["echo"], FORCE)
    assert_array_equal(late["echo"][1:], FORCE[:-1])
    for found in (at_once, late, drive("fmu", {"u": FORCE}, file=passing, outputs="y")):
        assert_allclose(found["y"][1:], 0.01 * np.cumsum(FORCE)[:-1], atol=1e-15)


def test_only_a_loop_through_feedthrough_is_algebraic(graph, refused, passing):
    text = """{rate: 10, blocks: {u: {type: formula, in: {y: it.y}, y: 1 - y},
        it: {type: fmu, in: u, file: cart.fmu, feedthrough: true}}}"""
    assert_allclose(graph(text).run(1, compiled=False)["it.echo"], 0.9 ** np.arange(10))
    assert "algebraic loop" in refused(text.replace("it.y", "it.echo"))[0].message


def test_instances_and_runs_of_a_unit_with_globals_stay_apart_and_leave_no_folder(graph, file, temp):
    write_integrator(file)
    text = "{rate: 1, blocks: {a: {type: fmu, file: cart.fmu, start: {u: 1}}, b: {type: fmu, file: cart.fmu, in: a.y}}}"
    both = graph(text)
    assert os.listdir(temp) == []
    for _ in range(2):
        result = both.run(4, compiled=False)
        assert (result["a.y"].tolist(), result["b.y"].tolist()) == ([0, 1, 2, 3], [0, 0, 1, 3])
        assert os.listdir(temp) == []


@BOTH
def test_a_snapshot_holds_its_state_across_a_reset(bench, file, version):
    made = bench("fmu", {"force": FORCE}, file=write_cart(file, version))
    with made.graph.start(compiled=False) as simulation:
        made.play(simulation, 3)
        saved = simulation.snapshot()
        first = made.play(simulation)
        simulation.reset()
        simulation.restore(saved)
        assert_array_equal(made.play(simulation)["x"], first["x"])


def test_a_unit_that_cannot_save_its_state_can_be_previewed_but_not_taken_back(bench, file):
    made = bench("fmu", {"u": FORCE}, file=write_integrator(file))
    with made.graph.start(compiled=False) as simulation:
        assert simulation["it.y"] == 0
        saved = simulation.snapshot()
        simulation.step()
        with pytest.raises(Fault, match=r"cart\.fmu cannot go back"):
            simulation.restore(saved)


@BOTH
@COMPILED_TO_VERIFY
@pytest.mark.parametrize(
    ("status", "message"),
    [(2, "tick 4 .* could not finish its last step"), *((s, "tick 3 .* failed to take a step") for s in (3, 4))],
)
def test_a_failed_step_is_a_fault_with_the_units_own_words(drive, file, temp, version, compiled, status, message):
    words = r"It says: no solution at 0\.03 s\." if version == 2 else r"It says: no solution\."
    start = {"fail_at": 0.025, "status": status}
    with pytest.raises(Fault, match=f"it stopped the run at {message}. {words}"):
        drive("fmu", {"u": FORCE}, file=write_integrator(file, version), start=start, compiled=compiled)
    assert os.listdir(temp) == []


@BOTH
def test_a_unit_may_end_as_the_run_does_but_no_sooner(drive, file, version):
    options = {"file": write_cart(file, version), "start": {"mode": "ends"}}
    assert len(drive("fmu", {"force": FORCE[:4]}, **options)["x"]) == 4
    with pytest.raises(Fault, match=r"at tick 4 .* cart\.fmu asked to end the simulation"):
        drive("fmu", {"force": FORCE}, **options)


@BOTH
def test_an_exception_in_a_python_unit_is_quoted(drive, file, version):
    with pytest.raises(Fault, match=r"failed to take a step\. It says: .*the wheel came off"):
        drive("fmu", {"force": FORCE}, file=write_cart(file, version), start={"mode": "raises"})


def test_loading_a_graph_runs_none_of_its_code(bench, file):
    entries = entries_of(write_integrator(file).read_bytes())
    zipped(file, {name: data if name.endswith("xml") else "no library" for name, data in entries.items()})
    made, folder = bench("fmu", {"u": FORCE}, file=file), os.getcwd()
    with pytest.raises(Fault, match=r"cart\.fmu failed to be loaded"):
        made.graph.start(compiled=False)
    assert os.getcwd() == folder


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("CoSimulation", "ModelExchange", "is only for model exchange"),
        ('fmiVersion="2.0"', 'fmiVersion="1.0" numberOfContinuousStates="0"', "follows FMI 1.0"),
        ("</ModelVariables>", "", "cannot read the modelDescription.xml"),
        (fmpy.platform, "win32", f"has no binary for {fmpy.platform}, only for win32"),
        ("modelDescription.xml", "inner/modelDescription.xml", "has no modelDescription.xml"),
        *(("binaries", way, "outside its folder") for way in ("../binaries", "/binaries", "a/../../b", "C:", "a\\b")),
    ],
)
def test_a_file_that_cannot_run_is_refused(refusal, file, old, new, message):
    entries = entries_of(write_integrator(file, 2).read_bytes())
    entries["modelDescription.xml"] = entries["modelDescription.xml"].replace(old.encode(), new.encode())
    zipped(file, {name.replace(old, new): data for name, data in entries.items()})
    assert message in refusal("fmu", {"u": FORCE}, file=file)


def test_a_file_that_is_no_zip_or_unpacks_past_the_limit_is_refused(refusal, file, write):
    assert "text.fmu is not a zip file" in refusal("fmu", file=write("text.fmu", "text"))
    with zipfile.ZipFile(write_integrator(file), "a") as packed:
        packed.writestr("resources/large", "")
        packed.getinfo("resources/large").file_size = limits.FMU_BYTES
    assert "cart.fmu, unpacked, is larger than 1,000 MB" in refusal("fmu", file=file)


@pytest.mark.verify
def test_a_param_reaches_it_in_each_run_of_a_sweep_or_a_search_but_not_within_a_run(graph, file):
    write_cart(file)
    loop = graph(LOOP)
    alone = [loop.with_params(mass=mass).run()["cart.x"].max() for mass in ("1 kg", "3 kg")]
    swept = blockrun.sweep(loop, {"mass": ["1 kg", "3 kg"]}, workers=2)
    assert alone[0] > 2 * alone[1]
    assert_array_equal(swept["reach"].ravel(), alone)
    lightest = blockrun.tune(loop, maximise="reach", vary="mass", candidates=40, workers=1)
    assert lightest.graph.run()["cart.x"].max() > 0.95 * alone[0]
    with loop.start(compiled=False) as simulation, pytest.raises(GraphError, match="Start a new run"):
        simulation.set(mass="1 kg")


def test_a_recording_keeps_the_file(graph, file, tmp_path):
    write_cart(file)
    graph(LOOP).run(log=tmp_path / "run.mcap", compiled=False)
    file.unlink()
    assert read_recording(tmp_path / "run.mcap").replay().same
