"""Frees or fixes a robot's base, and stands a free one on a floor."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from ..errors import Invalid

FREE = mujoco.mjtJoint.mjJNT_FREE
PLANE = mujoco.mjtGeom.mjGEOM_PLANE
GROUND = PLANE, mujoco.mjtGeom.mjGEOM_HFIELD


def hold_base(spec: Any, base: str | None) -> list[str]:
    """Make the base `fixed` or `free`, or leave it as the file has it. Returns a note of how it is held.

    `unsaid` fixes it with no note, for a model that is not simulated.
    """
    body = max(spec.worldbody.bodies, key=lambda body: len(body.find_all("joint")), default=None)
    if body is None or (body.joints and body.joints[0].type != FREE):
        if base == "free":
            found = "the robot's first joint is on the world itself, so it has no base to set free"
            raise Invalid(f"{found}. Put a link with a mass between them.", param="base")
        return []
    name = f"the link {body.name}" if body.name else "the first link"
    if base in ("fixed", "unsaid") and body.joints:
        _fix(spec, body)
    if base == "unsaid":
        return []
    if base == "free":
        _free(spec, body)
    if not body.joints:
        return [f"{name} is fixed to the world." + ("" if base else " `base: free` would stand it on a floor.")]
    return [
        f"{name} is free, " + ("on a floor." if _has_ground(spec) else "with no floor. `base: free` would add one.")
    ]


def set_pose(model: Any, data: Any, positions: np.ndarray) -> bool:
    if len(positions) != model.nq - 7 or not np.any(model.jnt_type == FREE):
        return False
    at = model.jnt_qposadr[model.body_jntadr[_free_base(model)]]
    data.qpos = np.insert(positions, at, data.qpos[at : at + 7])
    stand(model, data)
    return True


def stand(model: Any, data: Any) -> None:
    """Move the free base up or down in `data`, until the robot's lowest point is on the floor."""
    body = _free_base(model)
    mujoco.mj_kinematics(model, data)
    touches = (model.geom_contype | model.geom_conaffinity) != 0
    own = np.flatnonzero((model.body_rootid[model.geom_bodyid] == body) & touches)
    floors = np.flatnonzero((model.geom_type == PLANE) & (model.body_weldid[model.geom_bodyid] == 0))
    if len(own) and len(floors):
        gap = min(mujoco.mj_geomDistance(model, data, floors[0], geom, 1e6, None) for geom in own)
        data.qpos[model.jnt_qposadr[model.body_jntadr[body]] + 2] -= gap


def _free_base(model: Any) -> int:
    """The free body that carries the most joints."""
    joints = np.bincount(model.body_rootid[model.jnt_bodyid], minlength=model.nbody)
    return max(model.jnt_bodyid[model.jnt_type == FREE], key=lambda body: joints[body])


def _has_ground(spec: Any) -> bool:
    return any(geom.type in GROUND for geom in spec.geoms)


def _free(spec: Any, body: Any) -> None:
    if not _has_ground(spec):
        name = "" if spec.geom("floor") else "floor"
        floor = spec.worldbody.add_geom(name=name, type=PLANE, size=[0, 0, 1])
        floor.contype = floor.conaffinity = 2**31 - 1  # it meets whatever collides with anything
        floor.condim = max(floor.condim, 3)
    keys = []
    if not body.joints:
        keys = _take_keys(spec)
        body.add_freejoint(name="" if spec.joint(body.name) else body.name)
    if not spec.pairs and not any(geom.contype or geom.conaffinity for geom in body.find_all("geom")):
        found = "the robot has no collision shapes, so it would fall through the floor"
        raise Invalid(f"{found}. Give some to the links that it stands on.", param="base")
    model = spec.compile()
    data = mujoco.MjData(model)
    stand(model, data)
    joint = model.joint(body.joints[0].id)
    at = joint.qposadr[0]
    body.pos[2] += data.qpos[at + 2] - model.qpos0[at + 2]
    for key, positions, velocities in keys:
        if len(positions):
            data.qpos = np.insert(positions, at, model.qpos0[at : at + 7])
            stand(model, data)
            key.qpos = data.qpos
        if len(velocities):
            key.qvel = np.insert(velocities, joint.dofadr[0], np.zeros(6))


def _fix(spec: Any, body: Any) -> None:
    joint = spec.compile().joint(body.joints[0].id)
    keys = _take_keys(spec)
    spec.delete(body.joints[0])
    for key, positions, velocities in keys:
        if len(positions):
            key.qpos = np.delete(positions, joint.qposadr[0] + np.arange(7))
        if len(velocities):
            key.qvel = np.delete(velocities, joint.dofadr[0] + np.arange(6))


def _take_keys(spec: Any) -> list[tuple[Any, np.ndarray, np.ndarray]]:
    """Each keyframe with its positions and velocities, which are taken out of it while the joints change."""
    if spec.keys:
        spec.compile()  # pads those that are short
    keys = [(key, np.array(key.qpos), np.array(key.qvel)) for key in spec.keys]
    for key in spec.keys:
        key.qpos = key.qvel = []
    return keys
