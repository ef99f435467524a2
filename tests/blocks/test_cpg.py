import numpy as np
import pytest
from numpy.testing import assert_allclose

DT = 0.01
T = np.arange(300) * DT


@pytest.mark.parametrize("frequency", [0.7, 0, -1.5])
def test_it_is_the_squat_of_appendix_d(drive, frequency):
    out = drive("cpg", ticks=300, frequency=frequency, amplitude=[0.3, -0.6], rest=[0.1, 0.2], initial_phase=1)
    phase = 1 + 2 * np.pi * frequency * T
    assert_allclose(out["y"], np.outer(np.sin(phase / 2) ** 2, [0.3, -0.6]) + np.array([0.1, 0.2]), atol=1e-12)
    assert_allclose(out["phase"], phase % (2 * np.pi), atol=1e-12)


def test_its_rate_is_the_slope_of_its_position(drive):
    out = drive("cpg", ticks=300, frequency=0.5, amplitude=[1, 2, 1])
    assert_allclose(out["rate"][1:-1], np.gradient(out["y"], DT, axis=0)[1:-1], atol=1e-3)


def test_a_new_frequency_makes_no_jump(drive):
    frequency = np.where(T < 1.234, 0.5, 1.5)
    out = drive("cpg", {"frequency": frequency}, amplitude=1)
    assert_allclose(np.diff(np.unwrap(out["phase"])), 2 * np.pi * DT * frequency[:-1])
    assert np.abs(np.diff(out["y"], axis=0)).max() <= np.pi * 1.5 * DT


def test_nor_does_a_frequency_set_in_mid_run(graph):
    simulation = graph("""
        version: 1
        rate: 100
        params: {f: 0.5 Hz}
        blocks:
          it: {type: cpg, frequency: $f, amplitude: 1}
    """).start(compiled=False)
    simulation.advance(50)
    simulation.set(f=2)
    simulation.advance(11)
    assert simulation["it.phase"] == pytest.approx(2 * np.pi * (0.5 * 0.5 + 2 * 0.1))


def test_a_slower_generator_keeps_its_frequency(drive):
    slow, fast = (drive("cpg", ticks=100, frequency=0.7, amplitude=1, rate=rate)["y"] for rate in (20, 100))
    assert_allclose(slow[::5], fast[::5], atol=1e-12)


@pytest.mark.parametrize(
    ("params", "cause"), [({}, "has no frequency"), ({"frequency": 1, "rest": [0, 0, 0]}, "takes 2 values")]
)
def test_refusals(refusal, params, cause):
    assert cause in refusal("cpg", amplitude=[1, 2], **params)
