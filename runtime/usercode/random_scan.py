"""Finds, without running them, whether block classes may draw random numbers, and which generators they hold."""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterable
from types import BuiltinMethodType, CodeType, FunctionType, GetSetDescriptorType, MethodType, ModuleType, NoneType
from typing import Any

from .authorship import is_blockruns, is_users, package_of
from .code_scan import all_code, mentioned, used_values

MOST_ITEMS = 1000  # a longer container holds data, and is not searched for generators
_NEVER_DRAW = {"math", "cmath", "time", "numpy", "numpy.linalg"}
# Names by which code can get at a generator that is in none of its globals.
_HIDDEN_ROUTES = {"random", "matlib", "__import__", "eval", "exec", "getattr", "globals"}
_ATOMS = (NoneType, bool, int, float, complex, str, bytes, range, slice, GetSetDescriptorType)


class ReachableValues:
    """All the `values` that some classes can reach through users' modules, classes, functions and objects.

    `may_draw` is False only if none of them can lead to a generator. Whatever the search cannot see into might.
    """

    def __init__(self, classes: Iterable[type]) -> None:
        self.values: list[Any] = list(classes)
        self.may_draw = False
        bases = (base for cls in self.values for base in cls.__mro__ if package_of(base) not in sys.stdlib_module_names)
        self._block_modules = {base.__module__ for base in bases if not is_blockruns(base)}
        seen = set(map(id, self.values))
        for value in self.values:  # grows as it goes
            inside = self._inside(value)
            self.may_draw = self.may_draw or _may_draw(value, searched=inside is not None)
            for inner in inside or ():
                if id(inner) not in seen:
                    seen.add(id(inner))
                    self.values.append(inner)

    def _inside(self, value: Any) -> list[Any] | None:
        """The values that a value holds or uses, or None if it is not searched."""
        kind = type(value)
        if kind in (staticmethod, classmethod, property):
            return [value.fget if kind is property else value.__func__]
        if kind in (list, tuple, dict) and len(value) <= MOST_ITEMS:
            return list(value.values() if kind is dict else value)
        if kind in (MethodType, BuiltinMethodType):
            return [value.__self__]
        module = _module_of(value)
        if module not in self._block_modules and not is_users(module):
            return None
        if kind is ModuleType:
            return [member for name, member in vars(value).items() if not name.startswith("__")]
        if kind is FunctionType:
            return list(used_values(value))
        if issubclass(kind, type):
            return [*vars(value).values(), *value.__bases__]
        return [kind, *getattr(value, "__dict__", {}).values()]


def _may_draw(value: Any, searched: bool) -> bool:
    """Whether a value may lead to a draw, other than through what is inside it."""
    if searched:
        return type(value) is FunctionType and _has_hidden_route(value.__code__)
    module = _module_of(value)
    return not (type(value) in _ATOMS or value is object or module in _NEVER_DRAW or is_blockruns(module))


def _module_of(value: Any) -> str:
    if type(value) is ModuleType:
        return value.__name__
    return str(getattr(value, "__module__", "")) if callable(value) else type(value).__module__


def _has_hidden_route(code: CodeType) -> bool:
    opcodes = {opcode for part in all_code(code) for opcode in part.co_code[::2]}  # each instruction takes two bytes
    return dis.opmap["IMPORT_NAME"] in opcodes or not _HIDDEN_ROUTES.isdisjoint(mentioned(code))
