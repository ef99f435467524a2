"""Lets a user write matrices as NumPy takes them: as lists, and with whole numbers among the floats."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numba.core import types

from .editor import Editor, is_array, number_types, operation
from .self_type import compiled_form

_TAKE_ARRAYS = (np.diag, np.cross, np.dot, np.outer, np.linalg.norm, np.linalg.solve, np.linalg.inv)


def convert_operands(code: Editor, expression: Any, function: Any) -> None:
    """Before there are types, make the conversions that NumPy would. `function` is what the expression calls."""
    if operation(expression) == "binop" and expression.fn is operator.matmul:
        left = expression.lhs
        right = expression.rhs
        expression.lhs = code.call(promoted, left, right)
        expression.rhs = code.call(promoted, right, left)
    elif any(function is each for each in _TAKE_ARRAYS):
        expression.args = [_as_array(code, each) if _items(code, each) else each for each in expression.args]
    elif function is np.array and len(expression.args) == 1 and not expression.kws:
        expression.args = [_rows(code, expression.args[0])]


def _items(code: Editor, variable: Any) -> list[Any]:
    """The items of a list that is written out in the call itself, so that nothing can have changed it."""
    source: Any = code.definition(variable) if variable.is_temp else None
    written_here = operation(source) == "build_list" and code.function._definitions[variable.name] == [source]
    return source.items if written_here else []


def _as_array(code: Editor, variable: Any) -> Any:
    return code.call(np.array, _rows(code, variable))


def _rows(code: Editor, variable: Any) -> Any:
    """A list of lists becomes a tuple of them, which may hold a row of integers beside one of floats."""
    rows = _items(code, variable)
    if rows and all(_items(code, row) for row in rows):
        code.definition(variable).op = "build_tuple"
    return variable


def promoted(factor: Any, other: Any) -> Any:
    """A factor of a matrix product, as floats if the other is."""


@compiled_form(promoted)
def _promoted_by_type(factor: Any, other: Any) -> Any:
    if is_array(factor) and factor.dtype == types.int64 and number_types(other) == {types.float64}:
        return lambda factor, other: factor.astype(np.float64)
    return lambda factor, other: factor
