"""What every block must do. A new block needs an entry in EXAMPLES, and is then held to all of it."""

import inspect
import itertools
import random
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from exports import STRICT, assert_builds_clean
from fmus import write_cart
from lanes import compare, real_constants
from mutations import explained, seeded, vary
from networks import write_recurrent
from numpy.testing import assert_allclose, assert_equal
from revisions import assert_revises_at_random

from blockrun.runtime import File, GraphError, Param, load
from blockrun.runtime.authoring.declarations import declaration
from blockrun.runtime.engine.compiler.fingerprint import fingerprint
from blockrun.runtime.netlist import Device, Endpoint
from blockrun.runtime.netlist.registry import find_block, installed_blocks
from blockrun.tools.export import HostController, export, translate

TICKS = 25
_rng = np.random.default_rng(0)


class Use(NamedTuple):
    inputs: dict
    params: dict


def use(inputs=None, /, **params):
    """A `File` parameter is given the file's text, or a function that writes it to a path."""
    return Use(inputs or {}, params)


def rows(*shape):
    return _rng.normal(size=(TICKS, *shape))


def values(*shape):
    return _rng.normal(size=shape) / 2


SYSTEM = {"A": values(3, 3), "B": values(3, 2), "c": values(3)}
# Where another test compiles a block, its example here has the same sizes, so that the two share kernels.
LARGER_SYSTEM = {"A": values(4, 4), "B": values(4, 2), "c": values(4)}
LINKS = {"mass": [5, 4], "length": 0.5, "armature": 0.1, "friction": 0.2}
STANDING = LINKS | {"mass": [5, 4, 3, 2], "foot_mass": 2}
JOINTS = {"joints": ["a", "b"], "min": -9, "max": 9, "max_speed": 90, "max_effort": 50}
FEEDBACK = {"reference": rows(2), "measured": rows(2)}
RHYTHM = {"frequency": np.tile([4.0, 2, 0], (TICKS, 1)), "amplitude": np.tile([0.5, 0.4, 0], (TICKS, 1))}
VERDICTS = np.tile([[1.0, 1, 0], [0, 1, 1]], (TICKS, 1, 1))
SWING = 2 * np.pi * 0.1 * np.arange(TICKS)
FITTED = dict.fromkeys(("at", "imu", "payload_at", "push_at"), "tip")
FITTED |= {"payload": 0.5, "push": [1, 0, 0], "loop": [[0, 20, 1, 5]] * 2}
CIRCLE = {"frequency": np.tile([10.0, 8], (TICKS, 1)), "amplitude": np.tile([0.9, 0.7], (TICKS, 1))}
CIRCLE["angles"] = np.column_stack([np.sin(SWING), np.cos(SWING)])
SHAPES = "{version: 1, learned: {cycles of 0+1: {'1': [[0.6, 0, 0, 0.8, 0, 0, 0, 0, 0, 0, 0, 0]]}}}"
ARM = """<mujoco><default><geom size="0.05"/></default><worldbody><geom pos="0.2 0 -0.3"/>
<body name="upper"><joint axis="0 1 0"/><geom/><body name="fore" pos="0 0 -0.3"><joint axis="0 1 0"/><geom/>
<site name="hand" pos="0.2 0 0"/></body></body></worldbody></mujoco>"""
CART = """<mujoco><worldbody><body><joint name="rail" type="slide" axis="1 0 0"/><geom size="0.1"/>
<body><joint name="pole" axis="0 1 0"/><geom pos="0 0 0.5" size="0.05"/><site name="tip"/></body></body></worldbody>
<sensor><accelerometer site="tip"/></sensor></mujoco>"""


def record_waves(path):
    graph = path.with_suffix(".yaml")
    graph.write_text("{rate: 50 Hz, blocks: {waves: {type: sine, frequency: [1, 3], names: [a, b]}}}")
    load(graph).run("0.3 s", log=path.with_suffix(".mcap"), compiled=False)
    return path.with_suffix(".mcap")


