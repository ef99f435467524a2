"""Finds the few words that show whether all of a tick's outputs are finite.

A sum or a product is not finite if one of its operands is not. So where it is checked, they need not be.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import networkx as nx

from ..assembly import ENTRY, EXIT, Instruction, Operand
from .binding import MAIN, Function
from .calls import Call, Calls, Form
from .intervals import constant
from .pointers import name_of, size_of

_PASSING_ON = {"fadd", "fsub", "fmul", "fneg", "@llvm.fmuladd.f64"}


class _Pointer(NamedTuple):
    words: range  # all that it may reach. Those of the stack and of tables have no address
    at: int | None  # the one that it points at, if that is known


def witnesses(calls: Calls, stage: int, words: Iterable[int]) -> list[int]:
    """Some of the words: after a stage, if those are finite, then so are the others."""
    flow = _Flow(calls)
    for call in calls.live:
        if call.stage == stage:
            flow.follow(call)
    checked = {flow.held(at): at for at in words}
    covered = set[int]()
    waiting = list(checked)
    while waiting:
        found = set(flow.operands.pop(waiting.pop(), ()))
        covered |= found
        waiting += found
    return [at for value, at in checked.items() if value not in covered]


class _Flow:
    """Follows numbers through the code that is sure to run once. Each value is known by a serial number.

    `operands` has, for a value, those that cannot be infinite or NaN unless it is too.
    """

    def __init__(self, calls: Calls) -> None:
        self.operands: dict[int, list[int]] = {}
        self._calls = calls
        self._serial = itertools.count()
        self._memory: dict[int, int] = {}
        self._orders: dict[tuple[Form, str], list[tuple[Instruction, bool]]] = {}

    def held(self, address: int) -> int:
        return self._memory.setdefault(address, next(self._serial))

    def follow(self, call: Call) -> None:
        if call.form not in self._calls.optimised or self._calls.changing[call.gate]:
            self._forget_all(call)
        else:
            self._function(call, f"@{MAIN}", [_Pointer(words, words.start) for words in call.words])

    def _function(self, call: Call, name: str, arguments: list[_Pointer | None]) -> None:
        functions = self._calls.optimised[call.form].functions
        if (call.form, name) not in self._orders:
            self._orders[call.form, name] = list(_in_order(functions[name]))
        pointers = {f"%slot{index}": pointer for index, pointer in enumerate(arguments)}
        values: dict[str, int] = {}

        def value(operand: Operand) -> int:
            return values.setdefault(name_of(operand), next(self._serial))

        for instruction, is_sure in self._orders[call.form, name]:
            _, result, opcode, _, operands, detail, _ = instruction
            passed = [pointers.get(name_of(each)) for each in operands if each.type == "ptr"]
            pointer = passed[0] if passed else None
            if opcode == "alloca":
                pointers[result] = _Pointer(range(0), None)
            elif opcode == "getelementptr":
                pointers[result] = pointer and _moved(pointer, instruction)
            elif opcode == "load":
                if is_sure and pointer and pointer.at is not None:
                    values[result] = self.held(pointer.at)
            elif opcode == "store" and (target := passed[-1]):
                if is_sure and target.at is not None:
                    self._memory[target.at] = value(operands[0])
                else:
                    self._forget(target.words)
            elif detail in functions and is_sure:
                self._function(call, detail, [pointers.get(name_of(each)) for each in operands])
            elif opcode in ("store", "") or (opcode == "call" and passed):
                self._forget_all(call)
            elif is_sure and (opcode in _PASSING_ON or detail in _PASSING_ON):
                self.operands[value(Operand("double", result))] = list(map(value, operands))

    def _forget_all(self, call: Call) -> None:
        for parameter, words in self._calls.arguments(call):
            if parameter.writes:
                self._forget(words)

    def _forget(self, words: range) -> None:
        for at in words:
            self._memory.pop(at, None)


def _in_order(function: Function) -> Iterator[tuple[Instruction, bool]]:
    """The instructions, each after all that may run before it, and whether each is sure to run just once."""
    flow = nx.DiGraph((label, to) for label, block in function.blocks.items() if block for to in block[-1].labels)
    flow.add_nodes_from([ENTRY, EXIT])
    dominators = nx.immediate_dominators(flow, ENTRY)
    passed = {ENTRY}
    label = EXIT
    while label != ENTRY:
        label = dominators.get(label, ENTRY)
        passed.add(label)
    cycles = nx.condensation(flow)
    for cycle in nx.topological_sort(cycles):
        members = cycles.nodes[cycle]["members"]
        for label in (each for each in function.blocks if each in members):
            is_sure = label in passed and len(members) == 1 and not flow.has_edge(label, label)
            yield from ((instruction, is_sure) for instruction in function.blocks[label])


def _moved(pointer: _Pointer, step: Instruction) -> _Pointer:
    """The pointer that a `getelementptr` gives."""
    indices = [constant(each) for each in step.operands[1:]]
    if pointer.at is None or len(indices) > 1 or indices[0] is None or not re.fullmatch("i8|i64|double", step.detail):
        return pointer._replace(at=None)
    return pointer._replace(at=pointer.at + indices[0] * size_of(step.detail) // 8)
