"""Loads an MJCF or URDF file, and gives it a time step and a first state."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ...runtime import Invalid
from ...runtime.errors import count_of
from ...runtime.files import InputFiles, input_files
from ...runtime.robots import compile_spec, read_scene, set_pose
from ..common import TICK_ROUNDING
from .fittings import Fittings
from .names import index_of

# The plan that was made last, and its models. Each block asks several times, and meshes are slow to read.
_latest: tuple[InputFiles | None, dict[object, Any]] = (None, {})


def load_model(file: Path, base: str | None, armature: np.ndarray | None, fittings: Fittings) -> Any:
    """The file's MjModel with the fittings. It is shared while a plan is made: copy it before changing it."""
    global _latest
    files, models = _latest
    if files is not input_files():
        models = {}
        _latest = input_files(), models
    armature = None if armature is None else np.atleast_1d(armature)  # before `setup`, one value is a float
    key = file, base, None if armature is None else armature.tobytes(), fittings
    if key not in models:
        models[key] = _compile(file, base, armature, fittings)
    return models[key]


def _compile(file: Path, base: str | None, armature: np.ndarray | None, fittings: Fittings) -> Any:
    spec = read_scene(file, base=base, armature=armature).spec
    fittings.add_to(spec)
    model = compile_spec(spec, file)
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
