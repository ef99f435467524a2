"""Writes the tick in LLVM's intermediate form: a loop over time around the calls of each step's kernel.

Nothing from a graph file reaches this code but whole numbers.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ..continuous import CODE, MEMORY, IntegratedSystem
from .compiler.cache import KernelCode
from .compiler.kernel import Kernel
from .compiler.matrix_code import INT
from .cpython_call import FROM_NUMBER, TO_ADDRESS
from .memory import CALLBACK, DRAWN_UNTIL, FAILED_CALL, NOT_DRAWN, TAPE_AT, TICK, UNTIL
from .schedule import TickStep

# Beyond this many lines of inlined kernels, compiling costs more than it saves, and a table drives the steps.
MOST_INLINED = 6000
STEP_OVERHEAD = 25
SMALL_KERNEL = 300
MOST_UNLOOPED = 3

ATTRIBUTES = (
    '"no-jump-tables"="true"',  # a processor learns a long pattern of branches far better than one of jumps
    '"no-builtin-memcpy"',  # LLVM follows a value through a loop that copies it, but not through these
    '"no-builtin-memmove"',
)

STATUS = ir.IntType(32)
POINTER = ir.PointerType()


class MemoryExtent(NamedTuple):
    """How many words of memory have a compiled-in address, the size of the tape, and where systems have their links."""

    fixed: int
    rows: int
    width: int
    links: tuple[int, ...] = ()


def emit_tick(steps: list[TickStep], codes: dict[Kernel, KernelCode], extent: MemoryExtent) -> str:
    """A module with `tick(memory)`, which runs until tick UNTIL, and `one_tick`, in the form for cpython_call.py.

    Each gives 0, or 1 + the index of the step that failed. A kernel that has no code is run by calling Python.
    """
    return str(_Emitter(steps, codes, extent).module)


def repeat(builder: Any, count: Any, body: Callable[[Any], None]) -> None:
    """Write a loop that runs `count` times, and at least once."""
    before = builder.block
    loop = builder.append_basic_block()
    builder.branch(loop)
    builder.position_at_end(loop)
    turn = builder.phi(INT)
    turn.add_incoming(INT(0), before)
    body(turn)
    following = builder.add(turn, INT(1), flags=["nuw", "nsw"])
    after = builder.append_basic_block()
    turn.add_incoming(following, builder.block)
    builder.cbranch(builder.icmp_signed("<", following, count), loop, after)
    builder.position_at_end(after)


def _mark(function: Any, inlining: str) -> None:
    function.linkage = "internal"
    set.update(function.attributes, (inlining, *ATTRIBUTES))  # llvmlite's own `add` does not know them


def _numbers(index: int, step: TickStep) -> tuple[int, ...]:
    return index, step.gate, step.calls, *step.starts, *step.strides


class _Emitter:
    def __init__(self, steps: list[TickStep], codes: dict[Kernel, KernelCode], extent: MemoryExtent) -> None:
        self.module = ir.Module("tick")
        uses = Counter(step.kernel for step in steps)
        lines = {kernel: code.text.count("\n  ") for kernel, code in codes.items()}
        inlined = {kernel for kernel in codes if lines[kernel] < SMALL_KERNEL or uses[kernel] == 1}
        copied = [step.kernel for step in steps if step.kernel in inlined and uses[step.kernel] > 1]
        by_table = STEP_OVERHEAD * len(steps) + sum(lines[kernel] for kernel in copied) > MOST_INLINED
        self.callees = {kernel: self._callee(kernel, codes[kernel], by_table or kernel in inlined) for kernel in codes}

        self.by_table = by_table
        by_link = {link: list[tuple[int, TickStep]]() for link in (0, *extent.links)}
        for index, step in enumerate(steps):
            link = step.gate if step.gate in by_link else 0
            by_link[link].append((index, step._replace(gate=0) if link else step))
        rates = {link: self._rates(by_link[link]) for link in extent.links}

        function = self._entries(extent, all_compiled=len(codes) == len(uses))
        self.memory, self.tape = function.args
        self.builder = builder = ir.IRBuilder(function.append_basic_block())
        for link, code in rates.items():
            builder.store(builder.ptrtoint(code, INT), self._pointer(INT(link + CODE)))
            builder.store(builder.ptrtoint(self.memory, INT), self._pointer(INT(link + MEMORY)))
        test, body, done = (function.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        tick = self._load(TICK)
        builder.cbranch(builder.icmp_signed("<", tick, self._load(UNTIL)), body, done)
        builder.position_at_end(body)
        self.row = builder.mul(builder.and_(tick, INT(extent.rows - 1)), INT(extent.width))
        self._steps(by_link[0])
        builder.branch(test)
        builder.position_at_end(done)
        builder.ret(STATUS(0))

    def _steps(self, steps: list[tuple[int, TickStep]]) -> None:
        if self.by_table:
            self._steps_by_table(steps)
        else:
            for index, step in steps:
                self._step(step.kernel, [INT(number) for number in _numbers(index, step)])

    def _rates(self, steps: list[tuple[int, TickStep]]) -> Any:
        """The function that a system's integrator calls through its link, with the address of the memory."""
        function = ir.Function(self.module, ir.FunctionType(STATUS, [INT]), self.module.get_unique_name("rates"))
        _mark(function, "noinline")
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.memory = self.builder.inttoptr(function.args[0], POINTER)
        self._steps(steps)
        self.builder.ret(STATUS(0))
        return function

    def _entries(self, extent: MemoryExtent, all_compiled: bool) -> Any:
        """Writes `tick` and `one_tick`, and gives the function that they hand the memory and the tape to.

        Told that the two do not overlap, and that no Python touches them, LLVM moves work on constants out of the loop.
        """
        loop = ir.Function(self.module, ir.FunctionType(STATUS, [POINTER, POINTER]), "loop")
        _mark(loop, "noinline")
        loop.args[0].attributes.dereferenceable = 8 * extent.fixed
        loop.args[0].attributes.align = 8
        if all_compiled:
            for argument in loop.args:
                argument.add_attribute("noalias")
        tick = ir.Function(self.module, ir.FunctionType(STATUS, [POINTER]), "tick")
        self.builder = ir.IRBuilder(tick.append_basic_block())
        self.memory = tick.args[0]
        self.builder.ret(self.builder.call(loop, [self.memory, self._pointer(self._load(TAPE_AT))]))

        to_address = ir.Function(self.module, ir.FunctionType(POINTER, [POINTER]), TO_ADDRESS)
        from_number = ir.Function(self.module, ir.FunctionType(POINTER, [INT]), FROM_NUMBER)
        step = ir.Function(self.module, ir.FunctionType(POINTER, [POINTER, POINTER]), "one_tick")
        self.builder = builder = ir.IRBuilder(step.append_basic_block())
        self.memory = builder.call(to_address, step.args[:1])
        with builder.if_then(builder.icmp_signed(">=", self._load(TICK), self._load(DRAWN_UNTIL))):
            builder.ret(builder.call(from_number, [INT(NOT_DRAWN)]))
        builder.store(builder.add(self._load(TICK), INT(1)), self._pointer(INT(UNTIL)))
        builder.ret(builder.call(from_number, [builder.sext(builder.call(tick, [self.memory]), INT)]))
        return loop

    def _callee(self, kernel: Kernel, code: KernelCode, inline: bool) -> Any:
        """Wraps a kernel to promise that its slots do not overlap, so that values can stay in registers."""
        pointers = [POINTER] * len(kernel.arguments)
        prototype = ir.FunctionType(STATUS, [POINTER, POINTER, *pointers])
        inner = self.module.globals.get(code.symbol) or ir.Function(self.module, prototype, code.symbol)
        callee = ir.Function(self.module, ir.FunctionType(STATUS, pointers), self.module.get_unique_name("callee"))
        _mark(callee, "alwaysinline" if inline else "noinline")
        if kernel.owner is not IntegratedSystem:  # whose members reach its slots by another way
            for argument in callee.args:
                argument.add_attribute("noalias")
        builder = ir.IRBuilder(callee.append_basic_block())
        builder.ret(builder.call(inner, [builder.alloca(POINTER), builder.alloca(POINTER), *callee.args]))
        return callee

    def _steps_by_table(self, steps: list[tuple[int, TickStep]]) -> None:
        """Write the code for each kind of row behind a switch, and a row of numbers for each step.

        A row leaves out what its kind does without: most steps of an irregular graph need no gate and no loop.
        """
        builder = self.builder
        kinds = dict[tuple[Kernel, bool], int]()
        numbers = list[int]()
        for index, step in steps:
            plain = not step.gate and step.calls <= MOST_UNLOOPED and step.kernel in self.callees
            kind = kinds.setdefault((step.kernel, plain), len(kinds))
            if plain:
                for call in range(step.calls):
                    numbers += (kind, index, call, *step.addresses(call))
            else:
                numbers += (kind, *_numbers(index, step))
        data = bytearray(np.array([*numbers, len(kinds)], dtype=np.int32).tobytes())
        name = self.module.get_unique_name("steps")
        table: Any = ir.GlobalVariable(self.module, ir.ArrayType(ir.IntType(8), len(data)), name)
        table.initializer = table.value_type(data)
        table.global_constant = True
        table.linkage = "internal"
        table.align = 4

        before = builder.block
        dispatch = builder.append_basic_block()
        done = builder.append_basic_block()
        builder.branch(dispatch)
        builder.position_at_end(dispatch)
        cursor = builder.phi(INT)
        cursor.add_incoming(INT(0), before)

        def number(offset: int) -> Any:
            at = builder.gep(table, [INT(0), builder.mul(builder.add(cursor, INT(offset)), INT(4))], inbounds=True)
            return builder.sext(builder.load(builder.bitcast(at, STATUS.as_pointer())), INT)

        switch = builder.switch(number(0), done)
        for (kernel, plain), kind in kinds.items():
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(INT(kind), builder.block)
            length = 3 + len(kernel.arguments) if plain else 4 + 2 * len(kernel.arguments)
            row = [number(offset) for offset in range(1, length)]
            if plain:
                self._call(kernel, row[0], row[1], row[2:])
            else:
                self._step(kernel, row)
            cursor.add_incoming(builder.add(cursor, INT(length)), builder.block)
            builder.branch(dispatch)
        builder.position_at_end(done)

    def _step(self, kernel: Kernel, numbers: Sequence[Any]) -> None:
        builder = self.builder
        index, gate, count, *rest = numbers

        def one_call(call: Any) -> None:
            pairs = zip(rest, rest[len(kernel.arguments) :], strict=False)
            self._call(kernel, index, call, [builder.add(start, builder.mul(call, stride)) for start, stride in pairs])

        ungated = builder.icmp_signed("==", gate, INT(0))
        with builder.if_then(builder.or_(ungated, builder.icmp_signed("!=", self._load(gate), INT(0)))):
            if kernel in self.callees:
                repeat(builder, count, one_call)
            else:
                callback = builder.inttoptr(self._load(CALLBACK), ir.FunctionType(STATUS, [INT]).as_pointer())
                self._fail_if(builder.call(callback, [index]), index)

    def _call(self, kernel: Kernel, index: Any, call: Any, addresses: Sequence[Any]) -> None:
        pairs = zip(kernel.arguments, addresses, strict=True)
        pointers = [self._on_tape(address) if slot.taped else self._pointer(address) for slot, address in pairs]
        self._fail_if(self.builder.call(self.callees[kernel], pointers), index, call)

    def _fail_if(self, status: Any, index: Any, call: Any = None) -> None:
        builder = self.builder
        with builder.if_then(builder.icmp_signed("!=", status, STATUS(0)), likely=False):
            if call is not None:
                builder.store(call, self._pointer(INT(FAILED_CALL)))
            builder.ret(builder.trunc(builder.add(index, INT(1)), STATUS))

    def _pointer(self, address: Any) -> Any:
        return self.builder.gep(self.memory, [address], inbounds=True, source_etype=INT)

    def _on_tape(self, column: Any) -> Any:
        return self.builder.gep(self.tape, [self.builder.add(self.row, column)], inbounds=True, source_etype=INT)

    def _load(self, address: Any) -> Any:
        return self.builder.load(self._pointer(INT(address) if isinstance(address, int) else address), typ=INT)
