import json
import math
import re
import shlex
import sys
from pathlib import Path

import control
import numpy as np
import pytest
from scipy import signal
from scipy.linalg import expm, logm

from blockrun.runtime import Block, Builder, GraphError, Input, Ode, Output, Param, State, load
from blockrun.tools.cli.dispatch import main
from blockrun.tools.linearize import linearize, save_models

GRAPHS = Path(__file__).parents[2] / "graphs"
LIFT, MOTOR = GRAPHS / "pendulum_lift.yaml", GRAPHS / "motor_pid.yaml"
HZ = np.array([0.03, 0.4, 3.0, 17.0])


class CartPole(Ode):
    force = Input(unit="N")
    pole = Param(default=0.2)

    def derivative(self, t, x):
        sin, cos = math.sin(x[1]), math.cos(x[1])
        push = (self.force + self.pole * sin * (0.5 * x[3] ** 2 - 9.81 * cos)) / (1 + self.pole * sin**2)
        return x[2], x[3], push, (9.81 * sin - push * cos) / 0.5


def built(*blocks, rate=100):
    builder = Builder(rate=rate)
    for name, kind, inputs, params in blocks:
        builder.add(name, kind, inputs, **params)
    return builder.build()


def refusal(graph, **request):
    with pytest.raises(GraphError) as caught:
        linearize(graph, **request)
    return str(caught.value)


def assert_response(system, expected):
    z = np.exp(2j * np.pi * HZ * system.dt)
    np.testing.assert_allclose(system.response(HZ)[:, 0, 0], expected(z), rtol=1e-6)


def poles(system):
    return np.sort_complex([pole.z for pole in system.poles])


