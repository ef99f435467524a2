"""A self-organising map's arithmetic (Amit and Mataric 2002, Eq. 3-7).

A map has a row per unit, and each row is a frequency half and then an amplitude half.
"""

from __future__ import annotations

import math

import numpy as np

from ...runtime.linalg import dot


def normalise(x: np.ndarray) -> None:
    """Scale x to unit length (Eq. 3, for one half). Zero stays zero."""
    length = math.sqrt(dot(x, x))
    for i in range(len(x)):
        x[i] = x[i] / length if length > 0 else 0.0


def squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (a[i] - b[i]) ** 2
    return total


def nearest(units: np.ndarray, v: np.ndarray, eligible: np.ndarray) -> int:
    """The index of the eligible unit that is nearest to v (Eq. 4), or -1 if there is none."""
    winner = -1
    least = math.inf
    for u in range(len(units)):
        distance = squared_distance(units[u], v) if eligible[u] else math.inf
        if distance < least:
            winner = u
            least = distance
    return winner


def pull(units: np.ndarray, columns: int, winner: int, v: np.ndarray, rate: float, radius: float) -> None:
    """Move every unit within `radius` of the winner, on the grid, towards v (Eq. 5)."""
    rows = len(units) // columns
    row = winner // columns
    column = winner % columns
    reach = int(min(radius, rows + columns))
    for r in range(max(row - reach, 0), min(row + reach + 1, rows)):
        for c in range(max(column - reach, 0), min(column + reach + 1, columns)):
            if (r - row) ** 2 + (c - column) ** 2 <= radius**2:
                for i in range(len(v)):
                    units[r * columns + c, i] += rate * (v[i] - units[r * columns + c, i])


def project(x: np.ndarray, w: np.ndarray, rescale: bool) -> None:
    """Replace x by (x . w) w, with w at unit length if `rescale` (Eq. 6 and 7). A still joint stays still."""
    squared_length = 0.0
    for i in range(len(x)):
        squared_length += w[i] ** 2 if x[i] > 0 else 0.0
    scale = dot(x, w) / squared_length if rescale and squared_length > 0 else dot(x, w)
    for i in range(len(x)):
        x[i] = scale * w[i] if x[i] > 0 else 0.0
