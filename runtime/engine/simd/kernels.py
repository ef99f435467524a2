"""Gives a kernel's code for several cases at once: from this process, from the disk, or else by widening it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding as llvm

from ...continuous import IntegratedSystem
from ...files import cache as disk
from ..assembly import Blocks, Instruction, NotWidenable, read_blocks
from ..compiler import optimise
from ..compiler.cache import KernelCode, source_digest, toolchain
from ..compiler.kernel import Kernel, Slot

GATE = Slot("gate", integer=True)  # the last slot of a kernel that runs in only some cases

_SCALAR = "blockrun_scalar"
_ATTRIBUTES = '"no-builtin-memcpy" "no-builtin-memmove" "no-builtin-memset"'
# LLVM's own functions count bytes, which in wide memory do not lie side by side.
_WORD_LOOP = """
define internal void @{name}.words(ptr %to, {source}, i64 %bytes, i1 %volatile) alwaysinline {{
start:
  %rest = and i64 %bytes, 7
  %whole = icmp eq i64 %rest, 0
  br i1 %whole, label %test, label %other
other:
  call void @blockrun_fail()
  unreachable
test:
  %at = phi i64 [0, %start], [%next, %move]
  %more = icmp ult i64 %at, %bytes
  br i1 %more, label %move, label %done
move:
  {word}
  %target = getelementptr i8, ptr %to, i64 %at
  store i64 %word, ptr %target
  %next = add i64 %at, 8
  br label %test
done:
  ret void
}}
"""
_WORD_LOOPS = {
    "memcpy": ("ptr %from", "%source = getelementptr i8, ptr %from, i64 %at\n  %word = load i64, ptr %source"),
    "memset": ("i8 %byte", "%low = zext i8 %byte to i64\n  %word = mul i64 %low, u0x0101010101010101"),
}


class WideCode(NamedTuple):
    """A widened kernel. `wide` are the indices of its arguments that are in wide memory."""

    code: KernelCode
    wide: frozenset[int]


_widened: dict[str, WideCode] = {}


def wide_code(
    kernel: Kernel, code: KernelCode, varying: frozenset[int], width: int, announce: Callable[[], None]
) -> WideCode:
    """A kernel's code for `width` cases, in which some of its arguments vary. Raises `NotWidenable`.

    It calls `announce` first if the code is in no cache.
    """
    key = disk.digest(
        toolchain(), source_digest(Path(__file__).parents[1]), code.symbol, kernel.slots, sorted(varying), width
    )
    if key not in _widened:
        if stored := disk.read(key):
            text, wide, reason = json.loads(stored)
        else:
            announce()
            try:
                text, wide = _widen(kernel, code, varying, width, f"wide_{key}")
                reason = ""
            except NotWidenable as error:
                text, wide, reason = "", [], str(error)
            if code.portable:
                disk.write(key, json.dumps([text, wide, reason]).encode())
        _widened[key] = WideCode(KernelCode(f"wide_{key}", text, reason, code.portable), frozenset(wide))
    if reason := _widened[key].code.reason:
        raise NotWidenable(reason)
    return _widened[key]


def _widen(kernel: Kernel, code: KernelCode, varying: frozenset[int], width: int, symbol: str) -> tuple[str, list[int]]:
    from .flow import Flow
    from .variance import Variance
    from .widening import widened_body

    before, body, after = _simplified(kernel, code)
    blocks = read_blocks(body)
    flow = Flow(blocks, _failures(blocks, kernel))
    slots = [f"%slot{index}" for index in range(len(kernel.arguments))]
    headers = [name for name, slot in zip(slots, kernel.arguments, strict=True) if slot.variable_length]
    if flow.is_partial:  # by the ways that are left out, cases alone may write anything that they can
        link = kernel.owner is IntegratedSystem and "link"  # which only the tick writes
        varying |= {index for index, slot in enumerate(kernel.arguments) if slot.writable and slot.name != link}
    variance = Variance(blocks, flow, [slots[index] for index in varying], headers)
    pointers = ", ".join(f"ptr {name}" for name in ("%result", "%error", *slots))
    function = f"define i32 @{symbol}({pointers}) alwaysinline {{\n{widened_body(blocks, flow, variance, width)}\n}}\n"
    return before + function + after, [index for index, name in enumerate(slots) if name in variance.wide]


def _simplified(kernel: Kernel, code: KernelCode) -> tuple[str, str, str]:
    """The body of a kernel as one function with plain loops and branches, and the module's text before and after it."""
    text = re.sub(r"(call void @)llvm\.(memcpy|memset)(\.p0)+\.i64", r"\1\2.words", code.text)
    text += "".join(_WORD_LOOP.format(name=name, source=each[0], word=each[1]) for name, each in _WORD_LOOPS.items())
    machine = optimise.host_machine()
    module = llvm.parse_assembly(text + _caller(kernel, code.symbol), llvm.create_context())
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    module.get_function(code.symbol).linkage = "internal"
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = False
    builder = llvm.create_pass_builder(machine, tuning)
    passes = builder.getModulePassManager()
    passes.add_lower_switch_pass()
    passes.add_loop_simplify_pass()
    passes.add_lcssa_pass()
    passes.run(module, builder)
    parts = re.fullmatch(rf"(.*)^define [^\n]*@{_SCALAR}\([^\n]*\n(.*?)^}}(.*)", str(module), re.DOTALL | re.MULTILINE)
    assert parts is not None
    return parts[1], parts[2], parts[3]


def _caller(kernel: Kernel, symbol: str) -> str:
    """A function that calls a kernel if its gate is open, and that does not return from a failure."""
    gated = kernel.slots[-1:] == (GATE,)
    apart = "" if kernel.owner is IntegratedSystem else "noalias"
    declared = [
        f"ptr {apart} align 8 {f'dereferenceable({8 * size})' if size else ''} %slot{index}"
        for index, size in enumerate(2 if slot.variable_length else math.prod(slot.shape) for slot in kernel.arguments)
    ]
    passed = [f"ptr %slot{index}" for index in range(len(declared) - gated)]
    return f"""
declare void @blockrun_fail() noreturn cold
define void @{_SCALAR}({", ".join(declared)}) {_ATTRIBUTES} {{
start:
  %result = alloca ptr
  %error = alloca ptr
  %gate = {f"load i64, ptr %slot{len(passed)}" if gated else "add i64 0, 1"}
  %open = icmp ne i64 %gate, 0
  br i1 %open, label %call, label %done
call:
  %status = call i32 @{symbol}({", ".join(["ptr %result", "ptr %error", *passed])})
  %well = icmp eq i32 %status, 0
  br i1 %well, label %done, label %fail
fail:
  call void @blockrun_fail()
  unreachable
done:
  ret void
}}
"""


def _failures(blocks: Blocks, kernel: Kernel) -> set[str]:
    """The blocks that fail, or that do what only a case alone can: allocate, call error control, and so on."""

    def is_plain(instruction: Instruction) -> bool:
        types = [instruction.type, *(operand.type for operand in instruction.operands)]
        if instruction.opcode == "inttoptr" or instruction.detail.startswith("%"):  # the call of a system's members
            return kernel.owner is IntegratedSystem and not any("ptr" in type for type in types[1:])
        if instruction.opcode == "call":
            return types[0] != "void" and not any("ptr" in type for type in types)
        if instruction.opcode in ("load", "store"):
            return "ptr" not in types[instruction.opcode == "store"]
        return bool(instruction.opcode)

    return {label for label, instructions in blocks.items() if not all(map(is_plain, instructions))}
