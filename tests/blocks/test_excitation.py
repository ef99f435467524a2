import numpy as np
import pytest

from blockrun.runtime import Builder


def record(kind, duration, seed=0, **params):
    builder = Builder(rate=100, duration=duration)
    builder.log(builder.add("it", kind, **params))
    result = builder.build().run(seed=seed)
    assert result.in_python == {}
    return result["it"]


@pytest.mark.parametrize("cutoff", [0.5, 5, 1e6])
def test_smooth_noise_has_the_given_deviation_at_any_cutoff(cutoff):
    y = record("smooth_noise", 5000, std=[1, 3], cutoff=cutoff)
    assert y[0].tolist() == [0, 0]
    assert y.std(axis=0) == pytest.approx([1, 3], rel=0.03)
    assert abs(np.corrcoef(y.T)[0, 1]) < 0.04


def test_smooth_noise_has_a_quarter_of_its_power_density_at_the_cutoff():
    y = record("smooth_noise", 20_000, std=[1, 1], cutoff=2)[:, 0]
    power = (np.abs(np.fft.rfft(y.reshape(-1, 1000))) ** 2).mean(axis=0)
    assert power[20] / power[1] == pytest.approx(0.25, rel=0.15)


def test_prbs_holds_two_levels_with_even_odds():
    y = record("prbs", 500, amplitude=[1, 2], hold="50 ms")
    levels = y.reshape(-1, 5, 2)
    assert (levels == levels[:, :1]).all()
    assert (np.abs(y) == [1, 2]).all()
    assert np.mean(levels[1:, 0] != levels[:-1, 0]) == pytest.approx(0.5, abs=0.02)
    assert abs(np.corrcoef(y.T)[0, 1]) < 0.04
    assert not np.array_equal(y, record("prbs", 500, seed=1, amplitude=[1, 2], hold="50 ms"))


def test_multisine_deals_equal_tones_to_its_elements_and_keeps_its_peaks_low():
    y = record("multisine", 10, std=[1, 2], low=0.1, high=4, tones=20)
    expected = np.zeros((501, 2))
    expected[1:41:2, 0], expected[2:41:2, 1] = 1, 2
    np.testing.assert_allclose(np.abs(np.fft.rfft(y, axis=0)) / 500, expected * np.sqrt(2 / 20), atol=1e-9)
    assert y.std(axis=0) == pytest.approx([1, 2])
    assert (np.abs(y).max(axis=0) < [2, 4]).all()


@pytest.mark.parametrize("high", [1, 50])
def test_multisine_refuses_a_band_that_is_empty_or_would_alias(refusal, high):
    assert "high must lie between low (1 Hz) and half the rate (50 Hz)" in refusal("multisine", low=1, high=high)
