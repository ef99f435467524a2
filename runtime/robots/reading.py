"""Reads a robot's file, once in a process."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import Invalid
from ..files import FileRef, size_and_mtime
from ..system import optional
from .description import Robot

REQUIREMENT = "mujoco>=4.1,<5"


class Scene(NamedTuple):
    """A robot to simulate: an MjSpec that the caller may change, and what a user should be told of it."""

    spec: Any
    notes: tuple[str, ...]


def read_robot(file: str | Path, param: str = "robot") -> Robot:
    """The joints, links and inertias in a URDF or MJCF file. A refusal points at the block's parameter `param`."""
    file = FileRef(Path(), file).path if isinstance(file, str) else file
    with _refusing(file, param):
        return _robot(file, size_and_mtime(file))


def read_scene(file: str | Path, param: str = "file") -> Scene:
    """The robot with its meshes, and with a motor on each joint if it has no actuators."""
    with _refusing(Path(file), param):
        from . import specs

        spec = specs.read_spec(Path(file))
        if not spec.actuators:
            specs.add_motors(spec)
        return Scene(spec, ())


def compile_spec(spec: Any, file: Path, param: str = "file") -> Any:
    """The MjModel of a scene's spec, or a refusal that names the file."""
    with _refusing(file, param):
        return spec.compile()


@lru_cache(maxsize=16)
def _robot(file: Path, stamp: object) -> Robot:
    from . import skeleton, specs

    spec, speeds = specs.read_bare_spec(file)
    return skeleton.describe(file, spec.compile(), speeds, ())


@contextmanager
def _refusing(file: Path, param: str) -> Iterator[None]:
    mujoco = optional("mujoco", "reading a robot's file", REQUIREMENT)
    config = mujoco.MjLogConfig.get()
    config.logto_file = False  # or a warning would leave MUJOCO_LOG.TXT in the working folder
    config.set()
    try:
        yield
    except (ValueError, OSError, SyntaxError, mujoco.FatalError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        cure = "Give a sound MJCF or URDF file." if file.is_file() else "Paths are relative to the graph file."
        raise Invalid(f"MuJoCo cannot load {file}: {reason}. {cure}", param=param) from None
