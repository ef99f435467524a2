"""Arithmetic that writes LLVM's instructions, alike for one number and for a vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir

from ..compiler.matrix_code import INT, REAL


def _operator(for_reals: str, for_integers: str) -> Callable[[Numbers, Any], Numbers]:
    def operate(self: Numbers, other: Any) -> Numbers:
        write = getattr(self.builder, for_reals if self.element == REAL else for_integers)
        return self.like(write(self.value, self.constant(other).value))

    return operate


class Numbers:
    """A value of the running code: one real, integer or truth, or a vector of them."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value
        self.width: int = getattr(value.type, "count", 0)  # 0 if it is no vector
        self.element = value.type.element if self.width else value.type

    __add__ = _operator("fadd", "add")
    __sub__ = _operator("fsub", "sub")
    __mul__ = _operator("fmul", "mul")
    __truediv__ = _operator("fdiv", "")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")
    __xor__ = _operator("", "xor")
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "lshr")

    def __neg__(self) -> Numbers:
        return self.like(self.builder.fneg(self.value))

    def __abs__(self) -> Numbers:
        return self.intrinsic("fabs")

    def __lt__(self, other: Numbers | float) -> Numbers:
        return self.like(self.builder.fcmp_ordered("<", self.value, self.constant(other).value))

    def __gt__(self, other: Numbers | float) -> Numbers:
        return self.like(self.builder.fcmp_ordered(">", self.value, self.constant(other).value))

    def is_zero(self) -> Numbers:
        return self.like(self.builder.icmp_unsigned("==", self.value, self.constant(0).value))

    def bits(self) -> Numbers:
        return self.like(self.builder.bitcast(self.value, type_of(INT, self.width)))

    def real(self) -> Numbers:
        """The reals that have these bits."""
        return self.like(self.builder.bitcast(self.value, type_of(REAL, self.width)))

    def like(self, value: Any) -> Numbers:
        return Numbers(self.builder, value)

    def constant(self, number: Numbers | float) -> Numbers:
        """A Python number in this one's type."""
        if isinstance(number, Numbers):
            return number
        return self.like(self.value.type([number] * self.width if self.width else number))

    def intrinsic(self, name: str, *others: Numbers | float) -> Numbers:
        """One of LLVM's functions, of this and the others."""
        values = [self.constant(each).value for each in (self, *others)]
        prototype = ir.FunctionType(self.value.type, [self.value.type] * len(values))
        module = self.builder.module
        name = f"llvm.{name}.{suffix(self.width)}"
        return self.like(self.builder.call(module.globals.get(name) or ir.Function(module, prototype, name), values))

    def by_library(self, name: str, *others: Numbers) -> Numbers:
        """The C library's function of each element. It is called from one place, out of the usual path's way."""
        module = self.builder.module
        symbol = f"library.{name}.{suffix(self.width)}"
        values = [each.value for each in (self, *others)]
        if symbol not in module.globals:
            function = ir.Function(module, ir.FunctionType(self.value.type, [self.value.type] * len(values)), symbol)
            function.linkage = "internal"
            set.update(function.attributes, ("noinline", "cold", "nounwind", "memory(none)"))
            builder = ir.IRBuilder(function.append_basic_block())
            first, *rest = (Numbers(builder, argument) for argument in function.args)
            builder.ret(first.intrinsic(name, *rest).value)
        return self.like(self.builder.call(module.globals[symbol], values))


def type_of(element: Any, width: int) -> Any:
    return ir.VectorType(element, width) if width else element


def suffix(width: int) -> str:
    """How LLVM names a function's version for so many reals."""
    return f"v{width}f64" if width else "f64"


def fused(a: Numbers, b: Numbers | float, c: Numbers | float) -> Numbers:
    """a b + c, rounded once."""
    return a.intrinsic("fma", b, c)


def where(condition: Numbers, chosen: Numbers | float, otherwise: Numbers) -> Numbers:
    return otherwise.like(otherwise.builder.select(condition.value, otherwise.constant(chosen).value, otherwise.value))


Results = Callable[[], Sequence[Numbers]]


def either(condition: Numbers, first: Results, second: Results, likely: bool | None = None) -> list[Numbers]:
    """Write a branch: to `first` if the condition holds for every element, and else to `second`."""
    builder = condition.builder
    every = ir.IntType(condition.width or 1)
    holds = builder.icmp_unsigned("==", builder.bitcast(condition.value, every), every(-1))
    ends = []
    with builder.if_else(holds, likely) as branches:
        for branch, write in zip(branches, (first, second), strict=True):
            with branch:
                ends.append((write(), builder.block))
    merged = [builder.phi(result.value.type) for result in ends[0][0]]
    for results, block in ends:
        for phi, result in zip(merged, results, strict=True):
            phi.add_incoming(result.value, block)
    return [condition.like(phi) for phi in merged]
