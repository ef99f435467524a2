"""Carries rows and events from the loop to the process that writes them, through shared memory.

There is one writer and one reader, and each counter is changed by only one of them, so neither ever waits.
"""

from __future__ import annotations

import mmap
import pickle
import struct
import time
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from .columns import TIMING

SECONDS = 10  # how long the disk may stall before rows are dropped
MOST_ROW_BYTES = 2**24
EVENT_BYTES = 2**22
LEAD = 1 + len(TIMING)  # a slot holds the tick and its timing, then the row

_ROWS_PUT, _ROWS_TAKEN, _BYTES_PUT, _BYTES_TAKEN, _TICKS, _LOST_EVENTS, _COUNTERS = range(7)
_pack_lead = struct.Struct(f"{LEAD}d").pack_into


class RingShape(NamedTuple):
    slots: int
    width: int

    @classmethod
    def of(cls, width: int, rate: float) -> RingShape:
        return cls(max(4, min(max(round(SECONDS * rate), 4096), MOST_ROW_BYTES // (8 * (LEAD + width)))), width)

    @property
    def size(self) -> int:
        return 8 * (self.slots * (LEAD + self.width) + _COUNTERS) + EVENT_BYTES


class Ring:
    def __init__(self, memory: mmap.mmap | memoryview, shape: RingShape) -> None:
        self._memory = memory
        self._slots = shape.slots
        self._stride = 8 * (LEAD + shape.width)
        self._table = np.ndarray((shape.slots, LEAD + shape.width), np.float64, memory)
        self._rows, self._recorded = self._table[:, LEAD:], slice(shape.width)  # random draws may follow in a row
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

    @property
    def bytes_put(self) -> int:
        return self._counters[_BYTES_PUT]

    def touch(self) -> None:
        """Before use, so that the loop meets no page fault."""
        np.frombuffer(self._memory, np.uint8)[:: mmap.PAGESIZE] = 0

    def put(self, tick: int, row: np.ndarray, timing: tuple[float, ...]) -> None:
        counters = self._counters
        counters[_TICKS], put = tick + 1, counters[_ROWS_PUT]
        if put - counters[_ROWS_TAKEN] < self._slots:
            slot = put % self._slots
            self._rows[slot] = row[self._recorded]
            _pack_lead(self._memory, slot * self._stride, tick, *timing)
            counters[_ROWS_PUT] = put + 1

    def put_event(self, event: object) -> None:
        data = pickle.dumps(event)
        put = self._counters[_BYTES_PUT]
        if put + len(data) - self._counters[_BYTES_TAKEN] > EVENT_BYTES:
            self._counters[_LOST_EVENTS] += 1
            return
        first, second = self._parts(put, len(data))
        first[:], second[:] = data[: len(first)], data[len(first) :]
        self._counters[_BYTES_PUT] = put + len(data)

    def take(self) -> tuple[list[Any], np.ndarray]:
        """The new events and slots. Every event that was put before one of these slots is among them."""
        counters = self._counters
        rows_put, bytes_put = counters[_ROWS_PUT], counters[_BYTES_PUT]
        time.sleep(0.001)  # Python has no memory fence, and on ARM a counter can be seen before the data it counts
        slots = self._table[np.arange(counters[_ROWS_TAKEN], rows_put) % self._slots]
        counters[_ROWS_TAKEN] = rows_put
        return self.take_events(bytes_put), slots

    def take_events(self, bytes_put: int) -> list[Any]:
        """Up to a count that was read a while ago."""
        counters = self._counters
        size = bytes_put - counters[_BYTES_TAKEN]
        stream = BytesIO(b"".join(self._parts(counters[_BYTES_TAKEN], size)))
        events = []
        counters[_BYTES_TAKEN] = bytes_put
        while stream.tell() < size:
            events.append(pickle.load(stream))
        return events

    def _parts(self, start: int, size: int) -> tuple[memoryview, memoryview]:
        first = self._events[start % EVENT_BYTES :][:size]
        return first, self._events[: size - len(first)]
