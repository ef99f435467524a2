"""The trajectory generator: smooth moves through waypoints, or to a goal that may change at any time."""

from __future__ import annotations

import numpy as np

from ...runtime import Block, Flag, Fresh, Input, Invalid, Output, Param, Scratch, State
from ..common import TICK_ROUNDING
from .s_curve import PRECISION, Limits, Motion, can_stop_before, end_of_braking, end_of_push, follow_push, shortest_push

# In seconds, where a limit is left out: the time to reach max_speed, and to reach max_acceleration.
SPEED_RISE, ACCELERATION_RISE = 0.5, 0.1
# The share of a tick in which an unlimited jerk reaches max_acceleration.
INSTANT = 1e-6
# Relative differences below this are rounding.
ROUNDING = 1e-9
# The relative difference within which two directions are one. A short way's direction is mostly rounding.
PARALLEL = 1e-6


class Trajectory(Block):
    """Moves through waypoints, or to a wired goal, within limits of speed, acceleration and jerk.

    position[0] = initial,  velocity[0] = initial_velocity,  acceleration[0] = 0
    |velocity| <= max_speed,  |acceleration| <= max_acceleration,  |jerk| <= max_jerk

    It comes to rest at each waypoint, and all elements arrive together. From
    rest it moves along a straight line, in the least time for that line. A
    curve could be quicker if one element sets the speed and another the
    acceleration or jerk, and so could passing a waypoint without stopping.

    A goal or waypoint that changes in mid-move is reached in the least time,
    along a curve unless it lies on the present line. If it is too near to stop
    at, it is passed and come back to. A moving goal is trailed by the distance
    needed to stop.

    If max_speed is lowered in mid-move, it slows at once, within the other
    limits. If a lower max_acceleration or max_jerk would carry it past the
    waypoint or max_speed, it first brakes within the old ones.

    Until `initial` has had a fresh sample, it passes `initial` on and waits.
    So a `delay` on the way to `initial` must be given an `initial` of its own.

    `done` answers a new goal one of its ticks later. Whatever reads it through
    a `delay`, or at a higher rate, must wait that out: see docs/formulas.md.
    """

    goal = Input("n", default=None, unit="[position]", doc="In place of `through`: where to go. It may change.")
    initial = Input("n", default=None, unit="[position]", doc="Required. Where it starts: wire the measured position.")
    initial_velocity = Input("n", default=0, unit="[position]/s", doc="The velocity with which it starts.")
    position = Output("n", needs=("initial",), doc="Where to be.")
    velocity = Output("n", unit="[position]/s", needs=("initial_velocity",), doc="Its rate.")
    acceleration = Output("n", unit="[position]/s^2", needs=(), doc="The rate of that.")
    waypoint = Output(unit="1", needs=(), doc="The waypoint that it heads for or rests at, from 0.")
    done = Output(unit="1", needs=(), doc="1 at the goal, or after the last waypoint's pause if it does not repeat.")
    through = Param("k", "n", default=None, unit="[position]", long=True, doc="The waypoints, a row for each.")
    max_speed = Param("n", spread=True, above=0, unit="[position]/s", doc="The greatest speed of each element.")
    max_acceleration = Param(
        "n", default=None, spread=True, above=0, unit="[position]/s^2", doc="Left out: max_speed / 0.5 s."
    )
    max_jerk = Param(
        "n",
        default=None,
        spread=True,
        above=0,
        infinite=True,
        unit="[position]/s^3",
        doc="Left out: max_acceleration / 0.1 s. With .inf, the speed is a trapezoid.",
    )
    pause = Param("k", default=0, spread=True, min=0, unit="s", long=True, doc="The time to rest at each waypoint.")
    repeat = Flag(default=False, doc="Whether the first waypoint follows the last, for ever.")
    sampled = Fresh("initial")
    starts_from = ("initial",)

    x = State("n")
    v = State("n", bookkeeping=True)
    a = State("n", bookkeeping=True)
    started = State("n", bookkeeping=True)
    index = State(integer=True, bookkeeping=True)
    rested = State(bookkeeping=True)  # the time at the waypoint
    finished = State(bookkeeping=True)
    # The move under way. Each element goes by a weighted mean of two motions: a stop, and a push and then a stop.
    start = State("n", 3, bookkeeping=True)
    target = State("n", bookkeeping=True)
    push = State("n", bookkeeping=True)
    weight = State("n", bookkeeping=True)
    planned_with = State("n", 3, bookkeeping=True)  # the limits as they were given
    in_force = State("n", 3, bookkeeping=True)  # and as the move uses them
    elapsed = State(bookkeeping=True)
    duration = State(bookkeeping=True)
    wanted = Scratch("n")
    takes = Scratch("n")
    proposed = Scratch("n", 3)
    imperfections = ("takes_time",)  # no limit holds back a small enough move

    def setup(self) -> None:
        stated = {*self.wired, *self.given}
        if "initial" not in stated:
            cure = "Wire the measured position, as in `in: {initial: arm.position}`."
            raise Invalid(f"has no `initial`, so it cannot tell where to start. {cure}")
        if ("goal" in stated) == ("through" in stated):
            found = "both `through` and a `goal`" if "goal" in stated else "nowhere to go"
            raise Invalid(f"has {found}. Either list waypoints under `through`, or wire `goal`.")
        self.has_goal = "goal" in stated
        if self.has_goal:
            self.through = np.zeros((1, len(self.max_speed)))
        else:
            self.goal = np.zeros(len(self.max_speed))
        if self.has_goal and self.repeat:
            raise Invalid("a goal cannot be repeated. Remove `repeat`, or list waypoints.", param="repeat")
        acceleration = self.max_speed / SPEED_RISE if self.max_acceleration is None else self.max_acceleration
        jerk = acceleration / ACCELERATION_RISE if self.max_jerk is None else self.max_jerk
        jerk = np.minimum(jerk, acceleration / (INSTANT * self.dt))
        self.limits = np.column_stack([self.max_speed, acceleration, jerk])
        self.in_force = self.limits
        self.takes_time = 1.0

    def output(self) -> None:
        for i in range(len(self.x)):
            self.position[i] = self.x[i] if self.started[i] else self.initial[i]
            self.velocity[i] = self.v[i] if self.started[i] else self.initial_velocity[i]
        self.acceleration = self.a
        self.waypoint = self.index
        self.done = self.finished

    def update(self) -> None:
        if not self.take_start():
            return
        if self.rested_enough() and not self.at_end():
            self.index = (self.index + 1) % len(self.through)
            self.rested = 0.0
        self.wanted = self.goal if self.has_goal else self.through[self.index]
        if differ(self.wanted, self.target) or differ(self.limits, self.planned_with):
            self.choose_limits()
            self.plan()
        self.move()
        self.finished = self.rested_enough() and self.at_end()

    def take_start(self) -> bool:
        """Keep each element's first fresh sample. Returns whether all have had one."""
        ready = True
        for i in range(len(self.x)):
            if not self.started[i]:
                self.x[i] = self.initial[i]
                self.v[i] = self.initial_velocity[i]
                self.started[i] = self.sampled[i]
                ready = ready and self.sampled[i] != 0
        return ready

    def rested_enough(self) -> bool:
        return self.rested > self.pause[self.index] + (1 - TICK_ROUNDING) * self.dt

    def at_end(self) -> bool:
        return self.index == len(self.through) - 1 and not self.repeat

    def motion(self, i: int) -> Motion:
        """An element's motion, measured from where it is."""
        return 0.0, self.v[i], self.a[i]

    def choose_limits(self) -> None:
        """Take up the limits and the target for a new move. If it is too fast for them, the move is a stop."""
        self.planned_with = self.limits
        self.proposed = self.limits
        if self.heads_straight():
            self.keep_to_line()
        if self.can_take_proposed():
            self.in_force = self.proposed
            self.target = self.wanted
            return
        for i in range(len(self.x)):
            self.target[i] = self.x[i] + end_of_braking(self.motion(i), row(self.in_force, i))[0]

    def distance(self, i: int) -> float:
        return self.wanted[i] - self.x[i]

    def furthest(self) -> int:
        """The element that has furthest to go."""
        found = 0
        for i in range(len(self.x)):
            if abs(self.distance(i)) > abs(self.distance(found)):
                found = i
        return found

    def heads_straight(self) -> bool:
        """Whether the velocity and the acceleration lie along the line to the waypoint, as they do at rest."""
        k = self.furthest()
        if self.distance(k) == 0:
            return False
        for i in range(len(self.x)):
            ratio = self.distance(i) / self.distance(k)
            slack = PARALLEL * abs(ratio)
            if abs(self.v[i] - ratio * self.v[k]) > slack * self.limits[k, 0]:
                return False
            if abs(self.a[i] - ratio * self.a[k]) > slack * self.limits[k, 1]:
                return False
        return True

    def keep_to_line(self) -> None:
        """Lower the proposed limits to be in proportion to the distances, which gives all elements one profile."""
        longest = abs(self.distance(self.furthest()))
        for column in range(3):
            most = np.inf
            for i in range(len(self.x)):
                self.proposed[i, column] = max(abs(self.distance(i)) / longest, ROUNDING)
                most = min(most, self.limits[i, column] / self.proposed[i, column])
            for i in range(len(self.x)):
                self.proposed[i, column] *= most

    def can_take_proposed(self) -> bool:
        """Whether every element either brakes as well as before, or has the room to brake more gently."""
        for i in range(len(self.x)):
            strength = min(self.proposed[i, 1] / self.in_force[i, 1], self.proposed[i, 2] / self.in_force[i, 2])
            if strength < 1 - ROUNDING and not can_stop_before(self.distance(i), self.motion(i), row(self.proposed, i)):
                return False
        return True

    def plan(self) -> None:
        """Find the slowest element's least time, and make every element take that long.

        A push that takes that long goes too far, and a stop not far enough. A mean of the two keeps their limits.
        """
        self.elapsed = 0.0
        self.duration = 0.0
        for i in range(len(self.x)):
            self.start[i, 0] = self.x[i]
            self.start[i, 1] = self.v[i]
            self.start[i, 2] = self.a[i]
            self.takes[i] = self.plan_element(i, 0.0)
            self.duration = max(self.duration, self.takes[i])
        for i in range(len(self.x)):
            if self.takes[i] < self.duration * (1 - ROUNDING):
                self.duration = max(self.duration, self.plan_element(i, self.duration))

    def plan_element(self, i: int, duration: float) -> float:
        """Find an element's push and its weight, to take no less than `duration`. Returns the time that it takes."""
        limits = row(self.in_force, i)
        distance = self.target[i] - self.x[i]
        self.push[i] = shortest_push(self.motion(i), distance, duration, limits)
        near, _ = end_of_braking(self.motion(i), limits)
        far, time = end_of_push(self.push[i], self.motion(i), limits)
        too_far = abs(far - near) > abs(distance - near) * (1 + PRECISION)
        self.weight[i] = (distance - near) / (far - near) if too_far else 1.0
        return time

    def move(self) -> None:
        """Go on by one tick."""
        if self.elapsed + (1 + ROUNDING) * self.dt >= self.duration * self.takes_time:
            self.x = self.target
            self.v[:] = 0.0
            self.a[:] = 0.0
            arrived = not differ(self.wanted, self.target)
            self.rested = min(self.rested, self.pause[self.index]) + self.dt if arrived else 0.0
            return
        self.elapsed += self.dt
        self.rested = 0.0
        for i in range(len(self.x)):
            origin, v, a = row(self.start, i)
            limits = row(self.in_force, i)
            far = follow_push(self.push[i], (0.0, v, a), limits, self.elapsed)
            near = follow_push(0.0, (0.0, v, a), limits, self.elapsed) if self.weight[i] < 1 else far
            self.x[i] = origin + near[0] + self.weight[i] * (far[0] - near[0])
            self.v[i] = near[1] + self.weight[i] * (far[1] - near[1])
            self.a[i] = near[2] + self.weight[i] * (far[2] - near[2])


def row(table: np.ndarray, i: int) -> Limits:
    return table[i, 0], table[i, 1], table[i, 2]


def differ(a: np.ndarray, b: np.ndarray) -> bool:
    for i in range(a.size):  # noqa: SIM110  # a generator does not compile
        if a.flat[i] != b.flat[i]:
            return True
    return False
