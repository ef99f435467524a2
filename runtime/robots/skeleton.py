"""Reads the plain description out of a compiled MuJoCo model."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from .description import Frame, Joint, Link, Mimic, Robot

KINDS = "free", "ball", "slide", "hinge"  # in the order of mjtJoint


def describe(file: Path, model: Any, speeds: Mapping[str, float], repairs: Sequence[str]) -> Robot:
    """The description of a model. `speeds` has the joints' speed limits, which MuJoCo does not keep."""
    mimics = _mimics(model)
    joints = tuple(_joint(model, index, speeds, mimics.get(index)) for index in range(model.njnt))
    links = tuple(_link(model, index) for index in range(model.nbody))
    sites = map(model.site, range(model.nsite))
    frames = tuple(Frame(site.name, int(site.bodyid[0]), site.pos, site.quat) for site in sites if site.name)
    return Robot(file, joints, links, frames, model.opt.gravity, tuple(repairs), model)


def _joint_name(model: Any, index: int) -> str:
    """A joint's name. A free joint without one takes its body's."""
    body = model.body(model.jnt_bodyid[index]).name if KINDS[model.jnt_type[index]] == "free" else ""
    return model.joint(index).name or body or f"joint{index}"


def _joint(model: Any, index: int, speeds: Mapping[str, float], mimic: Mimic | None) -> Joint:
    name = _joint_name(model, index)
    kind = KINDS[model.jnt_type[index]]
    low, high = model.jnt_range[index].tolist() if model.jnt_limited[index] else (-math.inf, math.inf)
    return Joint(
        name=name,
        kind=kind,
        link=int(model.jnt_bodyid[index]),
        axis=model.jnt_axis[index],
        anchor=model.jnt_pos[index],
        reference=float(model.qpos0[model.jnt_qposadr[index]]) if kind in ("hinge", "slide") else 0.0,
        range=(low, high),
        effort=_effort(model, index),
        speed=speeds.get(name, math.inf),
        mimic=mimic,
    )


def _effort(model: Any, joint: int) -> float:
    """The most that a joint's actuators give in both directions, within the joint's own limit."""
    own = np.abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else math.inf
    on_joint = (model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT) & (model.actuator_trnid[:, 0] == joint)
    return float(
        min(own, sum(_actuator_effort(model, index) for index in np.flatnonzero(on_joint).tolist()) or math.inf)
    )


def _actuator_effort(model: Any, index: int) -> float:
    output = model.actuator_outadr[index]
    control = model.actuator_ctrladr[index]
    force = np.abs(model.actuator_forcerange[index]).min() if model.actuator_forcelimited[index] else math.inf
    is_motor = not any((model.actuator_dyntype[index], model.actuator_gaintype[index], model.actuator_biastype[index]))
    if is_motor and model.actuator_ctrllimited[control]:
        force = min(force, np.abs(model.actuator_ctrlrange[control] * model.actuator_gainprm[index, 0]).min())
    gear = np.abs(model.actuator_gear[output]).max()
    return force * gear if gear else 0.0


def _mimics(model: Any) -> dict[int, Mimic]:
    """The joints that an active, linear equality ties to another."""
    found = {}
    for index in np.flatnonzero((model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0):
        follower, leader = int(model.eq_obj1id[index]), int(model.eq_obj2id[index])
        constant, multiplier, *higher = model.eq_data[index, :5].tolist()
        if leader >= 0 and not any(higher):
            own, other = model.qpos0[model.jnt_qposadr[[follower, leader]]].tolist()
            found[follower] = Mimic(_joint_name(model, leader), multiplier, constant + own - multiplier * other)
    return found


def _link(model: Any, index: int) -> Link:
    body = model.body(index)
    axes = np.zeros(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    axes = axes.reshape(3, 3)
    inertia = (axes * body.inertia) @ axes.T
    name = body.name or f"body{index}"
    compensated = float(model.body_gravcomp[index])
    return Link(name, int(body.parentid[0]), body.pos, body.quat, float(body.mass[0]), body.ipos, inertia, compensated)
