"""Where a metric keeps its totals and its numbers, and the calls of its kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..plan import STEPS, Metric, first_tick
from .compiler.kernel import Kernel
from .metric_kernels import FIRST_VALUES, KERNELS, WINDOW, cost

Row = tuple[int, ...]

# A change of params reaches these in mid-run. The window and the bounds stay as they were at the start.
_REVISED = ("target", "within", "initial", "weights")


class MetricLayout:
    """The `addresses` of a metric's words by name: one that its elements share, or a run of them in their order."""

    def __init__(self, metric: Metric, rate: float) -> None:
        self.metric = metric
        self.rate = rate
        self.addresses: dict[str, range] = {}
        self._sizes = [probe.signal.size for probe in metric.probes]
        self._first = self._values(metric)

    def lay(self, allocate: Callable[[int], range], revised: bool) -> None:
        """Give addresses to the words that a change of params revises, or to the others."""
        for name, values in self._first.items():
            if (name in _REVISED) == revised:
                self.addresses[name] = allocate(len(values))

    def words(self, metric: Metric, only_revised: bool = False) -> tuple[list[int], list[float]]:
        """The addresses of the words, and their values before tick 0, for this metric with any other numbers."""
        values = self._first if metric is self.metric else self._values(metric)
        names = [name for name in values if name in _REVISED or not only_revised]
        return [at for name in names for at in self.addresses[name]], [each for name in names for each in values[name]]

    def window_row(self, tick: int) -> Row:
        """The addresses that `WINDOW` takes, given that of the tick."""
        return tuple(tick if slot.name == "tick" else self.addresses[slot.name][0] for slot in WINDOW.slots)

    def gathers(self, x: Sequence[int]) -> list[Row]:
        """The copies that bring a cost's elements side by side, from their addresses `x`."""
        return list(zip(self.addresses.get("vector", ()), x, strict=False))

    def calls(self, x: Sequence[int]) -> Iterator[tuple[Kernel, list[Row]]]:
        """Each kernel, with the addresses that it takes for each element."""
        addresses = {**self.addresses, "x": x}
        if self.metric.kind == "cost":
            yield from self._cost_calls(addresses)
        for kernel in KERNELS.get(self.metric.kind, ()):
            columns = [addresses[slot.name] for slot in kernel.slots]
            yield kernel, [tuple(column[element % len(column)] for column in columns) for element in range(len(x))]

    def _cost_calls(self, addresses: dict[str, Sequence[int]]) -> Iterator[tuple[Kernel, list[Row]]]:
        """The calls for the state, and then for the input."""
        own = list(zip(addresses["total"], addresses["lost"], addresses["x"], strict=True))
        weights = addresses["weights"][0]
        start = 0
        for size in self._sizes:
            vector = addresses["vector"][start]
            yield cost(size), [(*own[start + row], weights + row * size, vector) for row in range(size)]
            weights += size * size
            start += size

    def _values(self, metric: Metric) -> dict[str, list[float]]:
        kernels = (cost(1),) if metric.kind == "cost" else KERNELS.get(metric.kind, ())
        written = (slot.name for kernel in kernels for slot in kernel.slots if slot.writable)
        size = sum(self._sizes)
        shared = {slot.name: FIRST_VALUES[slot.name] for slot in WINDOW.slots if slot.writable}
        shared |= {
            "first": first_tick(metric.start, self.rate),
            "end": first_tick(metric.end, self.rate),
            "below": _or_nan(metric.below),
            "above": _or_nan(metric.above),
            "limit": self._limit(metric),
        }
        if metric.kind in STEPS:
            shared |= {"initial": _or_nan(metric.initial), "is_relative": metric.is_relative}
        values = {name: [float(value)] for name, value in shared.items()}
        values |= {name: [FIRST_VALUES[name]] * size for name in written}
        if "wrapped" in values:
            band = {"target": metric.target, "within": metric.within, "is_angle": metric.angles}
            values |= {name: _flat(each) for name, each in band.items()}
        if metric.kind == "cost":
            values["weights"] = [each for matrix in metric.weights for each in _flat(matrix)]
            values["vector"] = [0.0] * size
        return values

    def _limit(self, metric: Metric) -> float:
        """The value of the kernel's `largest` that breaks the bound."""
        if metric.kind == "min":
            return math.inf if metric.above is None else -metric.above
        if metric.below is None:
            return math.inf
        return first_tick(metric.below, self.rate) if metric.kind == "settling_time" else metric.below


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


def _flat(values: Any) -> list[float]:
    return np.asarray(values, dtype=float).ravel().tolist()
