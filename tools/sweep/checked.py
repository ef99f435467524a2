"""What checking some points finds: which share a structure, their bounds, and which the graph refuses."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...runtime import GraphError
from .inputs import Inputs
from .loaded import Origin
from .points import Points
from .word_table import WordTable

# Past this many bytes, the words of points are dropped and worked out again for their runs, so that memory stays flat.
MOST_BYTES = 16_000_000


class FittingPoints(NamedTuple):
    """The `points` that fit an origin. `bounds` has each metric's above and below at each of them."""

    origin: Origin
    points: np.ndarray
    table: WordTable
    bounds: dict[str, np.ndarray]


class CheckResult(NamedTuple):
    """A worker's check of `size` points."""

    size: int
    fits: list[FittingPoints]
    refused: dict[int, GraphError]
    inputs: set[Inputs]


class Group:
    """The points of one origin. Ask about them only once all have been added."""

    def __init__(self, origin: Origin) -> None:
        self.origin = origin
        self._parts = list[np.ndarray]()
        self._tables = list[WordTable]()
        self._has_words = True

    def add(self, points: np.ndarray, table: WordTable, keep_words: bool) -> None:
        self._has_words &= keep_words
        self._parts.append(points)
        self._tables.append(table if keep_words else table._replace(words=table.words[:0].copy()))

    @cached_property
    def points(self) -> np.ndarray:
        """Their indices in the batch, in order."""
        return np.sort(np.concatenate(self._parts))

    @property
    def addresses(self) -> np.ndarray:
        """Where any of them differs from the origin."""
        return self._table.addresses

    def words(self, points: np.ndarray) -> np.ndarray | None:
        """The words of some points at `addresses`, if they were kept."""
        return self._table.words[self._rows[np.searchsorted(self.points, points)]] if self._has_words else None

    @cached_property
    def _table(self) -> WordTable:
        self._tables = [WordTable.joined(self._tables)]
        return self._tables[0]

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.argsort(np.concatenate(self._parts))


class CheckedPoints:
    """A batch of points, as far as they have been checked.

    Attributes
    ----------
    bounds
        For each metric, a row for each point with its above and below, or NaN for none.
    """

    def __init__(self, points: Points) -> None:
        self.points = points
        self.groups: dict[str, Group] = {}
        self.refused: dict[int, GraphError] = {}
        self.bounds: dict[str, np.ndarray] = {}
        self._inputs = set[Inputs]()
        self._bytes = 0

    @property
    def inputs(self) -> Inputs:
        return Inputs.joined(self._inputs)

    def add(self, findings: Iterable[CheckResult]) -> None:
        for found in findings:
            self.refused |= found.refused
            self._inputs |= found.inputs
            for fit in found.fits:
                self._add_fit(fit)

    def _add_fit(self, fit: FittingPoints) -> None:
        self._bytes += fit.table.words.nbytes
        group = self.groups.setdefault(fit.origin.key, Group(fit.origin))
        group.add(fit.points, fit.table, keep_words=self._bytes <= MOST_BYTES)
        for name, bounds in fit.bounds.items():
            if name not in self.bounds:
                self.bounds[name] = np.full((self.points.size, 2), np.nan)
            self.bounds[name][fit.points] = bounds
