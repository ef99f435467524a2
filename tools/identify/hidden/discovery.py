"""Finds the conditions in a log of outputs without labels, as a mixture of regressions on the past.

Such a regression needs no order and no state. The log is cut into frames, and only their moments are kept.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..conditions import Division, undivided
from ..mixture import MOST_ROUNDS, TRIAL_ROUNDS, Mixture, divide, forward_backward, lasting_side, settle
from ..noise import LEAST_SENSOR_NOISE
from ..samples import window_starts
from .structure import Log
from .subspace import chain_poles, histories, regress

SECTIONS = 7
BRIEF, MOST_BRIEF = 0.04, 4  # a condition with less of the log, such as a robot settling, gets no module
SHORTEST_FRAME, MOST_FRAMES = 32, 1500


def discover(log: Log, whole: np.ndarray) -> Iterator[Division]:
    """The division into one module, then two, and so on. `whole` marks the steps that do not cross a gap."""
    total = len(whole) + 1
    yield undivided(total)
    p = log.y.shape[1]
    length = max(log.memory // 2, SHORTEST_FRAME, total // MOST_FRAMES)
    past = histories(np.hstack([log.y, log.u]), chain_poles(log.memory / 2, SECTIONS))
    starts = window_starts(whole, length, length)
    if len(starts) < 2 * SECTIONS:
        return
    rows = np.column_stack([log.y, past, np.ones(len(whole))])[starts[:, None] + np.arange(length)]
    moments = rows.mT @ rows / length
    refined = partial(settle, partial(_round, moments, p, length), 1)
    mixture = refined(np.ones((len(starts), 1)), TRIAL_ROUNDS)
    count = 1
    while len(mixture.errors) - count < MOST_BRIEF:
        trials = (refined(start, TRIAL_ROUNDS) for start in _splits(moments, p, mixture))
        best = max(trials, key=lambda trial: trial.log_likelihood)
        mixture = refined(best.responsibility * best.trust, MOST_ROUNDS)
        lasting = mixture.responsibility.T[mixture.responsibility.mean(axis=0) >= BRIEF]
        if len(lasting) == count + 1:
            count += 1
            shares = [np.interp(np.arange(total), starts + length / 2, own) for own in lasting]
            yield divide(np.column_stack(shares), length)


def _round(moments: np.ndarray, p: int, length: int, weights: np.ndarray) -> Mixture:
    """One round of expectation-maximisation. Each frame has its own level of noise, so no outlier rules a module.

    A frame keeps no rows, so a module's `errors` is the matrix that turns a row into its whitened error.
    """
    outputs, past = np.split(np.arange(moments.shape[1]), [p])
    grams = np.tensordot(weights.T / weights.sum(), moments, 1)
    residuals = np.array([np.hstack([np.eye(p), -regress(gram, outputs, past)]) for gram in grams])
    spread = (residuals @ grams @ residuals.mT).sum(axis=0) + LEAST_SENSOR_NOISE * np.eye(p)
    root = np.linalg.cholesky(spread)
    residuals = np.linalg.inv(root) @ residuals
    squares = np.tensordot(moments, residuals.mT @ residuals, ((1, 2), (1, 2))) / p
    levels = (1 + np.maximum(squares, 0)) / 2
    log_density = -length * (p * np.log(levels) + np.log(root.diagonal()).sum())
    responsibility, log_likelihood = forward_backward(log_density)
    return Mixture(responsibility, 1 / levels, residuals, log_likelihood)


def _splits(moments: np.ndarray, p: int, mixture: Mixture) -> Iterator[np.ndarray]:
    """Starting weights with one more module: a few ways to halve each."""
    weights = mixture.responsibility * mixture.trust
    for module, (weight, residual) in enumerate(zip(weights.T, mixture.errors, strict=True)):
        values, vectors = np.linalg.eigh(np.tensordot(weight, moments[:, p:, p:], 1))
        # Which way each frame would pull the model. Frames of one condition keep pulling the same way.
        pulls = residual @ moments[:, :, p:] @ (vectors / np.sqrt(abs(values) + 1e-9))
        errors = moments[:, -1] @ residual.T
        for feature in (pulls.reshape(len(pulls), -1), errors, moments[:, -1, :p], np.arange(len(pulls))[:, None]):
            side = lasting_side(feature, weight)
            split = np.column_stack([weights, weight * side])
            split[:, module] *= ~side
            yield split
