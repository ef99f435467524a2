"""Gathers the words that a tick still uses into named arrays: those that change, and tables of those that do not."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ..cells import Role
from ..memory import ON_TIME, RATE, TICK, TIME
from .calls import Calls
from .dialect import REAL, WHOLE
from .names import Namespace


class Variable(NamedTuple):
    """An array in C. It is a member of the state if it `changes`, and otherwise a constant."""

    name: str
    words: range
    integer: bool
    changes: bool
    values: np.ndarray  # the first ones

    @property
    def type(self) -> str:
        return WHOLE if self.integer else REAL

    @property
    def path(self) -> str:
        return f"s->{self.name}" if self.changes else self.name


class _Field(NamedTuple):
    words: range
    label: str
    integer: bool


class Variables:
    """The arrays of a tick, in `all`. The fields that one argument spans, or one loop walks, are one array.

    `outside` are further words that are needed: those that the caller reads or writes.
    """

    def __init__(self, calls: Calls, outside: Iterable[range], names: Namespace) -> None:
        fields = sorted((field for field in _fields(calls) if field.words), key=lambda field: field.words.start)
        starts = [field.words.start for field in fields]
        spans = [*outside, *(range(call.gate, call.gate + 1) for call in calls.live if calls.changing[call.gate])]
        spans += (words for call in calls.live for _, words in calls.arguments(call))
        spans += _walks(calls)
        self.all: list[Variable] = []
        for words in _merged(spans):
            field = fields[bisect.bisect(starts, words.start) - 1]
            values = calls.image[words.start : words.stop]
            changes = bool(calls.changing[words.start : words.stop].any())
            first = values.view(np.int64) if field.integer else values
            self.all.append(Variable(names.add(field.label), words, field.integer, changes, first))
        self._starts = [variable.words.start for variable in self.all]

    def find(self, address: int) -> tuple[Variable, int]:
        """The array that has a word, and its index there."""
        variable = self.all[bisect.bisect(self._starts, address) - 1]
        return variable, variable.words.index(address)

    def has(self, address: int) -> bool:
        return bool(self.all) and address in self.all[bisect.bisect(self._starts, address) - 1].words

    def element(self, address: int) -> str:
        """A word in C."""
        variable, index = self.find(address)
        return f"{variable.path}[{index}]"


def _walks(calls: Calls) -> Iterator[range]:
    """The words of an argument in two calls in a row, where they lie side by side."""
    for first, second in itertools.pairwise(calls.live):
        if first.form == second.form:
            for (_, a), (_, b) in zip(calls.arguments(first), calls.arguments(second), strict=True):
                if a and a.stop == b.start and calls.changing[a].any() == calls.changing[b].any():
                    yield range(a.start, b.stop)


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda span: span.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged


def _fields(calls: Calls) -> Iterator[_Field]:
    """All that has an address."""
    layout = calls.layout

    def word(address: int, label: str, integer: bool = True) -> _Field:
        return _Field(range(address, address + 1), label, integer)

    yield from (word(TICK, "tick"), word(TIME, "t", False), word(RATE, "rate", False), word(ON_TIME, "on_time"))
    for period, address in layout.periods.items():
        for offset, part in enumerate(("period", "due", "due_on_time")):
            yield word(address + offset, f"every_{period}_{part}")
    for activation, clock in layout.clocks.items():
        label = f"while_{activation.conditions[-1][0].block.name}"
        yield from (word(address, f"{label}_{part}", part != "t") for part, address in clock._asdict().items())
    for block, release in layout.releases.items():
        yield from (word(address, f"{block.name}_{part}") for part, address in release._asdict().items())
    for (block, name), address in layout.addresses.items():
        cell = layout.cells[block][name]
        label = f"{block.name}_{name}"
        if cell.role is Role.RANDOM:
            yield word(layout.tape + address, label, False)
        elif cell.size and (words := layout.words_of(block, name)):
            yield _Field(range(min(words), max(words) + 1), label, cell.integer)
