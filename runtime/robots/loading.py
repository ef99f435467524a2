"""The steps from a file to a robot's description, or to its scene."""

# pyright: reportAttributeAccessIssue=false

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mujoco

from ..errors import Invalid
from .base import hold_base
from .description import Robot, Scene
from .drives import add_motors
from .mjcf import read_mjcf
from .named_files import NamedFiles
from .skeleton import describe
from .start import separate_links, start_within_limits
from .urdf import read_urdf
from .xml_tree import Element, XmlReader, with_true_lines


def load_robot(files: NamedFiles, file: Path) -> Robot:
    with _opened(file) as (root, reader):
        if root.tag == "robot":
            spec, speeds, repairs = read_urdf(root, files, shapes=())
            return describe(file, spec.compile(), speeds, repairs)
        return describe(file, read_mjcf(root, reader, files, bare=True).compile(), {}, ())


def load_scene(files: NamedFiles, robot: Robot, base: str | None, shapes: tuple[str, ...]) -> Scene:
    with _opened(robot.file) as (root, reader):
        is_urdf = root.tag == "robot"
        if is_urdf:
            spec, _, _ = read_urdf(root, files, ("collision", *shapes))
            notes = start_within_limits(spec, robot)
        else:
            spec = read_mjcf(root, reader, files, bare=False)
            notes = []
        if not spec.actuators:
            add_motors(spec, robot)
        held = hold_base(spec, base)
        if is_urdf:
            notes += separate_links(spec)
        else:
            spec.compile()  # so that a mistake is found while its line is known
        return Scene(spec, (*notes, *held))


@contextmanager
def mujoco_errors(root: Element | None = None) -> Iterator[None]:
    """Turn MuJoCo's errors into refusals."""
    config = mujoco.MjLogConfig.get()
    config.logto_file = False  # or a warning would leave MUJOCO_LOG.TXT in the working folder
    config.set()
    try:
        yield
    except Invalid:
        raise
    except (ValueError, mujoco.FatalError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        reason = reason if root is None else with_true_lines(reason, root)
        raise Invalid(f"MuJoCo refuses it: {reason.rstrip(', ')}. Correct the file.") from None


@contextmanager
def _opened(file: Path) -> Iterator[tuple[Element, XmlReader]]:
    if not file.is_file():
        raise Invalid("there is no such file. Paths are relative to the graph file.")
    reader = XmlReader()
    root = reader.read(file)
    if root.tag not in ("robot", "mujoco"):
        raise root.refusal(f"it starts with <{root.tag}>. Give a URDF (<robot>) or an MJCF file (<mujoco>).")
    with mujoco_errors(root):
        yield root, reader
