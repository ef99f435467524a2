"""Makes a URDF fit for MuJoCo's parser, and gives that parser's spec the meshes and the mimic joints."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import SubElement

import mujoco
import numpy as np

from ..errors import Invalid
from .description import Mimic
from .inertias import has_masses, repair_inertias
from .meshes import read_mesh
from .named_files import NamedFiles
from .urdf_checks import check_urdf, number, numbers
from .wording import note_on
from .xml_tree import Element, as_text

ONE_AXIS = "revolute", "continuous", "prismatic"
HIDDEN_GROUP = 3  # MuJoCo's viewer shows the groups below this


def read_urdf(root: Element, files: NamedFiles, shapes: tuple[str, ...]) -> tuple[Any, dict[str, float], list[str]]:
    """The spec, the joints' speed limits and the repairs.

    `shapes` has those of collision and visual to keep. With outline, a link with no collision keeps its visuals' hulls.
    """
    check_urdf(root)
    root[:] = [child for child in root if child.tag in ("link", "joint", "material", "mujoco")]
    joints = [joint for joint in root.all("joint") if joint.get("type") in ONE_AXIS]
    if has_masses(root) or not root.all("link/collision"):
        repairs = repair_inertias(root)
    else:
        repairs = ["no link has a mass, so each weighs as much as its collision shapes would in water."]
        shapes = (*shapes, "collision")
    mimics, unmatched = _take_mimics(root, joints)
    repairs += note_on("joints that mimic a missing or fixed joint were left to move on their own", unmatched)
    speeds = _take_speeds(joints)
    repairs += _repair_ranges(joints)
    _keep_shapes(root, shapes)
    meshes = _take_meshes(root, files, outlines="outline" in shapes)
    _keep_fixed_links_and_visuals(root)
    spec = mujoco.MjSpec.from_string(as_text(root))
    for mesh in spec.meshes:
        vertices, faces = meshes[Path(mesh.file).stem]
        mesh.file = ""
        mesh.uservert = vertices.ravel()
        mesh.userface = faces.ravel()
        mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL if len(faces) else mesh.inertia
    for body in spec.bodies:
        if not all(geom.contype for geom in body.geoms):
            for geom in body.geoms:
                geom.group = HIDDEN_GROUP if geom.contype else geom.group
    for name, mimic in mimics.items():
        _tie(spec, name, mimic)
    if mimics and not root.all("mujoco/option[@integrator]"):
        # The others apply damping after the constraints, which pulls a tie between light, damped fingers apart.
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_DISCRETE
    return spec, speeds, repairs


def _take_speeds(joints: list[Element]) -> dict[str, float]:
    """The speed limits. A limit of speed or effort that is not above 0 stands for none, and is removed."""
    speeds = {}
    for joint in joints:
        for limit in joint.all("limit"):
            if (speed := _limit(limit, "velocity")) > 0:
                speeds[joint.attrib["name"]] = speed
            if not 0 < _limit(limit, "effort") < np.inf:
                limit.attrib.pop("effort", None)
    return speeds


def _limit(limit: Element, attribute: str) -> float:
    text = limit.get(attribute, "0")
    return float(text) if text.strip().lower() in ("inf", "+inf", "-inf") else number(limit, attribute, "0")


def _repair_ranges(joints: list[Element]) -> list[str]:
    empty = []
    for joint in joints:
        for limit in joint.all("limit"):
            lower, upper = _limit(limit, "lower"), _limit(limit, "upper")
            bounded = joint.get("type") != "continuous" and not {"lower", "upper"}.isdisjoint(limit.attrib)
            limit.attrib = {name: text for name, text in limit.items() if name == "effort"}
            if bounded and lower < upper:
                limit.attrib |= {"lower": repr(lower), "upper": repr(upper)}
            elif bounded:
                empty.append(joint.attrib["name"])
    return note_on("joints whose range is empty were left without limits", empty)


def _take_mimics(root: Element, joints: list[Element]) -> tuple[dict[str, Mimic], list[str]]:
    """Each mimic joint's tie to a joint that mimics none, and the joints that have nothing to follow."""
    elements = {joint.attrib["name"]: mimic for joint in joints for mimic in joint.all("mimic")}
    names = {joint.attrib["name"] for joint in joints}
    unmatched = [name for name, mimic in elements.items() if mimic.get("joint") not in names]
    elements = {name: mimic for name, mimic in elements.items() if name not in unmatched}
    mimics = {}
    for name, first in elements.items():
        mimic = Mimic(name, 1.0, 0.0)
        for _ in elements:
            if (element := elements.get(mimic.joint)) is not None:
                multiplier = mimic.multiplier * number(element, "multiplier", "1")
                offset = mimic.offset + mimic.multiplier * number(element, "offset", "0")
                mimic = Mimic(element.get("joint", ""), multiplier, offset)
        if mimic.joint in elements:
            raise first.refusal(f"the joint {mimic.joint} mimics itself, in the end. Remove one <mimic>.")
        mimics[name] = mimic
    for joint in root.all("joint"):
        joint[:] = [child for child in joint if child.tag != "mimic"]
    return mimics, unmatched


