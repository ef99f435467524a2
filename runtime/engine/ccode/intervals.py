"""Bounds each whole number of a function, so that a counter or an index takes 32 bits and needs no guard."""

from __future__ import annotations

import itertools
import operator
from typing import NamedTuple

from ..assembly import Blocks, Instruction, Operand

DEEPEST = 100  # instructions that are followed back

_EXACT = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_OPPOSITES = {"eq": "ne", "slt": "sge", "sle": "sgt", "ult": "uge", "ule": "ugt"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}


class Interval(NamedTuple):
    low: int
    high: int

    def within(self, other: Interval) -> bool:
        return other.low <= self.low and self.high <= other.high


def bits_of(type: str) -> int:
    return int(type[1:])


def whole_range(type: str) -> Interval:
    """All that a type holds. A flag is 0 or 1, and any other number has a sign."""
    half = 2 ** (bits_of(type) - 1)
    return Interval(0, 1) if type == "i1" else Interval(-half, half - 1)


def constant(operand: Operand) -> int | None:
    """The value of a whole number that is a literal. One that is undefined may as well be 0."""
    return None if operand.value[0] == "%" else int(_WORDS.get(operand.value, operand.value))


_WORDS = {"true": "1", "false": "0", "undef": "0", "poison": "0"}


class Intervals:
    """The least and the greatest that each whole number of a function can be."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._made = {each.result: each for block in blocks.values() for each in block}
        self._homes = {each.result: label for label, block in blocks.items() for each in block}
        self._known: dict[str, Interval] = {}
        self._depth = 0

    def of(self, operand: Operand) -> Interval:
        if (number := constant(operand)) is not None:
            return Interval(number, number)
        if operand.value not in self._known:
            widest = self._known[operand.value] = whole_range(operand.type)  # which ends a cycle
            if operand.value in self._made and self._depth < DEEPEST and operand.type != "i1":
                self._depth += 1
                found = self.unwrapped(self._made[operand.value])
                self._depth -= 1
                self._known[operand.value] = found if found and found.within(widest) else widest
        return self._known[operand.value]

    def unwrapped(self, instruction: Instruction) -> Interval | None:
        """The bounds of a result, were its type as wide as need be."""
        opcode = instruction.opcode
        operands = instruction.operands
        if opcode == "phi":
            return self._counter(instruction) or _hull([self.of(each) for each in operands])
        if opcode == "select":
            return _hull([self.of(each) for each in operands[1:]])
        if not operands or not all(each.type[0] == "i" for each in operands):
            return None
        a = self.of(operands[0])
        b = self.of(operands[-1])
        match opcode, instruction.detail.split(".")[1:2]:
            case "add" | "sub" | "mul", _:
                corners = [_EXACT[opcode](x, y) for x, y in itertools.product(a, b)]
                return Interval(min(corners), max(corners))
            case "shl", _ if 0 <= b.low == b.high < 64:
                return Interval(a.low << b.low, a.high << b.low)
            case "sext", _ if operands[0].type == "i1":
                return Interval(-1, 0)
            case "sext" | "trunc" | "freeze", _:
                return a
            case "zext", _:
                return a if a.low >= 0 else Interval(0, 2 ** bits_of(operands[0].type) - 1)
            case "and", _ if max(a.low, b.low) >= 0:
                return Interval(0, min(each.high for each in (a, b) if each.low >= 0))
            case "or" | "xor", _ if min(a.low, b.low) >= 0:
                return Interval(0, 2 ** max(a.high, b.high).bit_length() - 1)
            case "lshr" | "ashr" | "udiv" | "sdiv", _ if min(a.low, b.low) >= 0:
                return Interval(0, a.high)
            case "urem" | "srem", _ if b.low > 0:
                return Interval(0 if opcode == "urem" or a.low >= 0 else 1 - b.high, b.high - 1)
            case "call", ["smin"]:
                return Interval(min(a.low, b.low), min(a.high, b.high))
            case "call", ["smax"]:
                return Interval(max(a.low, b.low), max(a.high, b.high))
        return None

    def _counter(self, phi: Instruction) -> Interval | None:
        """The bounds of a value that moves by a fixed step in each turn of a loop, while a test of it holds."""
        if len(phi.operands) != 2:
            return None
        for (following, first), latch in zip((phi.operands, phi.operands[::-1]), phi.labels, strict=True):
            addition = self._made.get(following.value)
            branch = self._blocks[latch][-1]
            test = self._made.get(branch.operands[0].value) if branch.operands else None
            if not addition or not test or (addition.opcode, test.opcode) != ("add", "icmp"):
                continue
            step = constant(addition.operands[1])
            tested = test.operands[0].value
            if step and addition.operands[0].value == phi.result and tested in (phi.result, following.value):
                goes_on = test.detail if branch.labels[0] == self._homes[phi.result] else _OPPOSITES[test.detail]
                ahead = step if tested == following.value else 0
                return _counted(self.of(first), step, ahead, goes_on, self.of(test.operands[1]))
        return None


def _counted(first: Interval, step: int, ahead: int, goes_on: str, end: Interval) -> Interval | None:
    """The bounds of i, which goes on to i + step while i + ahead compares so with the end."""
    if goes_on == "ne" and end.low == end.high:
        last = end.low - ahead
        in_reach = first.high <= last if step > 0 else first.low >= last
        lands = abs(step) == 1 or (first.low == first.high and (last - first.low) % step == 0)
        return _hull([first, Interval(last, last)]) if in_reach and lands else None
    unsigned = goes_on[0] == "u" and min(first.low, end.low) >= 0
    if step > 0 and goes_on[1:] in ("lt", "le") and (goes_on[0] == "s" or unsigned):
        return Interval(first.low, max(first.high, end.high - ahead + step - (goes_on[1:] == "lt")))
    if step < 0 and goes_on in ("sgt", "sge"):
        return Interval(min(first.low, end.low - ahead + step), first.high)
    return None


def _hull(intervals: list[Interval]) -> Interval:
    return Interval(min(each.low for each in intervals), max(each.high for each in intervals))
