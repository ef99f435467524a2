"""Cuts work of unknown cost into chunks of a like time."""

from __future__ import annotations

import time
from collections.abc import Iterator

CHUNK_SECONDS = 0.05


class Chunker:
    """Cuts work into chunks that each take about CHUNK_SECONDS, and hold a multiple of `unit` items."""

    def __init__(self, unit: int) -> None:
        self._unit = unit
        self._size = unit

    def chunks(self, total: int) -> Iterator[slice]:
        """Slices of `total` items. The time that the caller spends on one sets the size of the next."""
        start = 0
        while start < total:
            size = min(self._size, total - start)
            started = time.perf_counter()
            yield slice(start, start + size)
            fitting = size * CHUNK_SECONDS / max(time.perf_counter() - started, 1e-6)
            units = min(fitting, max(16 * size, self._size)) // self._unit
            self._size = self._unit * max(int(units), 1)
            start += size
