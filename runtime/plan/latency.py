"""Finds along the wires how long a block's output takes to come back to it, for each `Latency` field."""

from __future__ import annotations

import copy
import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import limits
from ..authoring import Latency, Scratch
from ..errors import Problems
from ..netlist import Instance, OutputRef, elements
from .conditions import check_in_step
from .setup import set_up

Blend = dict[tuple[int, ...], float]  # for each part of a value: the tick that it comes from in each run, and its share


class OutputElement(NamedTuple):
    """One element of an output."""

    ref: OutputRef
    position: int


class Hop(NamedTuple):
    """A block on the path. It runs every `period` ticks, and holds a value back for `delay` runs."""

    block: Instance
    delay: float

    @property
    def period(self) -> int:
        return self.block.period


def find_latencies(blocks: list[Instance], rate: float, problems: Problems) -> None:
    """Fill the blocks' `latencies`, and set up again those that have one."""
    tracer = _Tracer()
    for block in blocks:
        for name, field in block.declared.of_kind(Latency).items():
            if field.port in block.wires:
                paths = tracer.paths(block, field)
                with problems.at(block.where, block.name):
                    check_in_step(block, (hop.block for path in paths for hop in path), rate)
                found = [_ages(path, block.period) for path in paths]
                if any(map(any, found)):
                    block.latencies[name] = found
        if block.latencies:
            with problems.at(block.where, block.name):
                set_up(block, rate)


def return_path(block: Instance, field: Latency) -> set[Instance]:
    """The blocks by which a `Latency` field's output comes back to its input, which must be wired."""
    return {hop.block for path in _Tracer().paths(block, field) for hop in path}


def _ages(path: Sequence[Hop], period: int) -> tuple[float, ...]:
    """How many runs old the returning value is, in each run until the pattern repeats. A blend has its mean age."""
    runs = np.arange(min(math.lcm(period, *(hop.period for hop in path)) // period, limits.DELAY_TICKS))
    blend: Blend = {tuple((runs * period).tolist()): 1}
    for hop in path:
        blend = _before(hop, blend)
    ages = np.sum([share * (runs - np.array(ticks) // period) for ticks, share in blend.items()], axis=0)
    return tuple(ages.round(9).tolist())  # the shares may not add up to exactly 1


def _before(hop: Hop, blend: Blend) -> Blend:
    """The blend of a block's input that gives this blend of its output."""
    whole = math.floor(hop.delay)
    part = hop.delay - whole
    taps = {whole: 1 - part, whole + 1: part} if part else {whole: 1}
    earlier: Blend = defaultdict(int)
    for ticks, share in blend.items():
        for delay, weight in taps.items():
            moved = ((np.array(ticks) - hop.block.lag) // hop.period - delay) * hop.period
            earlier[tuple(moved.tolist())] += share * weight
    return earlier


class _Tracer:
    """Searches back along the wires, and remembers what feeds each input."""

    def __init__(self) -> None:
        self.feeding = cache(_feeding)
        self._routes = cache(_routes)

    def paths(self, block: Instance, field: Latency) -> list[list[Hop]]:
        """The path of each of a block's lanes, from the field's output round to its input."""
        ends = self.feeding(block, field.port)
        starts = [OutputElement(OutputRef(block, field.since), lane) for lane in range(math.prod(block.lanes))]
        return list(map(self.path, starts, itertools.cycle(ends)))

    def path(self, start: OutputElement, end: OutputElement) -> list[Hop]:
        """The quickest path from `start` to `end`, last block first; nothing if there is none."""
        order = itertools.count()
        seen = set[OutputElement]()
        waiting = [(0.0, next(order), end, list[Hop]())]
        while waiting:
            ticks, _, element, hops = heapq.heappop(waiting)
            if element == start:
                return hops
            if element not in seen and element.ref.block is not start.ref.block:
                seen.add(element)
                for source, delay in self._sources(element):
                    hop = Hop(element.ref.block, delay)
                    heapq.heappush(
                        waiting, (ticks + hop.period * delay + hop.block.lag, next(order), source, [*hops, hop])
                    )
        return []

    def _sources(self, element: OutputElement) -> Iterator[tuple[OutputElement, float]]:
        """What an element is made from, and how many of its block's runs earlier."""
        block, output = element.ref
        lane = block.objects[element.position % len(block.objects)]
        declared = lane.delays(output)
        at_once = {port: 0 for port in block.declared.needs(output) if lane.feeds_through(port)}
        for port, delay in (declared or at_once).items():
            if port not in block.wires:
                continue
            if block.declared.elementwise:
                each = [self.feeding(block, port, wire) for wire in range(len(block.wires[port]))]
                sources = [fed[element.position % len(fed)] for fed in each]
            elif declared:
                sources = self.feeding(block, port)[element.position : element.position + 1]
            elif block.declared.cls.moves_samples:
                sources = self._routes(element.ref, port)[element.position]
            else:
                sources = self.feeding(block, port)
            yield from ((source, delay) for source in sources)


def _feeding(block: Instance, port: str, wire: int | None = None) -> list[OutputElement]:
    """The elements that an input reads, from one of its wires or from all."""
    wires = block.wires[port] if wire is None else [block.wires[port][wire]]
    return [OutputElement(*element) for each in wires for element in elements(each.source)]


def _routes(ref: OutputRef, port: str) -> list[list[OutputElement]]:
    """What each element of a routing block's output takes from an input, found by sending numbers through it."""
    block = ref.block
    fed = _feeding(block, port)
    router = copy.copy(block.objects[0])
    written = block.declared.inputs | block.declared.outputs | block.declared.of_kind(Scratch)
    vars(router).update({name: np.zeros(block.shape(name)) for name in written}, tick=0, t=0.0)
    setattr(router, port, np.arange(1.0, len(fed) + 1).reshape(block.shape(port)))
    router.output()
    return [fed[int(number) - 1 : int(number)] if number else [] for number in np.ravel(getattr(router, ref.port))]
