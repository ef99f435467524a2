"""Turns a plan into the model of its diagram.

Each wire stays on one sheet. One that reaches inside a subgraph or a repeat leaves it by a port of its own, named
after the path: `empty.kf.x`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...runtime.document import Node
from ...runtime.errors import Invalid, Where
from ...runtime.netlist import WHILE, Entry, Instance, OutputRef, Repeat, Scope, Source, UnresolvedSource
from ...runtime.plan import Plan, follow
from ...runtime.signal import Signal
from ..printing import one_line, show_rate
from .flow import in_flow_order
from .model import Diagram, DiagramNode, Edge, End, NodePort, Sheet
from .notes import block_notes, operand_ports

Keys = Sequence[str]
Inputs = list[tuple[NodePort, list[UnresolvedSource]]]


def build(plan: Plan, expand: bool) -> Diagram:
    """The diagram of a plan. With `expand`, each subgraph and repeat has its inner sheet."""
    sheet = _Builder(plan, expand).scope_sheet(plan.scope, None)
    return Diagram(one_line(plan.description), sheet)


class _Builder:
    """Makes the sheet of a scope or a repeat, and with `expand` those inside it."""

    def __init__(self, plan: Plan, expand: bool) -> None:
        self.rate = plan.rate
        self.expand = expand
        self.holds = {block: hold for hold in plan.holds for block in hold.readers}
        self.levels = {
            str(OutputRef(block, port)): level
            for level, blocks in enumerate(plan.levels)
            for block in blocks
            for port in block.declared.outputs
        }
        self.read: dict[DiagramNode, dict[str, Keys]] = {}  # each node's outputs in use, and the keys that lead to them

    def scope_sheet(self, scope: Scope, owner: DiagramNode | None) -> Sheet:
        entries = {name: entry for name, entry in scope.entries.items() if entry}
        nodes = {name: self.node(entry) for name, entry in entries.items()}

        def wire(feed: UnresolvedSource, target: End, slot: int) -> Edge:
            name, *keys = feed.node.text().split(".")
            if owner and name in scope.inputs:
                source = End(owner, name, border=True)
            else:
                source, keys = self.output(nodes[name], entries[name], keys)
            return _wire(source, target, slot, keys, follow(UnresolvedSource(scope, feed.node)).source)

        wires: list[Edge] = []
        for name, node in nodes.items():
            for port, unresolved in _inputs(entries[name]):
                node.inputs.append(port)
                wires += [wire(feed, End(node, port.name), slot) for slot, feed in enumerate(unresolved)]
        if owner:
            for port in owner.outputs:
                written = scope.outputs.get(port.name) or Node.of(".".join(self.read[owner][port.name]))
                wires.append(wire(UnresolvedSource(scope, written), End(owner, port.name, border=True), 0))
        return self.finish(nodes, entries, wires)

    def repeat_sheet(self, repeat: Repeat, owner: DiagramNode) -> Sheet:
        nodes = {name: self.node(copy) for name, copy in repeat.entries.items()}
        shared = {port.name for port in owner.inputs}
        wires: list[Edge] = []
        for name, node in nodes.items():
            for port, unresolved in _inputs(repeat.entries[name]):
                node.inputs.append(port)
                for slot, feed in enumerate(unresolved):
                    outer = _outer_port(port, slot, unresolved)
                    source = End(owner, outer if outer in shared else f"{name}:{outer}", border=True)
                    row = [str(feed.row)] if feed.rows else []
                    wires.append(_wire(source, End(node, port.name), slot, row, follow(feed).source))
        for port in owner.outputs:
            keys = self.read[owner][port.name]
            names = list(nodes)
            if keys and keys[0] in nodes:  # the output of one copy
                names = keys[:1]
                keys = keys[1:]
            for slot, name in enumerate(names):
                copy = repeat.entries[name]
                source, _ = self.output(nodes[name], copy, keys)
                wires.append(_wire(source, End(owner, port.name, border=True), slot, (), _source(copy, keys)))
        return self.finish(nodes, repeat.entries, wires)

    def node(self, entry: Entry) -> DiagramNode:
        if isinstance(entry, Repeat):
            first, *others = (self.node(copy) for copy in entry.entries.values())
            notes = [note for note in first.notes if all(note in other.notes for other in others)]
            return DiagramNode(entry.name, "repeat", first.type, notes, tuple(entry.entries))
        blocks = _blocks(entry)
        periods = {block.period for block in blocks}
        notes = [show_rate(self.rate / min(periods))] if len(periods) == 1 and periods != {1} else []
        if isinstance(entry, Instance) and entry.lag:
            notes.append(f"background: {1e3 * entry.lag / self.rate:g} ms")
        if hold := next(filter(None, map(self.holds.get, blocks)), None):
            notes += ["hold inside:" if isinstance(entry, Scope) else "input held:", hold.cure.brief]
        if isinstance(entry, Scope):
            return DiagramNode(entry.name, "subgraph", one_line(entry.type_name), notes)
        return DiagramNode(entry.name, "block", one_line(entry.type_name), block_notes(entry) + notes)

    def output(self, node: DiagramNode, entry: Entry, keys: Keys) -> tuple[End, Keys]:
        """The output that the keys name, and the keys that are left over to pick elements of it."""
        path, picks = _output_path(entry, keys)
        self.read.setdefault(node, {}).setdefault(".".join(path), keys[: len(keys) - len(picks)])
        return End(node, ".".join(path)), picks

    def finish(self, nodes: dict[str, DiagramNode], entries: Mapping[str, Entry], wires: list[Edge]) -> Sheet:
        """Give the nodes their outputs and inner sheets, now that it is known what is read from them."""
        for name, node in nodes.items():
            entry = entries[name]
            read = self.read.setdefault(node, {})
            declared = _declared_outputs(entry)
            wired = set(read)
            if isinstance(entry, Scope):
                read |= {port: [port] for port in declared}
            elif declared and not read:
                self.output(node, entry, [])
            for port in dict.fromkeys(port for port in [*declared, *read] if port in read):
                label = "" if declared == [port] == ["y"] else port
                carried = _source(entry, read[port])
                node.outputs.append(NodePort(port, label, signal_if_checked(carried), port in wired, carried))
            if self.expand and isinstance(entry, Scope):
                node.inner = self.scope_sheet(entry, node)
            elif self.expand and isinstance(entry, Repeat):
                node.inner = self.repeat_sheet(entry, node)
        return in_flow_order(list(nodes.values()), wires, self.levels)


def _inputs(entry: Entry) -> Inputs:
    """The wired inputs, in the order they are declared, and then those of the entry's `background` and `while`."""
    if isinstance(entry, Repeat):
        return _repeat_inputs(entry)
    condition = [(NodePort(WHILE, WHILE), [entry.condition])] if entry.condition else []
    initials = entry.initial.items() if isinstance(entry, Instance) else ()
    wired = {f"until ready {port}".strip(): feed for port, feed in initials if isinstance(feed, UnresolvedSource)}
    return _declared_inputs(entry) + [(NodePort(name, name), [feed]) for name, feed in wired.items()] + condition


