import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.linalg import logm, solve_discrete_are
from scipy.signal import cont2discrete, dlsim, lfilter, lsim

from blockrun.runtime import Builder, Invalid
from blockrun.tools.identify import identify
from blockrun.tools.identify.latency import delayed
from blockrun.tools.identify.timing import find_period

DT = 0.002
PUBLISHED = Path(__file__).parents[2] / "graphs/models/cbi_lift_published.yaml"


def shake(rng, steps, *shape):
    noise = lfilter([1], np.poly([0.9875, 0.9875]), rng.standard_normal((steps, *shape)), axis=0)
    return noise / noise.std(axis=0)


def acceleration(angle, rate, target, payload):
    """10 kg at 1.5 m under a PD servo, and the payload a further 0.5 m out at a right angle."""
    gravity = 9.81 * ((15 + 1.5 * payload) * math.sin(angle) + 0.5 * payload * math.cos(angle))
    return (gravity + 50 * (target - angle) - 10 * rate) / (22.5 + 2.5 * payload)


def pendulum(seed=0, seconds=60, payload=0.0, noise=0.01, process=0.0, drive=0.4, lag=1.0):
    """The measured state, the target and the payload, under feedback of the noisy sensors through a lag."""
    rng, steps = np.random.default_rng(seed), round(seconds / DT)
    t = np.arange(steps) * DT
    masses = payload(t) if callable(payload) else np.full(steps, payload)
    added = drive(t) if callable(drive) else drive * shake(rng, steps)
    draws = rng.standard_normal((steps, 4)) * [noise, noise, process, process]
    angle = rate = feedback = 0.0
    rows = []
    for mass, extra, (v1, v2, w1, w2) in zip(masses.tolist(), added.tolist(), draws.tolist(), strict=True):
        feedback += lag * (-8 * (angle + v1) - 3 * (rate + v2) - feedback)
        target = feedback + extra
        rows.append((angle + v1, rate + v2, target))
        middle = rate + DT / 2 * acceleration(angle, rate, target, mass)
        rate, angle = (
            rate + DT * acceleration(angle + DT / 2 * rate, middle, target, mass) + w2,
            angle + DT * middle + w1,
        )
    return np.array(rows)[:, :2], np.array(rows)[:, 2], masses


def every(period):
    return lambda t: 5.0 * (t // period % 2)


def error(module, payload=0.0, angle=0.0):
    """The relative error of the acceleration's slopes with respect to angle, rate and target."""
    at = np.array([angle, 0, 0])
    truth = [(acceleration(*(at + h), payload) - acceleration(*(at - h), payload)) / 2e-6 for h in 1e-6 * np.eye(3)]
    return logm(np.block([[module.A, module.B], [0, 0, 1]])).real[1] / DT / truth - 1


def only(model):
    (module,) = model.modules.values()
    return module


def deviations(covariance):
    return np.sqrt(covariance.diagonal())


SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.verify) for seed in range(1, 20))]


@pytest.mark.parametrize("seed", SEEDS)
def test_recovers_the_pendulum_within_5_percent_at_sensor_noise_001(seed):
    x, u, _ = pendulum(seed)
    model = identify(x, u, DT)
    assert np.abs(error(only(model))).max() < 0.05
    assert deviations(only(model).sensor_noise) == pytest.approx([0.01, 0.01], rel=0.03)
    assert only(model).fit > 0.75
    assert model.warnings == []


@pytest.mark.parametrize("seed", SEEDS)
def test_finds_both_payload_conditions_without_labels(seed):
    x, u, payload = pendulum(seed, 120, every(10))
    model = identify(x, u, DT, modules="auto", names=["empty", "loaded"])
    assert np.mean(model.responsibility.argmax(axis=1) == (payload > 0)) > 0.99
    assert np.abs(error(model.modules["empty"])).max() < 0.05
    assert np.abs(error(model.modules["loaded"], 5, x[payload > 0, 0].mean())).max() < 0.05
    assert model.errors[2] < model.errors[1] / 2


@pytest.mark.parametrize("payload", [every(1), lambda t: 5.0 * (t > 26)], ids=["often", "briefly"])
def test_finds_conditions_that_change_often_or_come_briefly(payload):
    x, u, payload = pendulum(seconds=30, payload=payload)
    model = identify(x, u, DT, modules=2)
    assert np.mean(model.responsibility.argmax(axis=1) == (payload > 0)) > 0.95
    assert model.text() == identify(x, u, DT, modules=2).text()


@pytest.mark.parametrize("process", [0, 1e-3])
def test_suggests_one_module_for_one_condition(process):
    x, u, _ = pendulum(seconds=30, process=process)
    assert len(identify(x, u, DT, modules="auto").modules) == 1


