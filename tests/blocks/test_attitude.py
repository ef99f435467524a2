"""`attitude` on motions that SciPy's Rotation simulates."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

DT, G = 0.01, 9.80665


def tumbling(t):
    return Rotation.from_euler("ZYX", np.column_stack([np.sin(0.9 * t), 0.4 + 0.9 * np.sin(1.3 * t), 2.5 + 1.1 * t]))


def leaning(t):
    return Rotation.from_euler("ZYX", np.tile([0, -0.3, 0.5], (len(t), 1)))


def sensed(motion, seconds, acceleration=lambda t: 0):
    """The true rotations, and what a perfect gyro and accelerometer read."""
    t = np.arange(round(seconds / DT)) * DT
    gyro = (motion(t - 1e-5).inv() * motion(t + 1e-5)).as_rotvec() / 2e-5
    return motion(t), gyro, motion(t).inv().apply(np.array([0, 0, G]) + acceleration(t))


def tilt_error(got, truth):
    return np.linalg.norm(got["down"] - truth.inv().apply([0, 0, -1]), axis=1)


def test_perfect_sensors_give_the_true_rotation_from_the_first_tick(drive):
    truth, gyro, force = sensed(tumbling, 6)
    got = drive("attitude", {"gyro": gyro, "accelerometer": force})
    assert (Rotation.from_quat(got["orientation"], scalar_first=True) * truth.inv()).magnitude().max() < 3e-4
    assert tilt_error(got, truth).max() < 1e-4
    assert_allclose(np.linalg.norm(got["orientation"], axis=1), 1)


def test_it_learns_the_bias_of_a_noisy_gyro(drive):
    rng = np.random.default_rng(0)
    truth, gyro, force = sensed(tumbling, 40)
    bias = [0.03, -0.02, 0.04]
    inputs = {"gyro": gyro + rng.normal(bias, 0.005, gyro.shape), "accelerometer": rng.normal(force, 0.1)}
    got = drive("attitude", inputs, tilt_time=0.5, bias_time=3)
    assert_allclose(got["bias"][-1], bias, atol=2e-3)
    assert_allclose((got["angular_velocity"] - gyro)[-500:].mean(axis=0), 0, atol=2e-3)
    assert tilt_error(got, truth)[-500:].max() < 5e-3


def test_hard_shaking_leaves_no_lasting_tilt(drive):
    truth, gyro, force = sensed(leaning, 8, lambda t: np.outer(np.sin(2 * np.pi * 10 * t), [8, 0, 8]))
    assert tilt_error(drive("attitude", {"gyro": gyro, "accelerometer": force}), truth)[-100:].max() < 0.015


@pytest.mark.parametrize("every", [1, 5])
def test_a_tilt_decays_in_tilt_time_however_often_the_accelerometer_is_fresh(drive, every):
    force = np.tile([0, 0, G], (151, 1))
    force[101:] = Rotation.from_rotvec([0.01, 0, 0]).apply([0, 0, G])
    fresh = np.tile(np.arange(151)[:, None] % every == 0, 3)
    inputs = {"gyro": 0 * force, "accelerometer": np.where(fresh, force, 5)}
    got = drive("attitude", inputs, fresh={"accelerometer": fresh}, tilt_time=0.5, bias_time=np.inf)
    assert got["down"][-1, 1] == pytest.approx(0.01 * (1 - np.exp(-1)), rel=1e-3)


def test_it_does_not_start_from_free_fall(drive):
    truth, gyro, force = sensed(leaning, 0.1)
    force[:5] = 0
    got = drive("attitude", {"gyro": gyro, "accelerometer": force})
    assert_array_equal(got["orientation"][:5], [[1, 0, 0, 0]] * 5)
    assert tilt_error(got, truth)[5:].max() < 1e-12
