"""Reads the body of a function in LLVM's intermediate form, as LLVM prints it, into blocks of instructions."""

from __future__ import annotations

import re
from typing import NamedTuple

ENTRY = "%block0"
EXIT = "%exit"  # a block with no instructions, to which every return leads

ARITHMETIC = {"fadd", "fsub", "fmul", "fdiv", "frem", "add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr"}
DIVISIONS = {"sdiv", "udiv", "srem", "urem"}
COMPARISONS = {"icmp", "fcmp"}
CASTS = {"zext", "sext", "trunc", "sitofp", "uitofp", "fptosi", "fptoui", "fpext", "fptrunc", "bitcast", "inttoptr"}

_NAME = r'(?:"[^"]*"|[-\w$.]+)'
_PROMISES = re.compile(  # what helps the optimiser, and may be left out
    r"\b(?:(?:tail|notail|fastcc|noundef|nonnull|nsw|nuw|nusw|exact|disjoint|nneg|samesign|inbounds|nnan|ninf|nsz) "
    r"|(?:range|nofpclass)\([^)]*\) )|, align \d+| #\d+$"
)
_HINTS = re.compile(r"@llvm\.(assume|lifetime|experimental\.noalias)")


class NotWidenable(Exception):
    """A kernel does something that cannot be done for several cases at once."""


class Operand(NamedTuple):
    type: str
    value: str


class Instruction(NamedTuple):
    """One instruction. Its `opcode` is empty if it is of a kind that is not read."""

    text: str
    result: str = ""
    opcode: str = ""
    type: str = ""  # of the result
    operands: tuple[Operand, ...] = ()
    detail: str = ""  # a predicate, a function's name, or the type that is allocated or stepped over
    labels: tuple[str, ...] = ()  # where a branch leads, or where each operand of a phi comes from


Blocks = dict[str, list[Instruction]]


def read_blocks(body: str) -> Blocks:
    """The blocks between a function's braces, which are renamed, as are all values but those that start `%slot`."""
    labels = re.findall(rf"^({_NAME}):", body, flags=re.MULTILINE)
    names = {f"%{label}": f"%block{index}" for index, label in enumerate(labels)}

    def renamed(found: re.Match[str]) -> str:
        return found[0] if re.fullmatch(r"%slot\d+", found[0]) else names.setdefault(found[0], f"%value{len(names)}")

    blocks: Blocks = {}
    instructions = list[Instruction]()
    for line in body.splitlines():
        if label := re.match(rf"({_NAME}):", line):
            instructions = blocks[names[f"%{label[1]}"]] = []
        elif line.strip() and not _HINTS.search(line):
            without_metadata = re.sub(r", ![\w.]+ !\d+", "", line.strip())
            instructions.append(read_instruction(re.sub(f"%{_NAME}", renamed, without_metadata)))
    return blocks | {EXIT: []}


def parts_of(type: str) -> list[str]:
    """The type of each number in a value. A long integer, which is how LLVM cuts up a vector, counts as its words."""
    words = (int(each[1:]) // 64 if is_long(each) else 0 for each in _elements_of(type))
    return [part for each, count in zip(_elements_of(type), words, strict=True) for part in ["i64"] * count or [each]]


def is_long(type: str) -> bool:
    """Whether a type is, or holds, an integer of several words."""
    return any(int(bits) > 64 and int(bits) % 64 == 0 for bits in re.findall(r"\bi(\d+)", type))


def _elements_of(type: str) -> list[str]:
    """The type of each element of a vector, array or structure, or else the type itself."""
    if repeated := re.fullmatch(r"[<\[](\d+) x (\w+)[>\]]", type):
        return [repeated[2]] * int(repeated[1])
    if not re.fullmatch(r"\w+|{[\w, ]+}", type):
        raise NotWidenable(f"it has a value of the type {type}")
    return type.strip("{ }").split(", ")


def read_instruction(text: str) -> Instruction:
    result, _, rest = _PROMISES.sub("", text).rpartition(" = ")
    opcode, _, rest = rest.partition(" ")
    known = Instruction(text, result, opcode)
    if opcode in COMPARISONS:
        predicate, _, rest = rest.partition(" ")
        known = known._replace(detail=predicate)
    pieces = _split(rest)
    if opcode in ARITHMETIC | DIVISIONS | COMPARISONS:
        first = _operand(pieces[0])
        type = re.sub(r"\w+(?=>?$)", "i1", first.type) if opcode in COMPARISONS else first.type
        return known._replace(type=type, operands=(first, Operand(first.type, pieces[1])))
    if opcode in CASTS:
        source, _, type = rest.rpartition(" to ")
        return known._replace(type=type, operands=(_operand(source),))
    match opcode:
        case "ret":
            return known._replace(opcode="br", labels=(EXIT,))
        case "br":
            labels = tuple(piece.removeprefix("label ") for piece in pieces[-2:])
            return known._replace(operands=tuple(map(_operand, pieces[:-2])), labels=labels)
        case "phi":
            type, first = _operand(pieces[0])
            values, labels = zip(*(_split(pair[2:-2]) for pair in (first, *pieces[1:])), strict=True)
            return known._replace(type=type, operands=tuple(Operand(type, value) for value in values), labels=labels)
        case "call" if call := re.fullmatch(rf"(\w+|<[^>]*>|{{[^}}]*}}) ([@%]{_NAME})\((.*)\)", rest):
            return known._replace(type=call[1], detail=call[2], operands=tuple(map(_operand, _split(call[3]))))
        case "load" if not rest.startswith(("atomic", "volatile")):
            return known._replace(type=pieces[0], operands=(_operand(pieces[1]),))
        case "alloca" if len(pieces) == 1:
            return known._replace(type="ptr", detail=rest)
        case "getelementptr":
            return known._replace(type="ptr", detail=pieces[0], operands=tuple(map(_operand, pieces[1:])))
        case "store" | "select" | "fneg" | "freeze" if not rest.startswith(("atomic", "volatile")):
            operands = tuple(map(_operand, pieces))
            return known._replace(type=operands[-1].type if result else "", operands=operands)
        case "extractelement" | "extractvalue" | "insertelement" | "insertvalue":
            index = pieces[-1] if opcode.endswith("element") else f"i32 {pieces[-1]}"
            operands = tuple(map(_operand, [*pieces[:-1], index]))
            if len(operands) == 2 + opcode.startswith("insert") and operands[-1].value.isdecimal():
                whole = operands[0].type
                type = whole if opcode.startswith("insert") else _elements_of(whole)[int(operands[-1].value)]
                return known._replace(type=type, operands=operands)
        case "shufflevector":
            operands = tuple(map(_operand, pieces))
            return known._replace(
                type=operands[2].type.replace("i32", _elements_of(operands[0].type)[0]), operands=operands
            )
    return Instruction(text)


def _operand(text: str) -> Operand:
    type, *value = _split(text, " ")
    return Operand(type, " ".join(value))


def _split(text: str, separator: str = ", ") -> list[str]:
    """Cut a text at each separator that is outside all brackets."""
    pieces = list[str]()
    depth = 0
    for piece in text.split(separator) if text else ():
        if depth:
            pieces[-1] += separator + piece
        else:
            pieces.append(piece)
        depth += sum(map(piece.count, "<[({")) - sum(map(piece.count, ">])}"))
    return pieces