EXAMPLES = {
    "actuator": [
        use({"u": rows()}, min=-1, max=0.5, max_rate=60),
        use({"u": rows(2)}, latency=[0.01, 0.03], max=[1, 2], initial=0.5),
        use({"u": rows(2)}, latency=[0, 0.02]),
        use({"u": rows(2)}, latency=[0.004, 0.025]),
    ],
    "arm_kinematics": [use({"angles": rows(6)})],
    "attitude": [use({"gyro": rows(3), "accelerometer": rows(3) + np.array([0, 0, 9.8])}, tilt_time=0.1)],
    "backlash": [use({"u": rows(2)}, width=[0, 1])],
    "balance": [use({"position": rows(2), "velocity": rows(2), "acceleration": rows(2)}, mass=5, length=[1, 2])],
    "blend": [
        use({"weights": rows(3), "x": rows(3, 2)}),
        use({"weights": rows(3), "x": rows(3, 2), "covariance": rows(3, 2, 2)}),
    ],
    "butterworth": [use({"u": rows(2)}, cutoff=[5, 20]), use({"u": rows()}, kind="band_stop", order=3, low=2, high=9)],
    "chirp": [use(start=1, end=[5, 20], duration=0.15)],
    "computed_torque": [use({"position": rows(2), "velocity": rows(2), "target": rows(2)}, kappa=3, **LINKS)],
    "constant": [use(value=2), use(value=values(2, 3))],
    "cpg": [use(frequency=7, amplitude=[1, -2]), use({"frequency": 20 * rows()}, amplitude=[1, 2], rest=1)],
    "csv_source": [
        use(file="t,a,b\n0.02,1,2\n0.1,3,-4\n0.2,0,1\n"),
        use(file="a,b\n1,2\n3,4\n", columns=["b", "a"], time="none"),
    ],
    "dead_zone": [use({"u": rows(2)}, min=-0.5, max=[0, 1])],
    "cycle_recogniser": [use(CIRCLE | {"named": np.tile([1.0, 0], (TICKS, 1))}, file=SHAPES, capacity=4)],
    "delay": [
        use({"u": rows()}),
        use({"u": rows(2, 2)}, initial=1, rate=50),
        use({"u": rows(2)}, time=[0.004, 0.025], initial=1),
    ],
    "demonstrator": [use(movements=2, frequencies=[30, 40], cycles=1, ramp=0.02, pause=0, then="waving", jitter=0.1)],
    "derivative": [use({"u": rows(2)}, cutoff=[5, np.inf])],
    "ekf": [
        use(
            {"y": rows(2), "u": rows(), "bias": rows()},
            state={"q": 1, "w": 0},
            d={"q": "w", "w": "u - sin(q)"},
            measure=["wrap(q)", "w + bias"],
            process_noise=0.1,
            sensor_noise=[1, 2],
            max_steps=30,
        )
    ],
    "fmu": [use({"force": np.sin(np.arange(TICKS))}, file=write_cart, start={"mass": 3}, max_step=0.005)],
    "formula": [
        use({"a": rows(2), "b": rows()}, let={"gap": "a[0] - a[1]"}, y="tanh(a) * b + gap"),
        use(y={"wave": "sin(9 * dt)", "one": 1}),
    ],
    "friction": [use({"speed": rows(2)}, coulomb=[0, 1], viscous=0.5, static=2, stribeck_speed=0.3)],
    "gain": [use({"u": rows()}, k=2), use({"u": rows(2)}, k=[1, 2]), use({"u": rows(3)}, k=values(2, 3))],
    "ik": [use({"goal": rows(3), "initial": rows(2), "direction": rows(3)}, robot=CART, frame="tip", max_speed=9)],
    "input": [use(initial=[1, 2])],
    "integrator": [use({"u": rows()}), use({"u": rows(2)}, min=-0.01, max=[0.01, 1], rate=20)],
    "kalman": [
        use({"y": rows(3), "u": rows(2)}, H=values(3, 4), process_noise=0.1, sensor_noise=[1, 2, 3], **LARGER_SYSTEM),
        use({"y": rows()}, A=0.9, process_noise=1, sensor_noise=1),
    ],
    "kinematics": [use({"q": rows(2), "payload": rows(), "down": rows(3)}, robot=CART, frame="tip")],
    "learner": [use({"x": rows(2), "u": rows(1), "weight": rows() ** 2 / 9}, memory=1, cutoff=20)],
    "lock_guard": [
        use(
            {"u": np.sin(SWING), "frequency": [10] * TICKS, "amplitude": [1] * TICKS, "offset": [0] * TICKS}
            | {"phase": SWING, "still": [0] * TICKS}
        )
    ],
    "lookup": [
        use({"u": rows(2)}, points=[-1, 0, 0.5, 1], values=values(4)),
        use({"u": rows()}, points=[-1, 0, 1], values=values(3, 2)),
        use({"u": rows(2), "v": rows(2)}, points=[-1, 0, 1], v_points=[-1, 1], values=values(3, 2)),
        use({"u": rows(), "v": rows()}, points=[-1, 0, 1], v_points=[-1, 1], values=values(3, 2, 4)),
    ],
    "low_pass": [use({"u": rows()}, cutoff=5), use({"u": rows(2)}, cutoff=[5, np.inf], initial=[0, 1])],
    "lqr": [
        use({"x": rows(4)}, Q=1, R=1, **LARGER_SYSTEM),
        use({"x": rows(3), "reference": rows(3), "d": rows(1)}, Q=1, R=1, E=values(3, 1), **SYSTEM),
        use({"x": rows(4), "target": rows(2)}, Q=1, R=1, Ci=values(2, 4), Qi=9, max=0.5, **LARGER_SYSTEM),
    ],
    "mix": [use({"weights": rows(3) ** 2, "x": rows(3, 2), "P": rows(3, 2, 2)}, dwell=0.1, jump=1, c=[[0], [1]])],
    "mocap": [
        use(file=":DEGREES\n1\narm 10 170\n2\narm 20 -170\n3\narm 0 -150\n", fps=15),
        use(file=(Path(__file__).parents[2] / "graphs/models/figure8.bvh").read_text()),
    ],
    "module_margins": [
        use(A=[[[0.9]], [[1.01]]], B=[[[1]], [[0.8]]], Q=1, R=99, process_noise=1, sensor_noise=1, drift=0.1)
    ],
    "mpc": [
        use({"x": rows(2)}, A=values(2, 2), B=values(2, 1), Q=1, R=1, horizon=15, max_rate=20, x_max=0.5, penalty=10)
    ],
    "mujoco": [use({"u": rows(2)}, file=CART, q0=[0, 0.1], **FITTED), use(file=CART, v0=[1, 1], max_step=0.004)],
    "multisine": [use(std=[1, 2], low=1, high=20)],
    "mux": [use({"u": [rows(2), rows()]})],
    "noise": [use(), use(std=[1, 2], mean=3, rate=50)],
    "notch": [use({"u": rows(2)}, frequency=[5, 20], width=3, gain=0.1)],
    "ode": [
        use(
            {"u": rows(2), "k": rows()},
            state={"p": [1, 2], "q": 0},
            let={"seen": "k * q"},
            d={"p": "u - sin(p)", "q": "p[0] - q"},
        )
    ],
    "onnx": [use({"x": rows(3), "gain": rows()}, file=write_recurrent, recurrent={"h": "next h"})],
    "oscillation_estimator": [
        use({"u": np.sin(np.arange(TICKS)[:, None] * [0.9, 0.6])}, min_frequency=5, max_frequency=20, rest_time=0.1)
    ],
    "oscillatory_primitive": [use(RHYTHM | {"phase": rows(3), "watch": rows()}, fade=0.1)],
    "pd_servo": [
        use({"target": rows(2), "position": rows(2), "velocity": rows(2), "feedforward": rows()}, kp=2, kd=1, limit=3)
    ],
    "pid": [
        use(FEEDBACK, kp=[1, 2], ki=[0, 30], kd=0.01, cutoff=10, min=-2, max=2),
        use(FEEDBACK | {"applied": rows(2)}, kp=1, ki=5, latency=[0, 0.03]),
        use(FEEDBACK | {"feedforward": rows(), "kp": rows(2), "ki": rows(), "kd": rows()}, d_weight=1, wrap=True),
    ],
    "planar_chain": [
        use({"torque": rows(2)}, payload=2, q0=0.1, max_torque=1, max_steps=30, **LINKS),
        use({"torque": rows(4)}, q0=0.1, substeps=20, tolerance=1e-3, max_steps=30, **STANDING),
    ],
    "postural_primitive": [use({"offset": rows(2), "watch": rows(), "initial": rows(2)}, fade=0.1)],
    "prbs": [use(amplitude=[1, 2], hold=0.02)],
    "predictor": [use({"y": rows(3), "u": rows(2)}, process_noise=0.1, sensor_noise=1, **SYSTEM)],
    "preview": [use({"u": rows(2)}, steps=3)],
    "primitive_combiner": [
        use(
            {"fitted_frequency": 1 + rows(2, 3) / 30, "fitted_amplitude": rows(2, 3) ** 2}
            | {"verdict": VERDICTS * (rows(2, 1) > 0), "estimated_frequency": rows(3) ** 2}
            | {"estimated_amplitude": np.zeros((TICKS, 3)), "still": np.ones((TICKS, 3))}
        )
    ],
    "product": [use({"u": [rows(2), rows(), rows(2)]})],
    "ramp": [use(slope=[1, -2], at=0.1)],
    "rate_limit": [use({"u": rows()}, max_rate=50), use({"u": rows(2), "initial": rows(2)}, max_rate=[9, np.inf])],
    "recogniser": [use({"evidence": rows(2, 3) ** 2, "verdict": np.ones((TICKS, 2, 3))})],
    "recording": [use({"speed": 1 + rows()}, file=record_waves, signal="waves", joints=["b", "a"], end=0.2)],
    "relay": [use({"u": rows(2)}, on_at=[0.5, 0], off_at=-0.2, off_value=-1)],
    "retarget": [
        use({"angles": rows(4), "initial": rows(2) / 9}, robot=ARM, left=["upper", "fore", "hand"], max_speed=9)
    ],
    "responsibility": [
        use({"innovation": rows(3, 2)}, rule="paper", sensor_noise=1, continuity=0.1),
        use({"innovation": rows(3, 2), "correction": rows(3, 2)}, sensor_noise=1, process_noise=2),
        use({"log_likelihood": rows(3)}),
    ],
    "saturation": [use({"u": rows(2)}, min=[-np.inf, -0.5], max=0.5)],
    "select": [use({"u": rows(3)}, elements=[2, 0])],
    "sensor": [
        use({"u": rows()}),
        use({"u": rows(2)}, noise=0.1, bias=1, resolution=[0, 0.25], delay=[0, 0.03], dropout=0.3),
    ],
    "servos": [
        use({"u": rows(2), "q": rows(2), "v": rows(2)}, mode=mode, late_feedback=False, kp=3, kd=1, **JOINTS)
        for mode in ("position", "torque")
    ],
    "sine": [use(frequency=[3, 7], phase=1)],
    "smooth_noise": [use(std=[1, 2], cutoff=5)],
    "som_primitive": [use(RHYTHM | {"still": np.ones((TICKS, 3))}, size=[2, 3], capacity=4, method="paper")],
    "state_machine": [
        use({"u": rows()}, states={"a": {"b": "u > 0"}, "b": {"a": "elapsed > 20 ms"}}, always={"a": "u < -1"})
    ],
    "state_space": [
        use({"u": rows(2)}, x0=1, continuous=True, **SYSTEM),
        use({"u": rows(2)}, C=values(2, 3), D=values(2, 2), **SYSTEM),
        use({"u": rows(2)}, C=values(2, 3), D=0, **SYSTEM),
    ],
    "step": [use(at=[0.05, 0.1], after=2)],
    "sum": [use({"u": [rows(2), rows()]}, signs="+-"), use({"u": rows()}, signs="-")],
    "switch": [use({"control": rows(), "above": rows(2), "below": rows(2)}, threshold=[0, 0.5])],
    "switching_plant": [
        use({"u": rows(2), "mode": _rng.integers(2, size=TICKS)}, A=values(2, 3, 3), B=values(2, 3, 2), noise=0.1)
    ],
    "trajectory": [
        use({"goal": rows(3), "initial": rows(3), "initial_velocity": rows(3)}, max_speed=[1, 2, 3]),
        use({"initial": rows(3) / 1e3}, through=np.eye(2, 3) / 1e3, max_speed=9, pause=0.02, repeat=True),
    ],
    "transfer_function": [
        use({"u": rows(2)}, num=[1, 2], den=[1, 3, 50], continuous=True),
        use({"u": rows()}, num=[1, 0.5, 0], den=[2, -1, 0.1]),
        use({"u": rows()}, num=3, den=2),
    ],
    "trip": [use({"u": rows(2)}, min=-9, max=[9, np.inf])],
}

