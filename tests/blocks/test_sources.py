import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal, stats

from blockrun.runtime import Builder

T = np.arange(200) / 100


@pytest.mark.parametrize("value", [-1e300, [1, 2], [[1, 2], [3, 4]]])
def test_a_constant_keeps_its_shape(drive, value):
    assert_array_equal(drive("constant", ticks=2, value=value)["y"], [value, value])


def test_an_input_holds_what_was_last_set(bench):
    simulation, seen = bench("input", initial=[1, 2]).graph.start(compiled=False), []
    for act in (None, lambda: simulation.__setitem__("it", [3, 4]), None, simulation.reset):
        if act:
            act()
        simulation.step()
        seen.append(simulation["it"])
    assert_array_equal(seen, [[1, 2], [3, 4], [3, 4], [1, 2]])


@pytest.mark.parametrize("rate", [100, 300, 7])
def test_a_step_is_never_a_tick_early_or_late(rate):
    builder = Builder(rate=rate)
    builder.add("steps", "step", at=np.cumsum(np.full(60, 1 / rate)))  # a running sum, so with rounding errors
    assert_array_equal(builder.build().run(61 / rate, compiled=False)["steps"], np.tri(61, 60, k=-1))


def test_a_step_between_ticks_or_before_the_start(drive):
    y = drive("step", ticks=3, at=[0.015, 0, -1], before=5, after=-2)["y"]
    assert_array_equal(y.T, [[5, 5, -2], [-2] * 3, [-2] * 3])


def test_ramp(drive):
    assert_allclose(drive("ramp", ticks=200, slope=-2, at=0.5, offset=9)["y"], np.interp(T, [0.5, 2.5], [9, 5]))


def test_sine_with_units_and_a_phase_per_element(drive):
    y = drive("sine", ticks=200, frequency="3 Hz", phase=["0 deg", "90 deg"], amplitude=2, offset=1)["y"]
    assert_allclose(y.T, [1 + 2 * np.sin(6 * np.pi * T), 1 + 2 * np.cos(6 * np.pi * T)], atol=1e-12)


def test_a_slower_source_holds_between_its_runs(drive):
    assert_allclose(drive("ramp", ticks=20, rate=20)["y"], np.repeat(T[:20:5], 5))


@pytest.mark.parametrize(("start", "end"), [(1, 8), (8.5, 0.25)])
def test_a_chirp_sweeps_and_then_stays_at_its_end(drive, start, end):
    y = drive("chirp", ticks=200, start=start, end=end, duration=1, amplitude=2, offset=1)["y"]
    assert_allclose(y[:101], 1 + 2 * signal.chirp(T[:101], start, 1, end, phi=-90), atol=1e-9)
    assert_allclose(y[100:], 1 + 2 * np.sin(np.pi * (start + end) + 2 * np.pi * end * T[:100]), atol=1e-9)


def test_noise_is_gaussian_white_and_independent_between_elements(drive):
    y = drive("noise", ticks=4000, std=[2, 0.1], mean=[-1, 3])["y"]
    w = (y - [-1, 3]) / [2, 0.1]
    assert stats.kstest(w.ravel(), "norm").pvalue > 1e-3
    assert_allclose(np.cov(np.hstack([w[1:], w[:-1]]).T), np.eye(4), atol=0.08)


def test_noise_changes_with_the_seed(drive):
    assert not np.intersect1d(*(drive("noise", ticks=20, seed=seed)["y"] for seed in (1, 2))).size


@pytest.mark.parametrize(
    ("kind", "params", "cause"),
    [
        ("sine", {"frequency": -1}, "at least 0"),
        ("sine", {"frequency": "2 s"}, "Hz"),
        ("chirp", {"start": 1, "end": 2, "duration": 0}, "above 0"),
        ("noise", {"std": [1, -1]}, "at least 0"),
        ("constant", {"value": np.nan}, "finite"),
        ("step", {"at": 0, "before": [0, 0], "after": [1, 1, 1]}, "takes 2 values"),
    ],
)
def test_refusals(refusal, kind, params, cause):
    assert cause in refusal(kind, **params)


def test_a_step_may_jump_back(drive, refusal):
    assert drive("step", ticks=9, at=0.03, until=0.07)["y"].tolist() == [0, 0, 0, 1, 1, 1, 1, 0, 0]
    assert "before at" in refusal("step", at=2, until=1)
