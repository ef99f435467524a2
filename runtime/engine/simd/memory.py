"""The memory of the cases that run together, and the way from it to the memory of one case and back."""

from __future__ import annotations

import numpy as np

from ..memory import TAPE_AT, TICK, UNTIL, MemoryLayout, aligned_copy
from ..native import LinkedTick
from .schedule import SimdSchedule


def first_memory(schedule: SimdSchedule, layout: MemoryLayout, image: np.ndarray) -> np.ndarray:
    """The memory before tick 0, with the image's words in every lane, and every random draw at its mean."""
    memory = np.zeros(schedule.tape + schedule.extent.rows * schedule.extent.width)
    integers = memory.view(np.int64)
    memory[: layout.tape] = image[: layout.tape]
    varying = np.flatnonzero(schedule.varies[: layout.tape])
    memory[schedule.lanes_of(varying)] = image[varying]
    for header, array in schedule.headers.items():
        if schedule.varies[header]:
            header, array = schedule.place_of(np.array([header, array]))
            integers[header] = (array - header) // schedule.width
    integers[TAPE_AT] = schedule.tape
    for draw in layout.draws:
        schedule.tape_of(memory)[:, schedule.columns_of(np.r_[draw.columns])] = draw.field.mean
    return memory


class Detour:
    """Takes cases out of their lanes, runs each alone for some ticks, and puts them back.

    That is how they pass a tick in which one needs what the lanes lack, such as error control, or in which one faults.
    """

    def __init__(self, schedule: SimdSchedule, layout: MemoryLayout, image: np.ndarray, tick: LinkedTick) -> None:
        self._schedule = schedule
        self._alone = aligned_copy(image)
        self._tape = layout.tape_of(self._alone)
        self._tick = tick.bind(self._alone.ctypes.data, defer=True)
        changes = (schedule.varies | schedule.written)[: layout.tape]
        changes[[word for header in schedule.headers for word in (header, header + 1)]] = False
        self._words = np.flatnonzero(changes)
        self._lanes = schedule.lanes_of(self._words)
        self._columns = np.array([column for draw in layout.draws for column in np.r_[draw.columns]], np.intp)
        self._wide_columns = schedule.columns_of(self._columns)

    def run(self, memory: np.ndarray, alive: np.ndarray, until: int) -> None:
        """Run up to a tick, or to the end of a lone case's tape. A case that faults is `alive` no more.

        Its lane goes on as a copy of another, so that it does not stop the rest again.
        """
        tick = memory.view(np.int64)[TICK]
        tape = self._tape[tick % len(self._tape) :][: until - tick]
        wide_tape = self._schedule.tape_of(memory)
        draws = wide_tape[tick % len(wide_tape) :][: len(tape)]
        self._alone.view(np.int64)[UNTIL] = tick + len(tape)
        words = memory[self._lanes]
        for lane in np.flatnonzero(alive).tolist():
            self._alone[self._words] = words[lane]
            if len(self._columns):
                tape[:, self._columns] = draws[:, self._wide_columns[lane]]
            alive[lane] = not self._tick.run()
            words[lane] = self._alone[self._words]
        words[~alive] = words[alive.argmax()]
        memory[self._lanes] = words
