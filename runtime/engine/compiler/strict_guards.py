"""Guards that raise and stand-ins for numba's functions, by which a user's compiled code keeps Python's meaning.

The exceptions need no message. After a failure, faults.py makes the call again in Python to get one.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic, register_jitable

from .self_type import OPTIONS

LEAST_INTEGER = -(2**63)

compilable: Any = register_jitable(**OPTIONS)


def _overflow_guard(instruction: str) -> Any:
    @intrinsic
    def guard(_typing: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            overflowed = builder.extract_value(getattr(builder, instruction)(*values), 1)
            with builder.if_then(overflowed, likely=False):
                context.call_conv.return_user_exc(builder, OverflowError)
            return context.get_dummy_value()

        return types.none(types.int64, types.int64), lower

    return guard


sum_fits = _overflow_guard("sadd_with_overflow")
difference_fits = _overflow_guard("ssub_with_overflow")
product_fits = _overflow_guard("smul_with_overflow")


@intrinsic
def read_only(_typing: Any, array: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        context.nrt.incref(builder, signature.return_type, values[0])
        return values[0]

    return array.copy(readonly=True)(array), lower


@compilable
def assigned(flag: bool) -> None:
    if not flag:
        raise UnboundLocalError


@compilable
def negation_fits(a: int) -> None:
    difference_fits(0, a)


@compilable
def divisor(_a: float, b: float) -> None:
    if b == 0:
        raise ZeroDivisionError


@compilable
def integer_divisor(a: int, b: int) -> None:
    if b == 0 or (b == -1 and a == LEAST_INTEGER):
        raise ArithmeticError


@compilable
def right_shift(_a: int, bits: int) -> None:
    if not 0 <= bits < 64:
        raise OverflowError


@compilable
def left_shift(a: int, bits: int) -> None:
    if not 0 <= bits < 64 or (a << bits) >> bits != a:
        raise OverflowError


@compilable
def fits_integer(x: float) -> None:
    if not abs(x) < 2.0**63:
        raise OverflowError


@compilable
def in_domain(result: float, x: float, y: float = 0.0) -> None:
    """The rule of `math`: numbers may not give NaN, and finite ones may not give infinity."""
    if not math.isfinite(result):
        if math.isfinite(x) and math.isfinite(y):
            raise ValueError
        if math.isnan(result) and not math.isnan(x) and not math.isnan(y):
            raise ValueError


@compilable
def without_nan(array: np.ndarray) -> None:
    for value in array.flat:
        if math.isnan(value):
            raise ValueError


@compilable
def broadcasts(target: np.ndarray, value: np.ndarray) -> None:
    for axis in range(1, value.ndim + 1):
        if value.shape[-axis] != 1 and value.shape[-axis] != target.shape[-axis]:
            raise ValueError


@compilable
def mask_fits(array: np.ndarray, mask: np.ndarray) -> None:
    if len(mask) != len(array):
        raise IndexError


@compilable
def indices_fit(array: np.ndarray, indices: np.ndarray) -> None:
    for index in indices:
        if not -len(array) <= index < len(array):
            raise IndexError


@compilable
def position(sequence: Any, index: int) -> int:
    """An index as counted from the start."""
    if not -len(sequence) <= index < len(sequence):
        raise IndexError
    return index + len(sequence) if index < 0 else index


@compilable
def integer_power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ValueError
    result = 1
    while exponent:
        if exponent & 1:
            product_fits(result, base)
            result *= base
        exponent >>= 1
        if exponent:
            product_fits(base, base)
            base *= base
    return result


@compilable
def smaller(a: float, b: float) -> float:
    """Python's `min`, which keeps the first unless the second beats it. That decides what becomes of a NaN."""
    return b if b < a else a


@compilable
def larger(a: float, b: float) -> float:
    return b if b > a else a


def _fold(choose: Any) -> Any:
    @compilable
    def fold(values: Any) -> Any:
        best = values[position(values, 0)]
        for value in values:
            best = choose(best, value)
        return best

    return fold


smallest = _fold(smaller)
largest = _fold(larger)


@compilable
def integer_sum(values: Any) -> int:
    total = 0
    for value in values:
        sum_fits(total, value)
        total += value
    return total


@compilable
def clip(value: Any, low: Any, high: Any) -> Any:
    """NumPy's `clip`. numba's own takes no single number, and passes over a bound that is NaN."""
    if low is None:
        return np.minimum(value, high)
    if high is None:
        return np.maximum(value, low)
    return np.minimum(np.maximum(value, low), high)


@compilable
def power(base: Any, exponent: float) -> Any:
    """NumPy's `power`, which takes the root for 0.5. That differs at minus infinity."""
    return np.sqrt(base) if exponent == 0.5 else base**exponent


@compilable
def norm(array: np.ndarray) -> float:
    """The norm as NumPy sums it. numba's own calls BLAS, which does not overflow where NumPy does."""
    total = 0.0
    for value in array.flat:
        total += value * value
    return math.sqrt(total)


@compilable
def has_three_elements(vectors: Any) -> None:
    if np.shape(vectors)[-1] != 3:
        raise ValueError
