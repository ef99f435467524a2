"""The compiled forms of calls that leave numba's code: to a C library, and to what specialise.py is to write."""

from __future__ import annotations

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ... import foreign, linalg
from .matrix_code import INT
from .self_type import compiled_form
from .specialise import PRODUCT, SINCOS, SOLUTION, WHITENING, Template


@intrinsic
def _pointer(_typing: Any, address: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), lower


@intrinsic
def _call_address(_typing: Any, function: Any, arguments: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        passed = [context.cast(builder, value, kind, _passed_as(kind)) for value, kind in given]
        prototype = ir.FunctionType(ir.IntType(32), [value.type for value in passed])
        result = builder.call(builder.inttoptr(values[0], prototype.as_pointer()), passed)
        return builder.sext(result, INT)

    if all(isinstance(kind, types.Integer) or kind == types.float64 for kind in arguments):
        return types.int64(types.int64, arguments), lower


def _passed_as(kind: Any) -> Any:
    return types.int64 if isinstance(kind, types.Integer) else types.float64


@compiled_form(foreign.call)
def _call_by_type(function: Any, *arguments: Any) -> Any:
    return lambda function, *arguments: _call_address(function, arguments)  # pyright: ignore[reportCallIssue]


@compiled_form(foreign.array_at)
def _array_at_by_type(address: Any, shape: Any, dtype: Any) -> Any:
    return lambda address, shape, dtype: numba.carray(_pointer(address), shape, dtype)  # pyright: ignore[reportCallIssue, reportPrivateImportUsage]


def _as_matrices(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[list[Any], list[Any], list[Any]]:
    """The shapes of some arrays, all their strides, and their addresses. A vector is a matrix of one row."""
    shapes = []
    strides = []
    data = []
    for kind, value in zip(kinds, values, strict=False):
        array = context.make_array(kind)(context, builder, value)
        missing = 2 - kind.ndim
        shapes.append([INT(1)] * missing + cgutils.unpack_tuple(builder, array.shape))
        strides += [INT(0)] * missing + cgutils.unpack_tuple(builder, array.strides)
        data.append(array.data)
    return shapes, strides, data


def _call_template(builder: Any, template: Template, arguments: list[Any]) -> None:
    function = cgutils.get_or_insert_function(builder.module, template.prototype, template.name)
    function.attributes.add("convergent")  # or LLVM may merge two calls, and their sizes are constants no more
    builder.call(function, arguments)


def _is_real(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float64


@intrinsic
def _call_product(_typing: Any, out: Any, base: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shapes, strides, data = _as_matrices(context, builder, (out, base, A, B), values)
        _call_template(builder, PRODUCT, [*values[5:], *shapes[2], shapes[3][1], *strides, values[4], *data])
        return context.get_dummy_value()

    return types.none(out, base, A, B, types.float64, types.int64, types.int64), lower


@compiled_form(linalg._product)
def _product_by_type(out: Any, base: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
    def direct(out: Any, base: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        _call_product(out, base, A, B, scale, adds, symmetric)  # pyright: ignore[reportCallIssue]

    def converted(out: Any, base: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        left = np.asarray(A).astype(np.float64)
        _call_product(out, base, left, np.asarray(B).astype(np.float64), scale, adds, symmetric)  # pyright: ignore[reportCallIssue]

    if _is_real(out) and _is_real(base) and out.mutable and out.ndim == getattr(A, "ndim", 1) <= 2 == B.ndim:
        return direct if _is_real(A) and _is_real(B) else converted


def _on_arrays(template: Template, axes: tuple[int, ...], written: int) -> Any:
    """The compiled form of a function of arrays of reals. The template's numbers are the second one's shape."""

    @intrinsic
    def call(_typing: Any, arrays: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            shapes, strides, data = _as_matrices(context, builder, arrays, cgutils.unpack_tuple(builder, values[0]))
            _call_template(builder, template, [*shapes[1][-template.numbers :], *strides, *data])
            return context.get_dummy_value()

        return types.none(arrays), lower

    def by_type(*arrays: Any) -> Any:
        fits = all(map(_is_real, arrays)) and tuple(kind.ndim for kind in arrays) == axes
        if fits and all(kind.mutable for kind in arrays[:written]):
            return lambda *arrays: call(arrays)  # pyright: ignore[reportCallIssue]

    return by_type


compiled_form(linalg._whiten)(_on_arrays(WHITENING, (2, 2, 1), written=3))
compiled_form(linalg._solve)(_on_arrays(SOLUTION, (2, 1), written=2))
compiled_form(linalg._sincos)(_on_arrays(SINCOS, (1, 1, 1), written=2))
