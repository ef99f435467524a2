"""Spares numba the work whose outcome is known: passes with nothing to do, and what it has typed or compiled before."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Any

from numba.core import ir, ir_utils, types
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from ... import linalg
from .editor import operation, parts_of

# Helpers that most graphs call with many mixes of writable and read-only arrays, and how many arguments each writes.
WRITTEN_ARGUMENTS = {
    linalg.dot: 0,
    linalg.quadratic: 0,
    linalg.matvec: 1,
    linalg.add_matvec: 1,
    linalg.matmul: 1,
    linalg.add_symmetric: 1,
    linalg.symmetric_sum: 1,
}


@register_pass(mutates_CFG=True, analysis_only=False)
class InlineAnyClosures(InlineClosureLikes):
    """numba's pass, for a function that has an inner function or a list."""

    _name = "blockrun_any_closures"

    def run_pass(self, state: Any) -> Any:
        if any(operation(each.value) in ("make_function", "build_list") for each in _assignments(state)):
            return super().run_pass(state)
        ir_utils.fixup_var_define_in_scope(state.func_ir.blocks)
        return True


@register_pass(mutates_CFG=True, analysis_only=False)
class FuseAnyArrays(NopythonRewrites):
    """numba's pass, for a function that calculates an array."""

    _name = "blockrun_any_arrays"

    def run_pass(self, state: Any) -> Any:
        results = (each.target for each in _assignments(state) if operation(each.value) in ("unary", "binop", "call"))
        return any(isinstance(state.typemap[each.name], types.Array) for each in results) and super().run_pass(state)


def _assignments(state: Any) -> Iterator[Any]:
    return (each for block in state.func_ir.blocks.values() for each in block.find_insts(ir.Assign))


def only_read_after(dispatcher: Any, written: int) -> None:
    """Have a function compiled once for arrays that it only reads, whether or not its callers may write them."""
    template = dispatcher.get_call_template

    def for_read_only(arguments: Any, keywords: Any) -> Any:
        read = (each.copy(readonly=True) if type(each) is types.Array else each for each in arguments[written:])
        return template((*arguments[:written], *read), keywords)

    dispatcher.get_call_template = for_read_only


class _RememberingContext:
    """A typing context that resolves an operation on numbers and arrays once. numba tries every candidate each time."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._signatures: dict[object, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, arguments: Any, keywords: Any) -> Any:
        if keywords or not _is_operator(function) or not all(map(_is_plain, arguments)):
            return self._context.resolve_function_type(function, arguments, keywords)
        key = function, *arguments
        if key not in self._signatures:
            self._signatures[key] = self._context.resolve_function_type(function, arguments, keywords)
        return self._signatures[key]


remembering = cache(_RememberingContext)


def _is_operator(function: Any) -> bool:
    """Whether the signature alone decides a call's code. That of `min`, say, is whichever numba resolved last."""
    named = function.typing_key if isinstance(function, types.Function) else function
    return isinstance(named, str) or named in (len, range) or getattr(named, "__module__", None) == "_operator"


def _is_plain(kind: Any) -> bool:
    plain = types.Number | types.Boolean | types.Array | types.RangeType
    return all(isinstance(part, plain) for part in parts_of(kind))
