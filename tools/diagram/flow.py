"""Puts a sheet's nodes in signal-flow order, and decides which wires are feedback."""

from __future__ import annotations

import heapq
from collections.abc import Mapping
from typing import Any

import networkx as nx

from .model import DiagramNode, Edge, Sheet


def in_flow_order(nodes: list[DiagramNode], wires: list[Edge], levels: Mapping[str, int]) -> Sheet:
    """Make a sheet. `levels` says how late in a tick each block output is ready: at 0, it waits for no input."""
    index = {node: number for number, node in enumerate(nodes)}
    inside = [wire for wire in wires if not wire.source.border and not wire.target.border]
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(nodes)))
    graph.add_edges_from((index[wire.source.node], index[wire.target.node]) for wire in inside)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))

    loops = nx.condensation(graph)
    loop_of = loops.graph["mapping"]
    arrives: dict[int, int] = {}  # when a node's first input from its own loop is ready
    for wire in inside:
        target = index[wire.target.node]
        if loop_of[index[wire.source.node]] == loop_of[target]:
            for ref in wire.refs:
                arrives[target] = min(levels[ref], arrives.get(target, levels[ref]))
    earliest: dict[int, int] = {}  # when its first output that can depend on such an input is ready
    for wire in inside:
        source = index[wire.source.node]
        for ref in wire.refs:
            if levels[ref] > arrives.get(source, 0):
                earliest[source] = min(levels[ref], earliest.get(source, levels[ref]))
    fed = {index[wire.target.node] for wire in wires if wire.source.border and not wire.target.border}

    members = {loop: loops.nodes[loop]["members"] for loop in loops}
    order = [
        nodes[number]
        for loop in nx.lexicographical_topological_sort(loops, key=lambda loop: min(members[loop]))
        for number in _open_loop(graph, members[loop], earliest, fed)
    ]
    rank = {node: number for number, node in enumerate(order)}
    for wire in inside:
        wire.feedback = rank[wire.source.node] >= rank[wire.target.node]
    return Sheet(order, wires)


def _open_loop(graph: Any, loop: set[int], earliest: dict[int, int], fed: set[int]) -> list[int]:
    """Order nodes that all depend on one another.

    When none has all its inputs, start where a reader would: at a node that signals already reach, as early in the
    tick as can be. Nodes that only give out their state (plants, delays) come last, so their outputs are the feedback.
    """

    def priority(node: int, reached: bool) -> tuple[bool, bool, bool, int, int]:
        return waiting[node] > 0, node not in earliest, not reached, earliest.get(node, 0), node

    waiting = {node: sum(source in loop for source in graph.pred[node]) for node in loop}
    queue = sorted(priority(node, node in fed or waiting[node] < len(graph.pred[node])) for node in loop)
    order: dict[int, None] = {}
    while queue:
        node = heapq.heappop(queue)[-1]
        if node not in order:
            order[node] = None
            for reader in loop.intersection(graph.succ[node]):
                waiting[reader] -= 1
                heapq.heappush(queue, priority(reader, True))
    return list(order)
