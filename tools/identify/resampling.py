"""Finds the rows in which each column holds a new sample, and brings all to the times of the slowest state."""

from __future__ import annotations

import numpy as np

from ...runtime.csv import hold_gaps, interpolate_gaps

FEWEST_CHANGES = 20  # to tell anything from
PERIODIC = 0.9  # the share of a held column's changes that come after a whole number of its periods
MOST_REPEATS = 0.03  # the share of samples that may repeat for no known reason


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


def new_samples(column: np.ndarray) -> np.ndarray:
    """The rows with a new sample. A value that repeats because the sensor is coarse, or at rest, counts as new."""
    changes = np.flatnonzero(np.diff(column)) + 1
    waits = np.diff(changes)
    sizes = np.abs(column[changes] - column[changes - 1])
    # Steps of one size are those of a switch, or of a slow encoder.
    if len(waits) < FEWEST_CHANGES or sizes.min() == sizes.max():
        return np.arange(len(column))
    for period in _common(waits):
        if np.mean(waits % period == 0) >= PERIODIC:
            return _periodic_rows(changes, period, len(column))
    return changes if _repeats_unduly(column, changes, sizes) else np.arange(len(column))


def _common(waits: np.ndarray) -> list[int]:
    """The waits of more than one row that are frequent enough to be the period, longest first."""
    lengths, counts = np.unique(waits, return_counts=True)
    return lengths[(lengths > 1) & (counts > 0.1 * len(waits))][::-1].tolist()


def _periodic_rows(changes: np.ndarray, period: int, rows: int) -> np.ndarray:
    """Each change, and each whole period after it in which the new sample equals the old."""
    marks = np.concatenate([[changes[0] % period], changes, [rows]])
    counts = np.rint(np.diff(marks) / period).astype(int)
    counts[1:] = np.maximum(counts[1:], 1)
    since = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.repeat(marks[:-1], counts) + period * since


def _repeats_unduly(column: np.ndarray, changes: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether values repeat more often than rounding explains, as when a sensor and its logger have their own clocks.

    Rounding makes a change of nothing about as common as one of the smallest step. A speed may be 0 for longer.
    """
    repeated = (np.diff(changes) > 1) & (column[changes[:-1]] != 0)
    return bool(repeated.mean() > MOST_REPEATS + 2 * np.mean(sizes < 1.5 * sizes.min()))
