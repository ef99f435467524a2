"""Metrics, and the running totals that compute them in flat memory."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..netlist import Source
from ..signal import Signal

KINDS = ("peak", "mean", "mean_square", "final", "cost", "settling_time")


class Probe(NamedTuple):
    """A signal that is recorded every tick, in these columns of each row."""

    label: str
    source: Source
    signal: Signal
    columns: slice


@dataclass(frozen=True)
class Metric:
    """A number to measure over a window of a run, and its bounds. It is shown in `unit`, which is `scale` in SI."""

    name: str
    kind: str
    probes: tuple[Probe, ...]
    start: float
    end: float
    below: float | None
    above: float | None
    unit: str
    scale: float
    weights: tuple[np.ndarray, ...] = ()  # of a cost, one per probe
    target: np.ndarray | float = 0.0
    within: np.ndarray | float = 0.0

    def holds(self, value: float | None) -> bool:
        """Whether a value is within the bounds. A bound on something that could not be measured is broken."""
        if value is None:
            return self.below is None and self.above is None
        return (self.below is None or value < self.below) and (self.above is None or value > self.above)

    def is_revised_in(self, other: Metric) -> bool:
        """Whether the other is of the same kind, with another target, band or weights."""
        mine = (self.target, self.within, *self.weights)
        theirs = (other.target, other.within, *other.weights)
        return self.kind == other.kind and not all(map(np.array_equal, mine, theirs))


def first_tick(time: float, rate: float) -> float:
    """The first tick at or after a time, whichever way that time was rounded."""
    return math.ceil(time * rate - 1e-6) if abs(time * rate) < math.inf else math.inf


class Breach(NamedTuple):
    """When a bound broke. `element` is the one that broke it, where one alone did."""

    tick: int
    element: int | None = None


class Meter:
    """A metric's running total. Its window and bounds are those at the start, and the rest may be revised."""

    def __init__(self, metric: Metric, rate: float) -> None:
        self.metric = metric
        self.rate = rate
        self.first = first_tick(metric.start, rate)
        self.end = first_tick(metric.end, rate)
        self.ticks = 0
        self.total = 0.0  # for a settling time, the ticks up to the last one outside the band
        self._last = 0  # the last tick that was measured
        self._crossing: Breach | None = None
        self._revised_at: list[int] = []
        self._versions = [metric]

    def revise(self, tick: int, metric: Metric) -> None:
        """Measure against this one's target, band and weights from a tick on, which may be ahead of the rows."""
        if self._versions[-1].is_revised_in(metric):
            self._revised_at.append(tick)
            self._versions.append(metric)

    def in_force(self, tick: int) -> Metric:
        """The revision of the metric that applies at a tick."""
        return self._versions[bisect_right(self._revised_at, tick)]

    def write(self, tick: int, rows: np.ndarray) -> None:
        later = self._revised_at[bisect_right(self._revised_at, tick) :]
        cuts = [at - tick for at in later if at < tick + len(rows)]
        for start, stop in pairwise([0, *cuts, len(rows)]):
            self._add(tick + start, rows[start:stop], self.in_force(tick + start))

    def _add(self, tick: int, rows: np.ndarray, version: Metric) -> None:
        skipped = int(min(max(self.first - tick, 0), len(rows)))
        rows = rows[skipped : int(min(max(self.end - tick, 0), len(rows)))]
        if not len(rows):
            return
        metric = self.metric
        tick += skipped
        below = math.inf if metric.below is None or self._crossing else metric.below
        x = rows[:, metric.probes[0].columns]
        with np.errstate(over="ignore", invalid="ignore"):
            match metric.kind:
                case "peak":
                    self.total = max(self.total, np.abs(x).max())
                    if self.total >= below:
                        self._note_crossing(tick, np.abs(x) >= below)
                case "mean":
                    self.total += x.sum() / x.shape[1]
                case "mean_square":
                    self.total += np.einsum("ti,ti->", x, x) / x.shape[1]
                case "final":
                    self.total = x[-1, 0]
                case "cost":
                    for probe, weight in zip(metric.probes, version.weights, strict=True):
                        x = rows[:, probe.columns]
                        self.total += 0.5 * np.einsum("ti,ti->", x @ weight, x)
                case _:
                    self._add_settling(tick, np.abs(x - version.target) > version.within, below)
        self.ticks += len(rows)
        self._last = tick + len(rows) - 1

    def _add_settling(self, tick: int, away: np.ndarray, below: float) -> None:
        outside = np.flatnonzero(away.any(axis=1))
        if len(outside):
            self.total = self.ticks + outside[-1] + 1
        if self.total / self.rate >= below:
            late = (self.ticks + 1 + np.arange(len(away))) / self.rate >= below
            self._note_crossing(tick, away & late[:, None])

    def _note_crossing(self, tick: int, beyond: np.ndarray) -> None:
        if beyond.any():
            row, element = divmod(int(beyond.argmax()), beyond.shape[1])
            self._crossing = Breach(tick + row, element)

    @property
    def breach(self) -> Breach | None:
        """The first tick that put a peak or a settling time over its bound. Any other breaks as its window ends."""
        if not self.ticks or self.metric.holds(self.value):
            return None
        return self._crossing or Breach(self._last)

    @property
    def value(self) -> float | None:
        """The value so far; None if the run has not reached the window, or the signal has not settled."""
        if not self.ticks:
            return None
        if self.metric.kind == "settling_time":
            return float(self.total / self.rate) if self.total < self.ticks else None
        return float(self.total if self.metric.kind in ("peak", "final") else self.total / self.ticks)
