"""Covariances kept as square roots, P = C C', which hold twice the digits and cannot turn negative."""

from __future__ import annotations

import math

import numpy as np

from ...runtime.linalg import dot

# What is left of a number after cancellation is taken for rounding if it is under this share of it.
ROUNDING = 1e-13
# The same for one subtraction. Under a vague prior, what it leaves could outweigh a sensor's noise.
LAST_BITS = 2e-15


def cholesky(root: np.ndarray, P: np.ndarray) -> None:
    """Make `root` the lower triangle with root root' = P, where P may be singular."""
    for i in range(len(P)):
        for j in range(len(P)):
            root[i, j] = 0.0
        for j in range(i):
            if root[j, j] > 0:
                root[i, j] = (P[i, j] - dot(root[i], root[j])) / root[j, j]
        left = P[i, i] - dot(root[i], root[i])
        root[i, i] = math.sqrt(left) if left > ROUNDING * abs(P[i, i]) else 0.0


def triangulate(root: np.ndarray, rows: np.ndarray, floors: np.ndarray) -> None:
    """Make `root` the lower triangle with root root' = rows rows', by Gram-Schmidt. `rows` is overwritten.

    A row that adds no more than its floor to those before it gets a column of zeros.
    """
    for i in range(len(rows)):
        for j in range(len(rows)):
            root[i, j] = 0.0
        for _ in range(2):  # the second pass takes out what rounding left of a much longer row
            for j in range(i):
                share = dot(rows[i], rows[j])
                root[i, j] += share
                for k in range(rows.shape[1]):
                    left = rows[i, k] - share * rows[j, k]
                    rows[i, k] = 0.0 if abs(left) < LAST_BITS * abs(rows[i, k]) else left
        length = math.sqrt(dot(rows[i], rows[i]))
        root[i, i] = 0.0 if length <= floors[i] else length
        for k in range(rows.shape[1]):
            rows[i, k] = 0.0 if length <= floors[i] else rows[i, k] / length


def least_variance(covariance: np.ndarray | float) -> float:
    """The least eigenvalue of a matrix, a diagonal or a number; 0 where that is only rounding."""
    if np.ndim(covariance) < 2:
        return float(np.min(covariance))
    values = np.linalg.eigvalsh(covariance)
    return float(values[0]) if values[0] > ROUNDING * values[-1] else 0.0
