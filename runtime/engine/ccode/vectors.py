"""Takes apart the vector instructions that numba's own array functions, such as `fill`, bring into a kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..assembly import ARITHMETIC, CASTS, COMPARISONS, Instruction, Operand, read_instruction
from .dialect import NotExportable

_VECTOR = re.compile(r"<(\d+) x (\w+)>")
_LINE = re.compile(r"^  (.*<\d+ x \w+>.*?)(?:, ![\w.]+ !\d+)*$", re.MULTILINE)
_REDUCTIONS = {"fadd", "fmul", "add", "mul", "and", "or", "xor"}


def without_vectors(text: str) -> str:
    """A module's text, with an instruction for each element in place of each one on a vector."""

    def apart(found: re.Match[str]) -> str:
        instruction = read_instruction(found[1])
        named = instruction._replace(result=instruction.result or f"%store.{found.start()}")
        return "\n".join(f"  {line}" for line in _apart(named))

    return _LINE.sub(apart, text)


def _apart(instruction: Instruction) -> Iterator[str]:
    _, result, opcode, type, operands, detail, _ = instruction
    name = detail.split(".")
    if opcode == "extractelement":
        yield f"{result} = freeze {_typed(operands[0], int(operands[1].value))}"
    elif opcode == "call" and name[1:3] == ["vector", "reduce"] and name[3] in _REDUCTIONS:
        terms = [each.value for each in operands[:-1]] + _elements(operands[-1])
        yield from _chain(result, name[3], type, terms)
    elif opcode == "bitcast" and operands[0].type.endswith(" i1>"):  # flags as the bits of a number
        flags = _elements(operands[0])
        bits = [_part(result, f"bit{index}") for index in range(len(flags))]
        for index, (bit, flag) in enumerate(zip(bits, flags, strict=True)):
            yield f"{bit} = select i1 {flag}, {type} u0x{2**index:X}, {type} 0"
        yield from _chain(result, "or", type, bits)
    elif shape := _VECTOR.fullmatch(type or (operands[0].type if opcode == "store" else "")):
        for index in range(int(shape[1])):
            yield from _element(instruction, index, shape[2])
    else:
        raise _unsupported()


def _element(instruction: Instruction, index: int, type: str) -> Iterator[str]:
    """What gives one element of an instruction's result, or stores one."""
    _, result, opcode, _, operands, detail, labels = instruction
    typed = [_typed(each, index % len(_elements(each))) for each in operands]
    start = f"{_part(result, index)} = "
    if opcode in ("load", "store"):
        address = _part(result, f"at{index}")
        yield f"{address} = getelementptr {type}, {typed[-1]}, i64 {index}"
        yield f"{start}load {type}, ptr {address}" if opcode == "load" else f"store {typed[0]}, ptr {address}"
    elif opcode == "phi":
        ways = (f"[{_elements(each)[index]}, {label}]" for each, label in zip(operands, labels, strict=True))
        yield f"{start}phi {type} {', '.join(ways)}"
    elif opcode == "insertelement":
        yield f"{start}freeze {typed[int(operands[2].value) == index]}"
    elif opcode == "shufflevector":
        pick = _elements(operands[2])[index]
        both = _elements(operands[0]) + _elements(operands[1])
        yield f"{start}freeze {type} {both[int(pick) if pick.isdecimal() else 0]}"
    elif opcode in ARITHMETIC | COMPARISONS:
        yield f"{start}{opcode} {detail} {typed[0]}, {_elements(operands[1])[index]}"
    elif opcode in CASTS and len(_elements(operands[0])) == len(_elements(Operand(instruction.type, "undef"))):
        yield f"{start}{opcode} {typed[0]} to {type}"
    elif opcode in ("select", "fneg", "freeze"):
        yield f"{start}{opcode} {', '.join(typed)}"
    elif opcode == "call" and (function := re.fullmatch(r"(@llvm\.\w+\.)v\d+(\w+)", detail)):
        yield f"{start}call {type} {function[1]}{function[2]}({', '.join(typed)})"
    else:
        raise _unsupported()


def _chain(result: str, opcode: str, type: str, terms: list[str]) -> Iterator[str]:
    """Join some terms, in order."""
    total = terms[0]
    for index, term in enumerate(terms[1:]):
        yield f"{_part(result, index)} = {opcode} {type} {total}, {term}"
        total = _part(result, index)
    yield f"{result} = freeze {type} {total}"


def _elements(operand: Operand) -> list[str]:
    shape = _VECTOR.fullmatch(operand.type)
    value = operand.value
    if not shape:
        return [value]
    if value[0] == "%":
        return [_part(value, index) for index in range(int(shape[1]))]
    if value[0] == "<":
        return [item.split()[-1] for item in value[1:-1].split(", ")]
    same = "0" if value == "zeroinitializer" and shape[2][0] == "i" else value.rstrip(")").split()[-1]
    return [same] * int(shape[1])


def _typed(operand: Operand, index: int) -> str:
    return f"{operand.type.rstrip('>').split()[-1]} {_elements(operand)[index]}"


def _part(value: str, which: object) -> str:
    name = value[1:].strip('"')
    return f'%"{name} {which}"'


def _unsupported() -> NotExportable:
    return NotExportable("calls a function of arrays that numba has compiled for this processor. Write it as a loop")
