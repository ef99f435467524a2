"""Finds what each pointer of a module points at. LLVM's form counts bytes, and C is to count numbers of any size."""

from __future__ import annotations

import re
from collections.abc import Mapping

from networkx.utils import UnionFind

from ..assembly import Instruction, Operand
from .binding import MAIN, Function
from .dialect import NotExportable

_SIZES = {"double": 8, "ptr": 8, "i64": 8, "i32": 4, "i16": 2, "i8": 1, "i1": 1}


def size_of(type: str) -> int:
    """The bytes that a value takes on the host."""
    if array := re.fullmatch(r"\[(\d+) x (.*)\]", type):
        return int(array[1]) * size_of(array[2])
    if type[0] == "{" and len(sizes := {_SIZES.get(each) for each in type.strip("{ }").split(", ")}) == 1:
        return (type.count(",") + 1) * (sizes.pop() or size_of("unknown"))
    if type not in _SIZES:
        raise NotExportable(f"uses a value of the type {type[:40]}, where C is given only reals and whole numbers")
    return _SIZES[type]


def name_of(operand: Operand) -> str:
    """A value without the promises before it. A constant address gives the name of its global."""
    found = re.search(r'[@%](?:"[^"]*"|[-\w$.]+)', operand.value)
    return found[0] if found else operand.value.split()[-1]


class Pointers:
    """Joins the pointers that derive from one another. What is loaded and stored through them gives their type."""

    def __init__(self, functions: Mapping[str, Function], slot_types: list[str]) -> None:
        self._sets = UnionFind()
        accesses = [((f"@{MAIN}", f"%slot{index}"), type, False) for index, type in enumerate(slot_types)]
        for name, function in functions.items():
            for instruction in (each for block in function.blocks.values() for each in block):
                self._join(name, instruction, functions)
                if instruction.opcode in ("load", "store"):
                    type = instruction.type or instruction.operands[0].type
                    accesses.append((_key(name, name_of(instruction.operands[-1])), type, not instruction.result))
                elif instruction.detail.startswith("@llvm.mem"):
                    accesses.append((_key(name, name_of(instruction.operands[0])), "", True))
        self._types: dict[object, set[str]] = {}
        self._written = set[object]()
        for key, type, writes in accesses:
            self._types.setdefault(self._sets[key], set()).update([type] if type else [])
            if writes:
                self._written.add(self._sets[key])

    def element(self, function: str, pointer: str) -> str:
        """The type that a pointer counts in. LLVM may move a real as a whole number, which leaves it a real."""
        types = self._types.get(self._sets[_key(function, pointer)]) or {"double"}
        if types == {"double", "i64"}:
            return "double"
        if len(types) > 1:
            raise NotExportable(f"reads the same memory as {' and as '.join(sorted(types))}")
        return next(iter(types))

    def is_written(self, function: str, pointer: str) -> bool:
        return self._sets[_key(function, pointer)] in self._written

    def _join(self, function: str, instruction: Instruction, functions: Mapping[str, Function]) -> None:
        keys = [_key(function, name_of(each)) if each.type == "ptr" else None for each in instruction.operands]
        keys = [key if key and key[1][0] in "%@" else None for key in keys]
        if instruction.opcode in ("getelementptr", "phi", "select", "freeze") and instruction.type == "ptr":
            self._sets.union((function, instruction.result), *filter(None, keys))
        elif instruction.opcode == "icmp" or instruction.detail.startswith("@llvm.mem"):
            self._sets.union(*filter(None, keys))
        elif instruction.detail in functions:
            for index, key in enumerate(keys):
                if key:
                    self._sets.union(key, (instruction.detail, f"%slot{index}"))


def _key(function: str, pointer: str) -> tuple[str, str]:
    return "" if pointer[0] == "@" else function, pointer
