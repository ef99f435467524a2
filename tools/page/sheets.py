"""The diagram of a page: a picture for the graph and for each subgraph, with the signal on each wire."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from ...runtime.errors import Invalid
from ...runtime.netlist import Source
from ...runtime.plan import Plan
from ..diagram import DiagramNode, End, Sheet, build, readout_id, stub_id, write_svg
from .signals import Signals

# Over all the pictures. Laying them out takes a few seconds, and they take 2 MB.
MOST_WIRES = 2_500
MOST_LISTED = 2_000


def sheets(plan: Plan, signals: Signals, readouts: bool = False) -> list[dict[str, Any]]:
    """Outer ones first. One that is too large to draw has no `svg`, and the page lists its `nodes`."""
    from ..diagram import lay_out, lay_out_inside  # loads Graphviz

    diagram = build(plan, expand=True)
    found = []
    room = MOST_WIRES
    listed = MOST_LISTED
    waiting: deque[tuple[DiagramNode | None, Sheet, Sheet]] = deque([(None, diagram.sheet, diagram.sheet)])
    while waiting and listed > 0:
        owner, sheet, outer = waiting.popleft()
        for node in sheet.nodes:  # each is drawn closed here, and open in its own picture
            node.outputs = [port._replace(readout=readouts and bool(port.carried)) for port in node.outputs]
            if node.inner:
                waiting.append((node, node.inner, sheet))
                node.inner = None
        entry: dict[str, Any] = {"name": owner.name if owner else "", "size": len(sheet.nodes)}
        if owner:
            owner.inner = sheet
            entry["type"] = PureWindowsPath(owner.type).name  # which takes either slash
        try:
            if len(sheet.wires) + len(sheet.nodes) / 4 <= room:
                entry["svg"] = write_svg(lay_out_inside(owner, outer) if owner else lay_out(diagram))
                room -= max(len(sheet.wires), len(sheet.nodes))
                entry["wires"] = [(key, signals.add(label, carried)) for key, label, carried in _wires(sheet, owner)]
        except Invalid:  # too tangled
            room //= 2
        if "svg" not in entry:
            entry["nodes"] = [node.name for node in sheet.nodes[:listed]]
            listed -= len(sheet.nodes)
        found.append(entry)
    return found


def _wires(sheet: Sheet, owner: DiagramNode | None) -> Iterator[tuple[str, str, Source]]:
    """The id of each in the picture, the name of its signal, and what it carries."""
    for wire in sheet.wires:
        yield wire.id, _label(wire.source, wire.pick), wire.carried
    for node in filter(None, [*sheet.nodes, owner]):
        for port in node.outputs:
            if port.carried and not port.read:
                yield stub_id(node, port), _label(End(node, port.name), ""), port.carried
            if port.carried and port.readout:
                yield readout_id(node, port), _label(End(node, port.name), ""), port.carried


def _label(end: End, pick: str) -> str:
    plain = not end.border and [(port.name, port.label) for port in end.node.outputs] == [("y", "")]
    return end.node.name if plain and not pick else f"{end}{pick}"
