"""Finds the transitions of a graph's state machines in a run's rows, and keeps a bounded number of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..authoring import StateChart
from ..errors import GraphError, Problem
from ..netlist import Instance, OutputRef, elements, signal_of
from ..plan import Plan

MOST_OF_A_MACHINE = 20_000  # transitions that are kept: half of them its first, and half its last
MOST_IN_ALL = 200_000


class Machine(NamedTuple):
    """A state machine, with the column of a row that is 1 in each of its states."""

    name: str
    states: Sequence[str]
    columns: Sequence[int]


class StateChange(NamedTuple):
    """A transition that a machine made. `tick` is the first in the state `target`."""

    tick: int
    t: float
    machine: str
    source: str
    target: str


class StateHistory(NamedTuple):
    """The transitions that are kept of one machine, in order. States are given by their indices.

    `numbers` counts each among all that the machine made, from 0, so it jumps where some are left out.
    """

    machine: Machine
    numbers: np.ndarray
    ticks: np.ndarray
    sources: np.ndarray
    targets: np.ndarray

    @property
    def total(self) -> int:
        return int(self.numbers[-1]) + 1 if len(self.numbers) else 0


def state_charts(plan: Plan) -> dict[Instance, StateChart]:
    """Each machine's chart, outer machines first. Raises `GraphError` if one does not fit its block."""
    charts = {block: chart for block in plan.blocks for lane in block.objects[:1] if (chart := lane.state_chart())}
    for block, (states, transitions) in charts.items():
        if not block.signals or signal_of(_state_output(block)).size != len(states) or not states:
            found = f"the chart of {block.name} has {len(states)} states, but its first output has another size"
            raise GraphError([Problem(block.where, f"{found}. Give that output an element for each state.")])
        named = {target for _, target, _ in transitions} | {source for source, _, _ in transitions if source}
        if unknown := named.difference(states):
            found = f"a transition of {block.name} names {min(unknown)}, which is not a state of its chart"
            raise GraphError([Problem(block.where, f"{found}. Add it to the states.")])
    return dict(sorted(charts.items(), key=lambda item: item[0].name.count(".")))


def watching_machines(plan: Plan) -> Plan:
    """The plan with a probe for each machine whose state is not recorded already."""
    return plan.watching_unrecorded(map(_state_output, state_charts(plan)))


def watched_machines(plan: Plan, row: Sequence[tuple[OutputRef, int]] | None = None) -> list[Machine]:
    """The machines whose states are in a `row` of these elements, which is by default that of the plan's probes."""
    charts = state_charts(plan)
    if not charts:
        return []
    row = row or plan.row_elements
    column_of = {element: column for column, element in enumerate(row)}
    outputs = {block: elements(_state_output(block)) for block in charts}
    return [
        Machine(block.name, charts[block].states, [column_of[element] for element in output])
        for block, output in outputs.items()
        if all(element in column_of for element in output)
    ]


def _state_output(block: Instance) -> OutputRef:
    return OutputRef(block, next(iter(block.declared.outputs)))


class TransitionLog:
    """A sink that counts every transition, and keeps each machine's first and last ones.

    A write is a fixed number of array operations, however many machines chatter, so a real-time loop can afford it.
    """

    def __init__(self, machines: Sequence[Machine], rate: float) -> None:
        self.machines = machines
        self.rate = rate
        sizes = [len(machine.states) for machine in machines]
        self._columns = np.array([column for machine in machines for column in machine.columns], int)
        self._indices = np.array([index for size in sizes for index in range(size)], int)
        self._starts = np.flatnonzero(self._indices == 0)
        self._half = max(min(MOST_OF_A_MACHINE, MOST_IN_ALL // max(len(machines), 1)) // 2, 1)
        self._kept = np.full((len(machines), 2 * self._half, 3), 0)  # tick, source, target; the second half is a ring
        self._counts = np.zeros(len(machines), int)
        self._states = np.zeros(len(machines), int)
        self._active = self._indices == 0

    def write(self, tick: int, rows: np.ndarray) -> None:
        self.write_at(range(tick, tick + len(rows)), rows)

    def write_at(self, ticks: range | np.ndarray, rows: np.ndarray) -> None:
        """Take the rows of some rising ticks. A transition in a gap is put at the first tick after it."""
        active = np.column_stack([self._active, rows.T[self._columns] > 0.5])
        changed = np.flatnonzero((active[:, 1:] != active[:, :-1]).any(axis=0))
        if not len(changed):
            return
        self._active = active[:, -1]
        entered = np.maximum.reduceat(active[:, changed + 1] * self._indices[:, None], self._starts)
        states = np.column_stack([self._states, entered])
        self._states = states[:, -1]
        moved = states[:, 1:] != states[:, :-1]
        numbers = self._counts[:, None] + moved.cumsum(axis=1) - 1
        self._counts = numbers[:, -1] + 1
        wanted = (numbers < self._half) | (numbers >= self._counts[:, None] - self._half)
        machine, at = np.nonzero(moved & wanted)
        when = changed[at] + ticks.start if isinstance(ticks, range) else ticks[changed[at]]
        slots = self._slots(numbers[machine, at])
        self._kept[machine, slots] = np.column_stack([when, states[machine, at], states[machine, at + 1]])

    def history(self, index: int) -> StateHistory:
        """What is kept of the machine at an index."""
        count = self._counts[index]
        first = np.arange(min(count, self._half))
        last = np.arange(max(self._half, count - self._half), count)
        numbers = np.concatenate([first, last])
        return StateHistory(self.machines[index], numbers, *self._kept[index, self._slots(numbers)].T)

    def changes(self) -> list[StateChange]:
        """Every transition that is kept, in order of time."""
        found = []
        for index, (name, states, _) in enumerate(self.machines):
            history = self.history(index)
            for tick, source, target in zip(history.ticks, history.sources, history.targets, strict=True):
                t = int(tick) / self.rate
                found.append(StateChange(int(tick), t, name, states[int(source)], states[int(target)]))
        return sorted(found, key=lambda change: change.tick)

    @property
    def counts(self) -> dict[str, int]:
        """How many transitions each machine has made, with those that are not kept."""
        return {machine.name: int(count) for machine, count in zip(self.machines, self._counts, strict=True)}

    def _slots(self, numbers: np.ndarray) -> np.ndarray:
        return np.where(numbers < self._half, numbers, self._half + numbers % self._half)