BUILT_IN = [name for name, points in installed_blocks().items() if points[0].module.startswith("blockrun.")]


@pytest.fixture(
    params=[(name, i) for name, uses in EXAMPLES.items() for i in range(len(uses))], ids="{0[0]}-{0[1]}".format
)
def example(request, write, tmp_path):
    name, index = request.param
    inputs, params = EXAMPLES[name][index]
    files = declaration(find_block(name)).of_kind(File)

    def saved(key, value):
        return value(tmp_path / key) if callable(value) else write(key, value)

    return name, inputs, {key: saved(key, value) if key in files else value for key, value in params.items()}


@pytest.fixture
def made(bench, example):
    name, inputs, params = example
    return bench(name, inputs, **params)


def test_every_block_has_an_example():
    """A device needs a rig and a wire, and an endpoint a link, so tests/drivers holds them to their promises."""
    assert [
        name for name in BUILT_IN if not EXAMPLES.get(name) and not issubclass(find_block(name), Device | Endpoint)
    ] == []


@pytest.mark.parametrize("name", BUILT_IN)
def test_it_is_documented(name):
    declared = declaration(find_block(name))
    summary, equations, *_ = inspect.cleandoc(declared.cls.__doc__).split("\n\n")
    assert summary.endswith(".")
    assert "=" in equations
    fields = declared.inputs | declared.outputs | declared.settings
    assert [name for name, field in fields.items() if not field.doc.endswith(".")] == []


