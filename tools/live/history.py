"""The last minute of a run, thinned, from which each page takes what it has not yet seen."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...runtime.record import Machine, TransitionLog
from ..page import pack, transitions_between
from ..plot import FRAMES_PER_SECOND

SECONDS = 60
LEAST_BUCKETS = 600
BUCKETS_A_SECOND = 1_000
VALUES_A_SECOND = 30_000
# Packing more at once would keep a stop waiting.
MOST_AT_ONCE = 100_000


class Actor(NamedTuple):
    """A body in the 3-D view, and the columns that hold its pose."""

    name: str
    shape: tuple[int, ...]
    columns: slice


class History:
    """Keeps the least and the greatest value of each `span` ticks, in a ring of buckets. A lost tick leaves NaN."""

    def __init__(self, rate: float, channels: list[int], actors: list[Actor], machines: Sequence[Machine] = ()) -> None:
        self.transition_log = TransitionLog(machines, rate)
        self.channels = channels
        self.actors = actors
        poses = [column for actor in actors for column in range(actor.columns.start, actor.columns.stop)]
        self.columns = np.array(channels + poses, int)
        self.span = math.ceil(rate / min(BUCKETS_A_SECOND, VALUES_A_SECOND / max(len(self.columns), 1)))
        self.size = max(LEAST_BUCKETS, math.ceil(SECONDS * rate / self.span))
        self.stride = max(1, round(rate / self.span / FRAMES_PER_SECOND))
        self.low, self.high = np.full((2, self.size, len(self.columns)), np.nan, np.float32)
        self.ticks = 0

    def write(self, ticks: np.ndarray, rows: np.ndarray) -> None:
        """Take some rows. Their ticks rise, and may have gaps."""
        if not len(ticks):
            return
        ticks = ticks.astype(np.int64)
        self.transition_log.write_at(ticks, rows)
        buckets = ticks // self.span
        oldest = buckets[-1] + 1 - self.size
        fresh = np.arange(max(math.ceil(self.ticks / self.span), oldest), buckets[-1] + 1) % self.size
        with np.errstate(over="ignore"):
            values = rows[buckets >= oldest].take(self.columns, axis=1).astype(np.float32)
        found, starts = np.unique(buckets[buckets >= oldest], return_index=True)
        found %= self.size
        for table, join in ((self.low, np.fmin), (self.high, np.fmax)):
            table[fresh] = np.nan
            table[found] = join(table[found], join.reduceat(values, starts))
        self.ticks = int(ticks[-1]) + 1

    def since(self, bucket: int | None, ended: bool) -> dict[str, Any]:
        """What the page appends, the `next` bucket to ask for, and how many ticks it has `missed` by asking late."""
        begun = math.ceil(self.ticks / self.span)
        whole = begun if ended else self.ticks // self.span
        first = min(max(bucket or 0, begun - self.size), whole)
        stop = min(whole, first + max(1, MOST_AT_ONCE // max(len(self.columns), 1)))
        missed = 0 if bucket is None else max(first - bucket, 0) * self.span
        found: dict[str, Any] = {"next": stop, "more": stop < whole, "missed": missed, "actors": []}
        if stop == first:
            return found
        low, high = (table[np.arange(first, stop) % self.size] for table in (self.low, self.high))
        at = len(self.channels)
        skip = -first % self.stride
        until = min(stop * self.span, self.ticks)
        found["chunk"] = {"tick": first * self.span, "span": self.span, "until": until, "low": pack(low.T[:at])}
        found["transitions"] = transitions_between(self.transition_log, (bucket or 0) * self.span, until)
        if self.span > 1:
            found["chunk"]["high"] = pack(high.T[:at])
        middle = low[skip :: self.stride] / 2 + high[skip :: self.stride] / 2
        if not len(middle):
            return found
        frames = {"tick": (first + skip) * self.span, "span": self.stride * self.span}
        for name, (rows, columns), _ in self.actors:
            values = pack(middle[:, at : at + rows * columns])
            at += rows * columns
            found["actors"].append({"name": name, "rows": rows, "columns": columns, "values": values} | frames)
        return found
