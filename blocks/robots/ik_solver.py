"""The steps of inverse kinematics, which `ik` and `retarget` share. The equations are those of `ik`."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import File, Fresh, Invalid, Output, Param, Scratch, State
from ...runtime.errors import count_of, suggest
from ...runtime.linalg import dot, matmul, matvec
from ...runtime.robots import Joint, Robot, ServoCalibration, plain, read_calibration, within_followers
from .articulated import Articulated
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
from .tree import BASE

LEAST_DAMPING = 1e-10  # in m^2
# A pull on every joint, as a share of the squared error. It bends a straight limb, which no slope would.
NUDGE = 1e-7
SOLVED = 1e-6  # the share of `tolerance` at which it takes no more steps


class IkSolver(Articulated):
    """The base of a block that moves a robot's joints, within their limits, to take its frames to their goals."""

    y = Output("n", doc="The joint positions to command.")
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
    started = State("m", bookkeeping=True)
    e = Scratch()
    Jt = Scratch()  # J transposed
    H = Scratch()
    g = Scratch()
    d = Scratch()
    bounds = Scratch()  # the least and the most d
    workspace = Scratch()  # of `bounded_step`
    # A subclass makes each of these a field, or sets it in `setup`.
    initial: Any
    goal: Any
    orientation: Any
    direction: Any
    solution: Any
    error: Any
    axes: Any
    lever: Any
    weight: Any
    tolerance: Any
    has_goal: Any
    has_turn: Any

    def size_arrays(self) -> None:
        """The part of `setup` that sizes the arrays of a step."""
        n = len(self.low)
        rows = 3 * len(self.frames) * (self.has_goal + self.has_turn)
        self.first_turn = 3 * len(self.frames) * self.has_goal
        self.e = np.zeros(rows)
        self.Jt = np.zeros((n, rows))
        self.last_y, self.g, self.d = (np.zeros(n) for _ in range(3))
        self.H = np.zeros((n, n))
        self.bounds = np.zeros((2, n))
        self.workspace = np.zeros((n + 2, n))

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

    def resume(self) -> bool:
        """Put y where the last tick left it, or else at `initial`. Returns whether every joint's position is known."""
        for i in range(len(self.y)):
            self.y[i] = self.last_y[i] if self.started[i] else self.initial[i]
        ready = True
        for i in range(len(self.started)):
            ready = ready and (self.started[i] != 0 or self.sampled[i] != 0)
        return ready

    def remember(self) -> None:
        self.last_y = self.y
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

    def place(self, q: np.ndarray) -> None:
        """Forward kinematics, with the joints that move at q and the others as measured."""
        self.take_positions(self.initial)
        for i in range(len(q)):
            self.positions[i] = q[i]
        self.place_bodies()

    def compare(self) -> None:
        """Fill e and J for the solution."""
        self.place(self.solution)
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
            self.bounds[0, i] = self.low[i] - self.solution[i]
            self.bounds[1, i] = self.high[i] - self.solution[i]
            self.g[i] += squared * (NUDGE if self.bounds[1, i] >= -self.bounds[0, i] else -NUDGE)
        self.choose_step()
        for i in range(len(self.d)):
            self.solution[i] += self.d[i]
        return dot(self.g, self.d) / squared

    def choose_step(self) -> None:
        self.choose_bounded_step()

    def choose_bounded_step(self) -> None:
        """Find d from H, g and the bounds."""
        bounded_step(self.d, self.H, self.g, self.bounds[0], self.bounds[1], self.workspace)

    def follow(self) -> bool:
        """Move y towards the solution for one tick. Returns whether it got there."""
        ticks = 1.0
        for i in range(len(self.y)):
            ticks = max(ticks, abs(self.solution[i] - self.y[i]) / self.most_step[i])
        for i in range(len(self.y)):
            self.y[i] = self.solution[i] if ticks == 1 else self.y[i] + (self.solution[i] - self.y[i]) / ticks
        return ticks == 1
