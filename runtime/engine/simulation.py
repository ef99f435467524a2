"""A graph in motion: its memory and its tick, to step from your own loop."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from types import TracebackType
from typing import Any, NamedTuple, Self

import numpy as np

from ..document import Node, expect, given_params, read_argument
from ..errors import Fault, GraphError, Invalid, Problem, raised
from ..netlist import Instance, OutputRef, Source, signal_of
from ..plan import Plan, look_up, read_seed
from ..usercode import GlobalGenerators, is_builtin, seed_for
from .faults import diagnose
from .interpret import Interpreter
from .memory import CALLBACK, DRAWN_UNTIL, NOT_DRAWN, ON_TIME, TICK, TIME, UNTIL, Memory, aligned_copy
from .schedule import Lane, Schedule

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)
_CLOSED = "the simulation is closed. Reset it, or start another."


class Change(NamedTuple):
    """New parameter values, checked and with all that derives from them, ready to apply between two ticks.

    `params` are those that were asked for. Without them, it stands for the value of every param.
    """

    plan: Plan
    image: np.ndarray
    params: dict[str, Node] | None = None


class Snapshot(NamedTuple):
    params: Change
    memory: np.ndarray
    drawn_until: int
    streams: list[Any]
    held_elsewhere: list[object]
    python_state: Any
    generators: object


class Simulation:
    """Made by `Graph.start`. `in_python` gives, for each block that runs uncompiled, the reason.

    Users' blocks among those draw from `generators`. Each tick enters it, which costs less where a loop already has.
    """

    def __init__(
        self,
        plan: Plan,
        seed: int,
        compiled: bool,
        report: Callable[[str, int, int], None],
        schedule: Schedule | None = None,
        defer: bool = False,
    ) -> None:
        self.plan, self.seed, self.compiled = plan, seed, compiled
        self._first_plan = plan
        self._schedule = schedule or Schedule(plan)
        self._layout = layout = self._schedule.memory
        self._image = layout.image()
        self.memory = aligned_copy(self._image)
        self._header = self.memory.view(np.int64).data.cast("B").cast("q")  # quicker to index than an array
        self._tape = layout.tape_of(self.memory)
        self._interpreter = Interpreter(self._schedule, self.memory)
        self._places: dict[str, tuple[Any, bool]] = {}
        self._open = ExitStack()
        self._fault: Fault | None = None
        self._closed = True
        self._run: Callable[[], int] = _quietly(self._interpreter.run)
        self._step: Callable[[], int] = lambda: NOT_DRAWN
        self.in_python: dict[str, str] = {}
        self._python_blocks: list[Instance] = []
        self._generators: GlobalGenerators | None = None
        if compiled:
            self._compile(report, defer)
        else:
            self._python_blocks = [block for block in layout.cells if block not in plan.idle]
        classes = dict.fromkeys(block.declared.cls for block in self._python_blocks)
        self._users_classes = [cls for cls in classes if not is_builtin(cls.__module__)]
        if self._users_classes:
            self._run, self._step = self._seeded(self._run), self._seeded(self._step)
        self.reset()

    @property
    def tick(self) -> int:
        """How many ticks have run."""
        return self._header[TICK]

    @property
    def t(self) -> float:
        """The time of the next tick."""
        return float(self.memory[TIME])

    @property
    def generators(self) -> AbstractContextManager[object]:
        return self._generators or nullcontext()

    def step(self) -> None:
        """Run one tick. Raises `Fault` if it fails, and again on every later call until a reset.

        So it does after `close`, and after a Ctrl-C that left a tick half done.
        """
        if failed := self._step():
            if failed == NOT_DRAWN:
                self.advance(1)
            else:
                self._fail(failed)

    def advance(self, ticks: int) -> None:
        """Run this many ticks, or fewer where the tape ends or `halt` is called."""
        if self._fault:
            raise self._fault
        self.draw_ahead(self._layout.rows)
        self._header[UNTIL] = min(self.tick + ticks, self._drawn_until)
        if failed := self._run():
            self._fail(failed)

    def draw_ahead(self, ticks: int) -> None:
        """If the random draws have run out, make those of some more ticks. How many changes none of them."""
        tick = self.tick
        if tick >= self._drawn_until and not self._fault:
            rows = self._tape[tick % len(self._tape) :][:ticks]
            for draw, columns in self._draws:
                rows[:, columns] = draw((len(rows), columns.stop - columns.start))
            self._drawn_until = tick + len(rows)

    def silence(self) -> None:
        """Until a reset, make every random draw its mean."""
        for block, name, columns in self._layout.draws:
            self._tape[:, columns] = getattr(block.declared.cls, name).mean
        self._drawn_until = 2**62

    def set_on_time(self, on_time: bool) -> None:
        """A tick that is not on time calls no block's `read` or `write`, and what they would read is not fresh."""
        self._header[ON_TIME] = on_time
        if not on_time:
            readers = (block for block in self._first_plan.blocks if "read" in block.declared.methods)
            for flag in (OutputRef(block, name) for block in readers for name in block.declared.fresh):
                if flag.port in flag.block.signals:
                    self.memory[self.addresses_of(flag)] = 0

    def halt(self) -> None:
        """End `advance` after the tick in progress. A signal handler may call this."""
        self._header[UNTIL] = 0

    def recorded(self, since: int) -> np.ndarray:
        """The rows of the plan's probes from a tick until now, which may not span the tape's end."""
        first = since % self._layout.rows
        return self._tape[first : first + self.tick - since]

    @property
    def tape_rows(self) -> int:
        return self._layout.rows

    @property
    def layout(self) -> Memory:
        return self._layout

    def addresses_of(self, source: Source) -> np.ndarray:
        """Where a source's elements are in `memory`."""
        return np.array(self._layout.addresses_of(source), dtype=np.intp)

    def __getitem__(self, name: str) -> Any:
        """Any signal's value in the last tick, as a number or a new array."""
        return self.memory[(self._places.get(name) or self._find(name))[0]]

    def __setitem__(self, name: str, value: Any) -> None:
        """Set the output of an `input` block, for the coming ticks."""
        places, external = self._places.get(name) or self._find(name)
        if not external:
            raise KeyError(f"{name} is computed by the graph. Only an `input` block can be set.")
        try:
            self.memory[places] = value
        except (TypeError, ValueError):
            raise Invalid(f"{name} takes numbers of the shape {np.shape(places)}, found {value!r:.60}.") from None

    def set(self, /, **params: Any) -> None:
        """Change params between ticks, keeping the state. A refused change raises `GraphError` and alters nothing."""
        self.apply(self.prepare(**params))

    def prepare(self, /, **params: Any) -> Change:
        """The slow half of `set`, which another thread may do while ticks go on."""
        given = given_params(params)
        return change_to(self.plan.with_params(given), given, self._first_plan, self._schedule)._replace(params=given)

    def apply(self, change: Change) -> None:
        """The quick half of `set`. If other params have changed since `prepare`, it does the slow half again."""
        expect("change", change, Change, "what `prepare` returned")
        if change.params is not None and not _follows(self.plan, change.params, change.plan):
            change = self.prepare(**change.params)
        for part in (self._layout.constants, self._layout.long_constants):
            self.memory[part] = change.image[part]
        self._interpreter.adopt(dict(zip(self._first_plan.blocks, change.plan.blocks, strict=True)))
        self.plan, self._image = change.plan, change.image

    def reset(self, seed: int | None = None) -> None:
        """Go back to before tick 0, with the present params."""
        self.seed = self.seed if seed is None else read_argument("seed", seed, read_seed)
        self.close()
        self.memory[TICK:] = self._image[TICK:]
        self._streams = [_stream(self.seed, f"{block.name}.{name}") for block, name, _ in self._layout.draws]
        self._draws = [
            (getattr(stream, getattr(block.declared.cls, name).draw), columns)
            for stream, (block, name, columns) in zip(self._streams, self._layout.draws, strict=True)
        ]
        self._generators = GlobalGenerators(self.seed, self._users_classes) if self._users_classes else None
        self._interpreter.reset(self._python_blocks)
        with ExitStack() as opened, self.generators:
            for lane in self._interpreter.holders:
                self._hook(lane, "reset")
                opened.callback(self._hook, lane, "close")
                self._interpreter.take_handles(lane)
            self._open = opened.pop_all()
        self._fault, self._closed = None, False

    def snapshot(self) -> Snapshot:
        """Everything needed to come back to this tick. There is no coming back to one that failed."""
        if self._fault:
            raise self._fault
        streams = [stream.bit_generator.state for stream in self._streams]
        held = [self._hook(lane, "snapshot") for lane in self._interpreter.holders]
        return Snapshot(
            params=Change(self.plan, self._image),
            memory=self.memory.copy(),
            drawn_until=self._drawn_until,
            streams=streams,
            held_elsewhere=held,
            python_state=self._interpreter.snapshot(),
            generators=self._generators and self._generators.snapshot(),
        )

    def restore(self, snapshot: Snapshot) -> None:
        expect("snapshot", snapshot, Snapshot, "what `snapshot` returned")
        if self._closed:
            raise Fault(_CLOSED)
        self.apply(snapshot.params)
        handles = self.memory[self._layout.handles].copy()  # the snapshot's may date from before a reset
        self.memory[TICK:] = snapshot.memory[TICK:]
        self._drawn_until = snapshot.drawn_until
        self.memory[self._layout.handles] = handles
        for stream, state in zip(self._streams, snapshot.streams, strict=True):
            stream.bit_generator.state = state
        if self._generators:
            self._generators.restore(snapshot.generators)
        self._interpreter.restore(snapshot.python_state)
        for lane, held in zip(self._interpreter.holders, snapshot.held_elsewhere, strict=True):
            self._hook(lane, "restore", held)
        self._fault = None

    def close(self) -> None:
        """Let each block release what its `reset` took."""
        self._stop(Fault(_CLOSED))
        self._closed = True
        self._open.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.close()

    @property
    def _drawn_until(self) -> int:
        return self._header[DRAWN_UNTIL]

    @_drawn_until.setter
    def _drawn_until(self, tick: int) -> None:
        self._header[DRAWN_UNTIL] = tick

    def _compile(self, report: Callable[[str, int, int], None], defer: bool) -> None:
        from .native import build_tick

        self._native = build_tick(self._schedule, self.memory.ctypes.data, report, defer)
        self._run, self._step = self._native.run, self._native.step
        if self._native.in_python:
            self._run = _quietly(self._run)
            self._step = _quietly(self._step)
        server = self._interpreter.serve()
        next(server)
        self._callback = _CALLBACK(server.send)
        self._header[CALLBACK] = ctypes.c_void_p.from_buffer_copy(self._callback).value or 0
        for step, lanes in zip(self._schedule.steps, self._schedule.lanes, strict=True):
            if reason := self._native.in_python.get(step.kernel):
                self.in_python.update({block.name: reason for block, _ in lanes})
                self._python_blocks += (block for block, _ in lanes)

    def _seeded(self, function: Callable[[], int]) -> Callable[[], int]:
        def seeded() -> int:
            with self.generators:
                return function()

        return seeded

    def _fail(self, failed: int) -> None:
        self._stop(Fault(f"tick {self.tick} was interrupted half done. Reset, or restore a snapshot."))
        error = self._interpreter.error
        self._interpreter.error = None
        if isinstance(error, KeyboardInterrupt):
            raise error
        with np.errstate(all="ignore"):
            self._fault = diagnose(self._interpreter, failed - 1, error, self._first_plan.levels)
        raise self._fault

    def _stop(self, fault: Fault) -> None:
        self._fault, self._drawn_until = fault, 0  # with nothing drawn, `step` goes through `advance`, which raises it

    def _find(self, name: str) -> tuple[Any, bool]:
        source = look_up(self._first_plan.scope, name)
        places = self.addresses_of(source).reshape(signal_of(source).shape)[()]
        self._places[name] = places, all(ref.block.declared.outputs[ref.port].external for ref in source.refs())
        return self._places[name]

    def _hook(self, lane: Lane, name: str, *arguments: object) -> object:
        method = getattr(self._interpreter.object(lane), name)
        try:
            return method(*arguments)
        except Exception as error:
            cause = raised(error, method.__code__.co_filename)
            raise Fault(f"{lane[0].where}: {lane[0].name} failed in {name}(): {cause}") from error