def test_process_noise_under_feedback_biases_a_window_but_not_the_default():
    runs = [pendulum(seed, process=3e-3)[:2] for seed in range(8)]
    default, windowed = ([only(identify(*run, DT, window=window)) for run in runs] for window in (None, 0.1))
    # The slope with respect to the target is the one that so few runs settle.
    assert abs(np.mean([error(module)[2] for module in default])) < 0.02
    assert np.mean([error(module)[2] for module in windowed]) < -0.04
    assert deviations(default[0].process_noise) == pytest.approx([3e-3, 3e-3], rel=0.1)


@pytest.mark.parametrize("sensor", ["filtered", "differenced"])
def test_sensor_noise_that_is_not_white_gets_a_window(sensor):
    x, u, _ = pendulum(noise=0)
    noise = np.random.default_rng(1).standard_normal(x.shape)
    if sensor == "filtered":
        x = x + lfilter([0.006], [1, -0.8], noise, axis=0)
    else:
        angle = x[:, 0] + 1e-4 * noise[:, 0]
        x = np.column_stack([angle, np.diff(angle, prepend=0) / DT])
    model = identify(x, u, DT)
    assert model.window is not None
    assert np.abs(error(only(model))).max() < 0.08


def test_a_slow_mode_survives_fast_shaking_of_a_mode_that_the_state_lacks():
    """Two masses in a row, of which one is measured. The spring between them is stiff."""
    A = [[0, 1, 0, 0], [-3608, -5.4, 3600, 5], [0, 0, 0, 1], [3600, 5, -3608, -5.4]]
    plant = cont2discrete((np.array(A), np.array([[0], [1], [0], [0]]), np.eye(2, 4), np.zeros((2, 1))), DT)
    rng = np.random.default_rng(0)
    u = 10 * rng.standard_normal(30_000)
    x = dlsim(plant, u)[1] + [1e-4, 1e-3] * rng.standard_normal((30_000, 2))
    pole = np.log(only(identify(x, u, DT)).poles[0]) / DT
    assert abs(pole) == pytest.approx(math.sqrt(8), rel=0.05)


def test_noiseless_data_gives_exact_matrices_and_definite_noise():
    u = np.random.default_rng(0).standard_normal(1000)
    module = only(identify(lfilter([0, 0.3], [1, -0.9], u + 2), u, 0.1))
    assert [module.A.item(), module.B.item(), module.c.item()] == pytest.approx([0.9, 0.3, 0.6], rel=1e-6)
    assert min(module.process_noise.item(), module.sensor_noise.item()) > 0


def test_units_and_offsets_change_nothing():
    x, u, _ = pendulum(seconds=10)
    scale = np.array([1e6, 1e-3])
    plain, scaled = only(identify(x, u, DT)), only(identify((x + 1000) * scale, u, DT))
    np.testing.assert_allclose(scaled.A / scale[:, None] * scale, plain.A, atol=1e-8)
    assert scaled.fit == pytest.approx(plain.fit, abs=1e-4)


