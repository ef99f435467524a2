"""Builds the compiled tick: each kernel from the cache or from numba, then all of them linked and optimised as one."""

from __future__ import annotations

import ctypes
import json
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from ..errors import Fault, GraphError, Invalid, Problem, raised
from ..files import cache as disk
from ..integration import adapt
from . import calling, optimise
from .builtin import BUILT_IN, emit_builtin
from .deferred import ADAPT, Deferred
from .emit import Code, Extent, emit_tick
from .fingerprint import fingerprint
from .kernel import Kernel
from .schedule import Schedule
from .sharing import sharing_with_python

# Called with what is being compiled, how many parts are done, and how many there are.
Report = Callable[[str, int, int], None]

MOST_LOADED = 64


class _Compiled(NamedTuple):
    """A kernel's code, or else the reason it has none. `lasting` code may be used by another process."""

    symbol: str
    text: str
    reason: str
    lasting: bool


class NativeTick(NamedTuple):
    """Its functions are those of emit.py, for one memory. They last as long as it does."""

    run: Callable[[], int]
    step: Callable[[], int]
    keeps: tuple[object, ...]  # the machine code, and what else the functions point to
    in_python: dict[Kernel, str]


_kernels: dict[str, _Compiled] = {}
_engines: dict[str, Any] = {}


def build_tick(schedule: Schedule, address: int, report: Report, defer: bool) -> NativeTick:
    """With `defer`, the tick may pause, the first time that a plant needs error control, while that is compiled."""
    kernels = list(dict.fromkeys(step.kernel for step in schedule.steps))
    compiled: dict[Kernel, _Compiled] = {}
    for done, kernel in enumerate(kernels):
        name = kernel.owner.__name__ if kernel.owner else "the scheduler"
        with _blaming(schedule, kernel):
            compiled[kernel] = _kernel_code(kernel, partial(report, name, done, len(kernels) + 1))
    in_python = [kernel for kernel, code in compiled.items() if not code.text]
    for kernel, reason in sharing_with_python(schedule, in_python).items():
        compiled[kernel] = _Compiled("python", "", reason, True)
    native = {kernel: code for kernel, code in compiled.items() if code.text}
    layout = schedule.memory
    taped = [[slot.taped for slot in kernel.slots] for kernel in kernels]
    number = {kernel: index for index, kernel in enumerate(kernels)}
    steps = [(number[step.kernel], *step[1:]) for step in schedule.steps]
    extent = Extent(layout.constants.stop, layout.rows, layout.width)
    key = disk.digest(_toolchain(), [code.symbol for code in compiled.values()], taped, steps, extent)

    if key not in _engines:
        linked = disk.read(key)
        if linked is None:
            report("the tick", len(kernels), len(kernels) + 1)
            codes = {kernel: Code(code.symbol, code.text.count("\n  ")) for kernel, code in native.items()}
            tick = emit_tick(schedule.steps, codes, extent)
            linked = _link(tick, {code.symbol: code.text for code in native.values()})
            if all(code.lasting for code in compiled.values()):
                disk.write(key, linked)
        if len(_engines) >= MOST_LOADED:
            del _engines[next(iter(_engines))]
        _engines[key] = _load(linked)
    engine = _engines[key]
    if not defer and any(ADAPT in code.text for code in native.values()):
        _adapt.load()
    run = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)(engine.get_function_address("tick"))
    step = calling.define(b"one_tick", engine.get_function_address("one_tick"))
    functions = partial(run, address), calling.bind(step, address)
    return NativeTick(
        *functions, (engine, step), {kernel: code.reason for kernel, code in compiled.items() if not code.text}
    )


def _build_adapt() -> Any:
    key = disk.digest(_toolchain(), fingerprint(adapt).digest)
    linked = disk.read(key)
    if linked is None:
        from .compiler import compile_adapt

        linked = _link(compile_adapt(ADAPT), {})
        disk.write(key, linked)
    return _load(linked)


_adapt = Deferred(ADAPT, _build_adapt)


@contextmanager
def _blaming(schedule: Schedule, kernel: Kernel) -> Iterator[None]:
    """Name the block whose kernel was refused, or on which the compiler itself failed."""
    try:
        yield
    except Exception as error:
        blocks = schedule.blocks_of(kernel)
        if isinstance(error, Invalid):
            raise GraphError(Problem(block.where, f"{block.name}: {error}.") for block in blocks) from error
        subject = f"{blocks[0].where}: {blocks[0].name}" if blocks else "the scheduler"
        cure = "Check that numba is installed whole, or run with --no-compile."
        raise Fault(f"{subject}: the compiler failed: {raised(error, None).rstrip('.')}. {cure}") from error


def _kernel_code(kernel: Kernel, announce: Callable[[], None]) -> _Compiled:
    if kernel.function in BUILT_IN:
        symbol = f"builtin_{disk.digest(kernel.function.__name__, kernel.slots)}"
        return _Compiled(symbol, emit_builtin(kernel, symbol), "", True)
    mark = fingerprint(kernel.function, kernel.owner)
    slots = [slot._replace(taped=False) for slot in kernel.slots]
    key = disk.digest(_toolchain(), mark.digest, slots, kernel.is_built_in)
    if key not in _kernels and (stored := disk.read(key)):
        _kernels[key] = _Compiled(*json.loads(stored))
    if key in _kernels:
        return _kernels[key]
    announce()
    from .compiler import NotCompilable, compile_kernel

    symbol = f"kernel_{key if mark.exact else uuid.uuid4().hex}"
    try:
        text = compile_kernel(kernel, symbol)
        code = _Compiled(symbol, text, "", mark.exact and "numba.dynamic.globals" not in text)
    except NotCompilable as error:
        if kernel.is_built_in:
            raise
        code = _kernels[key] = _Compiled(f"python_{key}", "", str(error), mark.exact)
    if code.lasting:
        _kernels[key] = code
        disk.write(key, json.dumps(code).encode())
    return code


@cache
def _toolchain() -> str:
    """All that shapes compiled code, besides the blocks: this engine, the compilers and the processor."""
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    versions = [sys.version, *map(version, ("numba", "llvmlite", "numpy"))]
    return disk.digest(sources, versions, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


def _link(tick: str, kernels: dict[str, str]) -> bytes:
    """The names of the outside functions that the tick calls, a newline, and its machine code."""
    machine = optimise.host_machine()
    context = llvm.create_context()
    module = llvm.parse_assembly(tick, context)
    module.triple = machine.triple
    module.data_layout = str(machine.target_data)
    for symbol, text in kernels.items():
        module.link_in(llvm.parse_assembly(text, context))
        module.get_function(symbol).linkage = "internal"
    optimise.fully(module)
    outside = [value.name for value in [*module.functions, *module.global_variables] if value.is_declaration]
    return (
        " ".join(name for name in outside if not name.startswith("llvm.")).encode()
        + b"\n"
        + machine.emit_object(module)
    )


def _load(linked: bytes) -> Any:
    outside, _, code = linked.partition(b"\n")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), optimise.host_machine())
    calling.export_symbols()
    # Most ticks call only the C library, and start sooner without numba. On Windows numba supplies that library too.
    if sys.platform == "win32" or not all(map(llvm.address_of_symbol, outside.decode().split())):
        from .compiler import load_runtime

        load_runtime()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
