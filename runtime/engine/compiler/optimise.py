"""LLVM's optimiser, in the strengths that a function, a kernel and a tick get."""

from __future__ import annotations

from functools import cache
from typing import Any

import llvmlite.binding as llvm


def host_machine() -> Any:
    """A new LLVM target for this processor."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )


_shared_machine = cache(host_machine)


def tidy(module: Any) -> None:
    """Inline the helpers that the module holds, and clear away what numba wrote around the code."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_simplify_cfg_pass()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    passes.run(module, _builder(0))


def simplify(module: Any) -> None:
    """Carry the sizes to where they are used. Loops stay as they are until the tick knows what cannot overlap."""
    builder = _builder(1)
    passes = builder.getModulePassManager()
    passes.add_refprune_pass()
    passes.run(module, builder)


def fully(module: Any) -> None:
    """Optimise a linked tick as far as LLVM goes."""
    # A load of what an earlier block stored is to take it from a register. LLVM would look back only 100 instructions.
    llvm.set_option("", "-memdep-block-scan-limit=1000")
    builder = _builder(3)
    builder.getModulePassManager().run(module, builder)


def inline(module: Any) -> None:
    """Inline what was linked into an optimised tick, and drop the parts of it that are not used."""
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_instruction_combine_pass()
    passes.add_aggressive_dce_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, _builder(0))


def _builder(level: int) -> Any:
    tuning = llvm.create_pipeline_tuning_options(speed_level=level)
    tuning.loop_unrolling = tuning.loop_vectorization = tuning.slp_vectorization = level == 3
    return llvm.create_pass_builder(_shared_machine(), tuning)
