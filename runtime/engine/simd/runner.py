"""Runs cases that differ only in some words of memory and in their seeds, a vector's width of them at a time."""

from __future__ import annotations

import ctypes
import threading
import time
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from ..assembly import NotWidenable
from ..memory import TICK, UNTIL, DrawColumns, aligned_copy
from ..native import LinkedTick, Report, TickLinker, kernel_codes, tick_engine
from ..structure import Structure
from ..tape import fill, generator_for, is_used
from .memory import Detour, first_memory
from .schedule import SimdSchedule

WIDTH = 16

# The lanes run in stretches, each from a copy of their memory. One that fails is run again up to the failing tick.
STRETCH = 3e-4  # seconds
STRETCH_PER_WORD = 2e-8  # more, so that the copy takes little of the time
SHORTEST_DETOUR = 8  # ticks. It doubles while the lanes get no further than WORTH_JOINING before the next
WORTH_JOINING = 128
LONGEST_DETOUR = 0.05  # seconds. Compiled code sees no signal, so it is never left running much longer


class SimdResults(NamedTuple):
    """For each case, the `words` that were asked for, which mean nothing unless it `finished`."""

    words: np.ndarray
    finished: np.ndarray


class SimdRunner:
    """A tick that runs `width` cases of a structure at once, each to the same bits as it has alone.

    A case that faults does not finish, and the others go on.
    """

    def __init__(self, structure: Structure, addresses: np.ndarray, seeds_differ: bool, report: Report) -> None:
        self.width = WIDTH
        self.addresses = addresses = np.asarray(addresses, np.intp)
        self.layout = layout = structure.layout
        self.image = layout.image()
        self._link = partial(TickLinker(structure.schedule).link, report)
        if structure.schedule.holders:
            raise NotWidenable("a block keeps state outside its fields")
        codes = kernel_codes(structure.schedule, report)
        if not all(code.text for code in codes.values()):
            raise NotWidenable("a block runs as Python")

        could_be = self.image.copy()
        could_be[addresses] = 1
        self.draws = [draw for draw in layout.draws if _size(draw) and is_used(draw, could_be.take)]
        drawn = [layout.tape + np.r_[draw.columns] for draw in self.draws if seeds_differ]
        differing = np.concatenate([addresses, *drawn])
        announce = partial(report, "the lanes", 0, 1)
        self.schedule = schedule = SimdSchedule(structure.schedule, codes, self.image, differing, self.width, announce)
        self._engine = tick_engine(schedule.steps, schedule.codes, schedule.extent, announce)
        self.tick = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(self._engine.get_function_address("tick"))
        self.start = first_memory(schedule, layout, self.image)

    @classmethod
    def of(
        cls, structure: Structure, addresses: np.ndarray, seeds_differ: bool, report: Report = lambda *_: None
    ) -> Self | None:
        """The runner for cases that may differ at some addresses and in their seeds. None if each must run alone."""
        try:
            return cls(structure, addresses, seeds_differ, report)
        except NotWidenable:
            return None

    @cached_property
    def lone_tick(self) -> LinkedTick:
        return self._link()

    def run(
        self, words: np.ndarray, seeds: np.ndarray, ticks: int, keep: np.ndarray, stop: threading.Event | None = None
    ) -> SimdResults:
        """Run a case for each seed and row of `words`, and give what each ends with at the addresses in `keep`.

        Several threads may call this at once. Once `stop` is set, no more cases finish.
        """
        cases = len(seeds)
        groups = -(-cases // self.width)
        chosen = np.arange(groups * self.width).clip(max=cases - 1).reshape(groups, self.width)  # no lane is empty
        given = self.schedule.lanes_of(self.addresses)
        kept = self.schedule.lanes_of(np.asarray(keep, np.intp))
        results = np.zeros((groups, *kept.shape))
        finished = np.zeros(chosen.shape, bool)
        lanes = _Lanes(self, stop or threading.Event())
        for group, (own_words, own_seeds) in enumerate(zip(words[chosen], np.asarray(seeds)[chosen], strict=True)):
            lanes.state[:] = self.start[: len(lanes.state)]
            lanes.state[given] = own_words
            finished[group] = lanes.run(own_seeds, ticks)
            lanes.state.take(kept, out=results[group])
        return SimdResults(results.reshape(chosen.size, len(keep))[:cases], finished.ravel()[:cases])


class _Lanes:
    """One thread's memory, in which it runs group after group of cases. `state` is all of that but the tape."""

    def __init__(self, runner: SimdRunner, stop: threading.Event) -> None:
        self._runner = runner
        self._stop = stop
        self._memory = memory = aligned_copy(runner.start)
        self._header = memory.data.cast("B").cast("q")
        self._tick = partial(runner.tick, memory.ctypes.data)
        self._tape = runner.schedule.tape_of(memory)
        self.state = memory[: runner.schedule.tape]
        self._stretch = 16  # ticks
        self._seconds = STRETCH + STRETCH_PER_WORD * len(self.state)

    def run(self, seeds: np.ndarray, ticks: int) -> np.ndarray | bool:
        """Run from tick 0, and give whether each case came to the end."""
        header = self._header
        streams = [_Streams(self._runner, draw, seeds) for draw in self._runner.draws]
        alive = np.ones(len(seeds), bool)
        drawn_until = 0 if streams else ticks
        joined_at = 0
        detour = SHORTEST_DETOUR
        while (tick := header[TICK]) < ticks:
            if self._stop.is_set():
                return False
            if tick == drawn_until:
                drawn_until = min(tick + len(self._tape), ticks)
                for each in streams:
                    each.draw(self._tape[: drawn_until - tick])
            if not self._run_together(min(tick + self._stretch, drawn_until)):
                detour = 2 * detour if header[TICK] - joined_at < WORTH_JOINING else SHORTEST_DETOUR
                detour = min(detour, self._run_apart(alive, min(header[TICK] + detour, drawn_until)))
                joined_at = header[TICK]
                if not alive.any():
                    break
        return alive

    def _run_together(self, until: int) -> bool:
        """Run up to a tick. Gives False if they stand before an earlier one, which they cannot pass together."""
        header = self._header
        ticks = until - header[TICK]
        header[UNTIL] = until
        before = self.state.copy()
        started = time.perf_counter()
        if not self._tick():
            self._stretch = _ticks_in(self._seconds, ticks, started)
            return True
        failing = header[TICK]
        self.state[:] = before
        header[UNTIL] = failing
        self._tick()
        return False

    def _run_apart(self, alive: np.ndarray, until: int) -> int:
        """Take a detour towards a tick. Gives the most ticks that the next should have."""
        detour = self._detour
        tick = self._header[TICK]
        started = time.perf_counter()
        detour.run(self._memory, alive, until)
        return _ticks_in(LONGEST_DETOUR, self._header[TICK] - tick, started)

    @cached_property
    def _detour(self) -> Detour:
        runner = self._runner
        return Detour(runner.schedule, runner.layout, runner.image, runner.lone_tick)


class _Streams:
    """A random field's generator for each seed among the lanes."""

    def __init__(self, runner: SimdRunner, draw: DrawColumns, seeds: np.ndarray) -> None:
        self._draw = draw
        varies = runner.schedule.varies[runner.layout.tape + draw.columns.start]
        distinct, self._of_lane = np.unique(seeds if varies else seeds[:1], return_inverse=True)
        self._generators = [generator_for(seed, draw) for seed in distinct.tolist()]
        self._start = runner.schedule.column_of(draw.columns.start)

    def draw(self, rows: np.ndarray) -> None:
        """Fill the field's columns in some rows of the tape."""
        size, lanes = _size(self._draw), len(self._of_lane)
        drawn = np.empty((len(self._generators), len(rows), size))
        for generator, own in zip(self._generators, drawn, strict=True):
            fill(generator, self._draw, own)
        columns = rows[:, self._start : self._start + size * lanes]
        columns.reshape(len(rows), size, lanes, copy=False)[...] = drawn[self._of_lane].transpose(1, 2, 0)


def _size(draw: DrawColumns) -> int:
    return draw.columns.stop - draw.columns.start


def _ticks_in(seconds: float, ticks: int, started: float) -> int:
    """How many ticks would take some seconds, at the pace of those that have run since a time."""
    return 1 + int(ticks * seconds / (time.perf_counter() - started + 1e-7))
