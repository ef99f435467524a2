"""Finds heights for the boxes in their columns that keep wires short and straight, with Graphviz.

Graphviz is given sizes and no text, so the result does not depend on the fonts of the machine.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import pygraphviz

from .boxes import Box

GAP = 10
SCALE = 2  # Graphviz places on whole points, and the middle of a box can lie on a half
WIDEST_CELL = 60_000  # it holds a cell's width in 16 bits
# Past this many boxes, fewer passes: the last few improve little and take most of the time.
THOROUGH = 300


class Pin(NamedTuple):
    """Where a wire meets a box, `offset` below its top."""

    box: Box
    offset: int

    @property
    def y(self) -> float:
        return self.box.y + self.offset


class Pull(NamedTuple):
    """Draws two pins in neighbouring columns towards one height."""

    left: Pin
    right: Pin
    weight: int


def place(columns: Sequence[Sequence[Box]], pulls: Sequence[Pull]) -> None:
    """Set every box's `y`. Graphviz works from top to bottom, so its x is our y."""
    names = {box: f"b{index}" for index, box in enumerate(box for column in columns for box in column)}
    effort = "mclimit=4" if len(names) < THOROUGH else "mclimit=0.3, nslimit=2"
    lines = [f'graph [splines=none, nodesep={SCALE * GAP / 72 + 1e-4:.4f}, {effort}]; node [shape=plain, label=""]']
    lines += [f"{name} [label=<{_ruler(box)}>]" for box, name in names.items()]
    # A chain beside the graph holds each column to its rank, even where the graph falls into pieces.
    for index, boxes in enumerate(columns):
        lines.append(f"{{rank=same; c{index} {' '.join(names[box] for box in boxes)}}}")
    lines += [f"c{index - 1} -> c{index}" for index in range(1, len(columns))]
    for left, right, weight in pulls:
        lines.append(f"{names[left.box]}:p{left.offset} -> {names[right.box]}:p{right.offset} [weight={weight}]")
    graph: Any = pygraphviz.AGraph(string="digraph {\n" + "\n".join(lines) + "\n}")
    graph.layout(prog="dot")
    for box, name in names.items():
        middle = round(float(graph.get_node(name).attr["pos"].split(",")[0]))
        box.y = (middle - SCALE * box.height // 2) // SCALE
    graph.close()


def _ruler(box: Box) -> str:
    """A row of empty cells as long as the box is high, with a port at each pin."""

    def cell(length: int, port: str = "") -> str:
        return f'<td width="{length}" height="2" fixedsize="true"{port}></td>'

    def space(length: int) -> list[str]:
        return [cell(min(WIDEST_CELL, length - done)) for done in range(0, length, WIDEST_CELL)]

    margin = SCALE * (box.margin + 1)
    cells = list[str]()
    reached = -margin
    for pin in sorted({*box.inputs.values(), *box.outputs.values()}):
        cells += [*space(SCALE * pin - 1 - reached), cell(2, f' port="p{pin}"')]
        reached = SCALE * pin + 1
    cells += space(SCALE * box.height + margin - reached)
    return f'<table border="0" cellspacing="0" cellpadding="0"><tr>{"".join(cells)}</tr></table>'
