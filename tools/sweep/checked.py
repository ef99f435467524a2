"""What checking some points finds: which share a structure, their bounds, and which the graph refuses."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...runtime import GraphError
from ...runtime.engine import Variations
from .inputs import Inputs
from .loaded import Origin
from .points import Points

# Past this many bytes, the words of points are dropped and worked out again for their runs, so that memory stays flat.
MOST_BYTES = 16_000_000


class Fit(NamedTuple):
    """The `points` that fit an origin. `bounds` has each metric's above and below, as one pair or a pair for each."""

    origin: Origin
    points: np.ndarray
    variations: Variations
    bounds: dict[str, np.ndarray]


class Findings(NamedTuple):
    """A worker's check of `size` points."""

    size: int
    fits: list[Fit]
    refused: dict[int, GraphError]
    inputs: set[Inputs]


class Group(NamedTuple):
    """The points of one origin, and their variations, in the parts in which they were checked."""

    origin: Origin
    parts: list[np.ndarray]
    variations: list[Variations]

    @property
    def points(self) -> np.ndarray:
        return np.concatenate(self.parts)


class CheckedPoints:
    """A batch of points, as far as they have been checked.

    Attributes
    ----------
    bounds
        For each metric, a row for each point with its above and below, or NaN for none.
    has_words
        Whether the groups' variations still hold their words.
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

    @property
    def has_words(self) -> bool:
        return self._bytes <= MOST_BYTES

    def add(self, findings: Iterable[Findings]) -> None:
        for found in findings:
            self.refused |= found.refused
            self._inputs |= found.inputs
            for fit in found.fits:
                self._add_fit(fit)

    def _add_fit(self, fit: Fit) -> None:
        self._bytes += fit.variations.words.nbytes
        words = fit.variations.words if self.has_words else np.empty(0)
        group = self.groups.setdefault(fit.origin.key, Group(fit.origin, [], []))
        group.parts.append(fit.points)
        group.variations.append(fit.variations._replace(words=words))
        for name, bounds in fit.bounds.items():
            if name not in self.bounds:
                self.bounds[name] = np.full((self.points.size, 2), np.nan)
            self.bounds[name][fit.points] = bounds
