"""A plan as a function: from its dynamic state and some inputs, to that state one step on and some signals.

A step is the shortest time after which every block is due again, so that no held output is part of the state.
Time stands still, random draws are their means, and bookkeeping stays as `settle` left it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from ...runtime import Fault, Handle, Invalid, Simulation, State
from ...runtime.authoring import Integrated
from ...runtime.document import Node
from ...runtime.engine import TICK, TIME, Change, Retuner
from ...runtime.netlist import Instance, OutputRef, signal_of
from ...runtime.plan import Plan
from ...runtime.record import state_charts
from .splicing import OutputElement, labels

MOST_STATES = 2000
MOST_TICKS = 10_000  # in a step
MOST_SETTLING = 200_000  # ticks
WORTH_COMPILING = 100_000  # values worked on in Python, which take about as long as linking a tick


class StateField(NamedTuple):
    """One state field of one lane of a block. `oldest` is the address of a ring's index, or 0."""

    block: Instance
    name: str
    addresses: range
    oldest: int
    dynamic: bool


class StepFunction:
    """Maps a point to the next state and some outputs.

    A point is the state, in multiples of `scale`, followed by the inputs. `names` and `units` are the state's.
    """

    def __init__(self, plan: Plan, time: float, compiled: bool) -> None:
        """Start a simulation of the plan. Unless `compiled` at once, it is compiled when that is worth the wait."""
        self.plan = plan
        self.time = time
        self.running = [block for block in plan.blocks if block not in plan.idle]
        advancing = [*self.running, *(system.block for system in plan.systems)]
        for block in advancing:
            _check_self_contained(block)
        self.period = self.ticks = math.lcm(*(block.period for block in self.running))
        if self.ticks > MOST_TICKS:
            found = f"the blocks' rates line up only every {self.ticks:,} ticks, and the limit is {MOST_TICKS:,}"
            raise Invalid(f"{found}. Use rates that divide one another.", plan.document.where)
        # With no tolerance, stiff equations take thousands of steps in a tick.
        integrated = any(issubclass(block.declared.cls, Integrated) for block in self.running)
        self._change: Change | None = None
        self._base = np.zeros(0)
        self._start(compiled or integrated or any(system.is_integrated for system in plan.systems))
        self._layout = self._simulation.structure.layout
        cells = ((block, cell) for block in self.running for cell in self._layout.cells[block].values())
        self._cost = self.ticks * sum(math.prod(block.lanes) * cell.size for block, cell in cells)
        self._spent = 0
        self._imperfections = self._find_imperfections(advancing)
        self._find_state()
        self._find_bookkeeping()
        self._read_params()
        self.names, self.units = self._names()

    def retune(self, overrides: dict[str, Node]) -> bool:
        """Start again with other params. Returns False if they need a new plan, and this must then be dropped."""
        if not self._retuner.retune(overrides):
            return False
        self._change = self._retuner.change()
        self._simulation.apply(self._change)
        self._reset()
        self._read_params()
        return True

    @property
    def dt(self) -> float:
        return self.ticks / self.plan.rate

    def connect(self, inputs: Sequence[OutputElement], outputs: Sequence[OutputElement], samples: int = 1) -> None:
        """Choose the function's inputs and outputs. They come `samples` times over, spread evenly through a step."""
        self._samples = samples
        self._inputs = self._addresses_of(inputs)
        self._outputs = self._addresses_of(outputs)
        self._sampling = [(_part(0, len(inputs), k), _part(self.size, len(outputs), k)) for k in range(samples)]

    def put(self, elements: Sequence[OutputElement], values: np.ndarray | float) -> None:
        """Give some external outputs the values that they have in every later call."""
        self._base[self._addresses_of(elements)] = values

    def __call__(self, point: np.ndarray) -> np.ndarray:
        """The next state, followed by the outputs. Raises `Fault` where a run would."""
        return self.at_each(point[None])[0]

    def at_each(self, points: np.ndarray, may_fault: bool = False) -> np.ndarray:
        """The function's value at each row. With `may_fault`, it is NaN where a run would fault."""
        self._spent += self._cost * len(points)
        if self._spent > WORTH_COMPILING and not self._simulation.compiled:
            self._start(compiled=True)
        n = self.size
        values = np.empty((len(points), n + self._samples * len(self._outputs)))
        for state, inputs, value in zip(points[:, :n] * self.scale, points[:, n:], values, strict=True):
            try:
                self._step(state, inputs, value)
            except Fault:
                if not may_fault:
                    raise
                value[:] = np.nan
        values[:, :n] /= self.scale
        return values

    def run_up(self, outputs: Sequence[OutputElement]) -> np.ndarray:
        """Run from tick 0 to `time`, and make where that ends the `initial` state. Gives some outputs there."""
        ticks = int(self._base.view(np.int64)[TICK])
        if ticks // self.ticks * self._cost > WORTH_COMPILING and not self._simulation.compiled:
            self._start(compiled=True)
        memory = self._load_state(self.initial * self.scale)
        memory[TIME] = 0
        memory.view(np.int64)[TICK] = 0
        for _ in range(ticks):
            self._simulation.step()
        self._base[self._layout.outputs] = memory[self._layout.outputs]
        for field in self._fields(set(self.plan.in_order) - self.plan.idle):
            oldest = memory.view(np.int64)[field.oldest] if field.oldest else 0
            self._base[field.addresses] = np.roll(memory[field.addresses], -oldest)
        self._base[[field.oldest for field in self._fields(self.running) if field.oldest]] = 0
        self.initial = self._base[self._state] / self.scale
        return memory[self._addresses_of(outputs)]

    def settle(self, point: np.ndarray) -> list[str]:
        """Run the bookkeeping, such as a covariance, to its steady values at a point. Names what did not get there."""
        kept = _addresses(self._bookkeeping)
        if not len(kept) and not len(self._counter_addresses):
            return []
        moving = np.zeros(0, bool)
        owners = [field for field in self._bookkeeping for _ in field.addresses]
        integer = np.array([self._layout.cells[each.block][each.name].integer for each in owners], bool)
        for step in range(MOST_SETTLING // self.ticks):
            self(point)
            old = self._base[kept]
            new = self._simulation.memory[kept]
            self._base.view(np.int64)[kept] = new.view(np.int64)
            self._base[self._counter_addresses] = self._simulation.memory[self._counter_addresses]
            if step & (step + 1) and step % 512:  # look after 1, 2, 4, ... steps, and at every 512th
                continue
            broken = ~integer & ~np.isfinite(new)
            if broken.any():
                return _field_names(owners, broken)
            close = np.isclose(old, new, rtol=1e-12, atol=1e-24)
            moving = np.where(integer, old.view(np.int64) != new.view(np.int64), ~close)
            counting = step > MOST_STATES and integer[moving].all()  # for longer than a delay line takes to fill
            slow = self._simulation.in_python and step * self._cost > 30 * WORTH_COMPILING
            if not moving.any() or counting or slow:
                break
        for i in np.flatnonzero(moving & integer):
            self._check_index(owners[i])
        return _field_names(owners, moving)

    def _find_imperfections(self, blocks: list[Instance]) -> np.ndarray:
        """The addresses of the constants that a linear model takes as 0, such as a sensor's resolution."""
        layout = self._layout
        found: list[int] = []
        for block in blocks:
            for name in block.declared.cls.imperfections:
                start = layout.addresses.get((block, name), 0)
                if layout.constants.start <= start < layout.constants.stop:
                    found += range(start, start + math.prod(block.lanes) * layout.cells[block][name].size)
        return np.array(found, np.intp)

    def _find_state(self) -> None:
        self._dynamic = [each for each in self._fields(self.running) if each.dynamic]
        self._state = _addresses(self._dynamic)
        self.size = len(self._state)
        if self.size > MOST_STATES:
            most = max(self._dynamic, key=lambda field: len(field.addresses)).block
            found = f"the graph has {self.size:,} states, and the limit is {MOST_STATES:,}"
            raise Invalid(f"{found}. Name an `output=` that depends on fewer, or shorten the delays.", most.where)
        starts = np.cumsum([0, *(len(field.addresses) for field in self._dynamic)])
        self._rings = [(at, each) for at, each in zip(starts, self._dynamic, strict=False) if each.oldest]
        owned: dict[Instance, list[int]] = {}
        for at, field in zip(starts, self._dynamic, strict=False):
            owned.setdefault(field.block, []).extend(range(at, at + len(field.addresses)))
        self._by_block = [(np.array(own), _output_elements(block)) for block, own in owned.items() if own]

    def _find_bookkeeping(self) -> None:
        plan = self.plan
        indices = {field.oldest for field in self._dynamic}
        # A source stays as it starts. The hidden blocks, which carry freshness, have only bookkeeping.
        hidden = {block for level in plan.levels for block in level} - plan.idle - set(plan.blocks)
        machines = state_charts(plan)  # their clocks never settle
        changing = (block for block in self.running if block.wires and block not in machines)
        books = (each for each in self._fields(changing) if not each.dynamic)
        self._bookkeeping = [each for each in books if each.addresses.start not in indices]
        moving = {block for block in hidden if block.declared.cls.moves_samples}
        self._bookkeeping += self._fields(moving)
        self._counter_addresses = _addresses(self._fields(hidden - moving))

    def _read_params(self) -> None:
        """Find all that depends on the params, from a simulation that is at its start."""
        self.ticks = self.period
        # Everything up to the tape, which holds only the draws.
        self._base = self._simulation.memory[: self._layout.tape].copy()
        self._base[self._imperfections] = 0
        # Never tick 0, at which many blocks start themselves off.
        self._base.view(np.int64)[TICK] = self.ticks * max(round(self.time / self.dt), 1)
        self.scale = np.ones(self.size)  # while the scales are being found
        self.scale = self._find_scales(self._base[self._state])
        self.initial = self._base[self._state] / self.scale

    @cached_property
    def _retuner(self) -> Retuner:
        return Retuner(self._simulation.structure)

    def _start(self, compiled: bool) -> None:
        self._simulation = Simulation(self.plan, 0, compiled, closed=True)
        if self._change:
            self._simulation.apply(self._change)
        self._reset()

    def _reset(self) -> None:
        self._simulation.reset()
        self._simulation.tape.silence()
        if len(self._base):  # a reset frees what the old handles led to
            handles = self._layout.handles
            self._base[handles] = self._simulation.memory[handles]

    def _step(self, state: np.ndarray, inputs: np.ndarray, value: np.ndarray) -> None:
        """Fill `value` with the next state, in SI units, and the outputs."""
        memory = self._load_state(state)
        for fed, read in self._sampling:
            memory[self._inputs] = inputs[fed]
            self._tick()
            value[read] = memory[self._outputs]
            for _ in range(1, self.ticks // self._samples):
                self._tick()
        value[: self.size] = memory[self._state]
        for at, ring in self._rings:
            line = value[at : at + len(ring.addresses)]
            oldest = memory.view(np.int64)[ring.oldest]
            line[:] = np.concatenate([line[oldest:], line[:oldest]])

    def _load_state(self, state: np.ndarray) -> np.ndarray:
        memory = self._simulation.memory
        memory[TICK : len(self._base)] = self._base[TICK:]
        memory[self._state] = state
        return memory

    def _tick(self) -> None:
        self._simulation.memory[TIME] = self.time
        try:
            self._simulation.step()
        except Fault:
            self._reset()
            raise

    def _addresses_of(self, elements: Sequence[OutputElement]) -> np.ndarray:
        return np.array([self._layout.addresses[ref] + at for ref, at in elements], np.intp)

    def _fields(self, blocks: Iterable[Instance]) -> Iterator[StateField]:
        for block in blocks:
            for name, field in block.declared.of_kind(State).items():
                dynamic = not (field.bookkeeping or field.integer)
                for lane, addresses in enumerate(self._layout.state_addresses(block, name)):
                    oldest = self._layout.addresses[block, field.ring] + lane if field.ring else 0
                    yield StateField(block, name, addresses, oldest, dynamic)

    def _find_scales(self, state: np.ndarray) -> np.ndarray:
        """The scale of each state. Signals are taken to be near 1, but a filter can hold 1e-17 for an output of 1."""
        sizes = np.ones(self.size)
        for own, outputs in self._by_block:
            self.connect([], outputs)
            gains = self._gains(state, own, 2.0**-40)
            if (gains > 1e4).any():  # a jump, as where a foot just touches, seems the steeper the shorter the step
                gains[self._gains(state, own, 2.0**-44) > 8 * gains] = 1
            sizes[own] = np.where(gains > 1e4, 2.0 ** -np.round(np.log2(gains / 100)), 1)
        self.connect([], [])
        return sizes

    def _gains(self, state: np.ndarray, own: np.ndarray, share: float) -> np.ndarray:
        """How strongly each of a block's `own` states acts on the outputs, for a step of this share of it."""
        steps = share * np.maximum(abs(state), 1)
        effects = abs(self.at_each(state + np.diag(steps)[own]) - self(state)) / steps[own, None]
        gains = effects[:, self.size :].max(axis=1, initial=0)
        return np.maximum(gains, (effects[:, own] * gains).max(axis=1))  # and by way of its other states

    def _names(self) -> tuple[list[str], list[str]]:
        """The states' names and units: those of an output that shows each, found by giving each its own value."""
        marked = self.initial + 1e-9 * np.maximum(1, abs(self.initial)) * (1 + np.arange(self.size) / (self.size + 1))
        shown: dict[tuple[Instance, float], tuple[str, str]] = {}
        self._check_repeats(marked, self(marked))
        self._load_state(marked * self.scale)
        self._tick()  # the first of a step, in which every block shows the state that it was given
        for block in {field.block for field in self._dynamic}:
            for ref in _outputs(block):
                name = block.name if len(block.declared.outputs) == 1 else str(ref)
                values = self._simulation.memory[self._simulation.addresses_of(ref)]
                for value, label in zip(values, labels(name, signal_of(ref)), strict=True):
                    shown.setdefault((block, value), label)
        sizes = Counter((field.block, field.name) for field in self._dynamic for _ in field.addresses)
        elements = [(block, name, i) for (block, name), size in sizes.items() for i in range(size)]
        named = []
        for (block, name, i), value in zip(elements, marked * self.scale, strict=True):
            suffix = f".{i}" if sizes[block, name] > 1 else ""
            named.append(shown.get((block, value), (f"{block.name}.{name}{suffix}", "")))
        return [name for name, _ in named], [unit for _, unit in named]

    def _check_repeats(self, point: np.ndarray, first: np.ndarray) -> None:
        """Refuse a Python block that keeps state in a list, say, or draws its own random numbers."""
        before = self._simulation.memory[self._layout.outputs].copy()
        again = self(point)
        changed = np.flatnonzero(self._simulation.memory[self._layout.outputs] != before) + self._layout.outputs.start
        changed = {*changed, *self._state[again != first]}
        if not changed:
            return
        for block in chain.from_iterable(self.plan.levels):
            own = [at for port in block.signals for at in self._layout.addresses_of(OutputRef(block, port))]
            if changed.intersection([*own, *_addresses(each for each in self._dynamic if each.block is block)]):
                found = f"{block.name} gives two answers for one state and input, so it keeps state of its own"
                raise Invalid(f"{found}. Declare that with `State`, and noise with `Gaussian`.", block.where)

    def _check_index(self, index: StateField) -> None:
        """Refuse what looks like an undeclared ring buffer, given an integer of its block that never settles."""
        for field in self._dynamic:
            if field.block is index.block and len(field.addresses) > 1 and not field.oldest:
                found = f"{index.block.name}.{index.name} keeps changing, so {field.name} may be a ring buffer"
                cure = f'If so, declare it with ring="{index.name}"; if not, make {index.name} no integer.'
                raise Invalid(f"{found}. {cure}", index.block.where)


def _outputs(block: Instance) -> list[OutputRef]:
    """A block's outputs, with those that come from the state alone first."""
    ports = block.declared.outputs
    return [OutputRef(block, port) for port in sorted(ports, key=lambda port: ports[port].needs != ())]


def _output_elements(block: Instance) -> list[OutputElement]:
    return [(ref, at) for ref in _outputs(block) for at in range(signal_of(ref).size)]


def _part(start: int, size: int, index: int) -> slice:
    """One of the equal parts that follow `start`."""
    return slice(start + index * size, start + (index + 1) * size)


def _field_names(fields: list[StateField], chosen: np.ndarray) -> list[str]:
    return sorted({f"{fields[i].block.name}.{fields[i].name}" for i in np.flatnonzero(chosen)})


def _addresses(fields: Iterable[StateField]) -> np.ndarray:
    return np.array([at for field in fields for at in field.addresses], np.intp)


def _check_self_contained(block: Instance) -> None:
    declared = block.declared
    if block.lag:
        found = f"{block.name} runs in the background, and the result that it holds back cannot be varied"
        raise Invalid(f"{found}. Set its `background` to unset, and put a `delay` after it.", block.where)
    methods = ["snapshot", "read", "write"]
    # A reset that fills handles and leaves nothing to close has only looked up a C library.
    only_looks_up = declared.of_kind(Handle) and not declared.overrides("close")
    if not (only_looks_up or all(lane.state_is_in_fields() for lane in block.objects)):
        methods.insert(0, "reset")
    method = next(filter(declared.overrides, methods), None)
    if method:
        found = f"{block.name} has a {method}(), so it depends on something outside the graph that cannot be varied"
        cure = "cut it off with `open=` and `hold=`, or use `blockrun identify` on a run"
        raise Invalid(f"{found}. Declare its state with `State`, {cure}.", block.where)
