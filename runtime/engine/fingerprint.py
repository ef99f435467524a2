"""A description of all that a function's compiled code depends on: its code, its helpers' and its constants."""

from __future__ import annotations

import hashlib
import sys
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ..reach import reached, used_values
from .cache import digest


class Fingerprint(NamedTuple):
    """`exact` is false if the function uses an object whose content is not described, such as a C pointer."""

    digest: str
    exact: bool


def fingerprint(function: FunctionType, owner: type | None = None) -> Fingerprint:
    opaque: list[object] = []
    functions = reached(function, owner)

    def describe(value: Any) -> object:
        if isinstance(value, CodeType):
            code = value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames, value.co_argcount
            return value.co_qualname, code, describe(value.co_consts)
        if isinstance(value, tuple):
            return getattr(value, "_fields", None), [describe(item) for item in value]
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray | np.generic):
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if value is None or value is ... or isinstance(value, int | float | complex | str | bytes):
            return repr(value)
        if isinstance(value, ModuleType):
            return value.__name__, _version(value.__name__)
        if isinstance(inner := getattr(value, "py_func", value), FunctionType) and inner in functions:
            return functions.index(inner), sorted(getattr(value, "targetoptions", {}).items())
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        if is_error or isinstance(value, FunctionType | BuiltinFunctionType | np.ufunc | type(np.sum)):
            module = getattr(value, "__module__", None) or ""
            return module, value.__name__, _version(module)
        opaque.append(value)
        return type(value).__name__

    parts = [
        describe((each.__code__, each.__defaults__, tuple((each.__kwdefaults__ or {}).items()), *used_values(each)))
        for each in functions
    ]
    return Fingerprint(digest(parts), not opaque)


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
