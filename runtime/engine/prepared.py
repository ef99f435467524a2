"""Keeps what the simulations of one graph share, so that only the first pays for scheduling and compiling."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..netlist import Instance
from ..plan import Plan, with_margins
from ..usercode import has_users_code
from .cells import cells_of
from .retuner import Retuner
from .schedule import Schedule
from .structure import Structure

if TYPE_CHECKING:
    from .compiler.cache import KernelCode
    from .compiler.kernel import Kernel
    from .native import LinkedTick, TickLinker


class Prepared:
    """A plan's `structure`, its memory before tick 0, and its compiled tick. Threads may share it.

    A program may alter its own classes and globals between runs, so what comes from users' blocks is looked at again.
    """

    def __init__(
        self, plan: Plan, schedule: Schedule | None = None, built_in: dict[Kernel, KernelCode] | None = None
    ) -> None:
        self.structure = Structure(plan, schedule)
        self._users_blocks = [block for block in self.structure.layout.cells if has_users_code(block.declared.cls)]
        self._forms = list(map(_form, self._users_blocks))
        self._image: np.ndarray | None = None
        self._built_in = built_in
        self._linker: TickLinker | None = None

    def is_current(self) -> bool:
        """Whether users' blocks still have the methods and the forms of value that were scheduled."""
        return list(map(_form, self._users_blocks)) == self._forms

    def image(self) -> np.ndarray:
        """The memory before tick 0, which is not to be written."""
        if self._image is None or self._users_blocks:
            self._image = self.structure.layout.image()
            vars(self).pop("retuner", None)  # it holds an image too
        return self._image

    @cached_property
    def retuner(self) -> Retuner:
        return Retuner(self.structure)

    def tick(self, report: Callable[[str, int, int], None]) -> LinkedTick:
        from .native import TickLinker

        self._linker = self._linker or TickLinker(self.structure.schedule, self._built_in)
        return self._linker.link(report)


class PreparedPlans:
    """What has been prepared for one plan, in each form that a run adapts it to.

    It shares the code of built-in blocks with a `relative`, which serves the same graph with other params.
    """

    def __init__(self, relative: PreparedPlans | None = None) -> None:
        self._kept: dict[object, Prepared] = {}
        self._with_margins: dict[object, Plan] = {}
        self._built_in: dict[Kernel, KernelCode] = relative._built_in if relative else {}

    def of(self, plan: Plan) -> Prepared:
        prepared = self._kept.get(plan.adaptations)
        if prepared is None or not prepared.is_current():
            prepared = self._kept[plan.adaptations] = Prepared(plan, built_in=self._built_in)
        return prepared

    def with_margins(self, plan: Plan) -> Plan:
        """The plan with its margins. They are found again only if a user's block may have a part in them."""
        if kept := self._with_margins.get(plan.adaptations):
            return kept
        found = with_margins(plan)
        # A rig with devices is analysed as `sim`, whose blocks are not in this plan.
        if found is plan or not (plan.devices or any(has_users_code(block.declared.cls) for block in plan.blocks)):
            self._with_margins[plan.adaptations] = found
        return found


def _form(block: Instance) -> object:
    return cells_of(block), [getattr(block.declared.cls, method) for method in block.declared.methods]
