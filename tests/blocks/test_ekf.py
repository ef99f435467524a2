"""`ekf` beside filterpy with Jacobians by hand, `solve_ivp`, SciPy's `expm`, and `kalman`."""

import math

import numpy as np
import pytest
from filterpy.kalman import ExtendedKalmanFilter
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.linalg import expm
from scipy.stats import chi2, multivariate_normal

from blockrun import Fault, GraphError, load
from blockrun.blocks.estimation import exponential

DT, TICKS = 0.01, 60
Q, R = np.diag([1e-6, 1e-3]), np.array([[1e-3, 2e-4], [2e-4, 4e-3]])
PENDULUM = {
    "state": {"q": 1.0, "w": 0.0},
    "let": {"s": "sin(q)"},
    "d": {"q": "w", "w": "u - 20 * s - 0.3 * w * abs(w)"},
    "measure": ["s", "w * cos(q) + bias"],
    "process_noise": Q,
    "sensor_noise": R,
    "P0": [0.04, 0.25],
    "tolerance": 1e-11,
}
SPRING = {"state": {"p": 0.0, "v": 0.0}, "d": {"p": "v", "v": "u - 4 * p - v"}, "measure": "p"}
STILL = {"state": {"a": 0.0}, "d": {"a": 0}, "measure": "a", "process_noise": 0, "sensor_noise": 1}


def swing(x, u):
    def rate(_, x):
        return x[1], u - 20 * math.sin(x[0]) - 0.3 * x[1] * abs(x[1])

    return solve_ivp(rate, (0, DT), x, rtol=1e-12, atol=1e-13).y[:, -1]


def seen(x, bias):
    return np.array([math.sin(x[0]), x[1] * math.cos(x[0]) + bias])


def experiment(rng, ticks=TICKS):
    """The true states, and the filter's inputs."""
    u, bias = rng.normal(size=(2, ticks))
    x = [rng.normal([1, 0], [0.2, 0.5])]
    for k in range(ticks - 1):
        x.append(rng.multivariate_normal(swing(x[-1], u[k]), Q))
    y = np.array(list(map(seen, x, bias))) + rng.multivariate_normal([0, 0], R, ticks)
    return np.array(x), {"y": y, "u": u, "bias": bias}


def by_filterpy(inputs, fresh):
    oracle = ExtendedKalmanFilter(2, 2)
    oracle.x, oracle.P, oracle.Q = np.array([1.0, 0]), np.diag([0.04, 0.25]), Q
    for y, u, bias, new in zip(*inputs.values(), fresh, strict=True):
        prior, innovation, likelihood = oracle.x.copy(), np.zeros(2), 0
        if new.any():
            q, w = prior
            H = np.array([[math.cos(q), 0], [-w * math.sin(q), math.cos(q)]])[new]
            expected = seen(prior, bias)[new]
            oracle.update(y[new], lambda _, H=H: H, lambda _, h=expected: h, R[np.ix_(new, new)])
            innovation[new] = oracle.y
            likelihood = multivariate_normal.logpdf(oracle.y, cov=oracle.S)
        x = oracle.x.copy()
        yield {"x": x, "P": oracle.P, "x_pred": prior, "correction": x - prior} | {
            "innovation": innovation,
            "log_likelihood": likelihood,
        }
        oracle.F = expm(DT * np.array([[0, 1], [-20 * math.cos(x[0]), -0.6 * abs(x[1])]]))
        oracle.predict()
        oracle.x = swing(x, u)


@pytest.mark.parametrize("lost", [0, 0.5])
@pytest.mark.parametrize("compiled", [False, pytest.param(True, marks=pytest.mark.verify)])
def test_it_agrees_with_filterpy(drive, lost, compiled):
    rng = np.random.default_rng(1)
    _, inputs = experiment(rng)
    fresh = rng.random((TICKS, 2)) >= lost
    got = drive("ekf", inputs, fresh={"y": fresh}, compiled=compiled, **PENDULUM)
    rows = list(by_filterpy(inputs, fresh))
    for port, values in got.items():
        assert_allclose(values, [row[port] for row in rows], rtol=1e-7, atol=1e-8, err_msg=port)