def test_it_refuses_an_unknown_parameter(refusal, example):
    name, inputs, params = example
    assert "colour" in refusal(name, inputs, colour=1, **params)


@seeded
def test_a_slip_in_a_parameter_is_explained_or_runs(bench, example, seed):
    name, inputs, good = example
    rng, settings = random.Random(f"{name} {seed}"), declaration(find_block(name)).settings
    good = {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in good.items()}
    for _ in range(3 * len(settings)):
        params = vary(good, settings, rng)
        with explained(params):
            made = bench(name, inputs, **params)
            with made.graph.start(compiled=False) as simulation:
                made.play(simulation, 2)


@pytest.mark.verify
def test_it_is_revised_for_other_numbers_as_it_is_made_for_them(bench, example):
    name, inputs, params = example
    numbers = {}
    for key, setting in declaration(find_block(name)).settings.items():
        value = np.asarray(params.get(key, None if key in inputs else setting.default))
        if isinstance(setting, Param) and value.dtype.kind in "fi":
            numbers[key] = value.tolist()
    # Some defaults may not be given beside other parameters, and then only the example's own are varied.
    for keys in (numbers, numbers.keys() & params):
        with suppress(GraphError):
            made = bench(name, inputs, graph_params=numbers, **params | {key: f"${key}" for key in keys})
            break
    assert_revises_at_random(made.graph.plan, 0, 6, 5)


