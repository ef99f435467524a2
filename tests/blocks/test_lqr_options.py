"""The lqr's cross term, continuous models, limits and integral action."""

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose

from blockrun import linearize
from blockrun.runtime import Builder

DT = 0.01
CART = {"A": [[0, 1], [0, -1]], "B": [[0], [1]], "continuous": True, "state": ["position", "speed"]}
SERVO = CART | {"Q": [10, 1], "R": 0.01, "integrate": "position", "Qi": 100}


def random_problem(rng):
    A, root = rng.normal(size=(4, 4)), rng.normal(size=(6, 6))
    cost = root @ root.T + 0.1 * np.eye(6)
    return {"A": A / 2, "B": rng.normal(size=(4, 2)), "Q": cost[:4, :4], "R": cost[4:, 4:], "N": cost[:4, 4:]}


def loop(params, *, push=0, goal=(1, 0), plant=CART, wires=None, duration=12):
    """A loop with a constant push at the plant's input, of which the controller knows nothing."""
    builder = Builder(rate=1 / DT, duration=duration)
    builder.add("goal", "constant", value=goal)
    builder.add("lqr", "lqr", wires or ["plant.x", "goal"], **params)
    builder.add("force", "sum", ["lqr", builder.add("push", "constant", value=push)])
    builder.add("plant", "state_space", "force", **plant)
    return builder


def run(builder):
    return builder.build().run(compiled=False)


@pytest.mark.parametrize("seed", range(5))
def test_a_cross_term_agrees_with_python_control(drive, seed):
    rng = np.random.default_rng(seed)
    problem, x = random_problem(rng), rng.normal(size=(10, 4))
    K, P, _ = control.dlqr(*problem.values())
    out = drive("lqr", {"x": x}, **problem)
    assert_allclose(out["u"], -x @ K.T, atol=1e-9)
    assert_allclose(out["value"], np.einsum("ki,ij,kj->k", x, P, x) / 2)


def test_with_a_cross_term_and_a_bias_it_rests_at_the_cheapest_equilibrium():
    problem = random_problem(np.random.default_rng(0))
    A, B, Q, R, N = problem.values()
    c = np.arange(4.0)
    ran = run(loop(problem | {"c": c}, plant={"A": A, "B": B, "c": c}, wires="plant.x", duration=2))
    rest = np.hstack([A - np.eye(4), B])
    lagrange = np.block([[np.block([[Q, N], [N.T, R]]), rest.T], [rest, np.zeros((4, 4))]])
    assert_allclose(np.r_[ran["plant.x"][-1], ran["lqr"][-1]], np.linalg.solve(lagrange, np.r_[np.zeros(6), -c])[:6])


def test_a_continuous_model_is_sampled_with_its_bias_and_known_inputs(drive):
    rng = np.random.default_rng(0)
    problem, E, c = random_problem(rng), rng.normal(size=(4, 1)), rng.normal(size=4)
    inputs = {"x": rng.normal(size=(5, 4)), "d": rng.normal(size=(5, 1))}
    held = control.c2d(control.ss(problem["A"], np.c_[problem["B"], E, c], np.eye(4), 0), DT)
    sampled = problem | {"A": held.A, "B": held.B[:, :2], "E": held.B[:, 2:3], "c": held.B[:, 3]}
    found = drive("lqr", inputs, E=E, c=c, continuous=True, **problem)
    assert_allclose(found["u"], drive("lqr", inputs, **sampled)["u"])


@pytest.mark.parametrize("known", [{"c": [0, -9.81]}, {"E": [[0], [-1]], "d": 9.81}])
def test_a_set_point_is_held_exactly_against_the_models_own_bias(known):
    ran = run(loop(CART | known | {"Q": [100, 10], "R": 0.1}, plant=CART | {"c": [0, -9.81]}))
    assert_allclose([*ran["plant.x"][-1], *ran["lqr"][-1], ran["lqr.value"][-1]], [1, 0, 9.81, 0], atol=1e-9)


def test_without_hold_bias_a_reference_of_zero_is_as_none(drive):
    params, x = CART | {"c": [0, -9.81], "Q": 1, "R": 1}, [[1, 2]]
    found = drive("lqr", {"x": x, "reference": [[0, 0]]}, hold_bias=False, **params)
    assert_allclose(found["u"], drive("lqr", {"x": x}, **params)["u"])


@pytest.mark.parametrize("seed", range(5))
def test_integral_action_agrees_with_python_control(drive, seed):
    rng = np.random.default_rng(seed)
    problem, Ci, x = random_problem(rng), rng.normal(size=(2, 4)), rng.normal(size=(10, 4))
    A, B, Q, R, N = problem.values()
    Q = np.block([[Q, np.zeros((4, 2))], [np.zeros((2, 4)), np.diag([300, 500])]])
    K, P, _ = control.dlqr(A, B, Q, R, np.pad(N, ((0, 2), (0, 0))), integral_action=DT * Ci)
    target = rng.normal(size=(10, 2))
    errors = x @ Ci.T - target
    state = np.c_[x, DT * (np.cumsum(errors, axis=0) - errors)]
    out = drive("lqr", {"x": x, "target": target}, Ci=Ci, Qi=[300, 500], compiled=True, **problem)
    assert_allclose(out["u"], -state @ K.T, atol=1e-8)
    assert_allclose(out["value"], np.einsum("ki,ij,kj->k", state, P, state) / 2)


