"""The points of a sweep: every combination of some params' values, the last param changing fastest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...runtime.document import Node, param_nodes, read_quantity
from ...runtime.errors import Invalid
from ...runtime.units import parse_unit
from ..printing import as_written

MOST_AXES = 16
MOST_POINTS = 100_000
MOST_RUNS = 10_000_000


class Numbers(NamedTuple):
    """An axis's values in SI. `unit` is how to show them, and `scale` is that unit in SI."""

    si: list[float]
    unit: str
    scale: float


class SweepAxis(NamedTuple):
    """A swept param. `numbers` is None unless its values are single numbers of one kind."""

    name: str
    nodes: list[Node]
    labels: list[str]
    numbers: Numbers | None

    @classmethod
    def of(cls, name: str, values: Iterable[Any]) -> SweepAxis:
        if isinstance(values, str | Mapping) or not np.iterable(values):
            raise Invalid(f"{name}: expected a list of values, found {values!r:.60}. Write it like [1, 2, 5].")
        nodes = param_nodes({name: list(islice(values, MOST_POINTS + 1))})[name].value
        if not nodes:
            raise Invalid(f"{name} has no values. Give it at least one.")
        return cls(name, nodes, [as_written(node) for node in nodes], _numbers(nodes))


class Grid:
    """The points of a sweep, each a flat index into `shape`. With no axes there is one: the graph as it stands."""

    def __init__(self, over: Mapping[str, Iterable[Any]], seeds: int) -> None:
        if len(over) > MOST_AXES:
            raise Invalid(f"{len(over)} params are swept, and the limit is {MOST_AXES}. Vary fewer at once.")
        self.axes = [SweepAxis.of(name, values) for name, values in over.items()]
        self.shape = tuple(len(axis.nodes) for axis in self.axes)
        self.points = math.prod(self.shape)
        self.seeds = at_least_one("seeds", seeds)
        self.runs = self.points * self.seeds
        if self.points > MOST_POINTS:
            raise Invalid(f"the grid has more than {MOST_POINTS:,} points. Use fewer values.")
        if self.runs > MOST_RUNS:
            raise Invalid(f"that makes {self.runs:,} runs, and the limit is {MOST_RUNS:,}. Use fewer seeds or values.")

    def indices(self, point: int) -> tuple[int, ...]:
        """A point's index along each axis."""
        return tuple(map(int, np.unravel_index(point, self.shape)))

    def params(self, point: int) -> dict[str, Node]:
        return {axis.name: axis.nodes[at] for axis, at in zip(self.axes, self.indices(point), strict=True)}

    def labels(self, point: int) -> dict[str, str]:
        return {axis.name: axis.labels[at] for axis, at in zip(self.axes, self.indices(point), strict=True)}

    def values(self, point: int) -> dict[str, float | str]:
        """A point's params for other programs to read: a number in SI, and anything else as its label."""
        pairs = zip(self.axes, self.indices(point), strict=True)
        return {axis.name: (axis.numbers.si if axis.numbers else axis.labels)[at] for axis, at in pairs}

    def describe(self, point: int) -> str:
        return ", ".join(f"{name}={label}" for name, label in self.labels(point).items())

    def checking_order(self) -> list[int]:
        """Every point, starting with a few that between them use every value, so that a bad one shows at once."""
        strides = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        edges = [at * stride for size, stride in zip(self.shape, strides, strict=True) for at in range(size)]
        return list(dict.fromkeys([*edges, *range(self.points)]))


def at_least_one(name: str, number: object) -> int:
    """Check that an argument is a count from 1 up."""
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or number < 1:
        raise Invalid(f"{name}: expected a whole number from 1 up, found {number!r:.60}.")
    return int(number)


def _numbers(nodes: Sequence[Node]) -> Numbers | None:
    try:
        si, kinds, written = zip(*map(read_quantity, nodes), strict=True)
    except Invalid:
        return None
    if len(set(kinds) - {None}) > 1 or not all(map(math.isfinite, si)):
        return None
    unit = next(filter(None, written), "")
    return Numbers(list(si), unit, parse_unit(unit)[0])
