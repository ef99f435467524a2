"""Finds the kernels that must run as Python because Python may change what they would take for constant."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..usercode import closed_over, frozen_fields, is_blockruns, members, reached, stored, used_globals, used_values
from .compiler.fingerprint import Fingerprint
from .compiler.kernel import Kernel
from .schedule import Schedule


def sharing_with_python(
    schedule: Schedule, marks: dict[Kernel, Fingerprint], refused: list[Kernel]
) -> dict[Kernel, str]:
    """Each such kernel with the reason. Those that the compiler has `refused` run as Python already."""
    users = [kernel for kernel in marks if not kernel.is_built_in]
    found = {kernel: reason for kernel in users if (reason := _replaced_method(schedule, kernel, marks[kernel]))}
    readers = {kernel: _named_values(marks[kernel]) for kernel in users if kernel not in (*refused, *found)}
    owners = dict.fromkeys(kernel.owner for kernel in users)
    writers = [reached(getattr(owner, hook), owner) for owner in owners for hook in ("reset", "restore")]
    writers += [marks[kernel].functions for kernel in (*refused, *found)]
    for writer in writers:  # a reader that has to run as Python joins them
        functions = _by_users(writer)
        names = {name for function in functions for name in stored(function.__code__)}
        arrays = [array for function in functions for value in used_values(function) for array in _arrays(value)]
        for kernel, used in readers.items():
            if kernel not in found and (name := _first_shared(used, names, arrays)):
                found[kernel] = f"it uses {name}, which {writer[0].__qualname__} may change as Python"
                writers.append(marks[kernel].functions)
    return found


def _replaced_method(schedule: Schedule, kernel: Kernel, mark: Fingerprint) -> str | None:
    assigned = {name for block in schedule.blocks_of(kernel) for lane in block.objects for name in vars(lane)}
    replaced = assigned.intersection(mark.methods)
    return f"setup replaces its method {min(replaced)}" if replaced else None


def _named_values(mark: Fingerprint) -> list[tuple[str, Any]]:
    """The methods, globals, outer variables and modules' data that a user's kernel reads."""
    used: list[tuple[str, Any]] = list(mark.methods.items())
    for function in _by_users(mark.functions):
        used += used_globals(function).items()
        used += zip(function.__code__.co_freevars, closed_over(function), strict=True)
        modules = (value for value in used_values(function) if isinstance(value, ModuleType))
        used += (item for module in modules for item in members(vars(module), function).items() if _is_data(item[1]))
    return used


def _first_shared(used: list[tuple[str, Any]], names: set[str], arrays: list[np.ndarray]) -> str | None:
    """The name of the first used value that is among these names or overlaps these arrays."""
    for name, value in used:
        if name in names or any(np.may_share_memory(own, other) for own in _arrays(value) for other in arrays):
            return name
    return None


def _by_users(functions: list[FunctionType]) -> list[FunctionType]:
    return [function for function in functions if not is_blockruns(function)]


def _is_data(value: object) -> bool:
    return not callable(value) and not isinstance(value, ModuleType)


def _arrays(value: object) -> Iterator[np.ndarray]:
    """The arrays that a value is or holds, and that can be written."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        yield value
    else:
        for item in value if isinstance(value, tuple) else frozen_fields(value).values():
            yield from _arrays(item)
