"""Gives every value of a graph an address in one array of 64-bit words.

    header | outputs | states | scratch | handles | gathered inputs | metrics | constants | variable lengths | tape

Whatever has a length that is data comes after all that has a compiled-in address. The tape has a row per tick,
used round and round: the recorded signals, then that tick's random draws.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import limits
from ..authoring import Fresh
from ..errors import GraphError, Problem
from ..netlist import Activation, Instance, OutputRef, Source, signal_of
from ..plan import Metric, Plan
from .cells import Cell, Role
from .compiler.kernel import VECTOR_SIZE
from .metric_layout import MetricLayout

# The header. The first five steer a call of the tick and are no part of the graph's state.
CALLBACK, UNTIL, DRAWN_UNTIL, FAILED_CALL, TAPE_AT, TICK, TIME, RATE, ON_TIME, HEADER = range(10)
NOT_DRAWN = -1  # what the compiled `one_tick` gives, having done nothing, at tick DRAWN_UNTIL

TAPE_WORDS = 2**16  # fits a second-level cache
MOST_TAPE_ROWS = 2**14

FIRST = "first "  # before a field's name, the constant from which a block that resumes takes that field
PENDING = "pending "  # before an output's name, where a background block writes it, to wait for its release

_Value = tuple[Instance, str, Cell]


class DrawColumns(NamedTuple):
    """The columns of the tape that hold the draws of a block's random field."""

    name: str  # the block's, then the field's
    field: Any
    columns: slice
    only_if: list[int]  # the addresses of its params, if the draws do not matter while all of those are 0


class Clock(NamedTuple):
    """The addresses of the words of one activation that has conditions. All are 0 before tick 0."""

    due: int
    resumed: int
    paused: int
    since: int  # the graph's tick at which it last resumed
    tick: int
    t: int


class Release(NamedTuple):
    """The addresses of the words that say when a background block's pending outputs become its outputs."""

    due: int
    period: int
    lag: int
    never: int  # stands for `Clock.paused`, if it has no conditions


