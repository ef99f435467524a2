"""Cuts work of unknown cost into blocks of a like time."""

from __future__ import annotations

import time
from collections.abc import Iterator

BLOCK_SECONDS = 0.05


class Pace:
    """Cuts work into blocks that each take about BLOCK_SECONDS, and hold a multiple of `unit` items."""

    def __init__(self, unit: int) -> None:
        self._unit = unit
        self._size = unit

    def blocks(self, total: int) -> Iterator[slice]:
        start = 0
        while start < total:
            size = min(self._size, total - start)
            started = time.perf_counter()
            yield slice(start, start + size)
            fitting = size * BLOCK_SECONDS / max(time.perf_counter() - started, 1e-6)
            units = min(fitting, max(16 * size, self._size)) // self._unit
            self._size = self._unit * max(int(units), 1)
            start += size
