"""Reads the metrics from their totals, for one run or for many at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..plan import MARGINS, STEPS, Breach, Meter, MeterReading, Obstacle
from .metric_kernels import RISE_FROM, RISE_TO
from .metric_layout import MetricLayout

_READ = ("ticks", "below", "above", "largest", "latest", "total", "lost", "span", "furthest", "wrapped", "band_is_cut")

_Words = dict[str, np.ndarray]  # by name, each with a row for each run and a column for each element


class Scores(NamedTuple):
    """The metrics of some runs. Each array has a row for each run and a column for each metric.

    A value that is not `measured` is NaN, and so is a bound that is not given. `obstacles` are those of `Obstacle`.
    A margin is never measured here: put its value into `values` before asking what `holds`.
    """

    values: np.ndarray
    measured: np.ndarray
    obstacles: np.ndarray
    below: np.ndarray
    above: np.ndarray

    @property
    def holds(self) -> np.ndarray:
        """Whether each value is within its bounds, as `Metric.holds` says of one."""
        is_below = np.isnan(self.below) | (self.values < self.below)
        is_above = np.isnan(self.above) | (self.values > self.above)
        return is_below & is_above


class Scorer:
    """Turns the words at `addresses`, as runs have left them, into their scores."""

    def __init__(self, layouts: Sequence[MetricLayout]) -> None:
        self._layouts = layouts
        self._columns: list[dict[str, slice]] = []
        addresses = list[int]()
        for layout in layouts:
            columns = {}
            for name in filter(layout.addresses.__contains__, _READ):
                columns[name] = slice(len(addresses), len(addresses) + len(layout.addresses[name]))
                addresses += layout.addresses[name]
            self._columns.append(columns)
        self.addresses = np.array(addresses, dtype=np.intp)

    @np.errstate(all="ignore")
    def scores(self, words: np.ndarray) -> Scores:
        """The scores of runs, from a row of words for each."""
        shape = len(words), len(self._layouts)
        values, below, above = np.empty((3, *shape))
        measured = np.empty(shape, dtype=bool)
        obstacles = np.empty(shape, dtype=np.int8)
        for index, (layout, columns) in enumerate(zip(self._layouts, self._columns, strict=True)):
            own = {name: words[:, at] for name, at in columns.items()}
            kind = layout.metric.kind
            values[:, index], exists = _value(kind, own, layout.rate)
            measured[:, index] = exists & (own["ticks"][:, 0] > 0)
            obstacles[:, index] = _obstacle(kind, own)
            below[:, index] = own["below"][:, 0]
            above[:, index] = own["above"][:, 0]
        measured &= obstacles == 0
        values[~measured] = math.nan
        return Scores(values, measured, obstacles, below, above)


def read_meters(meters: Sequence[Meter], layouts: Sequence[MetricLayout], memory: np.ndarray) -> None:
    """Bring the meters of one run up to date with its memory."""
    if not meters:
        return
    scorer = Scorer(layouts)
    scores = scorer.scores(memory[None, scorer.addresses])
    found = zip(*(each[0].tolist() for each in (scores.values, scores.measured, scores.obstacles)), strict=True)
    for meter, layout, (value, measured, obstacle) in zip(meters, layouts, found, strict=True):
        ticks = int(memory[layout.addresses["ticks"].start])
        breach = _crossing(layout, memory) or Breach(int(memory[layout.addresses["last"].start]))
        meter.reading = MeterReading(ticks, value if measured else None, Obstacle(obstacle), breach)


def _value(kind: str, words: _Words, rate: float) -> tuple[np.ndarray | float, np.ndarray | bool]:
    """A metric's value in each run, and whether it has one there."""
    ticks = words["ticks"][:, 0]
    if kind in MARGINS:
        return math.nan, False
    if kind == "final":
        return words["latest"][:, 0], True
    if "total" in words:
        return _mean(kind, words["total"], words["lost"], ticks), True
    largest = words["largest"].max(axis=1)
    match kind:
        case "min":
            return -largest, True
        case "settling_time":
            return np.maximum(largest, 0) / rate, largest < ticks
        case "overshoot":
            return np.maximum(largest, 0), np.isfinite(words["span"][:, 0])
        case "rise_time":
            return largest / rate, words["furthest"][:, 0] >= RISE_TO
        case _:
            return largest, True


def _mean(kind: str, totals: np.ndarray, lost: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    sums = np.where(np.isfinite(totals), totals + lost, totals)
    total = sums.cumsum(axis=1)[:, -1]  # the order of NumPy's `sum` would depend on how the words are laid out
    mean = total / (2 if kind == "cost" else totals.shape[1]) / ticks
    return np.sqrt(mean) if kind == "rms" else mean


def _obstacle(kind: str, words: _Words) -> np.ndarray | int:
    if kind == "settling_time":
        return np.where(words["band_is_cut"].any(axis=1), Obstacle.WRAPS.value, Obstacle.NONE.value)
    if kind in STEPS:
        not_begun = np.isfinite(words["span"]) & (words["furthest"] < RISE_FROM)
        otherwise = np.where(not_begun, Obstacle.NOT_BEGUN.value, Obstacle.NONE.value)
        return np.where(words["wrapped"], Obstacle.WRAPS.value, otherwise)[:, 0]
    return Obstacle.NONE.value


def _crossing(layout: MetricLayout, memory: np.ndarray) -> Breach | None:
    """The first tick at which an element reached the limit, and the first such element."""
    at = layout.addresses
    if "crossing" not in at:
        return None
    limit = memory[at["limit"].start]
    elements = enumerate(zip(at["largest"], at["crossing"], strict=True))
    crossed = (Breach(int(memory[tick]), element) for element, (largest, tick) in elements if memory[largest] >= limit)
    return min(crossed, default=None) if limit < math.inf else None