class MemoryLayout:
    """The address of every value of a graph.

    `families` are blocks that run together. Each field of theirs is laid side by side, for vector instructions.
    """

    def __init__(self, families: list[list[Instance]], cells: dict[Instance, dict[str, Cell]], plan: Plan) -> None:
        self.rate = plan.rate
        self.size = HEADER
        self.cells = cells
        self.addresses: dict[tuple[Instance, str], int] = {}
        self.spans: dict[Role, list[range]] = {}  # of each field, across its family
        self.draws: list[DrawColumns] = []
        self.width = plan.width
        self.metrics = [MetricLayout(metric, plan.rate) for metric in plan.metrics]

        activations = [each for each in dict.fromkeys(block.activation for block in cells) if each != Activation()]
        # Each period has three words: the period, whether it is due, and whether due and on time.
        self.periods = {period: self._allocate(3) for period in dict.fromkeys(each.period for each in activations)}
        self.clocks = {each: Clock(*self.append(len(Clock._fields))) for each in activations if each.conditions}
        self.releases = {block: Release(*self.append(len(Release._fields))) for block in cells if block.lag}
        runs = list(self._side_by_side(families))
        order = [field for run in runs for field in run]
        self.outputs = self._lay(runs, Role.OUTPUT)
        self._lay(runs, Role.STATE)
        self._lay(runs, Role.SCRATCH)
        self.handles = self._lay(runs, Role.HANDLE)
        for block, name, cell in order:
            if cell.role is Role.INPUT and cell.shape and not _adjacent(self.addresses_of(block.wires[name][0].source)):
                self.addresses[block, name] = self._allocate(cell.size)
        for metric in self.metrics:
            metric.lay(self.append, revised=False)
        start = self._lay(runs, Role.CONSTANT).start
        for metric in self.metrics:
            metric.lay(self.append, revised=True)
        self.constants = slice(start, self.size)
        for block, name, cell in order:
            if cell.role is Role.RANDOM:
                self._lay_draws(block, name, cell)

        self.variable_length: dict[tuple[Instance, str], list[int]] = {}
        # All that a tick may alter and a later one reads, but for the metrics and the tape.
        self.changing = slice(TICK, self.handles.start), self._lay_variable(order, Role.STATE)
        self.variable_constants = self._lay_variable(order, Role.CONSTANT)
        fitting = min(TAPE_WORDS // max(self.width, 1), MOST_TAPE_ROWS)
        self.rows = 2 ** max(fitting.bit_length() - 1, 0)
        self.tape = self._allocate(self.rows * self.width)
        if self.size > limits.MEMORY_VALUES:
            message = f"the graph holds more than {limits.MEMORY_VALUES:,} values. Use smaller signals or delays."
            raise GraphError([Problem(families[0][0].where, message)])

    def addresses_of(self, source: Source) -> Sequence[int]:
        """The address of each element of a source."""

        def of(ref: OutputRef) -> range:
            return range(self.addresses[ref], self.addresses[ref] + signal_of(ref).size)

        return source.pick(of)

    def lane_addresses(self, block: Instance, name: str) -> list[Sequence[int]]:
        """For each address that a value passes to a kernel, what it is in each lane."""
        cell = self.cells[block][name]
        lanes = lane_count(block)
        if cell.role is Role.CLOCK:
            clock = self.clocks.get(block.activation)
            tick, time = (clock.tick, clock.t) if clock else (TICK, TIME)
            return [[tick if name == "tick" else time] * lanes]
        if (block, name) in self.addresses:
            start = self.addresses[block, name]
            return [range(start, start + lanes * (cell.size or 1), cell.size or 1)]
        sources = [self.addresses_of(wire.source) or [0] for wire in block.wires[name]]
        return [source if len(source) == lanes else [source[0]] * lanes for source in sources]

    def state_addresses(self, block: Instance, name: str) -> list[range]:
        """The addresses of the numbers of a `State` field, in each lane."""
        starts = self.variable_length.get((block, name)) or self.lane_addresses(block, name)[0]
        sizes = itertools.cycle(np.size(getattr(lane, name)) for lane in block.objects)
        return [range(start, start + size) for start, size in zip(starts, sizes, strict=False)]

    def words_of(self, block: Instance, name: str) -> list[int]:
        """The addresses of all the numbers of one of a block's own cells, lane after lane."""
        cell = self.cells[block][name]
        if not cell.variable_length:
            start = self.addresses[block, name]
            return list(range(start, start + cell.size * lane_count(block)))
        sizes = itertools.cycle(np.size(_first_value(lane, name, cell)) for lane in block.objects)
        spans = zip(self.variable_length[block, name], sizes, strict=False)
        return [at for start, size in spans for at in range(start, start + size)]

    def gate(self, activation: Activation, needs_on_time: bool) -> int:
        """The address of the flag that lets a step run, or 0 if it always does."""
        if activation.conditions:  # such a block has no `read` or `write`
            return self.clocks[activation].due
        if activation.period == 1:
            return ON_TIME if needs_on_time else 0
        return self.periods[activation.period] + (2 if needs_on_time else 1)

    def image(self, revised: Mapping[Instance, Instance] = {}, metrics: Sequence[Metric] = ()) -> np.ndarray:
        """The memory before tick 0. A block in `revised` takes its values from the copy there.

        `metrics`, if given, stand for all of the plan's.
        """
        image = np.zeros(self.size)
        integers = image.view(np.int64)
        integers[TAPE_AT] = self.tape
        integers[ON_TIME] = 1
        image[RATE] = self.rate
        for period, address in self.periods.items():
            integers[address] = period
        for block, release in self.releases.items():
            integers[[release.period, release.lag]] = block.period, block.lag
        for (block, name), start in self.addresses.items():
            cell = self.cells[block][name]
            if cell.role not in (Role.OUTPUT, Role.STATE, Role.CONSTANT):
                continue
            target = integers if cell.integer else image
            lanes = lane_count(block)
            values = [_first_value(lane, name, cell) for lane in revised.get(block, block).objects]
            if cell.variable_length:
                for lane, at in enumerate(self.variable_length[block, name]):
                    value = values[lane % len(values)]
                    header = start + 2 * lane
                    integers[header : header + 2] = at - header, len(value)
                    target[at : at + value.size] = value.ravel()
            else:
                by_lane = target[start : start + lanes * cell.size].reshape(lanes, *cell.shape)
                by_lane[...] = values[0] if len(values) == 1 else values
        for index, layout in enumerate(self.metrics):
            addresses, numbers = layout.words(metrics[index] if metrics else layout.metric)
            image[addresses] = numbers
        return image

    def append(self, size: int) -> range:
        """Addresses for more words, after all so far."""
        return range(self._allocate(size), self.size)

    def tape_of(self, memory: np.ndarray) -> np.ndarray:
        return memory[self.tape : self.tape + self.rows * self.width].reshape(self.rows, self.width)

    def _allocate(self, size: int) -> int:
        self.size += size
        return self.size - size

    def _side_by_side(self, families: list[list[Instance]]) -> Iterator[list[_Value]]:
        for family in families:
            for name in dict.fromkeys(name for block in family for name in self.cells[block]):
                yield [(block, name, self.cells[block][name]) for block in family if name in self.cells[block]]

    def _lay(self, runs: list[list[_Value]], role: Role) -> slice:
        sized = ({(b, name): cell.size * lane_count(b) for b, name, cell in run if cell.role is role} for run in runs)
        fields = [sizes for sizes in sized if sizes]
        start = self.size
        totals = [sum(sizes.values()) for sizes in fields]
        self.spans[role] = []
        for index, sizes in enumerate(fields):
            if index == 0 or totals[index - 1] >= VECTOR_SIZE:
                self._allocate(-(self.size + _lead(totals, index)) % VECTOR_SIZE)
            if totals[index]:
                self.spans[role].append(range(self.size, self.size + totals[index]))
            for field, size in sizes.items():
                self.addresses[field] = self._allocate(size)
        return slice(start, self.size)

    def _lay_draws(self, block: Instance, name: str, cell: Cell) -> None:
        self.addresses[block, name] = self.width
        columns = slice(self.width, self.width + cell.size * lane_count(block))
        self.width = columns.stop
        only_if: list[int] = []
        for param in block.declared.draws_only_if.get(name, ()):
            held = self.cells[block].get(param)
            if not held or held.role is not Role.CONSTANT or held.variable_length:  # a wire, for one
                only_if = []
                break
            start = self.addresses[block, param]
            only_if += range(start, start + held.size * lane_count(block))
        self.draws.append(DrawColumns(f"{block.name}.{name}", block.declared.fields[name], columns, only_if))

    def _lay_variable(self, order: list[_Value], role: Role) -> slice:
        start = self.size
        for block, name, cell in order:
            if cell.role is role and cell.variable_length:
                # Lanes that share an object share its constants too, but each has its own state.
                copies = lane_count(block) // len(block.objects)
                sizes = [np.size(_first_value(lane, name, cell)) for lane in block.objects]
                if role is Role.STATE:
                    self.variable_length[block, name] = [self._allocate(size) for size in sizes * copies]
                else:
                    self.variable_length[block, name] = [self._allocate(size) for size in sizes] * copies
        return slice(start, self.size)


def aligned_copy(image: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line."""
    room = np.empty(len(image) + 8)
    memory = room[-room.ctypes.data // 8 % 8 :][: len(image)]
    memory[:] = image
    return memory


def first_cells(block: Instance, cells: dict[str, Cell]) -> dict[str, Cell]:
    """For a block under `while`, the constants that keep the first values of its state and outputs."""
    if not block.activation.conditions or not block.restarts:
        return {}
    changing = {name: cell for name, cell in cells.items() if cell.role in (Role.STATE, Role.OUTPUT)}
    return {FIRST + name: cell._replace(role=Role.CONSTANT) for name, cell in changing.items()}


def pending_cells(block: Instance, cells: dict[str, Cell]) -> dict[str, Cell]:
    """For a background block, the places in which its methods write its outputs."""
    outputs = {name: cell for name, cell in cells.items() if cell.role is Role.OUTPUT and block.lag}
    return {PENDING + name: cell._replace(role=Role.SCRATCH) for name, cell in outputs.items()}


def lane_count(block: Instance) -> int:
    return math.prod(block.lanes)


def _lead(sizes: list[int], first: int) -> int:
    """How far it is to the next field that fills a vector. It is to be aligned, and the small ones stay next to it."""
    return sum(itertools.takewhile(lambda size: size < VECTOR_SIZE, map(sizes.__getitem__, range(first, len(sizes)))))


def _adjacent(addresses: Sequence[int]) -> bool:
    return isinstance(addresses, range) or all(address == addresses[0] + i for i, address in enumerate(addresses))


def _first_value(lane: object, name: str, cell: Cell) -> np.ndarray:
    if cell.role is Role.OUTPUT or name.startswith(FIRST):
        return vars(lane).get(name.removeprefix(FIRST), 0.0)
    # The one constant that has no value is a freshness flag with nothing wired to it, which is always new.
    value = getattr(lane, name)
    return np.ones(cell.shape) if isinstance(value, Fresh) else value
