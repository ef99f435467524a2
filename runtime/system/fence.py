"""A memory fence, for processes that share memory and may not wait for a lock. Python has none, so LLVM makes it."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache

_FENCE = "define void @fence() {\n  fence acq_rel\n  ret void\n}"


@cache
def memory_fence() -> Callable[[], None]:
    """A function that is both an acquire and a release fence.

    A writer calls it between its data and the counter that announces them, and a reader between the counter and the
    data. Without it, an ARM processor may show the reader the counter first.
    """
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(_FENCE, llvm.create_context()), machine)
    engine.finalize_object()
    fence = ctypes.PYFUNCTYPE(None)(engine.get_function_address("fence"))  # this kind keeps the interpreter's lock
    vars(fence)["engine"] = engine  # which owns the machine code
    return fence
