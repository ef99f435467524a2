"""Works out whether each number would be Python's own or NumPy's, were the function not compiled.

numba has one type for both, but they differ: `1 / 0.0` raises where NumPy gives infinity, and NumPy's integers wrap.
Fields and the elements of arrays are NumPy's. Literals and the results of `math` are Python's.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from enum import Flag
from functools import reduce
from typing import Any

import numpy as np
from numba.core import ir, types

from ...usercode import package_of
from .assignment import unaliased
from .editor import Editor, is_array, is_number, operation
from .self_type import SelfType
from .strict_guards import clip


class NumberOrigin(Flag):
    PYTHON = 1
    NUMPY = 2
    EITHER = 3


_GIVE_PYTHON = (int, float, bool, complex, len, range, any, all, operator.not_, operator.contains)


class Origins:
    """The origin of each variable of a function, found by following the assignments until nothing changes."""

    def __init__(self, code: Editor) -> None:
        self._code = code
        self._found: dict[str, NumberOrigin] = defaultdict(lambda: NumberOrigin(0))
        assignments = [statement for statement in code.statements() if isinstance(statement, ir.Assign)]
        known = None
        while known != self._found:
            known = dict(self._found)
            for assignment in assignments:
                self._found[assignment.target.name] |= self._assigned(assignment.target, assignment.value)

    def of_result(self, *operands: Any) -> NumberOrigin:
        """The origin of arithmetic on these. One number of NumPy's is enough to bring in its rules."""
        origins = [self._found[operand.name] for operand in operands]
        python = all(NumberOrigin.PYTHON in origin for origin in origins)
        return self._of_any(operands) & (NumberOrigin.EITHER if python else NumberOrigin.NUMPY)

    def _of_any(self, variables: Any) -> NumberOrigin:
        origins = (self._found[each.name] for each in variables if isinstance(each, ir.Var))
        return reduce(operator.or_, origins, NumberOrigin(0))

    def _assigned(self, target: Any, value: Any) -> NumberOrigin:
        kind = self._code.type(target)
        if is_array(kind) or isinstance(kind, SelfType | types.NumpyFlatType):
            return NumberOrigin.NUMPY
        if isinstance(kind, types.List) or isinstance(value, ir.Arg):
            return NumberOrigin.EITHER if self._code.literal(target) is None else NumberOrigin.PYTHON
        if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
            return _of_constant(value.value)
        if isinstance(value, ir.Var):
            return self._found[value.name]
        match operation(value):
            case "call":
                return self._returned(value)
            case "getattr" if isinstance(owner := self._code.type(value.value), types.Module):
                return _of_constant(getattr(owner.pymod, value.attr))
            case "getattr" if is_array(self._code.type(value.value)):
                return NumberOrigin.PYTHON
            case "getitem" | "static_getitem":
                return self._found[value.value.name]
            case "binop" | "inplace_binop" | "unary" if is_number(kind):
                return NumberOrigin.PYTHON if value.fn in _GIVE_PYTHON else self.of_result(*value.list_vars())
            case "phi":
                return self._of_any(value.incoming_values)
        return self._of_any(value.list_vars())

    def _returned(self, call: Any) -> NumberOrigin:
        kind = self._code.type(call.func)
        if isinstance(kind, types.BoundFunction):
            from_array = is_array(kind.this) and kind.typing_key != "array.item"
            return NumberOrigin.NUMPY if from_array else NumberOrigin.EITHER
        function = callee(self._code, call)
        library = package_of(function)
        if function in _GIVE_PYTHON or library == "math" or (function is round and len(call.args) == 1):
            return NumberOrigin.PYTHON
        if library == "numpy" or isinstance(function, np.ufunc) or function is clip:
            return NumberOrigin.NUMPY
        if function is unaliased:
            return self._of_any(call.args[1:])
        if function in (abs, pow, divmod, round):
            return self.of_result(*call.args)
        return self._of_any(call.args) if function in (min, max, sum, zip) and call.args else NumberOrigin.EITHER


def callee(code: Editor, call: Any) -> Any:
    """The function that a call names, directly or through a module, or else None."""
    kind = code.type(call.func)
    if isinstance(kind, types.ExternalFunctionPointer):  # a ctypes function cannot be looked up: it has no hash
        return None
    source = code.definition(call.func)
    if operation(source) == "getattr" and isinstance(owner := code.type(source.value), types.Module):
        return getattr(owner.pymod, source.attr)
    if isinstance(source, ir.Global | ir.FreeVar):
        return source.value
    return kind.typing_key if isinstance(kind, types.Function) else None


def callee_name(code: Editor, call: Any) -> str:
    """The name of the method or function that a call names, for a message too."""
    source = code.definition(call.func)
    return source.attr if operation(source) == "getattr" else getattr(callee(code, call), "__name__", "a call")


def _of_constant(value: Any) -> NumberOrigin:
    if isinstance(value, tuple):
        return reduce(operator.or_, map(_of_constant, value), NumberOrigin(0))
    return NumberOrigin.NUMPY if isinstance(value, np.ndarray | np.generic) else NumberOrigin.PYTHON
