"""Matches the sources under an entry's `in` and `split` to its input ports."""

from __future__ import annotations

from collections.abc import Set

from ..authoring import REQUIRED, Equations
from ..document import Node, report_unknown_keys
from ..errors import Problems, count_of
from .instance import Instance, Scope, Spec, UnresolvedSource


def read_sources(entry: Instance | Scope, spec: Spec, excused: Set[object], outer: Scope, problems: Problems) -> None:
    """Fill the entry's `unresolved`. A port that is `excused` has been reported already, if it is not wired."""
    ports = entry.inputs if isinstance(entry, Scope) else tuple(entry.declared.inputs)
    if not ports and isinstance(entry, Instance) and entry.has_unknown_ports:
        return
    wired = _by_port(entry, ports, spec.keys.get("in", Node(None, entry.where)), problems)
    split = _by_port(entry, ports, spec.keys["split"], problems) if "split" in spec.keys else {}
    written = wired | split
    for given, rows in ((wired, (0, 0)), (split, spec.row)):
        for port, sources in given.items():
            if port in entry.unresolved:
                problems.add(sources.start, f"{entry.name}.{port} is wired under both `in` and `split`. Keep one.")
                continue
            present = [item for item in sources.listed() if not outer.lacks(item)]
            if present and port in ports:
                entry.unresolved[port] = [UnresolvedSource(outer, item, *rows) for item in present]
            elif sources.listed() and not present:  # no wire: so one subgraph serves a device and its simulation
                written.pop(port, None)

    missing = [port for port in _required(entry) if port not in entry.unresolved and port not in excused]
    for port in report_unknown_keys(written, ports, missing, f"{entry.name} has no input", problems):
        problems.add(entry.where, f"{entry.name}.{port} is not wired. Add `in: {{{port}: SOURCE}}`.")


def _required(entry: Instance | Scope) -> list[str]:
    if isinstance(entry, Scope):
        return [port for port in entry.inputs if port not in entry.optional]
    if entry.has_unknown_ports:  # a port may stand for a name that was refused
        return []
    return [name for name, port in entry.declared.inputs.items() if port.default is REQUIRED]


def _by_port(entry: Instance | Scope, ports: tuple[str, ...], sources: Node, problems: Problems) -> dict[str, Node]:
    if isinstance(sources.value, dict):
        if isinstance(entry, Instance) and issubclass(entry.declared.cls, Equations):
            named = {entry.declared.cls.port_of(name): item for name, item in sources.value.items()}
            return {port: item for port, item in named.items() if port in ports}  # a bad name is reported already
        return sources.value
    if len(ports) == 1 and isinstance(entry, Instance) and entry.declared.inputs[ports[0]].many:
        return {ports[0]: sources}
    listed = sources.listed()
    if len(listed) > len(ports):
        takes = count_of(len(ports), "input") + (f" ({', '.join(ports)})" if ports else "")
        cure = "Remove the extra ones, or join them with a mux." if ports else "Remove `in`."
        problems.add(sources.where, f"{entry.name} has {takes}, but is given {len(listed)}. {cure}")
        if isinstance(entry, Instance):
            entry.broken = True
    return dict(zip(ports, listed, strict=False))
