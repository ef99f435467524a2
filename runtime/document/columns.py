"""Many values of some params as columns, and their sorting into points that differ only in their numbers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import Where
from ..units import parse_unit, show_unit
from .node import FROM_PYTHON, Node
from .tracking import Form, Parts


class NumberColumn(Sequence[Node]):
    """Numbers in SI, of the kind of `unit`: with `deg` they are in rad. Without a unit they are bare numbers."""

    def __init__(self, values: Any, unit: str = "", where: Where = FROM_PYTHON) -> None:
        self.values = np.asarray(values, dtype=np.float64)
        powers = parse_unit(unit)[1]
        self.unit = show_unit(powers) if any(powers) else ""
        self.where = where

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        """The node that one value stands for, or for a slice or an array of indices, a column."""
        picked = self.values[index]
        if picked.ndim:
            return NumberColumn(picked, self.unit, self.where)
        number = float(picked)
        return Node(f"{number!r} {self.unit}" if self.unit and math.isfinite(number) else number, self.where)


class Points(NamedTuple):
    """Some `rows` of a table of params' values, which are all of one `form`.

    `numbers` has a row for each, with those of one param after another. A column of one value serves every row.
    """

    form: Form
    rows: np.ndarray
    numbers: np.ndarray
    columns: Mapping[str, Sequence[Node]]

    @classmethod
    def single(cls, overrides: Mapping[str, Node]) -> Points:
        parts = {name: Parts.of(overrides[name]) for name in sorted(overrides)}
        form = tuple((name, each.form) for name, each in parts.items())
        numbers = np.array([[number for each in parts.values() for number in each.numbers]])
        return cls(form, np.zeros(1, np.intp), numbers, {name: [overrides[name]] for name in parts})

    def overrides(self, point: int) -> dict[str, Node]:
        row = int(self.rows[point])
        return {name: column[row % len(column)] for name, column in self.columns.items()}

    def leaves(self, point: int) -> list[Node]:
        """The node of each of a point's numbers."""
        return [leaf for node in self.overrides(point).values() for leaf in Parts.of(node).leaves]

    def take(self, points: Any) -> Points:
        return self._replace(rows=self.rows[points], numbers=self.numbers[points])


def points_by_form(columns: Mapping[str, Sequence[Node]], count: int) -> Iterator[Points]:
    """Sort `count` points by their form. A column has a value for each of them, or one for all."""
    columns = {name: columns[name] for name in sorted(columns)}
    sorted_columns = [_SortedColumn(column, count) for column in columns.values()]
    firsts, kinds = distinct_rows(np.array([column.kinds for column in sorted_columns]).reshape(-1, count).T)
    by_kind = np.split(np.argsort(kinds, kind="stable"), np.cumsum(np.bincount(kinds))[:-1])
    for first, rows in zip(firsts, by_kind, strict=True):
        form = tuple((name, column.form(first)) for name, column in zip(columns, sorted_columns, strict=True))
        numbers = np.hstack([np.zeros((len(rows), 0)), *(column.numbers(rows) for column in sorted_columns)])
        yield Points(form, rows, numbers, columns)


def distinct_rows(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row of 64-bit words first stands, in order, and for every row which of those it is."""
    bits = table.view(np.int64)
    bits = np.ascontiguousarray(bits[:, (bits != bits[0]).any(axis=0)])
    if not bits.size:
        return np.zeros(1, np.intp), np.zeros(len(table), np.intp)
    keys = bits if bits.shape[1] == 1 else bits.view(np.dtype((np.void, bits[0].nbytes)))
    _, firsts, which = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[which]


class _SortedColumn:
    """The values of one param, taken apart. Rows of the same one of `kinds` have the same form."""

    def __init__(self, column: Sequence[Node], count: int) -> None:
        self._values = column.values if isinstance(column, NumberColumn) and len(column) == count else None
        if self._values is None:
            firsts, which = distinct_rows(np.fromiter(map(id, nodes := list(column)), np.int64)[:, None])
            self._parts = [Parts.of(nodes[at]) for at in firsts]
        else:
            firsts, which = distinct_rows(np.isfinite(self._values).astype(np.int64)[:, None])
            self._parts = [Parts.of(column[at]) for at in firsts]
        kinds: dict[Form, int] = {}
        self._which = np.broadcast_to(which, count)
        self.kinds = np.array([kinds.setdefault(parts.form, len(kinds)) for parts in self._parts])[self._which]

    def form(self, row: int) -> Form:
        return self._parts[self._which[row]].form

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """The numbers of some rows of one kind."""
        if self._values is not None:
            return self._values[rows, None]
        used, which = np.unique(self._which[rows], return_inverse=True)
        return np.array([self._parts[at].numbers for at in used.tolist()], np.float64)[which]
