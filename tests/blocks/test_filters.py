import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from blockrun.runtime import Builder

DT = 0.01
U = np.random.default_rng(0).normal(size=(60, 2))
T = np.arange(60) * DT


def test_an_integrator_sums_what_came_before(drive):
    y = drive("integrator", {"u": U}, initial=[1, -1])["y"]
    assert_allclose(y, [1, -1] + DT * (np.cumsum(U, axis=0) - U))


def test_an_integrator_leaves_its_limit_at_once(drive):
    y = drive("integrator", {"u": [100, 100, 100, 100, -100, -1e300, 0]}, min=-1, max=2)["y"]
    assert_allclose(y, [0, 1, 2, 2, 2, 1, -1])


def test_a_slower_integrator_uses_its_own_period(drive):
    assert_allclose(drive("integrator", {"u": np.ones(30)}, rate=10)["y"], np.repeat([0, 0.1, 0.2], 10))


def test_an_unfiltered_derivative_is_the_difference_with_no_kick(drive):
    y = drive("derivative", {"u": U + 50}, cutoff=np.inf)["y"]
    assert_allclose(y, np.diff(U, axis=0, prepend=U[:1]) / DT, atol=1e-9)


@pytest.mark.parametrize("rate", [100, 20])
def test_the_derivative_of_a_ramp_rises_as_the_continuous_filters_does(drive, rate):
    every = slice(None, None, 100 // rate)
    y = drive("derivative", {"u": 5 - 3 * T}, cutoff=2, rate=rate)["y"]
    assert_allclose(y[every], -3 * (1 - np.exp(-4 * np.pi * T[every])))


def test_a_low_pass_closes_a_gap_at_its_time_constant(drive):
    y = drive("low_pass", {"u": np.full(60, 2)}, cutoff=[1, 5], initial=-1)["y"]
    assert_allclose(y, 2 - 3 * np.exp(-2 * np.pi * np.outer(T + DT, [1, 5])))


def test_a_low_pass_starts_from_its_first_input(drive):
    pole = np.exp(-2 * np.pi * 3 * DT)
    y = drive("low_pass", {"u": U}, cutoff=3)["y"]
    assert_allclose(y, U[0] + signal.lfilter([1 - pole], [1, -pole], U - U[0], axis=0))


def test_a_low_pass_can_start_from_zero(drive):
    assert 0 < drive("low_pass", {"u": [1]}, cutoff=1, initial=0)["y"][0] < 0.1


def test_a_rate_limit_starts_where_its_wired_initial_was_at_tick_0(drive):
    y = drive("rate_limit", {"u": np.zeros(5), "initial": [1.2, 9, 9, 9, 9]}, max_rate=[50, np.inf])["y"]
    assert_allclose(y.T, [[0.7, 0.2, 0, 0, 0], [0] * 5])


def test_a_rate_limit_either_arrives_or_moves_at_full_rate(drive):
    y = drive("rate_limit", {"u": U}, max_rate=80)["y"]
    last = np.vstack([[0, 0], y[:-1]])
    assert_allclose(y - last, np.clip(U - last, -0.8, 0.8))


@pytest.mark.parametrize("seed", range(10))
def test_a_discrete_transfer_function_is_scipys_filter(drive, seed):
    rng = np.random.default_rng(seed)
    den = rng.normal() * np.poly(rng.uniform(-1, 1, rng.integers(1, 6)))
    num = rng.normal(size=rng.integers(1, len(den) + 1))
    expected = signal.lfilter(np.pad(num, (len(den) - len(num), 0)), den, U, axis=0)
    assert_allclose(drive("transfer_function", {"u": U}, num=num, den=den)["y"], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("num", "den"),
    [([1], [1, 0]), ([1], [1, 0, 0]), ([2, 1], [0.1, 3]), ([-1, 4], [1, 0.4, 100]), ([1, 0, 9], [2, 1, -5])],
)
def test_a_continuous_transfer_function_is_scipys_held_response(drive, num, den):
    y = drive("transfer_function", {"u": U[:, 0]}, num=num, den=den, continuous=True)["y"]
    assert_allclose(y, signal.lsim((num, den), U[:, 0], T, interp=False)[1], atol=1e-10)


@pytest.mark.parametrize(("order", "rate", "cutoff"), [(6, 1000, 1), (8, 1000, 100), (10, 10_000, 2000), (8, 1, 0.01)])
def test_a_high_order_filter_keeps_its_accuracy_at_any_time_scale(order, rate, cutoff):
    num, den = signal.butter(order, 2 * np.pi * cutoff, analog=True)
    builder = Builder(rate=rate, duration=2 / cutoff)
    builder.add("one", "constant", value=1)
    builder.add("it", "transfer_function", "one", num=num, den=den, continuous=True)
    result = builder.build().run(compiled=False)
    expected = signal.step(signal.butter(order, 1, analog=True), T=2 * np.pi * cutoff * result.t)[1]
    assert_allclose(result["it"], expected, atol=1e-9)


@pytest.mark.parametrize("continuous", [False, True])
@pytest.mark.parametrize(("num", "den", "gain"), [(3, 2, 1.5), ([0, 0, 3], [0, -2], -1.5), (0, [1, 1], 0)])
def test_a_static_transfer_function_is_a_gain(drive, num, den, gain, continuous):
    assert_array_equal(drive("transfer_function", {"u": U}, num=num, den=den, continuous=continuous)["y"], gain * U)


def test_only_a_strictly_proper_transfer_function_breaks_a_loop(graph, refused):
    text = """
        version: 1
        rate: 10
        params: {num: 1}
        blocks:
          one: {type: constant, value: 1}
          error: {type: sum, signs: "+-", in: [one, it]}
          it: {type: transfer_function, in: error, num: $num, den: [2, -2]}
    """
    assert_allclose(graph(text).run(1, compiled=False)["it"], 1 - 0.5 ** np.arange(10))
    assert "algebraic loop" in refused(text, num=[1, 0])[0].message


@pytest.mark.parametrize(
    ("kind", "params", "cause"),
    [
        ("integrator", {"min": 1, "max": 2}, "initial is 0, outside the limits 1 to 2"),
        ("derivative", {"cutoff": 0}, "above 0"),
        ("low_pass", {"cutoff": -1}, "above 0"),
        ("rate_limit", {"max_rate": 0}, "above 0"),
        ("transfer_function", {"num": [1, 0, 0], "den": [0, 1, 1]}, "num has the degree 2, but den only 1"),
        ("transfer_function", {"num": 1, "den": [0, 0]}, "den is zero"),
        ("transfer_function", {"num": 1, "den": [1, -1e6], "continuous": True}, "overflows within one tick"),
    ],
)
def test_refusals(refusal, kind, params, cause):
    assert cause in refusal(kind, {"u": U}, **params)
