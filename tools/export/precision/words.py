"""Says which of an export's words belong to each block."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....runtime.engine import Role
from ....runtime.netlist import Instance
from ..internals import Internals


class BlockWords:
    """The `blocks` that feed the controller and then its own, in the order of a tick, and their real words."""

    def __init__(self, internals: Internals) -> None:
        self._internals = internals
        self._layout = internals.schedule.memory
        controller = internals.controller
        self.sources = list(dict.fromkeys(internals.feeders))
        own = (block for block in controller.plan.in_order if block in controller.blocks)
        self.blocks = list(dict.fromkeys([*self.sources, *own]))

    def outputs(self, block: Instance) -> np.ndarray:
        return self._indices(block, Role.OUTPUT)

    def kept(self, block: Instance) -> np.ndarray:
        """What lasts from one tick to the next: a block's state, or an input."""
        return self._indices(block, Role.OUTPUT if block in self.sources else Role.STATE)

    def out_of_range(self) -> list[Instance]:
        """The blocks with a constant that a float cannot hold."""
        limits = np.finfo(np.float32)
        sizes = np.abs(self._layout.image())
        beyond = (sizes > float(limits.max)) & (sizes < np.inf) | (sizes > 0) & (sizes < float(limits.tiny))
        return [block for block in self.blocks if beyond[list(self._addresses(block, Role.CONSTANT))].any()]

    def _indices(self, block: Instance, role: Role) -> np.ndarray:
        return self._internals.indices(at for at in self._addresses(block, role) if self._internals.computed[at])

    def _addresses(self, block: Instance, role: Role) -> Iterator[int]:
        for name, cell in self._layout.cells[block].items():
            if cell.role is role and not cell.integer and (block, name) in self._layout.addresses:
                yield from self._layout.words_of(block, name)
