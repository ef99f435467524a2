"""The flow of control in a kernel: its loops, an order for its blocks, and where cases that part ways meet again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import networkx as nx

from ..assembly import ENTRY, EXIT, Blocks, NotWidenable


class Region(NamedTuple):
    """Blocks that only some cases take, in order. All of those cases come to `end`."""

    blocks: list[str]
    end: str


class Flow:
    """The `graph` of the blocks that lead to a return without passing a failure. A branch to any other fails.

    `is_partial` says whether a case alone could return by another way.
    In `order`, a block follows all that lead to it, but for the way round a loop, and a loop's blocks stand together.
    """

    def __init__(self, blocks: Blocks, failures: set[str]) -> None:
        whole = nx.DiGraph()
        whole.add_nodes_from(blocks)
        for label, instructions in blocks.items():
            if instructions:
                whole.add_edges_from((label, target) for target in instructions[-1].labels)
        self.is_partial = not failures.isdisjoint(nx.ancestors(whole, EXIT))
        whole.remove_edges_from(list(whole.out_edges(failures)))
        if not nx.has_path(whole, ENTRY, EXIT):
            raise NotWidenable("it always allocates, or calls out")
        living = nx.descendants(whole, ENTRY) & nx.ancestors(whole, EXIT) | {ENTRY, EXIT}
        whole.remove_nodes_from(blocks.keys() - living)
        self.graph = whole

        rank = {label: -index for index, label in enumerate(nx.dfs_postorder_nodes(whole, ENTRY))}
        self.loops: dict[str, set[str]] = {}  # by header
        for latch, header in whole.edges:
            if rank[header] <= rank[latch]:
                self.loops.setdefault(header, set()).update(self._between(header, [latch]))
        if any(ENTRY in loop for loop in self.loops.values()):
            raise NotWidenable("it jumps into a loop")

        def place(label: str) -> list[int]:
            return [*sorted(rank[header] for header, loop in self.loops.items() if label in loop), rank[label]]

        self.order = sorted(whole, key=place)
        self._position = {label: index for index, label in enumerate(self.order)}
        self._dominator = nx.immediate_dominators(whole, ENTRY)

    def deciders(self, label: str) -> set[str]:
        """The blocks whose branches decide by which way, and after how many turns of a loop, a case comes to one."""
        if label in self.loops and self.graph.in_degree(label) == 2:  # cases go round a loop in step
            return set()
        found = self._between(self._dominator[label], self.graph.predecessors(label))
        left = (loop for loop in self.loops.values() if label not in loop and not loop.isdisjoint(found))
        return found.union(*left)

    def regions(self, forks: set[str]) -> dict[str, Region]:
        """The region of each block in one, and of each of the `forks`, which are the blocks at which cases part."""
        regions: dict[str, Region] = {}
        for fork in sorted(forks, key=self._position.__getitem__):
            if fork not in regions:
                region, sharing = self._region_after(fork, regions)
                regions |= dict.fromkeys([*sharing, *region.blocks], region)
        return regions

    def leads_back(self, label: str) -> list[str]:
        """The headers of the loops that a block closes, innermost first."""
        headers = (each for each in self.graph[label] if label in self.loops.get(each, ()))
        return sorted(headers, key=self._position.__getitem__, reverse=True)

    def _region_after(self, fork: str, earlier: dict[str, Region]) -> tuple[Region, set[str]]:
        """Follow every way from a fork until one is left. Gives too the forks of the earlier regions that it joins."""
        inside = set[str]()
        forks = {fork}
        ahead = set(self.graph[fork])
        while len(ahead) > 1:
            label = min(ahead, key=self._position.__getitem__)
            inside.add(label)
            ahead.update(self.graph[label])
            if joined := earlier.get(label):
                forks.update(each for each, region in earlier.items() if region is joined)
                ahead.update(joined.blocks)
            ahead -= inside
        return Region(sorted(inside, key=self._position.__getitem__), ahead.pop()), forks

    def _between(self, start: str, ends: Iterable[str]) -> set[str]:
        """The blocks from which one of `ends` is reached without passing `start`, and those themselves."""
        found = {start}
        waiting = list(ends)
        while waiting:
            label = waiting.pop()
            if label not in found:
                found.add(label)
                waiting += self.graph.predecessors(label)
        return found