def test_recovers_the_published_six_state_models_without_labels():
    published = [{k: np.array(m[k]) for k in "ABc"} for m in yaml.safe_load(PUBLISHED.read_text())["modules"].values()]
    rng, steps, (A, B, c) = np.random.default_rng(0), 30_000, published[0].values()
    P = solve_discrete_are(A, B, np.eye(6), 0.1 * np.eye(2))
    K = np.linalg.solve(0.1 * np.eye(2) + B.T @ P @ B, B.T @ P @ A)
    sensor, state = np.repeat([1e-3, 1e-2], 3), np.linalg.solve(np.eye(6) - A + B @ K, c)
    y, u = sensor * rng.standard_normal((steps, 6)), 5 * shake(rng, steps, 2)
    for k, w in enumerate(np.repeat([1e-6, 1e-4], 3) * rng.standard_normal((steps, 6))):
        A, B, c = published[k // 2500 % 2].values()
        y[k] += state
        u[k] -= K @ y[k]
        state = A @ state + B @ u[k] + c + w
    for module, truth in zip(identify(y, u, DT, modules=2).modules.values(), published, strict=True):
        np.testing.assert_allclose(module.A, truth["A"], atol=1e-3)
        np.testing.assert_allclose(module.B, truth["B"], atol=2e-5)
        assert deviations(module.sensor_noise) == pytest.approx(sensor, rel=0.03)


def test_labels_order_the_modules_and_a_jump_at_a_change_does_no_harm():
    parts = [pendulum(seed, 6, payload=5.0 * (seed % 2 == 0)) for seed in range(16)]
    x, u, payload = map(np.concatenate, zip(*parts, strict=True))
    model = identify(x, u, DT, labels=np.where(payload > 0, "with box", "empty"))
    assert list(model.modules) == ["with_box", "empty"]
    assert [module.samples for module in model.modules.values()] == [24_000, 24_000]
    assert np.abs(error(model.modules["empty"])).max() < 0.05
    assert np.array_equal(*(module.sensor_noise for module in model.modules.values()))


def test_gaps_do_no_harm():
    x, u, _ = pendulum(seconds=90)
    kept = np.flatnonzero(np.arange(len(x)) % 1500 < 1000)
    model = identify(x[kept], u[kept], DT, gaps=np.flatnonzero(np.diff(kept) > 1) + 1)
    assert np.abs(error(only(model))).max() < 0.05


def test_a_schedule_gives_evenly_spaced_modules_in_order_of_value():
    x, u, payload = pendulum(seconds=90, payload=lambda t: 5.0 - 2.5 * (t // 5 % 3))
    model = identify(x, u, DT, schedule=payload, modules=3)
    assert [module.condition for module in model.modules.values()] == [{"schedule": v} for v in (0, 2.5, 5)]
    for module, mass in zip(model.modules.values(), (0, 2.5, 5), strict=True):
        assert abs(error(module, mass)[2]) < 0.02
    assert identify(x, u, DT, schedule=payload).text() == model.text()
    assert len(identify(x, u, DT, schedule=payload, modules="auto").modules) == 3


def test_a_missing_input_shows_in_the_fit_and_in_the_process_noise():
    def learn(payload):
        return identify(*pendulum(seconds=30, payload=payload)[:2], DT)

    complete, lacking = learn(0.0), learn(every(1))
    assert only(lacking).fit < 0.5
    assert "the held-out fit is only" in lacking.warnings[-1]
    assert only(lacking).process_noise[1, 1] > 100 * only(complete).process_noise[1, 1]


def test_warns_of_an_unstable_pole_that_only_part_of_the_data_has():
    u, x = np.random.default_rng(0).standard_normal(2000), np.zeros(2000)
    for k in range(1999):
        x[k + 1] = (0.999 if k < 1000 else 1.004) * x[k] + 0.1 * u[k]
    assert "does not support the unstable pole" in identify(x, u, DT).warnings[0]


def test_kalman_filters_from_the_file_track_the_plant_and_tell_the_modules_apart(tmp_path):
    x, u, payload = pendulum(0, 60, every(10))
    identify(x, u, DT, labels=payload, names=["empty", "loaded"]).save(tmp_path / "model.yaml")
    x, u, payload = pendulum(1, 12, every(6), drive=0.0)
    np.savetxt(tmp_path / "run.csv", np.column_stack([x, u]), delimiter=",", header="x0,x1,u0", comments="")
    builder = Builder(rate=500, duration=12, params={"models": str(tmp_path / "model.yaml")})
    builder.add("y", "csv_source", file=str(tmp_path / "run.csv"), columns=["x0", "x1"])
    builder.add("u", "csv_source", file=str(tmp_path / "run.csv"), columns=["u0"])
    for name in ("empty", "loaded"):
        builder.add(name, "kalman", ["y", "u"], model=f"$models.{name}")
    builder.log("empty.log_likelihood", "loaded.log_likelihood", "empty.innovation", "loaded.innovation")
    result = builder.build().run()
    lead = (result["loaded.log_likelihood"] - result["empty.log_likelihood"]).reshape(12, -1).sum(axis=1)
    assert lead[1:6].max() < -100
    assert lead[8:].min() > 100
    assert result["empty.innovation"][500:3000].std() < 0.011
    assert result["loaded.innovation"][4500:].std() < 0.011


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drive": 0.0}, "the input target is only feedback of the state"),
        ({"drive": 0.0, "lag": 0.1, "process": 1e-3}, "the input target is only feedback of the state"),
        ({"drive": lambda t: np.sin(3 * t)}, "does not excite the plant.* angle .*Drive target harder"),
        ({"seconds": 0.2}, "99 steps in unbroken stretches, but 200 are needed"),
    ],
)
def test_refuses_data_that_does_not_excite_the_plant(options, message):
    x, u, _ = pendulum(**{"seconds": 30} | options)
    with pytest.raises(Invalid, match=message):
        identify(x, u, DT, state=["angle", "rate"], input=["target"])


X, U, _ = pendulum(seconds=10)
NOISE, HALVES = np.random.default_rng(1).standard_normal(len(U)), np.arange(len(U)) // 2500


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"u": 0 * U + 0.1}, "the input u0 is constant"),
        ({"u": U * HALVES, "labels": HALVES}, "for module_1, the input u0 is constant"),
        ({"u": np.column_stack([U, 2 * U])}, "the inputs u0 and u1 keep a fixed linear relation"),
        ({"u": np.column_stack([U, NOISE])}, "the input u1 has no effect"),
        ({"x": np.column_stack([X, 0 * U])}, "the state x2 is constant"),
        ({"x": np.column_stack([X, -X[:, 0]])}, "the states x0 and x2 keep a fixed linear relation"),
        ({"x": np.column_stack([X, NOISE])}, "x2 is only .* times its sensor noise"),
        ({"x": X[:1], "u": U[:1]}, "0 steps"),
        ({"u": U[1:]}, "x has 5,000 rows, but u has 4,999"),
        ({"u": np.where(HALVES, np.nan, U)}, "u0 is nan in row 2,500"),
        ({"dt": 0}, "dt must be above 0"),
        ({"window": 0.001}, "the window must span"),
        ({"modules": 0}, "auto or a whole number"),
        ({"labels": NOISE}, "5,000 different values.*`schedule=`"),
        ({"labels": HALVES, "modules": 3}, "the labels give 2 conditions"),
        ({"labels": HALVES, "schedule": HALVES}, "Leave out `schedule=`"),
        ({"labels": HALVES, "names": ["a"]}, "1 name for 2 modules"),
        ({"schedule": NOISE}, "Say how many modules"),
        ({"schedule": 0 * U, "modules": 2}, "no range to divide"),
        ({"names": ["a b"]}, "cannot be a name"),
        ({"state": ["u0", "rate"]}, "u0 is used twice"),
    ],
)
def test_refuses(change, message):
    with pytest.raises(Invalid, match=message):
        identify(**{"x": X, "u": U, "dt": DT} | change)


