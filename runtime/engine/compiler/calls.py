"""The compiled forms of calls that leave numba's code: to a C library, and to a product for product.py to write."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ... import foreign, linalg
from .product import INT, NAME, PROTOTYPE
from .self_type import compiled_form


@intrinsic
def _pointer(_typing: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), lower


@intrinsic
def _call_address(_typing: Any, function: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        whole = [context.cast(builder, value, kind, types.int64) for value, kind in given]
        prototype = ir.FunctionType(ir.IntType(32), [value.type for value in whole])
        result = builder.call(builder.inttoptr(values[0], prototype.as_pointer()), whole)
        return builder.sext(result, INT)

    if all(isinstance(kind, types.Integer) for kind in arguments):
        return types.int64(types.int64, arguments), lower


@compiled_form(foreign.call)
def _call_by_type(function: Any, *arguments: Any) -> Any:
    return lambda function, *arguments: _call_address(function, arguments)  # pyright: ignore[reportCallIssue]


@compiled_form(foreign.array_at)
def _array_at_by_type(address: Any, shape: Any, dtype: Any) -> Any:
    return lambda address, shape, dtype: numba.carray(_pointer(address), shape, dtype)  # pyright: ignore[reportCallIssue, reportPrivateImportUsage]


@intrinsic
def _call_product(_typing: Any, out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shapes = []
        strides = []
        data = []
        for kind, value in zip((out, A, B), values, strict=False):
            array = context.make_array(kind)(context, builder, value)
            missing = 2 - kind.ndim
            shapes.append([INT(1)] * missing + cgutils.unpack_tuple(builder, array.shape))
            strides += [INT(0)] * missing + cgutils.unpack_tuple(builder, array.strides)
            data.append(array.data)
        function = cgutils.get_or_insert_function(builder.module, PROTOTYPE, NAME)
        function.attributes.add("convergent")  # or LLVM may merge two calls, and their sizes are constants no more
        builder.call(function, [*values[4:], *shapes[1], shapes[2][1], *strides, values[3], *data])
        return context.get_dummy_value()

    return types.none(out, A, B, types.float64, types.int64, types.int64), lower


@compiled_form(linalg._product)
def _product_by_type(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
    def direct(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        _call_product(out, A, B, scale, adds, symmetric)  # pyright: ignore[reportCallIssue]

    def converted(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        _call_product(out, np.asarray(A).astype(np.float64), np.asarray(B).astype(np.float64), scale, adds, symmetric)  # pyright: ignore[reportCallIssue]

    reals = [isinstance(kind, types.Array) and kind.dtype == types.float64 for kind in (out, A, B)]
    if reals[0] and out.mutable and out.ndim == getattr(A, "ndim", 1) <= 2 == B.ndim:
        return direct if all(reals) else converted
