"""Changes of params that are planned for a run. All are checked and worked out before it starts."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..document import Node
from ..engine import Change, Simulation
from ..errors import GraphError, Problem
from ..netlist import Instance
from ..plan import Meter, Plan

if TYPE_CHECKING:
    from ..record import Logs


class Planned(NamedTuple):
    tick: int
    params: dict[str, Node]


class Changes:
    """`inputs` are the files that they read. The `meters` are revised by each change that is made."""

    def __init__(self, simulation: Simulation, planned: Sequence[Planned], logs: Logs) -> None:
        self.simulation, self.logs = simulation, logs
        self._waiting: deque[tuple[Planned, Change]] = deque()
        self.made: list[Planned] = []
        self.inputs: list[Path] = []
        self.meters: Sequence[Meter] = ()
        so_far: dict[str, Node] = {}
        for entry in sorted(planned, key=lambda entry: entry.tick):
            so_far |= entry.params
            change = simulation.prepare(**so_far)
            keep_devices(simulation.plan, change.plan, entry.params)
            self._waiting.append((entry, change))
            self.inputs += change.plan.inputs

    def apply_due(self) -> float:
        """Make those of the coming tick. Returns the tick of the next."""
        while self._waiting and self._waiting[0][0].tick <= self.simulation.tick:
            self.make(*self._waiting.popleft())
        return self._waiting[0][0].tick if self._waiting else math.inf

    def make(self, entry: Planned, change: Change) -> None:
        self.simulation.apply(change)
        self.made.append(entry)
        for meter, metric in zip(self.meters, change.plan.metrics, strict=False):
            meter.revise(self.simulation.tick, metric)
        self.logs.event(entry.tick, "change", params=entry.params, plan=change.plan)


def changed_values(old: Instance, new: Instance) -> list[str]:
    return [key for key, value in old.values.items() if not np.array_equal(value.data, new.values[key].data)]


def keep_devices(before: Plan, after: Plan, params: dict[str, Node]) -> None:
    for old, new in zip(before.devices, after.devices, strict=True):
        for key in changed_values(old, new):
            message = f"this changes {old.name}.{key}, which is fixed once a device is open. Start a new run."
            raise GraphError(Problem(node.where, f"{name}: {message}") for name, node in params.items())
