"""Turns the steps of a tick into steps for several cases at once, and lays out their memory.

    the memory of one case | the finite check's sum | a vector for each word that varies | tape

A word that is the same in every case stays where it was, and a kernel that sees only such words runs as it is.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .. import engine_kernels, llvm_kernels
from ..assembly import NotWidenable
from ..compiler.cache import KernelCode
from ..compiler.kernel import Kernel, Slot
from ..emit import MemoryExtent
from ..memory import MOST_TAPE_ROWS, TAPE_WORDS, TICK
from ..schedule import Schedule, TickStep, even_steps
from .kernels import GATE, WideCode, wide_code

MOST_WIDE_WORDS = 2**22  # past this the cases crowd each other out of the caches
LEAST_TAPE_ROWS = 2**7

# The finite check, in each lane: 0 x is 0 unless x is not finite.
_ADD_UP = Kernel("add up", (Slot("total", writable=True), Slot("signal")))
_CHECK = Kernel("check", (Slot("total"),))
_FINITE_CHECK = {
    _ADD_UP: """define i32 @add_up(ptr %result, ptr %error, ptr %total, ptr %signal) {
        %before = load double, ptr %total
        %x = load double, ptr %signal
        %after = call double @llvm.fmuladd.f64(double %x, double 0.0, double %before)
        store double %after, ptr %total
        ret i32 0
    }""",
    _CHECK: """define i32 @check(ptr %result, ptr %error, ptr %total) {
        %sum = load double, ptr %total
        %bad = fcmp uno double %sum, 0.0
        %status = zext i1 %bad to i32
        ret i32 %status
    }""",
}


class _Call(NamedTuple):
    """One call of a kernel, with the addresses that it is passed and, for each, the words that it may touch."""

    kernel: Kernel
    gate: int
    addresses: tuple[int, ...]
    spans: list[list[range]]


class SimdSchedule:
    """The `steps` of a tick for `width` cases, their `codes`, and the `extent` of their memory. Raises `NotWidenable`.

    `differing` are the words that differ between the cases at the start. A column of the tape counts as the word at
    that place in the tape's first row.

    Attributes
    ----------
    varies, written
        For each word of one case's memory, whether it may differ between cases, and whether a step writes it.
    headers
        The addresses of the headers of arrays of variable length, with those of the arrays.
    total, wide, tape
        Where those parts of the memory start.
    """

    def __init__(
        self,
        schedule: Schedule,
        codes: dict[Kernel, KernelCode],
        image: np.ndarray,
        differing: np.ndarray,
        width: int,
        announce: Callable[[], None],
    ) -> None:
        layout = self._layout = schedule.memory
        self.width = width
        self._scalar_codes = codes
        self._announce = announce
        self._integers = image.view(np.int64)
        self._links = tuple(schedule.links.values())
        self.headers = dict[int, int]()
        self.varies = np.zeros(layout.tape + layout.width, bool)
        self.varies[differing] = True
        self.written = np.zeros_like(self.varies)
        calls = [call for step in schedule.steps if step.kernel != engine_kernels.RECORD for call in self._calls(step)]
        self._spread([call for call in calls if not _is_finite_check(call)])
        if self.varies[[TICK, *self._links]].any() or self.varies.sum() * width > MOST_WIDE_WORDS:
            raise NotWidenable("too much varies")

        # Rounded up, so that the length of a delay or a table is seldom compiled in.
        self.total = 2 ** max(layout.tape.bit_length(), 8)
        self.wide = self.total + width
        self._varying = np.flatnonzero(self.varies[: layout.tape])
        self.tape = self.wide + len(self._varying) * width
        self._columns, row = self._lay_tape()
        fitting = min(max(2 * TAPE_WORDS // max(row, 1), LEAST_TAPE_ROWS), MOST_TAPE_ROWS)
        fixed = self.wide + int(self.varies[: layout.constants.stop].sum()) * width
        self.extent = MemoryExtent(fixed, 2 ** (fitting.bit_length() - 1), row, self._links)
        self.codes = dict[Kernel, KernelCode]()
        placed = (self._place(call) for call in self._with_finite_check(calls))
        self.steps = [
            step
            for (kernel, gate), group in itertools.groupby(placed, lambda each: each[:2])
            for step, _ in even_steps(kernel, gate, [row for _, _, row in group])
        ]

    def place_of(self, addresses: np.ndarray) -> np.ndarray:
        """Where each of some words that vary has its first lane."""
        return self.wide + np.searchsorted(self._varying, addresses) * self.width

    def column_of(self, column: int) -> int:
        """Where a column of one case's tape starts in a row of this tape."""
        return self._columns[column]

    def lanes_of(self, addresses: np.ndarray) -> np.ndarray:
        """A row for each lane, with where its case has each of some words."""
        return np.where(self.varies[addresses], self.place_of(addresses) + np.arange(self.width)[:, None], addresses)

    def columns_of(self, columns: np.ndarray) -> np.ndarray:
        """A row for each lane, with where its case has each of some columns of draws."""
        starts = np.array([self._columns[column] for column in columns.tolist()], np.intp)
        return starts + np.arange(self.width)[:, None] * self.varies[self._layout.tape + columns]

    def tape_of(self, memory: np.ndarray) -> np.ndarray:
        return memory[self.tape :].reshape(self.extent.rows, self.extent.width)

    def _calls(self, step: TickStep) -> Iterator[_Call]:
        for addresses in map(step.addresses, range(step.calls)):
            spans = [self._spans(slot, address) for slot, address in zip(step.kernel.arguments, addresses, strict=True)]
            yield _Call(step.kernel, step.gate, addresses, spans)

    def _spans(self, slot: Slot, address: int) -> list[range]:
        start = address + self._layout.tape * slot.taped
        size = math.prod(slot.shape)
        spans = [range(start, start + size)]
        if slot.variable_length:
            distance, length = self._integers[start : start + 2].tolist()
            self.headers[start] = start + distance
            spans = [range(start, start + 2), range(start + distance, start + distance + length * size)]
        if slot.writable:
            self.written[spans[-1].start : spans[-1].stop] = True
        return [span for span in spans if span]

    def _spread(self, calls: list[_Call]) -> None:
        """Mark all that comes to vary. An argument varies as a whole, so those that overlap vary together."""
        gates = [[range(call.gate, call.gate + 1)] * bool(call.gate) for call in calls]
        touched = [[*itertools.chain(*call.spans), *gate] for call, gate in zip(calls, gates, strict=True)]
        whole = _merged(itertools.chain(*touched))
        readers: dict[range, list[int]] = {span: [] for span in whole.values()}
        for index, spans in enumerate(touched):
            for span in spans:
                readers[whole[span]].append(index)
        waiting = set[int]()

        def mark(span: range) -> None:
            self.varies[span.start : span.stop] = True
            waiting.update(readers.pop(span, ()))

        for span in [span for span in readers if self._any_varies([span])]:
            mark(span)
        while waiting:
            index = min(waiting)  # in the tick's order, so that few kernels are widened for half of their inputs
            waiting.remove(index)
            call = self._gated(calls[index])
            for argument in self._wide_code(call).wide:
                for span in call.spans[argument]:
                    mark(whole[span])

    def _any_varies(self, spans: list[range]) -> bool:
        return any(self.varies[span.start : span.stop].any() for span in spans)

    def _gated(self, call: _Call) -> _Call:
        """The call, with its gate as an argument if that varies."""
        if not self.varies[call.gate]:
            return call
        kernel = call.kernel._replace(slots=(*call.kernel.slots, GATE))
        self._scalar_codes[kernel] = self._scalar_codes[call.kernel]
        return _Call(kernel, 0, (*call.addresses, call.gate), [*call.spans, [range(call.gate, call.gate + 1)]])

    def _wide_code(self, call: _Call) -> WideCode:
        varying = frozenset(index for index, spans in enumerate(call.spans) if self._any_varies(spans))
        code = self._scalar_codes[call.kernel]
        return wide_code(call.kernel, code, varying, self.width, self._announce) if varying else WideCode(code, varying)

    def _lay_tape(self) -> tuple[dict[int, int], int]:
        """The place of each column of draws, with those that vary first, and the length of a row."""
        varies = self.varies[self._layout.tape :]
        drawn = (column for draw in self._layout.draws for column in range(draw.columns.start, draw.columns.stop))
        columns = sorted(drawn, key=lambda column: not varies[column])
        starts = [0, *itertools.accumulate(self.width if varies[column] else 1 for column in columns)]
        return dict(zip(columns, starts, strict=False)), -(-starts[-1] // self.width) * self.width

    def _with_finite_check(self, calls: list[_Call]) -> Iterator[_Call]:
        """The calls, with a finite check of its own for the outputs that vary."""
        for checking, group in itertools.groupby(calls, _is_finite_check):
            if not checking:
                yield from group
                continue
            words = [word for call in group for span in itertools.chain(*call.spans) for word in span]
            for _, run in itertools.groupby(enumerate(w for w in words if not self.varies[w]), lambda p: p[1] - p[0]):
                first, *others = (word for _, word in run)
                yield _Call(engine_kernels.finite_check([1 + len(others)]), 0, (first,), [[]])
            yield from (_Call(_ADD_UP, 0, (self.total, word), []) for word in words if self.varies[word])
            yield _Call(_CHECK, 0, (self.total,), [])

    def _place(self, call: _Call) -> tuple[Kernel, int, tuple[int, ...]]:
        """A call's kernel, gate and addresses in this memory. Its code is noted."""
        call = self._gated(call)
        addresses = list(call.addresses)
        if call.kernel in _FINITE_CHECK:
            scalar = KernelCode(call.kernel.function.replace(" ", "_"), _FINITE_CHECK[call.kernel])
            code, wide = wide_code(call.kernel, scalar, frozenset(range(len(addresses))), self.width, self._announce)
            wide -= {0}
        elif _is_finite_check(call):
            code, wide = llvm_kernels.kernel_code(call.kernel), frozenset()
        else:
            code, wide = self._wide_code(call)
        for index, slot in enumerate(call.kernel.arguments):
            if slot.taped:
                addresses[index] = self._columns.get(addresses[index], 0)  # a field of no draws has no column
            elif index in wide:
                addresses[index] = int(self.place_of(np.array(addresses[index])))
        kernel = call.kernel._replace(function=code.symbol)
        self.codes[kernel] = code
        return kernel, call.gate, tuple(addresses)


def _is_finite_check(call: _Call) -> bool:
    return call.kernel.function is engine_kernels.stop_unless_finite


def _merged(spans: Iterable[range]) -> dict[range, range]:
    """For each span, the least that holds it and all that overlap it, or one another."""
    groups = list[list[range]]()
    stop = 0
    for span in sorted(set(spans), key=lambda span: span.start):
        if span.start >= stop:
            groups.append([])
        groups[-1].append(span)
        stop = max(stop, span.stop)
    return {span: range(group[0].start, max(each.stop for each in group)) for group in groups for span in group}
