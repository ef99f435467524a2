"""`Internals`: where the numbers of an export's state are in the memory of its controller's plan."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...runtime.engine import TICK, TIME, Schedule, Simulation, ccode
from ...runtime.netlist import Instance
from .controller import Controller


@dataclass(frozen=True)
class Internals:
    """What an export was written from. Its *words* are the numbers of its state, in order: the whole ones first."""

    controller: Controller
    schedule: Schedule
    variables: ccode.Variables
    computed: np.ndarray  # for each address, whether the C keeps it up to date
    taken: Sequence[int]  # the address of each number of the inputs
    given: Sequence[int]  # and of the outputs
    feeders: Sequence[Instance]  # the block of each input
    givers: Sequence[Instance]  # and of each output

    @cached_property
    def state(self) -> list[ccode.Variable]:
        return sorted((each for each in self.variables.all if each.changes), key=lambda each: not each.integer)

    @cached_property
    def addresses(self) -> np.ndarray:
        """Where each word is in the memory of the controller's plan."""
        return np.array([address for each in self.state for address in each.words], np.intp)

    @cached_property
    def whole(self) -> int:
        """How many words are whole numbers."""
        return sum(len(each.words) for each in self.state if each.integer)

    @property
    def clocks(self) -> tuple[np.ndarray, np.ndarray]:
        """Which words count ticks, and which hold the time."""
        own = self.schedule.memory.clocks.values()
        return self.indices([TICK, *(each.tick for each in own)]), self.indices([TIME, *(each.t for each in own)])

    def indices(self, addresses: Iterable[int]) -> np.ndarray:
        """Which words have one of these addresses."""
        return np.flatnonzero(np.isin(self.addresses, list(addresses)))

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(self.controller.plan, 0, compiled=True, schedule=self.schedule)
