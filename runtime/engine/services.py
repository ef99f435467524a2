"""The engine's own steps in a tick. They are kernels like any block's, so they too are written once."""

from __future__ import annotations

from typing import Any, cast

from ..errors import Fault
from .kernel import Kernel, Slot

LARGEST = 1.7976931348623157e308


def _copy(self: Any) -> None:
    self.to = self.source


def _check_finite(self: Any) -> None:
    # Counting, where a search would stop early, lets the loop use vector instructions.
    signals, finite = self.signals, 0
    for i in range(len(signals)):
        finite += abs(signals[i]) <= LARGEST
    if finite != len(signals):
        raise Fault


def _divide(self: Any) -> None:
    self.due = self.tick % self.period == 0


def _advance(self: Any) -> None:
    self.tick += 1
    self.t = self.tick / self.rate


def _kernel(function: object, *slots: Slot) -> Kernel:
    return Kernel(cast(Any, function), slots)


COPY = _kernel(_copy, Slot("to", writable=True), Slot("source"))
RECORD = _kernel(_copy, Slot("to", writable=True, taped=True), Slot("source"))
CHECK_FINITE = _kernel(_check_finite, Slot("signals", long=True))
DIVIDE = _kernel(
    _divide, Slot("due", writable=True, integer=True), Slot("tick", integer=True), Slot("period", integer=True)
)
ADVANCE = _kernel(_advance, Slot("tick", writable=True, integer=True), Slot("t", writable=True), Slot("rate"))
