"""Makes a URDF's robot start at rest: within its limits, its mimic joints in place, no links pressed together."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from itertools import product
from typing import Any

import mujoco
import numpy as np

from .description import Robot
from .wording import note_on

TOUCHING = 1e-4  # m; shapes that are this close at the start would rub
JOLT = 2e-3  # m or rad; a robot at rest sinks less than this into its floor and its limits


def start_within_limits(spec: Any, robot: Robot) -> list[str]:
    """Move the model's first pose from 0 to the nearest one that is allowed. Joint positions keep their meaning."""
    joints = [joint for joint in robot.joints if joint.kind in ("hinge", "slide")]
    first = {joint.name: float(np.clip(0, *joint.range)) for joint in joints if not joint.mimic}
    moved = [name for name, position in first.items() if position]
    for joint in joints:
        if joint.mimic:
            first[joint.name] = joint.mimic.offset + joint.mimic.multiplier * first[joint.mimic.joint]
            spec.joint(joint.name).limited = mujoco.mjtLimited.mjLIMITED_FALSE  # or it might fight the tie
    for equality in spec.equalities:
        if equality.type == mujoco.mjtEq.mjEQ_JOINT:
            equality.data[0] = 0  # it ties the distances from the first pose
    for joint in joints:
        if position := first[joint.name]:
            spec.joint(joint.name).ref = position
            _move(spec.body(robot.links[joint.link].name), joint.kind, joint.axis * position)
    return note_on("joints whose range leaves out 0 start at their nearest limit", moved)


def _move(body: Any, kind: str, motion: np.ndarray) -> None:
    if kind == "hinge":
        mujoco.mju_quatIntegrate(body.quat, motion, 1)
    else:
        step = np.zeros(3)
        mujoco.mju_rotVecQuat(step, motion, body.quat)
        body.pos += step


def separate_links(spec: Any) -> list[str]:
    """Stop collisions across each joint, and between rigid parts that overlap in the first pose."""
    model = spec.compile()
    part_of = model.body_weldid
    solid = [body for body in range(model.nbody) if model.body_geomnum[body]]
    # MuJoCo lets a link collide with its parent if that cannot move, which jams an arm on its own base.
    jointed = model.jnt_bodyid[model.jnt_type != mujoco.mjtJoint.mjJNT_FREE]
    pairs = {(0, part) for part in jointed if not part_of[model.body_parentid[part]]}
    model.geom_margin[:] = TOUCHING
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)  # its boxes do not have that margin
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    overlapping = []
    for geoms in data.contact.geom:
        bodies = sorted(model.geom_bodyid[geoms])
        pair = tuple(sorted(part_of[bodies]))
        if pair not in pairs and mujoco.mjtGeom.mjGEOM_PLANE not in model.geom_type[geoms].tolist():
            pairs.add(pair)
            overlapping.append(" with ".join(model.body(body).name for body in bodies))
    for pair in sorted(pairs):
        for one, other in product(*([body for body in solid if part_of[body] == part] for part in pair)):
            spec.add_exclude(bodyname1=model.body(one).name, bodyname2=model.body(other).name)
    return note_on("links that overlap at the start do not collide", overlapping)


def jolts(model: Any, data: Any) -> list[str]:
    """What will throw a robot out of a first pose that the user chose. `data` has been through `mj_forward`."""
    bodies = model.geom_bodyid[data.contact.geom[(data.contact.dist < -JOLT) & (data.contact.geom >= 0).all(axis=1)]]
    pairs = [" with ".join(model.body(body).name or f"body{body}" for body in pair) for pair in bodies]
    beyond = data.efc_id[(data.efc_type == mujoco.mjtConstraint.mjCNSTR_LIMIT_JOINT) & (data.efc_pos < -JOLT)]
    broken = data.efc_id[: data.ne][np.abs(data.efc_pos[: data.ne]) > JOLT]
    followers = model.eq_obj1id[broken[model.eq_type[broken] == mujoco.mjtEq.mjEQ_JOINT]]
    return [
        *note_on("at q0, links overlap and will be pushed apart", list(dict.fromkeys(pairs))),
        *note_on("at q0, joints are beyond their limits and will jump", [model.joint(each).name for each in beyond]),
        *note_on("at q0, mimic joints are out of place and will jump", [model.joint(each).name for each in followers]),
    ]
