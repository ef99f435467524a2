"""Builds the compiled tick: each kernel from the cache or from numba, then all of them linked and optimised as one."""

from __future__ import annotations

import ctypes
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from ..authoring import Equations
from ..errors import Fault, GraphError, Invalid, Problem, describe_exception
from ..files import cache as disk
from ..integration import adapt
from ..usercode import has_users_code
from . import cpython_call, llvm_kernels, routines
from .compiler import optimise
from .compiler.cache import KernelCode, kernel_code, source_digest, toolchain
from .compiler.deferred import ADAPT, DeferredAdapt
from .compiler.fingerprint import Fingerprint, fingerprint
from .compiler.kernel import Kernel
from .emit import MemoryExtent, emit_tick
from .engine_kernels import RENEW
from .maths import own_maths
from .pauses import pauses
from .schedule import Schedule, TickStep
from .sharing import sharing_with_python

# Called with what is being compiled, how many parts are done, and how many there are.
Report = Callable[[str, int, int], None]

MOST_LOADED = 64
_TICK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


class NativeTick(NamedTuple):
    """The two entries of a compiled tick, bound to one memory. They are valid as long as this object lives."""

    run: Callable[[], int]
    step: Callable[[], int]
    keeps: tuple[object, ...]  # the machine code, and what else the functions point to
    in_python: dict[Kernel, str]  # with the reason


class LinkedTick:
    """A tick's machine code, loaded. It serves any memory of its layout."""

    def __init__(self, engine: Any, codes: dict[Kernel, KernelCode]) -> None:
        self.codes = codes
        self._engine = engine
        self._run = _TICK(engine.get_function_address("tick"))
        self._step = engine.get_function_address("one_tick")
        self._adapts = any(ADAPT in code.text for code in codes.values())
        self._in_python = {kernel: code.reason for kernel, code in codes.items() if not code.text}

    def bind(self, address: int, defer: bool) -> NativeTick:
        """The tick for the memory at an address.

        With `defer`, it may pause, the first time that a plant needs error control, while that is compiled.
        """
        if self._adapts and not defer:
            _adapt.load()
        step, definition = cpython_call.as_builtin(self._step, address)
        return NativeTick(partial(self._run, address), step, (self._engine, definition), self._in_python)


class TickLinker:
    """Compiles a schedule. When asked again it looks only at users' kernels, as their code and globals may change.

    `built_in` is the code of blockrun's own kernels, which the linkers of related schedules take from and add to.
    """

    def __init__(self, schedule: Schedule, built_in: dict[Kernel, KernelCode] | None = None) -> None:
        self._schedule = schedule
        self._built_in = {} if built_in is None else built_in
        self._last: LinkedTick | None = None
        kernels = dict.fromkeys(step.kernel for step in schedule.steps)
        self._users = {kernel for kernel in kernels if kernel.owner and has_users_code(kernel.owner)}

    def link(self, report: Report) -> LinkedTick:
        last = self._last
        if last and not self._users:
            return last
        codes = kernel_codes(self._schedule, report, self._built_in | self._settled(last.codes if last else {}))
        # Each plan has formulas of its own, which would pile up.
        self._built_in.update({kernel: code for kernel, code in self._settled(codes).items() if not kernel.routines})
        if not last or codes != last.codes:
            announce = partial(report, "the tick", len(codes), len(codes) + 1)
            engine = tick_engine(self._schedule.steps, codes, _extent(self._schedule), announce)
            last = self._last = LinkedTick(engine, codes)
        return last

    def _settled(self, codes: dict[Kernel, KernelCode]) -> dict[Kernel, KernelCode]:
        return {kernel: code for kernel, code in codes.items() if code.text and kernel not in self._users}


def link_outputs(schedule: Schedule, codes: Mapping[Kernel, KernelCode], count: int) -> LinkedTick:
    """A tick of only the first `count` steps, from the `codes` of the whole one. Its last step ends the loop."""
    steps = [*schedule.steps[:count], schedule.steps[-1]]
    used = {step.kernel: codes[step.kernel] for step in steps}
    return LinkedTick(tick_engine(steps, used, _extent(schedule)._replace(links=()), lambda: None), used)


def _extent(schedule: Schedule) -> MemoryExtent:
    layout = schedule.memory
    return MemoryExtent(layout.constants.stop, layout.rows, layout.width, tuple(schedule.links.values()))


_engines: dict[str, Any] = {}


