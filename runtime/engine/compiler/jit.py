"""Compiles one kernel to LLVM's intermediate form with numba. Only a cache miss imports this."""

from __future__ import annotations

import re
import traceback
import warnings
from types import CellType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import errors
from numba.core.registry import cpu_target

from ... import foreign, linalg
from ...integration import adapt, adapt_block
from ...system import without_collector
from ...usercode import closed_over, frozen_fields, is_blockruns, is_own, members, used_globals
from .. import optimise
from ..fingerprint import array_digest, fingerprint, is_standard
from ..kernel import Kernel
from . import adaptive as numba_adaptive
from . import foreign_call, product_call  # noqa: F401, these register overloads
from .ir import UNSEEDED, NotCompilable
from .overlap import OURS
from .product import specialise
from .self_type import OPTIONS, SelfType
from .strict import StrictCompiler

# Their Python bodies are not to be compiled.
OVERLOADED = (foreign.call, foreign.array_at, linalg._product, adapt_block)

# What numba raises for code that it has no types or no translation for. Anything else is a failure of the compiler.
UNSUPPORTED = (
    errors.TypingError,
    errors.UnsupportedError,
    errors.UnsupportedBytecodeError,
    errors.ConstantInferenceError,
    errors.NotDefinedError,
)
# These trip over code that they should refuse: `+=` on an input, and some uses of an outer function's variables.
_CARELESS = ("numba.core.typing.npydecl", "numba.core.inline_closurecall", "numba.core.interpreter")

# numba's lines that only say in which of the calls the failure lies.
_PREAMBLES = ("Failed in", "- Resolution failure")

_dispatchers: dict[str, Any] = {}
_arrays: dict[str, np.ndarray] = {}  # compiled code points into a large one, so they are kept


def load_runtime() -> None:
    """Make numba's allocator and maths helpers known to the linker."""
    cpu_target.target_context.refresh()  # pyright: ignore[reportAttributeAccessIssue]


def compile_kernel(kernel: Kernel, symbol: str) -> str:
    """A module whose one public function is `symbol`: (result, exception, a pointer per slot) -> status."""
    made: dict[FunctionType, Any] = {}
    callable_methods = {name: _jitted(method, made) for name, method in kernel.methods().items()}
    signature = (SelfType(kernel, callable_methods, symbol),)
    dispatcher = _jitted(kernel.function, made)
    try:
        with warnings.catch_warnings(action="ignore"), without_collector():
            dispatcher.compile(signature)
    except Exception as error:
        if not _is_unsupported(error):
            raise
        raise NotCompilable(_reason(error)) from error
    compiled = dispatcher.overloads[signature]
    if compiled.signature.return_type != numba.types.none:
        raise NotCompilable("it returns a value")
    # numba marks the loops it has unrolled in its own functions. They can go further once their sizes are constants.
    module = llvm.parse_assembly(re.sub(r", !llvm\.loop !\d+", "", dispatcher.inspect_llvm(signature)))
    module.get_function(compiled.fndesc.mangled_name).name = symbol
    _hide(module.functions, symbol)
    optimise.simplify(module)
    # What unpacks an exception's arguments is for Python to call, and a tick never does.
    running = (each for each in module.functions if not each.name.startswith("__excinfo_unwrap"))
    if any(re.search(r"load ptr, ptr @\S*NumbaEnv", str(each)) for each in running):
        raise NotCompilable("it needs the Python interpreter, as print does")
    if any("_random_state" in each.name for each in module.functions):  # the run's seed reaches only Python's draws
        raise NotCompilable(UNSEEDED)
    _hide(module.global_variables, symbol)  # only now, or LLVM would have found that nothing sets NumbaEnv
    return specialise(str(module))


def compile_adapt(symbol: str) -> str:
    """A module whose one public function, `symbol`, is the integrator's `adapt`."""
    dispatcher = _jitted(adapt, {})
    signature = numba_adaptive.SIGNATURE
    with without_collector():
        dispatcher.compile(signature)
    module = llvm.parse_assembly(numba_adaptive.set_apart(dispatcher.inspect_llvm(signature.args)))
    module.get_function(dispatcher.overloads[signature.args].fndesc.mangled_name).name = symbol
    _hide([*module.functions, *module.global_variables], symbol)
    return str(module)


