"""Writes an instruction for several cases at once, with each number as a vector that has a lane for each case.

A value that was a vector or a structure already becomes a list of such vectors, its parts.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..assembly import ARITHMETIC, CASTS, COMPARISONS, DIVISIONS, Instruction, NotWidenable, Operand, is_long, parts_of
from ..maths import FUNCTIONS
from .variance import Variance

Parts = list[str]

_WORD_BY_WORD = ("load", "bitcast", "and", "or", "xor", "freeze")
_WORDS = ("double", "i64")
_SCALAR_SECOND_ARGUMENT = ("@llvm.is.fpclass", "@llvm.abs", "@llvm.ctlz", "@llvm.cttz", "@llvm.powi")


class VectorWriter:
    """Gathers the `lines` of a function. A subclass says where its values are, and which lanes are at work."""

    def __init__(self, variance: Variance, width: int) -> None:
        self.variance = variance
        self.width = width
        self.lines = list[str]()
        self.flags = self.vector("i1")

    def parts(self, operand: Operand) -> Parts:
        """The vectors of an operand, whether it varies or not."""
        raise NotImplementedError

    def scalar(self, value: str) -> str:
        """The name, in the present block, of a value that does not vary."""
        raise NotImplementedError

    def mask(self) -> str:
        """The lanes that run the present block."""
        raise NotImplementedError

    def vector(self, type: str) -> str:
        return f"<{self.width} x {type}>"

    def value(self, text: str) -> str:
        """Write an instruction, and give the name of its result."""
        name = f"%wide{len(self.lines)}"
        self.lines.append(f"{name} = {text}")
        return name

    def select(self, mask: str, type: str, chosen: str, other: str) -> str:
        return self.value(f"select {self.flags} {mask}, {self.vector(type)} {chosen}, {self.vector(type)} {other}")

    def broadcast(self, type: str, value: str) -> Parts:
        """The parts of a value that is the same in every lane."""
        if is_long(type):
            words = f"<{len(parts_of(type))} x i64>"
            return self.broadcast(words, self.value(f"bitcast {type} {value} to {words}"))
        parts = []
        for index, part in enumerate(parts_of(type)):
            number = value
            if type.startswith("<"):
                number = self.value(f"extractelement {type} {value}, i64 {index}")
            elif type != part:
                number = self.value(f"extractvalue {type} {value}, {index}")
            vector = self.vector(part)
            first = self.value(f"insertelement {vector} poison, {part} {number}, i64 0")
            parts.append(
                self.value(f"shufflevector {vector} {first}, {vector} poison, {self.vector('i32')} splat (i32 0)")
            )
        return parts

    def widen(self, instruction: Instruction) -> Parts:
        """Write an instruction whose result varies."""
        operands = instruction.operands
        is_cut = any(is_long(each.type) for each in (instruction, *operands))
        if is_cut and instruction.opcode not in _WORD_BY_WORD:
            return self._moved_words(instruction)
        match instruction.opcode:
            case "load":
                return [self._load(type, operands[0], part) for part, type in enumerate(parts_of(instruction.type))]
            case "getelementptr":
                return [self.value(self.address(instruction))]
            case "extractelement" | "extractvalue":
                return [self.parts(operands[0])[int(operands[1].value)]]
            case "insertelement" | "insertvalue":
                parts = list(self.parts(operands[0]))
                (parts[int(operands[2].value)],) = self.parts(operands[1])
                return parts
            case "shufflevector":
                both = self.parts(operands[0]) + self.parts(operands[1])
                return [both[int(pick)] if pick.isdecimal() else "poison" for pick in _picks(operands[2])]
            case "call":
                return self._call(instruction)
            case "bitcast" if operands[0].type.endswith("i1>") and instruction.type.startswith("i"):
                return [self._bits(self._typed(operands[0]), instruction.type)]
        types = parts_of(instruction.type)
        columns = [self._typed(operand) for operand in operands]
        if instruction.opcode == "select" and len(columns[0]) == 1:
            columns[0] *= len(types)
        if any(len(column) != len(types) for column in columns):
            raise NotWidenable(f"it casts {operands[0].type} to {instruction.type}")
        return [self._operate(instruction, type, row) for type, *row in zip(types, *columns, strict=True)]

    def address(self, instruction: Instruction) -> str:
        """The text of a `getelementptr`. In wide memory each word stands for one in every lane."""
        type = instruction.detail
        if self.variance.is_wide(instruction.operands[0].value):
            if "{" in type or is_long(type):
                raise NotWidenable("it keeps a structure in memory")
            type = re.sub(
                r"\b(double|float|ptr|i\d+)\b", rf"[{self.width} x \1]", type.replace("<", "[").replace(">", "]")
            )
        operands = (
            self._typed(each)[0] if self._varies(each) else self._as_it_is(each) for each in instruction.operands
        )
        return f"getelementptr {type}, {', '.join(operands)}"

    def store(self, instruction: Instruction, masked: bool) -> None:
        """Write a store to wide memory."""
        stored, pointer = instruction.operands
        for part, (type, value) in enumerate(zip(parts_of(stored.type), self.parts(stored), strict=True)):
            vector = self.vector(type)
            at = self._part_address(type, pointer, part)
            if self._varies(pointer):
                self.lines.append(f"call void @llvm.masked.scatter({vector} {value}, {at}, {self.flags} {self.mask()})")
                continue
            if masked:
                value = self.select(self.mask(), type, value, self.value(f"load {vector}, {at}, align 8"))
            self.lines.append(f"store {vector} {value}, {at}, align 8")

    def _load(self, type: str, pointer: Operand, part: int) -> str:
        vector = self.vector(type)
        at = self._part_address(type, pointer, part)
        if self._varies(pointer):
            return self.value(f"call {vector} @llvm.masked.gather({at}, {self.flags} {self.mask()}, {vector} undef)")
        return self.value(f"load {vector}, {at}, align 8")

    def _part_address(self, type: str, pointer: Operand, part: int) -> str:
        """The typed address of one part of a value in memory: of its first lane, or if the pointer varies, of each."""
        wide = self.variance.is_wide(pointer.value)
        if wide and type not in _WORDS:
            raise NotWidenable(f"it keeps values of the type {type} in memory")
        if not self._varies(pointer):
            return "ptr " + self.value(f"getelementptr {type}, {self._as_it_is(pointer)}, i64 {part * self.width}")
        offsets = ", ".join(f"i64 {part * self.width + lane if wide else part}" for lane in range(self.width))
        each = self.value(f"getelementptr {type}, {self._typed(pointer)[0]}, {self.vector('i64')} <{offsets}>")
        return f"{self.vector('ptr')} {each}"

    def _moved_words(self, instruction: Instruction) -> Parts:
        """The words of the result of an instruction on long integers, which may only move whole words."""
        count = len(parts_of(instruction.type))
        zeros = ["zeroinitializer"] * count
        words = self.parts(instruction.operands[0])
        types = instruction.type, instruction.operands[0].type
        by = instruction.operands[-1].value
        match instruction.opcode:
            case "extractelement":
                return words[int(by) * count :][:count]
            case "trunc" | "zext" if all(each == "i64" or (is_long(each) and "<" not in each) for each in types):
                return [*words, *zeros][:count]
            case "lshr" if by.isdecimal() and int(by) % 64 == 0:
                return [*words[int(by) // 64 :], *zeros][:count]
            case "shl" if by.isdecimal() and int(by) % 64 == 0:
                return [*zeros[: int(by) // 64], *words][:count]
        raise NotWidenable(f"it has `{instruction.opcode}` on integers of several words")

    def _bits(self, flags: Parts, type: str) -> str:
        """The integer that has some flags as its bits."""
        vector = self.vector(type)
        number = "zeroinitializer"
        for place, flag in enumerate(flags):
            bit = self.value(f"select {flag}, {vector} splat ({type} {1 << place}), {vector} zeroinitializer")
            number = self.value(f"or {vector} {number}, {bit}")
        return number

    def _operate(self, instruction: Instruction, type: str, operands: Sequence[str]) -> str:
        opcode = instruction.opcode
        if opcode in CASTS:
            return self.value(f"{opcode} {operands[0]} to {self.vector(type)}")
        if opcode not in ARITHMETIC | DIVISIONS | COMPARISONS:
            return self.value(f"{opcode} {', '.join(operands)}")
        second = operands[1].partition("> ")[2]
        if opcode in DIVISIONS:  # a lane that is not at work may hold 0
            second = self.select(self.mask(), type, second, f"splat ({type} 1)")
        return self.value(f"{opcode} {instruction.detail} {operands[0]}, {second}")

    def _call(self, instruction: Instruction) -> Parts:
        name = re.sub(r"(\.(v\d+)?[if]\d+)+$", "", instruction.detail)
        if name[1:] in ("sqrt", *FUNCTIONS):  # which the tick has for vectors too
            name = f"@llvm.{name[1:]}"
        if not name.startswith("@llvm."):
            return [self._call_in_each_lane(instruction)]
        columns = [self._typed(operand) for operand in instruction.operands]
        if name in _SCALAR_SECOND_ARGUMENT:
            columns[1] = [self._as_it_is(instruction.operands[1])] * len(columns[0])
        types = parts_of(instruction.type)
        if instruction.type.startswith("{"):
            both = f"{{{', '.join(map(self.vector, types))}}}"
            result = self.value(f"call {both} {name}({', '.join(column for (column,) in columns)})")
            return [self.value(f"extractvalue {both} {result}, {index}") for index in range(len(types))]
        if any(len(column) != len(types) for column in columns):
            raise NotWidenable(f"it calls {name}")
        rows = zip(types, *columns, strict=True)
        return [self.value(f"call {self.vector(type)} {name}({', '.join(row)})") for type, *row in rows]

    def _call_in_each_lane(self, instruction: Instruction) -> str:
        """Call a function of the C library, which gives each lane the very bits that it gives a run alone."""
        type = instruction.type
        vectors = [self._typed(operand)[0] for operand in instruction.operands]
        results = "poison"
        for lane in range(self.width):
            numbers = [self.value(f"extractelement {vector}, i64 {lane}") for vector in vectors]
            arguments = ", ".join(f"{each.type} {n}" for each, n in zip(instruction.operands, numbers, strict=True))
            result = self.value(f"call {type} {instruction.detail}({arguments})")
            results = self.value(f"insertelement {self.vector(type)} {results}, {type} {result}, i64 {lane}")
        return results

    def _varies(self, operand: Operand) -> bool:
        return operand.value in self.variance.values

    def _typed(self, operand: Operand) -> Parts:
        pairs = zip(parts_of(operand.type), self.parts(operand), strict=True)
        return [f"{self.vector(type)} {part}" for type, part in pairs]

    def _as_it_is(self, operand: Operand) -> str:
        if self._varies(operand):
            raise NotWidenable("it raises to a power that varies")
        return f"{operand.type} {self.scalar(operand.value)}"


def _picks(order: Operand) -> list[str]:
    """The elements of a shuffle's constant."""
    written = re.findall(r"i32 (\w+)", order.value)
    return written if order.value.startswith("<") else [*written, "0"][:1] * len(parts_of(order.type))
