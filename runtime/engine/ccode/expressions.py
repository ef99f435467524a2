"""Writes an instruction's arithmetic as a C expression that is defined for all operands, as it is in LLVM."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..assembly import Instruction
from .dialect import LIBRARY, REAL, SHORT, WHOLE, Dialect, NotExportable, whole
from .intervals import Interval, Intervals, bits_of, whole_range

ATOM, PRODUCT, SUM, OTHER = range(4)  # how loosely an expression binds

_REAL_OPERATORS = {"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/"}
_WHOLE_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^"}
_DIVISIONS = {"div": "/", "rem": "%"}
_FLAG_OPERATORS = {"and": "&&", "mul": "&&", "or": "||", "xor": "!=", "add": "!=", "sub": "!="}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_NEGATIONS = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}
_RENAMED = {"roundeven": "rint", "minnum": "fmin", "maxnum": "fmax", "powi": "pow", "atan2_fixed": "atan2"}
_OVERFLOWS = {"sadd": "sum_overflows", "ssub": "difference_overflows", "smul": "product_overflows"}
_ALLOCATES = (
    "makes a new array in each tick, as arithmetic on whole arrays or a copy between slices does. "
    "Write into a `Scratch` field or the output, with a loop or `linalg`"
)


class Expression(NamedTuple):
    text: str
    rank: int = ATOM

    def inside(self, rank: int = ATOM) -> str:
        """The text as an operand, where only what binds as tightly as `rank` needs no brackets."""
        return self.text if self.rank <= rank else f"({self.text})"


def binary(a: Expression, symbol: str, b: Expression) -> Expression:
    if symbol in ("*", "/", "%"):
        return Expression(f"{a.inside(PRODUCT)} {symbol} {b.inside()}", PRODUCT)
    if symbol in ("+", "-"):
        return Expression(f"{a.inside(SUM)} {symbol} {b.inside(PRODUCT)}", SUM)
    loosest = SUM if symbol in _RELATIONS.values() else ATOM
    return Expression(f"{a.inside(loosest)} {symbol} {b.inside(loosest)}", OTHER)


def cast(type: str, a: Expression) -> Expression:
    return Expression(f"({type}){a.inside()}")


def choice(condition: Expression, a: Expression, b: Expression) -> Expression:
    return Expression(f"{condition.inside()} ? {a.inside(SUM)} : {b.inside(SUM)}", OTHER)


def negation(a: Expression) -> Expression:
    return Expression(f"!{a.inside()}", OTHER)


def call(name: str, *arguments: Expression) -> Expression:
    return Expression(f"{name}({', '.join(each.text for each in arguments)})")


def is_short(interval: Interval) -> bool:
    return interval.within(whole_range("i32"))


def unsupported(instruction: Instruction) -> NotExportable:
    called = instruction.detail.strip('@"') if instruction.opcode == "call" else ""
    if "NRT_" in instruction.text:
        return NotExportable(_ALLOCATES)
    if called and called[0] != "%":
        return NotExportable(f"calls {called[:40]}, which is not in math.h")
    kind = re.sub(r"^%\S+ = ", "", instruction.text).split()[0]
    return NotExportable(f"needs LLVM's instruction `{kind}` in a form that has no plain C")


class Arithmetic:
    """Writes the instructions that touch no memory. A whole number of any width is held with its sign."""

    def __init__(self, dialect: Dialect, intervals: Intervals) -> None:
        self._dialect = dialect
        self._intervals = intervals

    def write(self, instruction: Instruction, operands: list[Expression]) -> Expression:
        types = {instruction.type, *(each.type for each in instruction.operands)}
        if not types <= {"double", "i1", "i8", "i16", "i32", "i64"}:
            raise unsupported(instruction)
        match instruction.opcode, *operands:
            case "select", *_:
                return self._select(instruction, *operands)
            case "freeze", a:
                return a
            case "fneg", a:
                return Expression(f"-({a.text})" if a.text[0] == "-" else f"-{a.inside()}")
            case "frem", a, b:
                return call(self._dialect.function("fmod"), a, b)
            case opcode, a, b if opcode in _REAL_OPERATORS:
                return binary(a, _REAL_OPERATORS[opcode], b)
            case "fcmp", a, b:
                return _real_comparison(instruction, a, b)
            case "icmp", a, b:
                return self._comparison(instruction, a, b)
            case "call", *_:
                return self._call(instruction, operands)
            case _, a:
                return self._conversion(instruction, a)
            case _, a, b:
                return self._whole(instruction, a, b)
        raise unsupported(instruction)

    def checked(self, instruction: Instruction, part: int, a: Expression, b: Expression) -> Expression:
        """A part of what an operation `with.overflow` gives: its result, or whether that has wrapped round."""
        name = instruction.detail.split(".")[1]
        if name not in _OVERFLOWS or instruction.operands[0].type != "i64":
            raise unsupported(instruction)
        return call(_OVERFLOWS[name], a, b) if part else _wrapping("i64", a, _WHOLE_OPERATORS[name[1:]], b)

    def _select(self, instruction: Instruction, condition: Expression, a: Expression, b: Expression) -> Expression:
        if instruction.type == "i1" and b.text == "0":
            return binary(condition, "&&", a)
        if instruction.type == "i1" and a.text == "1":
            return binary(condition, "||", b)
        if instruction.type not in ("double", "i1") and re.fullmatch(r"-?\d{1,5}", a.text):  # an int may have 16 bits
            a = cast(SHORT, a)
        return choice(condition, a, b)

    def _whole(self, instruction: Instruction, a: Expression, b: Expression) -> Expression:
        opcode = instruction.opcode
        type = instruction.type
        if type == "i1":
            return negation(a) if (opcode, b.text) == ("xor", "1") else binary(a, _FLAG_OPERATORS[opcode], b)
        left, right = map(self._intervals.of, instruction.operands)
        exact = self._intervals.unwrapped(instruction)
        if opcode in ("and", "or", "xor"):
            return binary(a, _WHOLE_OPERATORS[opcode], b)
        if opcode[1:] in _DIVISIONS:  # LLVM never moves one out of its guard
            if opcode[0] == "s" or min(left.low, right.low) >= 0:
                return binary(cast(WHOLE, a) if left.low == -(2**31) else a, _DIVISIONS[opcode[1:]], b)
            return _signed(type, binary(_unsigned(type, a), _DIVISIONS[opcode[1:]], _unsigned(type, b)))
        if opcode in ("add", "sub", "mul", "shl") and exact and exact.within(whole_range(type)):
            b = Expression(whole(2**right.low)) if opcode == "shl" else b
            wide = a if is_short(exact) and opcode != "shl" else cast(SHORT if is_short(exact) else WHOLE, a)
            return binary(wide, _WHOLE_OPERATORS.get(opcode, "*"), b)
        if opcode in _WHOLE_OPERATORS:
            return _wrapping(type, a, _WHOLE_OPERATORS[opcode], b)
        most = bits_of(type) - 1
        places = b if right.within(Interval(0, most)) else binary(b, "&", Expression(str(most)))
        if opcode == "ashr":
            return binary(cast(WHOLE, a), ">>", places)
        return _signed(type, binary(cast("uint64_t", _unsigned(type, a)), "<<" if opcode == "shl" else ">>", places))

    def _comparison(self, instruction: Instruction, a: Expression, b: Expression) -> Expression:
        type = instruction.operands[0].type
        relation = _RELATIONS[instruction.detail[-2:]]
        left, right = map(self._intervals.of, instruction.operands)
        if instruction.detail[0] == "u" and min(left.low, right.low) < 0:
            type = "i32" if type == "i64" and is_short(left) and is_short(right) else type
            return binary(_unsigned(type, a), relation, _unsigned(type, b))
        if type == "i1" and instruction.detail[0] == "s":  # with a sign, true is -1
            return binary(b, relation, a)
        if left.high < right.low or left.low > right.high:  # compilers warn of what a narrow type decides
            holds = ("!=", "<", "<=") if left.high < right.low else ("!=", ">", ">=")
            return Expression(f"((void){a.inside()}, (void){b.inside()}, {int(relation in holds)})")
        return binary(a, relation, b)

    def _conversion(self, instruction: Instruction, a: Expression) -> Expression:
        source = instruction.operands[0]
        opcode = instruction.opcode
        if opcode in ("fptosi", "fptoui"):
            return _narrowed(instruction.type, call("to_whole", a))
        if opcode == "trunc":
            return _narrowed(instruction.type, a)
        if opcode not in ("zext", "sext", "sitofp", "uitofp"):
            raise unsupported(instruction)
        if opcode[0] == "s" and source.type == "i1":
            a = Expression(f"-{a.inside()}")
        elif opcode[0] != "s" and self._intervals.of(source).low < 0:
            a = _unsigned(source.type, a)
        if instruction.type == "double":
            is_long = opcode == "sitofp" and not is_short(self._intervals.of(source))
            return call("to_real", a) if is_long else cast(REAL, a)
        return cast(SHORT if is_short(self._intervals.unwrapped(instruction) or whole_range("i64")) else WHOLE, a)

    def _call(self, instruction: Instruction, operands: list[Expression]) -> Expression:
        name = re.sub(r"^@(llvm\.|numba_)?|\..*", "", instruction.detail)
        type = instruction.type
        match name, *operands:
            case "fmuladd", a, b, c:
                return binary(c, "+", binary(a, "*", b))
            case "smin" | "smax", a, b:
                return choice(binary(a, "<" if name == "smin" else ">", b), a, b)
            case "umin" | "umax", a, b:
                return choice(binary(_unsigned(type, a), "<" if name == "umin" else ">", _unsigned(type, b)), a, b)
            case "scmp" | "ucmp", a, b:
                if name == "ucmp":
                    a, b = (_unsigned(instruction.operands[0].type, each) for each in (a, b))
                return binary(binary(a, ">", b), "-", binary(a, "<", b))
            case "usub", a, b if ".sat." in instruction.detail:
                enough = binary(_unsigned(type, a), ">", _unsigned(type, b))
                return choice(enough, _wrapping(type, a, "-", b), Expression("0"))
            case "abs", a, _:
                return choice(binary(a, "<", Expression("0")), _wrapping(type, Expression("0"), "-", a), a)
            case "minimum" | "maximum", a, b:
                limit = choice(binary(a, "<" if name == "minimum" else ">", b), a, b)
                return choice(call("isnan", a), a, limit)
            case "is", a, classes:
                return self._is_among(a, int(classes.text), instruction)
            case "powi", a, b:
                operands = [a, cast(REAL, b)]
            case "ldexp", a, b:
                operands = [a, cast("int", b)]
        if _RENAMED.get(name, name) not in LIBRARY:
            raise unsupported(instruction)
        return call(self._dialect.function(_RENAMED.get(name, name)), *operands)

    def _is_among(self, a: Expression, classes: int, instruction: Instruction) -> Expression:
        """LLVM's test of a number's class. Its bits are two kinds of NaN, then from -infinity up to infinity."""
        tests = {
            0x003: "isnan({0})",
            0x004: "{0} == -(real)INFINITY",
            0x018: "({0} < 0 && {0} > -(real)INFINITY)",
            0x060: "{0} == 0",
            0x180: "({0} > 0 && {0} < (real)INFINITY)",
            0x200: "{0} == (real)INFINITY",
        }
        chosen = [bits for bits in tests if classes & bits == bits]
        if sum(chosen) != classes:
            raise unsupported(instruction)
        return Expression(" || ".join(tests[bits].format(a.inside()) for bits in chosen), OTHER)


def _real_comparison(instruction: Instruction, a: Expression, b: Expression) -> Expression:
    predicate = instruction.detail
    if predicate in ("ord", "uno"):
        either = call("isnan", a)
        if instruction.operands[1].value[0] == "%":
            either = binary(either, "||", call("isnan", b))
        return negation(either) if predicate == "ord" else binary(either, "!=", Expression("0"))
    if predicate in ("one", "ueq"):
        apart = binary(binary(a, "<", b), "||", binary(a, ">", b))
        return apart if predicate == "one" else negation(apart)
    if predicate[0] == "o" or predicate == "une":
        return binary(a, _RELATIONS[predicate[1:]], b)
    return negation(binary(a, _NEGATIONS[predicate[1:]], b))


def _wrapping(type: str, a: Expression, symbol: str, b: Expression) -> Expression:
    return _signed(type, binary(cast("uint64_t", a), symbol, cast("uint64_t", b)))


def _unsigned(type: str, a: Expression) -> Expression:
    return a if type == "i1" else cast(f"uint{bits_of(type)}_t", a)


def _signed(type: str, a: Expression) -> Expression:
    return cast(f"int{bits_of(type)}_t", a)


def _narrowed(type: str, a: Expression) -> Expression:
    if type == "i1":
        return binary(binary(a, "&", Expression("1")), "!=", Expression("0"))
    return a if type == "i64" else _signed(type, a)