def _tie(spec: Any, name: str, mimic: Mimic) -> None:
    """An equality as stiff as MuJoCo allows. At its usual stiffness, a light finger lags its motor by radians."""
    equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=mimic.joint)
    equality.objtype = mujoco.mjtObj.mjOBJ_JOINT
    equality.data[:5] = mimic.offset, mimic.multiplier, 0, 0, 0
    equality.solref[0] = 2 * spec.option.timestep
    equality.solimp[:2] = mujoco.mjMAXIMP


def _keep_fixed_links_and_visuals(root: Element) -> None:
    """Have MuJoCo's parser keep both. It would drop them, and with them such frames as a tool's."""
    extension = (root.findall("mujoco") or [SubElement(root, "mujoco")])[0]
    compiler = (extension.findall("compiler") or [SubElement(extension, "compiler")])[0]
    compiler.attrib |= {"fusestatic": "false", "discardvisual": "false"}


def _keep_shapes(root: Element, shapes: tuple[str, ...]) -> None:
    if not {"visual", "outline"} & {*shapes}:
        root[:] = [child for child in root if child.tag != "material"]
    names = set()
    for link in root.all("link"):
        outline = ["visual"] if "outline" in shapes and not link.all("collision") else []
        link[:] = [child for child in link if child.tag in ("inertial", *shapes, *outline)]
        for shape in link:
            if shape.get("name") in names:  # MuJoCo would warn of each
                shape.attrib.pop("name", None)
            names.add(shape.get("name"))


def _take_meshes(root: Element, files: NamedFiles, outlines: bool) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Read every mesh, and leave its key in place of its file's name. A visual one that is unreadable is left out."""
    compiler = root.first("mujoco/compiler")
    meshdir = "" if compiler is None else compiler.get("meshdir", compiler.get("assetdir", ""))
    folder = root.file.absolute().parent
    meshes: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    read = cache(read_mesh)  # many links may share a mesh

    def guesses(name: str) -> Iterator[Path]:
        yield from (folder / meshdir / name, folder / name, folder.parent / name)
        yield from (folder / meshdir / Path(name).name, folder / Path(name).name)

    def take(mesh: Element, hull: bool) -> None:
        scale = numbers(mesh, "scale", "1 1 1", 3)
        with mesh.blamed():
            file = files.find(mesh.get("filename", ""), root.file, guesses)
            vertices, faces = read(file, hull)
        key = f"mesh{len(meshes)}"
        meshes[key] = vertices * scale, faces[:, ::-1] if np.prod(scale) < 0 else faces
        mesh.attrib = {"filename": f"{key}.stl"}

    for link in root.all("link"):
        for mesh in link.all("collision/geometry/mesh"):
            take(mesh, hull=True)
        for visual in link.all("visual"):
            link.remove(visual)
            with suppress(Invalid):
                for mesh in visual.all("geometry/mesh"):
                    take(mesh, hull=outlines)
                link.append(visual)
    return meshes
