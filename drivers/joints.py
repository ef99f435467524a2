"""The limits of a group of joints. Simulated and real servos share them, so that `sim` fails where the robot would."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..runtime import Block, Fault, Input, Invalid, Names, Output, Param, State, Text, Texts
from ..runtime.authoring import REQUIRED
from ..runtime.errors import suggest
from ..runtime.units import clash, parse_unit, show_units
from .driver import HOLD, MODES, POSITION, STOPS, TORQUE, VELOCITY

UNITS = {POSITION: "rad", VELOCITY: "rad/s", TORQUE: "N m"}
LIMITS = ("min", "max", "max_speed", "max_effort")
# In velocity mode, the time constant with which a joint may close in on a limit, in seconds.
BRAKING = 0.1
# A drive that reports this share of its effort limit has no more to give.
SATURATED = 0.95
# In multiples of max_speed: where a goal begins to ease off a joint that races towards it, and where it stops.
RACING, TOO_FAST = 1.4, 2.0
# For how many seconds a joint may be too fast: while it gains speed, pushed by its drive or against the drive's full
# effort, and otherwise. A leg that lands hard gains speed against that effort for some 30 ms.
PUSHED, OVERPOWERED, YIELDING = 0.02, 0.06, 0.3
# In rad/s. Below this, a drive's reported speed is largely noise.
SLOWEST_MEASURED = 0.3


class Joints(Block):
    """Turns a command into one that is within the limits, and stops the run if a joint leaves them."""

    u = Input("n", default=0, doc="The command, in the unit of `mode`. Left unwired, the joints are only read.")
    position = Output("n", unit="rad", needs=(), external=True, doc="As measured.")
    velocity = Output("n", unit="rad/s", needs=(), external=True, doc="As measured.")
    effort = Output("n", unit="N m", needs=(), external=True, doc="The torque, as the drive reports it.")
    applied = Output("n", unit="[u]", doc="The command within the limits, as it is sent.")
    joints = Names("n", default=REQUIRED, doc="The joints' names.")
    mode = Text(default=POSITION, choices=MODES, doc="What u commands.")
    min = Param("n", default=None, spread=True, infinite=True, unit="rad", doc="The least position.")
    max = Param("n", default=None, spread=True, infinite=True, unit="rad", doc="The greatest position.")
    max_speed = Param("n", default=None, spread=True, above=0, unit="rad/s", doc="The greatest speed.")
    max_effort = Param("n", default=None, spread=True, above=0, unit="N m", doc="The greatest torque.")
    margin = Param(default="3 deg", min=0, unit="rad", doc="How far past min or max it may be, except in torque mode.")
    kp = Param("n", default=None, spread=True, above=0, unit="N m/rad", doc="The stiffness of its position loop.")
    kd = Param("n", default=None, spread=True, above=0, unit="N m s/rad", doc="The damping of that loop.")
    stop = Texts(default=(HOLD,), doc="What it does when the run ends: hold, damp or release; or a list, by joint.")
    last = State("n")
    goal = State("n")
    last_speed = State("n")
    overspeed = State("n")
    effort_limit: Any  # by joint: the torque to which it is driven, or 0 if it is not

    def setup(self) -> None:
        size = len(self.joints)
        self.driven = "u" in self.wired
        self.by_position = self.mode == POSITION
        self.by_torque = self.mode == TORQUE
        self.leeway = 0.0 if self.by_torque else self.margin
        if "u" in self.given:
            raise Invalid("u is a command, so it needs a wire. For a fixed one, add a `constant` block.", param="u")
        if self.driven and (missing := [name for name in LIMITS if name not in self.given]):
            raise Invalid(f"an actuator needs its limits, and has no {' or '.join(missing)}. Add each, in SI units.")
        for name, unlimited in zip(LIMITS, (-math.inf, math.inf, math.inf, math.inf), strict=True):
            if name not in self.given:
                setattr(self, name, np.full(size, unlimited))
        for name, low, high in zip(self.joints, self.min, self.max, strict=True):
            if low >= high:
                raise Invalid(f"{name} has a min of {low:g} and a max of {high:g}. Put min below max.", param="min")
        if self.driven and clash(found := self.wired["u"][0].units, (parse_unit(UNITS[self.mode])[1],)):
            message = f"in {self.mode} mode u is in {UNITS[self.mode]}, but its wire is in {show_units(found)}"
            raise Invalid(f"{message}. Correct `mode` or the wire.", param="mode")
        if unknown := [action for action in self.stop if action not in STOPS]:
            raise Invalid(f"{unknown[0]!r} is not a stop. {suggest(unknown[0], STOPS)}", param="stop")
        if len(self.stop) not in (1, size):
            raise Invalid(f"found {len(self.stop)} stops for {size} joints. Give one, or one for each.", param="stop")
        self.stop = self.stop * (size // len(self.stop))

    def delays(self, output: str) -> dict[str, int]:
        if output == "applied":
            return {"u": 0}
        return {"u": 1} if output == "effort" and self.by_torque else {}

    def previous(self, i: int) -> float:
        """The last command. Before the first, it is to stay where it is."""
        return self.position[i] if self.tick == 0 and self.by_position else self.last[i]

    def limited(self, i: int) -> float:
        """A joint's command, within the limits of its mode."""
        u, low, high = self.u[i], self.min[i], self.max[i]
        if self.by_torque:
            return clip(u, -self.max_effort[i], self.max_effort[i])
        if self.by_position:
            return self.eased(i, self.next_goal(i))
        braking = max(BRAKING, 5 * self.dt)
        u = clip(u, (low - self.position[i]) / braking, (high - self.position[i]) / braking)
        return clip(u, -self.max_speed[i], self.max_speed[i])

    def next_goal(self, i: int) -> float:
        """The goal moves towards u at max_speed, but waits for a joint whose drive has no more to give."""
        if self.tick == 0:
            return self.position[i]
        goal = self.goal[i]
        step = self.max_speed[i] * self.dt
        moved = clip(clip(self.u[i], self.min[i], self.max[i]), goal - step, goal + step)
        draws_ahead = (moved - goal) * (goal - self.position[i]) > 0 and (moved - goal) * self.effort[i] > 0
        return goal if draws_ahead and self.saturated(i) else moved

    def eased(self, i: int, goal: float) -> float:
        """The goal, drawn in towards a joint that races to it, so that the drive stops pushing."""
        position = self.position[i]
        limit = measurable(self.max_speed[i])
        approach = math.copysign(1.0, goal - position) * self.velocity[i]
        if approach <= RACING * limit or self.effort_limit[i] == 0:
            return goal
        share = easing(approach, limit)
        return clip(position + share * (goal - position), min(self.min[i], goal), max(self.max[i], goal))

    def saturated(self, i: int) -> bool:
        return 0 < SATURATED * self.effort_limit[i] <= abs(self.effort[i])

    def next_overspeed(self, i: int) -> float:
        """The share that a joint has used of the time for which it may be too fast."""
        speed = abs(self.velocity[i])
        if speed <= TOO_FAST * measurable(self.max_speed[i]) or self.effort_limit[i] == 0:
            return 0.0
        allowed = YIELDING
        if speed > self.last_speed[i] and self.effort[i] * self.velocity[i] > 0:
            allowed = PUSHED
        elif speed > self.last_speed[i] and self.saturated(i):
            allowed = OVERPOWERED
        return self.overspeed[i] + self.dt / max(allowed, 2.5 * self.dt)

    def out_of_range(self, i: int) -> bool:
        return not self.min[i] - self.leeway <= self.position[i] <= self.max[i] + self.leeway

    def too_fast(self, i: int) -> bool:
        return abs(self.velocity[i]) > self.max_speed[i] if self.by_torque else self.next_overspeed(i) >= 1

    def keep_within_limits(self) -> None:
        for i in range(len(self.position)):
            if self.out_of_range(i) or self.too_fast(i):
                raise Fault

    def explain(self) -> str:
        for i, name in enumerate(self.joints):
            overpowered = self.saturated(i) and self.effort[i] * self.velocity[i] < 0
            cause = ", and its drive could not stop it with its full effort" if overpowered else ""
            if self.out_of_range(i):
                return f"{name} is at {show_outside(self.position[i], self.min[i], self.max[i])}{cause}"
            if self.too_fast(i):
                speed, most = self.velocity[i], self.max_speed[i]
                return f"{name} moves at {speed:.4g} rad/s, past its max_speed of {most:.4g}{cause}"
        return ""

    def remember(self, sent: bool) -> None:
        """Advance the state. A goal moves on only if it was `sent`."""
        self.last = self.applied
        if self.driven and not self.by_torque:
            for i in range(len(self.goal)):
                if self.by_position and (sent or self.tick == 0):
                    self.goal[i] = self.next_goal(i)
                self.overspeed[i] = self.next_overspeed(i)
                self.last_speed[i] = abs(self.velocity[i])


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def easing(speed: float, speed_limit: float) -> float:
    """The share of its spring that a racing joint keeps: 1 at RACING, and 0 from TOO_FAST on."""
    return max(TOO_FAST - speed / speed_limit, 0.0) / (TOO_FAST - RACING)


def measurable(speed_limit: float) -> float:
    """A speed limit, raised to the least that a drive's reported speed can be compared with."""
    return max(speed_limit, SLOWEST_MEASURED)


def show_outside(position: float, low: float, high: float) -> str:
    return f"{math.degrees(position):.1f} deg, outside its range of {show_range(low, high)}"


def show_range(low: float, high: float) -> str:
    return f"{math.degrees(low):.1f} to {math.degrees(high):.1f}"