def _declared_inputs(entry: Instance | Scope) -> Inputs:
    if isinstance(entry, Scope):
        return [(NodePort(name, name), entry.unresolved[name]) for name in entry.inputs if name in entry.unresolved]
    found: Inputs = []
    for name, port in entry.declared.inputs.items():
        if name in entry.unresolved and port.many and not port.shape:
            found += zip(operand_ports(entry, name), ([feed] for feed in entry.unresolved[name]), strict=True)
        elif name in entry.unresolved:
            label = name.removesuffix("_")  # which a formula's input gets if a field has its name
            found.append(
                (NodePort(name, "" if list(entry.declared.inputs) == ["u"] else label), entry.unresolved[name])
            )
    return found


def _repeat_inputs(repeat: Repeat) -> Inputs:
    """The inputs of a repeat, one for each source. The copies share one, unless `each` wires them differently."""
    users_of: dict[str, dict[str, tuple[str, UnresolvedSource]]] = {}
    for name, copy in repeat.entries.items():
        for port, unresolved in _inputs(copy):
            for slot, feed in enumerate(unresolved):
                label = f"{port.label} (split)".strip() if feed.rows else port.label
                users_of.setdefault(_outer_port(port, slot, unresolved), {})[name] = label, feed
    found: Inputs = []
    for port_name, users in users_of.items():
        label, feed = next(iter(users.values()))
        if len(users) == len(repeat.entries) and len({(text, use.node.value) for text, use in users.values()}) == 1:
            found.append((NodePort(port_name, label), [feed]))
        else:
            for name, (text, use) in users.items():
                found.append((NodePort(f"{name}:{port_name}", f"{name} {text}".strip()), [use]))
    return found


def _outer_port(port: NodePort, slot: int, unresolved: list[UnresolvedSource]) -> str:
    """The name of the repeat's port that carries one source of a copy's input."""
    return f"{port.name}.{slot}" if len(unresolved) > 1 else port.name


def _declared_outputs(entry: Entry) -> list[str]:
    if isinstance(entry, Repeat):
        return _declared_outputs(next(iter(entry.entries.values())))
    return list(entry.outputs if isinstance(entry, Scope) else entry.declared.outputs)


def _output_path(entry: Entry | None, keys: Keys) -> tuple[Keys, Keys]:
    """Split keys into an output's path and the picks after it, as `follow` does, but stop at the entry's border."""
    assert entry
    inner = {} if isinstance(entry, Instance) else entry.entries
    if keys and keys[0] in inner and not (isinstance(entry, Scope) and keys[0] in entry.outputs):
        path, picks = _output_path(inner[keys[0]], keys[1:])
        return [keys[0], *path], picks
    if isinstance(entry, Repeat):
        return _output_path(next(iter(inner.values())), keys)
    return keys[:1] or _declared_outputs(entry)[:1], keys[1:]


def _blocks(entry: Entry | None) -> list[Instance]:
    if isinstance(entry, Instance):
        return [entry]
    return [block for inner in entry.entries.values() for block in _blocks(inner)] if entry else []


def _source(entry: Entry, keys: Keys) -> Source:
    # From a scope of its own, because a subgraph's output can hide the block of the same name.
    scope = Scope("", "", Where(""), {"entry": entry})
    return follow(UnresolvedSource(scope, Node.of(".".join(["entry", *keys])))).source


def signal_if_checked(source: Source) -> Signal | None:
    try:
        return source.signal()
    except Invalid:  # nothing reads it, so it was never checked: copies may differ in shape
        return None


def _wire(source: End, target: End, slot: int, picks: Keys, carried: Source) -> Edge:
    refs = tuple(dict.fromkeys(map(str, carried.refs())))
    return Edge(source, target, slot, "".join(f".{key}" for key in picks), signal_if_checked(carried), refs, carried)
