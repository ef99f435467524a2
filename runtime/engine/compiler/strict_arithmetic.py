"""The rules for operators and NumPy's elementwise functions in a user's code."""

from __future__ import annotations

import operator as op
from typing import Any, NoReturn

import numpy as np
from numba.core import types
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.np.numpy_support import as_dtype

from ...errors import Invalid
from . import strict_guards as guards
from .editor import Editor, is_array, is_number, number_types
from .strict_origins import NumberOrigin, Origins

# numba and NumPy promote the other types differently.
PLAIN = {types.boolean, types.int64, types.float64}

_NARROW_INTEGERS = {types.int8, types.int16, types.int32, types.uint8, types.uint16, types.uint32}
_COMPARISONS = (op.eq, op.ne, op.lt, op.le, op.gt, op.ge)
_DIVISIONS = (op.truediv, op.floordiv, op.mod, divmod)
_FOR_COMPLEX = (op.add, op.sub, op.mul, op.truediv, op.neg, abs, np.abs, np.exp, np.conjugate)
_INTEGER_GUARDS = {
    op.floordiv: guards.integer_divisor,
    op.mod: guards.integer_divisor,
    divmod: guards.integer_divisor,
    op.lshift: guards.left_shift,
    op.rshift: guards.right_shift,
}
_OVERFLOW_GUARDS = {
    op.add: guards.sum_fits,
    op.sub: guards.difference_fits,
    op.mul: guards.product_fits,
    op.neg: guards.negation_fits,
    abs: guards.negation_fits,
}


