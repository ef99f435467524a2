"""Brings columns that were sampled at different times to those of the slowest state."""

from __future__ import annotations

import numpy as np

from ...runtime.csv import hold_gaps, interpolate_gaps
from .held import new_samples


def sampled_state(times: np.ndarray, x: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `usable` rows in which the slowest state is new, and the whole state at their times. NaN is no sample."""
    own = list[np.ndarray]()
    for column in x.T:
        rows = usable[~np.isnan(column[usable])]
        own.append(rows[new_samples(column[rows])])
    kept = min(own, key=len)
    if not len(kept):
        return kept, x[kept]
    kept = kept[(kept >= max(rows[0] for rows in own)) & (kept <= min(rows[-1] for rows in own))]
    state = np.empty((len(kept), len(own)))
    for i, rows in enumerate(own):
        column = np.full(len(x), np.nan)
        column[rows] = x[rows, i]
        state[:, i] = interpolate_gaps(times, column)[kept]
    return kept, state


def mean_inputs(times: np.ndarray, u: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each input from one kept row to the next. Where the state is sampled more slowly, it acts through its mean."""
    u = np.column_stack([hold_gaps(column) for column in u.T])
    lasting = np.diff(times, append=times[-1])[:, None]
    # Summed as departures from the first value, an input that does not change keeps every digit.
    first = u[kept]
    departure = u[kept[0] :] - np.repeat(first, np.diff(kept, append=len(u)), axis=0)
    total = np.add.reduceat(departure * lasting[kept[0] :], kept - kept[0])
    span = np.add.reduceat(lasting, kept)
    return first + total / np.where(span > 0, span, 1)
