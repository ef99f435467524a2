"""The diagram as a Mermaid flowchart. Mermaid has no ports, so the wires' labels name them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .model import Diagram, DiagramNode, Edge, End, Sheet
from .state_chart import ANY_STATE, Chart


def write_mermaid(diagram: Diagram, charts: Sequence[Chart]) -> str:
    about = [f"%% {_text(diagram.description)}"] if diagram.description else []
    machines = [line for index, chart in enumerate(charts) for line in _chart(chart, f"m{index}")]
    return "\n  ".join(["flowchart LR", *about, *_Writer().sheet(diagram.sheet), *machines]) + "\n"


def _chart(chart: Chart, prefix: str) -> Iterator[str]:
    """A state chart as a part of the flowchart, since a file holds only one kind of diagram.

    It has no frame, which Mermaid would draw over the wires.
    """
    yield f'{prefix}first>"{_text(chart.title)} starts in"]'
    if chart.has_any_state:
        yield f'{prefix}sNone(["{ANY_STATE}"])'
    for index, state in enumerate(chart.states):
        yield f'{prefix}s{index}("{_text(state)}")'
    yield f"{prefix}first --> {prefix}s0"
    for arrow in chart.arrows:
        label = "<br>".join(map(_text, arrow.ranked_lines)) or " "
        yield f'{prefix}s{arrow.source} -->|"{label}"| {prefix}s{arrow.target}'


class _Writer:
    """Writes sheets as Mermaid's lines, and numbers their nodes as it meets them."""

    def __init__(self) -> None:
        self.ids: dict[tuple[DiagramNode, str, str], str] = {}

    def id(self, node: DiagramNode, side: str = "", port: str = "") -> str:
        """The id of a node or a port: a number, because a name like `end` or `a--b` would be read as syntax."""
        return self.ids.setdefault((node, side, port), f"n{len(self.ids)}")

    def sheet(self, sheet: Sheet) -> Iterator[str]:
        for node in sheet.nodes:
            lines = [_text(line) for line in (node.title, *node.details)]
            if not node.inner:
                left, right = ("[", "]") if node.kind == "block" else ("[[", "]]")
                yield f'{self.id(node)}{left}"{"<br>".join(lines)}"{right}'
                continue
            yield f'subgraph {self.id(node)}["{" · ".join(lines)}"]'
            for side, ports in (("in", node.inputs), ("out", node.outputs)):
                for port in ports:
                    yield f'  {self.id(node, side, port.name)}(["{_text(port.name)}"])'
            yield from (f"  {line}" for line in self.sheet(node.inner))
            yield "end"
        yield from map(self.edge, sheet.wires)

    def edge(self, wire: Edge) -> str:
        source, leaves = self.end(wire.source, True)
        target, enters = self.end(wire.target, False)
        leaves += wire.pick
        ports = f"{leaves} → {enters}".strip() if leaves or enters else ""
        label = "<br>".join(_text(line) for line in (ports, str(wire.signal or "")) if line)
        arrow = "-.->" if wire.feedback else "-->"
        return f'{source} {arrow}|"{label}"| {target}' if label else f"{source} {arrow} {target}"

    def end(self, end: End, is_source: bool) -> tuple[str, str]:
        """The id to draw to, and the port's label unless that is a node of its own."""
        side, ports = end.side(is_source)
        if end.node.inner:
            return self.id(end.node, side, end.port), ""
        return self.id(end.node), next(port.label for port in ports if port.name == end.port)


def _text(text: str) -> str:
    """Write as a character code whatever Mermaid, Markdown or HTML could take for syntax."""
    syntax = r"""["#$%&*:;<>\\`{|}~]|(?<![^\W_])_|_(?![^\W_])|^[-+](?= )|(?<=\d)[.)](?= )|(?<=\])\(|(?<=direction) """
    return re.sub(syntax, lambda match: f"#{ord(match[0])};", text)
