"""The words of memory that pass between a run and another process that runs one of its blocks."""

from __future__ import annotations

import numpy as np

from ..netlist import Instance, OutputRef
from .cells import Role
from .memory import PENDING, MemoryLayout


class BlockWords:
    """The addresses of a background block's words, in an order that is the same in any layout.

    Attributes
    ----------
    due
        The word that says whether it was due in the last tick, or 0 if it always is.
    sent, received
        What it reads in a tick: where the run has that, and where the process puts it.
    draws
        Its columns of the tape.
    results
        Its pending outputs and its state.
    constants
        What its params give.
    """

    def __init__(self, layout: MemoryLayout, block: Instance) -> None:
        cells = layout.cells[block]

        def words(names: list[str]) -> np.ndarray:
            return np.array([at for name in names for at in layout.words_of(block, name)], np.intp)

        refs = dict.fromkeys([*block.refs(), *(OutputRef(block, port) for port in block.signals)])
        read = [at for ref in refs for at in layout.addresses_of(ref)]
        clock = layout.clocks.get(block.activation)
        # The process sees no tick of a pause, so it is told of one when the block has just resumed.
        self.sent = np.array([*read, clock.since, clock.resumed] if clock else read, np.intp)
        self.received = np.array([*read, clock.since, clock.paused] if clock else read, np.intp)
        self.due = layout.gate(block.activation, needs_on_time=False)
        self.draws = words([name for name, cell in cells.items() if cell.role is Role.RANDOM])
        self.results = words([name for name, cell in cells.items() if cell.role is Role.STATE or PENDING in name])
        self.constants = words([name for name, cell in cells.items() if cell.role is Role.CONSTANT])
