"""A robot as plain data, in SI units. A quaternion is (w, x, y, z)."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Mimic(NamedTuple):
    """Ties a joint to another: q = offset + multiplier * (the position of the joint called `joint`)."""

    joint: str
    multiplier: float
    offset: float


class Joint(NamedTuple):
    """A joint. It moves its link by q - `reference`, along `axis` or about it through `anchor`, in the link's frame."""

    name: str
    kind: str  # hinge, slide, ball or free
    link: int
    axis: np.ndarray
    anchor: np.ndarray
    reference: float
    range: tuple[float, float]  # a limit that the file does not give is infinite, here and below
    effort: float
    speed: float
    mimic: Mimic | None


class Link(NamedTuple):
    """A rigid body. `position` and `quaternion` place it in its parent's frame, before its joints move it."""

    name: str
    parent: int
    position: np.ndarray
    quaternion: np.ndarray
    mass: float
    centre: np.ndarray  # of mass, in the link's frame
    inertia: np.ndarray  # 3 x 3, about the centre, along the link's axes
    compensated: float  # the share of its weight that the robot bears by itself: an MJCF file's `gravcomp`


class Frame(NamedTuple):
    """A named place on a link: a site of an MJCF file."""

    name: str
    link: int
    position: np.ndarray
    quaternion: np.ndarray


@dataclass(frozen=True, eq=False)
class Robot:
    """A robot's joints and links, in MuJoCo's order. Link 0 is the world, and a link comes after its parent."""

    file: Path
    joints: tuple[Joint, ...] = field(repr=False)
    links: tuple[Link, ...] = field(repr=False)
    sites: tuple[Frame, ...] = field(repr=False)
    gravity: np.ndarray = field(repr=False)
    repairs: tuple[str, ...]
    skeleton: Any = field(repr=False)
    """The MjModel that all this was read from. It may lack meshes, and is shared: copy it before changing it."""


class Scene(NamedTuple):
    """A robot to simulate: an MjSpec that the caller may change, and its notes besides the robot's repairs."""

    spec: Any
    notes: tuple[str, ...]


def plain(name: str) -> str:
    """A name that a graph can use as an element's, which has no dots or slashes and is not a number."""
    return f"_{name}" if name.isdecimal() else re.sub(r"[^\w-]", "_", name)
