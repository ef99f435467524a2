"""The block for ODrive controllers."""

from __future__ import annotations

from ....runtime import File, Invalid, Param
from ...blocks import Servos
from ...driver import Axis
from . import codec
from .codec import Endpoints
from .driver import OdriveDrives


class Odrive(Servos):
    """ODrive controllers with firmware 0.6 on CAN. `ids` are their node ids.

    torque = feedforward + kp (applied - q) + kd (speed - v)  in position mode,
             kd (applied - v)  in velocity mode,  applied  in torque mode

    The drive closes that loop, within +-max_effort. Without kp and kd it
    uses its own gains, integrator included. See docs/can.md.
    """

    bitrate = Param(default=1_000_000, integer=True, above=0, unit="1/s", doc="Of the bus, in bit/s.")
    endpoints = File(default=None, doc="The flat_endpoints.json of the drives' firmware. Needed to enable real ones.")
    id_range = range(codec.BROADCAST)
    scanner = OdriveDrives
    takes = ("speed", "feedforward")

    def drives(self, axes: list[Axis], watchdog: float) -> OdriveDrives:
        if "kp" in self.given and "kd" not in self.given:
            raise Invalid("an ODrive's position gain is kp / kd, and there is no kd. Add it.", param="kp")
        endpoints = Endpoints.read(self.endpoints) if self.endpoints else codec.EMULATED
        return OdriveDrives(self.wire, self.ids.tolist(), self.mode, axes, watchdog, endpoints=endpoints)
