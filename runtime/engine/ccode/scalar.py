"""Optimises a kernel for the values that it is given, and for no processor in particular."""

from __future__ import annotations

import math
import re
import struct
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from ...files import cache as disk
from ...integration import adapt
from ..compiler.cache import KernelCode, source_digest, toolchain
from ..compiler.deferred import ADAPT, ADAPT_ADDRESS
from ..compiler.fingerprint import fingerprint
from ..compiler.kernel import Kernel, Slot
from .binding import MAIN, Binding
from .dialect import NotExportable
from .products import with_scalar_templates
from .vectors import without_vectors

# Its pointers are words, as the kernels assume, and LLVM neither vectorises for it nor unrolls a loop in part.
_PLAIN_TARGET = "riscv64-unknown-elf"
_NO_LIBRARY = " ".join(f'"no-builtin-{name}"' for name in ("memcpy", "memmove", "memset", "exp10"))


def scalar_module(kernel: Kernel, code: KernelCode, bindings: tuple[Binding, ...]) -> str:
    """A module whose function MAIN takes a pointer for each argument, and gives 0 unless the kernel fails."""
    adapts = ADAPT_ADDRESS in code.text
    own = source_digest(Path(__file__).parents[1])
    key = disk.digest(toolchain(), own, code.symbol, kernel.slots, bindings, adapts and fingerprint(adapt).digest)
    if stored := disk.read(key):
        return stored.decode()
    text = with_scalar_templates(code.text) + _caller(kernel, code.symbol)
    context = llvm.create_context()
    module = _parsed(_calling_adapt(text) if adapts else text, context)
    module.get_function(code.symbol).linkage = "internal"
    if adapts:
        module.link_in(_parsed(_adapt_module(), context))
        module.get_function(ADAPT).linkage = "internal"
    text = without_vectors(_inlined(module))
    for index, binding in enumerate(bindings):
        if binding.length is not None:
            text = _with_length(text, index, binding.length)
    text = _optimised(_parsed(_with_values(text, kernel, bindings), context))
    if code.portable:
        disk.write(key, text.encode())
    return text


def _caller(kernel: Kernel, symbol: str) -> str:
    promises = ("noalias" if slot.writable else "noalias readonly" for slot in kernel.arguments)
    declared = ", ".join(f"ptr {promise} %slot{index}" for index, promise in enumerate(promises))
    passed = "".join(f", ptr %slot{index}" for index in range(len(kernel.arguments)))
    return f"""
define i32 @{MAIN}({declared}) {_NO_LIBRARY} {{
start:
  %result = alloca ptr
  %error = alloca ptr
  %status = call i32 @{symbol}(ptr %result, ptr %error{passed})
  ret i32 %status
}}
"""


def _calling_adapt(text: str) -> str:
    """The module with the integrator's error control at a known address, and a derivative that stays one function."""
    known = f"@{ADAPT_ADDRESS} = internal constant ptr @{ADAPT}\ndeclare void @{ADAPT}()"
    text = re.sub(rf"^@{ADAPT_ADDRESS} = .*", known, text, flags=re.MULTILINE)
    return re.sub(r"^(define internal [^\n]*@callback[^\n]*\))[^()\n]*{$", r"\1 noinline {", text, flags=re.MULTILINE)


def _adapt_module() -> str:
    key = disk.digest(toolchain(), fingerprint(adapt).digest, ADAPT)
    if stored := disk.read(key):
        return stored.decode()
    from ..compiler.jit import compile_adapt

    text = compile_adapt(ADAPT)
    disk.write(key, text.encode())
    return text


def _with_length(text: str, index: int, length: int) -> str:
    """The module for a slot that points at the numbers of an array of variable length, and not at its header."""
    before, body, after = _around_main(text)
    slot = f"%slot{index}"
    second_words = re.findall(
        rf"(%\S+) = getelementptr [a-z ]*(?:i8, ptr {slot}, i64 8|i64, ptr {slot}, i64 1)$", body, re.MULTILINE
    )
    for pointer, value in [(slot, 0), *((word, length) for word in second_words)]:
        body = re.sub(rf"= load i64, ptr {re.escape(pointer)},.*", f"= add i64 0, {value}", body)
    if re.search(rf"^(?!.* = getelementptr ).*{slot}\b", body, re.MULTILINE):
        found = "integrates an equation in a block with a `Table`, or another field that is `long`"
        raise NotExportable(f"{found}. Make that a `Param` with a shape, or a plain array that `setup` assigns")
    return before + body + after


def _with_values(text: str, kernel: Kernel, bindings: tuple[Binding, ...]) -> str:
    """The module with constants in place of the slots that have values, and locals for those that are unread."""
    before, body, after = _around_main(text)
    label, _, body = body.partition("\n")
    for index, (slot, binding) in enumerate(zip(kernel.arguments, bindings, strict=True)):
        type = f"[{_size(slot, binding)} x {'i64' if slot.integer else 'double'}]"
        if binding.words is not None:
            numbers = struct.unpack(f"{len(binding.words) // 8}{'q' if slot.integer else 'Q'}", binding.words)
            items = ", ".join(f"i64 {number}" if slot.integer else f"double 0x{number:016X}" for number in numbers)
            after += f"\n@slot{index} = internal constant {type} [{items}]"
            body = re.sub(rf"%slot{index}\b", f"@slot{index}", body)
        elif binding.unread:
            body = f"  %unread{index} = alloca {type}\n" + re.sub(rf"%slot{index}\b", f"%unread{index}", body)
    return f"{before}{label}\n{body}{after}"


def _size(slot: Slot, binding: Binding) -> int:
    return math.prod(slot.shape) * (1 if binding.length is None else binding.length)


def _around_main(text: str) -> tuple[str, str, str]:
    parts = re.fullmatch(rf"(.*^define [^\n]*@{MAIN}\([^\n]*\n)(.*?)(^}}.*)", text, re.DOTALL | re.MULTILINE)
    assert parts is not None
    return parts[1], parts[2], parts[3]


def _parsed(text: str, context: Any) -> Any:
    """A module, without the stores that say which exception was raised."""
    text = re.sub(r"^  store ptr @\.const\.picklebuf.*\n", "", text, flags=re.MULTILINE)
    module = llvm.parse_assembly(text, context)
    module.triple = _machine().triple
    module.data_layout = str(_machine().target_data)
    return module


def _inlined(module: Any) -> str:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_instruction_namer_pass()
    passes.run(module, _builder())
    return str(module)


def _optimised(module: Any) -> str:
    llvm.set_option("", "-memdep-block-scan-limit=1000")  # as a tick's link does, for the whole process
    builder = _builder()
    passes = builder.getModulePassManager()
    passes.add_lower_switch_pass()
    passes.add_instruction_namer_pass()
    passes.run(module, builder)
    return str(module)


def _builder() -> Any:
    tuning = llvm.create_pipeline_tuning_options(speed_level=2)
    tuning.loop_vectorization = tuning.slp_vectorization = tuning.loop_interleaving = False
    return llvm.create_pass_builder(_machine(), tuning)


@cache
def _machine() -> Any:
    llvm.initialize_all_targets()
    return llvm.Target.from_triple(_PLAIN_TARGET).create_target_machine()
