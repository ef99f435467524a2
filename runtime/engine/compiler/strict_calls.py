"""The functions that a user's code may call and stay compiled, and the guards that each needs."""

from __future__ import annotations

import math
import operator
import random
from functools import reduce
from typing import Any

import numpy as np
from numba.core import ir, types

from ... import foreign, linalg
from ...usercode import package_of
from . import strict_guards as guards
from .assignment import assign, unaliased
from .editor import KERNEL_MARK, UNSEEDED, Editor, is_array, is_number, number_types, operation, parts_of
from .self_type import OPTIONS, SelfType
from .strict_arithmetic import PLAIN, Arithmetic, describe
from .strict_literals import promoted
from .strict_origins import NumberOrigin, callee, callee_name


def _named(module: Any, names: str) -> list[Any]:
    return [operator.attrgetter(name)(module) for name in names.split()]


MATH = _named(
    math,
    "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 expm1 log log2 log10 log1p sqrt pow "
    "hypot erf erfc gamma lgamma",
)
TOTAL_MATH = _named(math, "fabs copysign degrees radians isnan isinf isfinite")
TO_INTEGER = (int, round, math.floor, math.ceil, math.trunc, np.int64)
UFUNCS = _named(
    np,
    "add subtract multiply divide floor_divide remainder fmod power negative abs fabs sign copysign square sqrt cbrt "
    "exp exp2 expm1 log log2 log10 log1p logaddexp sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh "
    "arcsinh arccosh arctanh degrees radians deg2rad rad2deg floor ceil trunc rint minimum maximum fmin fmax isnan "
    "isinf isfinite logical_and logical_or logical_xor logical_not less less_equal greater greater_equal equal "
    "not_equal conjugate",
)
# With the most positional arguments that each may take. An array's method of the same name goes by the same rule.
ARRAY_FUNCTIONS = {
    **dict.fromkeys(_named(np, "prod mean std var median min max amin amax argmin argmax any all count_nonzero"), 1),
    **dict.fromkeys(_named(np, "cumsum cumprod diff sort copy ravel flip trace diag identity ascontiguousarray"), 1),
    **dict.fromkeys(_named(np, "nan_to_num sinc linalg.norm linalg.inv linalg.pinv linalg.det linalg.cholesky"), 1),
    **dict.fromkeys(_named(np, "hstack vstack column_stack transpose"), 1),
    **dict.fromkeys(_named(np, "array asarray zeros ones empty zeros_like ones_like empty_like eye reshape"), 2),
    **dict.fromkeys(_named(np, "sum dot outer cross concatenate stack append roll round searchsorted"), 2),
    **dict.fromkeys(_named(np, "isclose allclose array_equal linalg.solve"), 2),
    **dict.fromkeys(_named(np, "full full_like arange linspace where clip interp"), 3),
}
_OF_ANY_TYPE = _named(np, "array asarray zeros ones empty zeros_like ones_like empty_like copy reshape ravel")
_COUNTING = _named(np, "argmin argmax count_nonzero searchsorted zeros_like ones_like empty_like")
_OF_INTEGERS_TOO = [
    *_OF_ANY_TYPE,
    *_COUNTING,
    *_named(np, "sum mean min max amin amax any all cumsum sort flip transpose eye identity concatenate roll full"),
    *_named(np, "full_like arange linspace where clip interp array_equal diag cross"),
]
_ROUNDED = [types.float64, types.int64]  # a number, and how many digits to keep
_PRODUCTS = (linalg.matvec, linalg.add_matvec, linalg.matmul, linalg.add_symmetric, linalg.symmetric_sum)
_PLAIN_CALLABLES = (types.ExceptionClass, types.NamedTupleClass, types.ExternalFunctionPointer)
_ALREADY_CHECKED = (foreign.call, foreign.array_at, unaliased, promoted, guards.assigned, guards.read_only)
# The last two are what numba makes of np.array([... for ...]).
_AS_THEY_ARE = ("len", "enumerate", "zip", "bool", "length_of_iterator", "empty_inferred")


