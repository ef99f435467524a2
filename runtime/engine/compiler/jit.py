"""Compiles one kernel to LLVM's intermediate form with numba. Only a cache miss imports this."""

from __future__ import annotations

import re
import traceback
import warnings
from collections.abc import Callable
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
from . import adaptive, calls, optimise  # noqa: F401, importing `calls` registers its compiled forms
from .assignment import KernelCompiler
from .editor import KERNEL_MARK, UNSEEDED
from .fingerprint import array_digest, fingerprint, is_standard
from .kernel import Kernel, NotCompilable
from .self_type import OPTIONS, SelfType, entry
from .shortcuts import WRITTEN_ARGUMENTS, only_read_after
from .specialise import specialise
from .strict import StrictCompiler

# Their Python bodies are not to be compiled.
OVERLOADED = (
    foreign.call,
    foreign.array_at,
    linalg._product,
    linalg._whiten,
    linalg._solve,
    linalg._sincos,
    adapt_block,
)

# What numba raises for code that it has no types or no translation for. Anything else is a failure of the compiler.
UNSUPPORTED = (
    errors.TypingError,
    errors.UnsupportedError,
    errors.UnsupportedBytecodeError,
    errors.ConstantInferenceError,
    errors.NotDefinedError,
)
# These trip over code that they should refuse: `+=` on an input, and some uses of an outer function's variables.
_RAISE_OTHER_ERRORS = ("numba.core.typing.npydecl", "numba.core.inline_closurecall", "numba.core.interpreter")

# numba's lines that only say in which of the calls the failure lies.
_PREAMBLES = ("Failed in", "- Resolution failure")
_REWORDINGS = {
    r"Unknown attribute '(\w+)' of type self_": r"self.\1 is not a number or an array",
    r"Cannot resolve setattr: \(self_\w+\)\.(\w+)": r"it assigns self.\1, which is not a State or an Output",
    r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'": r"numba cannot compile \2.\1",
    r"Untyped global name '(\w+)'": r"numba cannot compile \1",
    r"No implementation of function Function\(<(?:built-in )?function (\w+)": (
        r"numba cannot compile \1() for these arguments"
    ),
}

_BODY = "kernel_body"

_dispatchers: dict[tuple[str, str], Any] = {}
_arrays: dict[str, np.ndarray] = {}  # compiled code points into a large one, so they are kept


def load_runtime() -> None:
    """Make numba's allocator and maths helpers known to the linker."""
    cpu_target.target_context.refresh()  # pyright: ignore[reportAttributeAccessIssue]


def compile_kernel(kernel: Kernel, methods: dict[str, FunctionType], symbol: str) -> str:
    """A module whose one public function is `symbol`: (result, exception, a pointer per slot) -> status."""
    made: dict[FunctionType, Any] = {}
    callable_methods = {name: _jitted(method, made) for name, method in methods.items()}
    signature = (SelfType(kernel, callable_methods, symbol),)
    dispatcher = _jitted(kernel.function, made)
    try:
        with warnings.catch_warnings(action="ignore"), without_collector():
            dispatcher.compile(signature)
    except Exception as error:
        if not _is_unsupported(error):
            raise
        raise NotCompilable(_reason(error)) from error
    if dispatcher.overloads[signature].signature.return_type != numba.types.none:
        raise NotCompilable("it returns a value")
    module = _module_of(dispatcher, signature, _BODY, _without_loop_marks)
    module.link_in(llvm.parse_assembly(entry(symbol, _BODY, *signature)))
    _hide(module.functions, symbol)
    optimise.tidy(module)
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
    with without_collector():
        dispatcher.compile(adaptive.SIGNATURE)
    module = _module_of(dispatcher, adaptive.SIGNATURE.args, symbol, adaptive.compact)
    optimise.tidy(module)
    _hide(module.global_variables, symbol)
    return str(module)


