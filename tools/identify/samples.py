"""The data and the models in the fit's scaled units, and the stretches of data that belong to one module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SHORTEST = 8  # steps: a shorter stretch is all edge


class Samples:
    """A row per step from one sample to the next: [x[k+1] - x[k], x[k], u[k], 1].

    Each column is centred and scaled, so that no result depends on the units. `whole` is false across a gap.
    """

    def __init__(self, x: np.ndarray, u: np.ndarray, gaps: Sequence[int], names: Sequence[str]) -> None:
        self.n = x.shape[1]
        self.m = u.shape[1]
        self.names = list(names)
        both = np.hstack([x, u])
        self.centre = both.mean(axis=0)
        self.scale = np.where(np.ptp(both, axis=0) > 0, both.std(axis=0), 1.0)
        both = (both - self.centre) / self.scale
        self.rows = np.hstack([np.diff(both[:, : self.n], axis=0), both[:-1], np.ones((len(both) - 1, 1))])
        self.whole = np.ones(len(self.rows), dtype=bool)
        self.whole[np.asarray(gaps, dtype=int) - 1] = False

    def steps_of(self, members: np.ndarray) -> np.ndarray:
        """The steps that begin and end on samples marked in `members`."""
        return members[:-1] & members[1:] & self.whole

    def in_units(self, W: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A, B and c, from the W for which a row's first n columns are W times the rest."""
        n = self.n
        slopes = W[:, :-1] * self.scale[:n, None] / self.scale
        return np.eye(n) + slopes[:, :n], slopes[:, n:], W[:, -1] * self.scale[:n] - slopes @ self.centre

    def covariance_in_units(self, covariance: np.ndarray) -> np.ndarray:
        return (covariance + covariance.T) / 2 * np.outer(self.scale[: self.n], self.scale[: self.n])


class Fit(NamedTuple):
    """One module, in the scaled units of `Samples`."""

    W: np.ndarray  # [A - I, B, c]
    Q: np.ndarray
    R: np.ndarray
    information: np.ndarray  # the inverse covariance of W's elements, taken by rows


def stretches(steps: np.ndarray, shortest: int = SHORTEST) -> np.ndarray:
    """The start and end of each unbroken run of marked steps."""
    runs = np.flatnonzero(np.diff(steps, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] >= shortest]


def typical_length(steps: np.ndarray) -> int:
    """The length of the stretch that a typical marked step is in."""
    lengths = np.sort(np.diff(stretches(steps)).ravel())
    return int(lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])


def window_starts(steps: np.ndarray, length: int, hop: int) -> np.ndarray:
    """Where windows start that lie wholly within marked steps."""
    starts = [np.arange(start, end - length + 1, hop) for start, end in stretches(steps, length)]
    return np.concatenate([np.empty(0, dtype=int), *starts])


def hann(length: int) -> np.ndarray:
    """A Hann window that sums to 1 and has no zeros at its ends."""
    weights = np.hanning(length + 2)[1:-1]
    return weights / weights.sum()


def smoothed(rows: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """The mean of the rows under a Hann window at each start. A linear model holds for these as for the rows."""
    total = np.zeros((len(starts), rows.shape[1]))
    for offset, weight in enumerate(hann(length)):
        total += weight * rows[starts + offset]
    return total


def state_matrix(W: np.ndarray) -> np.ndarray:
    """A, from W = [A - I, B, c]."""
    return np.eye(len(W)) + W[:, : len(W)]


def to_residual(W: np.ndarray) -> np.ndarray:
    """The matrix that turns a row into its prediction error."""
    return np.hstack([np.eye(len(W)), -W])
