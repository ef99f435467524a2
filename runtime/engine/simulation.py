"""A running graph: its memory and its tick, to step from your own loop."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ..document import Node, check_argument, param_nodes, read_argument
from ..errors import Fault, Invalid, describe_exception
from ..netlist import Instance, OutputRef, Source, signal_of
from ..plan import Plan, look_up, read_seed, revised_plan
from ..usercode import GlobalGenerators, is_blockruns
from .faults import diagnose
from .interpret import Interpreter
from .memory import CALLBACK, NOT_DRAWN, ON_TIME, TICK, TIME, UNTIL, aligned_copy
from .prepared import Prepared, PreparedPlans
from .schedule import Lane, Schedule
from .structure import Change
from .tape import Tape

_Entry = Callable[[], int]  # runs ticks, and gives 0 or else 1 + the index of the step that failed
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)
_CLOSED = "the simulation is closed. Reset it, or start another."


class Snapshot(NamedTuple):
    """All that `Simulation.restore` needs to come back to a tick."""

    params: Change
    memory: np.ndarray
    draws: tuple[int, int, dict[str, Any]]
    held_elsewhere: list[object]
    python_state: Any
    generators: object


class Simulation:
    """A graph that runs a tick at a time, as `Graph.start` returns it. Use it in a `with`, or call `close`.

    `simulation[name]` reads a signal, and assigning to it sets an `input` block.

    Attributes
    ----------
    seed
        The seed of the present run.
    in_python
        For each block that did not compile, the reason.

    `plan`, `structure`, `memory`, `tape` and the methods after `close` serve blockrun's own run loops and tools.
    """

    def __init__(
        self,
        plan: Plan,
        seed: int,
        compiled: bool,
        report: Callable[[str, int, int], None] = lambda *_: None,
        schedule: Schedule | None = None,
        *,
        defer: bool = False,
        closed: bool = False,
        kept: PreparedPlans | None = None,
    ) -> None:
        """Compile a plan. `closed` waits for a `reset`, and `kept` holds what its earlier simulations prepared.

        `defer` leaves rare code and unused random draws until they are needed, which pauses the run.
        """
        self.plan = plan
        self.seed = seed
        self.compiled = compiled
        self.in_python: dict[str, str] = {}
        prepared = self._prepared = kept.of(plan) if kept else Prepared(plan, schedule)
        self.structure = prepared.structure
        self._layout = self.structure.layout
        self._image = prepared.image()
        self.memory = aligned_copy(self._image)
        self._header = self.memory.view(np.int64).data.cast("B").cast("q")  # quicker to index than an array
        self.tape = Tape(self._layout, self.memory, self._header, defer)
        self._interpreter = Interpreter(self.structure.schedule, self.memory)
        self._found: dict[str, tuple[Any, bool]] = {}
        self._open = ExitStack()
        self._generators: GlobalGenerators | None = None
        self._python_blocks: list[Instance] = []
        if compiled:
            self._entries = self._compile(prepared, report, defer)
        else:
            self._entries = _quietly(self._interpreter.run), lambda: NOT_DRAWN
            self._python_blocks = [block for block in self._layout.cells if block not in plan.idle]
        classes = dict.fromkeys(block.declared.cls for block in self._python_blocks)
        self._users_classes = [cls for cls in classes if not is_blockruns(cls)]
        self._run, self._step = self._entries
        self.close()
        if not closed:
            self.reset()

    @property
    def tick(self) -> int:
        """How many ticks have run."""
        return self._header[TICK]

    @property
    def t(self) -> float:
        """The time of the next tick, in seconds."""
        return float(self.memory[TIME])

    def step(self) -> None:
        """Run one tick. Raises `Fault` if it fails, and again on every later call until a reset.

        It raises `Fault` after `close` too, and after a Ctrl-C that left a tick half done.
        """
        if failed := self._step():
            if failed == NOT_DRAWN:
                self.advance(1)
            else:
                self._fail(failed)

    def __getitem__(self, name: str) -> Any:
        """Any signal's value in the last tick, as a number or a new array. Before tick 0, the value in that tick."""
        addresses, external = self._found.get(name) or self.locate(name)
        if self._header[TICK] or external or self._fault:
            return self.memory[addresses]
        return self.preview(finite=False)[addresses]

    def __setitem__(self, name: str, value: Any) -> None:
        """Set the output of an `input` block, for the coming ticks."""
        addresses, external = self._found.get(name) or self.locate(name)
        if not external:
            raise KeyError(f"{name} is computed by the graph. Only an `input` block can be set.")
        try:
            self.memory[addresses] = value
        except (TypeError, ValueError):
            raise Invalid(f"{name} takes numbers of the shape {np.shape(addresses)}, found {value!r:.60}.") from None

    def set(self, /, **params: Any) -> None:
        """Change params between ticks, keeping the state. A refused change raises `GraphError` and alters nothing."""
        self.apply(self.prepare(**params))

    def prepare(self, /, **params: Any) -> Change:
        """Work out a change of params for `apply`. This is the slow half of `set`, and another thread may do it."""
        nodes = param_nodes(params)
        is_edited = self.structure.plan.files.edited()
        change = None if is_edited else self._prepared.retuner.change_to(self.plan.overrides | nodes)
        if not change or not self.structure.keeps_open(change.plan):
            change = self.structure.change_to(revised_plan(self.plan, nodes), nodes)
        return change._replace(params=nodes)

    def apply(self, change: Change) -> None:
        """Make a prepared change: the quick half of `set`. It is prepared again if other params have changed since."""
        check_argument("change", change, Change, "what `prepare` returned")
        if change.params is not None and not _follows(self.plan, change.params, change.plan):
            change = self.prepare(**change.params)
        for part in (self._layout.constants, self._layout.variable_constants):
            self.memory[part] = change.image[part]
        self._interpreter.adopt(dict(zip(self.structure.plan.blocks, change.plan.blocks, strict=True)))
        self.plan = change.plan
        self._image = change.image
        self.tape.follow_params()

    def reset(self, seed: int | None = None) -> None:
        """Go back to before tick 0, with the present params, and with a new seed if one is given."""
        if seed is not None:
            self.seed = read_argument("seed", seed, read_seed)
        self.close()
        tape_end = self._layout.tape + self._layout.rows * self._layout.width
        for part in (slice(TICK, self._layout.tape), slice(tape_end, None)):  # each row is written before it is read
            self.memory[part] = self._image[part]
        self._generators = GlobalGenerators.for_blocks(self.seed, self._users_classes) if self._users_classes else None
        self._run, self._step = map(self._seeded, self._entries) if self._generators else self._entries
        self._interpreter.reset(self._python_blocks)
        with ExitStack() as opened, self.generators:
            for lane in self.structure.schedule.holders:
                self._call_hook(lane, "reset")
                opened.callback(self._call_hook, lane, "close")
                self._interpreter.take_handles(lane)
            self._open = opened.pop_all()
        self.tape.reset(self.seed)
        self._fault: Fault | None = None
        self._closed = False

    def snapshot(self) -> Snapshot:
        """Save this tick, for `restore`. After a fault there is nothing to save, and the fault is raised again."""
        if self._fault:
            raise self._fault
        return Snapshot(
            Change(self.plan, self._image), self.memory.copy(), self.tape.snapshot(), *self._outside_state()
        )

    def restore(self, snapshot: Snapshot) -> None:
        """Go back to the tick of a snapshot, with its params and random draws. This also clears a fault."""
        check_argument("snapshot", snapshot, Snapshot, "what `snapshot` returned")
        if self._closed:
            raise Fault(_CLOSED)
        self.apply(snapshot.params)
        handles = self.memory[self._layout.handles].copy()  # the snapshot's may date from before a reset
        self.memory[TICK:] = snapshot.memory[TICK:]
        self.memory[self._layout.handles] = handles
        self._restore_outside(snapshot.held_elsewhere, snapshot.python_state, snapshot.generators)
        self.tape.restore(snapshot.draws)
        self._fault = None

    def close(self) -> None:
        """End the run, and let each block release what its `reset` took."""
        self._stop(Fault(_CLOSED))
        self._closed = True
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def advance(self, ticks: int) -> None:
        """Run this many ticks, or fewer where the tape ends or `halt` is called."""
        if self._fault:
            raise self._fault
        ahead = max(ticks, self.tick)  # so that a short run draws little, and a long one seldom
        drawn_until = self.tape.draw_ahead(ahead, needed=ticks)
        self._header[UNTIL] = min(self.tick + ticks, drawn_until)
        if failed := self._run():
            self._fail(failed)

    def shown(self) -> np.ndarray:
        """A copy of the start of `memory`, which has every output."""
        return self.memory[: self._layout.outputs.stop].copy()

    def preview(self, finite: bool = True, checked: bool = False) -> np.ndarray:
        """What `shown` would give after the coming tick. The simulation stays as it is.

        No block's `read` is called. It raises `Fault` if an output fails, or should be `finite` and is not.
        If it is `checked`, so does a block's `check`, such as that of a `trip`.
        """
        if self._fault:
            raise self._fault
        self.tape.draw_ahead(max(self.tick, 1))
        memory = self.memory
        fixed, variable = self._layout.changing
        saved = memory[fixed].copy(), memory[variable].copy()
        outside = self._outside_state() if self._users_classes or self._savers else None
        try:
            self._header[ON_TIME] = False
            with self.generators:
                failed = self._run_checks() if checked else self._run_outputs()
            if failed and (finite or self.structure.schedule.lanes[failed - 1]):
                raise self._diagnosis(failed)
            return self.shown()
        finally:
            self._interpreter.error = None
            memory[fixed], memory[variable] = saved
            if outside:
                self._restore_outside(*outside)

    def halt(self) -> None:
        """End `advance` after the tick in progress. A signal handler may call this."""
        self._header[UNTIL] = 0

    def set_on_time(self, on_time: bool) -> None:
        """Say whether the coming ticks are on time. A late one calls no `read` or `write`, and reads nothing fresh."""
        self._header[ON_TIME] = on_time
        if not on_time:
            readers = (block for block in self.structure.plan.blocks if "read" in block.declared.methods)
            for flag in (OutputRef(block, name) for block in readers for name in block.declared.fresh):
                if flag.port in flag.block.signals:
                    self.memory[self.addresses_of(flag)] = 0

    def locate(self, name: str) -> tuple[Any, bool]:
        """A signal's addresses in `memory`, in its shape, and whether it may be set from outside."""
        source = look_up(self.structure.plan.scope, name)
        addresses = self.addresses_of(source).reshape(signal_of(source).shape)[()]
        self._found[name] = addresses, all(ref.block.declared.outputs[ref.port].external for ref in source.refs())
        return self._found[name]

    def addresses_of(self, source: Source) -> np.ndarray:
        """Where a source's elements are in `memory`."""
        return np.array(self._layout.addresses_of(source), dtype=np.intp)

    @property
    def generators(self) -> AbstractContextManager[object]:
        """A context that seeds users' Python blocks. Each tick enters it, which costs less if the loop already has."""
        return self._generators or nullcontext()

    def _compile(
        self, prepared: Prepared, report: Callable[[str, int, int], None], defer: bool
    ) -> tuple[_Entry, _Entry]:
        """Returns the compiled tick's two entries: for a stretch of ticks, and for a single one."""
        schedule = self.structure.schedule
        self._linked = prepared.tick(report)
        native = self._native = self._linked.bind(self.memory.ctypes.data, defer)
        server = self._interpreter.serve()
        next(server)
        self._callback = _CALLBACK(server.send)
        self._header[CALLBACK] = ctypes.c_void_p.from_buffer_copy(self._callback).value or 0
        if not native.in_python:
            return native.run, native.step
        for step, lanes in zip(schedule.steps, schedule.lanes, strict=True):
            if reason := native.in_python.get(step.kernel):
                self.in_python.update({block.name: reason for block, _ in lanes})
                self._python_blocks += (block for block, _ in lanes)
        return _quietly(native.run), _quietly(native.step)

    @cached_property
    def _run_outputs(self) -> _Entry:
        return self._first_steps(self.structure.schedule.output_steps)

    @cached_property
    def _run_checks(self) -> _Entry:
        return self._first_steps(self.structure.schedule.checked_steps)

    def _first_steps(self, count: int) -> _Entry:
        if not self.compiled:
            return _quietly(partial(self._interpreter.run_outputs, count))
        from .native import link_outputs

        linked = link_outputs(self.structure.schedule, self._linked.codes, count)
        native = linked.bind(self.memory.ctypes.data, defer=True)
        self._native_previews.append(native)
        return _quietly(native.step) if native.in_python else native.step

    @cached_property
    def _native_previews(self) -> list[object]:
        """Keeps alive the code that the previews call."""
        return []

    @cached_property
    def _savers(self) -> list[Lane]:
        """The lanes whose blocks save or restore some state by themselves."""
        holders = self.structure.schedule.holders
        return [lane for lane in holders if any(map(lane[0].declared.overrides, ("snapshot", "restore")))]

    def _outside_state(self) -> tuple[list[object], Any, object]:
        """The state that is not in `memory`: what blocks save, their Python objects, and the global generators."""
        held_elsewhere = [self._call_hook(lane, "snapshot") for lane in self._savers]
        return held_elsewhere, self._interpreter.snapshot(), self._generators and self._generators.snapshot()

    def _restore_outside(self, held_elsewhere: list[object], python_state: Any, generators: Any) -> None:
        if self._generators:
            self._generators.restore(generators)
        self._interpreter.restore(python_state)
        for lane, held in zip(self._savers, held_elsewhere, strict=True):
            self._call_hook(lane, "restore", held)

    def _seeded(self, function: _Entry) -> _Entry:
        def seeded() -> int:
            with self.generators:
                return function()

        return seeded

    def _fail(self, failed: int) -> None:
        self._stop(Fault(f"tick {self.tick} was interrupted half done. Reset, or restore a snapshot."))
        self._fault = self._diagnosis(failed)
        raise self._fault

    def _diagnosis(self, failed: int) -> Fault:
        error = self._interpreter.error
        self._interpreter.error = None
        if isinstance(error, KeyboardInterrupt):
            raise error
        with np.errstate(all="ignore"):
            return diagnose(self._interpreter, failed - 1, error, self.structure.plan.levels)

    def _stop(self, fault: Fault) -> None:
        self._fault = fault
        self.tape.stop()  # with nothing drawn, `step` goes through `advance`, which raises the fault

    def _call_hook(self, lane: Lane, name: str, *arguments: object) -> object:
        method = getattr(self._interpreter.object(lane), name)
        try:
            return method(*arguments)
        except Exception as error:
            cause = describe_exception(error, method.__code__.co_filename)
            raise Fault(f"{lane[0].where}: {lane[0].name} failed in {name}(): {cause}") from error


def _quietly(function: _Entry) -> _Entry:
    """The function without NumPy's warnings, as in compiled code. The finite check reports what they would."""
    return np.errstate(all="ignore")(function)


def _follows(present: Plan, params: dict[str, Node], plan: Plan) -> bool:
    """Whether `plan` is the present one with these params, and no other difference."""
    wanted = present.overrides | params
    alike = plan.document is present.document and wanted.keys() == plan.overrides.keys()
    return alike and all(plan.overrides[name] is node for name, node in wanted.items())
