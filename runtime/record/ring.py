"""Carries rows and events from the loop to the process that writes them, through shared memory.

There is one writer and one reader, and each counter is changed by only one of them, so neither ever waits. A fence
stands between each counter and the data that it counts.
"""

from __future__ import annotations

import mmap
import pickle
import struct
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from ..system import memory_fence
from .columns import TIMING

SECONDS = 10  # how long the disk may stall before rows are dropped
MOST_ROW_BYTES = 2**24
EVENT_BYTES = 2**22
LEAD = 1 + len(TIMING)  # a slot holds the tick and its timing, then the row

_ROWS_PUT, _ROWS_TAKEN, _BYTES_PUT, _BYTES_TAKEN, _TICKS, _LOST_EVENTS, _COUNTERS = range(7)
_pack_lead = struct.Struct(f"{LEAD}d").pack_into


class RingShape(NamedTuple):
    """How many rows a ring holds, and how many values each has."""

    slots: int
    width: int

    @classmethod
    def of(cls, width: int, rate: float) -> RingShape:
        wanted = max(round(SECONDS * rate), 4096)
        most = max(4, MOST_ROW_BYTES // (8 * (LEAD + width)))
        return cls(min(wanted, most), width)

    @property
    def size(self) -> int:
        return 8 * (self.slots * (LEAD + self.width) + _COUNTERS) + EVENT_BYTES


class Ring:
    """Either end of a queue of rows and a queue of events. What does not fit is dropped, and counted."""

    def __init__(self, memory: mmap.mmap | memoryview, shape: RingShape) -> None:
        self._memory = memory
        self._fence = memory_fence()
        self._slots = shape.slots
        self._stride = 8 * (LEAD + shape.width)
        self._table = np.ndarray((shape.slots, LEAD + shape.width), np.float64, memory)
        self._rows = self._table[:, LEAD:]
        self._recorded = slice(shape.width)  # random draws may follow in a row
        rest = memoryview(memory)[self._table.nbytes :]
        self._counters = rest[: 8 * _COUNTERS].cast("q")
        self._events = rest[8 * _COUNTERS :]

    @property
    def ticks(self) -> int:
        return self._counters[_TICKS]

    @property
    def lost_events(self) -> int:
        return self._counters[_LOST_EVENTS]

    @property
    def rows_not_taken(self) -> int:
        return self.ticks - self._counters[_ROWS_TAKEN]

    def touch(self) -> None:
        """Write to every page before the ring is used, so that the loop meets no page fault."""
        np.frombuffer(self._memory, np.uint8)[:: mmap.PAGESIZE] = 0

    def put(self, tick: int, row: np.ndarray, timing: tuple[float, ...]) -> None:
        counters = self._counters
        counters[_TICKS] = tick + 1
        put = counters[_ROWS_PUT]
        if put - counters[_ROWS_TAKEN] < self._slots:
            self._fence()
            slot = put % self._slots
            self._rows[slot] = row[self._recorded]
            _pack_lead(self._memory, slot * self._stride, tick, *timing)
            self._fence()
            counters[_ROWS_PUT] = put + 1

    def put_event(self, event: object) -> None:
        data = pickle.dumps(event)
        put = self._counters[_BYTES_PUT]
        if put + len(data) - self._counters[_BYTES_TAKEN] > EVENT_BYTES:
            self._counters[_LOST_EVENTS] += 1
            return
        first, second = self._parts(put, len(data))
        self._fence()
        first[:] = data[: len(first)]
        second[:] = data[len(first) :]
        self._fence()
        self._counters[_BYTES_PUT] = put + len(data)

    def take(self) -> tuple[list[Any], np.ndarray]:
        """The new events and slots. Every event that was put before one of these slots is among them."""
        counters = self._counters
        rows_put = counters[_ROWS_PUT]
        self._fence()
        slots = self._table[np.arange(counters[_ROWS_TAKEN], rows_put) % self._slots]
        self._fence()
        counters[_ROWS_TAKEN] = rows_put
        return self.take_events(), slots

    def take_events(self) -> list[Any]:
        """The new events. It is quick enough for every tick when there are none."""
        counters = self._counters
        size = counters[_BYTES_PUT] - counters[_BYTES_TAKEN]
        if not size:
            return []
        self._fence()
        stream = BytesIO(b"".join(self._parts(counters[_BYTES_TAKEN], size)))
        self._fence()
        counters[_BYTES_TAKEN] += size
        events = []
        while stream.tell() < size:
            events.append(pickle.load(stream))
        return events

    def _parts(self, start: int, size: int) -> tuple[memoryview, memoryview]:
        """A stretch of the events' bytes, in two parts, as it may wrap round."""
        first = self._events[start % EVENT_BYTES :][:size]
        return first, self._events[: size - len(first)]
