"""Finds the sample time and the gaps from a column of time stamps."""

from __future__ import annotations

import numpy as np

from ...runtime.errors import Invalid

CLOCK_ERROR = 1e-4  # what a crystal may be out by
_RESAMPLE = "Resample the data at one steady rate, or write the times at which the samples were really taken."


def find_period(times: np.ndarray) -> tuple[float, np.ndarray]:
    """The period, and the rows that do not follow the row before by one period. `times` never decreases."""
    steps = np.diff(times)
    if len(steps) < 2 or not np.median(steps) > 0:
        found = "most time stamps repeat the one before" if len(steps) > 1 else "there are fewer than 3 samples"
        raise Invalid(f"{found}, so the sample time is unknown. Record more samples, with finer stamps.")
    usual = steps[steps < 1.75 * np.median(steps)].mean()
    short = steps < 0.5 * usual
    long = steps > 1.5 * usual
    spread = f"the time steps run from {steps.min():.3g} s to {steps.max():.3g} s"

    period, error, offsets = _line(times, np.empty(0, dtype=int))
    steady = np.ptp(offsets) < 3 * period
    if steady and short.mean() > 0.01 and steps.min() > 0:  # late stamps, which the early ones after them make up for
        return _rounded(period, error), np.empty(0, dtype=int)
    # A stamp that is too coarse for the rate skips as regularly as a logger that drops every nth sample.
    if short.mean() > 0.01 or long.mean() > 0.1 or (steady and long.sum() > 10 * (1 + short.sum())):
        raise Invalid(f"{spread}, and too many are odd to tell lost samples from a poor clock. {_RESAMPLE}")

    gaps = np.flatnonzero(short | long) + 1
    even = steps[~(short | long)]
    period, error, _ = _line(times, gaps)
    paces = np.array([part.mean() for part in np.array_split(even, max(1, min(20, len(even) // 100)))])
    if np.abs(paces / period - 1).max() > 0.03:
        raise Invalid(f"the sample time drifts between {paces.min():.3g} s and {paces.max():.3g} s. {_RESAMPLE}")
    return _rounded(period, error), gaps


def count_period(ticks: np.ndarray, rate: float) -> tuple[float, np.ndarray]:
    """The period and the gaps of samples whose ticks are known, so that none is mistaken, however many are missing."""
    if len(ticks) < 3:
        raise Invalid("fewer than 3 rows hold a new sample of the whole state. Record more, or check the sensors.")
    steps = np.diff(ticks)
    lengths, counts = np.unique(steps, return_counts=True)
    usual = lengths[counts.argmax()]
    return float(usual / rate), np.flatnonzero(steps != usual) + 1


def _line(times: np.ndarray, gaps: np.ndarray) -> tuple[float, float, np.ndarray]:
    """The slope that the runs between gaps share, how far it may be out, and each stamp's distance from its line."""
    run = np.searchsorted(gaps, np.arange(len(times)), side="right")
    index, elapsed = (
        values - (np.bincount(run, values) / np.bincount(run))[run]
        for values in (np.arange(len(times), dtype=float), times - times[0])
    )
    slope = index @ elapsed / (index @ index)
    offsets = elapsed - slope * index
    # As if jitter added up, which it does in a loop that sleeps for a period.
    return float(slope), float(min(offsets.std() / index.std(), 0.005 * slope)), offsets


def _rounded(period: float, error: float) -> float:
    """The roundest rate or period that the stamps allow, since a graph must run at the model's very rate."""
    for digits in range(12):
        for near in (1 / float(f"{1 / period:.{digits}e}"), float(f"{period:.{digits}e}")):
            if abs(near - period) <= max(3 * error, CLOCK_ERROR * period if digits < 3 else 0):
                return near
    return period
