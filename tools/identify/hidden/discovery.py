"""Finds the conditions in a log of outputs without labels, as a mixture of regressions on the past.

Such a regression needs no order and no state. The log is cut into frames, and only their moments are kept.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..conditions import Division, undivided
from ..mixture import MOST_ROUNDS, TRIAL_ROUNDS, divide, forward_backward, lasting_side
from ..noise import LEAST_SENSOR_NOISE
from ..samples import window_starts
from .structure import Log
from .subspace import chain_poles, histories, regress

SECTIONS = 7
BRIEF, MOST_BRIEF = 0.04, 4  # a condition with less of the log, such as a robot settling, gets no module
SHORTEST_FRAME, MOST_FRAMES = 32, 1500


class _Mixture(NamedTuple):
    responsibility: np.ndarray  # a row per frame
    trust: np.ndarray  # in the same shape: small where a frame is an outlier
    residuals: np.ndarray  # by module, the matrix that turns a row into its whitened error
    log_likelihood: float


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
    mixture = _settle(moments, p, length, np.ones((len(starts), 1)), TRIAL_ROUNDS)
    count = 1
    while len(mixture.residuals) - count < MOST_BRIEF:
        trials = (_settle(moments, p, length, start, TRIAL_ROUNDS) for start in _splits(moments, p, mixture))
        best = max(trials, key=lambda trial: trial.log_likelihood)
        mixture = _settle(moments, p, length, best.responsibility * best.trust, MOST_ROUNDS)
        lasting = mixture.responsibility.T[mixture.responsibility.mean(axis=0) >= BRIEF]
        if len(lasting) == count + 1:
            count += 1
            shares = [np.interp(np.arange(total), starts + length / 2, own) for own in lasting]
            yield divide(np.column_stack(shares), length)


def _settle(moments: np.ndarray, p: int, length: int, weights: np.ndarray, rounds: int) -> _Mixture:
    """Repeat `_round` until the likelihood stops rising, or for `rounds` at most."""
    mixture = _round(moments, p, length, weights)
    for _ in range(rounds - 1):
        before = mixture
        mixture = _round(moments, p, length, mixture.responsibility * mixture.trust)
        if abs(mixture.log_likelihood - before.log_likelihood) < 1:
            break
    return mixture


def _round(moments: np.ndarray, p: int, length: int, weights: np.ndarray) -> _Mixture:
    """One round of expectation-maximisation. Each frame has its own level of noise, so no outlier rules a module."""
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
    return _Mixture(responsibility, 1 / levels, residuals, log_likelihood)


def _splits(moments: np.ndarray, p: int, mixture: _Mixture) -> Iterator[np.ndarray]:
    """Starting weights with one more module: a few ways to halve each."""
    weights = mixture.responsibility * mixture.trust
    for module, (weight, residual) in enumerate(zip(weights.T, mixture.residuals, strict=True)):
        values, vectors = np.linalg.eigh(np.tensordot(weight, moments[:, p:, p:], 1))
        # Which way each frame would pull the model. Frames of one condition keep pulling the same way.
        pulls = residual @ moments[:, :, p:] @ (vectors / np.sqrt(abs(values) + 1e-9))
        errors = moments[:, -1] @ residual.T
        for feature in (pulls.reshape(len(pulls), -1), errors, moments[:, -1, :p], np.arange(len(pulls))[:, None]):
            side = lasting_side(feature, weight)
            split = np.column_stack([weights, weight * side])
            split[:, module] *= ~side
            yield split
