"""Puts the functions of `elementary` in the place of LLVM's and the C library's."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from ..compiler import optimise
from .elementary import FUNCTIONS
from .numbers import REAL, Numbers, suffix, type_of

MOST_INLINED = 48  # calls of one function. More would be slow to compile, so they share its code

_LLVMS = re.compile(rf"(?:llvm\.)?({'|'.join(FUNCTIONS)})(?:\.(?:v(\d+))?f64)?")


@contextmanager
def own_maths(module: Any, context: Any) -> Iterator[None]:
    """Give a module our functions, at each width that it asks for. It is to be optimised inside the `with`.

    The optimiser sees only calls without effects, which it can share, hoist and drop but not evaluate in its own way.
    """
    found = [match for function in module.functions if (match := _LLVMS.fullmatch(function.name))]
    if not found or not _can_fuse():
        yield
        return
    stubs = ir.Module()
    wanted = {}
    for match in found:
        own, index = FUNCTIONS[match[1]]
        width = int(match[2] or 0)
        name = f"blockrun.{own.__name__}.{suffix(width)}"
        wanted[name] = own, width
        module.get_function(match[0]).name = f"own.{match[0]}"
        _write_stub(stubs, f"own.{match[0]}", _declare(stubs, name, own, width), index)
    _link_in(module, stubs, context)
    yield
    bodies = ir.Module()
    text = str(module)
    for name, (own, width) in wanted.items():
        if calls := len(re.findall(rf"call .*@{name}\(", text)):
            function = _declare(bodies, name, own, width)
            function.attributes.add("alwaysinline" if calls <= MOST_INLINED else "noinline")
            _write_body(function, own)
    _link_in(module, bodies, context)
    optimise.inline(module)


def _can_fuse() -> bool:
    """Whether the processor has fused multiply-adds. Without them the C library is the quicker."""
    return platform.machine().lower() in ("aarch64", "arm64") or llvm.get_host_cpu_features().get("fma", False)


def _declare(module: Any, name: str, own: Any, width: int) -> Any:
    if name not in module.globals:
        kind = type_of(REAL, width)
        results = ir.LiteralStructType([kind for each, _ in FUNCTIONS.values() if each is own])
        function = ir.Function(module, ir.FunctionType(results, [kind] * own.__code__.co_argcount), name)
        set.update(function.attributes, ("memory(none)", "nounwind", "willreturn", "nosync", "nofree"))
    return module.globals[name]


def _write_stub(module: Any, name: str, callee: Any, index: int) -> None:
    """A function that gives one of the callee's results."""
    kind = callee.args[0].type
    stub = ir.Function(module, ir.FunctionType(kind, callee.ftype.args), name)
    stub.attributes.add("alwaysinline")
    builder = ir.IRBuilder(stub.append_basic_block())
    builder.ret(builder.extract_value(builder.call(callee, stub.args), index))


def _write_body(function: Any, own: Any) -> None:
    builder = ir.IRBuilder(function.append_basic_block())
    results = function.ftype.return_type(ir.Undefined)
    for index, result in enumerate(own(*(Numbers(builder, argument) for argument in function.args))):
        results = builder.insert_value(results, result.value, index)
    builder.ret(results)


def _link_in(module: Any, addition: Any, context: Any) -> None:
    addition.triple = module.triple
    addition.data_layout = module.data_layout
    module.link_in(llvm.parse_assembly(str(addition), context))
    for function in addition.functions:
        if not function.is_declaration:
            module.get_function(function.name).linkage = "internal"
