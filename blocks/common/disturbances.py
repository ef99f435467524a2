"""A linear model with a slowly drifting disturbance on its state, for control without steady error."""

from __future__ import annotations

import math

import numpy as np


def with_disturbance(
    A: np.ndarray, H: np.ndarray, process_noise: np.ndarray, drift: float, dt: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A, H and the process noise for the state [x, w], where w adds to x in each tick and drifts at `drift` Hz."""
    zeros = np.zeros_like(A)
    identity = np.eye(len(A))
    directions = disturbance_directions(A, H, process_noise)
    drifting = (2 * math.pi * drift * dt) ** 2 * directions @ directions.T
    joint_A = np.block([[A, identity], [zeros, identity]])
    return joint_A, np.hstack([H, np.zeros_like(H)]), np.block([[process_noise, zeros], [zeros, drifting]])


def disturbance_directions(A: np.ndarray, H: np.ndarray, process_noise: np.ndarray) -> np.ndarray:
    """G, such that G G' is the part of the process noise that, held constant, would show in y.

    The rest of a disturbance could never be estimated, so its variance would grow without end.
    """
    variances, axes = np.linalg.eigh(process_noise)
    root = axes * np.sqrt(variances.clip(0))
    unmeasured = null_space(H)
    showing = null_space(((np.eye(len(A)) - A) @ unmeasured).T).T @ root
    return root @ np.linalg.svd(showing)[2][: np.linalg.matrix_rank(showing)].T


def null_space(matrix: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the null space, as columns. SciPy's would slow every load by its import."""
    return np.linalg.svd(matrix)[2][np.linalg.matrix_rank(matrix) :].T
