"""The stretches of a log laid side by side, and linear recursions that run along all of them at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..samples import SHORTEST, stretches

FORGOTTEN = 1e-10  # a power of a matrix that is this small has no more effect


class Pieces(NamedTuple):
    """Unbroken pieces of a log. Each array goes by step, then piece, then column, and is 0 past a piece's end."""

    y: np.ndarray
    u: np.ndarray  # the inputs, and a last column of ones
    lengths: np.ndarray

    @property
    def inside(self) -> np.ndarray:
        """1 within a piece, and 0 past its end."""
        return self.u[..., -1:]

    @property
    def size(self) -> int:
        return int(self.lengths.sum())


def pieces_of(y: np.ndarray, u: np.ndarray, steps: np.ndarray) -> Pieces:
    """The rows at the marked steps. A stretch much longer than the typical one is cut, so that little is padding."""
    runs = stretches(steps)
    lengths = np.sort(np.diff(runs).ravel())
    typical = lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)]
    starts, ends = [], []
    for start, end in stretches(steps, max(SHORTEST, typical // 16)):
        cuts = np.linspace(start, end, max(round((end - start) / typical), 1) + 1).astype(int)
        starts += list(cuts[:-1])
        ends += list(cuts[1:])
    lengths = np.subtract(ends, starts)
    offsets = np.arange(lengths.max())[:, None]
    rows = np.minimum(offsets + starts, len(y) - 1)
    inside = (offsets < lengths)[..., None]
    return Pieces(y[rows] * inside, np.concatenate([u[rows] * inside, inside], axis=2), lengths)


def flat(signal: np.ndarray) -> np.ndarray:
    """A row for each step of each piece."""
    return signal.reshape(-1, signal.shape[-1])


def times(M: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """M times the signal, at each step of each piece."""
    return (flat(signal) @ np.ascontiguousarray(M.T)).reshape(*signal.shape[:-1], len(M))


def propagate(F: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x[k+1] = F x[k] + w[k] from x[0] = 0. The even steps obey the same law with F squared, which halves the work."""
    x = np.zeros_like(w)
    if len(w) > 1 and np.abs(F).max() < FORGOTTEN:
        x[1:] = w[:-1]
    elif len(w) > 1:
        odd = len(w) // 2
        even = np.ascontiguousarray(w[::2])
        paired = times(F, even)
        paired[:odd] += w[1::2]
        x[::2] = states = propagate(F @ F, paired)
        x[1::2] = times(F, states[:odd]) + even[:odd]
    return x


def powers(F: np.ndarray, most: int) -> np.ndarray:
    """I, F, F F and so on, until they are forgotten or there are `most`."""
    found = np.eye(len(F))[None]
    while len(found) < most and np.abs(F).max() > FORGOTTEN:
        found = np.concatenate([found, times(F.T, found[: most - len(found)])])
        F = F @ F
    return found
