"""Loads an MJCF or URDF file, and gives it a time step and a first state."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ...runtime import Invalid
from ...runtime.errors import count_of, suggest
from ...runtime.robots import compile_spec, read_scene, set_pose
from ..common import TICK_ROUNDING

Joint = mujoco.mjtJoint


def load_model(file: Path, base: str | None, armature: np.ndarray | None) -> Any:
    """Compile the file into an MjModel, with a motor on each joint if it has no actuators."""
    model = compile_spec(read_scene(file, base=base, armature=armature).spec, file)
    # A reset would hide an instability, and what is asleep is no part of the state that a snapshot keeps.
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    model.opt.enableflags &= ~int(mujoco.mjtEnableBit.mjENBL_SLEEP)
    return model


def fit_step(model: Any, dt: float, max_step: float | None) -> int:
    """Make a tick a whole number of the model's steps, and return that number."""
    ratio = dt / (max_step or model.opt.timestep)
    if ratio > 1e6:
        raise Invalid(f"a tick of {dt:g} s would take {ratio:.3g} of MuJoCo's steps. Give a longer max_step.")
    steps = max(1, math.ceil(ratio - TICK_ROUNDING))
    if not max_step and abs(ratio - steps) > TICK_ROUNDING:
        found = f"a tick of {dt:g} s is {ratio:.4g} of the model's steps of {model.opt.timestep:g} s"
        cure = f"Change the rate, or add `max_step: {model.opt.timestep:g}` to take steps of {dt / steps:.4g} s."
        raise Invalid(f"{found}, and not a whole number. {cure}", param="file")
    model.opt.timestep = dt / steps
    return steps


def first_data(model: Any, keyframe: str | None, q0: np.ndarray | None, v0: np.ndarray | None) -> Any:
    """The MjData at tick 0, with all that follows from its state."""
    data = mujoco.MjData(model)
    if keyframe is not None:
        keys = [model.key(i).name or str(i) for i in range(model.nkey)]
        mujoco.mj_resetDataKeyframe(model, data, index_of(keyframe, keys, "keyframe", "keyframe"))
    if q0 is not None and set_pose(model, data, q0):
        q0 = None
    for param, given, port, held in (("q0", q0, "position", data.qpos), ("v0", v0, "velocity", data.qvel)):
        if given is not None:
            if len(given) != len(held):
                found = f"{param} has {count_of(len(given), 'value')}, but the model's {port} has {len(held)}"
                raise Invalid(f"{found}. Give one for each.", param=param)
            held[:] = given
    mujoco.mj_normalizeQuat(model, data.qpos)
    try:
        mujoco.mj_forward(model, data)
    except mujoco.FatalError as error:
        raise Invalid(f"MuJoCo cannot start the model: {' '.join(str(error).split())}", param="file") from None
    return data


def index_of(name: str, known: Sequence[str], what: str, param: str) -> int:
    """The index of a name among the model's `known` ones, or a refusal that points at `param`."""
    for spelling in (name, plain(name)):
        if spelling in known:
            return known.index(spelling)
    raise Invalid(f"the model has no {what} {name!r}. {suggest(name, filter(None, known))}", param=param)


def plain(name: str) -> str:
    """A name that a graph can use as an element's, which has no dots or slashes and is not a number."""
    return f"_{name}" if name.isdecimal() else re.sub(r"[^\w-]", "_", name)
