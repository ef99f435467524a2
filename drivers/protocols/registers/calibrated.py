"""What the blocks of serial servos share, real or simulated: a LeRobot calibration, and a feedforward by kp."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ....runtime import File, Invalid
from ....runtime.errors import suggest
from ...blocks import Servos
from ...calibration import ServoCalibration, read_calibration
from ...description import Limit
from ...joints import Joints
from ...simulated import SimulatedServos
from .driver import RegisterDrives
from .table import STEP

# LeRobot counts this joint from closed, and every other from the middle of its travel.
GRIPPER = "gripper"


class Calibrated(Joints):
    """Takes ids, signs, offsets and ranges from `calibration`. The block's own `sign` and `offset` correct those."""

    calibration = File(default=None, doc="LeRobot's calibration of this arm, for the ids, signs, offsets and ranges.")
    device: ClassVar[Any] = None  # in a simulation, the block that it stands for
    applies_drive_mode: ClassVar[bool]
    """LeRobot reverses a joint of drive_mode 1 on the host, and not in the servo."""
    ids: Any
    sign: Any
    gear: Any
    offset: Any

    def setup(self) -> None:
        super().setup()
        if "feedforward" in self.inputs and not self.has_gain("kp"):
            cure = "Add `kp`: the stiffness that the servo's own gains give the joint."
            raise Invalid(f"these servos take a feedforward as a shift of their goal by feedforward / kp. {cure}")

    def limits_from_files(self) -> list[Limit]:
        limits = super().limits_from_files()
        if not self.calibration:
            return limits
        if "ids" in self.given:
            raise Invalid("the calibration gives the ids. Remove `ids`.", param="ids")
        servos = self.calibrations()
        closed = next((limit.value for limit in limits if (limit.joint, limit.name) == (GRIPPER, "min")), 0.0)
        self.ids = np.array([servo.id for servo in servos])
        if (self.device or self).applies_drive_mode:
            self.sign = self.sign * [-1 if servo.drive_mode else 1 for servo in servos]
        offsets = []
        for name, servo, scale, trim in zip(self.joints, servos, self.sign * self.gear, self.offset, strict=True):
            low, high = sorted(count * STEP / scale for count in (servo.range_min, servo.range_max))
            offset = trim + (closed - low if name == GRIPPER else -(low + high) / 2)
            offsets.append(offset)
            limits += [Limit(name, "min", low + offset), Limit(name, "max", high + offset)]
        self.offset = np.array(offsets)
        return limits

    def calibrations(self) -> list[ServoCalibration]:
        """The entry of each joint, or none."""
        entries = read_calibration(self.calibration) if self.calibration else {}
        for name in self.joints if entries else ():
            if name not in entries:
                found = f"{self.calibration.name} has no joint {name}"
                raise Invalid(f"{found}. {suggest(name, entries)}", param="calibration")
        return [entries[name] for name in self.joints if entries]


class SimulatedRegisterServos(Calibrated, SimulatedServos):
    """Serial servos without a `port`."""


class RegisterServos(Calibrated, Servos):
    """A block for serial servos."""

    takes = ("feedforward", "limp")
    simulation = SimulatedRegisterServos

    def with_homing(self, driver: RegisterDrives) -> RegisterDrives:
        """The driver, told of the homing offsets that its servos must store."""
        driver.homing_offsets = [servo.homing_offset for servo in self.calibrations()]
        for name, offset in zip(self.joints, driver.homing_offsets, strict=False):
            try:
                driver.table.homing.pack(offset)
            except ValueError as error:
                cure = "Give the calibration of an arm of these servos."
                raise Invalid(f"for {name}, {error}. {cure}", param="calibration") from None
        return driver
