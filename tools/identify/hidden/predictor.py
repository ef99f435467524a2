"""A model in innovation form, and the errors that it makes one step ahead and in a free run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..noise import LEAST_SENSOR_NOISE
from .pieces import FORGOTTEN, Pieces, flat, in_strides, powers, propagate, times

RUNAWAY = 1e6  # times the outputs' spread
GROWTH = 2  # time constants of an unstable pole that a free run may last


class Predictor(NamedTuple):
    """x[k+1] = A x[k] + B u[k] + K e[k], where e[k] is y[k] less the first elements of x[k]. B's last column is c."""

    A: np.ndarray
    B: np.ndarray
    K: np.ndarray

    @property
    def F(self) -> np.ndarray:
        """A - K C, by which the predictor forgets."""
        return self.A - self.K @ np.eye(*self.K.T.shape)

    def moved(self, step: np.ndarray) -> Predictor:
        """The predictor with a step added to the elements of [A B K], taken by rows."""
        n = len(self.A)
        W = np.hstack(self) + step.reshape(n, -1)
        return Predictor(*np.hsplit(W, [n, n + self.B.shape[1]]))

    def forgetting(self, steps: int) -> Predictor:
        """The predictor made to forget within a quarter of so many steps, by a K that mirrors its slower poles."""
        p = self.K.shape[1]
        limit = np.exp(-4 / steps)
        poles, vectors = np.linalg.eig(self.F / limit)
        vectors = vectors[:, np.abs(poles) > 1]
        poles = poles[np.abs(poles) > 1]
        if not len(poles):
            return self
        C = vectors[:p]
        information = C.conj().T @ C / (np.outer(poles.conj(), poles) - 1)
        gain = vectors @ np.linalg.lstsq(information, (C / poles).conj().T)[0]
        mirrored = self._replace(K=self.K + limit * gain.real)
        if radius(mirrored.F) < 1:
            return mirrored
        return self._replace(A=self.A - (1 - 1 / np.abs(poles).max()) * self.F)  # no output shows some pole

    def in_basis(self, T: np.ndarray, offset: np.ndarray) -> Predictor:
        """The same predictor, for the state T x + offset."""
        A = T @ self.A @ np.linalg.inv(T)
        B = T @ self.B
        B[:, -1] += offset - A @ offset
        return Predictor(A, B, T @ self.K)


class Prediction(NamedTuple):
    """A predictor's run along some pieces, each from the state that suits it best."""

    x: np.ndarray
    e: np.ndarray
    covariance: np.ndarray  # of e
    loss: float  # the negative log-likelihood, but for a constant


def radius(A: np.ndarray) -> float:
    return float(np.abs(np.linalg.eigvals(A)).max())


@np.errstate(over="ignore", invalid="ignore")
def predict(model: Predictor, data: Pieces, covariance: np.ndarray | None = None) -> Prediction:
    """Run the predictor. `covariance` is that of its errors as far as it is known, and weighs them for the start."""
    p = model.K.shape[1]
    F = model.F
    x = propagate(F, np.hstack([model.B, model.K]), data.uy)
    e = data.y - x[..., :p]
    e[data.padding] = 0
    if not np.abs(e).max() < RUNAWAY:  # rounding can undo a predictor that is stable on paper
        return Prediction(x, e, np.eye(p), np.inf)
    passes = 2 if covariance is None and p > 1 else 1  # the first finds how to weigh the outputs
    covariance = np.eye(p) if covariance is None else covariance
    for _ in range(passes):
        transient = _transient(F, e, data.lengths, covariance)
        x[: len(transient)] += transient
        e[: len(transient)] -= transient[..., :p]
        e[data.padding] = 0
        covariance = flat(e).T @ flat(e) / data.size + LEAST_SENSOR_NOISE * np.eye(p)
    return Prediction(x, e, covariance, data.size / 2 * np.linalg.slogdet(covariance)[1])


def _transient(F: np.ndarray, e: np.ndarray, lengths: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The decay of the first states that best explain each piece's errors, for as long as it lasts.

    A power of F is split into a short and a long one, so that no list of them is as long as a piece.
    """
    n, p = len(F), len(covariance)
    stride = int(len(e) ** 0.5)
    short = powers(F, stride + 1)
    long = powers(short[-1], len(e) // stride + 1)
    long = long[np.abs(long).max(axis=(1, 2)) > FORGOTTEN]
    seen = short[:-1, :p]
    weighted = np.linalg.inv(covariance) @ seen
    errors = in_strides(e[: len(long) * stride], stride)
    pulls = (errors.reshape(*errors.shape[:2], -1) @ flat(weighted) @ long[: len(errors)]).sum(axis=0)
    within = np.concatenate([np.zeros((1, n, n)), seen.mT @ weighted]).cumsum(axis=0)
    whole = long.mT @ within[-1] @ long
    last = np.minimum(lengths // stride, len(long) - 1)
    rest = within[np.minimum(lengths - last * stride, stride)]
    grams = (whole.cumsum(axis=0) - whole)[last] + long[last].mT @ rest @ long[last]
    starts = np.linalg.solve(grams + 1e-12 * (1 + np.abs(grams)) * np.eye(n), pulls[..., None])[..., 0]
    decay = times(flat(short[:-1]), starts @ long.mT).reshape(len(long), len(lengths), stride, n)
    return decay.swapaxes(1, 2).reshape(-1, len(lengths), n)[: len(e)]


def free_run(model: Predictor, data: Pieces) -> tuple[np.ndarray, int]:
    """Per output, the summed square of the error under the inputs alone, and under it that of the output's mean.

    With it comes the length of a run, in steps. It is a whole piece, unless an unstable pole would swamp that.
    """
    p = data.y.shape[2]
    run = predict(model, data)
    length = int(np.clip(GROWTH / np.log(max(radius(model.A), 1 + 1e-12)), 1, len(run.e)))
    # The predictor differs from a free run only by the corrections that it has made since the run began.
    e = np.pad(run.e, ((0, -len(run.e) % length), (0, 0), (0, 0))).reshape(-1, length, *run.e.shape[1:])
    drift = propagate(model.A, model.K, e.swapaxes(0, 1).reshape(length, -1, p))[..., :p]
    drift = drift.reshape(length, len(e), -1, p).swapaxes(0, 1).reshape(-1, *run.e.shape[1:])[: len(run.e)]
    mean = flat(data.y).sum(axis=0) / data.size
    errors = np.array([run.e + drift, data.y - mean]) * data.inside
    return (errors**2).sum(axis=(1, 2)), length
