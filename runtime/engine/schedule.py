"""Turns a plan into the steps of one tick.

A step calls one kernel some number of times, with addresses that advance evenly. The elements of a vector, the copies
of a subgraph and like blocks at one level all become such a loop, so code size does not grow with their number.

The steps that give a system's rate have its link as their gate. The tick skips them, and its integrator calls them.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..authoring import Integrated
from ..netlist import BACKGROUND, Activation, Instance
from ..plan import Plan, System
from ..system import without_collector
from . import engine_kernels, metric_kernels
from .cells import Role, cells_of, kernel_of
from .compiler.kernel import VECTOR_SIZE, Kernel
from .memory import FIRST, ON_TIME, PENDING, RATE, TICK, TIME, MemoryLayout, first_cells, lane_count, pending_cells
from .system_copies import SystemCopies, kept_cell, read_inside

Row = tuple[int, ...]
Lane = tuple[Instance, int]


class TickStep(NamedTuple):
    """Calls of one kernel, whose addresses begin at `starts` and advance by `strides`."""

    kernel: Kernel
    gate: int  # the address of the flag that says it is due, or 0 if it always is
    calls: int
    starts: Row
    strides: Row

    def addresses(self, call: int) -> Row:
        return tuple(start + call * stride for start, stride in zip(self.starts, self.strides, strict=True))


class _Batch(NamedTuple):
    kernel: Kernel
    gate: int
    rows: list[Row]
    lanes: list[Lane]


class Schedule:
    """The `steps` of one tick, and the layout of the `memory` that they work on.

    `lanes[i][j]` is the block and element that call j of step i serves; the engine's own steps have none.
    `links` has the address of the link of each system that is integrated.
    The first `output_steps` steps compute the outputs, and check that they are finite. The first
    `checked_steps` also make the blocks' own checks.
    """

    @without_collector()
    def __init__(self, plan: Plan) -> None:
        cells = {block: cells_of(block) for level in plan.levels for block in level}
        for block, own in cells.items():
            own |= first_cells(block, own) | pending_cells(block, own)
        joined = {(member, "update") for system in plan.systems for member in system.members}
        self._kernels = {
            (block, method): kernel_of(block, cells[block], method)
            for block in cells
            if block not in plan.idle and not plan.is_detached(block)
            for method in block.declared.methods
            if (block, method) not in joined
        }
        cells |= {system.block: cells_of(system.block) | kept_cell(system) for system in plan.systems}
        levels = [self._families(level, "output") for level in plan.levels]
        families = list(_each_once([*itertools.chain(*levels), *([block] for block in cells)]))
        self.memory = memory = MemoryLayout(families, cells, plan)
        self.idle = plan.idle
        self._is_detached = plan.is_detached
        self.links: dict[Instance, int] = {}
        self._batches: list[_Batch] = []
        blocks = [block for family in families for block in family]
        self._awake = set[Activation | Instance](plan.idle)

        slow = (at for period, at in memory.periods.items() if period > 1)
        self._add(engine_kernels.DIVIDE, [(at + 1, at + 2, TICK, at, ON_TIME) for at in slow])
        self._add_method(self._families(blocks, "read"), "read")
        for level, members in zip(levels, plan.levels, strict=True):
            self._wake(members)
            for block in members:
                if block.lag and block not in plan.idle:
                    self._release(block)
            # Held values go first, so that their stores are done with by the time they are read.
            self._add_method(sorted(level, key=lambda family: not family[0].wires), "output")
        self._check_finite()
        output_batches = len(self._batches)
        self._add_method(self._families(blocks, "check"), "check")
        checked_batches = len(self._batches)
        self._add_method(self._families(blocks, "write"), "write")
        recorded = (address for probe in plan.probes for address in memory.addresses_of(probe.source))
        self._add(engine_kernels.RECORD, list(enumerate(recorded)))
        for block in blocks:
            if block.lag and block not in plan.idle and not plan.is_detached(block):
                self._add_job(block)
        self._add_method(self._families(blocks, "update"), "update")
        for system in plan.systems:
            self._add_system(system)
        self._add_metrics()  # last, so that a tick that fails is not measured
        self._add(engine_kernels.ADVANCE, [(TICK, TIME, RATE)])

        self.steps: list[TickStep] = []
        self.lanes: list[list[Lane]] = []
        self.output_steps = 0
        self.checked_steps = 0
        for index, (kernel, gate, rows, lanes) in enumerate(self._batches):
            for step, served in even_steps(kernel, gate, rows):
                self.steps.append(step)
                self.lanes.append(lanes[served])
                self.output_steps += index < output_batches
                self.checked_steps += index < checked_batches

    @cached_property
    def holders(self) -> list[Lane]:
        """The lanes whose blocks have hooks such as `reset`, and so may hold state outside the memory."""
        hooks = ("reset", "snapshot", "restore", "close")
        running = (block for block in self.memory.cells if block not in self.idle and not self._is_detached(block))
        holders = [block for block in running if any(map(block.declared.overrides, hooks))]
        return [lane for block in holders for lane in lanes_of(block)]

    def rows(self, block: Instance, kernel: Kernel) -> list[Row]:
        """The addresses that a kernel takes, in each lane of a block."""
        cells = self.memory.cells[block]
        names = (PENDING + slot.name if PENDING + slot.name in cells else slot.name for slot in kernel.slots)
        columns = [column for name in names for column in self.memory.lane_addresses(block, name)]
        return list(zip(*columns, strict=True)) or [()] * lane_count(block)

    def blocks_of(self, kernel: Kernel) -> list[Instance]:
        return list(dict.fromkeys(block for (block, _), own in self._kernels.items() if own == kernel))

    def steps_behind(self, link: int) -> list[int]:
        """The indices of the steps that give a system's rate."""
        return [index for index, step in enumerate(self.steps) if step.gate == link]

    def _families(self, blocks: Sequence[Instance], method: str) -> list[list[Instance]]:
        families: dict[tuple[Kernel, Activation], list[Instance]] = {}
        for block in blocks:
            if not block.lag and (kernel := self._kernels.get((block, method))):
                families.setdefault((kernel, block.activation), []).append(block)
        return list(families.values())

    def _add_method(self, families: list[list[Instance]], method: str) -> None:
        for family in families:
            kernel = self._kernels[family[0], method]
            gate = self.memory.gate(family[0].activation, needs_on_time=method in ("read", "write"))
            self._add_calls(kernel, family, gate)

    def _add_calls(self, kernel: Kernel, family: list[Instance], gate: int, time: int = TIME) -> None:
        """Call a kernel in each lane of some blocks, which read their `t` at the address `time`."""
        for slot in kernel.slots:
            copies = [row for block in family for row in self._gathers(block, slot.name)]
            self._add(engine_kernels.COPY, copies, gate)
        for block in family:
            rows = self.rows(block, kernel)
            if time != TIME:
                rows = [tuple(time if address == TIME else address for address in row) for row in rows]
            self._add(kernel, rows, gate, lanes_of(block))

    def _add_job(self, block: Instance) -> None:
        """One whole run of a background block. Its inputs are all known by now, and its outputs stay pending."""
        gate = self.memory.gate(block.activation, needs_on_time=False)
        self._add(engine_kernels.COPY, [row[::-1] for row in self._pending_rows(block)], gate)
        for method in block.declared.methods:
            self._add_calls(self._kernels[block, method], [block], gate)

    def _release(self, block: Instance) -> None:
        """Give out a background block's pending outputs its latency after each run, and `initial` until the first."""
        release = self.memory.releases[block]
        clock = self.memory.clocks.get(block.activation)
        tick, paused = (clock.tick, clock.paused) if clock else (TICK, release.never)
        self._add(engine_kernels.RELEASE, [(release.due, release.period, release.lag, tick, paused)])
        self._add(engine_kernels.COPY, self._pending_rows(block), release.due)
        [ready], *initials = (self.memory.addresses_of(wire.source) for wire in block.wires[BACKGROUND])
        for port, initial in zip(block.declared.outputs, initials, strict=True):
            words = zip(self.memory.words_of(block, port), itertools.cycle(initial))
            self._add(engine_kernels.STAND_IN, [(to, source, ready) for to, source in words])

    def _pending_rows(self, block: Instance) -> list[Row]:
        """For each word of a background block's outputs, its address and that of its pending value."""
        words = self.memory.words_of
        pairs = (zip(words(block, port), words(block, PENDING + port), strict=True) for port in block.signals)
        return [row for rows in pairs for row in rows]

    def _add_system(self, system: System) -> None:
        block = system.block
        copies = SystemCopies(system, self.memory)
        gate = self.memory.gate(block.activation, needs_on_time=False)
        self._add(engine_kernels.COPY, copies.states_in, gate)
        self._add(engine_kernels.COPY, copies.keep if system.is_integrated else copies.feed, gate)
        self._add_calls(self._kernel(block, "update"), [block], gate)
        self._add(engine_kernels.COPY, copies.states_out, gate)
        if system.is_integrated:
            self._add(engine_kernels.COPY, copies.put_back, gate)
            self._add_calls(self._kernel(block, "check"), [block], gate)
            self._add_rates(system, copies)

    def _add_rates(self, system: System, copies: SystemCopies) -> None:
        """The steps from a system's trial state to what it is fed. They use the members' own memory."""
        link = self.links[system.block] = self.memory.addresses[system.block, "link"]
        time = self.memory.addresses[system.block, "time"]
        # A block may multiply an input by 0 before that is due, so the last trial must leave no NaN there.
        self._add(engine_kernels.COPY, [*copies.put_back, *copies.states_out], link)
        for member in read_inside(system):
            self._add_calls(self._kernels[member, "output"], [member], link, time)
        for member, _ in system.states:
            if issubclass(member.declared.cls, Integrated):
                kernel = self._kernel(member, "update")._replace(function=Integrated._put_rate)
                self._kernels[member, "update"] = kernel
                self._add_calls(kernel, [member], link, time)
        self._add(engine_kernels.COPY, copies.feed, link)

    def _add_metrics(self) -> None:
        memory = self.memory
        self._add(metric_kernels.WINDOW, [layout.window_row(TICK) for layout in memory.metrics])
        for layout in memory.metrics:
            gate = layout.addresses["due"].start
            x = [address for probe in layout.metric.probes for address in memory.addresses_of(probe.source)]
            self._add(engine_kernels.COPY, layout.gathers(x), gate)
            for kernel, rows in layout.calls(x):
                self._add(kernel, rows, gate)

    def _kernel(self, block: Instance, method: str) -> Kernel:
        return self._kernels.setdefault((block, method), kernel_of(block, self.memory.cells[block], method))

    def _wake(self, level: list[Instance]) -> None:
        """Test the conditions that a level is the first to need, and restart those of its blocks that resume."""
        memory = self.memory
        blocks = [block for block in level if block.activation.conditions and block not in self._awake]
        for activation in dict.fromkeys(block.activation for block in blocks if block.activation not in self._awake):
            conditions = [memory.addresses[ref] + index for ref, index in activation.conditions]
            row = (*memory.clocks[activation], TICK, TIME, RATE, memory.periods[activation.period], *conditions)
            self._add(engine_kernels.activate(len(conditions)), [row])
            self._awake.add(activation)
        for block in blocks:
            self._restart(block, memory.clocks[block.activation].resumed)
        self._awake.update(blocks)

    def _restart(self, block: Instance, gate: int) -> None:
        memory = self.memory
        cells = memory.cells[block]
        for name in (name for name in cells if FIRST + name in cells):
            cell = cells[name]
            to = memory.addresses[block, name]
            first = memory.addresses[block, FIRST + name]
            offsets = range(0, cell.size * lane_count(block), cell.size if cell.variable_length else 1)
            self._add(engine_kernels.copy_of(cell), [(to + offset, first + offset) for offset in offsets], gate)
        if block.has_state_in_python and not self._is_detached(block):
            self._add(engine_kernels.RENEW, [()], gate, [(block, 0)])

    def _check_finite(self) -> None:
        """Check the outputs: in a small tick field by field, as a read across fresh stores would wait for them all."""
        spans: list[range] = []
        for span in self.memory.spans[Role.OUTPUT]:
            last = spans[-1] if spans else None
            if last and last.stop == span.start and len(last) % VECTOR_SIZE == 0 and len(span) >= VECTOR_SIZE:
                spans[-1] = range(last.start, span.stop)
            else:
                spans.append(span)
        if len(spans) > len(engine_kernels.SPANS):
            spans = [range(spans[0].start, spans[-1].stop)]
        if spans:
            self._add(engine_kernels.finite_check(list(map(len, spans))), [tuple(span.start for span in spans)])

    def _gathers(self, block: Instance, name: str) -> Iterator[Row]:
        """The copies that bring an input's scattered elements side by side."""
        memory = self.memory
        if memory.cells[block][name].role is Role.INPUT and (block, name) in memory.addresses:
            yield from enumerate(memory.addresses_of(block.wires[name][0].source), memory.addresses[block, name])

    def _add(self, kernel: Kernel, rows: list[Row], gate: int = 0, lanes: Sequence[Lane] = ()) -> None:
        if not rows:
            return
        if not self._batches or self._batches[-1][:2] != (kernel, gate):
            self._batches.append(_Batch(kernel, gate, [], []))
        self._batches[-1].rows.extend(rows)
        self._batches[-1].lanes.extend(lanes)