class Calls:
    """Checks and guards the editor's present statement, where that assigns the result of a call."""

    def __init__(self, code: Editor, arithmetic: Arithmetic) -> None:
        self.code = code
        self.arithmetic = arithmetic

    def call(self, call: Any) -> None:
        kind = self.code.type(call.func)
        function = callee(self.code, call)
        if isinstance(kind, types.BoundFunction):
            self._method(call, kind.this)
        elif isinstance(kind, types.RecursiveCall):
            self.code.refuse("its helpers call one another in a circle")
        elif isinstance(kind, types.Dispatcher):
            self._helper(call, kind.dispatcher)
        elif isinstance(kind, _PLAIN_CALLABLES) or function in _ALREADY_CHECKED:
            pass
        elif call.vararg:
            self._unsupported(call)
        elif function is guards.clip:
            self._array_function(call, np.clip, call.args)
        elif function in ARRAY_FUNCTIONS:
            self._array_function(call, function, call.args)
        elif call.kws:
            self._unsupported(call)
        else:
            self._positional_call(call, function)

    def _positional_call(self, call: Any, function: Any) -> None:
        if function is assign:
            self.store(self.code.type(call.args[0]).dtype, call.args[1])
        elif function is bool and self.code.types_of(call.args) == [types.none]:
            # numba would inline this, and follow that with the clean-up that strict_closures.py avoids.
            self.code.statement.value = self.code.hold(ir.Const(False, call.loc))
        elif function in (range, slice):
            self._require_whole(call.args)
        elif function in UFUNCS:
            self._ufunc(call, function)
        elif not self._is_harmless(function):
            self._builtin(call, function)

    def store(self, element: Any, value: Any) -> None:
        """Check a value that is about to be put where NumPy keeps numbers of the type `element`."""
        kind = self.code.type(value)
        numbers = number_types(kind)
        widens = element == types.float64 and types.complex128 not in numbers
        if isinstance(kind, types.Optional) or not numbers:
            self.code.refuse(f"it stores {describe(kind)}, which may not be a number")
        elif element == types.int64 and kind == types.float64:
            self.code.call(guards.fits_integer, value)
        elif not (widens or numbers <= {element, types.boolean} or (element == types.float32 and numbers <= PLAIN)):
            self.code.refuse(f"it stores {describe(kind)} as {element}")

    def merge(self, kind: Any, values: list[Any]) -> None:
        """Check values that are about to be converted to one type, where Python would keep each as it is."""
        for value in values:
            own = self.code.type(value)
            if isinstance(kind, types.Optional) or number_types(own) == number_types(kind):
                continue
            numpy_boolean = types.boolean in number_types(own) and NumberOrigin.NUMPY in self._origin(value)
            narrows = is_number(own) and self.code.state.typingctx.unify_pairs(own, kind) != kind
            if numpy_boolean or narrows or (not is_number(own) and types.float64 not in number_types(kind)):
                cure = "Write 0.0 for 0, or use float()"
                self.code.refuse(f"it keeps {describe(own)} in one place with {describe(kind)}. {cure}")

    def _require_whole(self, counts: list[Any]) -> None:
        for kind in map(self.code.type, counts):
            if not isinstance(kind, types.Integer | types.NoneType):
                self.code.refuse(f"it counts with {describe(kind)}. Use int(), or declare the field integer=True")

    def _origin(self, *values: Any) -> NumberOrigin:
        return self.arithmetic.origins.of_result(*values)

    def _is_harmless(self, function: Any) -> bool:
        named = package_of(function) in ("builtins", "numba") and getattr(function, "__name__", "") in _AS_THEY_ARE
        return named or isinstance(self.code.type(self.code.statement.target), types.UnicodeType)

    def _helper(self, call: Any, dispatcher: Any) -> None:
        function = dispatcher.py_func
        has_our_options = dispatcher.targetoptions.get("error_model") == OPTIONS["error_model"]
        if KERNEL_MARK in function.__globals__ and not has_our_options:
            self.code.refuse(f"it passes its inner function {function.__name__} around")
        if any(function.__code__ is product.__code__ for product in _PRODUCTS):
            arrays = function.__code__.co_argcount - len(function.__defaults__ or ())
            if (call.kws and "scale" not in dict(call.kws)) or len(call.args) < arrays:
                self._unsupported(call)
            out, *factors = call.args[:arrays]
            self.arithmetic.require_writable(self.code.type(out))
            call.args = [out, *(self._unaliased(out, factor) for factor in factors), *call.args[arrays:]]

    def _unaliased(self, target: Any, value: Any) -> Any:
        fields = {self._field(target), self._field(value)}
        return value if len(fields - {None}) == 2 else self.code.call(unaliased, target, value)

    def _field(self, array: Any) -> str | None:
        """The field that an array is, or is part of, if that is plain to see."""
        source = self.code.definition(array)
        if operation(source) not in ("getattr", "getitem", "static_getitem"):
            return None
        return source.attr if isinstance(self.code.type(source.value), SelfType) else self._field(source.value)

    def _method(self, call: Any, owner: Any) -> None:
        source = self.code.definition(call.func)
        if isinstance(owner, SelfType):
            return
        if operation(source) != "getattr" or call.vararg:
            self._unsupported(call)
        name = source.attr
        if isinstance(owner, types.List) and name == "append":
            self.merge(owner.dtype, call.args)
        elif isinstance(owner, types.List) and name in ("pop", "copy", "reverse", "clear"):
            pass
        elif not is_array(owner):
            self._unsupported(call)
        elif name == "fill":
            self.arithmetic.require_writable(owner)
            self.store(owner.dtype, call.args[0])
        elif name == "sort" and not call.args and not call.kws:
            self.arithmetic.require_writable(owner)
        elif name == "astype":
            self.store(self.code.type(self.code.statement.target).dtype, source.value)
        elif name in ("reshape", "flatten") or (name == "item" and not call.args):
            pass
        elif name != "sort" and getattr(np, name, None) in ARRAY_FUNCTIONS:
            self._array_function(call, getattr(np, name), [source.value, *call.args])
        else:
            self._unsupported(call)

    def _array_function(self, call: Any, function: Any, arguments: list[Any]) -> None:
        code = self.code
        keywords = {"axis"} if function in (np.sum, np.concatenate, np.stack) else {"dtype"}
        if not 0 < len(arguments) <= ARRAY_FUNCTIONS[function] or not dict(call.kws).keys() <= keywords:
            self._unsupported(call)
        kinds = code.types_of(arguments)
        numbers = number_types(*kinds)
        made = number_types(code.type(code.statement.target))
        truncates = types.float64 in numbers and not made <= {types.float64, types.boolean, types.complex128}
        if (
            (function not in _OF_ANY_TYPE and not numbers | made <= PLAIN)
            or (function not in _OF_INTEGERS_TOO and number_types(kinds[0]) != {types.float64})
            or (function not in _COUNTING and truncates)
            or (function in (np.array, np.asarray) and not made <= PLAIN | numbers)
            or (function is np.ravel and getattr(kinds[0], "layout", "") != "C")  # numba's would be a copy
            or (function in (np.where, np.clip) and len(arguments) != 3)
            or (function in (np.arange, np.linspace, np.clip) and types.boolean in numbers)
        ):
            self._unsupported(call)
        if function is np.clip:
            code.statement.value = code.call(guards.clip, *arguments)
        elif function is np.round:
            self._require_whole(arguments[1:])
        elif function is np.linalg.norm:
            code.statement.value = code.call(guards.norm, *arguments)
        elif function is np.cross:
            for argument in arguments:
                code.call(guards.has_three_elements, argument)
        elif function is np.median:
            code.call(guards.without_nan, code.call(np.asarray, arguments[0]))

    def _ufunc(self, call: Any, function: Any) -> None:
        self.arithmetic.elementwise(function, call.args)
        if len(call.args) > function.nin:
            *inputs, out = call.args
            for operand in inputs:
                self.arithmetic.write_into(out, operand)
            call.args = [*(self._unaliased(out, operand) for operand in inputs), out]

    def _builtin(self, call: Any, function: Any) -> None:
        code = self.code
        kinds = code.types_of(call.args)
        plain = bool(kinds) and set(kinds) <= PLAIN
        only = kinds[0] if len(kinds) == 1 else None
        if function in (abs, divmod) or (function is pow and len(kinds) == 2):
            self.arithmetic.operator(operator.pow if function is pow else function, call.args)
        elif function in (min, max) and plain:
            self.merge(code.type(code.statement.target), call.args)
            choose = guards.smaller if function is min else guards.larger
            code.statement.value = reduce(lambda a, b: code.call(choose, a, b), call.args)
        elif function in (min, max, sum, any, all) and _is_row(only):
            self._over_row(function, call.args[0])
        elif function in TO_INTEGER and is_number(only):
            self._to_integer(call, function, only)
        elif function is round and kinds == _ROUNDED and self._origin(call.args[0]) is NumberOrigin.NUMPY:
            code.statement.value = code.call(np.round, *call.args)
        elif function in (*MATH, *TOTAL_MATH) and plain:
            call.args = [code.as_float(argument) for argument in call.args]
            if function in MATH:
                code.call(guards.in_domain, code.statement.target, *call.args, after=True)
        elif not (
            (function in (float, np.float64) and isinstance(only, types.Integer | types.Float | types.Boolean))
            or (function is complex and plain)
            or (function is list and only is not None)
        ):
            self._unsupported(call)

    def _to_integer(self, call: Any, function: Any, kind: Any) -> None:
        code = self.code
        (value,) = call.args
        if isinstance(kind, types.Float):
            code.call(guards.fits_integer, value)
        elif kind == types.int64 and function is not math.trunc:  # numba would round it as a float
            code.statement.value = code.call(np.int64, value)
        elif function not in (int, np.int64) or kind in (types.uint64, types.complex128):
            self._unsupported(call)

    def _over_row(self, function: Any, row: Any) -> None:
        code = self.code
        if function in (min, max):
            if isinstance(code.type(row), types.Tuple):
                self._unsupported(code.statement.value)
            code.statement.value = code.call(guards.smallest if function is min else guards.largest, row)
        elif function is sum and number_types(code.type(row)) == {types.int64}:
            code.statement.value = code.call(guards.integer_sum, row)

    def _unsupported(self, call: Any) -> None:
        name = callee_name(self.code, call)
        if name in ("mark_try_block", "exception_check"):
            self.code.refuse("it catches exceptions")
        if isinstance(getattr(callee(self.code, call), "__self__", None), random.Random | np.random.RandomState):
            self.code.refuse(UNSEEDED)
        given = ", ".join(map(describe, self.code.types_of(call.args)))
        self.code.refuse_unknown(f"{name}({given})")


def _is_row(kind: Any) -> bool:
    """Whether a value is a sequence of plain numbers."""
    if isinstance(kind, types.BaseTuple):
        return {types.unliteral(part) for part in parts_of(kind)} <= PLAIN
    return isinstance(kind, types.Array | types.List) and kind.dtype in PLAIN and getattr(kind, "ndim", 1) == 1
