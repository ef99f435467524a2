"""Weighs what lanes would save against what they take to compile and to load."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from .loaded import LoadedGraph, Origin, Progress

FEWEST_RUNS = 6  # runs for each core. A whole vector takes about as long as this many alone

# In seconds, and rough: they choose only between two ways to the same results.
TO_START_A_RUN = 2e-4
TO_LOAD = 0.02  # lanes from the cache, for one origin
TO_COMPILE_A_CHARACTER = 2e-6  # of the kernels' code


class LaneCosts:
    """The costs for the origins that share one graph's code. Earlier batches count too, so many small ones pay off."""

    def __init__(self, loaded: LoadedGraph) -> None:
        self._a_tick = loaded.seconds_a_tick()
        self._to_compile = TO_COMPILE_A_CHARACTER * loaded.code_size
        self._total = 0.0
        self._by_origin = defaultdict[str, float](float)

    def seconds_alone(self, origin: Origin, runs: int) -> float:
        return runs * (TO_START_A_RUN + origin.ticks * self._a_tick)

    def choose(self, origin: Origin, runs: int, make: Callable[[Progress], object] | None, report: Progress) -> bool:
        """Count some runs, and say whether they are to take lanes. `make` gives those, if in this process."""
        seconds = self.seconds_alone(origin, runs)
        self._by_origin[origin.key] += seconds
        if self._by_origin[origin.key] <= TO_LOAD:
            return False
        self._total += seconds
        if self._total > self._to_compile:
            return not make or bool(make(report))
        with suppress(_NotCached):
            return bool(make and make(_refuse_to_compile))
        return False


class _NotCached(Exception):
    """Some code would have to be compiled."""


def _refuse_to_compile(what: str, done: int, total: int) -> None:
    raise _NotCached
