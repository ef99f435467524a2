"""A model in innovation form, and the errors that it makes one step ahead and in a free run."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..noise import LEAST_SENSOR_NOISE
from .pieces import Pieces, flat, powers, propagate, times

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
        """The same plant, with a K that forgets within about a quarter of so many steps: slower poles are mirrored."""
        p = self.K.shape[1]
        limit = np.exp(-4 / steps)
        if radius(self.F) <= limit:
            return self
        poles, vectors = np.linalg.eig(self.F / limit)
        vectors = vectors[:, np.abs(poles) > 1]
        poles = poles[np.abs(poles) > 1]
        C = vectors[:p]
        information = C.conj().T @ C / (np.outer(poles.conj(), poles) - 1)
        gain = vectors @ np.linalg.lstsq(information, (C / poles).conj().T)[0]
        return self._replace(K=self.K + limit * gain.real)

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


def predict(model: Predictor, data: Pieces, covariance: np.ndarray | None = None) -> Prediction:
    """Run the predictor. `covariance` is that of its errors as far as it is known, and weighs them for the start."""
    n, p = model.K.shape
    F = model.F
    x = propagate(F, times(model.B, data.u) + times(model.K, data.y))
    decay = powers(F, len(x))
    span = len(decay)
    whiten = np.eye(p) if covariance is None else np.linalg.inv(np.linalg.cholesky(covariance))
    seen = whiten @ decay[:, :p]
    early = times(whiten, (data.y[:span] - x[:span, :, :p]) * data.inside[:span])
    ends, which = np.unique(np.minimum(data.lengths, span), return_inverse=True)
    grams = np.cumsum([flat(part).T @ flat(part) for part in np.split(seen, ends[:-1])], axis=0)[which]
    grams += 1e-12 * grams * np.eye(n) + 1e-12 * np.eye(n)
    starts = np.linalg.solve(grams, np.tensordot(early, seen, ((0, 2), (0, 1)))[..., None])[..., 0]
    x[:span] += times(starts, decay).swapaxes(1, 2)
    e = (data.y - x[..., :p]) * data.inside
    covariance = flat(e).T @ flat(e) / data.size + LEAST_SENSOR_NOISE * np.eye(p)
    return Prediction(x, e, covariance, data.size / 2 * np.linalg.slogdet(covariance)[1])


def free_run(model: Predictor, data: Pieces) -> tuple[np.ndarray, int]:
    """Per output, the summed square of the error under the inputs alone, and under it that of the output's mean.

    With it comes the length of a run, in steps. It is a whole piece, unless an unstable pole would swamp that.
    """
    p = data.y.shape[2]
    run = predict(model, data)
    length = int(np.clip(GROWTH / np.log(max(radius(model.A), 1 + 1e-12)), 1, len(run.e)))
    # The predictor differs from a free run only by the corrections that it has made since the run began.
    e = np.pad(run.e, ((0, -len(run.e) % length), (0, 0), (0, 0))).reshape(-1, length, *run.e.shape[1:])
    drift = propagate(model.A, times(model.K, e.swapaxes(0, 1).reshape(length, -1, p)))[..., :p]
    drift = drift.reshape(length, len(e), -1, p).swapaxes(0, 1).reshape(-1, *run.e.shape[1:])[: len(run.e)]
    mean = flat(data.y).sum(axis=0) / data.size
    errors = np.array([run.e + drift, data.y - mean]) * data.inside
    return (errors**2).sum(axis=(1, 2)), length
