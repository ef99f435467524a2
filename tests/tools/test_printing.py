"""Numbers are shown with the digits that tell them from their bounds."""

import math

import numpy as np
import pytest

from blockrun.runtime.plan.metrics import Metric
from blockrun.tools.printing import show_beside, show_bound, show_demand, show_range, show_score

DEG = math.pi / 180


@pytest.mark.parametrize(
    ("value", "bound", "score", "demand"),
    [
        (0.347219, 1, "0.3472 deg", "must be below 1 deg"),
        (1.0000213, 1, "1.00002 deg", "must be below 1 deg"),
        (0.999971, 1, "0.99997 deg", "must be below 1 deg"),
        (1.00003, 1.00005, "1 deg", "must be below 1.00005 deg"),
        (30, 30, "30 deg", "must be below 30 deg, not equal"),
    ],
)
def test_a_score_and_its_bound_read_as_they_were_judged(value, bound, score, demand):
    metric = Metric("top", "peak", (), 0, math.inf, bound * DEG, None, "deg", DEG)
    assert (show_score(metric, value * DEG), show_demand(metric, value * DEG)) == (score, demand)


def test_the_printed_numbers_compare_as_the_true_ones_do():
    rng = np.random.default_rng(0)
    for _ in range(2000):
        scale = float(rng.choice([1, 1e-3, DEG]))
        bound = float(f"{rng.normal() * 10.0 ** rng.integers(-9, 9):.{rng.integers(1, 9)}g}") * scale
        value = bound * (1 + rng.normal() * 10.0 ** -rng.integers(0, 18))
        printed = float(show_beside(value, [None, bound], scale))
        assert np.sign(printed - float(show_bound(bound, scale))) == np.sign(value - bound)
        assert printed == pytest.approx(value / scale, rel=1e-3)


@pytest.mark.parametrize(
    ("low", "high", "text"),
    [
        (1199, 1204.0123, "1199 to 1204"),
        (1.199, 1.2043, "1.199 to 1.2043"),
        (-1, 0.12345, "-1 to 0.123"),
        (2, 2, "2 to 2"),
        (-0.0, -0.0, "0 to 0"),
    ],
)
def test_a_range_shows_its_width(low, high, text):
    assert show_range(low, high) == text
