"""Walks of a directed graph. networkx has them too, but importing it takes longer than loading most graphs.

A graph maps each node to its successors. Every walk follows the order of those, so it is the same in any process.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

N = TypeVar("N", bound=Hashable)


def digraph(edges: Iterable[tuple[N, N]], nodes: Iterable[N] = ()) -> dict[N, dict[N, None]]:
    """The graph of these nodes, and then of any others that the edges join."""
    graph: dict[N, dict[N, None]] = {node: {} for node in nodes}
    for start, end in edges:
        graph.setdefault(start, {})[end] = None
        graph.setdefault(end, {})
    return graph


def edges_of(graph: Mapping[N, Iterable[N]]) -> list[tuple[N, N]]:
    return [(start, end) for start, ends in graph.items() for end in ends]


def reverse(graph: Mapping[N, Iterable[N]]) -> dict[N, dict[N, None]]:
    return digraph(((end, start) for start, end in edges_of(graph)), graph)


def postorder(graph: Mapping[N, Iterable[N]], roots: Iterable[N]) -> list[N]:
    """All that the roots reach, with themselves, as a depth-first search finishes with each."""
    return [node for tree in _trees(graph, roots) for node in tree]


def strong_components(graph: Mapping[N, Iterable[N]]) -> list[list[N]]:
    """The groups in which every node reaches every other, each after those that lead to it. By Kosaraju's method."""
    return _trees(reverse(graph), postorder(graph, graph)[::-1])


def weak_components(graph: Mapping[N, Iterable[N]]) -> list[list[N]]:
    """The groups that edges join, whichever way they point."""
    backwards = reverse(graph)
    return _trees({node: [*ends, *backwards[node]] for node, ends in graph.items()}, graph)


def _trees(graph: Mapping[N, Iterable[N]], roots: Iterable[N]) -> list[list[N]]:
    """For each root that no earlier one reaches, the new nodes that it reaches, in postorder."""
    seen = set[N]()
    trees: list[list[N]] = []
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        trees.append([])
        path = [(root, iter(graph[root]))]
        while path:
            for node in path[-1][1]:
                if node not in seen:
                    seen.add(node)
                    path.append((node, iter(graph[node])))
                    break
            else:
                trees[-1].append(path.pop()[0])
    return trees
