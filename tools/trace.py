"""A thinned copy of a run's key signals, of fixed size however long the run, in which spikes survive."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..runtime.plan import LEVELS, Metric, Plan, Probe
from ..runtime.record import column_names
from ..runtime.units import show_unit

BUCKETS = 8192
MOST_SIGNALS = 12
MOST_ELEMENTS = 8  # of each signal


class Curve(NamedTuple):
    """One element, in `unit`: the least, mean and greatest value in each bucket of ticks."""

    name: str
    signal: str
    unit: str
    low: np.ndarray
    mean: np.ndarray
    high: np.ndarray
    metric: Metric | None  # one that is in the same unit, so that its bounds can be drawn


class Buckets:
    """Joins the values in each `span` of ticks, and doubles the span whenever the buckets run out.

    The doubling is prepared a little at each write, so that no write holds up a real-time loop.
    """

    def __init__(self, width: int, capacity: int, join: np.ufunc) -> None:
        self.ticks = 0
        self.span = 1
        self.join = join
        self._held, self._next = np.full((2, capacity, width), np.nan)
        self._paired = 0  # how many of `_next` are ready

    @property
    def filled(self) -> np.ndarray:
        """A row for each bucket. It is NaN where no tick was written."""
        return self._held[: -(-self.ticks // self.span)]

    def edges(self) -> np.ndarray:
        """The first tick of each bucket, and then the end of the last."""
        return np.append(np.arange(0, self.ticks, self.span), self.ticks)

    def write(self, tick: int, values: np.ndarray) -> None:
        """Add `values`, which has a column for each tick from `tick` on."""
        end = tick + values.shape[1]
        capacity = len(self._held)
        while end > capacity * self.span:
            self._pair(len(self.filled))
            self._held, self._next = self._next, self._held
            self._paired = 0
            self.span *= 2
        first = tick // self.span
        used = len(self.filled)
        starts = np.maximum(np.arange(first * self.span, end, self.span) - tick, 0)
        joined = self.join.reduceat(values, starts, axis=1).T
        if first < used:
            self.join(joined[0], self._held[first], out=joined[0])
        self._held[used:first] = np.nan
        self._held[first : first + len(joined)] = joined
        self.ticks = end
        self._pair(2 * (end // self.span) - capacity)

    def in_pairs(self, buckets: np.ndarray) -> np.ndarray:
        """Join each two neighbouring buckets into one."""
        pairs = buckets[::2].copy()
        odd = buckets[1::2]
        self.join(pairs[: len(odd)], odd, out=pairs[: len(odd)])
        return pairs

    def _pair(self, until: int) -> None:
        """Prepare the next doubling for the buckets before `until`."""
        part = self._held[2 * self._paired : max(until, 0)]
        if len(part):
            pairs = self.in_pairs(part)
            self._next[self._paired : self._paired + len(pairs)] = pairs
            self._paired += len(pairs)


class Trace:
    """A sink that thins the metrics' signals, then the logged ones. `left_out` counts elements that had no room.

    The plan must be `watching_metrics`.
    """

    def __init__(self, plan: Plan) -> None:
        self.rate = plan.rate
        watched = {probe.label: probe for probe in plan.probes}
        judged = [(watched[metric.probes[0].label], metric) for metric in plan.metrics]
        self._chosen: dict[str, tuple[Probe, int, Metric | None]] = {}
        names = set[str]()
        for index, (probe, metric) in enumerate([*judged, *((probe, None) for probe in plan.log)]):
            comparable = metric if metric and metric.kind in LEVELS else None
            for element, name in enumerate(column_names(probe)):
                names.add(name)
                has_metric = name in self._chosen and self._chosen[name][2]
                if index < MOST_SIGNALS and element < MOST_ELEMENTS and not has_metric:
                    self._chosen[name] = probe, element, comparable
        self.left_out = len(names) - len(self._chosen)
        self._columns = [probe.columns.start + element for probe, element, _ in self._chosen.values()]
        self._buckets = [Buckets(len(self._columns), BUCKETS, join) for join in (np.fmin, np.add, np.fmax)]

    def write(self, tick: int, rows: np.ndarray) -> None:
        values = np.ascontiguousarray(rows.T[self._columns])
        with np.errstate(over="ignore", invalid="ignore"):
            for buckets in self._buckets:
                buckets.write(tick, values)

    def times(self) -> np.ndarray:
        """When each bucket starts."""
        return self._buckets[0].edges()[:-1] / self.rate

    def curves(self) -> list[Curve]:
        counts = np.diff(self._buckets[0].edges())
        # A target is shown in the same unit as the signal that follows it: degrees, say, if a metric is in degrees.
        chosen = self._chosen.values()
        shown_as = {probe.signal.element_units[element]: metric for probe, element, metric in chosen if metric}
        curves = []
        for row, (name, (probe, element, metric)) in enumerate(self._chosen.items()):
            unit = probe.signal.element_units[element]
            si = show_unit(unit) if unit and any(unit) else ""
            like = metric or (shown_as.get(unit) if si else None)
            text, scale = (like.unit, like.scale) if like and like.unit else (si, 1)
            with np.errstate(over="ignore", invalid="ignore"):
                low, total, high = (np.nan_to_num(buckets.filled[:, row] / scale) for buckets in self._buckets)
            curves.append(Curve(name, probe.label, text, low, np.clip(total / counts, low, high), high, metric))
        return curves
