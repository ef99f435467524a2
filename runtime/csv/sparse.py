"""Columns that are each sampled at their own times, and are NaN in the other rows."""

from __future__ import annotations

import numpy as np


def last_sampled(sampled: np.ndarray) -> np.ndarray:
    """For each row, the index of the latest sampled row up to it. Rows before the first sample take that one."""
    return np.maximum.accumulate(np.where(sampled, np.arange(len(sampled)), sampled.argmax()))


def hold_gaps(column: np.ndarray) -> np.ndarray:
    """Fill a column's gaps by holding each sample until the next."""
    return column[last_sampled(~np.isnan(column))]


def interpolate_gaps(times: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Fill a column's gaps with a line between its own samples, and hold it beyond its ends."""
    sampled = ~np.isnan(column)
    # Neighbours are found by row and not by time, so that two samples at one time stay a jump.
    before = last_sampled(sampled)
    after = len(column) - 1 - last_sampled(sampled[::-1])[::-1]
    span = times[after] - times[before]
    share = np.divide(times - times[before], span, out=np.zeros(len(span)), where=span > 0)
    return column[before] + share * (column[after] - column[before])
