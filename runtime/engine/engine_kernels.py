"""The engine's own steps in a tick. They are kernels like any block's, so they too are written once."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ..errors import Fault
from .cells import Cell
from .compiler.kernel import Kernel, Slot
from .memory import Clock

SPANS = [f"span{index}" for index in range(16)]  # the slots that the finite check may have


def _copy(self: Any) -> None:
    self.to = self.source


def stop_unless_finite(self: Any) -> None:
    """Fail if a signal is not finite. Compiled, this is vector code from llvm_kernels.py, which LLVM would not find."""
    for name in SPANS:
        if not np.isfinite(getattr(self, name, 0.0)).all():
            raise Fault


def stamp(self: Any) -> None:
    """Count the time since the last stamp. Compiled, this reads the processor's counter, so only ratios count."""
    now = time.perf_counter_ns()
    self.spent += now - self.last
    self.last = now


def _divide(self: Any) -> None:
    self.due = self.tick % self.period == 0
    self.due_on_time = self.due * self.on_time


def _activate(self: Any) -> None:
    """Run the clock of the blocks under some conditions. It starts from 0 whenever all of those come to hold."""
    running = True
    for condition in self.conditions:
        running = running and condition != 0
    self.resumed = running and self.paused != 0
    self.paused = not running
    if self.resumed:
        self.since = self.graph_tick
    self.tick = self.graph_tick - self.since
    self.t = self.tick / self.rate if self.since else self.graph_t  # the graph's own, which a tool may hold still
    self.due = running and (self.period == 1 or self.tick % self.period == 0)


def _release(self: Any) -> None:
    self.due = self.paused == 0 and self.tick >= self.lag and (self.tick - self.lag) % self.period == 0


def _stand_in(self: Any) -> None:
    self.to = self.to if self.ready else self.initial


def _renew(self: Any) -> None:
    """Stands for making a block's Python objects again. The interpreter does that, if there are any."""


def _advance(self: Any) -> None:
    self.tick += 1
    self.t = self.tick / self.rate


def finite_check(sizes: list[int]) -> Kernel:
    return Kernel(stop_unless_finite, tuple(Slot(SPANS[index], (size,)) for index, size in enumerate(sizes)))


def activate(conditions: int) -> Kernel:
    clock = (Slot(name, writable=True, integer=name != "t") for name in Clock._fields)
    graph = Slot("graph_tick", integer=True), Slot("graph_t"), Slot("rate")
    return Kernel(_activate, (*clock, *graph, Slot("period", integer=True), Slot("conditions", many=conditions)))


def copy_of(cell: Cell) -> Kernel:
    """The kernel that copies one word of a cell, or the whole of one of variable length."""
    slot = Slot("source", cell.shape if cell.variable_length else (), False, cell.integer, cell.variable_length)
    return Kernel(_copy, (slot._replace(name="to", writable=True), slot))


RENEW = Kernel(_renew, ())
COPY = Kernel(_copy, (Slot("to", writable=True), Slot("source")))
RECORD = Kernel(_copy, (Slot("to", writable=True, taped=True), Slot("source")))
STAMP = Kernel(stamp, (Slot("spent", writable=True, integer=True), Slot("last", writable=True, integer=True)))
DIVIDE = Kernel(
    _divide,
    (
        *(Slot(name, writable=True, integer=True) for name in ("due", "due_on_time")),
        *(Slot(name, integer=True) for name in ("tick", "period", "on_time")),
    ),
)
RELEASE = Kernel(
    _release,
    tuple(Slot(name, writable=name == "due", integer=True) for name in ("due", "period", "lag", "tick", "paused")),
)
STAND_IN = Kernel(_stand_in, (Slot("to", writable=True), Slot("initial"), Slot("ready")))
ADVANCE = Kernel(_advance, (Slot("tick", writable=True, integer=True), Slot("t", writable=True), Slot("rate")))
