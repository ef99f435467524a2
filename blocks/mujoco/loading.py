"""Loads an MJCF or URDF file, and gives it a time step and a first state."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from ...runtime import Invalid
from ...runtime.errors import count_of, suggest
from ..common import TICK_ROUNDING

Joint = mujoco.mjtJoint


def load_model(file: Path) -> Any:
    """Compile the file into an MjModel, with a motor on each joint if it has no actuators."""
    config = mujoco.MjLogConfig.get()
    config.logto_file = False  # or a warning would leave MUJOCO_LOG.TXT in the working folder
    config.set()
    try:
        text = file.read_text(encoding="utf-8", errors="replace")
        spec = mujoco.MjSpec.from_file(os.fsencode(file)) if file.suffix == ".xml" else _parse(text, file.parent)
        if re.search(r"<robot\s", text):
            _adapt_urdf(spec, file.absolute())
        if not spec.actuators:
            _add_motors(spec)
        model = spec.compile()
    except (ValueError, OSError, mujoco.FatalError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        cure = "Give a sound MJCF or URDF file." if file.is_file() else "Paths are relative to the graph file."
        raise Invalid(f"MuJoCo cannot load {file}: {reason}. {cure}", param="file") from None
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


def _parse(text: str, folder: Path) -> Any:
    """Read a model from its text, which says whether it is MJCF or URDF. From a file, MuJoCo goes by the suffix."""
    spec = mujoco.MjSpec.from_string(text)
    spec.modelfiledir = os.fsencode(f"{folder.absolute()}/")
    return spec


def _adapt_urdf(spec: Any, file: Path) -> None:
    """Keep a URDF's fixed links, find its packages' meshes, and stop it from colliding with its own base."""
    spec.compiler.fusestatic = False  # keeps the fixed links, such as a tool's frame
    for mesh in spec.meshes:
        if named := re.fullmatch(r"package:/+([^/]+)/(.+)", mesh.file):
            paths = (folder / package / named[2] for folder in file.parents for package in (named[1], ""))
            mesh.file = str(next(filter(Path.is_file, paths), mesh.file))
    # MuJoCo lets a link collide with its parent if that cannot move, which jams an arm on its own base.
    fixed = [body for body in spec.worldbody.bodies if not body.joints]
    for parent in fixed:
        for body in parent.bodies:
            if body.joints:
                spec.add_exclude(bodyname1=parent.name, bodyname2=body.name)
            else:
                fixed.append(body)


def _add_motors(spec: Any) -> None:
    """A motor on each axis of each joint but a free one. A joint's effort limit then applies."""
    for index, joint in enumerate(spec.joints):
        joint.name = joint.name or f"joint{index}"
        axes = {Joint.mjJNT_FREE: [], Joint.mjJNT_BALL: ["_x", "_y", "_z"]}.get(joint.type, [""])
        for axis, gear in zip(axes, np.eye(6), strict=False):
            spec.add_actuator(name=joint.name + axis, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=gear)
