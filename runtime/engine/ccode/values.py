"""Decides which values of a function are variables in C, and writes the others where they are used."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ..assembly import Instruction, Operand
from .binding import Function
from .dialect import REAL, SHORT, WHOLE, Dialect, NotExportable, whole
from .expressions import Arithmetic, Expression, binary, call, cast, choice, is_short, negation, unsupported
from .intervals import Intervals, constant
from .pointers import Pointers, name_of, size_of

DEEPEST = 12  # operations in one expression
FARTHEST = 6  # instructions that a sum is moved. The sums of a tile lie further apart, and keep their order

ELEMENTS = {
    "double": REAL,
    "ptr": "void *",
    "i64": WHOLE,
    "i32": SHORT,
    "i16": "int16_t",
    "i8": "int8_t",
    "i1": "int8_t",
}
_ON_BITS = "works on the bits of a number, which differ between processors and precisions"


class _Use(NamedTuple):
    """The place in its block of what uses a value, and for its statement the later effects and the nesting."""

    place: int
    effects: int
    depth: int


class Values:
    """The values of one function. `names` has the C names of the module's functions and tables, and of its parameters.

    `needed` are the instructions that have an effect or lead to one, by block. Those in `variables` get a statement.
    """

    def __init__(
        self, name: str, function: Function, names: Mapping[str, str], pointers: Pointers, dialect: Dialect
    ) -> None:
        self._function = name
        self._names = names
        self._pointers = pointers
        self._dialect = dialect
        blocks = {label: list(map(_plain, block)) for label, block in function.blocks.items() if block}
        self._made = {each.result: each for block in blocks.values() for each in block if each.result}
        self._intervals = Intervals(blocks)
        self._arithmetic = Arithmetic(dialect, self._intervals)
        self._uses = self._count_uses([each for block in blocks.values() for each in block if self.has_effect(each)])
        self.needed = {
            label: [each for each in block if self.has_effect(each) or self._uses[each.result]]
            for label, block in blocks.items()
        }
        self._bits = self._reals_as_bits()
        inlined = {value for block in self.needed.values() for value in self._inlined(block)}
        kept = (each.result for block in self.needed.values() for each in block if self._uses[each.result])
        self.variables = {
            value: f"v{index}" for index, value in enumerate(each for each in kept if each not in inlined)
        }

    def has_effect(self, instruction: Instruction) -> bool:
        if instruction.opcode == "call":
            return instruction.detail in self._names or any(each.type == "ptr" for each in instruction.operands)
        return not instruction.result

    def element(self, pointer: Operand) -> str:
        return self._pointers.element(self._function, name_of(pointer))

    def type_of(self, operand: Operand) -> str:
        """A value's type in C, with the space or the star that comes before a name."""
        if operand.type == "ptr":
            element = ELEMENTS[self.element(operand)]
            fixed = "" if self._pointers.is_written(self._function, name_of(operand)) else "const "
            return f"{element}{fixed}*" if element.endswith("*") else f"{fixed}{element} *"
        size_of(operand.type)
        if operand.type == "double" or operand.value in self._bits:
            return f"{REAL} "
        return "int " if operand.type == "i1" else f"{SHORT if is_short(self._intervals.of(operand)) else WHOLE} "

    def read(self, operand: Operand, as_real: bool = False) -> Expression:
        """A value where it is used. With `as_real`, a whole number stands for the real that has its bits."""
        value = operand.value
        if operand.type == "ptr":
            return self._pointer(operand)
        if value[0] != "%":
            return self._literal(operand, as_real)
        if operand.type != "double" and as_real != (value in self._bits):
            raise NotExportable(_ON_BITS)
        if name := self.variables.get(value) or self._names.get(value):
            return Expression(name)
        return self.compute(self._made[value])

    def is_real(self, operand: Operand) -> bool:
        return operand.type == "double" or operand.value in self._bits

    def place(self, pointer: Operand) -> str:
        """What a pointer points at."""
        base, index = self._address(pointer)
        return f"{base}[{index.text}]"

    def compute(self, instruction: Instruction) -> Expression:
        operands = instruction.operands
        result = Operand(instruction.type, instruction.result)
        match instruction.opcode:
            case "load":
                loaded = Expression(self.place(operands[0]))
                return cast(self.type_of(result), loaded) if instruction.type == "ptr" else loaded
            case "call" if instruction.detail in self._names:
                return call(self._names[instruction.detail], *map(self.read, operands))
            case "bitcast" | "freeze" if self.is_real(result) or instruction.type == "ptr":
                return self.read(operands[0], as_real=True)
            case "select" if instruction.type == "ptr" or instruction.result in self._bits:
                return choice(self.read(operands[0]), *(self.read(each, as_real=True) for each in operands[1:]))
            case "icmp" if operands[0].value in self._bits:
                return self._sign(instruction)
            case "icmp" if operands[0].type == "ptr" and instruction.detail in ("eq", "ne"):
                return binary(
                    self.read(operands[0]), "==" if instruction.detail == "eq" else "!=", self.read(operands[1])
                )
            case "extractvalue" if (
                ".with.overflow" in (source := self._made.get(operands[0].value, instruction)).detail
            ):
                return self._arithmetic.checked(source, int(operands[1].value), *map(self.read, source.operands))
        if not instruction.opcode or any(each.type == "ptr" for each in operands):
            raise unsupported(instruction)
        return self._arithmetic.write(instruction, list(map(self.read, operands)))

    def count(self, size: Operand, element: str) -> Expression:
        """A number of bytes as one of elements."""
        return self._index({size.value: 1} if size.value[0] == "%" else {"": int(size.value)}, size_of(element))

    def _sign(self, comparison: Instruction) -> Expression:
        negative = call("signbit", self.read(comparison.operands[0], as_real=True))
        match comparison.detail, comparison.operands[1].value:
            case "slt", "0":
                return binary(negative, "!=", Expression("0"))
            case "sgt", "-1":
                return negation(negative)
        raise NotExportable(_ON_BITS)

    def _literal(self, operand: Operand, as_real: bool) -> Expression:
        if operand.type == "double":
            return Expression(self._dialect.real(read_real(operand.value)))
        size_of(operand.type)
        number = constant(operand) or 0
        return Expression(
            self._dialect.real(struct.unpack("d", struct.pack("q", number))[0]) if as_real else whole(number)
        )

    def _pointer(self, pointer: Operand) -> Expression:
        if pointer.value in ("null", "undef", "poison"):
            return Expression("0")
        base, index = self._address(pointer)
        return Expression(base) if index.text == "0" else binary(Expression(base), "+", index)

    def _address(self, pointer: Operand) -> tuple[str, Expression]:
        """A pointer as a variable and an index. No address is formed that is not used, as it may lie outside."""
        terms = Counter[str]()  # the bytes for each unit of a value, and under "" those that are fixed
        value = name_of(pointer)
        while True:
            if fixed := re.search(r"\((.+), ptr @.*, i64 (-?\d+)\)$", pointer.value):
                terms[""] += size_of(fixed[1]) * int(fixed[2])
            step = self._made.get(value)
            if not step or step.opcode != "getelementptr":
                break
            type = step.detail
            for index in step.operands[1:]:
                self._add_term(terms, index, size_of(type))
                type = re.sub(r"^\[\d+ x (.*)\]$", r"\1", type)
            pointer = step.operands[0]
            value = name_of(pointer)
        base = self.variables.get(value) or self._names.get(value)
        if not base:
            raise NotExportable("uses memory outside its fields, as a list, a dict or an object of a library does")
        if value[0] == "@" and self._pointers.is_written(self._function, value):  # a table beside what is written
            base = f"(({self.type_of(pointer)}){base})"
        return base, self._index(terms, size_of(self.element(pointer)))

    def _add_term(self, terms: Counter[str], index: Operand, size: int) -> None:
        if (number := constant(index)) is not None:
            terms[""] += number * size
        elif scaling := self._scaling(index.value):
            self._add_term(terms, scaling[0], size * scaling[1])
        else:
            terms[index.value] += size

    def _scaling(self, value: str) -> tuple[Operand, int] | None:
        """The two factors of a value that only counts bytes for addresses."""
        made = self._made.get(value)
        if made and made.opcode in ("shl", "mul") and (number := constant(made.operands[1])) is not None:
            return made.operands[0], 2**number if made.opcode == "shl" else number
        return None

    def _index(self, terms: Mapping[str, int], size: int) -> Expression:
        divisor = 1 if all(factor % size == 0 for factor in terms.values()) else size
        total = None
        for value, factor in sorted(terms.items(), key=lambda term: not term[0]):
            number = Expression(whole(factor * divisor // size))
            term = self.read(Operand("i64", value)) if value else number
            if value and number.text != "1":
                term = binary(term, "*", number)
            if factor:
                total = binary(total, "+", term) if total else term
        return binary(total, "/", Expression(str(size))) if total and divisor > 1 else total or Expression("0")

    def _sources(self, instruction: Instruction) -> list[str]:
        """The values that an instruction's C mentions. An index is taken without its scaling."""
        operands = list(instruction.operands)
        if instruction.opcode == "getelementptr":
            for place in range(1, len(operands)):
                while scaling := self._scaling(operands[place].value):
                    operands[place] = scaling[0]
        return [each.value for each in operands if each.value in self._made]

    def _count_uses(self, roots: list[Instruction]) -> Counter[str]:
        uses = Counter[str]()
        while roots:
            for value in self._sources(roots.pop()):
                uses[value] += 1
                if uses[value] == 1 and not self.has_effect(self._made[value]):
                    roots.append(self._made[value])
        return uses

    def _reals_as_bits(self) -> set[str]:
        """The whole numbers that only carry a real from one place to another."""
        bits = set[str]()
        wide = [each for block in self.needed.values() for each in block if each.type == "i64"]
        for _ in wide:
            before = len(bits)
            for each in wide:
                loaded = each.opcode == "load" and self.element(each.operands[0]) == "double"
                passed = each.opcode in ("phi", "select", "freeze") and not bits.isdisjoint(self._sources(each))
                if loaded or passed or each.opcode == "bitcast":
                    bits.add(each.result)
            if len(bits) == before:
                break
        return bits

    def _inlined(self, block: list[Instruction]) -> set[str]:
        """The values of a block that need no variable: addresses, and those that one nearby instruction uses once."""
        inlined = set[str]()
        users: dict[str, _Use] = {}
        effects = 0
        for place, instruction in reversed(list(enumerate(block))):
            value = instruction.result
            opcode = instruction.opcode
            effects += self.has_effect(instruction) and opcode != "br"
            if opcode == "getelementptr" or ".with.overflow" in instruction.detail:
                inlined.add(value)
                continue
            use = users.get(value, _Use(place, effects, DEEPEST))
            is_movable = (
                opcode not in ("phi", "alloca") and instruction.type != "ptr" and not self.has_effect(instruction)
            )
            is_movable &= opcode != "load" or use.effects == effects
            is_movable &= "fmuladd" not in instruction.detail or use.place - place <= FARTHEST
            if is_movable and self._uses[value] == 1 and use.depth < DEEPEST:
                inlined.add(value)
            else:
                use = _Use(place, effects, 0)
            if opcode != "phi" and not _repeats_operands(instruction):
                users |= dict.fromkeys(self._sources(instruction), _Use(place, use.effects, use.depth + 1))
        return inlined


def read_real(text: str) -> float:
    if text in ("undef", "poison"):
        return 0.0
    return struct.unpack(">d", bytes.fromhex(text[2:].zfill(16)))[0] if text.startswith("0x") else float(text)


def _repeats_operands(instruction: Instruction) -> bool:
    """Whether its C has an operand twice, or in a loop."""
    repeating = r"@llvm\.([su]m[ia][nx]|usub|abs|m..imum|is|mem\w+)\."
    return instruction.detail in ("one", "ueq") or bool(re.match(repeating, instruction.detail))


def _plain(instruction: Instruction) -> Instruction:
    """An instruction without the promises about its operands, and with the value that it returns as one."""
    operands = instruction.operands
    if returned := re.fullmatch(r"ret (\w+) (.+)", instruction.text):
        return instruction._replace(opcode="ret", operands=(Operand(returned[1], returned[2]),))
    if instruction.text == "ret void":
        return instruction._replace(opcode="ret")
    bare = (each if "getelementptr" in each.value else each._replace(value=name_of(each)) for each in operands)
    return instruction._replace(operands=tuple(bare))