def _quietly(function: Callable[[], int]) -> Callable[[], int]:
    """Without NumPy's warnings, as in compiled code. The finite check speaks for them."""
    return np.errstate(all="ignore")(function)


def change_to(plan: Plan, given: dict[str, Node], first_plan: Plan, first_schedule: Schedule) -> Change:
    """`given` are the params to blame if a run that began with `first_plan` cannot take this one."""
    schedule = Schedule(plan)
    if _structure(plan, schedule) != _structure(first_plan, first_schedule):
        message = "this changes a shape, a length, a rate, the blocks' order or what one has opened. Start a new run."
        raise GraphError(Problem(node.where, f"{name}: {message}") for name, node in given.items())
    return Change(plan, schedule.memory.image())


def _stream(seed: int, name: str) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64([seed_for(seed, name)]))


def _follows(present: Plan, params: dict[str, Node], plan: Plan) -> bool:
    """Whether `plan` is the present one with these params, and no other difference."""
    wanted = present.overrides | params
    alike = plan.document is present.document and wanted.keys() == plan.overrides.keys()
    return alike and all(plan.overrides[name] is node for name, node in wanted.items())


def _structure(plan: Plan, schedule: Schedule) -> object:
    layout = schedule.memory
    names = [block.name for block in plan.blocks]
    fixed = (block.values[name].data for block in plan.blocks for name in block.declared.fixed_in_a_run)
    opened = [data.tolist() if isinstance(data, np.ndarray) else data for data in fixed]
    return opened, plan.rate, names, schedule.steps, layout.size, layout.periods, list(layout.variable_length.values())
