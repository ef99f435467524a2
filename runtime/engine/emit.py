"""Writes the tick in LLVM's intermediate form: a loop over time around the calls of each step's kernel.

Nothing from a graph file reaches this code but whole numbers.
"""

# pyright: reportAttributeAccessIssue=false, reportCallIssue=false

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from .kernel import Kernel
from .memory import CALLBACK, FAILED_CALL, TAPE_AT, TICK, UNTIL
from .schedule import Step

# Beyond this many lines of inlined kernels, compiling costs more than it saves, and a table drives the steps.
MOST_INLINED = 6000
STEP_OVERHEAD = 25
SMALL_KERNEL = 300

INT, STATUS, POINTER = ir.IntType(64), ir.IntType(32), ir.PointerType()


class Code(NamedTuple):
    """A compiled kernel, as the tick needs to know it."""

    symbol: str
    lines: int


def emit_tick(steps: list[Step], codes: dict[Kernel, Code], rows: int, width: int) -> str:
    """A module with `tick(memory)`. A kernel that has no code is run by calling back into Python."""
    return str(_Emitter(steps, codes, rows, width).module)


class _Emitter:
    def __init__(self, steps: list[Step], codes: dict[Kernel, Code], rows: int, width: int) -> None:
        self.module = ir.Module("tick")
        uses = Counter(step.kernel for step in steps)
        inlined = {kernel for kernel, code in codes.items() if code.lines < SMALL_KERNEL or uses[kernel] == 1}
        lines = sum(
            STEP_OVERHEAD + (codes[s.kernel].lines if s.kernel in inlined and uses[s.kernel] > 1 else 0) for s in steps
        )
        by_table = lines > MOST_INLINED
        self.callees = {
            kernel: self._callee(kernel, code, by_table or kernel in inlined) for kernel, code in codes.items()
        }

        function = ir.Function(self.module, ir.FunctionType(INT, [POINTER]), "tick")
        self.memory = function.args[0]
        for attribute in ("noalias", "nonnull") if len(codes) == len(uses) else ():
            self.memory.add_attribute(attribute)
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        test, body, done = (function.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        tick = self._load(TICK)
        builder.cbranch(builder.icmp_signed("<", tick, self._load(UNTIL)), body, done)
        builder.position_at_end(body)
        self.row = builder.add(self._load(TAPE_AT), builder.mul(builder.and_(tick, INT(rows - 1)), INT(width)))
        if by_table:
            self._steps_by_table(steps)
        else:
            for index, (kernel, gate, count, starts, strides) in enumerate(steps):
                self._step(kernel, [INT(number) for number in (index, gate, count, *starts, *strides)])
        builder.branch(test)
        builder.position_at_end(done)
        builder.ret(INT(0))

    def _callee(self, kernel: Kernel, code: Code, inline: bool) -> Any:
        """Wraps a kernel to promise that its slots do not overlap, so that values can stay in registers."""
        pointers = [POINTER] * len(kernel.arguments)
        inner = self.module.globals.get(code.symbol) or ir.Function(
            self.module, ir.FunctionType(STATUS, [POINTER, POINTER, *pointers]), code.symbol
        )
        callee = ir.Function(self.module, ir.FunctionType(STATUS, pointers), self.module.get_unique_name("step"))
        callee.linkage = "internal"
        callee.attributes.add("alwaysinline" if inline else "noinline")
        for argument in callee.args:
            argument.add_attribute("noalias")
        builder = ir.IRBuilder(callee.append_basic_block())
        builder.ret(builder.call(inner, [builder.alloca(POINTER), builder.alloca(POINTER), *callee.args]))
        return callee

    def _steps_by_table(self, steps: list[Step]) -> None:
        """One loop for each kind of kernel behind a switch, and a row of numbers for each step."""
        builder, kinds = (
            self.builder,
            {kernel: kind for kind, kernel in enumerate(dict.fromkeys(s.kernel for s in steps))},
        )
        numbers = [n for i, s in enumerate(steps) for n in (kinds[s.kernel], i, s.gate, s.calls, *s.starts, *s.strides)]
        data = bytearray(np.array([*numbers, len(kinds)], dtype=np.int32).tobytes())
        table = ir.GlobalVariable(self.module, ir.ArrayType(ir.IntType(8), len(data)), "steps")
        table.initializer, table.global_constant, table.linkage, table.align = (
            table.value_type(data),
            True,
            "internal",
            4,
        )

        before, dispatch, done = builder.block, builder.append_basic_block(), builder.append_basic_block()
        builder.branch(dispatch)
        builder.position_at_end(dispatch)
        cursor = builder.phi(INT)
        cursor.add_incoming(INT(0), before)

        def number(offset: int) -> Any:
            at = builder.gep(table, [INT(0), builder.mul(builder.add(cursor, INT(offset)), INT(4))], inbounds=True)
            return builder.sext(builder.load(builder.bitcast(at, STATUS.as_pointer())), INT)

        switch = builder.switch(number(0), done)
        for kernel, kind in kinds.items():
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(INT(kind), builder.block)
            length = 4 + 2 * len(kernel.arguments)
            self._step(kernel, [number(offset) for offset in range(1, length)])
            cursor.add_incoming(builder.add(cursor, INT(length)), builder.block)
            builder.branch(dispatch)
        builder.position_at_end(done)

    def _step(self, kernel: Kernel, numbers: Sequence[Any]) -> None:
        """`numbers` are the step's index, gate and count, then its starts, then its strides."""
        builder, slots = self.builder, kernel.arguments
        index, gate, count, *rest = numbers

        def fail_if(status: Any, call: Any = None) -> None:
            with builder.if_then(builder.icmp_signed("!=", status, STATUS(0)), likely=False):
                if call is not None:
                    builder.store(call, self._place(INT(FAILED_CALL)))
                builder.ret(builder.add(index, INT(1)))

        def one_call(call: Any) -> None:
            places = []
            for slot, start, stride in zip(slots, rest, rest[len(slots) :], strict=False):
                address = builder.add(start, builder.mul(call, stride))
                places.append(self._place(builder.add(self.row, address) if slot.taped else address))
            fail_if(builder.call(self.callees[kernel], places), call)

        ungated = builder.icmp_signed("==", gate, INT(0))
        with builder.if_then(builder.or_(ungated, builder.icmp_signed("!=", self._load(gate), INT(0)))):
            if kernel in self.callees:
                self._repeat(count, one_call)
            else:
                callback = builder.inttoptr(self._load(CALLBACK), ir.FunctionType(STATUS, [INT]).as_pointer())
                fail_if(builder.call(callback, [index]))

    def _repeat(self, count: Any, body: Callable[[Any], None]) -> None:
        builder = self.builder
        before, loop = builder.block, builder.append_basic_block()
        builder.branch(loop)
        builder.position_at_end(loop)
        call = builder.phi(INT)
        call.add_incoming(INT(0), before)
        body(call)
        following, after = builder.add(call, INT(1), flags=["nuw", "nsw"]), builder.append_basic_block()
        call.add_incoming(following, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, count), loop, after)
        builder.position_at_end(after)

    def _place(self, address: Any) -> Any:
        return self.builder.gep(self.memory, [address], inbounds=True, source_etype=INT)

    def _load(self, address: Any) -> Any:
        return self.builder.load(self._place(INT(address) if isinstance(address, int) else address), typ=INT)
