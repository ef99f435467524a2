"""Orders the blocks within a tick, and finds algebraic loops between ports."""

from __future__ import annotations

import itertools
from graphlib import CycleError, TopologicalSorter

from ..errors import Problems
from ..netlist import BACKGROUND, WHILE, Instance, OutputRef, Wire
from ..system import without_collector
from .digraph import reverse, strong_components
from .wiring import LOOP_CURE

MOST_HOPS_SHOWN = 30
CONDITION_CURE = (
    "All outputs of a block wait for its `while`, since resuming starts its state afresh. "
    "Put a `delay` block in the loop, outside that `while`."
)

# A block, and the inputs that some of its outputs wait for.
Stage = tuple[Instance, tuple[str, ...]]
# For each stage, the stages that wait for it, each with the output, the input and the wire between the two.
Dependencies = dict[Stage, dict[Stage, tuple[OutputRef, str, Wire]]]


@without_collector()
def order_blocks(blocks: list[Instance], problems: Problems) -> list[list[Instance]]:
    """Levels of blocks, each needing only the levels before it.

    A block is first taken whole. Only in a loop is it split by what each output needs, and only if the loop remains
    do its parameters' values count. So a block rarely runs twice, and a new value rarely changes the order.
    """
    split: set[Instance] = set()
    exact: set[Instance] = set()
    for refined in (split, exact, None):
        graph = _dependencies(blocks, split, exact)
        try:
            levels = _levels(graph)
        except CycleError:
            loops = [loop for loop in strong_components(graph) if _is_loop(graph, loop)]
        else:
            position = {block: index for index, block in enumerate(blocks)}
            return [sorted({block for block, _ in level}, key=position.__getitem__) for level in levels]
        if refined is None:
            for loop in loops:
                _report(graph, loop, problems)
        else:
            refined.update(block for loop in loops for block, _ in loop)
    return []


def _levels(graph: Dependencies) -> list[tuple[Stage, ...]]:
    sorter = TopologicalSorter(reverse(graph))
    sorter.prepare()
    levels = []
    while level := sorter.get_ready():
        levels.append(level)
        sorter.done(*level)
    return levels


def _is_loop(graph: Dependencies, stages: list[Stage]) -> bool:
    return len(stages) > 1 or stages[0] in graph[stages[0]]


def _dependencies(blocks: list[Instance], split: set[Instance], exact: set[Instance]) -> Dependencies:
    def stage(block: Instance, port: str | None) -> Stage:
        needs = block.needs(port if block in split else None)
        if block in exact:
            needs = tuple(name for name in needs if _feeds_through(block, name))
        return block, needs

    graph: Dependencies = {}
    for block in blocks:
        ports = block.declared.outputs if block in split else [None]
        for reader in dict.fromkeys(stage(block, port) for port in ports):
            graph.setdefault(reader, {})
            for port, wires in block.wires.items():
                if port in (WHILE, BACKGROUND) or block.declared.port_of(port) in reader[1]:
                    hops = ((ref, port, wire) for wire in wires for ref in wire.source.refs())
                    for hop in hops:
                        graph.setdefault(stage(*hop[0]), {})[reader] = hop
    return graph


def _feeds_through(block: Instance, port: str) -> bool:
    if not block.objects:  # its setup failed, so it gets the benefit of the doubt
        return not block.declared.overrides("feeds_through")
    return any(lane.feeds_through(port) for lane in block.objects)


def _shortest_cycle(graph: Dependencies, first: Stage) -> list[Stage]:
    """The shortest way from a stage round to itself, where several loops are tangled together."""
    came_from: dict[Stage, Stage] = {}
    waiting = [first]
    for stage in waiting:  # grows as it goes
        new = [reader for reader in graph[stage] if reader not in came_from]
        came_from |= dict.fromkeys(new, stage)
        waiting += new
        if first in came_from:
            break
    cycle = [first, came_from[first]]
    while cycle[-1] != first:
        cycle.append(came_from[cycle[-1]])
    return cycle[::-1]


def _report(graph: Dependencies, loop: list[Stage], problems: Problems) -> None:
    first = min(loop, key=lambda stage: (stage[0].where[:3], stage[0].name, stage[1]))
    hops = [graph[start][end] for start, end in itertools.pairwise(_shortest_cycle(graph, first))]
    lines = [f"algebraic loop: each port needs the one before it in the same tick.\n     {hops[0][0]}"]
    for (_, port, wire), (output, _, _) in zip(hops, hops[1:] + hops[:1], strict=True):
        lines.append(f"  -> {output.block.name}.{port}  wire, {', '.join(map(str, [*wire.via[::-1], wire.where]))}")
        lines.append(f"  -> {output}  feedthrough, {output.block.where}")
    if len(hops) > MOST_HOPS_SHOWN:
        lines[2 * MOST_HOPS_SHOWN - 1 : -2] = [f"  ... {len(hops) - MOST_HOPS_SHOWN:,} more blocks"]
    cure = CONDITION_CURE if any(port == WHILE for _, port, _ in hops) else LOOP_CURE
    problems.add(hops[0][0].block.where, "\n".join([*lines, cure]))
