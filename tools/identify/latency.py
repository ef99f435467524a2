"""Finds and removes the latency of inputs that act later than the row in which they stand."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .candidate import Candidate
from .noise import observed_errors
from .regression import precision, refit
from .spectrum import spectrum_of

HIDDEN = 2  # steps: the longest delay whose errors may pass for white noise
ONE_BY_ONE = 16  # steps: longer delays are tried an eighth apart
CHANCE = 25  # a fall in the weighted errors that noise does not give
SLIGHT = 0.02  # and the share of them that it must be, so that a long record does not make much of little


def delayed(u: np.ndarray, steps: float, gaps: Sequence[int]) -> np.ndarray:
    """The mean over each step of held inputs that act this many steps late. Nothing is carried across a gap."""
    rows = np.arange(len(u))
    starts = np.unique([0, *gaps])
    start = starts[np.searchsorted(starts, rows, side="right") - 1]
    whole = math.floor(min(steps, len(u)))
    newer = u[np.maximum(rows - whole, start)]
    older = u[np.maximum(rows - whole - 1, start)]
    return newer + steps % 1 * (older - newer)


def find_latency(fitted: Candidate, gaps: Sequence[int], longest: int) -> int:
    """The delay of the inputs, in steps, that explains the data best. It is 0 unless that is clearly better."""
    longest = HIDDEN if fitted.white else max(longest, ONE_BY_ONE)
    errors = dict[int, float]()
    steps = 0
    while steps <= longest:
        errors[steps] = _weighted_errors(fitted, steps, gaps)
        steps += 1 if steps < ONE_BY_ONE else steps // 8
    best = min(errors, key=errors.__getitem__)
    return best if errors[0] - errors[best] > max(CHANCE, SLIGHT * errors[0]) else 0


def _weighted_errors(fitted: Candidate, steps: int, gaps: Sequence[int]) -> float:
    """The errors of the modules when fitted again to delayed inputs, weighted by the noise that they had."""
    rows = fitted.samples.rows.copy()
    total = 0.0
    inputs = slice(2 * fitted.samples.n, -1)
    rows[:, inputs] = delayed(rows[:, inputs], steps, gaps)
    for own, fit in zip(fitted.steps, fitted.fits, strict=True):
        spectrum = spectrum_of(rows, own)
        errors = observed_errors(spectrum, refit(spectrum, fit).W)
        total += np.einsum("bij,bji", precision(spectrum, fit), errors).real
    return float(total)
