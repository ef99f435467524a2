"""Writes the finite check and the profiler's stamp directly in LLVM's intermediate form, as numba cannot."""

from __future__ import annotations

import platform
from typing import Any

from llvmlite import ir

from ..files import digest
from . import engine_kernels
from .compiler.cache import KernelCode
from .compiler.kernel import Kernel
from .emit import INT, POINTER, STATUS, repeat

CHECKED_AT_ONCE = 128
BARRIERS = {"x86_64": "lfence", "amd64": "lfence", "aarch64": "isb", "arm64": "isb"}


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


def _stop_unless_finite(builder: Any, kernel: Kernel, signals: Any) -> None:
    def check(start: Any, size: int) -> None:
        bits = ir.VectorType(INT, size)
        any_bit = ir.Function(builder.module, ir.FunctionType(INT, [bits]), f"llvm.vector.reduce.or.v{size}i64")
        address = builder.gep(signals, [start], inbounds=True, source_etype=INT)
        values = builder.load(address, typ=ir.VectorType(ir.DoubleType(), size), align=8)
        found = builder.call(any_bit, [builder.bitcast(builder.fsub(values, values), bits)])  # x - x is 0 or NaN
        with builder.if_then(builder.icmp_unsigned("!=", found, INT(0)), likely=False):
            builder.ret(STATUS(1))

    pieces, rest = divmod(kernel.slots[0].shape[0], CHECKED_AT_ONCE)
    if pieces:
        repeat(builder, INT(pieces), lambda piece: check(builder.mul(piece, INT(CHECKED_AT_ONCE)), CHECKED_AT_ONCE))
    if rest:
        check(INT(pieces * CHECKED_AT_ONCE), rest)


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