def _module_of(dispatcher: Any, arguments: Any, symbol: str, edit: Callable[[str], str]) -> Any:
    """The edited module of a compiled function, in which that is named `symbol` and the other functions are hidden."""
    module = llvm.parse_assembly(edit(dispatcher.inspect_llvm(arguments)))
    module.get_function(dispatcher.overloads[arguments].fndesc.mangled_name).name = symbol
    _hide(module.functions, symbol)
    return module


def _without_loop_marks(text: str) -> str:
    """Drop numba's marks on the loops that it has unrolled, which can go further once their sizes are constants."""
    return re.sub(r", !llvm\.loop !\d+", "", text)


def _is_unsupported(error: Exception) -> bool:
    modules = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)}
    return isinstance(error, UNSUPPORTED) or not modules.isdisjoint(_RAISE_OTHER_ERRORS)


def _hide(values: Any, symbol: str) -> None:
    """Make all but `symbol` internal. numba's names are unique only within a process, and kernels come from many."""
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
    key = mark.digest, mark.location
    if key in _dispatchers:
        return _dispatchers[key]
    freeze = _Freezer(function, made)
    cells = tuple(CellType() for _ in function.__closure__ or ())
    namespace = {"__name__": function.__module__, "__builtins__": function.__builtins__, KERNEL_MARK: True}
    copy = FunctionType(function.__code__, namespace, function.__name__, freeze(function.__defaults__), cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    options = OPTIONS | {"pipeline_class": KernelCompiler if is_blockruns(function) else StrictCompiler}
    if function.__module__ in adaptive.NOT_INLINED:
        options["forceinline"] = False
    dispatcher = made[function] = numba.njit(**options)(copy)
    if function in WRITTEN_ARGUMENTS:
        only_read_after(dispatcher, WRITTEN_ARGUMENTS[function])
    namespace.update({name: freeze(value) for name, value in used_globals(function).items()})
    for cell, value in zip(cells, closed_over(function), strict=True):
        cell.cell_contents = freeze(value)
    if mark.exact:
        _dispatchers[key] = dispatcher
    return dispatcher


class _Freezer:
    """Copies a value that a function takes from outside itself, in the form that numba is to see."""

    def __init__(self, function: FunctionType, made: dict[FunctionType, Any]) -> None:
        self.function = function
        self.made = made
        self.modules: dict[ModuleType, ModuleType] = {}

    def __call__(self, value: Any) -> Any:
        inner = getattr(value, "py_func", value)
        if isinstance(inner, FunctionType) and is_own(inner, self.function) and inner not in OVERLOADED:
            return _jitted(inner, self.made)
        if type(value) is np.ndarray:
            return _arrays.setdefault(array_digest(value), value.copy())
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(self, value))
        if fields := frozen_fields(value):  # as a module, it has attributes and no operators
            return self._filled(ModuleType(type(value).__name__), fields)
        if not isinstance(value, ModuleType) or is_standard(value):
            return value
        if value not in self.modules:
            self.modules[value] = ModuleType(value.__name__)
            self._filled(self.modules[value], members(vars(value), self.function))
        return self.modules[value]

    def _filled(self, module: ModuleType, values: dict[str, Any]) -> ModuleType:
        vars(module).update({name: self(value) for name, value in values.items()})
        return module


def _reason(error: Exception) -> str:
    """One line from numba's long message, in a user's terms, with the file and line."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    reason = next((line for line in lines if line and not line.startswith(_PREAMBLES)), type(error).__name__)
    for pattern, wording in _REWORDINGS.items():
        if found := re.match(pattern, reason):
            reason = found.expand(wording)
    if "yield in a closure" in reason:
        reason = "it has a generator expression. A list comprehension compiles"
    locations = re.findall(r'File "(?:.*[/\\])?(.+?)", line (\d+)', str(error))
    return reason[:160].rstrip(":") + (f" ({locations[0][0]}, line {locations[0][1]})" if locations else "")
