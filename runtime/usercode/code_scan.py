"""Finds what a function's code reaches, without running it: the names it mentions and the helpers it calls."""

from __future__ import annotations

import dataclasses
import dis
import sys
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

from .authorship import is_own


@lru_cache(maxsize=4096)
def mentioned(code: CodeType) -> tuple[str, ...]:
    """The global and attribute names in some code, with those of the functions nested in it."""
    return tuple(dict.fromkeys(name for part in all_code(code) for name in part.co_names))


def members(namespace: Mapping[str, Any], function: FunctionType) -> dict[str, Any]:
    """The part of a module's or a class's namespace that a function mentions."""
    if namespace.get("__name__") == "blockrun":  # it imports each name on first use, so its namespace may lack some
        package = sys.modules["blockrun"]
        return {name: getattr(package, name) for name in _attributes(function.__code__) if hasattr(package, name)}
    return {name: namespace[name] for name in mentioned(function.__code__) if name in namespace}


@lru_cache(maxsize=4096)
def _attributes(code: CodeType) -> tuple[str, ...]:
    """The attributes that some code reads from anything but `self`. A field `self.load` is not `blockrun.load`."""
    reads = ((before, step) for before, step in pairwise(_steps(code)) if step.opname in ("LOAD_ATTR", "LOAD_METHOD"))
    # From Python 3.13 one step may load two variables, of which the last is the one that is read from.
    return tuple(step.argval for before, step in reads if before.argrepr.rpartition(" ")[2] != "self")


def all_code(code: CodeType) -> Iterator[CodeType]:
    """Some code, and then that of the functions nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)


def _steps(code: CodeType) -> Iterator[dis.Instruction]:
    return (step for part in all_code(code) for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG")


def frozen_fields(value: object) -> dict[str, Any]:
    """The data of a frozen dataclass, and nothing for any other value, as that may change while a graph runs."""
    if not getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
        return {}
    found = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(cast(Any, value))}
    return {name: item for name, item in found.items() if item is not None and not callable(item)}


def used_globals(function: FunctionType) -> dict[str, Any]:
    """The globals that a function reads. A script's own `y` is not among them just because of `self.y`."""
    namespace = function.__globals__
    return {name: namespace[name] for name in _global_names(function.__code__) if name in namespace}


@lru_cache(maxsize=4096)
def _global_names(code: CodeType) -> tuple[str, ...]:
    return tuple(step.argval for step in _steps(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"))


@lru_cache(maxsize=4096)
def stored(code: CodeType) -> frozenset[str]:
    """The names that some code assigns outside itself: globals, attributes and an outer function's variables."""
    steps = list(dis.get_instructions(code))
    own = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_ATTR")}
    outer = {step.argval for step in steps if step.opname == "STORE_DEREF" and step.argval in code.co_freevars}
    nested = (stored(inner) for inner in code.co_consts if isinstance(inner, CodeType))
    return frozenset().union(own, outer, *nested)


def closed_over(function: FunctionType) -> list[Any]:
    """The values that a function takes from the functions around it."""
    return [cell.cell_contents for cell in function.__closure__ or ()]


def defaults(function: FunctionType) -> list[Any]:
    """The default values of a function's arguments."""
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def methods(callers: list[FunctionType], owner: type | None) -> dict[str, FunctionType]:
    """The plain methods of `owner` among all that a function reaches, by the names that they are called by."""
    held = {name: member for cls in reversed(owner.__mro__ if owner else ()) for name, member in vars(cls).items()}
    found = {name: member for caller in callers for name, member in members(held, caller).items()}
    return {name: member for name, member in found.items() if isinstance(member, FunctionType) and member in callers}


def used_values(function: FunctionType) -> Iterator[Any]:
    """Every value a function takes from outside itself, looking into the modules that are its own."""
    waiting = [*used_globals(function).values(), *closed_over(function), *defaults(function)]
    seen = set[int]()
    while waiting:
        value = waiting.pop(0)
        if isinstance(value, ModuleType) and is_own(value, function) and id(value) not in seen:
            seen.add(id(value))
            waiting += members(vars(value), function).values()
        yield value


def reached(function: FunctionType, owner: type | None = None) -> list[FunctionType]:
    """A function, then its own helpers and the methods of `owner` that it may call."""
    found = [function]
    classes = owner.__mro__ if owner else ()
    for caller in found:
        inherited = [member for cls in classes for member in members(vars(cls), caller).values()]
        for value in [*used_values(caller), *inherited]:
            # A property, a static method and a numba function each wrap a plain one.
            inner = value.fget if isinstance(value, property) else getattr(value, "__dict__", {}).get("__wrapped__")
            for helper in (value, inner):
                if isinstance(helper, FunctionType) and is_own(helper, caller) and helper not in found:
                    found.append(helper)
    return found
