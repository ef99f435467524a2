"""Finds slow states that only noise moves, such as a sensor's drift, and makes them decay.

They help a fit. But a regulator would strain to steer them, by a B that is all error, and a filter with `drift`
follows them anyway.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .pieces import Pieces, flat, propagate
from .predictor import Prediction, Predictor

NEGLIGIBLE = 0.01  # of an output's variance


def without_wander(models: Sequence[Predictor], run: Prediction, data: Pieces, memory: int) -> list[Predictor]:
    """A fit and its draws, with each such state of the fit returning to its mean in about `memory` steps."""
    fit = models[0]
    wandering = _projector(fit, run, data, memory)
    kept = np.eye(len(fit.A)) - wandering
    mean = flat(run.x * data.inside).sum(axis=0) / data.size
    pull = np.outer(wandering @ mean / memory, np.eye(fit.B.shape[1])[-1])
    return [Predictor(kept @ A + (1 - 1 / memory) * wandering, kept @ B + pull, K) for A, B, K in models]


@np.errstate(over="ignore", invalid="ignore")
def _projector(model: Predictor, run: Prediction, data: Pieces, memory: int) -> np.ndarray:
    """Onto the modes slower than `memory` that the inputs move less than noise does, and too little to matter."""
    poles, right = np.linalg.eig(model.A)
    left = np.linalg.pinv(right)
    inside = data.inside[..., 0] > 0
    inputs = data.u - data.u[inside].mean(axis=0)
    spread = data.y[inside].var(axis=0)
    projector = np.zeros_like(model.A)
    for i in np.flatnonzero((np.imag(poles) == 0) & (np.real(poles) > 1 - 1 / memory)):
        pole = np.real(poles[i, None, None])
        row = np.real(left[i, None])
        shape = np.real(right[:, i])
        driven = propagate(pole, row @ model.B, inputs)[inside].var()
        noisy = propagate(pole, row @ model.K, run.e)[inside].var()
        if driven < noisy and (driven * shape[: len(spread)] ** 2 < NEGLIGIBLE * spread).all():
            projector += np.outer(shape, row)
    return projector
