"""The tape: a ring with a row for each tick, which holds the recorded signals and then the tick's random draws."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..usercode import seed_for
from .memory import DRAWN_UNTIL, TICK, DrawColumns, MemoryLayout

_FOR_EVER = 2**62


def is_used(draw: DrawColumns, read: Callable[[list[int]], np.ndarray]) -> Any:
    """Whether a field's draws matter, in one case or in each of many. If not, its columns hold `draw.field.mean`.

    `read` gives the words at some addresses, along its last axis. A field that always draws gives a plain True.
    """
    return read(draw.only_if).any(axis=-1) if draw.only_if else True


def generator_for(seed: int, draw: DrawColumns) -> np.random.Generator:
    """A field's generator, before tick 0."""
    number = seed_for(seed, draw.name)
    # NumPy would cut the number into these words itself, but that takes a third of the time.
    words = np.frombuffer(number.to_bytes(4 * -(-number.bit_length() // 32), "little"), "<u4").astype(np.uint32)
    return np.random.Generator(np.random.SFC64(words))


def fill(generator: np.random.Generator, draw: DrawColumns, out: np.ndarray) -> None:
    """Put a field's next draws in a contiguous array, tick after tick. They do not depend on how many are drawn."""
    getattr(generator, draw.field.draw)(out=out)


class _Stream:
    """A field's generator, and the first tick that it has not drawn for."""

    def __init__(self, seed: int, draw: DrawColumns) -> None:
        self.draw = draw
        self.generator = generator_for(seed, draw)
        self.until = 0

    def next_rows(self, until: int, room: np.ndarray) -> np.ndarray:
        """Draw up to a tick, or as far as there is room."""
        columns = self.draw.columns
        width = columns.stop - columns.start
        ticks = min(until - self.until, len(room) // width)
        rows = room[: ticks * width].reshape(ticks, width)
        fill(self.generator, self.draw, rows)
        self.until += ticks
        return rows


class Tape:
    """A simulation's tape, of `length` rows. Each random field draws from a generator of its own.

    With `defer`, a field draws nothing until its params make the draws matter, and then has to catch up.
    """

    def __init__(self, layout: MemoryLayout, memory: np.ndarray, header: memoryview, defer: bool) -> None:
        self.length = layout.rows
        self._rows = layout.tape_of(memory)
        self._memory = memory
        self._header = header
        self._defer = defer
        self._draws = [draw for draw in layout.draws if draw.columns.stop > draw.columns.start]
        widest = max((draw.columns.stop - draw.columns.start for draw in self._draws), default=0)
        self._room = np.empty(self.length * widest)  # NumPy draws only into contiguous memory
        self._streams: dict[str, _Stream] = {}
        self._seed = 0
        self._stopped = True

    def recorded(self, since: int) -> np.ndarray:
        """The rows of the plan's probes from a tick until now, which may not span the tape's end."""
        first = since % self.length
        return self._rows[first : first + self._header[TICK] - since]

    def draw_ahead(self, ticks: int, needed: int = 1) -> int:
        """Draw for this many ticks, or to the tape's end, unless the next `needed` have their draws.

        Returns the first tick that has none.
        """
        tick = self._header[TICK]
        if tick + needed > self._header[DRAWN_UNTIL] and not self._stopped:
            rows = self._rows[tick % self.length :][:ticks]
            for draw in self._draws:
                self._draw(draw, tick, rows)
            self._header[DRAWN_UNTIL] = tick + len(rows)
        return self._header[DRAWN_UNTIL]

    def follow_params(self) -> None:
        """Look again, before the next tick, at which draws matter."""
        if self._defer and self._header[DRAWN_UNTIL] != _FOR_EVER:
            self._header[DRAWN_UNTIL] = 0

    def silence(self) -> None:
        """Make every random draw its mean, until a reset."""
        for draw in self._draws:
            self._rows[:, draw.columns] = draw.field.mean
        self._header[DRAWN_UNTIL] = _FOR_EVER

    def stop(self) -> None:
        """Drop the draws and make no more, so that the compiled step refuses to run."""
        self._stopped = True
        self._header[DRAWN_UNTIL] = 0

    def reset(self, seed: int) -> None:
        self._seed = seed
        self._streams = {} if self._defer else {draw.name: _Stream(seed, draw) for draw in self._draws}
        self._stopped = False

    def snapshot(self) -> tuple[int, int, dict[str, Any]]:
        streams = {name: (each.until, each.generator.bit_generator.state) for name, each in self._streams.items()}
        return self._header[DRAWN_UNTIL], self._seed, streams

    def restore(self, snapshot: tuple[int, int, dict[str, Any]]) -> None:
        self._header[DRAWN_UNTIL], self._seed, streams = snapshot
        for draw in self._draws:
            if draw.name in streams:
                stream = self._stream(draw)
                stream.until, stream.generator.bit_generator.state = streams[draw.name]
            else:
                self._streams.pop(draw.name, None)
        self._stopped = False

    def _stream(self, draw: DrawColumns) -> _Stream:
        if draw.name not in self._streams:
            self._streams[draw.name] = _Stream(self._seed, draw)
        return self._streams[draw.name]

    def _draw(self, draw: DrawColumns, tick: int, rows: np.ndarray) -> None:
        """Fill a field's columns of the rows from `tick` on, where they are not filled yet."""
        if draw.name in self._streams or is_used(draw, self._memory.take):
            stream = self._stream(draw)
            while stream.until < tick:
                stream.next_rows(tick, self._room)
            if (drawn := stream.until - tick) < len(rows):
                rows[drawn:, draw.columns] = stream.next_rows(tick + len(rows), self._room)
        elif tick < self.length:  # in later laps the means are still there
            rows[:, draw.columns] = draw.field.mean
