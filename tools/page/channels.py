"""Chooses the elements that a report keeps, and thins them in flat memory. A channel is a column of the rows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...runtime.netlist import OutputRef, Source, elements, signal_of
from ...runtime.plan import Plan
from ..trace import Buckets
from .html_file import pack

# Each of the two tracks holds at most this many float32 values, which is 3.7 MB in base64.
BUDGET = 700_000
MOST_PER_CHANNEL = 65_536
MOST_CHANNELS = 1_200

OutputElement = tuple[OutputRef, int]


def columns_of(plan: Plan) -> dict[OutputElement, int]:
    """Where each watched element is first found in a row."""
    row = [element for probe in plan.probes for element in elements(probe.source)]
    return {element: column for column, element in reversed(list(enumerate(row)))}


def key_sources(plan: Plan) -> list[Source]:
    """The signals that the metrics measure, then the logged ones."""
    measured = [probe for metric in plan.metrics for probe in metric.probes]
    return [probe.source for probe in (*measured, *plan.log)]


def other_outputs(plan: Plan, room: int) -> list[OutputRef]:
    """The outputs that fit in `room` elements: wired ones first, then vectors before matrices, outer before inner."""
    wired = {ref for block in plan.blocks for ref in block.refs()}
    refs = (OutputRef(block, port) for block in plan.blocks for port in block.declared.outputs if port in block.signals)
    ranked = sorted(refs, key=lambda ref: (ref not in wired, len(signal_of(ref).shape) > 1, ref.block.name.count(".")))
    chosen = []
    for ref in ranked:
        if 0 < signal_of(ref).size <= room and (ref in wired or len(signal_of(ref).shape) < 2):
            room -= signal_of(ref).size
            chosen.append(ref)
    return chosen


def watching_others(plan: Plan, room: int) -> Plan:
    held = columns_of(plan)
    return plan.watching(ref for ref in other_outputs(plan, room) if not held.keys() >= set(elements(ref)))


class Channels:
    """A sink that thins columns. The `key` ones have a budget separate from the `others`, so a few are kept finer."""

    def __init__(self, key: Iterable[int], others: Iterable[int] = (), room: int = MOST_CHANNELS) -> None:
        first = list(dict.fromkeys(key))[:room]
        self.kept = set(first)
        second = [column for column in dict.fromkeys(others) if column not in self.kept][:room]
        self.kept.update(second)
        self._tracks = [_Track(columns) for columns in (first, second) if columns]

    def write(self, tick: int, rows: np.ndarray) -> None:
        for track in self._tracks:
            track.write(tick, rows)

    def chunks(self) -> list[dict[str, Any]]:
        """What `Store.append` takes in the page, once it is unpacked."""
        return [track.chunk() for track in self._tracks]


class _Track:
    """The least and the greatest values of some columns, within one budget."""

    def __init__(self, columns: Sequence[int]) -> None:
        self.columns = np.array(columns)
        capacity = min(MOST_PER_CHANNEL, BUDGET // len(columns) // 2 * 2)
        self.low, self.high = (Buckets(len(columns), capacity, join) for join in (np.fmin, np.fmax))

    def write(self, tick: int, rows: np.ndarray) -> None:
        values = rows.T[self.columns]
        self.low.write(tick, values)
        self.high.write(tick, values)

    def chunk(self) -> dict[str, Any]:
        low = self.low.filled
        high = self.high.filled
        span = self.low.span
        if span > 1:  # now that a bucket takes two values, there is room for half as many
            low = self.low.in_pairs(low)
            high = self.high.in_pairs(high)
            span = 2 * span
        order = np.argsort(low[-1:].sum(axis=0))  # puts copies of a signal side by side, where gzip finds them
        chunk = {"channels": self.columns[order].tolist(), "tick": 0, "span": span, "low": pack(low.T[order])}
        return chunk | ({"high": pack(high.T[order])} if span > 1 else {})
