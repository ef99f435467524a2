"""The memory that the loop shares with the server. Each part has one writer, so neither ever waits."""

from __future__ import annotations

import mmap

from ...runtime.record import Ring, RingShape

STOP, SPEED, STOPPING, HEARTBEATS, _SWITCHES = range(5)
_EVENTS_ONLY = RingShape(1, 0)


class LiveSharedMemory:
    """Two rings and some switches. `rows` carries ticks and events from the loop, and `patches` the changes to it.

    `switches` are in no queue. The server sets STOP and SPEED. The loop sets STOPPING once it is to make
    no more ticks, and counts in HEARTBEATS each time that it looks at STOP, even while paused.
    """

    def __init__(self, memory: mmap.mmap, shape: RingShape) -> None:
        whole = memoryview(memory)
        second = shape.size + _EVENTS_ONLY.size
        self.rows = Ring(whole[: shape.size], shape)
        self.patches = Ring(whole[shape.size : second], _EVENTS_ONLY)
        self.switches = whole[second:].cast("d")

    @staticmethod
    def size(shape: RingShape) -> int:
        return shape.size + _EVENTS_ONLY.size + 8 * _SWITCHES
