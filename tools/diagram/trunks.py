"""Routes the wires in the gap between two columns. Each signal that changes height gets a vertical trunk."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from .shapes import Point

TRACK = 6
CLEAR = 5  # wires closer than this look like one


@dataclass(eq=False)
class Trunk:
    """One signal's heights at the left and right sides of the gap.

    If it has to swap heights with another, it is cut in two: this half takes the left side, and `second` the right.
    """

    left: set[float] = field(default_factory=set)
    right: set[float] = field(default_factory=set)
    second: Trunk | None = None
    x: float = 0

    @property
    def bends(self) -> bool:
        return len(self.left | self.right) > 1 or self.second is not None

    def span(self) -> tuple[float, float]:
        return min(self.left | self.right), max(self.left | self.right)

    def path(self, start: float, from_left: bool, end: float, to_left: bool) -> list[Point]:
        """The corners of a wire that enters at the height `start` and leaves at `end`, each on the side given."""
        right_half = self.second or self
        first = self if from_left else right_half
        last = self if to_left else right_half
        across = [(half.x, min(self.right)) for half in (first, last)] if first is not last else []
        return [(first.x, start), *across, (last.x, end)]

    def junctions(self) -> list[Point]:
        top, bottom = self.span()
        arms = {y: (y in self.left) + (y in self.right) + (top < y) + (y < bottom) for y in self.left | self.right}
        return [(self.x, y) for y in sorted(arms) if arms[y] > 2] + (self.second.junctions() if self.second else [])


def route(trunks: Sequence[Trunk], x: float) -> float:
    """Set the position of each trunk that bends, from `x` on, and return the width that they take."""
    ordered = _order([trunk for trunk in trunks if trunk.bends])
    spans = np.array([trunk.span() for trunk in ordered])
    tracks = np.zeros(len(ordered), int)
    for index, trunk in enumerate(ordered):
        top, bottom = spans[index]
        beside = (spans[:index, 0] < bottom + 2 * CLEAR) & (spans[:index, 1] > top - 2 * CLEAR)
        tracks[index] = tracks[:index][beside].max(initial=-1) + 1
        trunk.x = x + TRACK * int(tracks[index])
    return TRACK * int(tracks.max(initial=0))


def _order(trunks: list[Trunk]) -> list[Trunk]:
    """Order trunks from left to right, with few crossings, and so that no two signals run along one line."""
    tops, bottoms = np.array([trunk.span() for trunk in trunks]).T
    rights = np.array([y for trunk in trunks for y in trunk.right])
    owners = np.array([index for index, trunk in enumerate(trunks) for _ in trunk.right], int)
    crossings = np.zeros((len(trunks), len(trunks)), np.int32)  # [a, b]: with a to the left of b
    precedes = np.zeros(crossings.shape, bool)  # [a, b]: a comes in at a height where b goes out
    for index, trunk in enumerate(trunks):
        for y in trunk.right:
            crossings[index] += (tops < y) & (y < bottoms)
        for y in trunk.left:
            crossings[:, index] += (tops < y) & (y < bottoms)
            precedes[index, owners[abs(rights - y) < CLEAR]] = True
    np.fill_diagonal(precedes, False)

    regret = crossings - crossings.T
    cost = regret.sum(axis=1)
    blockers = precedes.sum(axis=0)
    used = {y for trunk in trunks for y in trunk.left | trunk.right}
    waiting = np.ones(len(trunks), bool)
    ordered = list[Trunk]()
    seconds = list[Trunk]()
    while waiting.any():
        free = waiting & (blockers == 0)
        choices = np.flatnonzero(free if free.any() else waiting)
        index = choices[cost[choices].argmin()]
        if blockers[index]:
            seconds.append(_cut(trunks[index], used))
        ordered.append(trunks[index])
        waiting[index] = False
        cost -= regret[:, index]
        blockers -= precedes[index]
    return ordered + seconds


def _cut(trunk: Trunk, used: set[float]) -> Trunk:
    """Cut a trunk into two halves, joined at a height that no other trunk has, and return the second."""
    middle = round(sum(trunk.span()) / 2)
    nearby = (middle + sign * step for step in itertools.count() for sign in (1, -1))
    level = next(y for y in nearby if used.isdisjoint(range(y - CLEAR + 1, y + CLEAR)))
    used.add(level)
    trunk.second = Trunk({level}, trunk.right)
    trunk.right = {level}
    return trunk.second
