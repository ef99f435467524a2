"""Settings of a graph's params, held as a column of values for each param."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...runtime.document import Node, NumberColumn, caller_location, param_nodes
from ...runtime.errors import Invalid
from ..printing import as_written

MOST_POINTS = 100_000

Column = Sequence[Node]


class Points(NamedTuple):
    """Some points, `size` in all. With no columns, each is the graph as it stands."""

    columns: dict[str, Column]
    size: int

    @classmethod
    def of(cls, given: Mapping[str, Iterable[Any]]) -> Points:
        """The points in columns as a program gives them. No columns make one point."""
        columns = {name: column_of(name, values) for name, values in given.items()}
        sizes = sorted({len(column) for column in columns.values()})
        if len(sizes) > 1:
            raise Invalid(f"the params have from {sizes[0]:,} to {sizes[-1]:,} values. Give each one for every point.")
        return cls(columns, max(sizes, default=1))

    def take(self, rows: np.ndarray) -> Points:
        return Points({name: take(column, rows) for name, column in self.columns.items()}, len(rows))

    def params(self, point: int) -> dict[str, Node]:
        return {name: column[point] for name, column in self.columns.items()}


def column_of(name: str, values: Iterable[Any]) -> Column:
    """A param's values, as far as one past the limit. Floats stay in an array, and anything else becomes nodes."""
    if isinstance(values, NumberColumn):
        return values
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise Invalid(f"{name}: expected a list of values, found {values!r:.60}. Write it like [1, 2, 5].")
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.float64 and values.size:
        return NumberColumn(values[: MOST_POINTS + 1].copy(), where=caller_location())
    listed = list(islice(values, MOST_POINTS + 1))
    if not listed:
        raise Invalid(f"{name} has no values. Give it at least one.")
    if set(map(type, listed)) <= {float, np.float64}:
        return NumberColumn(listed, where=caller_location())
    return param_nodes({name: listed})[name].value


def take(column: Column, rows: np.ndarray) -> Column:
    return column[rows] if isinstance(column, NumberColumn) else [column[row] for row in rows.tolist()]


def may_equal(column: Column, node: Node) -> np.ndarray:
    """For each value, whether it may equal a node. Only numbers and words are compared."""
    if isinstance(column, NumberColumn):
        return column.values == node.value if type(node.value) is float else np.ones(len(column), bool)
    if not isinstance(node.value, str | int | float):
        return np.ones(len(column), bool)
    return np.array([isinstance(each.value, str | int | float) and each.value == node.value for each in column])


def describe(params: Mapping[str, Node]) -> str:
    return ", ".join(f"{name}={as_written(node)}" for name, node in params.items())