TICKS = np.arange(5000)


@pytest.mark.parametrize(
    ("times", "dt", "gaps"),
    [
        (TICKS / 500, 1 / 500, []),
        (1.7e9 + TICKS / 500, 1 / 500, []),
        (TICKS * 0.003, 0.003, []),
        (TICKS / 512, 1 / 512, []),
        (TICKS / 500 * 1.00003, 1 / 500, []),
        (np.round(TICKS / 300, 3), 1 / 300, []),
        (np.round(TICKS / 400, 3), 1 / 400, []),
        ((TICKS + 0.05 * NOISE) / 500, 1 / 500, []),
        ((TICKS + 0.45 * np.sin(9 * NOISE)) / 500, 1 / 500, []),
        (np.cumsum(1 + 0.03 * NOISE) / 480, pytest.approx(1 / 480, rel=1e-3), []),
        (np.delete(TICKS, [100, 2000, 2001]) / 500, 1 / 500, [100, 1999]),
        (TICKS / 500 + 7.7777 * HALVES, 1 / 500, [2500]),
    ],
)
def test_finds_the_period_and_the_gaps(times, dt, gaps):
    period, found = find_period(times)
    assert (period, found.tolist()) == (dt, gaps)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (TICKS // 5 / 100, "repeat the one before"),
        (np.round(TICKS / 1300, 3), "too many are odd"),
        (np.round(TICKS / 950, 3), "too many are odd"),
        (np.cumsum(np.abs(NOISE)), "too many are odd"),
        (np.cumsum(1 + HALVES), "too many are odd|drifts"),
        (np.cumsum(1 + 0.2 * HALVES), "drifts between 1 s and 1.2 s"),
    ],
)
def test_refuses_times_that_leave_the_period_in_doubt(times, message):
    with pytest.raises(Invalid, match=message):
        find_period(times.astype(float))


@pytest.mark.parametrize(("late", "held"), [(0, 40), (1, 40), (12, 3)])
def test_a_late_input_is_found_and_allowed_for(late, held):
    rng, A, B = np.random.default_rng(1), np.array([[-100, -2.5], [250, -0.5]]), np.array([[50.0], [0]])
    voltage = np.repeat(rng.uniform(-6, 6, 3000 // held), held)
    x = lsim((A, B, np.eye(2), 0 * B), voltage, np.arange(3000) / 1000, interp=False)[1]
    x, command = x + rng.normal(size=x.shape) * [0.005, 0.1], np.roll(voltage, -late)
    warned = [warning for warning in identify(x, command, 0.001).warnings if "latency" in warning]
    assert [f"`latency={late / 1000}`" in warning for warning in warned] == [True] * bool(late)
    model = identify(x, command, 0.001, latency=late / 1000)
    assert not model.warnings
    np.testing.assert_allclose(np.sort(1000 * np.log(only(model).poles)), np.sort(np.linalg.eigvals(A)), rtol=0.01)


def test_a_delay_of_part_of_a_step_is_a_mean_and_takes_nothing_across_a_gap():
    u = np.array([[0.0], [4], [8], [100], [104], [108]])
    assert delayed(u, 1.25, [3]).ravel().tolist() == [0, 0, 3, 100, 100, 103]