@pytest.mark.parametrize(("angle", "payload"), [(0, 0), (0, 5), (0.6, 5), (math.pi, 0)])
def test_the_pendulum_matches_its_closed_form(angle, payload):
    hold = {"robot.x.angle": angle, "payload": payload}
    found = linearize(load(LIFT), open="target", state="robot.x", hold=hold)
    inertia = 10 * 1.5**2 + payload * (1.5**2 + 0.5**2)
    along, across = 9.81 * (10 + payload) * 1.5, 9.81 * payload * 0.5
    gravity = along * math.sin(angle) + across * math.cos(angle)
    stiffness = along * math.cos(angle) - across * math.sin(angle)
    held = expm(0.002 * np.array([[0, 1, 0], [stiffness / inertia, 0, 1 / inertia], [0, 0, 0]]))
    A, B = held[:2, :2] - held[:2, 2:] @ [[50, 10]], 50 * held[:2, 2:]
    target = angle - gravity / 50
    np.testing.assert_allclose((found.A - np.eye(2)) / 0.002, (A - np.eye(2)) / 0.002, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(found.B, B, rtol=1e-6)
    np.testing.assert_allclose(found.c, (np.eye(2) - A) @ [angle, 0] - B[:, 0] * target, rtol=1e-6, atol=1e-10)
    assert found.input[0] == ("target", "rad", pytest.approx(target, abs=1e-8))
    assert [each[:2] for each in found.state] == [("robot.x.angle", "rad"), ("robot.x.rate", "rad/s")]
    assert found.stable == (stiffness < 50)


def test_a_users_ode_is_linearised_at_its_unstable_equilibrium():
    names = {"position": "m", "angle": "rad", "speed": "m/s", "rate": "rad/s"}
    graph = built(("f", "constant", (), {"value": 0}), ("cart", CartPole, "f", {"state": names, "x0": [1, 0.2, 0, 0]}))
    found = linearize(graph, input="f", state="cart")
    rates = np.real(logm(np.block([[found.A, found.B], [np.zeros((1, 4)), 1]]))) / 0.01
    expected = [[0, 0, 1, 0, 0], [0, 0, 0, 1, 0], [0, -0.2 * 9.81, 0, 0, 1], [0, 1.2 * 9.81 / 0.5, 0, 0, -2]]
    np.testing.assert_allclose(rates[:4], expected, atol=1e-5)
    assert [each.value for each in found.state] == pytest.approx([1, 0, 0, 0], abs=1e-8)
    assert found.poles[0][1:] == pytest.approx((math.sqrt(1.2 * 9.81 / 0.5) / (2 * math.pi), -1))
    hanging = linearize(graph, input="f", state="cart", hold={"cart.x.angle": "180 deg"})
    assert [each.value for each in hanging.state] == pytest.approx([1, math.pi, 0, 0], abs=1e-8)
    assert not hanging.notes


def assert_margins(found, loop):
    """python-control's polynomial method, which shares nothing with a search over frequencies."""
    gains, phases, _, turns, crossovers, _ = control.stability_margins(loop, returnall=True, method="poly")
    # It also takes a root near the unit circle for one on it, so each is tried.
    gains = gains[np.isclose(gains * loop(np.exp(0.01j * turns)), -1)]
    true = np.isclose(abs(loop(np.exp(0.01j * crossovers))), 1)
    phases, crossovers = phases[true], crossovers[true]
    ends = np.real([loop(1), loop(-1)])
    gains = [gain for gain in [*gains, *(-1 / ends[ends < 0])] if 1e-7 < gain < 1e7]
    up, down = min((g for g in gains if g > 1), default=math.inf), max((g for g in gains if g < 1), default=0)
    assert (found.gain_up.value if found.gain_up else math.inf) == pytest.approx(up, rel=1e-5)
    assert (found.gain_down.value if found.gain_down else 0) == pytest.approx(down, rel=1e-5)
    if len(phases):
        least = np.abs(phases).argmin()
        assert math.degrees(found.phase.value) == pytest.approx(phases[least], abs=1e-3)
        assert 2 * math.pi * found.phase.frequency == pytest.approx(crossovers[least], rel=1e-5)
        assert found.delay.value == pytest.approx(min(np.radians(phases % 360) / crossovers), rel=1e-4)
    else:
        assert found.phase is found.delay is None
    distance = abs(1 + loop(np.exp(1j * np.linspace(1e-6, np.pi, 20_000)))).min()
    assert found.modulus.value == pytest.approx(distance, rel=1e-3, abs=1e-4)
    assert found.stable == (abs(control.feedback(loop).poles()).max() < 1)


def random_system(random, states, channels):
    A = random.normal(size=(states, states))
    A *= random.uniform(0.5, 1.1) / abs(np.linalg.eigvals(A)).max()
    B, C = random.normal(size=(states, channels)), random.normal(size=(channels, states)) * random.uniform(0.1, 1)
    return control.ss(A, B, C, 0, 0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", [*range(25), *(pytest.param(i, marks=pytest.mark.verify) for i in range(25, 400))])
def test_margins_of_random_loops_match_python_controls(seed):
    random = np.random.default_rng(seed)
    plant, late = random_system(random, random.integers(1, 6), 1), int(random.integers(0, 4))
    graph = built(
        ("plant", "state_space", "drive", {"model": plant}),
        ("minus", "gain", "plant", {"k": -1}),
        ("drive", "actuator", "minus", {"latency": late / 100}),
    )
    loop = control.tf(plant) * control.tf(1, [1] + [0] * late, 0.01)
    assert_margins(linearize(graph, loop="drive").margins["drive"], loop)


@pytest.mark.filterwarnings("ignore")
def test_each_of_several_channels_is_judged_with_the_others_closed():
    plant = random_system(np.random.default_rng(3), 4, 2)
    found = linearize(
        built(("plant", "state_space", "u", {"model": plant}), ("u", "gain", "plant", {"k": -1})), loop="u"
    )
    np.testing.assert_allclose(found.loop.to_control()(0.3 + 1j), plant(0.3 + 1j), rtol=1e-7)
    for i in range(2):
        assert_margins(found.margins[f"u.{i}"], control.tf(control.feedback(plant, np.diag([i, 1 - i]))[i, i]))


def motor_loop(z):
    plant = control.c2d(control.tf(2, [0.05, 1, 0]), 0.001)(z) / z
    a = 1 - math.exp(-2 * math.pi * 100 * 0.001)
    return plant, 30 + 150 * 0.001 / (z - 1), a * (z - 1) / 0.001 / (z - 1 + a)


def test_a_pid_loop_is_found_past_its_limit_with_latency_and_without_quantisation():
    found = linearize(load(MOTOR), input="target", output="motor", loop="drive@volts", time=2)
    assert found.output[0].value == pytest.approx(math.pi / 2)
    assert {each.name: each.value for each in found.state}["pid.integral"] == pytest.approx(2)

    def loop(z):
        plant, pi, d = motor_loop(z)
        return plant * (pi + d)

    assert_response(found.loop, loop)
    assert_response(found, lambda z: np.prod(motor_loop(z)[:2], axis=0) / (1 + loop(z)))


@pytest.mark.parametrize("loop", ["pid", "drive", "pid@drive", "drive@pid"])
def test_a_cut_that_would_open_an_anti_windup_is_refused(loop):
    with pytest.raises(GraphError, match=r"comes back as pid\.applied"):
        linearize(load(MOTOR), loop=loop)


def test_the_loop_is_the_same_on_both_sides_of_the_plant_and_at_any_time():
    command = linearize(load(MOTOR), loop="drive@volts", time=0)
    measurement = linearize(load(MOTOR), loop="encoder", time=2)
    np.testing.assert_allclose(command.loop.response(HZ), measurement.loop.response(HZ), rtol=1e-6)


def test_a_cut_for_several_readers_says_so():
    graph = built(
        ("plant", "transfer_function", "u", {"num": 1, "den": [1, 1], "continuous": True}),
        ("both", "sum", ["plant", "echo"], {"signs": "--"}),
        ("u", "gain", "both", {"k": 0.5}),
        ("echo", "delay", "u", {"time": 0.01}),
    )
    assert "write u@echo" in linearize(graph, loop="u").notes[0]


def test_the_integral_of_a_pd_controller_is_no_state_and_takes_no_load():
    found = linearize(load(MOTOR, ki=0), time=2)
    assert found.stable
    assert "pid.integral" in found.dropped
    assert linearize(load(MOTOR, ki=0), output="motor", time=2).output[0].value == pytest.approx(math.pi / 2 - 2 / 30)


LAG = (
    ("r", "constant", (), {"value": 2}),
    ("e", "sum", ["r", "x"], {"signs": "+-"}),
    ("x", "integrator", "e", {}),
    ("after", "low_pass", "x", {"cutoff": 1}),
    ("aside", "low_pass", "r", {"cutoff": 3}),
)


def test_an_input_leaves_the_loop_closed_and_an_opening_does_not():
    closed, opened = (linearize(built(*LAG), **{way: "e"}, output="x") for way in ("input", "open"))
    assert_response(closed, lambda z: 0.01 / (z - 0.99))
    assert_response(opened, lambda z: 0.01 / (z - 1))
    assert closed.state == opened.state == [("x", "", pytest.approx(2))]
    np.testing.assert_allclose(closed.step(5, 10)[:, 0, 0], 1 - 0.99 ** (10 * np.arange(5)), atol=1e-9)


def test_delay_lines_of_each_length_are_states_and_noise_is_off():
    faults = {"noise": 1, "resolution": 0.5, "dropout": 0.9, "delay": [0.03, 0.07]}
    found = linearize(
        built(("r", "constant", (), {"value": [1, 2]}), ("y", "sensor", "r", faults)), input="r", output="y"
    )
    assert [each.value for each in found.output] == pytest.approx([1, 2])
    assert found.step(9).sum(axis=2).T.round(9).tolist() == [[0] * 3 + [1] * 6, [0] * 7 + [1] * 2]
    assert poles(found).tolist() == [0] * 10


def test_a_slow_controller_is_lifted_to_its_own_rate():
    graph = built(
        ("plant", "transfer_function", "drive", {"num": 1, "den": [1, 1, 0], "continuous": True}),
        ("u", "gain", "plant", {"k": -3, "rate": 20}),
        ("drive", "actuator", "u", {"latency": 0.05}),
    )
    found, plant = linearize(graph, loop="u"), control.c2d(control.tf(3, [1, 1, 0]), 0.05)
    assert found.dt == 0.05
    assert_response(found.loop, lambda z: plant(z) / z)
    fast = linearize(graph, loop="drive")  # a factor has the same effect anywhere in a single loop
    assert fast.loop is None
    for kind in ("gain_up", "phase"):
        assert getattr(fast.margins["drive"], kind) == pytest.approx(getattr(found.margins["u"], kind), rel=1e-6)


def test_a_kalman_filter_is_taken_at_its_steady_gain():
    plant, Q, R = random_system(np.random.default_rng(1), 3, 1), np.eye(3), np.eye(1)
    graph = built(
        ("plant", "state_space", "u", {"model": plant}),
        ("y", "sensor", "plant", {"noise": 1, "dropout": 0.7}),
        ("kf", "kalman", ["y", "u"], {"model": plant, "process_noise": Q, "sensor_noise": R, "P0": 1e3}),
        ("u", "lqr", "kf", {"model": plant, "Q": Q, "R": R}),
    )
    expected = [*control.dlqr(plant, Q, R)[2], *control.dlqe(plant.A, Q, plant.C, Q, R)[2]]
    np.testing.assert_allclose(np.poly(poles(linearize(graph))), np.poly(expected), atol=1e-6)


@pytest.mark.parametrize("rate", [100, 25])
def test_a_filter_behind_a_delayed_or_slow_sensor_answers_as_it_does_in_a_run(rate):
    graph = built(
        ("r", "step", (), {"at": 2}),
        ("y", "sensor", "r", {"rate": rate}),
        ("late", "delay", "y", {}),
        ("kf", "kalman", "late", {"A": 0.95, "process_noise": 0.1, "sensor_noise": 1}),
    )
    found = linearize(graph, input="r", output="kf")
    expected = graph.run(3, compiled=False)["kf"][200 :: 100 // rate, 0]
    np.testing.assert_allclose(found.step(len(expected))[:, 0, 0], expected, atol=1e-7)


@pytest.mark.parametrize(("order", "corner"), [(2, 100), (4, 5), (4, 100), (6, 100), (8, 30)])
def test_a_filter_whose_states_span_many_decades_keeps_its_digits(order, corner):
    smooth = control.tf(*signal.butter(order, 2 * math.pi * corner, analog=True))
    graph = built(
        ("r", "constant", (), {"value": 0.1}),
        LAG[1],
        ("smooth", "transfer_function", "e", {"model": smooth}),
        ("limit", "saturation", "smooth", {"min": -1, "max": 1}),
        ("x", "low_pass", "limit", {"cutoff": 1}),
        rate=1000,
    )
    found = linearize(graph, input="r", output="x", hold={"r": 1})
    assert found.output[0].value == pytest.approx(0.5)
    expected = graph.run(0.3, compiled=False)["x"] / 0.1
    np.testing.assert_allclose(found.step(300)[:, 0, 0], expected, atol=1e-6)


def test_a_rhythm_stands_still():
    graph = built(("r", "cpg", (), {"frequency": 1, "amplitude": 3, "initial_phase": 1}), *LAG[1:3])
    found = linearize(graph)
    assert found.state == [("x", "", pytest.approx(graph.run(0.01, compiled=False)["r"].item()))]
    assert not found.notes


@pytest.mark.verify
def test_an_arm_whose_servos_start_at_their_limits_is_found_where_it_comes_to_rest():
    graph = load(GRAPHS / "arm.yaml", swing=[0] * 6)
    found = linearize(graph, output="arm.position")
    assert [each.value for each in found.output] == pytest.approx(graph.run()["arm.position"][-1], abs=1e-6)


def test_a_rig_with_devices_is_refused():
    assert "is a device" in refusal(load(GRAPHS / "cbi_lift.yaml", rig="can"))


def test_a_high_gain_does_not_drive_the_steps_into_a_limit():
    graph = built(
        LAG[0],
        ("k", "gain", "e", {"k": 1e7}),
        ("e", "sum", ["r", "r"], {"signs": "+-"}),
        ("y", "rate_limit", "k", {"max_rate": 1}),
    )
    assert linearize(graph, input="e", output="y").D[0, 0] == pytest.approx(1e7)


def test_a_corner_is_noted_and_a_jump_is_refused():
    corner = linearize(built(LAG[0], ("y", "saturation", "r", {"min": 0, "max": 2})), input="r", output="y")
    assert "corner" in corner.notes[0]
    graph = built(
        LAG[0],
        ("zero", "constant", (), {"value": 0}),
        ("y", "switch", {"control": "zero", "above": "r", "below": "zero"}, {}),
    )
    assert "y jumps with zero" in refusal(graph, input="zero", output="y")


def test_a_graph_that_never_rests_is_refused_or_taken_as_it_starts():
    graph = built(LAG[0], ("x", "integrator", "r", {"initial": 5}))
    assert "x still changes by 2 units per s" in refusal(graph)
    found = linearize(graph, input="r", state="x", equilibrium=False)
    assert found.A @ [5] + found.B @ [2] + found.c == pytest.approx([5.02])
    assert linearize(graph, input="r", state="x", hold={"x": 1}).input[0].value == pytest.approx(0, abs=1e-9)


class Outside(Block):
    u, y = Input(), Output()

    def reset(self):
        self.world = [0.0]

    def output(self):
        self.y = self.world[0]

    def update(self):
        self.world[0] += self.u


class Hidden(Block):
    u, y = Input(), Output()

    def setup(self):
        self.seen = [0.0]

    def output(self):
        self.y = self.seen[-1]

    def update(self):
        self.seen.append(self.u)


class Ring(Block):
    u, y = Input(), Output()
    line, at = State(3), State(integer=True, bookkeeping=True)

    def output(self):
        self.y = self.line[self.at]

    def update(self):
        self.line[self.at] = self.u
        self.at = (self.at + 1) % 3


@pytest.mark.parametrize(
    ("kind", "said"), [(Outside, "has a reset()"), (Hidden, "state of its own"), (Ring, 'ring="at"')]
)
def test_state_that_cannot_be_varied_is_refused_unless_it_plays_no_part(kind, said):
    graph = built(*LAG, ("odd", kind, "x", {}))
    assert said in refusal(graph, input="r", output="odd")
    assert len(linearize(graph, input="r", output="x").state) == 1


def test_latency_joins_the_named_state_and_the_file_measures_the_rest(tmp_path):
    graph = built(
        LAG[0], ("late", "actuator", "r", {"latency": 0.02}), ("x", "state_space", "late", {"A": 0.5, "B": 1})
    )
    found = linearize(graph, input="r", state="x")
    assert len(found.state) == 3
    assert "leave out part of the state" in found.notes[0]
    assert save_models(tmp_path / "m.yaml", {"only": found}) == []
    noises = {"process_noise": 1, "sensor_noise": 1, "model": tmp_path / "m.yaml"}
    run = built(LAG[0], ("y", "state_space", "r", {"model": tmp_path / "m.yaml"}), ("kf", "kalman", ["y", "r"], noises))
    result = run.run(0.1, compiled=False)
    np.testing.assert_allclose(result["kf"][:, :1], graph.run(0.1, compiled=False)["x"], atol=1e-8)


def test_modules_from_the_simulated_plant_balance_the_lift(tmp_path, capsys):
    model, plot = tmp_path / "lift.yaml", tmp_path / "lift.svg"
    asked = "--open target --state robot.x --hold robot.x.angle=0 --over payload=0,5kg --names empty,loaded"
    assert main(["linearize", str(LIFT), *asked.split(), "-o", str(model), "--plot", str(plot)]) == 0
    assert "loaded: 2 states at 500 Hz. Unstable, with 1 growing pole." in capsys.readouterr().out
    assert "units: {angle: rad, rate: rad/s, target: rad}" in model.read_text()
    assert "step response (rad per rad)" in plot.read_text()
    result = load(LIFT, models=model, process_noise=[1e-9, 5e-7]).run(compiled=False)
    assert result.passed
    assert result["emosaic.weights"][[1400, -1]].argmax(axis=1).tolist() == [0, 1]


def test_json_has_a_module_for_each_value_of_a_param(capsys):
    assert main(["linearize", str(MOTOR), "--loop", "drive@volts", "--over", "kp=20,40", "--json"]) == 0
    modules = json.loads(capsys.readouterr().out)["modules"]
    assert list(modules) == ["kp_20", "kp_40"]
    expected = linearize(load(MOTOR, kp=40), loop="drive@volts").margins["drive@volts"].phase
    assert modules["kp_40"]["margins"]["drive@volts"]["phase"] == expected._asdict()


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("--loop driv", "--loop: driv: there is no block 'driv'. Did you mean drive?"),
        ("--loop drive@motor", "no block in motor reads drive"),
        ("--loop target", "no loop passes"),
        ("--input target", "no outputs"),
        ("--input target,target --output motor", "named twice"),
        ("--open drive --loop drive --output motor", "cut already"),
        ("--input target --state pid", "cannot be a state"),
        ("--state motor,encoder", "follows from the signals named before it"),
        ("--hold motor=1m", "found m, but motor is in rad"),
        ("--hold motor=[1,2]", "has 1 value, but is given 2"),
        ("--hold motor=1", "found no equilibrium"),
        ("--time=-1", "from 0 on"),
        ("--over kq=1,2", "no param or signal 'kq'"),
        ("--over kp=1,2 --names one", "1 different name for 2 modules"),
        ("--over supply=12,-1", "with supply=-1"),
        ("--plot out.png", "nothing to plot"),
        ("-o nowhere/out.yaml", "cannot write"),
        (f"-o {MOTOR}", "one of the inputs"),
        ("--over ki=0,1 -o out.yaml", "other states"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(asked, said, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["linearize", str(MOTOR), *asked.split(" ", 1 if str(MOTOR) in asked else -1)]) == 2
    assert said in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.verify
def test_the_manuals_examples_work(tmp_path, monkeypatch):
    page = (GRAPHS.parent / "docs/linearize.md").read_text(encoding="utf-8").replace("graphs/", f"{GRAPHS.as_posix()}/")
    monkeypatch.chdir(tmp_path)
    Path("cascade.yaml").write_text(re.findall(r"```yaml\n(# cascade.*?)```", page, re.S)[0], encoding="utf-8")
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).replace("\\\n", "").splitlines()
    assert [main(shlex.split(line, comments=True)[1:]) for line in lines] == [0] * 7
    exec(re.findall(r"```python\n(.*?)```", page, re.S)[0], {})


def test_python_control_is_optional(monkeypatch):
    monkeypatch.setitem(sys.modules, "control", None)
    with pytest.raises(ImportError, match="pip install control"):
        linearize(built(*LAG), input="r", output="x").to_control()


def test_a_growing_state_that_no_input_reaches_still_makes_the_output_unstable():
    builder = Builder(rate=10)
    builder.add("u", "constant", value=[0])
    builder.add("plant", "state_space", "u", A=[[0.5, 1], [0, 1.1]], B=[[1], [0]], C=[[1, 0]])
    system = linearize(builder.build(), input="u", output="plant.y")
    assert not system.stable
    np.testing.assert_allclose(sorted(np.linalg.eigvals(system.A)), [0.5, 1.1])
