"""Puts a sheet's nodes in signal-flow order, and decides which wires are feedback."""

from __future__ import annotations

import heapq
from collections.abc import Mapping
from typing import Any

import networkx as nx

from .model import DiagramNode, Edge, Sheet


def in_flow_order(nodes: list[DiagramNode], wires: list[Edge], levels: Mapping[str, int]) -> Sheet:
    """`levels` gives each block output's place in a tick, where 0 means that it waits for no input."""
    index = {node: place for place, node in enumerate(nodes)}
    inside = [wire for wire in wires if not wire.source.border and not wire.target.border]
    graph = nx.DiGraph()
    graph.add_nodes_from(range(len(nodes)))
    graph.add_edges_from((index[wire.source.node], index[wire.target.node]) for wire in inside)
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))

    loops = nx.condensation(graph)
    loop_of = loops.graph["mapping"]
    arrives: dict[int, int] = {}  # when a node's first input from its own loop is ready
    for wire in inside:
        source, target = index[wire.source.node], index[wire.target.node]
        for level in (levels[ref] for ref in wire.refs if loop_of[source] == loop_of[target]):
            arrives[target] = min(level, arrives.get(target, level))
    earliest: dict[int, int] = {}  # when its first output that can depend on such an input is
    for wire in inside:
        source = index[wire.source.node]
        for level in (levels[ref] for ref in wire.refs if levels[ref] > arrives.get(source, 0)):
            earliest[source] = min(level, earliest.get(source, level))
    fed = {index[wire.target.node] for wire in wires if wire.source.border and not wire.target.border}

    members = {loop: loops.nodes[loop]["members"] for loop in loops}
    order = [
        nodes[place]
        for loop in nx.lexicographical_topological_sort(loops, key=lambda loop: min(members[loop]))
        for place in _open_loop(graph, members[loop], earliest, fed)
    ]
    rank = {node: place for place, node in enumerate(order)}
    for wire in inside:
        wire.feedback = rank[wire.source.node] >= rank[wire.target.node]
    return Sheet(order, wires)


def _open_loop(graph: Any, loop: set[int], earliest: dict[int, int], fed: set[int]) -> list[int]:
    """Order nodes that all depend on one another.

    When none has all its inputs, start where a reader would: at a node that signals already reach, as early in the
    tick as can be. Nodes that only give out their state (plants, delays) come last, so their outputs are the feedback.
    """

    def claim(node: int, reached: bool) -> tuple[bool, bool, bool, int, int]:
        return waiting[node] > 0, node not in earliest, not reached, earliest.get(node, 0), node

    waiting = {node: sum(source in loop for source in graph.pred[node]) for node in loop}
    queue = sorted(claim(node, node in fed or waiting[node] < len(graph.pred[node])) for node in loop)
    order: dict[int, None] = {}
    while queue:
        node = heapq.heappop(queue)[-1]
        if node not in order:
            order[node] = None
            for reader in loop.intersection(graph.succ[node]):
                waiting[reader] -= 1
                heapq.heappush(queue, claim(reader, True))
    return list(order)
