"""The values that a search may give its params, laid over a unit cube for the optimiser."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...runtime.document import Node
from ...runtime.plan import Tunable
from ..printing import as_written

# A number for each dimension: the value in the unit of its range, or the index of a choice.
Candidate = tuple[float, ...]

RESOLUTION = 2e-4  # values are rounded to no more than this share of their dimension
OVERHANG = 0.02  # this share of a dimension, at each side, stands for the very end of its range


@dataclass(frozen=True)
class Dimension:
    """One thing to choose: a param, or one element of a list. `own` is its value before the search."""

    param: str
    element: int | None
    tunable: Tunable
    own: Node
    start: float
    whole: bool = False
    small: float = math.inf  # a size that has to be told from its neighbours, however wide the range

    @property
    def name(self) -> str:
        return self.param if self.element is None else f"{self.param}.{self.element}"

    @cached_property
    def ends(self) -> tuple[float, float]:
        if self.tunable.choices:
            return 0, len(self.tunable.choices) - 1
        low, high = (self.tunable.in_unit(end) for end in (self.tunable.low, self.tunable.high))
        return (math.ceil(low), math.floor(high)) if self.whole else (low, high)

    @property
    def extremes(self) -> Sequence[float]:
        """The ends of the range, or else every choice."""
        return range(len(self.tunable.choices)) or self.ends

    @property
    def allowed(self) -> str:
        """The range or the choices, to show."""
        if self.tunable.choices:
            return ", ".join(map(as_written, self.tunable.choices))
        low, high = self.ends
        return f"{low:.12g} to {high:.12g} {self.tunable.unit}".strip() + (", whole" if self.whole else "")

    def allows(self, value: float) -> bool:
        return self.ends[0] <= value <= self.ends[1]

    def alternatives(self, value: float) -> list[float]:
        """What a descent is apt to miss: the extremes, the value from before, and the next whole numbers."""
        neighbours = filter(self.allows, (value - 1, value + 1)) if self.whole else ()
        return [*self.extremes, self.start, *neighbours]

    def is_coarse_at(self, value: float) -> bool:
        """Whether a value is so near 0 that it is rounded to two digits or fewer."""
        return not (self.whole or self.tunable.choices) and abs(value) < self._knee / 10

    def below_its_step(self) -> list[float]:
        """Some values that `value_at` would round to 0."""
        sizes = (10.0 ** (math.floor(math.log10(self._knee)) - decades) for decades in (4, 6, 8))
        return [value for size in sizes for value in (size, -size) if self.allows(value)]

    def value_at(self, place: float) -> float:
        """The value at a place from 0 to 1. It is rounded here, so what is run is exactly what is written."""
        low, high = self.ends
        if self.tunable.choices:
            return min(math.floor(place * (high + 1)), high)
        first, last = self._span
        value = self._knee * math.sinh(first + (last - first) * place)
        step = RESOLUTION * (last - first) * math.hypot(self._knee, value)
        decimals = 0 if self.whole else -math.floor(math.log10(step))
        return min(max(round(value, decimals) + 0.0, low), high)  # the sum turns -0.0 into 0.0

    def place_of(self, value: float) -> float:
        """The inverse of `value_at`. A value that is not allowed has the nearest place."""
        if self.tunable.choices:
            place = (value + 0.5) / len(self.tunable.choices)
        else:
            first, last = self._span
            place = (math.asinh(value / self._knee) - first) / (last - first)
        return min(max(place, 0.0), 1.0)

    def node(self, value: float) -> Node:
        """A value as it is written."""
        if value == self.start:
            return self.own
        if self.tunable.choices:
            return self.tunable.choices[int(value)]
        return Node(self.tunable.written(value), self.own.where)

    def node_to_run(self, value: float) -> Node:
        """The same, but as a float where that will do: each mixture of ints and floats would need a plan of its own."""
        node = self.node(value)
        is_bare_int = type(node.value) is int and not (self.whole or self.tunable.choices)
        return Node(float(node.value), node.where) if is_bare_int else node

    @cached_property
    def _knee(self) -> float:
        """The scale is logarithmic for sizes above this, and linear below, so that it can pass through 0."""
        low, high = self.ends
        if low > 0 or high < 0:
            return min(abs(low), abs(high)) / 10
        return min((high - low) / 10, abs(self.start) or math.inf, self.small)

    @cached_property
    def _span(self) -> tuple[float, float]:
        beyond = 0.49 if self.whole else 0.0  # rounding would leave each end only half a share
        first = math.asinh((self.ends[0] - beyond) / self._knee)
        last = math.asinh((self.ends[1] + beyond) / self._knee)
        overhang = OVERHANG * (last - first)
        return first - overhang, last + overhang


class Space:
    """All the dimensions of a search. `start` is the candidate with the graph's own values."""

    def __init__(self, dimensions: Sequence[Dimension]) -> None:
        self.dimensions = dimensions
        self.start: Candidate = tuple(dimension.start for dimension in dimensions)

    def allows(self, candidate: Candidate) -> bool:
        return all(map(Dimension.allows, self.dimensions, candidate))

    def candidate_at(self, place: np.ndarray) -> Candidate:
        return tuple(map(Dimension.value_at, self.dimensions, place.tolist()))

    def place_of(self, candidate: Candidate) -> np.ndarray:
        return np.array(list(map(Dimension.place_of, self.dimensions, candidate)))

    def finer_at(self, candidate: Candidate) -> Space | None:
        """The space on scales that resolve a candidate's values near 0, or None if these do already."""
        pairs = zip(self.dimensions, candidate, strict=True)
        finer = [replace(each, small=abs(x) / 10) if x and each.is_coarse_at(x) else each for each, x in pairs]
        return Space(finer) if any(map(operator.is_not, finer, self.dimensions)) else None

    def change(self, candidate: Candidate) -> float:
        """How far a candidate is from the graph's own values."""
        return float(np.abs(self.place_of(candidate) - self.place_of(self.start)).sum())

    def params(self, candidate: Candidate, to_run: bool = False) -> dict[str, Node]:
        params = dict[str, Node]()
        for dimension, value in zip(self.dimensions, candidate, strict=True):
            node = dimension.node_to_run(value) if to_run else dimension.node(value)
            if dimension.element is not None:
                items = list(params.get(dimension.param, dimension.tunable.value).listed())
                items[dimension.element] = node
                node = Node.holding(items, node.where)
            params[dimension.param] = node
        return params
