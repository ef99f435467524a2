"""From the heights of the boxes, finds the x of every column and the course of every wire."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from .boxes import ARROW
from .columns import Columns, Strand
from .place import Pin
from .shapes import Point
from .trunks import Trunk, route

BEFORE_TRUNKS = 4
AFTER_TRUNKS = ARROW + 4


class Tracks:
    """The routes of the wires between columns whose heights are known. Making it sets every box's `x`."""

    def __init__(self, columns: Columns) -> None:
        self.strands = columns.strands
        # In each gap, a trunk for each output's signal, and another where that signal is on its way back.
        self.gaps: list[dict[tuple[Pin, bool], Trunk]] = [defaultdict(Trunk) for _ in columns.boxes[1:]]
        for strand in self.strands:
            for trunk, start, from_left, end, to_left in self._hops(strand):
                (trunk.left if from_left else trunk.right).add(start)
                (trunk.left if to_left else trunk.right).add(end)

        self.edges: list[float] = []  # after each gap's trunks, where wires only run level
        x = 0.0
        for index, boxes in enumerate(columns.boxes):
            if index:
                trunks = list(self.gaps[index - 1].values())
                if any(trunk.bends for trunk in trunks):
                    x += BEFORE_TRUNKS + route(trunks, x + BEFORE_TRUNKS)
                self.edges.append(x + AFTER_TRUNKS / 3)
                x += AFTER_TRUNKS
            left = x + max((box.lead for box in boxes), default=0)
            for box in boxes:
                box.x = left
                x = max(x, left + box.width + box.trail)
        self.width = x

    def lines(self) -> list[list[Point]]:
        """The corners of each strand."""
        return [self._line(strand) for strand in self.strands]

    def junctions(self) -> Iterator[tuple[Point, bool]]:
        """Where a signal forks, and whether it is all feedback there."""
        forward = {strand.pins[0] for strand in self.strands if not strand.wire.feedback}
        for trunks in self.gaps:
            for (source, returning), trunk in trunks.items():
                yield from ((point, returning or source not in forward) for point in trunk.junctions())

    def crossings(self) -> int:
        steps = {(*min(step), *max(step)) for line in self.lines() for step in pairwise(line)}
        left, level, right, _ = np.array([step for step in steps if step[1] == step[3]]).T
        points = {
            (x, y)
            for x, top, _, bottom in steps
            for y in level[(left < x) & (x < right) & (top < level) & (level < bottom)]
        }
        return len(points - {point for point, _ in self.junctions()})

    def _hops(self, strand: Strand) -> Iterator[tuple[Trunk, float, bool, float, bool]]:
        """For each gap that a wire enters: the trunk, the height and side (left or not) where it comes and goes."""
        for index, (start, end) in enumerate(pairwise(strand.pins)):
            returning = strand.backward and index > 0
            to_left = strand.backward and index < len(strand.pins) - 2
            trunk = self.gaps[start.box.column - returning][strand.pins[0], returning]
            yield trunk, start.y, not returning, end.y, to_left

    def _line(self, strand: Strand) -> list[Point]:
        source, *_, target = strand.pins
        points: list[Point] = []
        for trunk, start, from_left, end, to_left in self._hops(strand):
            if trunk.bends:
                points += trunk.path(start, from_left, end, to_left)
        points.append((target.box.x, target.y))
        corners = [(source.box.x + source.box.width, source.y)]
        for point, after in pairwise(points):
            if not any(corners[-1][axis] == point[axis] == after[axis] for axis in (0, 1)):
                corners.append(point)
        return [*corners, points[-1]]
