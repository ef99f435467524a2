"""The tape: a ring with a row for each tick, which holds the recorded signals and then the tick's random draws."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..usercode import seed_for
from .memory import DRAWN_UNTIL, TICK, MemoryLayout


class Tape:
    """A simulation's tape, of `length` rows. Each random field draws from a generator of its own."""

    def __init__(self, layout: MemoryLayout, memory: np.ndarray, header: memoryview) -> None:
        self.length = layout.rows
        self._rows = layout.tape_of(memory)
        self._header = header
        self._draws = layout.draws
        self._streams: list[np.random.Generator] = []
        self._stopped = True

    def recorded(self, since: int) -> np.ndarray:
        """The rows of the plan's probes from a tick until now, which may not span the tape's end."""
        first = since % self.length
        return self._rows[first : first + self._header[TICK] - since]

    def draw_ahead(self, ticks: int) -> int:
        """Draw for up to this many ticks if the draws have run out, and return the first tick that has none.

        The values do not depend on how many are drawn at once.
        """
        tick = self._header[TICK]
        if tick >= self._header[DRAWN_UNTIL] and not self._stopped:
            rows = self._rows[tick % self.length :][:ticks]
            for (_, field, columns), stream in zip(self._draws, self._streams, strict=True):
                rows[:, columns] = getattr(stream, field.draw)((len(rows), columns.stop - columns.start))
            self._header[DRAWN_UNTIL] = tick + len(rows)
        return self._header[DRAWN_UNTIL]

    def silence(self) -> None:
        """Make every random draw its mean, until a reset."""
        for _, field, columns in self._draws:
            self._rows[:, columns] = field.mean
        self._header[DRAWN_UNTIL] = 2**62

    def stop(self) -> None:
        """Drop the draws and make no more, so that the compiled step refuses to run."""
        self._stopped = True
        self._header[DRAWN_UNTIL] = 0

    def reset(self, seed: int) -> None:
        self._streams = [np.random.Generator(np.random.SFC64([seed_for(seed, draw.name)])) for draw in self._draws]
        self._stopped = False

    def snapshot(self) -> tuple[int, list[Any]]:
        return self._header[DRAWN_UNTIL], [stream.bit_generator.state for stream in self._streams]

    def restore(self, snapshot: tuple[int, list[Any]]) -> None:
        self._header[DRAWN_UNTIL], states = snapshot
        for stream, state in zip(self._streams, states, strict=True):
            stream.bit_generator.state = state
        self._stopped = False
