"""What the emulator of a protocol supplies: the devices' side of the wire."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple


class Drive(NamedTuple):
    """What a motor's own loop does: torque + kp (position - q) + kd (velocity - v), within +-limit.

    With its windings `shorted` there is no loop, so it resists motion whichever way round its encoder counts.
    """

    position: float = 0.0
    velocity: float = 0.0
    kp: float = 0.0
    kd: float = 0.0
    torque: float = 0.0
    limit: float = math.inf
    shorted: bool = False


@dataclass
class Motor:
    """One device's shaft in SI units, or one channel of a sensor. The physics writes `sample`, the firmware `drive`.

    `drive` is None while the device is disabled. `kp` and `kd` are for devices that store their own gains.
    """

    sample: tuple[float, ...] = (0.0, 0.0, 0.0)  # position, velocity and effort; or the channel's value
    drive: Drive | None = None
    kp: float = math.nan
    kd: float = math.nan


class Reply(NamedTuple):
    """A CAN frame or some bytes, from the device of this index, after this long a pause."""

    device: int
    frame: Any
    pause: float = 0.0


class Firmware:
    """The devices of one block. Of their `driver` it takes only what is set on a real device: ids, models, ranges.

    A device starts as one that has just been powered and was set up for this rig.
    """

    def __init__(self, driver: Any, motors: Sequence[Motor], dt: float) -> None:
        self.driver = driver
        self.motors = motors
        self.dt = dt

    def receive(self, frame: Any, now: float) -> Iterable[Reply]:
        """Act on a CAN frame or the next bytes of the stream, which may be anyone's or garbage."""
        return ()

    def cycle(self, now: float) -> Iterable[Reply]:
        """Called about every millisecond, and after each step of the physics: for watchdogs and cyclic messages."""
        return ()

    def is_driving(self) -> bool:
        """Whether a run has enabled one of these devices."""
        return any(motor.drive for motor in self.motors)

    def overload(self, device: int) -> None:
        """Latch a fault, as the real device would."""


class Every:
    """Says when a cyclic message is due."""

    def __init__(self, period: float) -> None:
        self.period = period
        self._count = -1

    def due(self, now: float) -> bool:
        before = self._count
        self._count = math.floor(now / self.period + 1e-6)
        return self._count != before
