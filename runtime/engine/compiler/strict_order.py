"""Keeps array arithmetic in Python's order, where numba would put part of it off to make one loop of it all."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.core import ir, types

from ... import foreign
from .editor import Editor, is_array, operation
from .strict_origins import callee


def delayed_arrays(code: Editor) -> set[str]:
    """The temporary arrays that wait while a function is called which may change what they are made from."""
    found: set[str] = set()
    waiting: set[str] = set()
    for statement in code.statements():
        waiting -= {variable.name for variable in statement.list_vars()}
        value = statement.value if isinstance(statement, ir.Assign) else None
        if operation(value) == "call" and _may_write(code, value):
            found |= waiting
        computes = operation(value) in ("binop", "unary", "call")
        if computes and statement.target.is_temp and is_array(code.type(statement.target)):
            waiting.add(statement.target.name)
    return found


def _may_write(code: Editor, call: Any) -> bool:
    function = callee(code, call)
    if isinstance(function, np.ufunc):
        return len(call.args) > function.nin
    return function is foreign.call or not isinstance(code.type(call.func), types.Function)


def evaluate_now(code: Editor, names: set[str], statement: Any) -> None:
    """Have these arrays worked out where they stand."""
    if isinstance(statement, ir.Assign) and statement.target.name in names:
        statement.value = code.hold(statement.value)
