"""Starts a model by canonical variate analysis (Larimore 1990): the state is what the past tells of the future.

A log is often sampled far faster than its plant moves. So past and future are not lists of samples, but the outputs of
a chain of filters, whose memories range from one sample to the plant's own time.
"""

from __future__ import annotations

import numpy as np
from scipy.signal import lfilter

from .pieces import Pieces
from .predictor import Predictor

SECTIONS = 10  # in the chain, at the least
SETTLING = 3  # memories that are left out at each end of a piece
RIDGE = 1e-11


def chain_poles(memory: float, sections: int = SECTIONS) -> np.ndarray:
    """Two plain delays, then lags whose time constants grow evenly up to `memory` steps."""
    return np.append([0, 0], 1 - 1 / np.geomspace(1.2, max(memory, 1.2), sections - 2))


def histories(signal: np.ndarray, poles: np.ndarray) -> np.ndarray:
    """Orthonormal sums over the earlier steps of a signal that goes by column, piece and step: a set for each pole."""
    found = np.empty((len(poles), *signal.shape))
    first = signal[..., :1]
    signal = signal - first
    for i, pole in enumerate(poles):
        lagged = lfilter([0, 1], [1, -pole], signal)
        signal = (1 - pole**2) * lagged - pole * signal  # an all-pass filter
        found[i] = (1 - pole**2) ** 0.5 * (lagged + first / (1 - pole))
    return found.reshape(-1, *signal.shape[1:])


def regress(gram: np.ndarray, targets: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The least-squares slopes of some variables on others, from the moments of all."""
    own = gram[np.ix_(given, given)]
    return np.linalg.solve(own + RIDGE * np.eye(len(own)), gram[np.ix_(given, targets)]).T


def remainder(gram: np.ndarray, targets: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The moments of what least squares leaves of the targets."""
    left = gram[np.ix_(targets, targets)] - regress(gram, targets, given) @ gram[np.ix_(given, targets)]
    return (left + left.T) / 2 + RIDGE * np.eye(len(left))


class Subspace:
    """The directions of the past in order of what they tell, and from them a first model of any order."""

    def __init__(self, data: Pieces, memory: int, order: int) -> None:
        p = data.y.shape[2]
        typical = int(np.median(data.lengths))
        memory = min(memory, typical // (8 * SETTLING))
        poles = chain_poles(memory, max(SECTIONS, order // p + 2))
        margin = min(SETTLING * memory + len(poles), typical // 4)
        now = np.ascontiguousarray(np.concatenate([data.y, data.u], axis=2).T)
        past = histories(now[:-1], poles)
        future = histories(now[:-1, :, ::-1], poles)[..., ::-1]
        steps = np.arange(len(data.y))
        pieces, steps = np.nonzero((steps >= margin) & (steps < data.lengths[:, None] - margin))
        rows = np.concatenate([now, past, future])[:, pieces, steps]
        gram = rows @ rows.T / len(steps)

        self.y, self.u, before, after = np.split(np.arange(len(gram)), np.cumsum([p, len(now) - p, len(past)]))
        after = after.reshape(len(poles), -1)
        outputs = np.append(self.y, after[:, :p])
        moments = remainder(gram, np.append(before, outputs), np.append(self.u, after[:, p:]))
        slopes = regress(moments, np.arange(len(before), len(moments)), np.arange(len(before)))
        told = whitener(moments[len(before) :, len(before) :]) @ slopes
        vectors = np.linalg.eigh(told @ moments[: len(before), : len(before)] @ told.T)[1]
        directions = vectors[:, ::-1][:, :order].T @ told
        states = np.tensordot(directions, past, 1)
        rows = np.concatenate([now[:, pieces, steps], states[:, pieces, steps], states[:, pieces, steps + 1]])
        self.gram = rows @ rows.T / len(steps)
        self.x, self.next = np.split(np.arange(len(now), len(rows)), 2)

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


def whitener(covariance: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(covariance)
    return (vectors / np.sqrt(np.maximum(values, RIDGE))).T
