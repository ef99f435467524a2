"""Runs cases that differ only in some words of memory and in their seeds, a vector's width of them at a time."""

from __future__ import annotations

import ctypes
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from ..memory import TAPE_AT, UNTIL, DrawColumns, aligned_copy
from ..structure import Structure
from ..tape import fill, generator_for, is_used

WIDTH = 16
STRETCH = 0.05  # seconds. Compiled code sees no signal, so it is never left running much longer


class SimdResults(NamedTuple):
    """For each case, the `words` that were asked for, which mean nothing unless it `finished`."""

    words: np.ndarray
    finished: np.ndarray


class SimdRunner:
    """A tick that runs `width` cases of a structure at once, each to the same bits as it has alone.

    A case that faults, or that needs what only a run alone has, such as error control, is dropped and does not finish.
    """

    def __init__(self, structure: Structure, addresses: np.ndarray, seeds_differ: bool, report: Callable) -> None:
        from ..native import kernel_codes, tick_engine
        from .assembly import NotWidenable
        from .schedule import SimdSchedule

        self.width = WIDTH
        self.addresses = addresses = np.asarray(addresses, np.intp)
        self._layout = layout = structure.layout
        self._image = layout.image()
        if structure.schedule.holders:
            raise NotWidenable("a block keeps state outside its fields")
        codes = kernel_codes(structure.schedule, report)
        if not all(code.text for code in codes.values()):
            raise NotWidenable("a block runs as Python")

        could_be = self._image.copy()
        could_be[addresses] = 1
        self._draws = [draw for draw in layout.draws if _size(draw) and is_used(draw, could_be.take)]
        drawn = [layout.tape + np.r_[draw.columns] for draw in self._draws if seeds_differ]
        self._schedule = schedule = SimdSchedule(
            structure.schedule, codes, self._image, np.concatenate([addresses, *drawn]), self.width
        )
        self._engine = tick_engine(schedule.steps, schedule.codes, schedule.extent, partial(report, "the lanes", 0, 1))
        self._tick = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(self._engine.get_function_address("tick"))
        self._start = self._first_memory()
        self._changing = self._changing_words()
        self._stretch = 16

    @classmethod
    def of(
        cls,
        structure: Structure,
        addresses: np.ndarray,
        seeds_differ: bool,
        report: Callable[[str, int, int], None] = lambda *_: None,
    ) -> Self | None:
        """The runner for cases that may differ at some addresses and in their seeds. None if each must run alone."""
        from .assembly import NotWidenable

        try:
            return cls(structure, addresses, seeds_differ, report)
        except NotWidenable:
            return None

    def run(
        self, words: np.ndarray, seeds: np.ndarray, ticks: int, keep: np.ndarray, stop: threading.Event | None = None
    ) -> SimdResults:
        """Run a case for each seed and row of `words`, and give what each ends with at the addresses in `keep`.

        Several threads may call this at once. Once `stop` is set, no more cases finish.
        """
        schedule = self._schedule
        cases = len(seeds)
        results = SimdResults(np.zeros((cases, len(keep))), np.zeros(cases, bool))
        memory = aligned_copy(self._start)
        given = self._lanes_of(self.addresses)
        kept = self._lanes_of(np.asarray(keep, np.intp))
        changing = self._start[self._changing]
        alive = memory[schedule.alive : schedule.alive + self.width].view(np.int64)
        for first in range(0, cases, self.width):
            chosen = np.minimum(np.arange(first, first + self.width), cases - 1)  # the last case fills any spare lanes
            memory[self._changing] = changing
            memory[given] = words[chosen]
            if self._run_lanes(memory, np.asarray(seeds)[chosen], ticks, stop):
                results.words[chosen] = memory[kept]
                results.finished[chosen] = alive
            elif stop and stop.is_set():
                break
        return results

    def _run_lanes(self, memory: np.ndarray, seeds: np.ndarray, ticks: int, stop: threading.Event | None) -> bool:
        """Run from tick 0. Gives whether any case came to the end."""
        header = memory.view(np.int64)
        address = memory.ctypes.data
        tape = self._tape_of(memory)
        streams = [self._streams(draw, seeds) for draw in self._draws]
        tick = 0
        while tick < ticks:
            if stop and stop.is_set():
                return False
            if tick % len(tape) == 0:
                for draw, (generators, lanes) in zip(self._draws, streams, strict=True):
                    self._draw(draw, generators, lanes, tape[: ticks - tick])
            wanted = min(self._stretch, ticks - tick, len(tape) - tick % len(tape))
            header[UNTIL] = tick = tick + wanted
            before = time.perf_counter()
            if self._tick(address):
                return False
            self._stretch = max(1, int(wanted * min(STRETCH / (time.perf_counter() - before), 1000)))
        return True

    def _streams(self, draw: DrawColumns, seeds: np.ndarray) -> tuple[list[np.random.Generator], np.ndarray]:
        """A generator for each seed among the lanes, and which of them each lane of the draw's columns reads."""
        varies = self._schedule.varies[self._layout.tape + draw.columns.start]
        distinct, lanes = np.unique(seeds if varies else seeds[:1], return_inverse=True)
        return [generator_for(seed, draw) for seed in distinct.tolist()], lanes

    def _draw(
        self, draw: DrawColumns, generators: list[np.random.Generator], lanes: np.ndarray, rows: np.ndarray
    ) -> None:
        drawn = np.empty((len(generators), len(rows), _size(draw)))
        for generator, own in zip(generators, drawn, strict=True):
            fill(generator, draw, own)
        start = self._schedule.column_of(draw.columns.start)
        columns = rows[:, start : start + _size(draw) * len(lanes)]
        columns.reshape(len(rows), -1, len(lanes), copy=False)[...] = drawn[lanes].transpose(1, 2, 0)

    def _first_memory(self) -> np.ndarray:
        """The memory before tick 0, with the structure's own words in every lane."""
        schedule = self._schedule
        size = self._layout.tape
        memory = np.zeros(schedule.tape + schedule.extent.rows * schedule.extent.width)
        integers = memory.view(np.int64)
        memory[:size] = self._image[:size]
        varying = np.flatnonzero(schedule.varies[:size])
        memory[self._lanes_of(varying)] = self._image[varying]
        for header, array in schedule.headers.items():
            if schedule.varies[header]:
                header, array = schedule.place_of(np.array([header, array]))
                integers[header] = (array - header) // self.width
        integers[TAPE_AT] = schedule.tape
        integers[schedule.alive : schedule.alive + self.width] = -1
        for draw in filter(_size, self._layout.draws):  # those that matter are drawn over these
            for column in np.r_[draw.columns].tolist():
                start = schedule.column_of(column)
                lanes = self.width if schedule.varies[size + column] else 1
                self._tape_of(memory)[:, start : start + lanes] = draw.field.mean
        return memory

    def _changing_words(self) -> np.ndarray:
        schedule = self._schedule
        written = self._lanes_of(np.flatnonzero(schedule.written[: self._layout.tape]))
        return np.union1d(written, np.arange(schedule.alive, schedule.wide))

    def _lanes_of(self, addresses: np.ndarray) -> np.ndarray:
        """A row for each lane, with where its case has each of some words."""
        lanes = self._schedule.place_of(addresses) + np.arange(self.width)[:, None]
        return np.where(self._schedule.varies[addresses], lanes, addresses)

    def _tape_of(self, memory: np.ndarray) -> np.ndarray:
        extent = self._schedule.extent
        return memory[self._schedule.tape :].reshape(extent.rows, extent.width)


def _size(draw: DrawColumns) -> int:
    return draw.columns.stop - draw.columns.start
