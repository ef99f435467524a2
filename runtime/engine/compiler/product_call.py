"""The compiled form of `linalg._product`: a call for product.py to fill in."""

# pyright: reportPrivateImportUsage=false, reportCallIssue=false, reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic, overload

from ... import linalg
from .product import INT, NAME, PROTOTYPE
from .self_type import OPTIONS


@intrinsic
def _call(_typing: Any, out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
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


@overload(linalg._product, jit_options=OPTIONS, strict=False)
def _product_by_type(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> Any:
    def direct(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        _call(out, A, B, scale, adds, symmetric)

    def converted(out: Any, A: Any, B: Any, scale: Any, adds: Any, symmetric: Any) -> None:
        _call(out, np.asarray(A).astype(np.float64), np.asarray(B).astype(np.float64), scale, adds, symmetric)

    reals = [isinstance(kind, types.Array) and kind.dtype == types.float64 for kind in (out, A, B)]
    if reals[0] and out.mutable and out.ndim == getattr(A, "ndim", 1) <= 2 == B.ndim:
        return direct if all(reals) else converted
