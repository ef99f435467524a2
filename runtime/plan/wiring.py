"""Follows each source as written, through subgraph ports and repeats, to the outputs it reads."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .. import limits
from ..document import Node
from ..errors import Invalid, Problems, Reported, Where, closest_name, suggest
from ..netlist import READY, Bundle, Element, Entry, Instance, OutputRef, Repeat, Scope, Source, UnresolvedSource, Wire
from ..signal import Labels
from ..system import without_collector

LOOP_CURE = "Put a `delay` block in the loop, or feed back an output that comes from a state."


@without_collector()
def connect(blocks: list[Instance], scopes: list[Scope], problems: Problems) -> None:
    """Fill every block's `wires`. A port whose source is at fault is left out."""
    tracer = _Tracer()
    for block in blocks:
        for port, unresolved in block.unresolved.items():
            wires = tracer.wires(unresolved, problems)
            if len(wires) == len(unresolved):
                with problems.at(unresolved[0].node.where, f"{block.name}.{port}"):
                    block.wires[port] = _for_port(block, port, wires)
    for scope in scopes:  # a port that nothing reads is checked too
        tracer.wires([UnresolvedSource(scope, node) for node in scope.outputs.values()], problems)
        tracer.wires([written for unresolved in scope.unresolved.values() for written in unresolved], problems)


def follow(written: UnresolvedSource) -> Wire:
    """The wire that one source stands for."""
    return _Tracer().wire(written)


