from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import solve_discrete_are
from scipy.stats import multivariate_normal

from blockrun.blocks.estimation.kalman import SquareRootKalman
from blockrun.runtime import Builder, Fault

N, M, P, TICKS = 4, 2, 3, 40


def covariance(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + 0.1 * np.eye(size)


def random_filter(rng):
    A = rng.normal(size=(N, N))
    model = {
        "A": A * rng.uniform(0.5, 1.1) / max(abs(np.linalg.eigvals(A))),
        "B": rng.normal(size=(N, M)),
        "c": rng.normal(size=N),
        "H": rng.normal(size=(P, N)),
        "process_noise": covariance(rng, N),
        "sensor_noise": covariance(rng, P),
        "x0": rng.normal(size=N),
        "P0": covariance(rng, N),
    }
    return model, {"y": rng.normal(size=(TICKS, P)), "u": rng.normal(size=(TICKS, M))}


def textbook(y, u, fresh, A, B, c, H, process_noise, sensor_noise, x0, P0):
    """The filter in Joseph's form, on the rows of H that were measured."""
    x, cov, rows = x0, P0, []
    for measurement, command, seen in zip(y, u, fresh, strict=True):
        row = {"x_pred": x, "innovation": np.where(seen, measurement - H @ x, 0), "log_likelihood": 0.0}
        if seen.any():
            h, noise, e = H[seen], sensor_noise[np.ix_(seen, seen)], row["innovation"][seen]
            S = h @ cov @ h.T + noise
            K = cov @ h.T @ np.linalg.inv(S)
            kept = np.eye(len(x)) - K @ h
            x, cov = x + K @ e, kept @ cov @ kept.T + K @ noise @ K.T
            row["log_likelihood"] = multivariate_normal(cov=S).logpdf(e)
        row |= {"joint": x, "disturbance": 0 * x}
        rows.append(row | {"x": x, "P": cov, "correction": x - row["x_pred"]})
        x, cov = A @ x + B @ command + c, A @ cov @ A.T + process_noise
    return {port: np.array([row[port] for row in rows]) for port in rows[0]}


@pytest.mark.parametrize("share_fresh", [1, 0.6])
@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_the_textbook_filter(drive, seed, share_fresh):
    rng = np.random.default_rng(seed)
    model, inputs = random_filter(rng)
    fresh = rng.random((TICKS, P)) < share_fresh
    out = drive("kalman", inputs, fresh={"y": fresh}, compiled=True, **model)
    expected = textbook(**inputs, fresh=fresh, **model)
    assert out.keys() == expected.keys()
    for port in out:
        assert_allclose(out[port], expected[port], rtol=1e-9, atol=1e-9, err_msg=port)


@pytest.mark.parametrize("seed", range(3))
def test_its_covariance_settles_at_the_riccati_solution(drive, seed):
    model, _ = random_filter(np.random.default_rng(seed))
    inputs = {"y": np.zeros((300, P)), "u": np.zeros((300, M))}
    out = drive("kalman", inputs, fresh={"y": np.ones((300, P))}, compiled=True, **model)
    H, noise = model["H"], model["sensor_noise"]
    prior = solve_discrete_are(model["A"].T, H.T, model["process_noise"], noise)
    expected = np.linalg.inv(np.linalg.inv(prior) + H.T @ np.linalg.solve(noise, H))
    assert_allclose(out["P"][-1], expected, rtol=1e-9, atol=1e-9)
    assert_array_equal(out["P"], out["P"].transpose(0, 2, 1))


def test_with_no_fresh_measurement_it_only_predicts(drive):
    model, inputs = random_filter(np.random.default_rng(0))
    out = drive("kalman", inputs, fresh={"y": np.zeros((TICKS, P))}, compiled=True, **model)
    assert_array_equal(out["x"], out["x_pred"])
    assert_allclose(out["x"][1:], out["x"][:-1] @ model["A"].T + inputs["u"][:-1] @ model["B"].T + model["c"])
    assert_allclose(out["P"][1:], model["A"] @ out["P"][:-1] @ model["A"].T + model["process_noise"])
    assert not out["innovation"].any()
    assert not out["log_likelihood"].any()


def test_a_slower_sensor_is_counted_once_per_sample():
    builder = Builder(rate=100, duration=0.2)
    builder.add("truth", "constant", value=1)
    builder.add("slow", "sensor", "truth", rate=25)
    builder.add("kf", "kalman", "slow", A=1, process_noise=0, sensor_noise=1)
    builder.log("kf.x", "kf.P")
    result, samples = builder.build().run(compiled=False), np.arange(20) // 4 + 1
    assert_allclose(result["kf.P"].ravel(), 1 / (1 + samples))
    assert_allclose(result["kf.x"].ravel(), samples / (1 + samples))


def test_a_loop_through_its_command_is_not_algebraic():
    builder = Builder(rate=100, duration=1)
    builder.add("plant", "state_space", "lqr", A=1.1, B=1, x0=1)
    builder.add("kf", "kalman", ["plant", "lqr"], A=1.1, B=1, process_noise=1, sensor_noise=1)
    builder.add("lqr", "lqr", "kf", A=1.1, B=1, Q=1, R=1)
    assert abs(builder.build().run(compiled=False)["plant"][-1]) < 1e-12


def test_a_vague_prior_and_a_fine_sensor_leave_the_sensors_variance(drive):
    out = drive("kalman", {"y": np.full(5, 3.0)}, A=1, process_noise=0, sensor_noise=1e-6, P0=1e4)
    assert_allclose(out["x"], 3)
    assert_allclose(out["P"].ravel(), 1e-6 / np.arange(1, 6), rtol=1e-4)


@pytest.mark.parametrize(
    ("wired", "change", "cause"),
    [
        ("y", {"B": 1}, "u is not wired, but B is not zero"),
        ("yu", {}, "u is wired, but there is no B"),
        ("y", {"sensor_noise": -1}, "positive semidefinite"),
        ("y", {"H": [[1], [1]]}, "takes 2 values"),
    ],
)
def test_refusals(refusal, wired, change, cause):
    params = {"A": 1, "process_noise": 1, "sensor_noise": 1} | change
    assert cause in refusal("kalman", {port: [0] for port in wired}, **params)


def test_a_known_input_acts_as_a_command_does(drive):
    model, inputs = random_filter(np.random.default_rng(0))
    B, u = model["B"], inputs["u"]
    split = drive("kalman", inputs | {"u": u[:, :1], "d": u[:, 1:]}, **model | {"B": B[:, :1], "E": B[:, 1:]})
    assert_allclose(split["x"], drive("kalman", inputs, **model)["x"], rtol=1e-9)


def test_a_predictor_predicts_each_measurement_from_the_one_before(drive, refusal):
    rng = np.random.default_rng(0)
    model, inputs = random_filter(rng)
    assert "needs the whole state" in refusal("predictor", inputs, **model)
    model |= {"H": np.eye(N), "sensor_noise": covariance(rng, N)}
    y, u = rng.normal(size=(TICKS, N)), inputs["u"]
    out = drive("predictor", {"y": y, "u": u}, **model)
    errors = y[1:] - y[:-1] @ model["A"].T - u[:-1] @ model["B"].T - model["c"]
    assert_allclose(out["x"], y)
    assert_allclose(out["innovation"][1:], errors)
    assert_allclose(out["log_likelihood"][1:], multivariate_normal(cov=model["sensor_noise"]).logpdf(errors))


@pytest.mark.parametrize(("P0", "process_noise"), [(0, 1), (1, 0)])
def test_an_exact_sensor_of_a_certain_state_is_refused(refusal, P0, process_noise):
    assert "no sensor_noise" in refusal("kalman", {"y": [1]}, A=1, P0=P0, process_noise=process_noise, sensor_noise=0)


def exactly(y, A, H, process_noise, sensor_noise, P0):
    """x and P after each measurement, in fractions. The sensors are independent, so they are taken one at a time."""
    y, A, H, process_noise, sensor_noise, cov = map(np.vectorize(Fraction), (y, A, H, process_noise, sensor_noise, P0))
    x, rows = 0 * A[0], []
    for measurement in y:
        for h, noise, value in zip(H, sensor_noise, measurement, strict=True):
            if variance := h @ cov @ h + noise:
                gain = cov @ h / variance
                x, cov = x + gain * (value - h @ x), cov - np.outer(gain, h @ cov)
        rows.append((x, cov))
        x, cov = A @ x, A @ cov @ A.T + process_noise
    return [np.array(column, dtype=float) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("P0", [[1e8, 1e8], [1e14, 1e14], [1e30, 1e30], [1, 1e20]])
@pytest.mark.parametrize("H", [[[1.0, 0], [1, 0]], [[0.3, 0.7], [0.3, 0.7]], [[0.3, 0.7], [2, -1]]])
def test_however_vague_the_prior_it_agrees_with_exact_arithmetic(drive, P0, H):
    y = np.random.default_rng(0).normal(size=(8, 2))
    model = {"A": [[1, 0.01], [0, 1]], "H": H, "process_noise": 1e-9 * np.eye(2), "P0": np.diag(P0).astype(float)}
    out = drive("kalman", {"y": y}, sensor_noise=[1e-6, 4e-6], **model)
    x, cov = exactly(y, sensor_noise=[1e-6, 4e-6], **model)
    assert_allclose(out["x"][1:], x[1:], rtol=1e-6, atol=1e-6)
    assert_allclose(out["P"][1:], cov[1:], rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_in_square_roots_it_is_still_the_textbook_filter(drive, seed):
    rng = np.random.default_rng(seed)
    model, inputs = random_filter(rng)
    fresh = rng.random((TICKS, P)) < 0.6
    out = drive(SquareRootKalman, inputs, fresh={"y": fresh}, **model)
    for port, expected in textbook(**inputs, fresh=fresh, **model).items():
        assert_allclose(out[port], expected, rtol=1e-9, atol=1e-9, err_msg=port)


def test_two_exact_sensors_count_as_one_and_may_not_disagree(drive):
    model = {"A": 1, "H": [[1], [0.3]], "process_noise": 1, "sensor_noise": 0}
    out = drive("kalman", {"y": [[2, 0.6], [3, 0.9], [0, 0]]}, **model)
    assert_allclose(out["x"].ravel(), [2, 3, 0], atol=1e-12)
    assert_allclose(out["log_likelihood"], multivariate_normal().logpdf([2, 1, 3]))
    with pytest.raises(Fault, match=r"element 1 of y is 0.7 and has no noise, but .* make it 0.6 "):
        drive("kalman", {"y": [[2, 0.7]]}, **model)


@pytest.mark.parametrize("seed", range(5))
def test_exact_sensors_of_a_state_that_becomes_certain(drive, seed):
    rng = np.random.default_rng(seed)
    turn, H, x = np.linalg.qr(rng.normal(size=(3, 3)))[0], rng.normal(size=(4, 3)), rng.normal(size=3)
    A = turn @ np.diag([0.9, 1, -0.8]) @ turn.T
    states = np.array([np.linalg.matrix_power(A, k) @ x for k in range(20)])
    noise = np.outer(turn[:, 0], turn[:, 0])
    out = drive("kalman", {"y": states @ H.T}, A=A, H=H, process_noise=noise, sensor_noise=0)
    assert_allclose(out["x"], states, atol=1e-9)


@pytest.mark.parametrize("digits", [3, 4, 6])
@pytest.mark.parametrize("rate", [30, 60, 70, 300])
def test_a_covariance_that_rounding_made_indefinite_is_taken_as_meant(drive, rate, digits):
    push = np.array([rate**-2 / 2, 1 / rate])
    meant = np.outer(push, push)
    typed = [[float(f"{value:.{digits}g}") for value in row] for row in meant]
    model = {"A": [[1, 1 / rate], [0, 1]], "H": [[1, 0]], "sensor_noise": 1e-6}
    found, expected = (drive("kalman", {"y": np.full(20, 2)}, process_noise=each, **model) for each in (typed, meant))
    assert_allclose(found["P"], expected["P"], rtol=0.02, atol=1e-12)


@pytest.mark.parametrize("noise", [[[1, 1.1], [1.1, 1]], [[0, 1e-3], [1e-3, 1]], [[1e-8, 2e-4], [2e-4, 1]]])
def test_a_covariance_that_rounding_cannot_explain_is_refused(refusal, noise):
    assert "more digits" in refusal("kalman", {"y": [[0, 0]]}, A=np.eye(2), process_noise=noise, sensor_noise=1)


@pytest.mark.parametrize("P0", [1, 1e13], ids=["plain", "square roots"])
def test_with_drift_it_is_the_textbook_filter_of_the_state_and_its_disturbance(drive, P0):
    rng = np.random.default_rng(0)
    model, inputs = random_filter(rng)
    model |= {"H": rng.normal(size=(N, N)), "sensor_noise": covariance(rng, N), "P0": P0 * np.eye(N)}
    inputs["y"] = rng.normal(size=(TICKS, N))
    out = drive("kalman", inputs, drift=5, rate=100, **model)
    joint = {name: np.pad(model[name], (0, N)) for name in ("c", "x0", "P0")} | {
        "A": np.block([[model["A"], np.eye(N)], [np.zeros((N, N)), np.eye(N)]]),
        "B": np.pad(model["B"], ((0, N), (0, 0))),
        "H": np.pad(model["H"], ((0, 0), (0, N))),
        "process_noise": np.kron(np.diag([1, (2 * np.pi * 5 / 100) ** 2]), model["process_noise"]),
    }
    expected = textbook(**inputs, fresh=np.ones((TICKS, N), bool), **model | joint)
    assert_allclose(np.hstack([out["x"], out["disturbance"]]), expected["x"], atol=1e-6)
    assert_allclose(out["P"][-1], expected["P"][-1], atol=1e-6)


def test_with_few_sensors_a_disturbance_leaves_no_innovation_and_its_variance_settles(drive):
    model = {"A": [[1, 0.01], [-0.2, 0.9]], "H": [[1, 0]], "process_noise": 1e-4, "sensor_noise": 1e-4}
    out = drive("kalman", {"y": np.full(1000, 3.0)}, drift=2, rate=100, **model)
    assert abs(out["innovation"][-1]) < 1e-9
    assert_allclose(out["P"][-1], out["P"][-100], atol=1e-12)