@pytest.mark.parametrize(("P0", "process_noise"), [(1, 0.01), ([3, 0], [0, 0.1]), (1e20, 0.01), (1, 0)])
def test_on_a_linear_model_it_is_the_kalman_filter(drive, P0, process_noise):
    y, u = np.random.default_rng(2).normal(size=(2, TICKS))
    noise = {"P0": P0, "process_noise": process_noise, "sensor_noise": 0.1}
    got = drive("ekf", {"y": y, "u": u}, tolerance=1e-11, **SPRING, **noise)
    model = {"A": [[0, 1], [-4, -1]], "B": [[0], [1]], "H": [[1, 0]], "continuous": True}
    linear = drive("kalman", {"y": y, "u": u}, **model, **noise)
    for port in linear.keys() - {"disturbance", "joint"}:
        assert_allclose(got[port].ravel(), linear[port].ravel(), rtol=1e-6, atol=1e-7, err_msg=port)


def test_with_a_huge_prior_it_gives_the_mean_of_the_samples(drive):
    y, count = np.random.default_rng(3).normal(size=20), np.arange(1, 21)
    got = drive("ekf", {"y": y}, P0=1e30, **STILL)
    assert_allclose(got["x"].ravel(), y.cumsum() / count)
    assert_allclose(got["P"].ravel(), 1 / count)


def test_a_stiff_model_is_filtered_as_its_exact_samples_are(drive):
    y, u = np.random.default_rng(4).normal(size=(2, 8))
    noise = {"process_noise": 0.01, "sensor_noise": 0.1}
    motor = {"state": {"i": 0.0, "w": 0.0}, "d": {"i": "5e4 * (u - i - 0.1 * w)", "w": "30 * i"}, "measure": "w"}
    got = drive("ekf", {"y": y, "u": u}, **motor, **noise)
    model = {"A": [[-5e4, -5e3], [30, 0]], "B": [[5e4], [0]], "H": [[0, 1]], "continuous": True}
    wanted = drive("kalman", {"y": y, "u": u}, **model, **noise)
    assert_allclose(got["x"], wanted["x"], atol=1e-5)
    assert_allclose(got["P"], wanted["P"], atol=1e-12)


@pytest.mark.parametrize("measure", ["wrap(a)", "atan2(sin(a), cos(a))", "1 - wrap(1 - a)"])
def test_a_wrapped_angle_is_followed_through_whole_turns(drive, measure):
    angle = 3 + 0.4 * np.arange(TICKS)
    wheel = {"state": {"a": 3.0, "w": 0.0}, "d": {"a": "w", "w": 0}, "P0": [1, 1e6]}
    y = np.angle(np.exp(1j * angle))
    got = drive("ekf", {"y": y}, measure=measure, process_noise=0, sensor_noise=1e-6, **wheel)
    assert_allclose(got["x"][:, 0], angle, atol=1e-6)


@pytest.mark.parametrize(
    "measure",
    ["a", "a + 0 * sin(wrap(a))", "a if wrap(a) else a", "a + 0.1 * wrap(a)", "0 * wrap(a)", "round(a / 2) * 2"],
)
def test_any_other_innovation_is_not_wrapped(drive, measure):
    assert drive("ekf", {"y": [10.0]}, **STILL | {"measure": measure})["innovation"].item() == 10


@pytest.mark.parametrize(
    ("measure", "y", "innovation"),
    [
        ("-1 * wrap(a)", 3, 6 - math.tau),
        ("wrap(a) * 180 / pi", -179, 181 - math.degrees(3)),
        ("mod(a + pi, 2 * pi) - pi", -3, math.tau - 6),
        ("mod(1365 * a, 4096)", 1, 2),
        ("quat_to_euler(quat_from_euler([0, 0, a])).yaw", -3, math.tau - 6),
    ],
)
def test_an_innovation_wraps_at_the_period_of_its_formula(drive, measure, y, innovation):
    got = drive("ekf", {"y": [float(y)]}, **STILL | {"state": {"a": 3.0}, "measure": measure})
    assert got["innovation"].item() == pytest.approx(innovation)