def test_its_compiled_code_can_be_cached(made):
    for declared in (block.declared for block in made.graph.plan.blocks):
        assert all(fingerprint(getattr(declared.cls, method), declared.cls).exact for method in declared.methods)


def test_it_compiles_and_agrees_with_its_uncompiled_self(made):
    with made.graph.start() as compiled, made.graph.start(compiled=False) as plain:
        assert compiled.in_python == {}
        fast, slow = made.play(compiled, TICKS), made.play(plain, TICKS)
    # The tick's sines and sums differ from NumPy's in the last bit. A fitted phase or a solver makes 3e-12 of that.
    for port in slow:
        assert_allclose(fast[port], slow[port], rtol=1e-11, atol=2e-11, err_msg=port)


@pytest.mark.verify
def test_it_gives_in_vector_lanes_what_it_gives_alone(made):
    with made.graph.start() as simulation:
        if simulation.structure.schedule.holders:
            pytest.skip("it keeps state outside its fields")
        inputs = [np.ravel(simulation.locate(name)[0]) for name in made.rows]
        constants = real_constants(simulation)
        others = simulation.memory[constants] * np.linspace(1, 0.999, TICKS)[:, None]
        words = np.hstack([*(np.reshape(rows, (TICKS, -1)) for rows in made.rows.values()), others])
        assert compare(simulation, np.hstack([*inputs, constants]), words, TICKS, np.arange(TICKS)).any()


