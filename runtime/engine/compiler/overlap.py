"""Gives `a += b` NumPy's meaning where the arrays overlap, as in `P += P.T`. numba would read its own writes."""

# pyright: reportPrivateImportUsage=false, reportCallIssue=false

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import cgutils, ir, rewrites, types
from numba.extending import intrinsic, overload
from numba.np.arrayobj import extents_may_overlap, get_array_memory_extents

from .editor import operation
from .self_type import OPTIONS

# A name in the globals of the functions to rewrite. numba shows a rewrite all that it compiles in the process.
KERNEL_MARK = "__blockrun_kernel__"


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


@overload(unaliased, jit_options=OPTIONS, strict=False)
def _unaliased_by_type(target: Any, value: Any) -> Any:
    if isinstance(target, types.Array) and isinstance(value, types.Array) and value.mutable:
        return lambda target, value: np.copy(value) if _overlap(target, value) else value
    return lambda target, value: value


@rewrites.register_rewrite("before-inference")
class _CopyOverlaps(rewrites.Rewrite):
    def match(self, func_ir: Any, block: Any, typemap: Any, calltypes: Any) -> bool:  # pyright: ignore
        if KERNEL_MARK not in func_ir.func_id.func.__globals__:
            return False
        assignments = list(block.find_insts(ir.Assign))
        # What arithmetic has just made overlaps nothing, and a constant is no array.
        safe = {a.target.name for a in assignments if isinstance(a.value, ir.Const) or operation(a.value) == "binop"}
        updates = (a for a in assignments if operation(a.value) == "inplace_binop" and a.value.rhs.name not in safe)
        self.block = block
        self.update = next((a for a in updates if not a.value.rhs.name.startswith("$unaliased")), None)
        return self.update is not None

    def apply(self) -> Any:
        assert self.update is not None
        update = self.update.value
        at = self.update.loc
        function, value = (self.block.scope.redefine(name, at) for name in ("$function", "$unaliased"))
        index = next(i for i, statement in enumerate(self.block.body) if statement is self.update)
        self.block.body[index:index] = [
            ir.Assign(ir.Global("unaliased", unaliased, at), function, at),
            ir.Assign(ir.Expr.call(function, [update.lhs, update.rhs], (), at), value, at),
        ]
        update.rhs = value
        return self.block
