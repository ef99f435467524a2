"""Reads the calibration that LeRobot writes for an arm of Feetech or Dynamixel servos."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import NamedTuple

from ..errors import Invalid
from ..limits import FILE_BYTES
from .description import plain

LAST_COUNT = 4095
# LeRobot counts this joint from closed, and every other from the middle of its travel.
GRIPPER = "gripper"


class ServoCalibration(NamedTuple):
    """One servo's entry. The servo stores `homing_offset`, so the range is in the counts that it reports."""

    id: int
    drive_mode: int
    homing_offset: int
    range_min: int
    range_max: int

    def travel(self, joint: str, closed: float, gear: float = 1.0) -> tuple[float, float]:
        """The joint's least and greatest angle. `closed` is the least that the robot's file gives it."""
        span = (self.range_max - self.range_min) * math.tau / (LAST_COUNT + 1) / gear
        low = (closed if math.isfinite(closed) else 0.0) if joint == GRIPPER else -span / 2
        return low, low + span


def read_calibration(file: Path) -> dict[str, ServoCalibration]:
    """Each joint's entry, in the file's order."""
    try:
        with file.open("rb") as stream:
            entries = json.loads(stream.read(FILE_BYTES))
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}. Check the path.", param="calibration") from None
    except (ValueError, RecursionError) as error:
        raise _refusal(file, f"is not JSON: {error}") from None
    if not isinstance(entries, dict) or not entries:
        raise _refusal(file, "names no joints")
    if "motor_names" in entries:
        raise _refusal(file, "is in the format of an older LeRobot, with `motor_names`")
    return {plain(name): _entry(file, name, entry) for name, entry in entries.items()}


def _entry(file: Path, name: str, entry: object) -> ServoCalibration:
    for key in ServoCalibration._fields:
        if not isinstance(entry, dict) or type(entry.get(key)) is not int:
            raise _refusal(file, f"has no whole number as the {key} of {name}")
    assert isinstance(entry, dict)
    servo = ServoCalibration(*(entry[key] for key in ServoCalibration._fields))
    if not 0 <= servo.range_min < servo.range_max <= LAST_COUNT:
        found = f"gives {name} the range {servo.range_min} to {servo.range_max}"
        raise _refusal(file, f"{found}, which must rise within 0 to {LAST_COUNT}")
    if servo.drive_mode not in (0, 1):
        raise _refusal(file, f"gives {name} the drive_mode {servo.drive_mode}, which must be 0 or 1")
    if abs(servo.homing_offset) > LAST_COUNT:
        raise _refusal(file, f"gives {name} the homing_offset {servo.homing_offset}, which is more than a turn")
    return servo


def _refusal(file: Path, found: str) -> Invalid:
    return Invalid(f"{file.name} {found}. Give the file that `lerobot-calibrate` writes.", param="calibration")
