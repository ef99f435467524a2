"""Wires each `while` to the blocks that it pauses, and checks what they hold meanwhile."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from ..errors import Invalid, Problems
from ..netlist import WHILE, Device, Instance, Scope, UnresolvedSource, Wire
from ..signal import show_shape
from .setup import input_wires
from .wiring import follow


def connect_conditions(blocks: list[Instance], scopes: list[Scope], problems: Problems) -> None:
    """Give each block under `while` its conditions as wires. They size nothing, so this comes after inference."""
    wires: dict[UnresolvedSource, Wire] = {}
    for entry in (*scopes, *blocks):
        if entry.condition:
            with problems.at(entry.condition.node.where, entry.name):
                wires[entry.condition] = _one_number(follow(entry.condition))
    for block in blocks:
        if block.conditions and all(condition in wires for condition in block.conditions):
            block.wires[WHILE] = [wires[condition] for condition in block.conditions]
    if not problems:
        for scope in scopes:
            _check_outputs_hold(scope, problems)
        for device in (block for block in blocks if issubclass(block.declared.cls, Device)):
            _check_commands(device, problems)


def check_in_step(block: Instance, path: Iterable[Instance], rate: float) -> None:
    """Refuse a latency that would depend on the tick of a resume, by way of a slow block that counts from another."""
    for other in path:
        apart = set(other.activation.conditions) != set(block.activation.conditions)
        if apart and math.gcd(_resume_grid(block), _resume_grid(other)) % other.period:
            slow = f"{rate / other.period:g} Hz"
            found = f"its output comes back through {other.name} at {slow}, and a `while` may put the two out of step"
            raise Invalid(f"{found}. Pass that condition through a `gain` with `k: 1` and `rate: {slow}`.")


def _resume_grid(block: Instance) -> int:
    """A number of which every tick at which the block can start is a multiple."""
    conditions = set(block.activation.conditions)
    sources = (ref.block for ref, _ in conditions)
    return math.gcd(*(each.period if conditions.issuperset(each.activation.conditions) else 1 for each in sources))


def _one_number(wire: Wire) -> Wire:
    signal = wire.source.signal()
    if signal and signal.size != 1:
        names = signal.axis_names(0)
        output = next(wire.source.refs())
        whole = str(output) if wire.source == output and wire.text == output.block.name else wire.text
        cure = f"Name one element, like {whole}.{names[0] if names else 0}."
        raise Invalid(f"`while` takes one number, but {wire.text} gives {show_shape(signal.shape)}. {cure}")
    return wire


def _check_outputs_hold(scope: Scope, problems: Problems) -> None:
    """Refuse an output of a subgraph under `while` that is a mere wire from an input, since it would never hold."""
    if not scope.condition:
        return
    for port, node in scope.outputs.items():
        refs = follow(UnresolvedSource(scope, node)).source.refs()
        if any(scope.condition not in ref.block.conditions for ref in refs):
            found = f"{scope.name}.{port} only passes on an input, so it cannot hold while {scope.name} pauses"
            problems.add(node.where, f"{found}. Pass it through a `gain` with `k: 1`.")


def _check_commands(device: Instance, problems: Problems) -> None:
    """Refuse a device's command that is 0 until a block first runs, and stands still whenever that pauses."""
    for block in _paused_commands(device):
        first = "its `initial`" if block.lag else "0"
        found = f"{device.name} would be commanded with {first} until {block.name} first runs, and with its last output"
        cure = "Put a `switch` or a `blend` between them, to say what the command is meanwhile."
        problems.add(block.wires[WHILE][-1].where, f"{found} whenever it pauses. {cure}")


def _paused_commands(device: Instance) -> Iterator[Instance]:
    """The blocks under `while` that reach a device by way of blocks with one input."""
    seen = {device}
    waiting = [device]
    while waiting:
        for block in dict.fromkeys(ref.block for ref in waiting.pop().refs() if ref.block not in seen):
            seen.add(block)
            wires = input_wires(block)
            if block.conditions:
                yield block
            elif sum(map(len, wires.values())) == 1 and not issubclass(block.declared.cls, Device):
                waiting.append(block)
