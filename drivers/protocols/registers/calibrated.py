"""What the blocks of serial servos share, real or simulated: a LeRobot calibration, and a feedforward by kp."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from ....runtime import File, Invalid, Param, State
from ....runtime.errors import suggest
from ....runtime.robots import ServoCalibration, read_calibration
from ...blocks import Servos
from ...description import Limit
from ...driver import Axis
from ...joints import FEEDFORWARD, KD, KP, Joints, clip
from ...simulated import SimulatedServos
from .driver import RegisterDrives
from .loops import integral_gain, integrated, shifted_goal
from .table import STEP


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
        self.calibrated_limits = self.apply_calibration() if self.calibration else []
        super().setup()
        if "feedforward" in self.inputs and not self.has_gain("kp"):
            cure = "Add `kp`: the stiffness that the servo's own gains give the joint."
            raise Invalid(f"these servos take a feedforward as a shift of their goal by feedforward / kp. {cure}")

    def limits_from_files(self) -> list[Limit]:
        return super().limits_from_files() + self.calibrated_limits

    def apply_calibration(self) -> list[Limit]:
        """Set `ids`, `sign` and `offset` from the calibration, and return the joints' ranges."""
        if "ids" in self.given:
            raise Invalid("the calibration gives the ids. Remove `ids`.", param="ids")
        servos = self.calibrations()
        least = {limit.joint: limit.value for limit in super().limits_from_files() if limit.name == "min"}
        self.ids = np.array([servo.id for servo in servos])
        if (self.device or self).applies_drive_mode:
            self.sign = self.sign * [-1 if servo.drive_mode else 1 for servo in servos]
        offsets = []
        limits = []
        for name, servo, scale, trim in zip(self.joints, servos, self.sign * self.gear, self.offset, strict=True):
            low, high = servo.travel(name, least.get(name, 0.0), abs(scale))
            offsets.append(trim + low - min(count * STEP / scale for count in (servo.range_min, servo.range_max)))
            limits += [Limit(name, "min", trim + low), Limit(name, "max", trim + high)]
        self.offset = np.array(offsets)
        return limits

    def calibrations(self) -> list[ServoCalibration]:
        """The entry of each joint, or none."""
        if not self.calibration:
            return []
        entries = read_calibration(self.calibration)
        for name in self.joints:
            if name not in entries:
                found = f"{self.calibration.name} has no joint {name}"
                raise Invalid(f"{found}. {suggest(name, entries)}", param="calibration")
        return [entries[name] for name in self.joints]


class SimulatedRegisterServos(Calibrated, SimulatedServos):
    """Serial servos without a `port`. Their loops draw the joint to `aim`, as those of real ones do.

    aim[k] = aim[k-1] moved towards applied + feedforward / kp, within max_speed and the range,  in position mode
             aim[k-1] + dt applied,  in velocity mode, where it is the loop's integral
    """

    aim = State("n")
    was_on = State("n", bookkeeping=True)

    def stiffness(self, i: int) -> float:
        if self.by_torque or self.is_loose(i):
            return 0.0
        return self.terms[i, KP] if self.by_position else integral_gain(self.terms[i, KP], self.terms[i, KD])

    def next_aim(self, i: int) -> float:
        aim = self.aim[i] if self.was_on[i] != 0 else self.q[i]
        if not self.by_position:
            return integrated(aim + self.dt * self.applied[i], self.q[i], self.stiffness(i), self.max_effort[i])
        goal = shifted_goal(self.applied[i], self.terms[i, FEEDFORWARD] / self.max_kp[i], self.min[i], self.max[i])
        step = self.max_speed[i] * self.dt
        return clip(goal, aim - step, aim + step)

    def demand(self, i: int) -> float:
        if self.by_torque or not self.driven:
            return self.applied[i]
        speed = 0.0 if self.by_position else self.applied[i]
        return self.stiffness(i) * (self.next_aim(i) - self.q[i]) + self.terms[i, KD] * (speed - self.v[i])

    def update(self) -> None:
        if self.driven and not self.by_torque:
            for i in range(len(self.aim)):
                self.aim[i] = self.next_aim(i)
                self.was_on[i] = 0.0 if self.is_loose(i) else 1.0
        self.advance()


class RegisterServos(Calibrated, Servos):
    """A block for serial servos."""

    stall_torque = Param(
        "n", default=None, spread=True, above=0, unit="N m", doc="At the supply in use. Left out: the model's."
    )

    emulated_model: Any  # a subclass declares it, with its family's models
    takes = ("feedforward", "limp")
    simulation = SimulatedRegisterServos

    def make_driver(
        self, family: type[RegisterDrives], axes: list[Axis], watchdog: float, **own: Any
    ) -> RegisterDrives:
        """A family's driver, with its `own` arguments and the homing offsets that its servos must store."""
        stalls = [] if self.stall_torque is None else self.stall_torque.tolist()
        driver = family(self.wire, self.ids.tolist(), self.mode, axes, watchdog, stalls, self.emulated_model, **own)
        driver.homing_offsets = [servo.homing_offset for servo in self.calibrations()]
        for name, offset in zip(self.joints, driver.homing_offsets, strict=False):
            try:
                driver.table.homing.pack(offset)
            except ValueError as error:
                cure = "Give the calibration of an arm of these servos."
                raise Invalid(f"for {name}, {error}. {cure}", param="calibration") from None
        return driver
