"""Hashes all that a function's compiled code depends on: its code, its helpers' and its constants."""

from __future__ import annotations

import hashlib
import sys
from inspect import CO_VARARGS, CO_VARKEYWORDS
from os.path import basename
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ...files import digest
from ...usercode import closed_over, defaults, frozen_fields, is_blockruns, members, methods, reached, used_globals

_LITERALS = (bool, int, float, complex, str, bytes)
_FUNCTIONS = (FunctionType, BuiltinFunctionType, np.ufunc, type(np.sum))


class Fingerprint(NamedTuple):
    """What a function reaches, and a hash of it that is the same wherever the source is saved."""

    digest: str
    exact: bool  # false if it uses an object whose content is not described, such as a C pointer
    functions: list[FunctionType]  # itself, then its helpers
    methods: dict[str, FunctionType]  # those of them that it calls through `self`, by name

    @property
    def location(self) -> str:
        """A hash of the files' names and the line numbers, which a message may quote."""
        codes = (function.__code__ for function in self.functions)
        return digest([(basename(code.co_filename), code.co_firstlineno, code.co_linetable) for code in codes])


def fingerprint(function: FunctionType, owner: type | None = None) -> Fingerprint:
    """The fingerprint of a function, or of a method of the class `owner`."""
    functions = reached(function, owner)
    called = methods(functions, owner)
    describers = [_Describer(each, functions) for each in functions]
    parts = [describer.describe_function() for describer in describers]
    indices = {name: functions.index(method) for name, method in called.items()}
    exact = all(describer.exact for describer in describers)
    return Fingerprint(digest(parts, indices), exact, functions, called)


def is_standard(module: ModuleType) -> bool:
    """Whether a module is one of those whose functions are known by their identity, and never compiled from source."""
    return module.__name__.partition(".")[0] in ("numpy", "math", "cmath", "operator", "builtins", "ctypes")


def array_digest(array: np.ndarray | np.generic) -> str:
    return digest(str(array.dtype), array.shape, hashlib.sha256(array.tobytes()).hexdigest())


class _Describer:
    """Describes one of the `functions` that a kernel reaches. The others stand in it by their index in that list."""

    def __init__(self, function: FunctionType, functions: list[FunctionType]) -> None:
        self.function = function
        self.functions = functions
        self.exact = True
        self._modules: list[ModuleType] = []

    def describe_function(self) -> object:
        function = self.function
        outside = (*used_globals(function).items(), *closed_over(function))
        given = [self._describe(value) for value in defaults(function)]
        keywords = list(function.__kwdefaults__ or ())
        return is_blockruns(function), self._describe(function.__code__), self._describe(outside), keywords, given

    def _describe(self, value: Any) -> object:
        if isinstance(value, CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags & (CO_VARARGS | CO_VARKEYWORDS)
            names = value.co_name, value.co_names, value.co_varnames, value.co_freevars
            return names, arguments, value.co_code, value.co_exceptiontable, self._describe(value.co_consts)
        if isinstance(value, tuple):
            return getattr(value, "_fields", None), [self._describe(item) for item in value]
        if fields := frozen_fields(value):
            return type(value).__name__, self._describe(tuple(fields.items()))
        if isinstance(value, frozenset):
            return sorted(map(repr, value))
        if type(value) is np.ndarray or isinstance(value, np.generic):
            return type(value).__name__, array_digest(value)
        if value is None or value is ... or type(value) in _LITERALS:
            return repr(value)
        if isinstance(value, ModuleType):
            return self._describe_module(value)
        inner = getattr(value, "py_func", value)
        if isinstance(inner, FunctionType) and inner in self.functions:
            return self.functions.index(inner), sorted(getattr(value, "targetoptions", {}).items())
        module = str(getattr(value, "__module__", None) or "")
        is_error = isinstance(value, type) and issubclass(value, BaseException)
        is_number_type = isinstance(value, type) and module in ("builtins", "numpy")
        if is_error or is_number_type or isinstance(value, _FUNCTIONS):
            return module, value.__name__, _version(module)
        self.exact = False
        return type(value).__name__

    def _describe_module(self, module: ModuleType) -> object:
        """A module, with the members that are mentioned. Its version does not vouch for them: anyone can set one."""
        if module in self._modules:
            return self._modules.index(module)
        self._modules.append(module)
        # A module can be handed to a helper, so what any of the functions mentions counts.
        used = {name: value for each in self.functions for name, value in members(vars(module), each).items()}
        if is_standard(module):
            used = {name: value for name, value in used.items() if type(value) in _LITERALS}
        return module.__name__, _version(module.__name__), self._describe(tuple(used.items()))


def _version(module: str) -> str:
    return str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", ""))
