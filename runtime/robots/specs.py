"""Reads a file into MuJoCo's MjSpec."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

Joint = mujoco.mjtJoint


def read_spec(file: Path) -> Any:
    text = file.read_text(encoding="utf-8", errors="replace")
    spec = mujoco.MjSpec.from_file(os.fsencode(file)) if file.suffix == ".xml" else _parse(text, file.parent)
    if re.search(r"<robot\s", text):
        _adapt_urdf(spec, file.absolute())
    return spec


def read_bare_spec(file: Path) -> tuple[Any, dict[str, float]]:
    """The spec without a URDF's shapes, and the joints' speed limits."""
    spec = read_spec(file)
    root = ElementTree.parse(file).getroot()
    if root.tag != "robot":
        return spec, {}
    for element in (*spec.geoms, *spec.meshes):
        spec.delete(element)
    limits = {joint.attrib["name"]: joint.find("limit") for joint in root.findall("joint")}
    speeds = {name: float(limit.get("velocity", 0)) for name, limit in limits.items() if limit is not None}
    return spec, {name: speed for name, speed in speeds.items() if speed > 0}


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


def add_motors(spec: Any) -> None:
    """A motor on each axis of each joint but a free one. A joint's effort limit then applies."""
    for index, joint in enumerate(spec.joints):
        joint.name = joint.name or f"joint{index}"
        axes = {Joint.mjJNT_FREE: [], Joint.mjJNT_BALL: ["_x", "_y", "_z"]}.get(joint.type, [""])
        for axis, gear in zip(axes, np.eye(6), strict=False):
            spec.add_actuator(name=joint.name + axis, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT, gear=gear)
