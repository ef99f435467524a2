"""Refuses a start position that would be the placeholder of a delay."""

from __future__ import annotations

from collections.abc import Iterator

from ..errors import Problems
from ..netlist import BACKGROUND, Instance


def start_ports(block: Instance) -> tuple[str, ...]:
    """The inputs from whose first sample a block starts to move, which its class lists in `starts_from`."""
    return getattr(block.declared.cls, "starts_from", ())


def is_delay(block: Instance) -> bool:
    """Whether a block passes samples on later, and so begins with a value that is no sample."""
    return block.declared.cls.moves_samples and "update" in block.declared.methods


def check_starts(blocks: list[Instance], problems: Problems) -> None:
    """Refuse a start that comes through a delay with no `initial`.

    A block passes its start on while it waits for a sample, so that must be a value that somebody chose.
    """
    for block in blocks:
        for port in start_ports(block):
            for delay in filter(_has_placeholder, dict.fromkeys(_upstream(block, port))):
                found = f"{port} comes through {delay.name}, which gives 0 until its first sample arrives"
                cure = f"Use a `sensor` with a `delay`, or give {delay.name} the true start as its `initial`."
                problems.add(block.wires[port][0].where, f"{block.name}: {found}, so it would command 0. {cure}")


def _has_placeholder(block: Instance) -> bool:
    if not is_delay(block) or "initial" in block.given:
        return False
    return any(any(lane.delays(port).values()) for lane in block.objects for port in block.declared.outputs)


def _upstream(block: Instance, port: str) -> Iterator[Instance]:
    """The blocks whose outputs reach an input within a tick."""
    refs = list(block.refs([port]))
    seen = set(refs)
    for ref in refs:  # grows as it goes
        yield ref.block
        needed = ref.block.needs(ref.port)
        passed = [name for name in needed if any(lane.feeds_through(name) for lane in ref.block.objects)]
        new = [source for source in ref.block.refs([*passed, BACKGROUND]) if source not in seen]
        seen.update(new)
        refs += new