def lanes_of(block: Instance) -> list[Lane]:
    return [(block, index) for index in range(lane_count(block))]


def even_steps(kernel: Kernel, gate: int, rows: list[Row]) -> Iterator[tuple[TickStep, slice]]:
    """The steps that call a kernel with each row of addresses in turn, and which rows each serves."""
    for start, stop in _even_runs(rows):
        strides = tuple(b - a for a, b in zip(rows[start], rows[min(start + 1, stop - 1)], strict=True))
        yield TickStep(kernel, gate, stop - start, rows[start], strides), slice(start, stop)


def _each_once(families: list[list[Instance]]) -> Iterator[list[Instance]]:
    """The families, with each block kept only in its first."""
    seen = set[Instance]()
    for family in families:
        if new := [block for block in family if block not in seen]:
            seen.update(new)
            yield new


def _even_runs(rows: list[Row]) -> Iterator[tuple[int, int]]:
    """Cut the rows where their spacing changes. A row that starts a long run is not given to a pair before it."""
    bends = (np.flatnonzero(np.diff(rows, n=2, axis=0).any(axis=1)) + 1).tolist() if len(rows) > 2 else []
    start = 0
    for bend, following in zip(bends, [*bends[1:], len(rows) - 1], strict=False):
        if bend > start:
            stop = bend if bend - start == 1 and following - bend > 1 else bend + 1
            yield start, stop
            start = stop
    yield start, len(rows)