def kernel_codes(
    schedule: Schedule, report: Report, known: Mapping[Kernel, KernelCode] = {}
) -> dict[Kernel, KernelCode]:
    """The code of each of a schedule's kernels, or why it runs as Python."""
    kernels = dict.fromkeys(step.kernel for step in schedule.steps)
    codes: dict[Kernel, KernelCode] = {}
    marks: dict[Kernel, Fingerprint] = {}
    for done, kernel in enumerate(kernels):
        name = kernel.owner.__name__ if kernel.owner else "the scheduler"
        with _blaming(schedule, kernel):
            if kernel in known:
                codes[kernel] = known[kernel]
            elif kernel.function in llvm_kernels.EMITTERS:
                codes[kernel] = llvm_kernels.kernel_code(kernel)
            elif kernel.function is Equations.output:
                codes[kernel] = routines.with_programs(routines.only_calling(kernel), kernel)
            else:
                marks[kernel] = fingerprint(kernel.function, kernel.owner)
                announce = partial(report, name, done, len(kernels) + 1)
                code = kernel_code(routines.without_programs(kernel), marks[kernel], announce)
                codes[kernel] = routines.with_programs(code, kernel) if kernel.routines else code
    refused = [kernel for kernel, code in codes.items() if not code.text]
    for kernel, reason in sharing_with_python(schedule, marks, refused).items():
        codes[kernel] = KernelCode("python", reason=reason)
    codes |= _systems_in_python(schedule, codes)
    if RENEW in codes and _renews_objects(schedule, codes):
        codes[RENEW] = KernelCode("python")
    return codes


def _systems_in_python(schedule: Schedule, codes: dict[Kernel, KernelCode]) -> dict[Kernel, KernelCode]:
    """A system with a member in Python is integrated there, as that block would be alone."""
    steps = list(zip(schedule.steps, schedule.lanes, strict=True))
    slow = {step.gate: lanes[0][0].name for step, lanes in steps if lanes and not codes[step.kernel].text}
    return {
        step.kernel: KernelCode("python", reason=f"{name} does not compile")
        for step, lanes in steps
        for block, _ in lanes
        if block in schedule.links and (name := slow.get(schedule.links[block]))
    }


def _renews_objects(schedule: Schedule, codes: dict[Kernel, KernelCode]) -> bool:
    """Whether a block that resumes has anything in Python to make again: it runs there, or has a `reset`."""
    steps = list(zip(schedule.steps, schedule.lanes, strict=True))
    in_python = {block for step, lanes in steps if not codes[step.kernel].text for block, _ in lanes}
    renewed = (block for step, lanes in steps if step.kernel == RENEW for block, _ in lanes)
    return any(block in in_python or block.declared.overrides("reset") for block in renewed)


def tick_engine(
    steps: list[TickStep], codes: dict[Kernel, KernelCode], extent: MemoryExtent, announce: Callable[[], None]
) -> Any:
    """The tick's machine code, loaded: from this process, from the disk, or else newly linked."""
    taped = [[slot.taped for slot in kernel.slots] for kernel in codes]
    number = {kernel: index for index, kernel in enumerate(codes)}
    numbered = [(number[step.kernel], *step[1:]) for step in steps]
    key = _key([code.symbol for code in codes.values()], taped, numbered, extent)
    if key in _engines:
        return _engines[key]
    linked = disk.read(key)
    if linked is None:
        announce()
        native = {kernel: code for kernel, code in codes.items() if code.text}
        linked = _link(emit_tick(steps, native, extent), {code.symbol: code.text for code in native.values()})
        if all(code.portable for code in codes.values()):
            disk.write(key, linked)
    if len(_engines) >= MOST_LOADED:
        del _engines[next(iter(_engines))]
    _engines[key] = _load(linked)
    return _engines[key]


def _build_adapt() -> Any:
    key = _key(fingerprint(adapt).digest)
    linked = disk.read(key)
    if linked is None:
        started = time.perf_counter()
        from .compiler.jit import compile_adapt

        linked = _link(compile_adapt(ADAPT), {})
        disk.write(key, linked)
        pauses.seconds += time.perf_counter() - started
    return _load(linked)


_adapt = DeferredAdapt(_build_adapt)


def _key(*parts: object) -> str:
    """The cache key of machine code, which unlike a kernel's depends on the whole engine."""
    return disk.digest(toolchain(), source_digest(Path(__file__).parent), *parts)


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
        cure = "Check that numba is installed whole, or run with `compiled=False`."
        raise Fault(f"{subject}: the compiler failed: {describe_exception(error, None).rstrip('.')}. {cure}") from error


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
    with own_maths(module, context):
        optimise.fully(module)
    outside = [value.name for value in [*module.functions, *module.global_variables] if value.is_declaration]
    names = " ".join(name for name in outside if not name.startswith("llvm."))
    return names.encode() + b"\n" + machine.emit_object(module)


def _load(linked: bytes) -> Any:
    outside, _, code = linked.partition(b"\n")
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), optimise.host_machine())
    cpython_call.export_symbols()
    # Most ticks call only the C library, and start sooner without numba. On Windows numba supplies that library too.
    if sys.platform == "win32" or not all(map(llvm.address_of_symbol, outside.decode().split())):
        from .compiler.jit import load_runtime

        load_runtime()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
