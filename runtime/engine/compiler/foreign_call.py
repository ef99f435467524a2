"""The compiled forms of the functions of runtime/foreign.py."""

# pyright: reportPrivateImportUsage=false, reportCallIssue=false

from __future__ import annotations

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from ... import foreign
from .self_type import OPTIONS


@intrinsic
def _pointer(_typing: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), lower


@intrinsic
def _call(_typing: Any, function: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        whole = [context.cast(builder, value, kind, types.int64) for value, kind in given]
        prototype = ir.FunctionType(ir.IntType(32), [value.type for value in whole])
        result = builder.call(builder.inttoptr(values[0], prototype.as_pointer()), whole)
        return builder.sext(result, ir.IntType(64))

    if all(isinstance(kind, types.Integer) for kind in arguments):
        return types.int64(types.int64, arguments), lower


@overload(foreign.call, jit_options=OPTIONS, strict=False)
def _call_by_type(function: Any, *arguments: Any) -> Any:
    return lambda function, *arguments: _call(function, arguments)


@overload(foreign.array_at, jit_options=OPTIONS, strict=False)
def _array_at_by_type(address: Any, shape: Any, dtype: Any) -> Any:
    return lambda address, shape, dtype: numba.carray(_pointer(address), shape, dtype)
