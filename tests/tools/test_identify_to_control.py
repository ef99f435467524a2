"""From a log of one output to a controller with no tuning, tried on the plant that made the log."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import cont2discrete, lfilter, tf2ss

from blockrun import Builder, GraphError, identify, load

ROOT = Path(__file__).parents[2]
EMOSAIC = str(ROOT / "graphs/subgraphs/emosaic.yaml")
DT, STEPS, NOISE, PUSH = 0.01, 3000, 0.003, 0.5


def motor(inertia=1):
    return [50], [inertia, 10, 0]


FLEXIBLE_JOINT = [18000], np.polymul([1, 4, 0], [1, 3, 900])
SPRING = [100], [1, 6, 100]


def log_of(plant, delay=0, seed=0):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.choice([-1.0, 1.0], STEPS // 10), 10)
    num, den, _ = cont2discrete(plant, DT)
    return lfilter(np.append(np.zeros(delay), num), den, u) + NOISE * rng.standard_normal(STEPS), u


def two_inertias(ratio):
    y, u = np.hstack([log_of(motor()), log_of(motor(ratio), seed=1)])
    return identify(y, u, DT, order=2, latency=0, labels=np.arange(2 * STEPS) // STEPS, gaps=[STEPS])


@pytest.fixture
def pushed(tmp_path):
    """The margin of a model's controller, and the plant's peak and last error under a steady push."""

    def run(model, plant, delay=0, **settings):
        model.save(tmp_path / "model.yaml")
        A, B, C, *_ = cont2discrete(tf2ss(*plant), DT)
        builder = Builder(rate=1 / DT, duration=6)
        builder.add("control", EMOSAIC, ["sensor", "control"], models=str(tmp_path / "model.yaml"), **settings)
        builder.add("drive", "actuator", "control", latency=delay * DT)
        builder.add("plant", "state_space", "drive", A=A, B=B, C=C, c=PUSH * B[:, 0])
        builder.add("sensor", "sensor", "plant.y", noise=NOISE)
        builder.log("plant.y", "control.margin")
        result = builder.build().run(compiled=False)
        error = np.abs(result["plant.y"])
        return result["control.margin"][0].item(), error.max(), error[-50:].mean()

    return run


@pytest.mark.parametrize(("plant", "delay"), [(motor(), 0), (FLEXIBLE_JOINT, 0), (SPRING, 8)])
def test_the_default_costs_pass_the_check_and_reject_a_push(pushed, plant, delay):
    margin, peak, last = pushed(identify(*log_of(plant, delay), DT, order="auto"), plant, delay)
    assert margin > 0.4
    assert peak < 0.6  # left alone, the motors would go 2.5 a second, and the spring to 0.68
    assert last < 0.01


@pytest.mark.verify
def test_they_serve_modules_of_four_times_the_inertia(pushed):
    model = two_inertias(4)
    for inertia in (1, 4):
        margin, peak, last = pushed(model, motor(inertia))
        assert margin > 0.3
        assert peak < 0.5
        assert last < 0.02


def test_modules_that_differ_too_much_are_refused_with_a_drift_that_works(pushed):
    model = two_inertias(15)
    with pytest.raises(GraphError, match="unstable on the plant of module_") as error:
        pushed(model, motor())
    drift = float(re.search(r"drift to (\S+) Hz", str(error.value))[1])
    R = re.search(r"to \[(.*?)\]", str(error.value))
    _, peak, last = pushed(model, motor(), drift=drift, **({"R": float(R[1])} if R else {}))
    assert peak < 2  # a slower answer is the price
    assert last < peak / 2


def test_a_sensor_that_wandered_leaves_no_slow_pole_to_steer(pushed):
    y, u = log_of(SPRING)
    wander = 0.003 * np.random.default_rng(5).standard_normal(STEPS).cumsum()
    model = identify(y + wander, u, DT, order=3, latency=0)
    poles = np.log(model.modules["module_1"].poles) / DT
    np.testing.assert_allclose(np.sort_complex(poles[poles.imag != 0]), np.sort_complex(np.roots(SPRING[1])), rtol=0.02)
    assert poles.real.max() < -2
    margin, _, last = pushed(model, SPRING)
    assert margin > 0.4
    assert last < 0.01


def degrees_under_load(model, folder, robot, sensed, mass, angle):
    model.save(folder / "model.yaml")
    builder = Builder(rate=500, duration=8)
    builder.add("control", EMOSAIC, [sensed, "control"], models=str(folder / "model.yaml"))
    builder.add("payload", "step", at=1, after=mass)
    builder.add("robot", str(ROOT / "graphs/subgraphs" / robot), ["control", "payload"])
    builder.log(angle)
    return np.degrees(np.abs(builder.build().run()[angle]))


@pytest.mark.verify
def test_the_g1_stands_under_the_defaults_of_a_model_with_hidden_states(tmp_path):
    graph = load(ROOT / "graphs/learn/g1.yaml")
    runs = [graph.with_params(payload=mass).run(seed=1000 + mass) for mass in (0, 3)]
    y, u, mass = (np.concatenate([run[name] for run in runs]) for name in ("robot.y", "add", "payload"))
    model = identify(y, u, 0.002, order="auto", labels=mass.ravel(), gaps=[len(y) // 2])
    pitch = degrees_under_load(model, tmp_path, "g1_body.yaml", "robot.y", 5, "robot.pitch")
    assert pitch.max() < 2
    assert pitch[-500:].max() < 1


@pytest.mark.verify
def test_the_pendulum_is_held_up_by_its_angle_alone(tmp_path):
    run = load(ROOT / "graphs/learn/pendulum.yaml").run()
    model = identify(run["robot.y"][:, 0], run["target"], 0.002, order="auto", labels=run["payload"].ravel())
    angle = degrees_under_load(model, tmp_path, "pendulum.yaml", "robot.y.angle", 8, "robot.x.angle")
    assert angle.max() < 5
    assert angle[-500:].mean() < 0.1
