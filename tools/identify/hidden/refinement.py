"""Refines a model by its prediction errors (Ljung 1999, chapter 7), which is consistent under feedback too."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..spectrum import Spectrum, spectrum_of
from .pieces import Pieces, flat, propagate
from .predictor import Prediction, Predictor, predict

ROUNDS, STEPS = 20, 5  # the curvature is worked out once a round, and updated in each step
DAMPING = 1e-6  # at first, as a share of each element's own curvature
LEAST_DAMPING = 1e-13
PACE, SLOW_ROUNDS = 0.25, 2  # a round is slow if it goes less than this share of the way to a rival


class Refined(NamedTuple):
    model: Predictor
    run: Prediction
    spread: np.ndarray  # a square root of the covariance of the elements of [A B K]


def refine(model: Predictor, data: Pieces, tolerance: float, rival: float = np.inf) -> Refined:
    """Lower the loss until a round gains less than `tolerance`: a Levenberg-Marquardt step, then some by BFGS.

    It gives up once it is too slow to reach the loss of a `rival`.
    """
    model = model.forgetting(len(data.y))
    run = predict(model, data)
    if not np.isfinite(run.loss):
        model = Predictor(np.eye(len(model.A), k=1), model.B * 0, model.K * 0)
        run = predict(model, data)
    damping = DAMPING
    slow = 0
    spread = np.empty(0)
    for _ in range(ROUNDS):
        first = run.loss
        curvatures, directions = _curvature(model, run, data)
        spread = directions / np.sqrt(curvatures + LEAST_DAMPING)
        gradient = _gradient(model, run, data)
        if np.sum((gradient @ spread) ** 2) / 2 < tolerance:
            break
        while True:
            metric = directions / np.sqrt(curvatures + damping)
            slope = gradient @ metric
            if found := _try(model, run, data, -metric @ slope):
                break
            if slope @ slope / 2 < tolerance / 10:
                return Refined(model, run, spread)
            damping *= 10
        model, run = _continue(*found, data, metric, slope, max(tolerance, PACE**2 * (run.loss - rival)))
        slow = slow + 1 if first - run.loss < PACE * (run.loss - rival) else 0
        if first - run.loss < tolerance or slow == SLOW_ROUNDS:
            break
        damping = max(damping / 10, LEAST_DAMPING)
    return Refined(model, run, spread)


def spectrum_along(signal: np.ndarray, data: Pieces) -> Spectrum:
    """The `Spectrum` of a signal that goes by step and piece."""
    rows = flat(np.pad(signal, ((0, 1), (0, 0), (0, 0))).swapaxes(0, 1))
    return spectrum_of(rows, (np.arange(len(signal) + 1) < data.lengths[:, None]).ravel())


def response(model: Predictor, spectrum: Spectrum) -> np.ndarray:
    """By band, how the predicted outputs answer what is added to the next state: C inv(z - F)."""
    n, p = model.K.shape
    return np.linalg.inv(spectrum.shift[:, None, None] * np.eye(n) - model.F)[:, :p]


def _try(model: Predictor, run: Prediction, data: Pieces, step: np.ndarray) -> tuple[Predictor, Prediction] | None:
    """The model after a step and its run, if the step lowers the loss."""
    moved = model.moved(step).forgetting(len(data.y))
    after = predict(moved, data, run.covariance)
    return (moved, after) if after.loss < run.loss else None


def _continue(
    model: Predictor, run: Prediction, data: Pieces, metric: np.ndarray, slope: np.ndarray, tolerance: float
) -> tuple[Predictor, Prediction]:
    """Go on by BFGS after a step of -`slope`, in the coordinates whose axes are the columns of `metric`."""
    inverse = np.eye(len(slope))
    step = -slope
    for _ in range(STEPS):
        change = _gradient(model, run, data) @ metric - slope
        slope = slope + change
        if step @ change <= 0:
            break
        share = step / (step @ change)
        inverse -= np.outer(share, change @ inverse)
        inverse += np.outer(step - inverse @ change, share)
        step = -inverse @ slope
        if -step @ slope < tolerance / 2 or not (found := _try(model, run, data, metric @ step)):
            break
        model, run = found
    return model, run


def _gradient(model: Predictor, run: Prediction, data: Pieces) -> np.ndarray:
    """Of the loss with respect to [A B K], by running the errors backwards through the predictor."""
    n, p = model.K.shape
    adjoint = propagate(model.F.T, np.eye(n, p) @ np.linalg.inv(run.covariance), run.e[::-1])
    adjoint = np.ascontiguousarray(flat(adjoint[::-1]))
    return -np.hstack([adjoint.T @ flat(each) for each in (run.x, data.u, run.e)]).ravel()


def _curvature(model: Predictor, run: Prediction, data: Pieces) -> tuple[np.ndarray, np.ndarray]:
    """The loss's principal curvatures by Gauss-Newton, and their directions, of which none only changes the basis."""
    n, p = model.K.shape
    spectrum = spectrum_along(np.concatenate([run.x, data.u, run.e], axis=2), data)
    T = response(model, spectrum)
    weights = T.conj().mT @ np.linalg.inv(run.covariance) @ T
    left = np.vstack([weights.real, -weights.imag])
    right = np.vstack([np.real(spectrum.moments), np.imag(spectrum.moments)]) * data.size / spectrum.counts.sum()
    information = np.tensordot(left, right, (0, 0)).transpose(0, 3, 1, 2).reshape(n * right.shape[1], -1)

    # Adding a little of any state to a hidden one changes the matrices, but no prediction.
    mixes = np.eye(n * n)[p * n :].reshape(-1, n, n)
    idle = np.concatenate([mixes @ model.A - model.A @ mixes, mixes @ model.B, mixes @ model.K], axis=2)
    scale = np.sqrt(np.abs(information.diagonal())) + 1e-6
    idle = idle.reshape(len(mixes), len(scale)) * scale
    free = np.linalg.qr(idle.T, mode="complete")[0][:, len(mixes) :] / scale[:, None]
    values, vectors = np.linalg.eigh(free.T @ information @ free)
    return np.maximum(values, 0), free @ vectors
