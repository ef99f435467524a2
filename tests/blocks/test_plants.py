import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from blockrun.runtime import Fault

U = np.random.default_rng(0).normal(size=(40, 2))
T = np.arange(40) / 100


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize("with_d", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_state_space_agrees_with_scipy(drive, seed, with_d, continuous):
    rng = np.random.default_rng(seed)
    A, B, C, D, c, x0 = (rng.normal(size=shape) / 2 for shape in [(3, 3), (3, 2), (4, 3), (4, 2), 3, 3])
    params = {"A": A, "B": B, "C": C, "c": c, "x0": x0} | ({"D": D} if with_d else {})
    out = drive("state_space", {"u": U}, continuous=continuous, **params)
    system, u = (A, np.c_[B, c], C, np.c_[D * with_d, np.zeros(4)]), np.c_[U, np.ones(40)]
    _, y, x = signal.lsim(system, u, T, x0, interp=False) if continuous else signal.dlsim((*system, 1), u, x0=x0)
    assert_allclose(out["y"], y, rtol=1e-9, atol=1e-12)
    assert_allclose(out["x"], x, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("rate", [100, 20])
def test_a_falling_mass_is_exact_at_any_rate(drive, rate):
    mass = {"A": [[0, 1], [0, 0]], "B": [0, 1], "c": [0, -10], "continuous": True}
    y, t = drive("state_space", {"u": np.full(40, 2)}, rate=rate, **mass)["y"], T[:: 100 // rate]
    assert_allclose(y[:: 100 // rate].T, [-4 * t**2, -8 * t], atol=1e-12)


def test_a_mode_far_faster_than_the_tick_just_follows(drive):
    y = drive("state_space", {"u": U[:, 0]}, A=-1e9, B=1e9, continuous=True)["y"]
    assert_allclose(y[1:, 0], U[:-1, 0])


def test_with_d_the_state_can_be_fed_back_but_not_the_output(graph, refused):
    text = """
        version: 1
        rate: 10
        blocks:
          it: {type: state_space, in: back, A: 1, B: 1, D: 2, x0: 1}
          back: {type: gain, in: it.x, k: -0.25}
    """
    assert_allclose(graph(text).run(1, compiled=False)["it"].ravel(), 0.5 * 0.75 ** np.arange(10))
    assert "algebraic loop" in refused(text.replace("it.x", "it.y"))[0].message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"A": np.ones((2, 3))}, "2×3"),
        ({"B": np.ones((3, 2))}, "3×2"),
        ({"x0": [1, 2, 3]}, "takes 2 values"),
        ({"A": 1e6 * np.eye(2), "continuous": True}, "overflows within one tick"),
    ],
)
def test_state_space_refusals(refusal, change, cause):
    assert cause in refusal("state_space", {"u": U}, **{"A": np.eye(2), "B": np.eye(2)} | change)


@pytest.mark.parametrize("seed", range(3))
def test_a_switching_plant_steps_by_the_model_in_force(drive, seed):
    rng = np.random.default_rng(seed)
    A, B, c, x0 = (rng.normal(size=shape) / 2 for shape in [(4, 3, 3), (4, 3, 2), (4, 3), 3])
    mode = rng.integers(4, size=40)
    x = drive("switching_plant", {"u": U, "mode": mode}, A=A, B=B, c=c, x0=x0)["x"]
    following = [A[i] @ now + B[i] @ u + c[i] for i, now, u in zip(mode, x, U, strict=True)]
    assert_allclose(x, [x0, *following[:-1]], atol=1e-12)


def test_a_switching_plants_noise_is_a_standard_deviation_per_tick(drive):
    model = {"A": np.zeros((1, 2, 2)), "B": np.zeros((1, 2, 1)), "noise": [0.1, 3]}
    x = drive("switching_plant", {"u": np.zeros(3000), "mode": np.zeros(3000)}, **model)["x"]
    assert_allclose(np.cov((x / [0.1, 3]).T), np.eye(2), atol=0.08)


@pytest.mark.parametrize("mode", ["-1", "2", "0.5", "0.9999999999", "1e+300"])
def test_a_mode_that_names_no_model_stops_the_run(drive, mode):
    inputs = {"u": [0, 0], "mode": [1, float(mode)]}
    with pytest.raises(Fault) as caught:
        drive("switching_plant", inputs, A=np.ones((2, 1, 1)), B=np.ones((2, 1, 1)), compiled=True)
    assert f"tick 1 (t = 0.01 s): mode is {mode}, but must be a whole number from 0 to 1" in str(caught.value)
