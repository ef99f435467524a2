"""The blocks for serial servos: Dynamixel and Feetech."""

from __future__ import annotations

from ....runtime import Invalid, Param, Text
from ...driver import Axis, Drives
from . import dynamixel_codec, feetech_codec
from .calibrated import RegisterServos
from .dynamixel import DynamixelDrives
from .feetech import FeetechDrives


class Dynamixel(RegisterServos):
    """Dynamixel X servos on a serial port.

    position[k] = offset + count 2 pi / (4096 sign gear)
    effort[k] = current effort_unit sign gear
    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode

    docs/serial.md lists the models, the stops and what is written to a servo.
    """

    baud = Param(
        default=57_600, integer=True, above=0, unit="1/s", doc="As the servos are set; 57600 from the factory."
    )
    effort_unit = Param(
        "n", default=None, spread=True, above=0, unit="N m", doc="One count of register 126. Left out: the model's."
    )
    emulated_model = Text(
        default="XM430-W350",
        choices=[model.name for model in dynamixel_codec.TABLE.models.values()],
        doc="What --emulate plays. A real servo says what it is.",
    )
    id_range = dynamixel_codec.TABLE.ids
    scanner = DynamixelDrives
    applies_drive_mode = False

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        if self.driven and 2 * self.dt > dynamixel_codec.LONGEST_WATCHDOG * dynamixel_codec.WATCHDOG_UNIT:
            raise Invalid(f"the servos' watchdog would fire between ticks {self.dt:g} s apart. Use 1 Hz or more.")
        units = [] if self.effort_unit is None else self.effort_unit.tolist()
        return self.make_driver(DynamixelDrives, axes, watchdog, effort_units=units)


class Feetech(RegisterServos):
    """Feetech STS servos on a serial port, as in the SO-101 arm.

    position[k] = offset + count 2 pi / (4096 sign gear)
    effort[k] = duty stall_torque sign gear
    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode

    They have no torque mode and no watchdog. docs/serial.md lists the models,
    the stops and what is written to a servo.
    """

    baud = Param(
        default=1_000_000, integer=True, above=0, unit="1/s", doc="As the servos are set; 1000000 from the factory."
    )
    emulated_model = Text(
        default="STS3215",
        choices=[model.name for model in feetech_codec.TABLE.models.values()],
        doc="What --emulate plays. A real servo says what it is.",
    )
    id_range = feetech_codec.TABLE.ids
    scanner = FeetechDrives
    applies_drive_mode = True

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        most = feetech_codec.MOST_SERVOS
        if len(axes) > most:
            raise Invalid(f"found {len(axes)} joints, but a packet holds {most}. Use two blocks.", param="ids")
        return self.make_driver(FeetechDrives, axes, watchdog)
