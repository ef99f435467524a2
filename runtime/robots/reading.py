"""Reads a robot's files, once in a process for as long as they do not change."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..errors import Invalid
from ..files import FileRef, input_files, size_and_mtime
from ..system import optional
from .description import Robot, Scene
from .named_files import NamedFiles
from .xml_tree import XmlReader, as_text

REQUIREMENT = "mujoco>=4.1,<5"

T = TypeVar("T")


def read_robot(file: str | Path, param: str = "robot") -> Robot:
    """The joints, links and inertias in a URDF or MJCF file. A refusal points at the block's parameter `param`."""
    file = FileRef(Path(), file).path if isinstance(file, str) else file
    with _refusing(file, param):
        from .loading import load_robot

        robot = _cached(load_robot, file.absolute(), version=size_and_mtime(file))
    note(file, robot.repairs)
    return robot


def read_scene(
    file: str | Path,
    param: str = "file",
    *,
    base: str | None = None,
    armature: ArrayLike | None = None,
    visuals: bool = False,
    outlines: bool = False,
) -> Scene:
    """The robot to simulate: with its collision shapes, and with motors if it has no actuators.

    `base` and `armature` are those of the `mujoco` block. `visuals` adds a URDF's visual shapes, for a viewer.
    `outlines` adds only those of its links that have no collision shape, as hulls.
    """
    robot = read_robot(file, param)
    with _refusing(robot.file, param):
        from .drives import set_armature
        from .loading import load_scene

        scene = _cached(load_scene, robot, base, ("visual",) if visuals else ("outline",) if outlines else ())
        spec = scene.spec.copy()
        if armature is not None:
            set_armature(spec, robot, np.ravel(armature))
    note(robot.file, scene.notes)
    return scene._replace(spec=spec)


def read_scene_robot(file: Path, base: str | None) -> Robot:
    """The joints and links of a scene, which may have a free base that the file lacks."""
    scene = read_scene(file, base=base)
    from .skeleton import describe

    return describe(file, compile_spec(scene.spec, file), {}, ())


def urdf_text(file: Path) -> str:
    """A file's text if it is a URDF, and otherwise nothing."""
    with _refusing(file, "file"):
        root = XmlReader().read(file)
    return as_text(root).decode(errors="replace") if root.tag == "robot" else ""


def compile_spec(spec: Any, file: Path, param: str = "file") -> Any:
    """The MjModel of a scene's spec, or a refusal that names the file."""
    from .loading import mujoco_errors

    with _refusing(file, param), mujoco_errors():
        return spec.compile()


def set_pose(model: Any, data: Any, positions: np.ndarray) -> bool:
    """If `positions` lacks only a free base's seven, put it in the MjData, stand the robot on its floor, and say so."""
    from . import base

    return base.set_pose(model, data, positions)


def note_jolts(model: Any, data: Any, file: Path) -> None:
    """Tell the user of overlaps and broken limits in the first pose, which is in the MjData."""
    from .start import jolts

    note(file, jolts(model, data))


def _cached(load: Callable[..., T], *arguments: Hashable, version: Hashable = None) -> T:
    """What `load` gave for these arguments, unless a file that it read has changed since."""
    slot = _slot(load, arguments, version)
    if not slot or not slot[0].note_again():
        files = NamedFiles()
        slot[:] = files, load(files, *arguments)
    return slot[1]


@lru_cache(maxsize=32)
def _slot(*key: Hashable) -> list[Any]:
    return []


def note(file: Path, notes: Sequence[str]) -> None:
    """Add these lines about a file to the graph's notes."""
    input_files().notes.update(dict.fromkeys(f"{file.name}: {note}" for note in notes))


@contextmanager
def _refusing(file: Path, param: str) -> Iterator[None]:
    optional("mujoco", "reading a robot's file", REQUIREMENT)
    try:
        yield
    except OSError as error:
        raise Invalid(f"cannot load {file}: {error.filename}: {error.strerror}.", param=param) from None
    except Invalid as error:
        if error.param:
            raise
        raise Invalid(f"cannot load {file}: {str(error).removeprefix(f'{file.name}, ')}", param=param) from None
