"""Least-squares sinusoids over a signal's recent past, at a cost that does not grow with the window.

The past is a ring of running sums, so the mean of any stretch takes two look-ups. A window is read as a few such
means a cycle, called bins. Times are in samples, and frequencies in radians a sample.
"""

from __future__ import annotations

import math

from numpy import ndarray

BINS_A_CYCLE = 10  # at least, where a cycle has as many samples; and under twice as many
NUDGE = 1e-3  # the relative step in frequency that gives the slope and curvature of the residual
TINY = 1e-300


def record(sums: ndarray, count: int, value: float) -> None:
    """Store sample number `count`, and its square. The sums restart with each lap, so rounding does not pile up."""
    at = count % len(sums)
    sums[at, 0] = value + (sums[at - 1, 0] if at else 0.0)
    sums[at, 1] = value * value + (sums[at - 1, 1] if at else 0.0)


def total(sums: ndarray, at: int, column: int) -> float:
    """The running sum up to an index in this lap or, if that is negative, in the last."""
    return sums[at, column] - (sums[-1, column] if at < 0 else 0.0)


def moments(sums: ndarray, count: int, length: int) -> tuple[float, float]:
    """The mean and variance of the last `length` of `count` samples."""
    at = (count - 1) % len(sums)
    mean = (sums[at, 0] - total(sums, at - length, 0)) / length
    return mean, max((sums[at, 1] - total(sums, at - length, 1)) / length - mean * mean, TINY)


def read_bins(bins: ndarray, sums: ndarray, count: int, width: int) -> tuple[float, float]:
    """Fill `bins`, newest first, with means of `width` samples about the window's mean. Give its `moments`."""
    mean, variance = moments(sums, count, width * len(bins))
    at = (count - 1) % len(sums)
    newer = sums[at, 0]
    share = 1 / width
    for i in range(len(bins)):
        older = total(sums, at - (i + 1) * width, 0)
        bins[i] = (newer - older) * share - mean
        newer = older
    return mean, variance


def mismatch(sums: ndarray, count: int, lag: int, width: int, n: int) -> float:
    """The mean square difference between the last `n` bins and those `lag` samples earlier."""
    at = (count - 1) % len(sums)
    newer = sums[at, 0] - total(sums, at - lag, 0)
    squares = 0.0
    for i in range(1, n + 1):
        older = total(sums, at - i * width, 0) - total(sums, at - i * width - lag, 0)
        squares += (newer - older) ** 2
        newer = older
    return squares / (n * width * width)


def window(omega: float, cycles: float) -> tuple[int, int]:
    """The width and number of the bins that cover so many cycles."""
    period = 2 * math.pi / omega
    width = max(int(period / BINS_A_CYCLE), 1)
    return width, int(cycles * period / width + 0.5)


def sinusoid(bins: ndarray, turn: float) -> tuple[float, float, float, float]:
    """Fit c + a cos(turn i) + b sin(turn i), with i counted from the middle. Give c, a, b and the variance explained.

    About the middle the sine is orthogonal to the rest, so there is no system to solve.
    """
    n = len(bins)
    step_cos = math.cos(turn)
    step_sin = math.sin(turn)
    cos = math.cos(turn * (n - 1) / 2)
    sin = -math.sin(turn * (n - 1) / 2)
    sum_cos = sum_cos2 = along_cos = along_sin = 0.0
    for value in bins:
        sum_cos += cos
        sum_cos2 += cos * cos
        along_cos += value * cos
        along_sin += value * sin
        cos, sin = cos * step_cos - sin * step_sin, sin * step_cos + cos * step_sin
    a = along_cos / (sum_cos2 - sum_cos * sum_cos / n)
    b = along_sin / (n - sum_cos2)
    return -a * sum_cos / n, a, b, (a * along_cos + b * along_sin) / n


def sharpened(bins: ndarray, turn: float, reach: float) -> float:
    """The frequency after one Newton step towards the best fit. It changes by the share `reach` at most."""
    below = sinusoid(bins, turn * (1 - NUDGE))[3]
    here = sinusoid(bins, turn)[3]
    above = sinusoid(bins, turn * (1 + NUDGE))[3]
    step = NUDGE * (above - below) / (2 * max(2 * here - above - below, TINY))
    return turn * (1 + min(max(step, -reach), reach))


def averaging_gain(omega: float, width: int) -> float:
    """How much of a sinusoid's amplitude is left in the means of `width` samples."""
    return math.sin(omega * width / 2) / (width * math.sin(omega / 2))
