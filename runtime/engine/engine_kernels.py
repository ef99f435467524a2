"""The engine's own steps in a tick. They are kernels like any block's, so they too are written once."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from ..errors import Fault
from .compiler.kernel import Kernel, Slot


def _copy(self: Any) -> None:
    self.to = self.source


def stop_unless_finite(self: Any) -> None:
    """Fail if a signal is not finite. Compiled, this is vector code from llvm_kernels.py, which LLVM would not find."""
    if not np.isfinite(self.signals).all():
        raise Fault


def stamp(self: Any) -> None:
    """Count the time since the last stamp. Compiled, this reads the processor's counter, so only ratios count."""
    now = time.perf_counter_ns()
    self.spent += now - self.last
    self.last = now


def _divide(self: Any) -> None:
    self.due = self.tick % self.period == 0
    self.due_on_time = self.due * self.on_time


def _advance(self: Any) -> None:
    self.tick += 1
    self.t = self.tick / self.rate


def finite_check(size: int) -> Kernel:
    return Kernel(stop_unless_finite, (Slot("signals", (size,)),))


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
ADVANCE = Kernel(_advance, (Slot("tick", writable=True, integer=True), Slot("t", writable=True), Slot("rate")))
