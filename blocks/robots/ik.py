"""Inverse kinematics of a robot from its own file."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ...runtime import Elements, File, Fresh, Input, Invalid, Output, Param, Scratch, Signal, State
from ...runtime.errors import count_of, suggest
from ...runtime.linalg import dot, matmul, matvec
from ...runtime.robots import Joint, Robot, ServoCalibration, plain, read_calibration, read_robot, within_followers
from .articulated import WXYZ, XYZ, Articulated
from .bounded_step import bounded_step
from .rotations import (
    TINY,
    add_to,
    conjugate,
    cross,
    multiply,
    norm,
    put,
    quaternion_at,
    rotate,
    scale,
    subtract,
    to_rotvec,
    vector_at,
)
from .tree import BASE, Tree, independent_joints

GOALS = {"goal": XYZ, "orientation": WXYZ, "direction": XYZ}
LEAST_DAMPING = 1e-10  # in m^2
# A pull on every joint, as a share of the squared error. It bends a straight limb, which no slope would.
NUDGE = 1e-7
# The share of the squared error that a step removes: below the first it has stalled, until it is above the second.
STALLED, RESUMED = 1e-4, 0.02
SOLVED = 1e-6  # the share of `tolerance` at which it takes no more steps


class Ik(Articulated):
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
    y = Output("n", doc="The joint positions to command.")
    solution = Output("n", doc="Those that y is heading for.")
    error = Output(unit="m", doc="|e| at the solution.")
    reached = Output(unit="1", doc="1 if the error is within `tolerance`, and y is at the solution.")
    out_of_reach = Output(unit="1", doc="1 if the error is beyond `tolerance`, and the steps no longer reduce it.")
    axis = Param("a", default=None, doc="For `direction`: a vector in the frame's axes, or one for each. Left out, z.")
    lever = Param(default=0.1, above=0, unit="m", doc="The distance that counts as much as a turn of one radian.")
    weight = Param("f", default=1, spread=True, above=0, doc="A factor on each frame's part of e.")
    tolerance = Param(default=1e-3, above=0, unit="m", doc="The error within which a goal is met.")
    calibration = File(default=None, doc="LeRobot's calibration of the arm, whose ranges narrow the file's limits.")
    min = Param("lows", default=-math.inf, spread=True, infinite=True, doc="Narrows the file's lower limits.")
    max = Param("highs", default=math.inf, spread=True, infinite=True, doc="Narrows the file's upper limits.")
    max_speed = Param(
        "speeds", default=None, spread=True, above=0, infinite=True, doc="Lowers the file's; required if it has none."
    )
    iterations = Param(default=4, min=1, max=1000, integer=True, doc="The most steps in a tick.")
    sampled = Fresh("initial")
    starts_from = ("initial",)

    last_y = State()
    last_solution = State()
    started = State("m", bookkeeping=True)
    stalled = State(bookkeeping=True)
    e = Scratch()
    Jt = Scratch()  # J transposed
    H = Scratch()
    g = Scratch()
    d = Scratch()
    room = Scratch()
    work = Scratch()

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
        tree = self.build_tree("initial")
        self.take_goals()
        self.take_limits(tree.robot)
        n = len(self.low)
        rows = 3 * len(self.frame) * (self.has_goal + self.has_turn)
        self.first_turn = 3 * len(self.frame) * self.has_goal
        self.e = np.zeros(rows)
        self.Jt = np.zeros((n, rows))
        self.last_y, self.last_solution, self.g, self.d = (np.zeros(n) for _ in range(4))
        self.H = np.zeros((n, n))
        self.room = np.zeros((2, n))
        self.work = np.zeros((n + 2, n))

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

    def calibrated(self, joint: Joint, servos: Mapping[str, ServoCalibration]) -> Joint:
        """A joint within the travel of its servo, if it has one."""
        name = plain(joint.name)
        if name not in servos:
            return joint
        low, high = servos[name].travel(name, joint.range[0])
        return joint._replace(range=(max(low, joint.range[0]), min(high, joint.range[1])))

    def take_limits(self, robot: Robot) -> None:
        """Join the files' limits and the block's own."""
        servos = read_calibration(self.calibration) if self.calibration else {}
        known = [plain(joint.name) for joint in robot.joints]
        if unknown := [name for name in servos if name not in known]:
            found = f"the calibration has {unknown[0]}, which is no joint of {robot.file.name}"
            raise Invalid(f"{found}. {suggest(unknown[0], known)}", param="calibration")
        joints = [self.calibrated(within_followers(robot, joint), servos) for joint in self.moving_joints()]
        for param in ("min", "max", "max_speed"):
            if (size := np.size(getattr(self, param))) not in (1, len(joints)):
                names = ", ".join(joint.name for joint in joints)
                found = f"{param} has {count_of(size, 'value')} for {count_of(len(joints), 'joint')} ({names})"
                raise Invalid(f"{found}. Give one for all, or one for each.", param=param)
        self.low = np.maximum(self.min, [joint.range[0] for joint in joints])
        self.high = np.minimum(self.max, [joint.range[1] for joint in joints])
        speed = np.array([joint.speed for joint in joints])
        for i, joint in enumerate(joints):
            if self.low[i] > self.high[i] or math.inf in (self.low[i], -self.high[i]):
                found = f"min and max leave {joint.name} no room in its range, {joint.range[0]:g} to {joint.range[1]:g}"
                raise Invalid(f"{found}. Widen them.", param="min" if "min" in self.given else "max")
            if self.max_speed is None and math.isinf(joint.speed):
                raise Invalid(f"{robot.file.name} has no speed limit for {joint.name}. Give `max_speed`.")
        self.most_step = self.dt * (speed if self.max_speed is None else np.minimum(speed, self.max_speed))

    def output(self) -> None:
        ready = True
        for i in range(len(self.y)):
            self.y[i] = self.last_y[i] if self.started[i] else self.initial[i]
            self.solution[i] = self.last_solution[i] if self.started[i] else self.initial[i]
        for i in range(len(self.started)):
            ready = ready and (self.started[i] != 0 or self.sampled[i] != 0)
        progress = self.search(self.iterations if ready else 0)
        arrived = ready and self.follow()
        missed = self.error > self.tolerance
        self.reached = arrived and not missed
        self.out_of_reach = missed and progress < (RESUMED if self.stalled else STALLED)

    def update(self) -> None:
        self.last_y = self.y
        self.last_solution = self.solution
        self.stalled = self.out_of_reach
        for i in range(len(self.started)):
            self.started[i] = max(self.started[i], self.sampled[i])

    def search(self, steps: int) -> float:
        """Improve the solution, and set `error`. Returns the share of its square that the last step should remove."""
        progress = 1.0
        for taken in range(steps + 1):
            for i in range(len(self.solution) if steps else 0):
                self.solution[i] = min(max(self.solution[i], self.low[i]), self.high[i])
            self.compare()
            self.error = math.sqrt(dot(self.e, self.e))
            if taken == steps or self.error <= SOLVED * self.tolerance:
                break
            progress = self.take_step()
        return progress

    def compare(self) -> None:
        """Fill e and J for the solution."""
        self.take_positions(self.initial)
        for i in range(len(self.solution)):
            self.positions[i] = self.solution[i]
        self.place_bodies()
        self.Jt[:] = 0.0
        for f in range(len(self.frames)):
            position, orientation = self.frame_pose(f)
            weight = self.weight[f]
            lever = weight * self.lever
            pointing = rotate(orientation, vector_at(self.axes[f], 0))
            turn = self.first_turn + 3 * f
            if len(self.goal):
                put(self.e, 3 * f, scale(weight, subtract(vector_at(self.goal, 3 * f), position)))
            if len(self.orientation):
                rest = multiply(quaternion_at(self.orientation, 4 * f), conjugate(orientation))
                lever = lever if rest[0] or rest[1] or rest[2] or rest[3] else 0.0
                put(self.e, turn, scale(lever, to_rotvec(rest)))
            if len(self.direction):
                wanted = vector_at(self.direction, 3 * f)
                length = norm(wanted)
                lever = lever if length else 0.0
                put(self.e, turn, scale(lever, subtract(scale(1 / (length + TINY), wanted), pointing)))
            i = self.frame_body[f]
            while i != BASE:
                v, w = self.motion(i, position)
                moves = self.leader[i] < len(self.solution)
                if moves and len(self.goal):
                    add_to(self.Jt[self.leader[i]], 3 * f, scale(weight, v))
                if moves and self.has_turn:
                    add_to(
                        self.Jt[self.leader[i]], turn, scale(lever, cross(w, pointing) if len(self.direction) else w)
                    )
                i = self.parent[i]

    def take_step(self) -> float:
        """Move the solution by d. Returns the share of the squared error that it should remove."""
        matmul(self.H, self.Jt, self.Jt.T)
        matvec(self.g, self.Jt, self.e)
        longest = 0.0
        for i in range(len(self.d)):
            longest = max(longest, self.H[i, i])
        squared = self.error * self.error
        damping = squared + self.error * math.sqrt(longest) / 2 + LEAST_DAMPING
        for i in range(len(self.d)):
            self.H[i, i] += damping
            self.room[0, i] = self.low[i] - self.solution[i]
            self.room[1, i] = self.high[i] - self.solution[i]
            self.g[i] += squared * (NUDGE if self.room[1, i] >= -self.room[0, i] else -NUDGE)
        bounded_step(self.d, self.H, self.g, self.room[0], self.room[1], self.work)
        for i in range(len(self.d)):
            self.solution[i] += self.d[i]
        return dot(self.g, self.d) / squared

    def follow(self) -> bool:
        """Move y towards the solution for one tick. Returns whether it got there."""
        ticks = 1.0
        for i in range(len(self.y)):
            ticks = max(ticks, abs(self.solution[i] - self.y[i]) / self.most_step[i])
        for i in range(len(self.y)):
            self.y[i] = self.solution[i] if ticks == 1 else self.y[i] + (self.solution[i] - self.y[i]) / ticks
        return ticks == 1
