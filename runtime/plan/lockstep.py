"""Runs code that was written for single numbers on many at once, for as long as they take the same branches."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

T = TypeVar("T")

MOST_CALLS = 16

# Only these are sure to round alike on an array and on a float.
_ARITHMETIC = {np.add, np.subtract, np.multiply, np.divide, np.negative, np.absolute, np.sqrt}
_COMPARISONS = {np.less, np.less_equal, np.equal, np.not_equal, np.greater_equal, np.greater}


# Neither is an `Exception`, which the code that is run might catch.
class _Diverged(BaseException):
    """A comparison holds in only some rows."""


class _Unsupported(BaseException):
    """Something was asked that only a true float can do."""


class Lockstep(NDArrayOperatorsMixin):
    """A float that has one of `values` in each row, and is good for plain arithmetic and comparisons."""

    ndim = 0

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        is_plain = method == "__call__" and not options and ufunc in _ARITHMETIC | _COMPARISONS
        if not is_plain or not all(isinstance(each, Lockstep | float | int) for each in inputs):
            raise _Unsupported
        operands = [each.values if isinstance(each, Lockstep) else each for each in inputs]
        if ufunc is np.divide and not np.all(operands[1]):  # Python would raise
            raise _Unsupported
        result = ufunc(*operands)
        if ufunc in _ARITHMETIC:
            return Lockstep(result)
        if result.any() and not result.all():
            raise _Diverged(result)
        return bool(result[0])

    def __bool__(self) -> bool:
        return bool(self != 0)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise _Unsupported

    __array__ = __float__ = _refuse


def in_lockstep(
    function: Callable[[dict[str, Any]], T | None], columns: Mapping[str, np.ndarray]
) -> list[tuple[np.ndarray, T]] | None:
    """The rows of each group that takes the same branches, with what a function of their numbers gives.

    Returns None if it gives None, needs true floats, or branches too much.
    """
    waiting = [np.arange(len(next(iter(columns.values()))))]
    groups: list[tuple[np.ndarray, T]] = []
    for _ in range(MOST_CALLS):
        rows = waiting.pop()
        try:
            result = function({name: _number(column[rows]) for name, column in columns.items()})
        except _Diverged as diverged:
            (holds,) = diverged.args
            waiting += rows[holds], rows[~holds]
            continue
        except _Unsupported:
            return None
        if result is None:
            return None
        groups.append((rows, result))
        if not waiting:
            return groups
    return None


def _number(values: np.ndarray) -> Lockstep | float:
    bits = values.view(np.int64)
    return float(values[0]) if (bits == bits[0]).all() else Lockstep(values)
