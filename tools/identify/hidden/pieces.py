"""The stretches of a log laid side by side, and linear recursions that run along all of them at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....runtime.errors import Invalid
from ..samples import SHORTEST, stretches, typical_length

FORGOTTEN = 1e-10  # a power of a matrix that is this small has no more effect
STRIDE = 8
_LAGS = np.maximum(np.arange(STRIDE + 1) - np.arange(STRIDE)[:, None], 0)


class Pieces(NamedTuple):
    """Unbroken pieces of a log. Each array goes by step, then piece, then column, and is 0 past a piece's end."""

    uy: np.ndarray  # the inputs, a column of ones, and the outputs
    y: np.ndarray
    lengths: np.ndarray
    padding: tuple[np.ndarray, ...]  # the steps and pieces that lie past an end

    @property
    def u(self) -> np.ndarray:
        """The inputs, and a last column of ones."""
        return self.uy[..., : -self.y.shape[2]]

    @property
    def inside(self) -> np.ndarray:
        """1 within a piece, and 0 past its end."""
        return self.u[..., -1:]

    @property
    def size(self) -> int:
        return int(self.lengths.sum())


def pieces_of(y: np.ndarray, u: np.ndarray, steps: np.ndarray) -> Pieces:
    """The rows at the marked steps. A stretch much longer than the typical one is cut, so that little is padding."""
    if not len(stretches(steps)):
        raise Invalid(f"part of the data has no unbroken stretch of {SHORTEST} steps. Record longer stretches.")
    typical = typical_length(steps)
    starts, ends = [], []
    for start, end in stretches(steps, max(SHORTEST, typical // 16)):
        cuts = np.linspace(start, end, max(round((end - start) / typical), 1) + 1).astype(int)
        starts += list(cuts[:-1])
        ends += list(cuts[1:])
    lengths = np.subtract(ends, starts)
    offsets = np.arange(lengths.max() + -lengths.max() % STRIDE)[:, None]
    rows = np.minimum(offsets + starts, len(y) - 1)
    padding = np.nonzero(offsets >= lengths)
    uy = np.column_stack([u, np.ones(len(u)), y]).take(rows, axis=0)
    uy[padding] = 0
    return Pieces(uy, uy[..., -y.shape[1] :].copy(), lengths, padding)


def flat(signal: np.ndarray) -> np.ndarray:
    """A row for each step of each piece."""
    return signal.reshape(-1, signal.shape[-1])


def times(M: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """M times the signal, at each step of each piece."""
    return (flat(signal) @ np.ascontiguousarray(M.T)).reshape(*signal.shape[:-1], len(M))


def propagate(F: np.ndarray, G: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x[k+1] = F x[k] + G w[k] from x[0] = 0.

    One product takes a stride of steps, and the states between strides obey the same law with a power of F.
    """
    steps, pieces, m = w.shape
    n = len(F)
    leaps = powers(F, STRIDE + 1)
    # What each input of a stride adds to each of its states, and to the first state of the next.
    pulses = np.concatenate([np.zeros((1, n, m)), leaps[:-1] @ G])[_LAGS].transpose(0, 3, 1, 2).reshape(STRIDE * m, -1)
    strides = -(-steps // STRIDE)
    rows = in_strides(w, STRIDE).reshape(strides * pieces, -1)
    x = rows @ pulses[:, :-n]
    if strides > 1:
        firsts = (rows @ pulses[:, -n:]).reshape(strides, pieces, n)
        if np.abs(leaps[-1]).max() > FORGOTTEN:
            x += flat(propagate(leaps[-1], np.eye(n), firsts)) @ flat(leaps[:-1]).T
        else:
            x[pieces:] += flat(firsts[:-1]) @ flat(leaps[:-1]).T
    return x.reshape(strides, pieces, STRIDE, n).swapaxes(1, 2).reshape(-1, pieces, n)[:steps]


def in_strides(signal: np.ndarray, length: int) -> np.ndarray:
    """The signal by stride, piece, step within the stride and column, with zeros to fill the last stride."""
    if len(signal) % length:
        signal = np.concatenate([signal, np.zeros((-len(signal) % length, *signal.shape[1:]))])
    return signal.reshape(-1, length, *signal.shape[1:]).swapaxes(1, 2)


def powers(F: np.ndarray, count: int) -> np.ndarray:
    """I, F, F F and so on."""
    n = len(F)
    found = np.eye(count * n, n)  # one below the other
    done = n
    while done < len(found) and np.vdot(F, F) > FORGOTTEN**2:
        np.dot(found[: min(done, len(found) - done)], F, out=found[done : 2 * done])
        done *= 2
        F = F @ F
    return found.reshape(count, n, n)
