"""Gives a robot's joints their motors, and the inertia of those motors' rotors."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from ..errors import Invalid, count_of
from .description import Robot

Kind = mujoco.mjtJoint


def add_motors(spec: Any, robot: Robot) -> None:
    """A motor on each axis of each joint but a free or a mimic one. A joint's effort limit then applies."""
    followers = {joint.name for joint in robot.joints if joint.mimic}
    for index, joint in enumerate(spec.joints):
        joint.name = joint.name or f"joint{index}"
        axes = {Kind.mjJNT_FREE: [], Kind.mjJNT_BALL: ["_x", "_y", "_z"]}.get(joint.type, [""])
        for axis, gear in zip([] if joint.name in followers else axes, np.eye(6), strict=False):
            spec.add_actuator(name=joint.name + axis, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=gear)


def set_armature(spec: Any, robot: Robot, armature: np.ndarray) -> None:
    """Set the armature of each joint but a free or a mimic one, from one value for all or one for each."""
    followers = {joint.name for joint in robot.joints if joint.mimic}
    joints = [joint for joint in spec.joints if joint.type != Kind.mjJNT_FREE and joint.name not in followers]
    if len(armature) not in (1, len(joints)):
        found = f"armature has {count_of(len(armature), 'value')}, but the robot has {count_of(len(joints), 'joint')}"
        raise Invalid(f"{found} to drive. Give one for all, or one for each.", param="armature")
    for joint, value in zip(joints, np.broadcast_to(armature, len(joints)), strict=True):
        joint.armature = value
