"""The block for mjbots moteus controllers."""

from __future__ import annotations

from ....runtime import Param
from ...blocks import Servos
from ...driver import Axis, Terms
from .driver import DATA_BITRATE, IDS, MoteusDrives


class Moteus(Servos):
    """mjbots moteus controllers on CAN FD. Their feedback is a tick old.

    torque = feedforward + kp (applied - q) + kd (speed - v)  in position mode,
             kd (applied - v)  in velocity mode,  applied  in torque mode

    The drive closes that loop with the gains that it stores, within
    +-max_effort, and follows `applied` within its acceleration limit. If
    kp or kd is given, a drive that stores another value is refused. See
    docs/can.md.
    """

    bitrate = Param(default=1_000_000, integer=True, above=0, unit="1/s", doc="Of the bus, in bit/s.")
    data_bitrate = Param(
        default=DATA_BITRATE, integer=True, above=0, unit="1/s", doc="Of a frame's data phase, in bit/s."
    )
    id_range = IDS
    scanner = MoteusDrives
    takes = Terms._fields
    answers_late = True

    def drives(self, axes: list[Axis], watchdog: float) -> MoteusDrives:
        return MoteusDrives(self.wire, self.ids.tolist(), self.mode, axes, watchdog)