@pytest.mark.verify
def test_it_gives_in_exported_c_what_it_gives_in_a_simulation(made):
    declared = made.block.declared
    ports = [port for port in declared.outputs if made.block.signals[port].size]
    made.builder.log(*(f"it.{port}" for port in ports), *made.rows)
    graph = made.builder.build()
    if declared.overrides("reset"):
        with pytest.raises(GraphError, match="it cannot be exported"):
            export(graph)
        return
    try:
        code = export(graph)
    except GraphError as error:
        if "draws random numbers" in str(error):
            pytest.skip("it draws random numbers")
        raise
    assert_builds_clean(translate(graph, float32=True))
    with graph.start() as simulation:
        expected = made.play(simulation, TICKS)
    fed = made.rows | {"it": expected.get("y")}  # an `input` block is one itself
    inputs = [fed[port.signal].reshape(TICKS, -1) for port in code.inputs]
    given = HostController(code, STRICT).run(np.hstack([np.empty((TICKS, 0)), *inputs]))
    wanted = np.hstack([np.empty((TICKS, 0)), *(expected[port].reshape(TICKS, -1) for port in ports)])
    assert_allclose(given[:, : wanted.shape[1]], wanted, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("compiled", [False, True])
def test_it_repeats_after_a_reset(made, compiled):
    with made.graph.start(compiled=compiled) as simulation:
        first = made.play(simulation, TICKS)
        simulation.reset()
        assert_equal(made.play(simulation, TICKS), first)


@pytest.mark.verify
def test_it_holds_in_a_pause_and_resumes_as_it_starts_a_run(bench, example):
    name, inputs, params = example
    if name in ("fmu", "input"):
        pytest.skip("it cannot pause")
    rng = random.Random(name)
    runs = ([1] * run + [0] * rng.randint(1, 3) for run in rng.sample([1, 3, 8], 3))
    on = np.array([*[0] * rng.randrange(3), *itertools.chain(*runs), *[1] * TICKS][:TICKS])

    def played(made, start, stop):
        made.rows = {source: rows[start:stop] for source, rows in made.rows.items()}
        with made.graph.start(compiled=False) as simulation:
            simulation.tape.silence()  # the draws go on through a pause
            return made.play(simulation, stop - start)

    paused = played(bench(name, inputs, on=on, **params), 0, TICKS)
    for start, stop in itertools.pairwise([0, *np.flatnonzero(np.diff(on)) + 1, TICKS]):
        alone = played(bench(name, inputs, **params), start, stop) if on[start] else {}
        for port, values in paused.items():
            held = values[start - 1] if start else 0
            assert np.all(values[start:stop] == alone.get(port, held)), (port, start)


def felt_at_once(made):
    """Each (input, output) such that changing the input alone changed the output in the same tick."""
    felt = set()
    with made.graph.start(compiled=False) as simulation:

        def step(k, changed=()):
            for name, source in made.rows.items():
                simulation[name] = 1 - source[k] if name in changed else source[k]  # a mode of 0 or 1 stays valid
            simulation.step()
            return {output: simulation[f"it.{output}"] for output in made.block.declared.outputs}

        for k in range(TICKS):
            before, changed = simulation.snapshot(), {}
            for port in made.block.wires:
                changed[port] = step(k, [ref.block.name for ref in made.block.refs([port])])
                simulation.restore(before)
            for output, value in step(k).items():
                felt |= {(port, output) for port in changed if not np.array_equal(changed[port][output], value)}
    return felt


def test_it_is_honest_about_feedthrough(made):
    block, felt = made.block, felt_at_once(made)
    claimed = {
        (port, output)
        for output in block.declared.outputs
        for port in block.declared.needs(output)
        if port in block.wires and any(lane.feeds_through(port) for lane in block.objects)
    }
    assert felt <= claimed
    assert {port for port, _ in claimed} == {port for port, _ in felt}, (
        "a needless claim reports loops that are not there"
    )


def test_computing_the_outputs_twice_changes_nothing(bench, example, made):
    once = made.block.declared.cls
    names_its_ports = getattr(once, "ports_follow_parameters", False)  # so the graph makes its class

    class Twice(find_block(example[0]) if names_its_ports else once):
        @classmethod
        def variant(cls, given):
            return super().variant(given) if names_its_ports else cls

        first_output = once.output

        def output(self):
            self.first_output()
            self.first_output()

    _, inputs, params = example
    played = [each.play(each.graph.start(compiled=False), TICKS) for each in (made, bench(Twice, inputs, **params))]
    assert_equal(*played)
