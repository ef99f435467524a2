"""What a robot's file and a calibration say of a servo block's joints."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..runtime import Invalid, Names
from ..runtime.authoring import Value
from ..runtime.errors import suggest
from ..runtime.robots import Joint, plain, read_calibration, read_robot, within_followers


class Limit(NamedTuple):
    """One of a joint's limits, under the name of the block's parameter."""

    joint: str
    name: str
    value: float


class JointNames(Names):
    """The joints' names. Left out, they are the robot's hinges that can be driven, or the calibrated ones of those."""

    def implied(self, given: Mapping[str, Any]) -> Value:
        calibrated = list(read_calibration(given["calibration"])) if "calibration" in given else []
        if "robot" not in given:
            if not calibrated:
                raise Invalid("needs its joints. Name them under `joints`, or give the robot's file under `robot`.")
            return Value(tuple(calibrated))
        joints = robot_joints(given["robot"])
        hinges = [name for name, joint in joints.items() if joint.kind == "hinge" and not joint.mimic]
        if not hinges:
            raise Invalid(f"{given['robot'].name} has no hinge for a servo to drive. Check the file.", param="robot")
        if unknown := [name for name in calibrated if name not in hinges]:
            found = f"the calibration has {unknown[0]}, which is no hinge of {given['robot'].name}"
            raise Invalid(f"{found}. {suggest(unknown[0], hinges)}", param="calibration")
        return Value(tuple(name for name in hinges if name in calibrated or not calibrated))


def servo_joints(file: Path, names: Sequence[str]) -> dict[str, Joint]:
    """All of a robot's joints, once those of these names are known to be hinges of it."""
    joints = robot_joints(file)
    for name in names:
        if name not in joints:
            raise Invalid(f"{file.name} has no joint {name}. {suggest(name, joints)}", param="joints")
        joint = joints[name]
        if joint.kind != "hinge":
            raise Invalid(f"{name} is a {joint.kind} joint, and a servo turns a hinge. Leave it out.", param="joints")
    return joints


def robot_limits(file: Path, names: Sequence[str]) -> list[Limit]:
    """The limits that a robot's file gives these joints. An endless range is not one: the user must say so."""
    robot = read_robot(file)
    joints = servo_joints(file, names)
    limits = []
    for name in names:
        joint = within_followers(robot, joints[name])
        stated = {"min": joint.range[0], "max": joint.range[1], "max_speed": joint.speed, "max_effort": joint.effort}
        limits += [Limit(name, key, value) for key, value in stated.items() if math.isfinite(value)]
    return limits


def robot_joints(file: Path) -> dict[str, Joint]:
    return {plain(joint.name): joint for joint in read_robot(file).joints}
