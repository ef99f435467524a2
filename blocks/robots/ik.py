"""Inverse kinematics of a robot from its own file."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...runtime import Elements, Input, Invalid, Output, Param, Signal, State
from ...runtime.errors import count_of
from ...runtime.robots import Joint, read_robot
from .articulated import WXYZ, XYZ, NamedFrames
from .ik_solver import IkSolver
from .tree import Tree, independent_joints

GOALS = {"goal": XYZ, "orientation": WXYZ, "direction": XYZ}
# The share of the squared error that a step removes: below the first it has stalled, until it is above the second.
STALLED, RESUMED = 1e-4, 0.02


class Ik(IkSolver, NamedFrames):
    """Inverse kinematics: joint positions that take a robot's frames to their goals, within the joints' limits.

    e = (goal - position,  lever * the turn to orientation,  lever * (direction - the frame's axis))
    solution += the d within the limits that minimises |e - J d|^2 + |e| (|e| + L / 2) |d|^2
    y[k] = y[k-1] moved straight towards the solution, within max_speed

    J is the Jacobian and L the length of its longest column. These are steps of
    Levenberg and Marquardt, damped by the error as by Sugihara (2011), so they
    stay small at a singularity. It takes up to `iterations` of them in a tick.

    Both y and the solution start at `initial`, which it passes on until that has
    had a fresh sample. The search is local: a goal is out of reach if no small
    move gets nearer, and the solution then stays at the nearest pose.

    Give any of the three goals, in the axes of `kinematics`; those of several
    frames lie end to end. The outputs have only the joints that move a frame.
    Those that `joints` leaves out are where `initial` has them in each tick.
    """

    goal = Input("p", default=None, unit="m", doc="Where the frame's origin should be.")
    initial = Input("m", doc="Where the joints start: wire their measured positions, which are matched by name.")
    orientation = Input("o", default=None, doc="The quaternion that the frame should have. Zeros leave it free.")
    direction = Input("d", default=None, doc="In place of that: where its `axis` should point. Zeros leave it free.")
    solution = Output("n", doc="Those that y is heading for.")
    error = Output(unit="m", doc="|e| at the solution.")
    reached = Output(unit="1", doc="1 if the error is within `tolerance`, and y is at the solution.")
    out_of_reach = Output(unit="1", doc="1 if the error is beyond `tolerance`, and the steps no longer reduce it.")
    axis = Param("a", default=None, doc="For `direction`: a vector in the frame's axes, or one for each. Left out, z.")
    lever = Param(default=0.1, above=0, unit="m", doc="The distance that counts as much as a turn of one radian.")
    weight = Param("f", default=1, spread=True, above=0, doc="A factor on each frame's part of e.")
    tolerance = Param(default=1e-3, above=0, unit="m", doc="The error within which a goal is met.")
    last_solution = State()
    stalled = State(bookkeeping=True)

    def moving_joints(self) -> list[Joint]:
        robot = read_robot(self.robot)
        joints = independent_joints(robot, self.joints)
        tree = Tree(robot, [joint.name for joint in joints])
        movers = {name: tree.leaders_above(tree.frame(name)) for name in self.frame}
        for name, found in movers.items():
            if not found:
                raise Invalid(f"none of the joints moves {name}. Name a frame further from the base.", param="frame")
        return [joint for joint in joints if any(joint.name in found for found in movers.values())]

    def other_joints(self) -> list[Joint]:
        robot = read_robot(self.robot)
        others = super().other_joints()
        tree = Tree(robot, [joint.name for joint in others])
        movers = set().union(*(tree.leaders_above(tree.frame(name)) for name in self.frame))
        return [joint for joint in others if joint.name in movers]

    def input_elements(self) -> Mapping[str, Elements]:
        names = {port: self.frame_signal(parts, "").axis_names(0) or () for port, parts in GOALS.items()}
        goals = {port: Elements(each, among_others=True) for port, each in names.items()}
        return {"initial": self.joint_elements(), **goals}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        positions = self.joint_signal("rad", "m")
        return {**outputs, "y": positions, "solution": positions}

    def setup(self) -> None:
        tree = self.build_tree("initial", self.frame)
        self.take_goals()
        self.take_limits(tree.robot)
        self.size_arrays()
        self.last_solution = np.zeros(len(self.low))

    def take_goals(self) -> None:
        """Check the goals, and what goes with each frame. A goal that is left out becomes an empty one."""
        frames = len(self.frame)
        stated = GOALS.keys() & {*self.wired, *self.given}
        if not stated:
            raise Invalid("has nowhere to go. Wire `goal`, `orientation` or `direction`.")
        if {"orientation", "direction"} <= stated:
            raise Invalid("has both an `orientation` and a `direction`. Remove one.", param="direction")
        if "axis" in self.given and "direction" not in stated:
            raise Invalid("has an `axis`, but no `direction` for it. Give one, or remove `axis`.", param="axis")
        for port, parts in GOALS.items():
            if port not in stated:
                setattr(self, port, np.zeros(0))
                continue
            size = self.wired[port][0].size if port in self.wired else getattr(self, port).size
            if size != len(parts) * frames:
                found = f"{port} has {count_of(size, 'value')} for {count_of(frames, 'frame')}"
                raise Invalid(f"{found}. Give {', '.join(parts)} for each, end to end.", param=port)
        self.has_goal = int("goal" in stated)
        self.has_turn = int(stated != {"goal"})
        axes = np.array([0.0, 0, 1]) if self.axis is None else self.axis
        if axes.size not in (3, 3 * frames) or not axes.reshape(-1, 3).any(axis=1).all():
            raise Invalid("axis takes x, y and z, not all 0, for every frame or for each. Correct it.", param="axis")
        axes = np.resize(axes, (frames, 3))
        self.axes = axes / np.linalg.norm(axes, axis=1, keepdims=True)
        if self.weight.size not in (1, frames):
            found = f"weight has {self.weight.size} values for {count_of(frames, 'frame')}"
            raise Invalid(f"{found}. Give one for each.", param="weight")
        self.weight = np.resize(self.weight, frames)

    def output(self) -> None:
        ready = self.resume()
        for i in range(len(self.y)):
            self.solution[i] = self.last_solution[i] if self.started[i] else self.initial[i]
        progress = self.search(self.iterations if ready else 0)
        arrived = ready and self.follow()
        missed = self.error > self.tolerance
        self.reached = arrived and not missed
        self.out_of_reach = missed and progress < (RESUMED if self.stalled else STALLED)

    def update(self) -> None:
        self.remember()
        self.last_solution = self.solution
        self.stalled = self.out_of_reach
