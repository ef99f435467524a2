"""What lets someone outside a real-time loop watch it, tune it, stop it and, in simulation, set its pace."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..plan import Meter
from .timing import Timing

# A simulation that is this far behind, in seconds, gives up catching up. It then rests, so that others get a turn.
MOST_BEHIND = 0.1
REST = 0.002


class Remote(Protocol):
    """A remote control of the real-time loop. Its methods are called between ticks, so none may wait."""

    def stop_asked(self) -> bool: ...

    def ending(self) -> None:
        """The last tick has run, and the actuators are about to take their stop."""

    def attend(self) -> float:
        """Make any change that is ready. Returns the speed that is asked for, which is 0 for a pause."""
        ...

    def put(self, tick: int, row: np.ndarray, timing: tuple[float, ...]) -> None: ...

    def report(self, meters: Sequence[Meter], timing: Timing) -> None: ...


class Pace:
    """When each tick is due."""

    def __init__(self, origin: float, period: float) -> None:
        self.origin = origin
        self.period = period
        self.first = 0
        self.speed = 1.0

    def due(self, tick: int) -> float:
        return self.origin + (tick - self.first) * self.period / self.speed if self.speed else math.inf

    def steer(self, speed: float, tick: int, now: float) -> None:
        """Count afresh from this tick if the speed has changed, or the run has fallen too far behind."""
        if speed != self.speed or now - self.due(tick) > MOST_BEHIND:
            self.origin = now + REST
            self.first = tick
            self.speed = speed
