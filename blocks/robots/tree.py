"""Folds a robot's description into a tree of bodies: a base, and one body for each joint that moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime import Invalid
from ...runtime.errors import suggest
from ...runtime.robots import Joint, Robot, leader_of, plain
from .rotations import UNTURNED, ZERO, Quaternion, Vector, about, add, multiply, rotate, scale, vector_at

BASE = 0


class Place(NamedTuple):
    """A frame that is fixed to a body."""

    body: int
    position: Vector = ZERO
    orientation: Quaternion = UNTURNED

    def shifted(self, by: Vector) -> Place:
        return self._replace(position=add(self.position, rotate(self.orientation, by)))

    def turned(self, by: Quaternion) -> Place:
        return self._replace(orientation=multiply(self.orientation, by))


class Body(NamedTuple):
    """What a joint moves. From `place` on its parent, it moves by offset + multiplier * (the position of `leader`)."""

    joint: Joint
    place: Place
    leader: str
    multiplier: float
    offset: float


class Tree:
    """The bodies of a robot in which the joints called `moving` move. The others rest at the file's own position.

    A link with a free joint counts as the base. Body 0 is the base, so `bodies[i]` is body i + 1.
    """

    def __init__(self, robot: Robot, moving: Sequence[str]) -> None:
        self.robot = robot
        self.moving = moving
        self.bodies: list[Body] = []
        self.links = [Place(BASE)]
        for index, link in enumerate(robot.links[1:], 1):
            place = self.links[link.parent].shifted(vector_at(link.position, 0)).turned(tuple(link.quaternion))
            for joint in robot.joints:
                if joint.link == index:
                    place = self._past(joint, place)
            self.links.append(place)

    def _past(self, joint: Joint, place: Place) -> Place:
        """Where a link is after one of its joints, given where it is before."""
        if joint.kind == "free":
            return Place(BASE)
        leader, multiplier, offset = leader_of(self.robot, joint)
        offset -= joint.reference
        axis = vector_at(joint.axis, 0)
        anchor = vector_at(joint.anchor, 0)
        place = place.shifted(anchor)
        if leader.name in self.moving:
            self.bodies.append(Body(joint, place, leader.name, multiplier, offset))
            place = Place(len(self.bodies))
        else:
            rest = offset + multiplier * leader.reference
            place = place.shifted(scale(rest, axis)) if joint.kind == "slide" else place.turned(about(axis, rest))
        return place.shifted(scale(-1, anchor))

    def frame(self, name: str) -> Place:
        """The frame of the site or, failing that, the link of this name."""
        frames = {link.name: place for link, place in zip(self.robot.links, self.links, strict=True)}
        for site in self.robot.sites:
            frames[site.name] = (
                self.links[site.link].shifted(vector_at(site.position, 0)).turned(tuple(site.quaternion))
            )
        if name not in frames:
            found = f"{self.robot.file.name} has no link or site called {name!r}"
            raise Invalid(f"{found}. {suggest(name, frames, most=40)}", param="frame")
        return frames[name]

    def leaders_above(self, place: Place) -> set[str]:
        """The names of the joints that move a frame."""
        found = set()
        while place.body != BASE:
            body = self.bodies[place.body - 1]
            found.add(body.leader)
            place = body.place
        return found

    def mass_moments(self, whole: bool = False) -> np.ndarray:
        """A row for each body: its mass times its centre of mass in its own frame, and then its mass.

        Unless `whole`, they leave out the share whose weight the robot compensates.
        """
        moments = np.zeros((len(self.bodies) + 1, 4))
        for link, place in zip(self.robot.links, self.links, strict=True):
            mass = link.mass if whole else link.mass * (1 - link.compensated)
            moments[place.body] += mass * np.append(place.shifted(vector_at(link.centre, 0)).position, 1)
        return moments


def hinges_and_slides(robot: Robot) -> list[Joint]:
    """A robot's hinges and slides that mimic no other joint."""
    return [joint for joint in robot.joints if joint.kind in ("hinge", "slide") and not joint.mimic]


def independent_joints(robot: Robot, names: Sequence[str] | None) -> list[Joint]:
    """The joints of these names, or else all the hinges and slides that mimic no other."""
    joints = {plain(joint.name): joint for joint in robot.joints}
    usable = {plain(joint.name): joint for joint in hinges_and_slides(robot)}
    if names is None:
        if balls := [name for name, joint in joints.items() if joint.kind == "ball"]:
            cure = "List the hinges and slides under `joints`, and it counts as rigid."
            raise Invalid(f"{balls[0]} is a ball joint, which this block cannot move. {cure}", param="robot")
        if not usable:
            raise Invalid(f"{robot.file.name} has no hinge or slide. Give a robot that has joints.", param="robot")
        return list(usable.values())
    names = list(map(plain, names))
    for name in names:
        if name not in joints:
            raise Invalid(f"{robot.file.name} has no joint {name!r}. {suggest(name, usable)}", param="joints")
        if name not in usable:
            mimic = joints[name].mimic
            found = f"mimics {mimic.joint}" if mimic else f"is a {joints[name].kind} joint"
            raise Invalid(f"{name} {found}. List only hinges and slides that move by themselves.", param="joints")
        if names.count(name) > 1:
            raise Invalid(f"{name} is named twice. Remove one.", param="joints")
    return [usable[name] for name in names]
