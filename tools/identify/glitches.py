"""Finds the samples in which a sensor leaps away from its course and comes straight back."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LEAP = 5  # times the second difference that 99 % of the samples stay under
LONGEST = 2  # samples in a row


def without_glitches(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The state with each glitch replaced by the median around it, and the rows in which that was done."""
    mended = x.copy()
    if len(x) <= 2 * LONGEST:
        return mended, np.empty(0, dtype=int)
    for column in mended.T:
        bends = np.abs(np.diff(column, 2))
        limit = LEAP * np.quantile(bends, 0.99)
        if 0 < limit < bends.max():
            usual = np.median(sliding_window_view(np.pad(column, LONGEST, "reflect"), 2 * LONGEST + 1), axis=1)
            np.copyto(column, usual, where=np.abs(column - usual) > limit)
    return mended, np.flatnonzero((mended != x).any(axis=1))
