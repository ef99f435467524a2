"""What `kinematics`, `ik` and `retarget` share: a robot's frames, where they are, and how its joints move them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...runtime import Block, Elements, File, Invalid, Scratch, Signal, Texts
from ...runtime.errors import count_of
from ...runtime.robots import Joint, plain, read_robot
from ...runtime.units import clash, compact, show_units, si_unit
from .rotations import (
    UNTURNED,
    ZERO,
    Quaternion,
    Vector,
    about,
    add,
    cross,
    multiply,
    put,
    quaternion_at,
    rotate,
    scale,
    subtract,
    vector_at,
)
from .tree import BASE, Place, Tree, hinges_and_slides, independent_joints

# Where each part starts in a body's row. The axis is that of its joint.
ORIGIN, AXIS, ORIENTATION = 0, 3, 6
XYZ = ("x", "y", "z")
WXYZ = ("qw", "qx", "qy", "qz")


class Articulated(Block):
    """The base of a block that works on a robot's joints."""

    is_sampled = True  # a digital controller, in a rig too

    robot = File(doc="The URDF or MJCF file.")
    joints = Texts(default=None, doc="Its joints, if not all. Others are as measured, or else at the file's zero.")
    positions = Scratch()  # of the joints that move, and then of the others that are measured
    bodies = Scratch()  # a row for each, in the axes of the base

    def moving_joints(self) -> list[Joint]:
        return independent_joints(read_robot(self.robot), self.joints)

    def other_joints(self) -> list[Joint]:
        """Those that it does not work on, but whose positions count."""
        moving = {joint.name for joint in self.moving_joints()}
        return [joint for joint in hinges_and_slides(read_robot(self.robot)) if joint.name not in moving]

    def optional_joints(self) -> list[Joint]:
        """Those that rest at the file's zero if the wire lacks them."""
        return self.other_joints()

    def joint_elements(self) -> Elements:
        """How a wire of joint positions is matched. It may carry other joints too."""
        return Elements(
            _names([*self.moving_joints(), *self.other_joints()]),
            among_others=True,
            foreign=_names(read_robot(self.robot).joints),
            optional=_names(self.optional_joints()),
            advice="Wire those too, or list the joints that it has under `joints`.",
        )

    def joint_signal(self, hinge: str, slide: str, joints: Sequence[Joint] = ()) -> Signal:
        """A value for each of these joints, or else for each moving one, in one of these units."""
        joints = joints or self.moving_joints()
        units = compact(tuple(si_unit(hinge if joint.kind == "hinge" else slide) for joint in joints))
        return Signal((len(joints),), units, (tuple(plain(joint.name) for joint in joints),))

    def measured_joints(self, port: str) -> list[Joint]:
        """The joints whose positions an input holds, in its order. Refuses one that does not hold those it must."""
        found = self.wired[port][0]
        elements = self.joint_elements()
        named = elements.on(found)
        joints = self.moving_joints()
        if named is not elements:
            joints = [joint for joint in (*joints, *self.other_joints()) if plain(joint.name) in named.names]
        wanted = self.joint_signal("rad", "m", joints)
        names = wanted.axis_names(0) or ()
        if found.size != wanted.size:
            takes = f"{port} takes {count_of(wanted.size, 'joint')} ({', '.join(names)})"
            cure = "Name the wire's elements, or list the joints that it has under `joints`."
            raise Invalid(f"{takes}, but is given {count_of(found.size, 'value')}. {cure}", param=port)
        for name, unit, other in zip(names, wanted.element_units, found.element_units, strict=True):
            if clash((unit,), (other,)):
                takes = f"{port} takes {show_units((unit,))} for {name}, but is given {show_units((other,))}"
                raise Invalid(f"{takes}. Wire the joints' positions.", param=port)
        return joints

    def build_tree(self, port: str, frame_names: Sequence[str]) -> Tree:
        """Make the tables that the methods below read, for the joints that move and those that an input measures."""
        measured = [joint.name for joint in self.measured_joints(port)]
        joints = [*self.moving_joints(), *(joint for joint in self.other_joints() if joint.name in measured)]
        names = [joint.name for joint in joints]
        self.element: Any = np.array([measured.index(name) if name in measured else -1 for name in names])
        self.rest = np.array([joint.reference for joint in joints])
        self.positions = np.zeros(len(joints))
        tree = Tree(read_robot(self.robot), names)
        bodies = tree.bodies
        frames = [tree.frame(name) for name in frame_names]
        self.parent: Any = np.array([BASE, *(body.place.body for body in bodies)])
        self.leader = np.array([0, *(names.index(body.leader) for body in bodies)])
        self.slides = np.array([0, *(int(body.joint.kind == "slide") for body in bodies)])
        self.multiplier = np.array([0, *(body.multiplier for body in bodies)])
        self.offset = np.array([0, *(body.offset for body in bodies)])
        self.mounts = np.array([_row(Place(BASE)), *(_row(body.place, body.joint.axis) for body in bodies)])
        self.bodies = np.zeros(self.mounts.shape)
        self.frame_body: Any = np.array([frame.body for frame in frames])
        self.frames = np.array([_row(frame) for frame in frames])
        return tree

    def take_positions(self, measured: np.ndarray) -> None:
        for i in range(len(self.positions)):
            self.positions[i] = measured[self.element[i]] if self.element[i] >= 0 else self.rest[i]

    def place_bodies(self) -> None:
        """Forward kinematics: fill `bodies` for `positions`."""
        put(self.bodies[BASE], ORIGIN, ZERO)
        put(self.bodies[BASE], ORIENTATION, UNTURNED)
        for i in range(1, len(self.bodies)):
            origin, orientation = _pose(self.bodies[self.parent[i]], self.mounts[i])
            own_axis = vector_at(self.mounts[i], AXIS)
            axis = rotate(orientation, own_axis)
            moved = self.offset[i] + self.multiplier[i] * self.positions[self.leader[i]]
            if self.slides[i]:
                origin = add(origin, scale(moved, axis))
            else:
                orientation = multiply(orientation, about(own_axis, moved))
            put(self.bodies[i], ORIGIN, origin)
            put(self.bodies[i], AXIS, axis)
            put(self.bodies[i], ORIENTATION, orientation)

    def frame_pose(self, f: int) -> tuple[Vector, Quaternion]:
        return _pose(self.bodies[self.frame_body[f]], self.frames[f])

    def motion(self, i: int, point: Vector) -> tuple[Vector, Vector]:
        """The velocity of a point and the angular velocity, that body i's joint gives per unit of its leader's."""
        axis = scale(self.multiplier[i], vector_at(self.bodies[i], AXIS))
        if self.slides[i]:
            return axis, ZERO
        return cross(axis, subtract(point, vector_at(self.bodies[i], ORIGIN))), axis


