"""What a run knows of each of its metrics: the revisions, and the latest reading of the engine's totals."""

from __future__ import annotations

import math
from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple

from .metrics import Metric, Obstacle


def first_tick(time: float, rate: float) -> float:
    """The first tick at or after a time, whichever way that time was rounded."""
    return math.ceil(time * rate - 1e-6) if abs(time * rate) < math.inf else math.inf


class Breach(NamedTuple):
    """When a bound broke. `element` is the one that broke it, where one alone did."""

    tick: int
    element: int | None = None


class MeterReading(NamedTuple):
    """What the totals say after this many `ticks` of the window. `breach` counts only if the value breaks a bound."""

    ticks: int = 0
    value: float | None = None
    obstacle: Obstacle = Obstacle.NONE
    breach: Breach | None = None


class Meter:
    """A metric in one run. Its window and bounds are those at the start, and the rest may be revised."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.reading = MeterReading()
        self.revised_at: list[int] = []
        self._versions = [metric]

    def revise(self, tick: int, metric: Metric) -> None:
        """Note that this one's target, band, weights and margin apply from a tick on."""
        if self._versions[-1].is_revised_in(metric):
            self.revised_at.append(tick)
            self._versions.append(metric)
            self.metric = replace(self.metric, margin=metric.margin)

    def in_force(self, tick: int) -> Metric:
        """The revision of the metric that applies at a tick."""
        return self._versions[bisect_right(self.revised_at, tick)]

    @property
    def ticks(self) -> int:
        """How many ticks have been measured."""
        return self.reading.ticks

    @property
    def breach(self) -> Breach | None:
        """The first tick that put an extreme, an overshoot or a settling time past its bound.

        A margin breaks when it is last revised, and any other metric as its window ends.
        """
        if not self.ticks or self.metric.holds(self.value):
            return None
        return Breach(max(self.revised_at, default=0)) if self.metric.loop else self.reading.breach

    @property
    def value(self) -> float | None:
        """The value so far; None if the run has not reached the window, or the signal has not settled or risen."""
        return self.metric.margin.value if self.metric.margin else self.reading.value

    @property
    def score(self) -> tuple[Metric, float | None]:
        """The metric with its `obstacle`, and its value."""
        obstacle = self.reading.obstacle
        return replace(self.metric, obstacle=self.metric.explain(obstacle)) if obstacle else self.metric, self.value
