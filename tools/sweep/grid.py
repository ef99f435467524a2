"""The points of a sweep: every combination of some params' values, the last param changing fastest."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...runtime.document import Computed, Node, NumberColumn, evaluated, read_quantity
from ...runtime.errors import GraphError, Invalid, Problem, Problems
from ...runtime.netlist import Params
from ...runtime.plan import Plan
from ...runtime.units import parse_unit
from ..printing import as_written
from .points import MOST_POINTS, Points, column_of, describe, take

MOST_AXES = 16
MOST_RUNS = 10_000_000
_FREQUENCIES = parse_unit("Hz")[1], parse_unit("rad/s")[1]


class Numbers(NamedTuple):
    """An axis's values in SI. `unit` is how to show them, and `scale` is that unit in SI."""

    si: list[float]
    unit: str
    scale: float


class SweepAxis:
    """A swept param and its values. With the `plan`, its `numbers` are those that the runs have."""

    def __init__(self, name: str, values: Iterable[Any], plan: Plan | None = None) -> None:
        self.name = name
        self._plan = plan
        self.nodes = column_of(name, values)

    @cached_property
    def labels(self) -> list[str]:
        if isinstance(self.nodes, NumberColumn) and not self.nodes.unit:
            return list(map(str, self.nodes.values.tolist()))
        return list(map(as_written, self.nodes))

    @cached_property
    def numbers(self) -> Numbers | None:
        """None unless the values are single finite numbers of one kind."""
        if isinstance(self.nodes, NumberColumn) and not self.nodes.unit:
            si = self.nodes.values.tolist()
            unit = ""
        else:
            try:
                si, kinds, written = zip(*self._quantities(), strict=True)
            except Invalid:
                return None
            if len(set(kinds) - {None}) > 1:
                return None
            unit = next(filter(None, written), "")
        return Numbers(list(si), unit, parse_unit(unit)[0]) if np.isfinite(si).all() else None

    def _quantities(self) -> Iterator[tuple[float, Any, str]]:
        """Each value's number, kind and unit. The graph turns Hz into rad/s or back, to suit the param's default."""
        params = None
        for node in self.nodes:
            quantity = _quantity(node)
            if self._plan and quantity[1] in _FREQUENCIES:
                params = params or _params_of(self._plan)
                quantity = _quantity(params.as_taken(self.name, node))
            yield quantity

    @property
    def identity(self) -> object:
        """All that tells these values from others, in a form that is quick to pickle."""
        if isinstance(self.nodes, NumberColumn):
            return self.nodes
        values = [node.value for node in self.nodes]
        places = {node.where for node in self.nodes}
        is_plain = len(places) == 1 and set(map(type, values)) <= {int, float, str}
        return (repr(values), *places) if is_plain else self.nodes

    @property
    def values(self) -> list[float] | list[str]:
        """The values for other programs to read: numbers in SI, or else the labels."""
        return self.numbers.si if self.numbers else self.labels


class Grid:
    """The points of a sweep, each a flat index into `shape`. With no axes there is one: the graph as it stands."""

    def __init__(self, over: Mapping[str, Iterable[Any]], seeds: int, plan: Plan | None = None) -> None:
        if len(over) > MOST_AXES:
            raise Invalid(f"{len(over)} params are swept, and the limit is {MOST_AXES}. Vary fewer at once.")
        self.axes = [SweepAxis(name, values, plan) for name, values in over.items()]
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

    def describe(self, point: int) -> str:
        return describe(self.params(point))

    def error_at(self, point: int, error: GraphError) -> GraphError:
        """The same error, with the point named in each problem."""
        return GraphError(Problem(where, f"{message} (at {self.describe(point)})") for where, message in error.problems)

    def along_axes(self) -> np.ndarray:
        """A row for each axis, with every point's index along it."""
        return np.indices(self.shape).reshape(len(self.shape), self.points)

    def as_points(self) -> Points:
        pairs = zip(self.axes, self.along_axes(), strict=True)
        return Points({axis.name: take(axis.nodes, indices) for axis, indices in pairs}, self.points)

    def checking_order(self) -> np.ndarray:
        """Every point, starting with a few that between them use every value, so that a bad one shows at once."""
        is_inner = np.count_nonzero(self.along_axes(), axis=0) > 1
        return np.argsort(is_inner, kind="stable")


def _quantity(node: Node) -> tuple[float, Any, str]:
    """One value's number, kind and unit. A formula that gives a frequency has that kind, though it states no unit."""
    node = evaluated(node)
    number, kind, written = read_quantity(node)
    if isinstance(node.value, Computed) and node.value.dimension.unit in _FREQUENCIES:
        kind = node.value.dimension.unit
    return number, kind, written


def _params_of(plan: Plan) -> Params:
    params = Params({})
    params.define(plan.document.mapping()["params"], plan.overrides, Problems())
    return params


def at_least_one(name: str, number: object) -> int:
    """Check that an argument is a count from 1 up."""
    if isinstance(number, bool) or not isinstance(number, int | np.integer) or number < 1:
        raise Invalid(f"{name}: expected a whole number from 1 up, found {number!r:.60}.")
    return int(number)
