"""Starts a model by canonical variate analysis (Larimore 1990): the state is what the past tells of the future.

A log is often sampled far faster than its plant moves. So past and future are not lists of samples, but the outputs of
a chain of filters, whose memories range from one sample to the plant's own time.
"""

from __future__ import annotations

import numpy as np

from .pieces import Pieces, flat, powers, propagate, times
from .predictor import Prediction, Predictor

SECTIONS = 10  # in the chain, at the least
SETTLING = 3  # memories that are left out at each end of a piece
BALANCED_STEPS = 512
RIDGE = 1e-11


def chain_poles(memory: float, sections: int = SECTIONS) -> np.ndarray:
    """Two plain delays, then lags whose time constants grow evenly up to `memory` steps."""
    return np.append([0, 0], 1 - 1 / np.geomspace(1.2, max(memory, 1.2), sections - 2))


def histories(signal: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """Orthonormal sums over the earlier steps of a signal: for each of its columns, one per pole."""
    F = np.diag(poles)
    G = np.zeros((len(poles), 1))
    passed = np.eye(len(poles) + 1)[-1]  # the input of the next all-pass section, from the states and the signal
    for i, pole in enumerate(poles):
        gain = (1 - pole**2) ** 0.5
        F[i] += gain * passed[:-1]
        G[i] = gain * passed[-1]
        passed = -pole * passed
        passed[i] += gain
    columns = signal.reshape(len(signal), -1, 1)
    sums = propagate(F, G, columns - columns[0])
    sums += columns[0] * np.linalg.solve(np.eye(len(F)) - F, G).T
    return sums.reshape(*signal.shape[:-1], -1)


def regress(gram: np.ndarray, targets: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The least-squares slopes of some variables on others, from the moments of all."""
    own = gram[np.ix_(given, given)]
    return np.linalg.solve(own + RIDGE * np.eye(len(own)), gram[np.ix_(given, targets)]).T


def remainder(gram: np.ndarray, targets: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The moments of what least squares leaves of the targets."""
    left = gram[np.ix_(targets, targets)] - regress(gram, targets, given) @ gram[np.ix_(given, targets)]
    return (left + left.T) / 2 + RIDGE * np.eye(len(left))


class Subspace:
    """A sequence of states, the most telling first, and from it a first model of any order up to their number."""

    def __init__(self, data: Pieces, states: np.ndarray, used: np.ndarray) -> None:
        columns = [flat(data.y)[used], flat(data.u)[used], flat(states)[used], flat(states)[used + len(data.lengths)]]
        rows = np.hstack(columns)
        self.gram = rows.T @ rows / len(rows)
        ends = np.cumsum([each.shape[1] for each in columns])
        self.y, self.u, self.x, self.next = np.split(np.arange(ends[-1]), ends[:-1])

    def start(self, order: int) -> Predictor:
        """The least-squares model of the first `order` directions, in a basis that begins with the outputs."""
        p = len(self.y)
        x, one = self.x[:order], self.u[-1:]
        C, y0 = np.hsplit(regress(self.gram, self.y, np.append(x, one)), [order])
        F, B, K = np.hsplit(regress(self.gram, self.next[:order], np.r_[x, self.u, self.y]), [order, -p])
        B[:, -1:] += K @ y0
        whiten = whitener(remainder(self.gram, x, one))
        unseen = np.linalg.svd(C @ np.linalg.inv(whiten))[2][p:] @ whiten
        offset = np.append(y0, -unseen @ self.gram[x, one])
        return Predictor(F + K @ C, B, K).in_basis(np.vstack([C, unseen]), offset)


def by_past(data: Pieces, memory: int, order: int) -> Subspace:
    """The first `order` directions of the past, by what they tell of the future outputs apart from future inputs."""
    p = data.y.shape[2]
    typical = int(np.median(data.lengths))
    memory = min(memory, typical // (8 * SETTLING))
    poles = chain_poles(memory, max(SECTIONS, order // p + 2))
    margin = min(SETTLING * memory + len(poles), typical // 4)
    now = np.concatenate([data.y, data.u], axis=2)
    past = histories(now[..., :-1], poles)
    future = histories(now[::-1, :, :-1], poles)[::-1]
    steps = np.arange(len(now))[:, None]
    used = np.flatnonzero((steps >= margin) & (steps < data.lengths - margin))
    rows = flat(np.concatenate([now, past, future], axis=2)).take(used, axis=0)
    gram = rows.T @ rows / len(rows)

    y, u, before, after = np.split(np.arange(len(gram)), np.cumsum([p, data.u.shape[2], past.shape[2]]))
    outputs = np.append(y, after[: p * len(poles)])
    moments = remainder(gram, np.append(before, outputs), np.append(u, after[p * len(poles) :]))
    slopes = regress(moments, np.arange(len(before), len(moments)), np.arange(len(before)))
    told = whitener(moments[len(before) :, len(before) :]) @ slopes
    vectors = np.linalg.eigh(told @ moments[: len(before), : len(before)] @ told.T)[1]
    directions = vectors[:, ::-1][:, :order].T @ told
    return Subspace(data, times(directions, past), used)


def by_balance(model: Predictor, run: Prediction, data: Pieces) -> Subspace:
    """The states of a fitted model, by how much they move its predictions. A lower order drops the last."""
    used = np.flatnonzero(np.arange(len(run.x))[:, None] < data.lengths - 1)
    seen = flat(whitener(run.covariance) @ powers(model.F, BALANCED_STEPS)[:, : len(run.covariance)])
    white = whitener(np.atleast_2d(np.cov(flat(run.x)[used].T)))
    directions = np.linalg.svd(seen @ np.linalg.inv(white), full_matrices=False)[2] @ white
    return Subspace(data, times(directions, run.x), used)


def whitener(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors / np.sqrt(np.maximum(values, RIDGE))).T
