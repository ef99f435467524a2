"""Lays a diagram out from left to right, with wires at right angles. An expanded node is laid out first, as a box."""

from __future__ import annotations

import math
from collections import defaultdict

from ...runtime.errors import Invalid
from .arrange import arrange
from .boxes import ARROW, Box, Feeding, block_box, border_box, frame_box, heading_width
from .columns import Columns, Strand, column_numbers
from .model import Diagram, DiagramNode, Edge, Sheet
from .place import Pin
from .shapes import Dot, Line, Part, Picture, Point, Polygon, Shape
from .style import ACCENT, INK
from .wrap import RowWrap

# Near these, layout takes about ten seconds, and it grows much faster than the graph.
MOST_WIRES = 5_000
MOST_BOXES = 8_000
MARGIN = 8
SMALLER = "Group blocks into subgraphs and draw them collapsed, or use the text view or a .dot file."


def lay_out(diagram: Diagram) -> Picture:
    """The picture of a whole diagram. Raises `Invalid` if it is too large to lay out."""
    wires = sum(len(sheet.wires) for sheet in diagram.sheet.all_sheets())
    if wires > MOST_WIRES:
        raise Invalid(f"this picture has {wires:,} wires, but at most {MOST_WIRES:,} can be laid out. {SMALLER}")
    box = _Layout().sheet(diagram.sheet, None, {})
    parts = [part.moved(MARGIN, MARGIN) for part in box.parts]
    return Picture(box.width + 2 * MARGIN, box.height + 2 * MARGIN, diagram.description, parts)


def lay_out_inside(owner: DiagramNode, outer: Sheet) -> Picture:
    """Lay out one expanded node of the `outer` sheet, by itself."""
    box = _Layout().box(owner, _feeding(outer)[owner])
    parts = [part.moved(MARGIN + box.lead + ARROW, MARGIN) for part in box.parts]
    return Picture(box.lead + ARROW + box.width + box.trail + 2 * MARGIN, box.height + 2 * MARGIN, "", parts)


def _feeding(sheet: Sheet) -> dict[DiagramNode, dict[str, list[Edge]]]:
    feeding: dict[DiagramNode, dict[str, list[Edge]]] = defaultdict(lambda: defaultdict(list))
    for wire in sheet.wires:
        feeding[wire.target.node][wire.target.port].append(wire)
    return feeding


class _Layout:
    """Lays out sheets within sheets, and counts their boxes against one limit."""

    def __init__(self) -> None:
        self.box_count = 0

    def sheet(self, sheet: Sheet, owner: DiagramNode | None, outside: Feeding) -> Box:
        """The sheet as one box, whose pins are those of its owner. `outside` are the wires into the owner."""
        columns, entries, exits = self.fill(sheet, owner, outside)
        self.box_count += sum(map(len, columns.boxes))
        if self.box_count > MOST_BOXES:
            found = f"this picture has at least {self.box_count:,} blocks, ports and wires passing between blocks"
            raise Invalid(f"{found}, but at most {MOST_BOXES:,} can be laid out. {SMALLER}")
        tracks = arrange(columns)
        width = tracks.width
        if owner:
            width = max(width, heading_width(owner))
            for box in entries:
                box.x = 0
            for box in exits:
                box.x = width - box.width
        boxes = [box for column in columns.boxes for box in column if box.parts]
        lines = tracks.lines()
        dots = [Dot(point, ACCENT if feedback else INK) for point, feedback in tracks.junctions()]
        if not owner:
            wrap = RowWrap(tracks.edges, boxes, lines)
            lines = [wrap.line(line) for line in lines]
            dots = [dot._replace(at=wrap.point(dot.at)) for dot in dots]
            for box in boxes:
                box.x, box.y = wrap.point((box.x, box.y))

        corners = [point for line in lines for point in line]
        corners += [point for b in boxes for point in ((b.x, b.y), (b.x + b.width + b.trail, b.y + b.height))]
        xs, ys = zip(*corners or [(0, 0)], strict=True)
        left = 0 if owner else min(xs)
        top = min(ys)
        whole = Box(width if owner else max(xs) - left, math.ceil(max(ys) - top))
        whole.inputs = {pin: round(box.y + y - top) for box in entries for pin, y in box.inputs.items()}
        whole.outputs = {pin: round(box.y + y - top) for box in exits for pin, y in box.outputs.items()}
        parts = [part.moved(box.x, box.y) for box in boxes for part in box.parts]
        parts += _wire_parts(columns.strands, lines)
        parts += [Part(list(dots), {"class": "junctions"})] if dots else []
        whole.parts = [part.moved(-left, -top) for part in parts]
        return whole

    def fill(self, sheet: Sheet, owner: DiagramNode | None, outside: Feeding) -> tuple[Columns, list[Box], list[Box]]:
        """The columns, and the boxes of the owner's inputs and outputs."""
        feeding = _feeding(sheet)
        numbers = column_numbers(sheet)
        last = max(numbers.values(), default=0) + 1
        columns = Columns(last + 1)
        boxes = {node: columns.add(self.box(node, feeding[node]), numbers[node]) for node in sheet.nodes}
        entries: dict[str, Box] = {}
        exits: dict[str, Box] = {}
        if owner:
            for port in owner.inputs:
                entries[port.name] = columns.add(border_box(port, outside[port.name], entering=True), 0)
            for port in owner.outputs:
                exits[port.name] = columns.add(border_box(port, feeding[owner][port.name], entering=False), last)
        for wire in sorted(sheet.wires, key=lambda wire: wire.feedback):
            source = entries[wire.source.port] if wire.source.border else boxes[wire.source.node]
            target = exits[wire.target.port] if wire.target.border else boxes[wire.target.node]
            start = source.outputs[wire.source.port]
            end = target.inputs[wire.target.port, wire.slot]
            columns.connect(wire, Pin(source, start), Pin(target, end))
        return columns, list(entries.values()), list(exits.values())

    def box(self, node: DiagramNode, feeding: Feeding) -> Box:
        if node.inner:
            return frame_box(node, feeding, self.sheet(node.inner, node, feeding))
        return block_box(node, feeding)


def _wire_parts(strands: list[Strand], lines: list[list[Point]]) -> list[Part]:
    shapes: dict[Edge, list[Shape]] = defaultdict(list)
    for strand, line in zip(strands, lines, strict=True):
        colour = ACCENT if strand.wire.feedback else INK
        x, y = line[-1]
        if strand.pins[-1].box.arrows:
            shapes[strand.wire].append(Polygon([(x, y), (x - ARROW, y - 2.2), (x - ARROW, y + 2.2)], colour))
            line = [*line[:-1], (x - ARROW + 1, y)]
        shapes[strand.wire].append(Line(line, colour))
    # Feedback goes underneath, so that a stretch shared with a forward wire stays dark.
    return [_wire_part(wire, shapes[wire]) for wire in sorted(shapes, key=lambda wire: not wire.feedback)]


def _wire_part(wire: Edge, shapes: list[Shape]) -> Part:
    attributes = {
        "id": wire.id,
        "class": "wire feedback" if wire.feedback else "wire",
        "data-source": f"{wire.source}{wire.pick}",
        "data-target": wire.target.node.name,
        "data-port": wire.target.port,
        "data-taps": " ".join(wire.refs),
    }
    return Part(shapes, attributes, f"{wire.source}{wire.pick} → {wire.target} {wire.signal or ''}".strip())