@pytest.mark.parametrize("undefined", ["atan2(a, a)", "log(a - 5)"])
def test_a_measure_that_is_not_finite_matters_only_with_a_sample(drive, undefined):
    y, model = np.ones((2, 2)), STILL | {"measure": ["a", undefined]}
    got = drive("ekf", {"y": y}, fresh={"y": np.array([[True, False]] * 2)}, **model)
    assert_allclose(got["x"].ravel(), [1 / 2, 2 / 3])
    with pytest.raises(Fault, match="element 1 of measure"):
        drive("ekf", {"y": y}, **model)


@pytest.mark.parametrize("measure", [{"gps": "p", "c": "wrap(a)"}, ["p", "wrap(a)"]])
def test_vectors_lie_end_to_end_in_measure_and_are_outputs(bench, drive, measure):
    model = STILL | {"state": {"a": 0.0, "p": [0, 0]}, "d": {"a": 0, "p": 0}, "measure": measure}
    inputs = {"y": [[2.0, 4.0, 1.0]]}
    got = drive("ekf", inputs, **model)
    assert_allclose(got["x"], [[0.5, 1, 2]])
    assert_allclose(got["p"], [[1, 2]])
    assert bench("ekf", inputs, **model).block.declared.needs("p") == ("y",)


def test_only_the_inputs_that_measure_reads_feed_through(bench):
    declared = bench("ekf", experiment(np.random.default_rng(0), 2)[1], **PENDULUM).block.declared
    assert (set(declared.needs("x")), declared.needs("x_pred")) == ({"y", "bias"}, ())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"measure": ["a", "a"]}, "measure has 2 values, but y has"),
        ({"measure": "b"}, "there is no name b"),
        ({"P0": [1, 2]}, "P0 has the size 2, but the state has"),
        ({"process_noise": np.eye(3)}, "process_noise has the size 3"),
        ({"sensor_noise": 0}, "positive definite"),
        ({"state": {"a": [0] * 101}}, "the most is 100"),
        ({"state": {"a": "0 m"}, "d": {"a": "a"}}, "the rate of a must be in m/s"),
    ],
)
def test_a_mistake_is_refused(refusal, change, words):
    assert words in refusal("ekf", {"y": [0.0]}, **STILL | change)


@pytest.mark.parametrize(
    ("measure", "words"),
    [
        ("[v + 0, p + 0]", "element 0 of y is in m, but measure gives it in m/s"),
        ("[v, p]", "element 0 of y is p, but measure gives it v"),
        ("{v: v, p: p}", "List them in one order"),
    ],
)
def test_measure_is_held_to_the_units_and_names_of_y(write, measure, words):
    text = """
rate: 100 Hz
blocks:
  cart: {type: ode, <<: &model {state: {p: 0 m, v: 1 m/s}, d: {p: v, v: 0}}}
  it: {type: ekf, in: cart, <<: *model, process_noise: 0, sensor_noise: 1, measure: MEASURE}
"""
    with pytest.raises(GraphError, match=words):
        load(write("cart.yaml", text.replace("MEASURE", measure)))


@pytest.mark.parametrize("seed", range(20))
def test_the_exponential_is_scipys(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 7)
    A = rng.normal(size=(n, n)) * 10 ** rng.uniform(-3, 2.5) - np.diag(10 ** rng.uniform(-2, 6, n))
    got, wanted = np.zeros((n, n)), expm(A * DT)
    exponential(got, A, DT, np.zeros((n, n)))
    assert_allclose(got, wanted, atol=1e-11 * max(1, np.abs(wanted).max()), rtol=0)


@pytest.mark.verify
def test_its_errors_are_as_large_as_its_covariance_says(drive):
    """The normalised estimation error squared, summed over runs, is chi-squared."""
    rng, runs, nees = np.random.default_rng(5), 100, 0
    for _ in range(runs):
        x, inputs = experiment(rng, 40)
        got = drive("ekf", inputs, compiled=True, **PENDULUM)
        error = x[-1] - got["x"][-1]
        nees += error @ np.linalg.solve(got["P"][-1], error)
    low, high = chi2.interval(0.99, 2 * runs)
    assert low < nees < high
