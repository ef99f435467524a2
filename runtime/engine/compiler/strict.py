"""The numba pipeline for a user's functions, which holds them to the meaning that they have in Python.

numba departs from Python in many small ways. So once the types are known, each statement must be of a kind that is
known to agree, or to agree once it is guarded. Any other makes the kernel run as Python.
"""

from __future__ import annotations

import dis
from collections.abc import Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from numba.core import ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import InlineClosureLikes

from . import strict_guards as guards
from .assignment import KernelCompiler
from .editor import Editor, operation
from .kernel import NotCompilable
from .strict_closures import InlineClosures
from .strict_literals import convert_operands
from .strict_order import delayed_arrays, evaluate_now
from .strict_retyping import Retyping
from .strict_statements import Statements
from .strict_unassigned import guard_unassigned


class StrictCompiler(KernelCompiler):
    """A kernel's pipeline, with a checking pass before the types are inferred and another after."""

    replacements: Mapping[type, type] = {**KernelCompiler.replacements, InlineClosureLikes: InlineClosures}

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_Untyped, InlineClosures)
        pipeline.add_pass_after(_Typed, NopythonTypeInference)
        pipeline.finalize()
        return [pipeline]


@register_pass(mutates_CFG=False, analysis_only=False)
class _Untyped(FunctionPass):
    """The checks and conversions that must come before numba settles what it takes for constants."""

    _name = "blockrun_untyped"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> Any:
        code = Editor(state)
        _check_bytecode(state.func_id.code)

        def visit(statement: Any) -> None:
            source: Any = getattr(statement, "value", None)
            function = _named(code, source.func) if operation(source) == "call" else None
            if function is np.clip and len(source.args) == 3:
                source.func = code.hold(ir.Global("clip", guards.clip, source.loc))
            convert_operands(code, source, function)
            if isinstance(source, ir.Global) and any(source.value is each for each in (isinstance, hasattr, type)):
                code.refuse(f"{source.name}() would see numba's types, not Python's")

        code.edit(visit)
        guard_unassigned(code)
        return True


def _check_bytecode(code: CodeType) -> None:
    """Refuse `del`, which numba passes over, and assigning to an outer function's variable, which it forgets."""
    for step in dis.get_instructions(code):
        if step.opname in ("DELETE_FAST", "DELETE_DEREF"):
            raise NotCompilable(f"{code.co_name} deletes {step.argval}")
        if step.opname == "STORE_DEREF" and step.argval in code.co_freevars:
            raise NotCompilable(f"{code.co_name} assigns the nonlocal {step.argval}")
        if isinstance(step.argval, CodeType):
            _check_bytecode(step.argval)


def _named(code: Editor, variable: Any) -> Any:
    """What a name such as np.clip stands for, before there are any types."""
    source = code.definition(variable)
    if operation(source) == "getattr":
        return getattr(_named(code, source.value), source.attr, None)
    return source.value if isinstance(source, ir.Global | ir.FreeVar) else None


@register_pass(mutates_CFG=True, analysis_only=False)
class _Typed(NopythonTypeInference):
    _name = "blockrun_typed"

    def run_pass(self, state: Any) -> Any:
        """Correct, check and guard each statement, and infer the types again after each change."""
        code = Editor(state)
        while code.edit(Retyping(code).correct):
            super().run_pass(state)
        waiting = delayed_arrays(code)
        guarded = code.edit(Statements(code).check)
        reordered = code.edit(partial(evaluate_now, code, waiting))
        if guarded or reordered:
            super().run_pass(state)
        return True
