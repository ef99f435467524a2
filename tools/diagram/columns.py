"""Sorts a sheet's boxes into columns, and threads each wire through the columns that it passes."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise
from typing import NamedTuple

from .boxes import Box, tag_box
from .model import DiagramNode, Edge, End, Sheet
from .place import Pin, Pull

LONGEST_WIRE = 16  # in columns; a longer one is drawn as a pair of tags


class Strand(NamedTuple):
    """The course of a wire, or of one end of a tagged one: an output, a waypoint in each column, and an input."""

    wire: Edge
    pins: list[Pin]
    backward: bool


def column_numbers(sheet: Sheet) -> dict[DiagramNode, int]:
    """Each node's column, as close to its readers as can be. Column 0 is left for border ports."""
    sources: dict[DiagramNode, set[DiagramNode]] = defaultdict(set)
    readers: dict[DiagramNode, set[DiagramNode]] = defaultdict(set)
    for wire in sheet.wires:
        if not (wire.feedback or wire.source.border or wire.target.border):
            sources[wire.target.node].add(wire.source.node)
            readers[wire.source.node].add(wire.target.node)
    column: dict[DiagramNode, int] = {}
    for node in sheet.nodes:
        column[node] = 1 + max((column[source] for source in sources[node]), default=0)
    for node in reversed(sheet.nodes):
        if readers[node] and len(sources[node]) <= len(readers[node]):
            column[node] = min(column[reader] for reader in readers[node]) - 1
    return column


class Columns:
    """The boxes in each column, the wires through them, and the pulls by which Graphviz aligns the two."""

    def __init__(self, count: int) -> None:
        self.boxes: list[list[Box]] = [[] for _ in range(count)]
        self.strands: list[Strand] = []
        self.pulls: dict[Pull, None] = {}
        self.feedback_pulls: dict[Pull, None] = {}
        self.returns: dict[Pin, dict[int, Box]] = defaultdict(dict)  # each output's way back, by column
        self._waypoints: dict[tuple[Pin, int, str], Pin] = {}
        self._tags: dict[End, Pin] = {}

    def add(self, box: Box, column: int) -> Box:
        box.column = column
        self.boxes[column].append(box)
        return box

    def connect(self, wire: Edge, source: Pin, target: Pin) -> None:
        start = source.box.column
        end = target.box.column
        if abs(end - start) > LONGEST_WIRE:
            if wire.source not in self._tags:
                self._tags[wire.source] = self._tag(wire, start + 1)
                self._forward(wire, source, self._tags[wire.source])
            self._forward(wire, self._tag(wire, end - 1), target)
        elif start < end:
            self._forward(wire, source, target)
        else:
            self._backward(wire, source, target)

    def _forward(self, wire: Edge, source: Pin, target: Pin) -> None:
        passed = range(source.box.column + 1, target.box.column)
        pins = [source, *(self._waypoint(source, column, "forward") for column in passed), target]
        for left, right in pairwise(pins):
            # A bend costs most in a long wire, and least just after a source, which is free to move aside.
            weight = 3 + bool(source.box.inputs) + 6 * (left is not source) + 6 * (right is not target)
            self.pulls[Pull(left, right, weight)] = None
        self.strands.append(Strand(wire, pins, False))

    def _backward(self, wire: Edge, source: Pin, target: Pin) -> None:
        start = source.box.column
        end = target.box.column
        waypoints = [self._waypoint(source, column, "back") for column in range(start, end - 1, -1)]
        # Graphviz cannot see a U-turn within a column, so a point in the next column stands for it.
        out = self._waypoint(source, start + 1, "turn")
        back = self._waypoint(source, end - 1, "turn")
        pulls = [Pull(source, out, 1), Pull(waypoints[0], out, 2), Pull(back, target, 1), Pull(back, waypoints[-1], 2)]
        pulls += [Pull(left, right, 32) for right, left in pairwise(waypoints)]
        self.feedback_pulls |= dict.fromkeys(pulls)
        self.returns[source] |= {waypoint.box.column: waypoint.box for waypoint in waypoints}
        self.strands.append(Strand(wire, [source, *waypoints, target], True))

    def _waypoint(self, source: Pin, column: int, purpose: str) -> Pin:
        """An empty box that holds room for a wire in a column. Wires from one output share it."""
        key = source, column, purpose
        if key not in self._waypoints:
            self._waypoints[key] = Pin(self.add(Box(0, 0, outputs={"": 0}), column), 0)
        return self._waypoints[key]

    def _tag(self, wire: Edge, column: int) -> Pin:
        box = self.add(tag_box(wire.source.local), column)
        return Pin(box, box.outputs[""])
