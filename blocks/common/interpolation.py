"""Linear interpolation in a table that holds its ends."""

from __future__ import annotations

import numpy as np


def locate(points: np.ndarray, at: float) -> tuple[int, int, float]:
    """The indices of the points on either side of `at`, and its share of the way. Past an end, both are that end."""
    before = 0
    after = len(points) - 1
    if at >= points[after]:
        return after, after, 0.0
    if at < points[0] or after == 0:
        return 0, 0, 0.0
    while after - before > 1:
        middle = (before + after) // 2
        if points[middle] <= at:
            before = middle
        else:
            after = middle
    return before, after, (at - points[before]) / (points[after] - points[before])


def interpolate(out: np.ndarray, points: np.ndarray, rows: np.ndarray, at: float) -> None:
    """Fill `out` with the row interpolated at `at`, given a row for each point."""
    before, after, share = locate(points, at)
    for i in range(len(out)):
        out[i] = rows[before, i] + share * (rows[after, i] - rows[before, i])
