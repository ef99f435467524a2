"""Finds along the wires how long a block's output takes to come back to it, for each `Latency` field."""

from __future__ import annotations

import copy
import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from .. import limits
from ..authoring import Latency, Scratch
from ..errors import Problems
from ..netlist import Instance, OutputRef, signal_of
from .setup import set_up


class Place(NamedTuple):
    """One element of an output."""

    ref: OutputRef
    element: int


class Hop(NamedTuple):
    """A block on the way. It runs every `period` ticks, and holds a value back for `delay` runs."""

    period: int
    delay: int


def find_latencies(blocks: list[Instance], rate: float, problems: Problems) -> None:
    """Fill the blocks' `latencies`, and set up again those that have one."""
    tracer = _Tracer()
    for block in blocks:
        for name, field in block.declared.of_kind(Latency).items():
            if field.port in block.wires:
                ends = tracer.feeding(block, field.port)
                lanes = range(math.prod(block.lanes))
                ways = (
                    tracer.way(Place(OutputRef(block, field.since), lane), ends[lane % len(ends)]) for lane in lanes
                )
                found = [_ages(way, block.period) for way in ways]
                if any(map(any, found)):
                    block.latencies[name] = found
        if block.latencies:
            with problems.at(block.where, block.name):
                set_up(block, rate)


def _ages(way: Sequence[Hop], period: int) -> tuple[int, ...]:
    """How many runs old the returning value is, in each run until the pattern repeats."""
    runs = min(math.lcm(period, *(hop.period for hop in way)) // period, limits.DELAY_TICKS)
    ticks = np.arange(runs) * period
    for hop in way:
        ticks = (ticks // hop.period - hop.delay) * hop.period
    return tuple((np.arange(runs) - ticks // period).tolist())


class _Tracer:
    def __init__(self) -> None:
        self.feeding = cache(_feeding)
        self._routes = cache(_routes)

    def way(self, start: Place, end: Place) -> list[Hop]:
        """The quickest way from `start` to `end`, last block first; nothing if there is none."""
        order = itertools.count()
        seen = set[Place]()
        waiting = [(0, next(order), end, list[Hop]())]
        while waiting:
            ticks, _, place, hops = heapq.heappop(waiting)
            if place == start:
                return hops
            if place not in seen and place.ref.block is not start.ref.block:
                seen.add(place)
                for source, delay in self._sources(place):
                    hop = Hop(place.ref.block.period, delay)
                    heapq.heappush(waiting, (ticks + hop.period * delay, next(order), source, [*hops, hop]))
        return []

    def _sources(self, place: Place) -> Iterator[tuple[Place, int]]:
        """What an element is made from, and how many of its block's runs earlier."""
        block, output = place.ref
        lane = block.objects[place.element % len(block.objects)]
        declared = lane.delays(output)
        at_once = {port: 0 for port in block.declared.needs(output) if lane.feeds_through(port)}
        for port, delay in (declared or at_once).items():
            if port not in block.wires:
                continue
            if block.declared.elementwise:
                each = [self.feeding(block, port, wire) for wire in range(len(block.wires[port]))]
                sources = [places[place.element % len(places)] for places in each]
            elif declared:
                sources = self.feeding(block, port)[place.element : place.element + 1]
            elif block.declared.cls.moves_samples:
                sources = self._routes(place.ref, port)[place.element]
            else:
                sources = self.feeding(block, port)
            yield from ((source, delay) for source in sources)


def _feeding(block: Instance, port: str, wire: int | None = None) -> list[Place]:
    """The elements that an input reads, from one of its wires or from all."""

    def elements(ref: OutputRef) -> list[Place]:
        return [Place(ref, element) for element in range(signal_of(ref).size)]

    wires = block.wires[port] if wire is None else [block.wires[port][wire]]
    return [place for each in wires for place in each.source.pick(elements)]


def _routes(ref: OutputRef, port: str) -> list[list[Place]]:
    """What each element of a routing block's output takes from an input, found by sending numbers through it."""
    block = ref.block
    places = _feeding(ref.block, port)
    router = copy.copy(block.objects[0])
    written = block.declared.inputs | block.declared.outputs | block.declared.of_kind(Scratch)
    vars(router).update({name: np.zeros(block.shape(name)) for name in written}, tick=0, t=0.0)
    setattr(router, port, np.arange(1.0, len(places) + 1).reshape(block.shape(port)))
    router.output()
    return [places[int(number) - 1 : int(number)] if number else [] for number in np.ravel(getattr(router, ref.port))]
