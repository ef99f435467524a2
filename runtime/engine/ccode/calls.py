"""Finds the calls of a tick that matter, and optimises each kernel for what all its calls have in common."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ...netlist import Instance
from .. import engine_kernels
from ..cells import Role
from ..compiler.kernel import Kernel, Slot
from ..native import kernel_codes
from ..schedule import Schedule
from .binding import MAIN, Binding, Function, Parameter, read_functions
from .dialect import NotExportable

MOST_BOUND = 64  # numbers. A larger constant is passed to its kernel, and not written into it
OUTPUT, CHECK, UPDATE = range(3)  # the stages of a tick


class Form(NamedTuple):
    """A kernel, with the length of each of its arrays of variable length. It becomes one C function."""

    kernel: Kernel
    lengths: tuple[int | None, ...]


class Call(NamedTuple):
    """One call of a kernel. `words` are the addresses of each argument's numbers."""

    form: Form
    gate: int
    words: tuple[range, ...]
    block: Instance | None
    stage: int


class Optimised(NamedTuple):
    bindings: tuple[Binding, ...]
    module: str
    functions: dict[str, Function]

    @property
    def main(self) -> Function:
        return self.functions[f"@{MAIN}"]


class Calls:
    """The `live` calls of a schedule: those that may fail, or that the `wanted` words depend on.

    `given` are the words that are written from outside. `changing` marks those and all that a live call writes, and
    `read` all that is read or wanted. `refused` says why some blocks cannot be written in C.
    """

    def __init__(self, schedule: Schedule, wanted: Collection[int], given: Collection[int]) -> None:
        self.layout = schedule.memory
        self.image = self.layout.image()
        for draws in self.layout.draws:
            self.layout.tape_of(self.image)[0, draws.columns] = draws.field.mean
        self.refused: dict[Instance, str] = {}
        self.optimised: dict[Form, Optimised] = {}
        self._codes = kernel_codes(schedule, lambda *_: None)
        self._wanted = list(wanted)
        self._given = list(given)
        self.live = list(self._every_call(schedule))
        self._refuse({call.form: self._python_reason(call.form.kernel) for call in self.live})
        self._mark()
        while self._optimise():
            self._mark()

    def arguments(self, call: Call) -> Iterator[tuple[Parameter, range]]:
        """What a call does with each argument that it uses, and the words of that."""
        found = self.optimised.get(call.form)
        declared = (Parameter("ptr", True, slot.writable) for slot in call.form.kernel.arguments)
        pairs = zip(found.main.parameters if found else declared, call.words, strict=True)
        return ((parameter, words) for parameter, words in pairs if parameter.reads or parameter.writes)

    @property
    def running(self) -> set[Instance]:
        return {call.block for call in self.live if call.block}

    def may_fail(self, call: Call) -> bool:
        return call.form not in self.optimised or self.optimised[call.form].main.may_fail

    def _every_call(self, schedule: Schedule) -> Iterator[Call]:
        cells = self.layout.cells
        inputs = (field for field in self.layout.addresses if cells[field[0]][field[1]].role is Role.INPUT)
        gatherers = {at: block for block, name in inputs for at in self.layout.words_of(block, name)}
        for index, (step, lanes) in enumerate(zip(schedule.steps, schedule.lanes, strict=True)):
            stage = (index >= schedule.output_steps) + (index >= schedule.checked_steps)
            slots = step.kernel.arguments
            for turn in range(step.calls * (step.kernel.function is not engine_kernels.stop_unless_finite)):
                found = list(map(self._words, slots, step.addresses(turn)))
                form = Form(step.kernel, tuple(length for _, length in found))
                block = lanes[turn][0] if lanes else gatherers.get(step.addresses(turn)[0])
                yield Call(form, step.gate, tuple(words for words, _ in found), block, stage)

    def _words(self, slot: Slot, address: int) -> tuple[range, int | None]:
        size = math.prod(slot.shape)
        if slot.variable_length:
            distance, length = self.image[address : address + 2].view(np.int64).tolist()
            return range(address + distance, address + distance + length * size), length
        start = address + self.layout.tape * slot.taped
        return range(start, start + size), None

    def _python_reason(self, kernel: Kernel) -> str:
        code = self._codes[kernel]
        return "" if code.text else f"runs as Python: {code.reason or 'it makes objects when it resumes'}"

    def _refuse(self, reasons: Mapping[Form, str]) -> None:
        for call in self.live:
            if reason := reasons.get(call.form):
                if not call.block:
                    raise NotExportable(reason)
                self.refused.setdefault(call.block, reason)
        self.live = [call for call in self.live if not reasons.get(call.form)]

    def _mark(self) -> None:
        """Keep the calls that matter, and mark what they read and write."""
        self.read = np.zeros(len(self.image), bool)
        self.read[self._wanted] = True
        self.changing = np.zeros(len(self.image), bool)
        self.changing[self._given] = True
        waiting = dict(reversed(list(enumerate(self.live))))
        count = None
        while count != len(waiting):
            count = len(waiting)
            waiting = {index: call for index, call in waiting.items() if not self._take(call)}
        self.live = [call for index, call in enumerate(self.live) if index not in waiting]

    def _take(self, call: Call) -> bool:
        arguments = [(parameter, slice(words.start, words.stop)) for parameter, words in self.arguments(call)]
        if not self.may_fail(call) and not any(use.writes and self.read[words].any() for use, words in arguments):
            return False
        self.read[call.gate] = True
        for use, words in arguments:
            self.read[words] |= use.reads
            self.changing[words] |= use.writes
        return True

    def _optimise(self) -> bool:
        """Optimise each kernel of which more is known now, and say whether there was any."""
        from .scalar import scalar_module

        by_form: dict[Form, list[Call]] = {}
        for call in self.live:
            by_form.setdefault(call.form, []).append(call)
        reasons: dict[Form, str] = {}
        progress = False
        for form, calls in by_form.items():
            bindings = tuple(self._binding(form, index, calls) for index in range(len(form.lengths)))
            if form not in self.optimised or self.optimised[form].bindings != bindings:
                progress = True
                try:
                    module = scalar_module(form.kernel, self._codes[form.kernel], bindings)
                    self.optimised[form] = Optimised(bindings, module, read_functions(module))
                except NotExportable as error:
                    reasons[form] = str(error)
        self._refuse(reasons)
        return progress

    def _binding(self, form: Form, index: int, calls: list[Call]) -> Binding:
        known = Binding(form.lengths[index])
        if earlier := self.optimised.get(form):
            use = earlier.main.parameters[index]
            if not (use.reads or use.writes):
                return earlier.bindings[index]
        words = np.array([call.words[index] for call in calls], np.intp)
        values = self.image.view(np.int64)[words]
        if not self.changing[words].any() and (values == values[0]).all() and values.shape[1] <= MOST_BOUND:
            return known._replace(words=values[0].tobytes())
        return known._replace(unread=not self.read[words].any())