class Arithmetic:
    """Checks and guards the editor's present statement, where that assigns the result of an operation."""

    def __init__(self, code: Editor, origins: Origins) -> None:
        self.code = code
        self.origins = origins

    def operator(self, function: Any, operands: list[Any]) -> None:
        """Check an operator on operands of any type."""
        kinds = self.code.types_of(operands)
        if function in (op.is_, op.is_not):
            if types.none not in kinds:
                self.code.refuse("`is` compiles only with None")
        elif function is op.not_ or all(isinstance(kind, types.UnicodeType) for kind in kinds):
            pass
        elif function is op.contains:
            self.require_plain(function, kinds)
        elif all(map(is_number, kinds)):
            self._on_numbers(function, operands, kinds)
        elif any(map(is_array, kinds)):
            self.elementwise(function, operands)
        else:
            self._on_sequences(function, kinds)

    def elementwise(self, function: Any, operands: list[Any]) -> None:
        """Check an elementwise operation: numba must have come to the type that NumPy gives for such operands."""
        kinds = self.code.types_of(operands)
        self.require_plain(function, kinds)
        numbers = number_types(*kinds)
        whole_power = function in (op.pow, op.ipow, np.power) and types.float64 not in numbers
        if (
            not all(is_number(kind) or (is_array(kind) and kind.ndim) for kind in kinds)
            or (whole_power and (self.code.literal(operands[1]) or -1) < 0)
            or function in (op.lshift, op.rshift, op.ilshift, op.irshift, op.imatmul)
            or (numbers == {types.boolean} and function in (op.add, op.iadd))  # fused with more, numba's can reach 2
        ):
            self._unsupported(function, kinds)
        try:
            expected = np.asarray(function(*map(_sample, kinds)))
        except (TypeError, ValueError):
            self._unsupported(function, kinds)
        found = _sample(self.code.type(self.code.statement.target))
        if (found.dtype, found.ndim) != (expected.dtype, expected.ndim):
            self._unsupported(function, kinds)
        if numbers == {types.boolean} and function is op.mul:
            self.code.statement.value = self.code.call(np.logical_and, *operands)
        elif function in (op.pow, np.power) and kinds[1:] == [types.float64]:
            self.code.statement.value = self.code.call(guards.power, *operands)
        elif function in (op.ipow, np.power) and kinds[1] == types.float64:
            self._unsupported(function, kinds)

    def write_into(self, target: Any, operand: Any) -> None:
        """Check that an operation's target is writable and that its operand fits, as numba checks neither."""
        self.require_writable(self.code.type(target))
        if is_array(self.code.type(operand)):
            self.code.call(guards.broadcasts, target, operand)

    def require_writable(self, kind: Any) -> None:
        if not kind.mutable:
            self.code.refuse("it writes into an array that is read-only here")

    def require_plain(self, function: Any, kinds: list[Any]) -> None:
        allowed = PLAIN | {types.complex128} if function in _FOR_COMPLEX else PLAIN
        if not number_types(*kinds) <= allowed:
            self._unsupported(function, kinds)

    def _on_numbers(self, function: Any, operands: list[Any], kinds: list[Any]) -> None:
        code = self.code
        if function in _COMPARISONS and set(kinds) <= PLAIN | _NARROW_INTEGERS:
            return
        self.require_plain(function, kinds)
        origin = self.origins.of_result(*operands)
        whole = set(kinds) <= {types.boolean, types.int64}
        if set(kinds) == {types.boolean}:
            self._on_booleans(function, operands, origin)
        elif function is op.pow:
            self._power(operands, whole, origin)
        elif whole and function in _INTEGER_GUARDS:
            code.call(_INTEGER_GUARDS[function], *operands)
        elif NumberOrigin.PYTHON not in origin:
            pass
        elif whole and function in _OVERFLOW_GUARDS:
            code.call(_OVERFLOW_GUARDS[function], *operands)
        elif function in _DIVISIONS:
            code.call(guards.divisor, *operands)

    def _on_booleans(self, function: Any, operands: list[Any], origin: NumberOrigin) -> None:
        """Check an operator on booleans. Python's are the integers 0 and 1, and NumPy's stay booleans."""
        code = self.code
        if function is op.mul:
            if NumberOrigin.NUMPY in origin:
                code.statement.value = code.call(op.and_, *operands)
        elif function in (op.add, op.sub, op.neg):
            if NumberOrigin.NUMPY in origin:
                found = "it adds or subtracts the results of comparisons, which NumPy does not count as 0 and 1"
                code.refuse(f"{found}. Put int() around each, as in int(a > 0) - int(a < 0)", Invalid)
        elif not (function in (op.and_, op.or_, op.xor) or (function is op.invert and origin is NumberOrigin.NUMPY)):
            self._unsupported(function, [types.boolean] * len(operands))

    def _power(self, operands: list[Any], whole: bool, origin: NumberOrigin) -> None:
        code = self.code
        base, exponent = operands
        if whole:
            code.statement.value = code.call(guards.integer_power, base, exponent)
            return
        if not 0 <= (code.literal(exponent) or -1) <= 16:  # numba multiplies for any integer, and the rounding adds up
            code.statement.value = code.call(op.pow, code.as_float(base), code.as_float(exponent))
        if NumberOrigin.PYTHON in origin:
            code.call(guards.in_domain, code.statement.target, base, exponent, after=True)

    def _on_sequences(self, function: Any, kinds: list[Any]) -> None:
        tuples = all(isinstance(kind, types.BaseTuple) for kind in kinds)
        shapes = tuples and number_types(*kinds) <= {types.int64}
        joined = function is op.add and (tuples or (isinstance(kinds[0], types.List) and kinds[0] == kinds[1]))
        repeated = function is op.mul and types.int64 in kinds and any(isinstance(k, types.List) for k in kinds)
        if not (joined or repeated or (shapes and function in _COMPARISONS)):
            self._unsupported(function, kinds)

    def _unsupported(self, function: Any, kinds: list[Any]) -> NoReturn:
        name = OPERATORS_TO_BUILTINS.get(function) or function.__name__
        self.code.refuse(f"`{name}` of {' and '.join(map(describe, kinds))} would not compile to what Python does")


def describe(kind: Any) -> str:
    """A numba type as a message names it."""
    if isinstance(kind, types.Array | types.List):
        return f"{'an array' if is_array(kind) else 'a list'} of {kind.dtype}"
    return "a tuple" if isinstance(kind, types.BaseTuple) else str(kind)


def _sample(kind: Any) -> Any:
    return np.ones((1,) * kind.ndim, as_dtype(kind.dtype)) if is_array(kind) else as_dtype(kind).type(1)