def _is_unsupported(error: Exception) -> bool:
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    return isinstance(error, UNSUPPORTED) or not modules.isdisjoint(_CARELESS)


def _hide(values: Any, symbol: str) -> None:
    """numba's names are unique only within a process, and cached kernels come from many."""
    for value in values:
        if not value.is_declaration and value.name != symbol and not value.name.startswith("llvm."):
            value.linkage = "internal"


def _jitted(function: FunctionType, made: dict[FunctionType, Any]) -> Any:
    """A copy of a plain function, to compile. It sees only what its fingerprint describes, as that stands now.

    `made` holds the copies for this kernel. Those with an exact fingerprint serve other kernels too.
    """
    if function in made:
        return made[function]
    mark = fingerprint(function)
    if mark.digest in _dispatchers:
        return _dispatchers[mark.digest]
    modules: dict[ModuleType, ModuleType] = {}

    def swap(value: Any) -> Any:
        inner = getattr(value, "py_func", value)
        if isinstance(inner, FunctionType) and is_own(inner, function) and inner not in OVERLOADED:
            return _jitted(inner, made)
        if type(value) is np.ndarray:
            return _arrays.setdefault(array_digest(value), value.copy())
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(swap, value))
        if fields := frozen_fields(value):  # as a module, it has attributes and no operators
            record = ModuleType(type(value).__name__)
            vars(record).update({name: swap(item) for name, item in fields.items()})
            return record
        if not isinstance(value, ModuleType) or is_standard(value):
            return value
        if value not in modules:
            modules[value] = ModuleType(value.__name__)
            vars(modules[value]).update({name: swap(item) for name, item in members(vars(value), function).items()})
        return modules[value]

    cells = tuple(CellType() for _ in function.__closure__ or ())
    namespace = {"__name__": function.__module__, "__builtins__": function.__builtins__, OURS: True}
    twin = FunctionType(function.__code__, namespace, function.__name__, swap(function.__defaults__), cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    options = OPTIONS if is_blockruns(function) else OPTIONS | {"pipeline_class": StrictCompiler}
    if function.__module__ in numba_adaptive.NOT_INLINED:
        options = options | {"forceinline": False}
    dispatcher = made[function] = numba.njit(**options)(twin)
    namespace.update({name: swap(value) for name, value in used_globals(function).items()})
    for cell, value in zip(cells, closed_over(function), strict=True):
        cell.cell_contents = swap(value)
    if mark.exact:
        _dispatchers[mark.digest] = dispatcher
    return dispatcher


def _reason(error: Exception) -> str:
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    reason = next((line for line in lines if line and not line.startswith(_PREAMBLES)), type(error).__name__)
    if attribute := re.match(r"Unknown attribute '(\w+)' of type self_", reason):
        reason = f"self.{attribute[1]} is not a number or an array"
    elif attribute := re.match(r"Cannot resolve setattr: \(self_\w+\)\.(\w+)", reason):
        reason = f"it assigns self.{attribute[1]}, which is not a State or an Output"
    elif attribute := re.match(r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'", reason):
        reason = f"numba cannot compile {attribute[2]}.{attribute[1]}"
    elif name := re.match(r"Untyped global name '(\w+)'", reason):
        reason = f"numba cannot compile {name[1]}"
    elif name := re.match(r"No implementation of function Function\(<(?:built-in )?function (\w+)", reason):
        reason = f"numba cannot compile {name[1]}() for these arguments"
    elif "yield in a closure" in reason:
        reason = "it has a generator expression. A list comprehension compiles"
    places = re.findall(r'File "(?:.*[/\\])?(.+?)", line (\d+)', str(error))
    return reason[:160].rstrip(":") + (f" ({places[0][0]}, line {places[0][1]})" if places else "")
