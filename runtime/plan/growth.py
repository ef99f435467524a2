"""Finds from the wiring alone a signal that is joined to itself, which inference would chase round its loop."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ..authoring import Declaration
from ..netlist import Bundle, Instance, OutputRef, Source
from .digraph import digraph, strong_components


def growing(loop: list[Instance]) -> Instance | None:
    """A block whose output comes back whole to its input, with more joined to it."""
    hops = [
        (ref, OutputRef(block, output), joined)
        for block in loop
        for port, output in _as_wide(block.declared)
        for wire in block.wires.get(port, ())
        for ref, joined in _whole(wire.source, False)
    ]
    if not any(joined for _, _, joined in hops):
        return None
    loops = strong_components(digraph(hop[:2] for hop in hops))
    loop_of = {ref: number for number, members in enumerate(loops) for ref in members}
    return next((end.block for start, end, joined in hops if joined and loop_of[start] == loop_of[end]), None)


@cache
def _as_wide(declared: Declaration) -> list[tuple[str, str]]:
    """Each input with each output that is at least as wide."""
    free = not declared.overrides("describe")
    return [
        (port, output)
        for port, taken in declared.inputs.items()
        for output, given in declared.outputs.items()
        if declared.elementwise or (free and taken.shape == given.shape and str in map(type, taken.shape))
    ]


def _whole(source: Source, joined: bool) -> Iterator[tuple[OutputRef, bool]]:
    """The outputs that a source reads whole, and whether each is joined to others."""
    if isinstance(source, OutputRef):
        yield source, joined
    elif isinstance(source, Bundle):
        for part in source.parts:
            yield from _whole(part, joined or len(source.parts) > 1)