@pytest.mark.parametrize("chosen", [{}, {"integrate": [0]}, {"integrate": None, "Ci": [[2, 1]]}])
def test_a_constant_disturbance_leaves_no_error(chosen):
    params = {key: value for key, value in (SERVO | chosen).items() if value is not None}
    ran = run(loop(params, push=3))
    assert_allclose([*ran["plant.x"][-1], *ran["lqr"][-1]], [1, 0, -3], atol=1e-6)


def test_behind_a_filter_the_measurement_leaves_no_error():
    builder = loop(SERVO, push=3, wires={"x": "kf", "reference": "goal", "measured": "plant.x.position"})
    builder.add("kf", "kalman", ["plant.x.position", "lqr"], H=[[1, 0]], process_noise=1e-3, sensor_noise=0.1, **CART)
    assert run(builder)["plant.x"][-1][0] == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_anti_windup_cuts_the_overshoot(sign):
    limits = {"min": -1, "max": 1}
    ran = run(loop(SERVO | limits, goal=[5 * sign, 0], push=0.2, duration=20))
    unaware = Builder(rate=1 / DT, duration=20)
    unaware.add("lqr", "lqr", "plant.x", reference=[5 * sign, 0], **SERVO)
    unaware.add("plant", "state_space", unaware.add("motor", "saturation", "lqr", **limits), **CART)
    assert abs(ran["lqr"]).max() == 1
    assert abs(ran["plant.x"][:, 0]).max() < 5.5 < 7 < abs(run(unaware)["plant.x"][:, 0]).max()
    assert ran["plant.x"][-1][0] == pytest.approx(5 * sign, abs=1e-6)


def test_one_input_at_its_limit_leaves_anothers_integral_working():
    lags = {"A": -np.eye(2), "B": np.eye(2), "continuous": True}
    params = lags | {"Q": 1, "R": 0.1, "integrate": [0, 1], "Qi": 10, "max": [0.5, np.inf]}
    assert_allclose(run(loop(params, goal=[1, 1], push=[0, -2], plant=lags))["plant.x"][-1], [0.5, 1], atol=1e-5)


def test_linearize_finds_the_designed_poles():
    plant = control.c2d(control.ss(CART["A"], CART["B"], np.eye(2), 0), DT)
    poles = control.dlqr(plant, np.diag([10, 1, 100]), 0.01, integral_action=np.array([[DT, 0]]))[2]
    found = linearize(loop(SERVO, push=3).build(), input="push", output="plant.x")
    assert_allclose(np.sort_complex(np.linalg.eigvals(found.A)), np.sort_complex(poles), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"N": [1, 0]}, "Q - N inv(R) N' must be positive semidefinite"),
        ({"integrate": "speed"}, "no constant command can set"),
        ({"integrate": [0, 1]}, "1 input cannot hold 2 outputs"),
        ({"integrate": "positon"}, "Did you mean position"),
        ({"Ci": [[1, 0]]}, "Keep one"),
        ({"Qi": None}, "Add Qi"),
        ({"Qi": 0}, "positive definite"),
        ({"Qi": [1, 2]}, "2 rows for 1 integral"),
        ({"integrate": None}, "there are none"),
        ({"target": [1, 2]}, "target has 2 values"),
        ({"min": 1, "max": 0}, "nothing lies between"),
    ],
)
def test_refusals(refusal, change, cause):
    params = {key: value for key, value in (SERVO | change).items() if value is not None}
    assert cause in refusal("lqr", {"x": [[0, 0]]}, **params)


def test_a_new_cost_in_a_run_keeps_the_integral(graph):
    blocks = """{lqr: {type: lqr, in: plant, A: 0.9, B: 1, Q: 1, R: 1, integrate: 0, Qi: $Qi, target: 2},
        plant: {type: state_space, in: lqr, A: 0.9, B: 1, c: 1}}"""
    with graph(f"{{rate: 100, params: {{Qi: 1000}}, blocks: {blocks}}}").start(compiled=False) as simulation:
        for cost in (1000, 1010):
            simulation.set(Qi=cost)
            states = []
            for _ in range(200):
                simulation.step()
                states.append(simulation["plant"].item())
    assert_allclose(states, 2, atol=0.02)
    assert states[-1] == pytest.approx(2)


@pytest.mark.parametrize("rate", [100, 20])
def test_a_ramp_is_fed_forward_between_its_samples_and_not_after_its_last(rate):
    def commands(goal, **keys):
        builder = Builder(rate=1 / DT, duration=1)
        builder.add("on", "step", at=0.5, before=1, after=0)
        builder.add("goal", "formula", y=goal, **keys)
        builder.add("lqr", "lqr", ["goal", "goal"], Q=[10, 1], R=0.01, **CART)
        return builder.build().run(compiled=False)["lqr"].ravel()

    held = commands(["t / 1 s", "1"], rate=rate, **{"while": "on"})
    assert_allclose(held[5:50], 1)  # what holds a speed of 1 against the cart's friction
    assert_allclose(held[55:], commands(["0.5", "1"])[-1])
    assert abs(held[-1] - 1) > 1