def look_up(scope: Scope, name: str) -> Source:
    """The source that a Python caller names, in a graph that has passed its checks."""
    try:
        source = follow(UnresolvedSource(scope, Node.of(name))).source
        source.signal()
    except Invalid as error:
        raise KeyError(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    return source


def _for_port(block: Instance, port: str, wires: list[Wire]) -> list[Wire]:
    """A port's wires: one for each source if it takes them one by one, and otherwise one for them all."""
    declared = block.declared.inputs[port]
    if port in block.given:
        raise Invalid("is wired and is also given a value. Keep one.", block.given[port])
    if declared.many and not declared.shape:
        if len(wires) > limits.SOURCES:
            raise Invalid(f"takes at most {limits.SOURCES:,} sources, but has {len(wires):,}. Use several blocks.")
        return wires
    if len(wires) == 1 and not declared.many:
        return wires
    source = Bundle([wire.source for wire in wires], _short_names(block.unresolved[port]), len(declared.shape) > 1)
    return [Wire(source, f"[{', '.join(wire.text for wire in wires)}]", wires[0].where)]


def _short_names(unresolved: Sequence[UnresolvedSource]) -> Labels:
    """What to call each source among the others: `ref`, `gyro` for `kf.x.gyro`, `kf_x` for `kf.x`."""
    split = (written.node.value.split(".") for written in unresolved)
    return tuple(parts[-1] if len(parts) > 2 and not parts[-1].isdecimal() else "_".join(parts) for parts in split)


class _Traced(NamedTuple):
    """A source, the places of the ports it passes, how many outputs it reads, and the length of its longest way."""

    source: Source
    via: tuple[Where, ...] = ()
    refs: int = 1
    hops: int = 0

    def through(self, where: Where) -> _Traced:
        return _Traced(self.source, (where, *self.via), self.refs, self.hops + 1)

    def element(self, key: str, written: Node, rows: int = 0) -> _Traced:
        """An element or row. One copy's row is that copy's own output, so its reader waits for no other copy."""
        whole = self.source
        if isinstance(whole, Bundle) and whole.stacked and (rows == len(whole.parts) if rows else key in whole.names):
            return self._replace(source=whole.parts[int(key) if rows else whole.names.index(key)])
        return self._replace(source=Element(whole, key, written, rows), hops=self.hops + 1)

    @classmethod
    def bundle(cls, parts: Sequence[_Traced], names: Labels, stacked: bool) -> _Traced:
        via = tuple(dict.fromkeys(where for part in parts for where in part.via))
        source = Bundle([part.source for part in parts], names, stacked)
        return cls(source, via, sum(part.refs for part in parts), max(part.hops for part in parts))


class _Tracer:
    """Follows sources, and remembers them, since the copies of a subgraph ask for the same ones."""

    def __init__(self) -> None:
        self.known: dict[tuple[Scope, str], _Traced] = {}
        self.stacks: dict[tuple[Repeat, tuple[str, ...]], _Traced] = {}
        self.trail: dict[tuple[Scope, Node], None] = {}

    def wires(self, unresolved: list[UnresolvedSource], problems: Problems) -> list[Wire]:
        """The wires of those sources that are not at fault."""
        wires: list[Wire] = []
        for written in unresolved:
            with problems.at(written.node.where):
                wires.append(self.wire(written))
        return wires

    def wire(self, written: UnresolvedSource) -> Wire:
        self.trail.clear()
        traced = self.trace(written)
        return Wire(traced.source, written.node.value, written.node.where, traced.via)

    def trace(self, written: UnresolvedSource) -> _Traced:
        traced = self.source(written.scope, written.node)
        return traced.element(str(written.row), written.node, written.rows) if written.rows else traced

    def source(self, scope: Scope, node: Node) -> _Traced:
        if not isinstance(node.value, str):
            cure = " For a fixed value, add a `constant` block." if isinstance(node.value, int | float) else ""
            raise Invalid(f"expected a source like block or block.port, found {node.shown()}.{cure}", node.where)
        if (scope, node.value) in self.known:
            return self.known[scope, node.value]
        if (scope, node) in self.trail:
            hops = list(self.trail)
            raise _wire_loop([hop for _, hop in hops[hops.index((scope, node)) :]])
        name, *keys = node.value.split(".")
        self.trail[scope, node] = None
        self.check_length(len(self.trail) + len(keys), 1)
        try:
            traced, keys = self.named(scope, name, keys)
        except Invalid as error:
            raise Invalid(str(error), error.where or node.where) from None
        for key in keys:
            traced = traced.element(key, node)
        self.check_length(traced.hops, traced.refs)
        self.trail.popitem()
        if not keys:  # a mistake in an element is reported at the place where it is written
            self.known[scope, node.value] = traced
        return traced

    def check_length(self, hops: int, refs: int) -> None:
        if hops > limits.HOPS or refs > limits.BLOCKS:
            found = f"passes more than {limits.HOPS} ports and elements, or joins more than {limits.BLOCKS:,} sources"
            scope, node = next(reversed(self.trail))
            raise Invalid(f"a wire here {found}. Wire it more directly.", scope.where if scope.name else node.where)

    def named(self, scope: Scope, name: str, keys: list[str]) -> tuple[_Traced, list[str]]:
        if name in scope.entries:
            return self.output(scope.entries[name], keys)
        if name in scope.unresolved:
            unresolved = scope.unresolved[name]
            parts = [self.trace(written).through(written.node.where) for written in unresolved]
            return parts[0] if len(parts) == 1 else _Traced.bundle(parts, _short_names(unresolved), False), keys
        if name in scope.optional:
            raise Invalid(f"the optional input {name} of {scope.name} is read here, but is not wired. Wire it.")
        if name in scope.inputs or scope.partial:
            raise Reported
        if "[" in name:
            cure = "Write an element as block.port.0, without brackets."
        elif name.startswith("-"):
            cure = "To negate a signal, use a `gain` or the signs of a `sum`."
        elif " " in name:
            cure = "A source is one name; list several like [a, b]."
        else:
            cure = suggest(name, [*scope.entries, *scope.inputs])
        raise Invalid(f"there is no block {name[:100]!r}. {cure}")

    def output(self, entry: Entry | None, keys: list[str]) -> tuple[_Traced, list[str]]:
        """The output that the keys lead to, and those of them that are left to pick elements."""
        if entry is None:
            raise Reported
        if isinstance(entry, Repeat):
            return self.output_of_copies(entry, keys)
        ports = _ports(entry)
        if isinstance(entry, Scope) and keys and keys[0] in entry.entries and keys[0] not in ports:
            return self.output(entry.entries[keys[0]], keys[1:])
        if not keys and not ports:
            if isinstance(entry, Instance) and entry.has_unknown_ports:
                raise Reported
            raise Invalid(f"{entry.name} has no outputs. Name another block.")
        port = keys[0] if keys else next(iter(ports))
        if port == READY and port not in ports and isinstance(entry, Instance) and entry.ready:
            return _Traced(OutputRef(entry.ready, "y")), keys[1:]
        if port not in ports:
            raise _no_output(entry, entry.name, port, _parts(entry))
        if isinstance(entry, Instance):
            return _Traced(OutputRef(entry, port)), keys[1:]
        return self.source(entry, entry.outputs[port]).through(entry.outputs[port].where), keys[1:]

    def output_of_copies(self, repeat: Repeat, keys: list[str]) -> tuple[_Traced, list[str]]:
        if keys and keys[0] in repeat.entries:
            return self.output(repeat.entries[keys[0]], keys[1:])
        first = next(iter(repeat.entries.values()))
        if keys and keys[0] not in _parts(first):
            raise _no_output(first, repeat.name, keys[0], [*_parts(first), *repeat.entries])
        left = self.output(first, keys)[1]
        port = tuple(keys[: len(keys) - len(left)])
        if (repeat, port) not in self.stacks:
            rows = [self.output(copy, list(port))[0] for copy in repeat.entries.values()]
            self.stacks[repeat, port] = _Traced.bundle(rows, tuple(repeat.entries), True)
        return self.stacks[repeat, port], left


def _ports(entry: Instance | Scope) -> Collection[str]:
    return entry.outputs if isinstance(entry, Scope) else entry.declared.outputs


def _parts(entry: Instance | Scope) -> list[str]:
    """What may follow an entry's name in a source."""
    inner = entry.entries if isinstance(entry, Scope) else [READY] if entry.ready else []
    return list(dict.fromkeys([*_ports(entry), *inner]))


def _no_output(entry: Instance | Scope, name: str, key: str, known: list[str]) -> Exception:
    if isinstance(entry, Scope) and entry.partial:
        return Reported()
    if isinstance(entry, Instance) and entry.has_unknown_ports:
        return Reported()
    first = next(iter(_ports(entry)), None)
    element = f" For an element, write {name}.{first}.{key}." if first and key and not closest_name(key, known) else ""
    return Invalid(f"{name} has no output {key[:100]!r}. {suggest(key, known)}{element}")


def _wire_loop(hops: list[Node]) -> Invalid:
    start = min(range(len(hops)), key=lambda index: hops[index].where[:3])
    hops = hops[start:] + hops[: start + 1]
    lines = "".join(f"\n  <- {hop.value}  wire, {hop.where}" for hop in hops)
    found = "algebraic loop: these subgraph ports only pass one another on."
    return Invalid(f"{found}{lines}\n{LOOP_CURE}", hops[0].where)
