"""Writes the finite check and the profiler's stamp directly in LLVM's intermediate form, as numba cannot."""

from __future__ import annotations

import itertools
import operator
import platform
from functools import lru_cache, reduce
from typing import Any

from llvmlite import ir

from ..files import digest
from . import engine_kernels
from .compiler.cache import KernelCode
from .compiler.kernel import Kernel
from .compiler.matrix_code import INT, WIDTHS, vector, vector_parts
from .emit import POINTER, STATUS, repeat
from .maths.numbers import Numbers

CHECKED_AT_ONCE = 128
SUMS = 6  # of each width, so that they need not wait for one another
BARRIERS = {"x86_64": "lfence", "amd64": "lfence", "aarch64": "isb", "arm64": "isb"}


@lru_cache
def kernel_code(kernel: Kernel) -> KernelCode:
    """A module in the form of any kernel's: (result, exception, a pointer per slot) -> status."""
    symbol = f"builtin_{digest(kernel.function.__name__, kernel.slots)}"
    prototype = ir.FunctionType(STATUS, [POINTER] * (2 + len(kernel.slots)))
    function = ir.Function(ir.Module(), prototype, symbol)
    function.attributes.add("alwaysinline")
    builder = ir.IRBuilder(function.append_basic_block())
    EMITTERS[kernel.function](builder, kernel, *function.args[2:])
    builder.ret(STATUS(0))
    return KernelCode(symbol, str(function.module))


def _stop_unless_finite(builder: Any, kernel: Kernel, *spans: Any) -> None:
    """Sum 0 x over every x, which is NaN unless all are finite. That takes one instruction a vector, and one branch."""
    sums = {width: [builder.alloca(vector(width)) for _ in range(SUMS)] for width in WIDTHS}
    turns = {width: itertools.cycle(totals) for width, totals in sums.items()}
    for width, totals in sums.items():
        for total in totals:
            builder.store(vector(width)([-0.0] * width), total)  # x + -0.0 is x, and folds away

    def add(span: Any, start: Any, length: int) -> None:
        for offset, width in vector_parts(length):
            address = builder.gep(span, [builder.add(start, INT(offset))], inbounds=True, source_etype=INT)
            values = Numbers(builder, builder.load(address, typ=vector(width), align=8))
            total = next(turns[width])
            builder.store(values.intrinsic("fmuladd", 0.0, values.like(builder.load(total))).value, total)

    for span, slot in zip(spans, kernel.slots, strict=True):
        pieces, rest = divmod(slot.shape[0], CHECKED_AT_ONCE)
        if pieces:
            repeat(
                builder, INT(pieces), lambda n, at=span: add(at, builder.mul(n, INT(CHECKED_AT_ONCE)), CHECKED_AT_ONCE)
            )
        add(span, INT(pieces * CHECKED_AT_ONCE), rest)
    failed = []
    for width, totals in sums.items():
        total = reduce(operator.or_, (Numbers(builder, builder.load(each)).bits() for each in totals)).real().value
        nans = builder.bitcast(builder.fcmp_unordered("uno", total, total), ir.IntType(width))
        failed.append(builder.icmp_unsigned("!=", nans, nans.type(0)))
    with builder.if_then(reduce(builder.or_, failed), likely=False):
        builder.ret(STATUS(1))


def _stamp(builder: Any, kernel: Kernel, spent: Any, last: Any) -> None:
    def barrier() -> None:
        """Keeps LLVM and the processor from moving a block's work past the stamp."""
        instruction = BARRIERS.get(platform.machine().lower(), "")
        builder.asm(ir.FunctionType(ir.VoidType(), [POINTER]), instruction, "r,~{memory}", [last], side_effect=True)

    barrier()
    now = builder.call(ir.Function(builder.module, ir.FunctionType(INT, []), "llvm.readcyclecounter"), [])
    before = builder.load(spent, typ=INT)
    elapsed = builder.sub(now, builder.load(last, typ=INT))
    builder.store(builder.add(before, elapsed), spent)
    builder.store(now, last)
    barrier()


EMITTERS: dict[Any, Any] = {engine_kernels.stop_unless_finite: _stop_unless_finite, engine_kernels.stamp: _stamp}
