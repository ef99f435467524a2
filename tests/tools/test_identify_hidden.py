from pathlib import Path

import control
import numpy as np
import pytest
import yaml
from scipy.signal import cont2discrete, dlsim, tf2ss

from blockrun.runtime import Builder, Invalid, load
from blockrun.tools.identify import identify
from blockrun.tools.identify.hidden.pieces import propagate

DT = 0.01
FLEXIBLE = [3600], np.polymul([1, 1, 9], [1, 3, 400])


def steps_of(rng, count=4000, hold=10):
    return np.repeat(rng.choice([-1.0, 1.0], count // hold), hold)


def measured(plant, u, rng, noise=0.01):
    y = dlsim(cont2discrete(tf2ss(*plant), DT), u)[1][:, 0]
    return y + noise * rng.standard_normal(len(y))


def only(model):
    (module,) = model.modules.values()
    return module


def in_s(poles):
    return np.sort_complex(np.log(poles) / DT)


def response(module, w):
    return control.ss(module.A, module.B, module.C, 0, DT)(np.exp(1j * w * DT))


def payloads(seed=0):
    """A mass on a spring, of which only the position is logged. In every other 15 s it is heavier, and sags."""
    rng = np.random.default_rng(seed)
    u = steps_of(rng, 6000)
    loaded = np.arange(len(u)) // 1500 % 2
    plants = [
        cont2discrete((np.array([[0, 1], [-40 / m, -2 / m]]), np.array([[0], [40 / m]]), np.eye(2), 0), DT)
        for m in (1, 1.3)
    ]
    x = np.zeros((len(u) + 1, 2))
    for k, i in enumerate(loaded):
        x[k + 1] = plants[i][0] @ x[k] + plants[i][1][:, 0] * (u[k] - 0.3 * i)
    return x[:-1, 0] + 0.01 * rng.standard_normal(len(u)), u, loaded, x[:-1]


@pytest.mark.parametrize("length", [1, 2, 7, 64, 101])
def test_the_recursion_agrees_with_scipy(length):
    rng = np.random.default_rng(length)
    F, w = 0.4 * rng.standard_normal((3, 3)), rng.standard_normal((length, 2, 3))
    expected = dlsim((F, np.eye(3), np.eye(3), np.zeros((3, 3)), 1), w[:, 1])[1]
    np.testing.assert_allclose(propagate(F, np.eye(3), w)[:, 1], expected, atol=1e-9)


def test_it_finds_the_order_the_poles_the_offset_and_the_noise_from_one_output():
    rng = np.random.default_rng(0)
    u = steps_of(rng)
    y = measured(FLEXIBLE, u, rng)
    model = identify(y + 5, u + 2, DT, order="auto", state="q")
    module = only(model)
    assert model.state == ["q", "hidden_1", "hidden_2", "hidden_3"]
    assert model.warnings == []
    np.testing.assert_allclose(in_s(module.poles), np.sort_complex(np.roots(FLEXIBLE[1])), rtol=0.01)
    w = np.array([0.5, 3, 20])
    true = control.c2d(control.tf(*FLEXIBLE), DT)(np.exp(1j * w * DT))
    np.testing.assert_allclose(response(module, w), true, rtol=0.03)
    assert np.linalg.solve(np.eye(4) - module.A, 2 * module.B[:, 0] + module.c)[0] == pytest.approx(5, abs=0.005)
    assert module.sensor_noise[0, 0] ** 0.5 == pytest.approx(0.01, rel=0.1)
    assert 1 - module.free_run_fit == pytest.approx(0.01 / y[3000:].std(), rel=0.15)
    drawn = np.array([in_s(np.linalg.eigvals(A)) for A in module.A_draws])
    assert 1e-3 < np.abs(drawn - in_s(module.poles)).max() < 0.3


def test_a_delay_becomes_states_unless_it_is_given():
    rng = np.random.default_rng(1)
    u = rng.standard_normal(3000)
    y = measured(([20], [1, 20]), np.append(np.zeros(5), u[:-5]), rng)
    model = identify(y, u, DT, order="auto", input="v", units={"v": "V"})
    assert model.latency == pytest.approx(5 * DT)
    assert model.state == ["x0", *(f"v_past_{k}" for k in range(1, 6))]
    assert model.units["v_past_5"] == "V"
    w = np.array([1.0, 30])
    true = control.c2d(control.tf([20], [1, 20]), DT)(np.exp(1j * w * DT))
    np.testing.assert_allclose(response(only(model), w), true * np.exp(-5j * w * DT), rtol=0.01)
    np.testing.assert_allclose(response(only(identify(y, u, DT, order=1, latency=5 * DT)), w), true, rtol=0.01)


def test_an_unstable_plant_is_learned_under_feedback_and_process_noise():
    rng = np.random.default_rng(2)
    A, B, *_ = cont2discrete((np.array([[0, 1], [9.0, -1]]), np.array([[0], [1.0]]), np.eye(2), 0), DT)
    x, last, rows = np.zeros(2), 0.0, []
    for added, v, w in zip(steps_of(rng, 6000), *rng.standard_normal((2, 6000)), strict=True):
        y = x[0] + 1e-4 * v
        rows.append((y, added - 30 * y - 6 * (y - last) / DT))
        x, last = A @ x + B[:, 0] * (rows[-1][1] + 0.2 * w), y
    model = identify(*np.array(rows).T, DT, order="auto")
    np.testing.assert_allclose(in_s(only(model).poles), np.sort(np.roots([1, 1, -9])), rtol=0.05)
    assert model.warnings == []


def test_modules_are_found_and_their_filters_agree_on_the_hidden_state(tmp_path):
    y, u, loaded, x = payloads()
    model = identify(y, u, DT, order="auto", modules="auto", names=["empty", "loaded"])
    assert np.mean(model.responsibility.argmax(axis=1) == loaded) > 0.97
    for module, mass in zip(model.modules.values(), (1, 1.3), strict=True):
        np.testing.assert_allclose(in_s(module.poles), np.sort_complex(np.roots([mass, 2, 40])), rtol=0.01)
    model.save(tmp_path / "model.yaml")
    np.savetxt(tmp_path / "log.csv", np.c_[np.arange(len(y)) * DT, y, u], delimiter=",", header="t,y,u", comments="")
    builder = Builder(rate=100, duration=59, params={"models": str(tmp_path / "model.yaml")})
    logs = [builder.add(name, "csv_source", file=str(tmp_path / "log.csv"), columns=[name]) for name in "yu"]
    for name in model.modules:
        builder.add(name, "kalman", logs, model=f"$models.{name}")
    builder.log("empty.x", "loaded.x")
    result = builder.build().run(compiled=False)
    settled = np.flatnonzero(np.arange(5900) % 1500 >= 200)
    hidden = np.where(loaded[settled], result["loaded.x"][settled, 1], result["empty.x"][settled, 1])
    truth = np.c_[x[settled], np.ones(len(settled))]
    assert np.std(hidden - truth @ np.linalg.lstsq(truth, hidden)[0]) < 0.05 * hidden.std()
    empty, heavy = model.modules.values()
    assert empty.B[1, 0] / heavy.B[1, 0] == pytest.approx(1.3, rel=0.05)


@pytest.mark.verify
def test_a_payload_of_3_kg_is_found_on_the_g1():
    graph = load(Path(__file__).parents[2] / "graphs/learn/g1.yaml")
    runs = [graph.with_params(payload=mass).run(duration=30) for mass in (0, 3)]
    y, u = (np.vstack([run[name] for run in runs]) for name in ("robot.y", "add"))
    model = identify(y, u, 0.002, order="auto", modules="auto", gaps=[15_000])
    assert len(model.modules) == 2
    assert np.mean(model.responsibility.argmax(axis=1) == (np.arange(len(y)) >= 15_000)) > 0.98


@pytest.mark.verify
def test_a_poor_fit_of_the_g1_draws_a_warning():
    run = load(Path(__file__).parents[2] / "graphs/learn/g1.yaml").run()
    model = identify(run["robot.y"], run["add"][:, :2], 0.002)  # without the waist's input
    assert 0.5 < only(model).fit < 0.75
    assert any("the held-out fit is only" in warning for warning in model.warnings)


def test_short_stretches_do_not_inflate_the_order():
    rng = np.random.default_rng(6)
    u = rng.standard_normal(3000)
    y = measured(([900], [1, 10, 900]), u, rng)
    assert len(only(identify(y, u, DT, order="auto", gaps=range(40, 3000, 40))).poles) == 2


def test_one_sine_is_refused():
    t = np.arange(2000) * DT
    y = 2 * np.sin(9 * t - 1) + 0.01 * np.random.default_rng(7).standard_normal(len(t))
    with pytest.raises(Invalid, match="too few frequencies"):
        identify(y, np.sin(9 * t), DT, order=3)


def test_a_motors_position_alone_draws_a_warning_that_is_kept_in_the_file():
    rng = np.random.default_rng(3)
    u = steps_of(rng)
    y = measured(([50], [1, 10, 0]), u, rng, 0.001)
    lacking = identify(y, u, DT)
    assert any('`order="auto"`' in warning for warning in lacking.warnings)
    assert f"# Warning: {lacking.warnings[0]}" in lacking.text()
    whole = identify(y, u, DT, order="auto")
    np.testing.assert_allclose(in_s(only(whole).poles), [-10, 0], atol=0.05)
    assert yaml.safe_load(whole.text())["modules"]["module_1"]["C"] == [[1, 0]]


@pytest.mark.parametrize("order", [None, 2])
def test_an_integrator_is_never_unstable_and_draws_no_warning(order):
    on_circle = 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        u = steps_of(rng, 2000)
        y = np.c_[5 + measured(([50], [1, 10, 0]), u, rng), measured(([50], [1, 10]), u, rng)]
        model = identify(y[:, 0] if order else y, u, DT, order=order, latency=0)
        module = only(model)
        assert model.warnings == []
        assert -0.01 < in_s(module.poles)[-1].real < 1e-9
        free = dlsim((module.A, np.c_[module.B, module.c], module.C, np.zeros((len(module.C), 2)), DT), np.c_[u, u**2])
        assert np.std(free[1][200:, 0] - y[200:, 0]) < 0.05
        on_circle += abs(module.poles[0] - 1) < 1e-12
    assert on_circle


def test_a_slow_pole_that_is_surely_unstable_stays_so():
    rng = np.random.default_rng(0)
    u = steps_of(rng)
    y = measured(([50], np.polymul([1, 10], [1, -0.01])), u, rng)
    assert in_s(only(identify(y, u, DT, order=2, latency=0)).poles)[-1] == pytest.approx(0.01, rel=0.05)


@pytest.mark.parametrize("delay", [2, 3])
def test_no_states_stand_in_for_a_short_delay(delay):
    rng = np.random.default_rng(0)
    u = steps_of(rng, 2000)
    model = identify(measured(([5], [1, 5]), np.append(np.zeros(delay), u[:-delay]), rng, 0.005), u, DT, order="auto")
    assert (len(only(model).poles), model.latency) == (1, pytest.approx(delay * DT))


def test_an_output_that_ignores_the_input_draws_a_warning():
    rng = np.random.default_rng(4)
    model = identify(measured(FLEXIBLE, steps_of(rng), rng), steps_of(rng), DT, order=2, latency=0)
    assert "in a free run" in model.warnings[-1]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"order": 1}, "from 2 to 32"),
        ({"order": "many"}, "takes auto"),
        ({"order": 3, "window": 0.1}, "without smoothing"),
        ({"order": 30}, "640 are needed"),
    ],
)
def test_a_bad_order_is_refused(options, says):
    rng = np.random.default_rng(5)
    with pytest.raises(Invalid, match=says):
        identify(rng.standard_normal((500, 2)), rng.standard_normal(500), DT, **options)
