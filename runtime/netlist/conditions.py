"""Reads an entry's `while`, and refuses it on a block that cannot pause."""

from __future__ import annotations

from ..document import Node
from ..errors import Invalid
from .device import Device
from .endpoint import Endpoint
from .instance import WHILE, Instance, Scope, Spec, UnresolvedSource


def read_condition(spec: Spec, scope: Scope) -> UnresolvedSource | None:
    """The source of an entry's `while`, which may stand under `split`. An optional input left unwired is none."""
    split = spec.keys["split"].mapping() if "split" in spec.keys else {}
    if WHILE in split and WHILE in spec.keys:
        raise Invalid("`while` is given both here and under `split`. Remove one.", spec.keys[WHILE].start)
    node = split.get(WHILE) or spec.keys.get(WHILE)
    if node is None or scope.lacks(node):
        return None
    if isinstance(node.value, list):
        raise Invalid("`while` takes one source. Join several in a `formula`, with `and` or `or`.", node.where)
    return UnresolvedSource(scope, node, *(spec.row if WHILE in split else (0, 0)))


def with_ports_only(spec: Spec) -> Spec:
    """An entry without the `while` under its `split`, which is no input."""
    split = spec.keys.get("split")
    if not split or WHILE not in split.mapping():
        return spec
    ports = {port: source for port, source in split.mapping().items() if port != WHILE}
    return spec._replace(keys=spec.keys | {"split": Node.holding(ports, split.where)})


def check_pausable(block: Instance) -> None:
    """Refuse a block under `while` that cannot stop and start afresh, or that would stop guarding unasked."""
    declared = block.declared
    cure = "Remove `while`" if block.condition else "Move it out of the subgraph"
    choose = f"{cure}, and choose between signals with a `switch` or a `blend`."
    if issubclass(declared.cls, Device):
        found = f"a device cannot pause, as it needs a command and its limits in every tick. {choose}"
    elif block.has_io or issubclass(declared.cls, Endpoint):
        found = f"it cannot pause, as it exchanges values with the world outside the graph. {choose}"
    elif declared.overrides("close") and block.has_state_in_python:
        found = f"it cannot start afresh within a tick, as it opens something that close() releases. {choose}"
    elif "check" in declared.methods and not declared.outputs and not block.condition:
        found = f"it would stop guarding whenever its subgraph pauses. {cure}, or give it a `while` of its own."
    else:
        return
    raise Invalid(found, block.where)
