"""Follows each source as written, through subgraph ports and repeats, to the outputs it reads."""

from __future__ import annotations

from .. import limits
from ..errors import Invalid, Problems, Reported, Where, nearest, suggest
from ..file.node import Node
from ..instance import Bundle, Element, Entry, Feed, Instance, Repeat, Scope, Source, Tap, Wire

MOST_HOPS = 100


def connect(blocks: list[Instance], scopes: list[Scope], problems: Problems) -> None:
    """Fill every block's `wires`. A port whose source is at fault is left out."""
    for block in blocks:
        for port, feeds in block.feeds.items():
            with problems.at(feeds[0].node.where, f"{block.name}.{port}"):
                block.wires[port] = _port_wires(block, port, feeds, problems)
    for scope in scopes:  # a port that nothing reads is checked too
        ends = [Feed(scope, node) for node in scope.outputs.values()]
        for feed in ends + [feed for feeds in scope.feeds.values() for feed in feeds]:
            with problems.at(feed.node.where):
                follow(feed)


def follow(feed: Feed) -> Wire:
    tracer = _Tracer()
    return Wire(tracer.feed(feed), feed.node.text(), feed.node.where, tuple(dict.fromkeys(tracer.passed[1:])))


def look_up(scope: Scope, name: str) -> Source:
    """The source that a Python caller names, in a graph that has passed its checks."""
    try:
        source = follow(Feed(scope, Node.of(name))).source
        source.signal()
    except Invalid as error:
        raise KeyError(f"{name}: {error}") from None
    return source


def _port_wires(block: Instance, port: str, feeds: list[Feed], problems: Problems) -> list[Wire]:
    declared = block.declared.inputs[port]
    if port in block.given:
        raise Invalid("is wired and is also given a value. Keep one.", block.given[port])
    wires: list[Wire] = []
    for feed in feeds:
        with problems.at(feed.node.where):
            wires.append(follow(feed))
    if len(wires) < len(feeds):
        raise Reported
    if declared.many and not declared.shape:
        if len(wires) > limits.SOURCES:
            raise Invalid(f"takes at most {limits.SOURCES:,} sources, but has {len(wires):,}. Use several blocks.")
        return wires
    if len(wires) == 1 and not declared.many:
        return wires
    source = Bundle([wire.source for wire in wires], tuple(map(_short_name, feeds)), len(declared.shape) > 1)
    return [Wire(source, f"[{', '.join(wire.text for wire in wires)}]", wires[0].where)]


def _short_name(feed: Feed) -> str:
    """What to call a source among others: `ref`, `gyro` for `kf.x.gyro`, `kf_x` for `kf.x`."""
    parts = feed.node.text().split(".")
    return parts[-1] if len(parts) > 2 and not parts[-1].isdecimal() else "_".join(parts)


class _Tracer:
    def __init__(self) -> None:
        self.trail: list[tuple[Scope, Node]] = []
        self.passed: list[Where] = []

    def feed(self, feed: Feed) -> Source:
        source = self.source(feed.scope, feed.node)
        return Element(source, str(feed.row), feed.rows) if feed.rows else source

    def source(self, scope: Scope, node: Node) -> Source:
        if not isinstance(node.value, str):
            cure = "For a fixed value, add a `constant` block."
            raise Invalid(f"expected a source like block.port, found {node.shown()}. {cure}", node.where)
        if (scope, node) in self.trail:
            raise _wire_loop([hop for _, hop in self.trail[self.trail.index((scope, node)) :]])
        if len(self.trail) > MOST_HOPS or len(self.passed) > limits.BLOCKS:
            raise Invalid("this wire passes too many subgraph ports. Wire it more directly.", self.trail[0][1].where)
        self.trail.append((scope, node))
        self.passed.append(node.where)
        name, *keys = node.value.split(".")
        try:
            if name in scope.inputs:
                source = self.subgraph_input(scope, name)
            elif name in scope.entries:
                source, keys = self.output(scope.entries[name], keys)
            elif "[" in name:
                raise Invalid(f"there is no block {name!r}. Write an element as block.port.0, without brackets.")
            else:
                raise Invalid(f"there is no block {name!r}. {suggest(name, [*scope.entries, *scope.inputs])}")
        except Invalid as error:
            raise Invalid(str(error), error.where or node.where) from None
        self.trail.pop()
        for key in keys[:MOST_HOPS]:
            source = Element(source, key)
        return source

    def subgraph_input(self, scope: Scope, port: str) -> Source:
        if port not in scope.feeds:
            raise Reported
        parts = [self.feed(feed) for feed in scope.feeds[port]]
        return parts[0] if len(parts) == 1 else Bundle(parts, tuple(map(_short_name, scope.feeds[port])), False)

    def output(self, entry: Entry | None, keys: list[str]) -> tuple[Source, list[str]]:
        """The output that the keys lead to, and those of them that are left to pick elements."""
        if entry is None:
            raise Reported
        if isinstance(entry, Repeat):
            if keys and keys[0] in entry.entries:
                return self.output(entry.entries[keys[0]], keys[1:])
            found = [self.output(copy, keys) for copy in entry.entries.values()]
            return Bundle([source for source, _ in found], tuple(entry.entries), True), found[0][1]
        ports = entry.outputs if isinstance(entry, Scope) else entry.declared.outputs
        if isinstance(entry, Scope) and keys and keys[0] in entry.entries and keys[0] not in ports:
            return self.output(entry.entries[keys[0]], keys[1:])
        if not ports:
            raise Invalid(f"{entry.name} has no outputs. Name another block.")
        first = next(iter(ports))
        port = keys[0] if keys else first
        if port not in ports:
            element = "" if nearest(port, ports) else f" For an element, write {entry.name}.{first}.{port}."
            raise Invalid(f"{entry.name} has no output {port!r}. {suggest(port, ports)}{element}")
        source = self.source(entry, entry.outputs[port]) if isinstance(entry, Scope) else Tap(entry, port)
        return source, keys[1:]


def _wire_loop(hops: list[Node]) -> Invalid:
    start = min(range(len(hops)), key=lambda index: hops[index].where[:3])
    hops = hops[start:] + hops[: start + 1]
    lines = "".join(f"\n  <- {hop.value}  wire, {hop.where}" for hop in hops)
    cure = "Put a `delay` block in the loop, or feed back an output that comes from a state."
    return Invalid(f"algebraic loop: these subgraph ports only pass one another on.{lines}\n{cure}", hops[0].where)
