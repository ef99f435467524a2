"""Corrects the results that numba gives another type than Python does."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numba.core import ir, types

from . import strict_guards as guards
from .assignment import unaliased
from .editor import HELD, Editor, is_array, is_number, number_types, operation
from .self_type import SelfType
from .strict_arithmetic import PLAIN
from .strict_origins import NumberOrigin, Origins, callee, callee_name

_SMOOTH = (operator.add, operator.sub, operator.mul, operator.truediv)
_WIDE = {float: np.float64, int: np.int64}
_VIEWS = ("T", "transpose", "reshape", "ravel", "flip", "asarray", "ascontiguousarray", "diag")


class Retyping:
    """Converts operands or results, statement by statement, so that each has Python's type."""

    def __init__(self, code: Editor) -> None:
        self.code = code
        self.origins = Origins(code)

    def correct(self, statement: Any) -> None:
        code = self.code
        if not isinstance(statement, ir.Assign) or statement.target.name.startswith(HELD):
            return
        value: Any = statement.value
        kind = code.type(statement.target)
        if operation(value) == "binop" and value.fn is operator.pow and kind == types.int64:
            if self._gives_a_fraction(statement):
                value.lhs = code.call(float, value.lhs)
        elif operation(value) == "call" and is_number(kind) and kind not in PLAIN:
            if wide := _WIDE.get(callee(code, value)):  # numba's float() and int() keep their argument's width
                value.args = [code.call(wide, *value.args)]
        elif is_array(kind) and kind.mutable and self._views_read_only(value):
            statement.value = code.call(guards.read_only, code.hold(value))

    def _gives_a_fraction(self, power: Any) -> bool:
        """Whether a power of Python's integers has a negative exponent, or may have and is only used as a float."""
        code = self.code
        exponent = power.value.rhs
        if self.origins.of_result(power.value.lhs, exponent) is not NumberOrigin.PYTHON:
            return False
        if (constant := code.literal(exponent)) is not None:
            return constant < 0
        source = code.definition(exponent)
        negated = operation(source) == "unary" and source.fn is operator.neg
        return negated or self._becomes_float(power)

    def _becomes_float(self, assignment: Any) -> bool:
        """Whether an integer is only ever multiplied and then used as a float, so that it may as well be one."""
        code = self.code
        for use in code.statements():
            if use is assignment or assignment.target.name not in (each.name for each in use.list_vars()):
                continue
            if isinstance(use, ir.SetAttr) and isinstance(owner := code.type(use.target), SelfType):
                harmless = not owner.slots[use.attr].integer
            elif not isinstance(use, ir.Assign):
                harmless = False
            elif operation(use.value) in ("binop", "inplace_binop"):
                function = use.value.fn if use.value.op == "binop" else use.value.immutable_fn  # pyright: ignore[reportAttributeAccessIssue]
                is_float = number_types(code.type(use.target)) == {types.float64}
                scales = function is operator.mul and code.type(use.target) == types.int64
                harmless = (is_float and function in _SMOOTH) or (scales and self._becomes_float(use))
            else:
                passed_on = operation(use.value) == "call" and callee(code, use.value) is unaliased
                harmless = passed_on and self._becomes_float(use)
            if not harmless:
                return False
        return True

    def _views_read_only(self, value: Any) -> bool:
        """Whether a value is a view of an array that may not be written, which numba forgets for some views."""
        code = self.code
        if operation(value) == "call":
            name = callee_name(code, value)
            viewed: Any = getattr(code.type(value.func), "this", None) or next(map(code.type, value.args), None)
        elif operation(value) == "getattr":
            name = value.attr
            viewed = code.type(value.value)
        else:
            return False
        return name in _VIEWS and is_array(viewed) and not viewed.mutable
