"""Breaks a very wide drawing into rows, as text is broken into lines."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from itertools import pairwise

from .boxes import Box
from .shapes import Point
from .trunks import TRACK

WIDEST = 1500
ROW_GAP = 16


class RowWrap:
    """Maps the points of a wide drawing to their places in the rows. It may be cut at the x of any of `edges`."""

    def __init__(self, edges: Sequence[float], boxes: Sequence[Box], lines: Sequence[Sequence[Point]]) -> None:
        passing: list[set[float]] = [set() for _ in edges]
        for (x0, y), (x1, _) in (pair for line in lines for pair in pairwise(line)):
            for index in range(bisect.bisect(edges, min(x0, x1)), bisect.bisect(edges, max(x0, x1))):
                passing[index].add(y)
        area = sum((box.width + 60) * (box.height + 60) for box in boxes)
        cuts = _choose(edges, [len(heights) for heights in passing], max(WIDEST, 1.5 * math.sqrt(area)))
        self.cuts = [edges[index] for index in cuts]
        self.passing = [sorted(passing[index]) for index in cuts]

        heights = [[*entering, *leaving] for entering, leaving in pairwise([[], *self.passing, []])]
        corners = [(box.x, y) for box in boxes for y in (box.y, box.y + box.height)]
        for x, y in corners + [point for line in lines for point in line]:
            heights[self._row(x)].append(y)
        self.indent = TRACK * max(map(len, self.passing), default=0)
        self.shifts: list[Point] = []
        self.returns: list[float] = []  # where the wires start to run back under each row
        top = 0.0
        for start, ys, wires in zip([0, *self.cuts], heights, [*self.passing, []], strict=True):
            self.shifts.append((self.indent - start, top - min(ys)))
            self.returns.append(top + max(ys) - min(ys) + ROW_GAP)
            top = self.returns[-1] + TRACK * len(wires) + ROW_GAP

    def point(self, point: Point) -> Point:
        dx, dy = self.shifts[self._row(point[0])]
        return point[0] + dx, point[1] + dy

    def line(self, line: Sequence[Point]) -> list[Point]:
        points = [self.point(line[0])]
        for start, end in pairwise(line):
            first = self._row(start[0])
            last = self._row(end[0])
            crossed = range(min(first, last), max(first, last))
            detours = [point for cut in crossed for point in self._detour(cut, end[1])]
            points += [*(detours if first < last else detours[::-1]), self.point(end)]
        return points

    def _row(self, x: float) -> int:
        return bisect.bisect(self.cuts, x)

    def _detour(self, cut: int, y: float) -> list[Point]:
        """A wire's way round the end of a row to the start of the next. Wires keep their order, so none cross."""
        offset = TRACK * (len(self.passing[cut]) - 1 - self.passing[cut].index(y))
        (dx, above), (_, below) = self.shifts[cut : cut + 2]
        right = self.cuts[cut] + dx + offset
        back = self.returns[cut] + offset
        return [(right, y + above), (right, back), (offset, back), (offset, y + below)]


def _choose(edges: Sequence[float], wires: Sequence[int], width: float) -> list[int]:
    """Cut where the fewest wires pass, in the last third of each row."""
    cuts: list[int] = []
    start = 0.0
    first = 1
    while edges[-1] - start > width and first < len(edges) - 1:
        late = bisect.bisect(edges, start + width * 2 / 3, first, len(edges) - 2)
        full = bisect.bisect(edges, start + width, late + 1, len(edges) - 1)
        cuts.append(min(range(late, full), key=lambda index: (wires[index], -index)))
        start = edges[cuts[-1]]
        first = cuts[-1] + 1
    return cuts
