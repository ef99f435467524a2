"""Gives assignments to arrays the meaning that they have in a Python block.

`self.x = value` copies into the field, where numba would convert the value to the field's type. `a += b` works as in
NumPy where the arrays overlap, as in `P += P.T`, where numba would read its own writes.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba.core import cgutils, ir, types
from numba.core.compiler_machinery import register_pass
from numba.core.untyped_passes import GenericRewrites
from numba.extending import intrinsic
from numba.np.arrayobj import extents_may_overlap, get_array_memory_extents

from .editor import Editor, is_array, is_number, operation
from .pipeline import LeanCompiler
from .self_type import SelfType, compiled_form


@intrinsic
def _overlap(_typing: Any, first: Any, second: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ends: list[Any] = []
        for kind, value in zip(signature.args, arguments, strict=True):
            array = context.make_array(kind)(context, builder, value)
            shape, strides = (cgutils.unpack_tuple(builder, part) for part in (array.shape, array.strides))
            ends += get_array_memory_extents(context, builder, kind, array, shape, strides, array.data)
        return extents_may_overlap(context, builder, *ends)

    return types.boolean(first, second), lower


def unaliased(target: Any, value: Any) -> Any:
    """The value, or a copy if it overlaps the target."""


@compiled_form(unaliased)
def _unaliased_by_type(target: Any, value: Any) -> Any:
    if is_array(target) and is_array(value) and value.mutable:
        return lambda target, value: np.copy(value) if _overlap(target, value) else value  # pyright: ignore[reportCallIssue]
    return lambda target, value: value


def assign(target: Any, value: Any) -> None:
    """Stands for `self.field = value` where the field is an array."""


@compiled_form(assign)
def _assign_by_type(target: Any, value: Any) -> Any:
    def fill(target: Any, value: Any) -> None:
        for i in range(target.size):
            target.flat[i] = value

    def copy(target: Any, value: Any) -> None:
        if value.shape != target.shape:
            raise ValueError
        for i in range(target.size):
            target.flat[i] = value.flat[i]

    def from_tuple(target: Any, value: Any) -> None:
        if len(value) != len(target):
            raise ValueError
        for i in range(len(value)):
            target[i] = value[i]

    def convert(target: Any, value: Any) -> None:
        assign(target, np.ascontiguousarray(np.asarray(value)))  # a copy, as a transpose may overlap its target

    if is_number(value):
        return fill
    if is_array(value) and value.layout == "C":
        return copy if value.ndim == target.ndim else None
    return from_tuple if isinstance(value, types.UniTuple) and target.ndim == 1 else convert


@register_pass(mutates_CFG=True, analysis_only=False)
class _RewriteAssignments(GenericRewrites):
    _name = "blockrun_assignments"

    def run_pass(self, state: Any) -> Any:
        code = Editor(state)
        selves = dict(zip(state.func_ir.arg_names, state.args, strict=False))

        def visit(statement: Any) -> None:
            if isinstance(statement, ir.SetAttr) and _is_array_field(selves.get(statement.target.name), statement.attr):
                field = code.hold(ir.Expr.getattr(statement.target, statement.attr, statement.loc))
                code.call(assign, field, statement.value)
                code.statement = None
            elif isinstance(statement, ir.Assign) and operation(statement.value) == "inplace_binop":
                update: Any = statement.value
                source = code.definition(update.rhs)
                # What arithmetic has just made overlaps nothing, and a constant is no array.
                if not (isinstance(source, ir.Const) or (operation(source) == "binop" and update.rhs.is_temp)):
                    update.rhs = code.call(unaliased, update.lhs, update.rhs)

        code.edit(visit)
        return super().run_pass(state)


def _is_array_field(owner: Any, name: str) -> bool:
    return isinstance(owner, SelfType) and name in owner.slots and owner.slots[name].is_array


class KernelCompiler(LeanCompiler):
    """The pipeline for a kernel and its helpers."""

    replacements: Mapping[type, type] = {**LeanCompiler.replacements, GenericRewrites: _RewriteAssignments}