class NamedFrames(Articulated):
    """The base of a block whose frames the graph names."""

    frame = Texts(doc="The name of a link or site, or a list of them.")

    def frame_signal(self, parts: Sequence[str], unit: str) -> Signal:
        """These parts for each frame, end to end. With several frames, each name starts with the frame's."""
        if len(set(map(plain, self.frame))) < len(self.frame):
            raise Invalid("a frame is named twice. Remove one.", param="frame")
        names = [f"{plain(name)}_{part}" for name in self.frame for part in parts] if self.frame[1:] else parts
        return Signal((len(names),), (si_unit(unit) if unit else None,), (tuple(names),))


def _names(joints: Sequence[Joint]) -> list[str]:
    return [plain(joint.name) for joint in joints]


def _row(place: Place, axis: Sequence[float] | np.ndarray = ZERO) -> list[float]:
    return [*place.position, *axis, *place.orientation]


def _pose(body: np.ndarray, mount: np.ndarray) -> tuple[Vector, Quaternion]:
    """The pose of what is mounted on a body."""
    orientation = quaternion_at(body, ORIENTATION)
    position = add(vector_at(body, ORIGIN), rotate(orientation, vector_at(mount, ORIGIN)))
    return position, multiply(orientation, quaternion_at(mount, ORIENTATION))
