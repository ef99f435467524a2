"""Changes of params that are planned for a run. All are checked and worked out before it starts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..document import Node
from ..engine import Change, Simulation
from ..errors import GraphError, Problem
from ..netlist import Instance
from ..plan import Meter, Plan, with_margins
from ..record import Logs


class PlannedChange(NamedTuple):
    """New values of params, to be set before a tick."""

    tick: int
    params: dict[str, Node]


class ChangeQueue:
    """A run's changes of params. `inputs` are the files that they read, and each one revises the run's `meters`."""

    def __init__(self, simulation: Simulation, planned: Sequence[PlannedChange], logs: Logs) -> None:
        self.simulation = simulation
        self.logs = logs
        self._waiting: deque[tuple[PlannedChange, Change]] = deque()
        self.made: list[PlannedChange] = []
        self.inputs: list[Path] = []
        self.meters = [Meter(metric) for metric in simulation.plan.metrics]
        so_far: dict[str, Node] = {}
        for entry in sorted(planned, key=lambda entry: entry.tick):
            change = self.prepare(entry.params, so_far)
            so_far |= entry.params
            self._waiting.append((entry, change))
            self.inputs += change.plan.inputs

    def prepare(self, params: dict[str, Node], earlier: dict[str, Node]) -> Change:
        """Work out a change that comes after those of the `earlier` params. Raises `GraphError`."""
        change = self.simulation.prepare(**earlier | params)
        refuse_device_changes(self.simulation.plan, change.plan, params)
        return change._replace(plan=with_margins(change.plan))

    def apply_due(self) -> float:
        """Make the changes that are due before the coming tick. Returns the tick of the next one."""
        while self._waiting and self._waiting[0][0].tick <= self.simulation.tick:
            self.make(*self._waiting.popleft())
        return self._waiting[0][0].tick if self._waiting else math.inf

    def make(self, entry: PlannedChange, change: Change) -> None:
        self.simulation.apply(change)
        self.made.append(entry)
        for meter, metric in zip(self.meters, change.plan.metrics, strict=False):
            meter.revise(self.simulation.tick, metric)
        self.logs.event(entry.tick, "change", params=entry.params, plan=change.plan)


def changed_values(old: Instance, new: Instance) -> list[str]:
    """The names of a block's parameters that differ between two plans."""
    return [key for key, value in old.values.items() if not np.array_equal(value.data, new.values[key].data)]


def refuse_device_changes(before: Plan, after: Plan, params: dict[str, Node]) -> None:
    """Raise `GraphError`, at `params`, if a device or an endpoint has other parameters in the later plan."""
    for old, new in zip(before.devices + before.endpoints, after.devices + after.endpoints, strict=True):
        if changed := changed_values(old, new):
            kind = "a device" if old in before.devices else "a link"
            message = f"this changes {old.name}.{changed[0]}, which is fixed once {kind} is open. Start a new run."
            raise GraphError(Problem(node.where, f"{name}: {message}") for name, node in params.items())
