"""Decides whether other params keep a plan's structure, so that a simulation can take them as mere numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..document import Node
from ..errors import GraphError, Problem
from ..files import digest
from ..netlist import Instance
from ..plan import Plan, Reviser
from .cells import cells_of
from .schedule import Schedule


class Change(NamedTuple):
    """New parameter values, checked and with all that derives from them, ready to apply between two ticks.

    `params` are those that were asked for. Without them, it stands for the value of every param.
    """

    plan: Plan
    image: np.ndarray
    params: dict[str, Node] | None = None


class Variations(NamedTuple):
    """How the memory images of n points differ from that of a structure."""

    addresses: np.ndarray  # (k,): the words that may differ
    words: np.ndarray  # (n, k): their values, or for integers their bits
    fits: np.ndarray  # (n,): False where a point has a mistake or needs a new plan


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
        return digest(layout.size, layout.periods, list(layout.variable_length.values()), addresses)

    def change_to(self, plan: Plan, params: dict[str, Node]) -> Change:
        """The change that takes a run to another plan. Raises `GraphError`, at `params`, if the structure differs."""
        other = Structure(plan)
        if other._fixed != self._fixed:
            found = "this changes a shape, a length, a rate, the blocks' order or what one has opened"
            raise GraphError(Problem(node.where, f"{name}: {found}. Start a new run.") for name, node in params.items())
        return Change(plan, other.layout.image())

    @cached_property
    def _fixed(self) -> object:
        blocks = self.plan.blocks
        values = (block.values[name].data for block in blocks for name in block.declared.fixed_in_a_run)
        opened = [data.tolist() if isinstance(data, np.ndarray) else data for data in values]
        return opened, self.plan.rate, [block.name for block in blocks], self.schedule.steps, self.layout_key


class Retuner:
    """Works out changes between runs, much faster than by making a plan and a schedule for each."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._reviser = Reviser(structure.plan)
        self._overrides = structure.plan.overrides
        self._footprints: dict[Instance, object] = {}
        self._systems: dict[Instance, Instance] = {}  # the latest copy of each one's hidden block

    def retune(self, overrides: dict[str, Node]) -> bool:
        """Go to other overrides. Returns False if they need a new plan, and the retuner must then not be used again."""
        self._overrides = overrides
        altered = self._reviser.revise(overrides)
        return altered is not None and all(map(self._still_fits, altered)) and self._revise_systems(set(altered))

    def variations(self, points: Mapping[str, Sequence[Node]]) -> Variations:
        """The images of many points, given as a column of equal length for each param that varies."""
        structure = self._structure
        own = structure.layout.image().view(np.int64)
        retuner = Retuner(structure)
        differences = []
        for nodes in zip(*points.values(), strict=True):
            if retuner.retune(structure.plan.overrides | dict(zip(points, nodes, strict=True))):
                image = retuner.change().image.view(np.int64)
                differences.append({int(at): image[at] for at in np.flatnonzero(image != own)})
            else:
                differences.append(None)
                retuner = Retuner(structure)
        addresses = sorted({at for found in differences for at in found or ()})
        words = np.array([[(found or {}).get(at, own[at]) for at in addresses] for found in differences], np.int64)
        fits = np.array([found is not None for found in differences], bool)
        return Variations(np.array(addresses, np.intp), words.view(np.float64), fits)

    def change(self) -> Change:
        """The change to the latest overrides. A simulation must be reset after it, as a block may open other things."""
        plan = self._structure.plan
        revised = self._reviser.revised
        blocks = [revised.get(block, block) for block in plan.blocks]
        image = self._structure.layout.image(revised | self._systems)
        return Change(replace(plan, overrides=self._overrides, blocks=blocks), image)

    def _revise_systems(self, altered: set[Instance]) -> bool:
        """Put together again each system with an altered member. Returns False if one no longer fits."""
        for system in self._structure.plan.systems:
            if not altered.isdisjoint(system.members):
                try:
                    block = self._systems[system.block] = system.revised(self._reviser.revised).block
                except GraphError:
                    return False
                if _footprint(block) != _footprint(system.block):
                    return False
        return True

    def _still_fits(self, block: Instance) -> bool:
        if block not in self._footprints:
            self._footprints[block] = _footprint(block)
        return _footprint(self._reviser.revised[block]) == self._footprints[block]


def _footprint(block: Instance) -> object:
    """What a block's own numbers bring to the structure: its cells, their lengths, its feedthrough and its programs."""
    cells = cells_of(block)
    variable_length = [name for name, cell in cells.items() if cell.variable_length]
    lengths = [np.shape(getattr(lane, name)) for lane in block.objects for name in variable_length]
    feedthrough = [[lane.feeds_through(port) for port in block.declared.inputs] for lane in block.objects]
    programs = [getattr(block.objects[0], name, None) for name in block.declared.routines]
    return cells, lengths, feedthrough, programs
