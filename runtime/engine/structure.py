"""Decides whether other params keep a plan's structure, so that a simulation can take them as mere numbers."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..document import Node
from ..errors import GraphError, Problem
from ..files import digest
from ..netlist import Instance
from ..plan import Plan
from .schedule import Schedule


class Change(NamedTuple):
    """New parameter values, checked and with all that derives from them, ready to apply between two ticks.

    `params` are those that were asked for. Without them, it stands for the value of every param.
    """

    plan: Plan
    image: np.ndarray
    params: dict[str, Node] | None = None


class Structure:
    """What is fixed once a simulation of `plan` is made: the steps of its tick, and the `layout` of its memory."""

    def __init__(self, plan: Plan, schedule: Schedule | None = None) -> None:
        self.plan = plan
        self.schedule = schedule or Schedule(plan)
        self.layout = self.schedule.memory

    @cached_property
    def code_key(self) -> str:
        """A hash that is equal, in any process, for structures that share their compiled code."""
        return digest(
            [
                (kernel.function.__qualname__, kernel.slots, kernel.routines, *rest)
                for kernel, *rest in self.schedule.steps
            ]
        )

    @cached_property
    def layout_key(self) -> str:
        """A hash that is equal, in any process, for structures that keep every value at the same address."""
        layout = self.layout
        addresses = [(block.name, name, address) for (block, name), address in layout.addresses.items()]
        lags = [(block.period, block.lag) for block in layout.releases]
        return digest(layout.size, layout.periods, lags, list(layout.variable_length.values()), addresses)

    def change_to(self, plan: Plan, params: dict[str, Node]) -> Change:
        """The change that takes a run to another plan. Raises `GraphError`, at `params`, if the structure differs."""
        other = Structure(plan)
        if other._fixed != self._fixed:
            found = "this changes a shape, a length, a rate, the blocks' order, a block's method or what one has opened"
            raise GraphError(Problem(node.where, f"{name}: {found}. Start a new run.") for name, node in params.items())
        return Change(plan, other.layout.image())

    def keeps_open(self, plan: Plan) -> bool:
        """Whether a plan of the same blocks has the same values for all that they open in a run."""
        pairs = zip(self.plan.blocks, plan.blocks, strict=True)
        return all(new is old or _opened(new) == _opened(old) for old, new in pairs)

    @cached_property
    def _fixed(self) -> object:
        blocks = [(block.name, _opened(block)) for block in self.plan.blocks]
        return blocks, self.plan.rate, self.schedule.steps, self.layout_key


def _opened(block: Instance) -> list[object]:
    values = (block.values[name].data for name in block.declared.fixed_in_a_run)
    return [data.tolist() if isinstance(data, np.ndarray) else data for data in values]
