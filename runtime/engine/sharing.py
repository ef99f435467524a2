"""Finds the kernels that must run as Python because Python may change what they would take for constant."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..usercode import closed_over, frozen_fields, is_blockruns, members, reached, stored, used_globals, used_values
from .kernel import Kernel
from .schedule import Schedule

_HOOKS = ("reset", "restore")


def sharing_with_python(schedule: Schedule, in_python: list[Kernel]) -> dict[Kernel, str]:
    """The reason for each, given the kernels that run as Python already."""
    users = [kernel for kernel in dict.fromkeys(step.kernel for step in schedule.steps) if not kernel.is_built_in]
    found = {kernel: reason for kernel in users if (reason := _replaced_method(schedule, kernel))}
    hooks = [Kernel(getattr(kernel.owner, hook), (), kernel.owner) for kernel in users for hook in _HOOKS]
    writers = [*hooks, *in_python, *found]
    for writer in writers:
        functions = _users_functions(writer)
        names = {name for function in functions for name in stored(function.__code__)}
        arrays = [array for function in functions for value in used_values(function) for array in _arrays(value)]
        for kernel in users:
            if kernel not in writers and (name := _shared(kernel, names, arrays)):
                found[kernel] = f"it uses {name}, which {writer.function.__qualname__} may change as Python"
                writers.append(kernel)
    return found


def _replaced_method(schedule: Schedule, kernel: Kernel) -> str | None:
    assigned = {name for block in schedule.blocks_of(kernel) for lane in block.objects for name in vars(lane)}
    replaced = sorted(assigned.intersection(kernel.methods()))
    return f"setup replaces its method {replaced[0]}" if replaced else None


def _shared(kernel: Kernel, names: set[str], arrays: list[np.ndarray]) -> str | None:
    """The name of something that the kernel uses, and that is among these names or arrays."""
    used: list[tuple[str, Any]] = list(kernel.methods().items())
    for function in _users_functions(kernel):
        used += used_globals(function).items()
        used += zip(function.__code__.co_freevars, closed_over(function), strict=True)
        modules = (value for value in used_values(function) if isinstance(value, ModuleType))
        used += (item for module in modules for item in members(vars(module), function).items() if _is_data(item[1]))
    for name, value in used:
        if name in names or any(np.may_share_memory(own, other) for own in _arrays(value) for other in arrays):
            return name
    return None


def _users_functions(kernel: Kernel) -> list[FunctionType]:
    return [function for function in reached(kernel.function, kernel.owner) if not is_blockruns(function)]


def _is_data(value: object) -> bool:
    return not callable(value) and not isinstance(value, ModuleType)


def _arrays(value: object) -> Iterator[np.ndarray]:
    """The arrays that a value is or holds, and that can be written."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        yield value
    else:
        for item in value if isinstance(value, tuple) else frozen_fields(value).values():
            yield from _arrays(item)
