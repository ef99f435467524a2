"""The limits of a group of joints. Simulated and real servos share them, so that `sim` fails where the robot would."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from ..runtime import Block, Elements, Fault, File, Input, Invalid, Output, Param, State, Text, Texts
from ..runtime.authoring import ShownRobot
from ..runtime.errors import suggest
from ..runtime.units import clash, parse_unit, show_units
from .description import JointNames, Limit, robot_limits, servo_joints
from .driver import DAMP, HOLD, MODES, POSITION, RELEASE, STOPS, TORQUE, VELOCITY, Terms

UNITS = {POSITION: "rad", VELOCITY: "rad/s", TORQUE: "N m"}
LIMITS = ("min", "max", "max_speed", "max_effort")
GAINS = ("kp", "kd")
# The gains of the loop that each mode and each stop closes.
LOOP_GAINS = {POSITION: GAINS, VELOCITY: ("kd",), TORQUE: (), HOLD: GAINS, DAMP: ("kd",), RELEASE: ()}
SPEED, FEEDFORWARD, KP, KD, LIMP = range(len(Terms._fields))
# Below this share of max_kp a wired kp is 0, as a filter's output may never quite get there.
LEAST_KP = 0.001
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
    speed = Input("n", default=0, unit="rad/s", doc="The speed that kd draws the joint towards, within max_speed.")
    feedforward = Input("n", default=0, unit="N m", doc="A torque to add. The total stays within max_effort.")
    kp = Input("n", default=None, unit="N m/rad", doc="The stiffness of the position loop; if wired, up to max_kp.")
    kd = Input("n", default=None, unit="N m s/rad", doc="The damping of that loop; if wired, up to max_kd.")
    limp = Input("n", default=0, doc="While it is not 0, the joint exerts no torque and is only read.")
    position = Output("n", unit="rad", needs=(), external=True, doc="As measured.")
    velocity = Output("n", unit="rad/s", needs=(), external=True, doc="As measured.")
    effort = Output("n", unit="N m", needs=(), external=True, doc="The torque, as the drive reports it.")
    applied = Output("n", unit="[u]", doc="The command within the limits, as it is sent.")
    terms = Output("n", len(Terms._fields), doc="By joint, within the limits: speed, feedforward, kp, kd and limp.")
    robot = File(default=None, doc="A URDF or MJCF file, for the joints and their limits. Yours may narrow those.")
    joints = JointNames("n", doc="The joints' names. Left out: those of `calibration`, or the hinges of `robot`.")
    mode = Text(default=POSITION, choices=MODES, doc="What u commands.")
    min = Param("n", default=None, spread=True, infinite=True, unit="rad", doc="The least position.")
    max = Param("n", default=None, spread=True, infinite=True, unit="rad", doc="The greatest position.")
    max_speed = Param("n", default=None, spread=True, above=0, unit="rad/s", doc="The greatest speed.")
    max_effort = Param("n", default=None, spread=True, above=0, unit="N m", doc="The greatest torque.")
    margin = Param(default="3 deg", min=0, unit="rad", doc="How far past min or max it may be, except in torque mode.")
    max_kp = Param("n", default=None, spread=True, above=0, unit="N m/rad", doc="The most for a wired kp.")
    max_kd = Param("n", default=None, spread=True, above=0, unit="N m s/rad", doc="The most for a wired kd.")
    resume_speed = Param(
        default="60 deg/s", above=0, unit="rad/s", doc="After limp or a kp of 0, the goal's speed until it has met u."
    )
    stop = Texts(default=(HOLD,), doc="What it does when the run ends: hold, damp or release; or a list, by joint.")
    last = State("n")
    goal = State("n")
    last_speed = State("n")
    overspeed = State("n")
    was_loose = State("n", bookkeeping=True)
    resuming = State("n", bookkeeping=True)
    effort_limit: Any  # by joint: the torque to which it is driven, or 0 if it is not
    takes: ClassVar[Collection[str]] = Terms._fields
    """The optional inputs that the protocol can carry."""

    def input_elements(self) -> Mapping[str, Elements]:
        command = Elements(self.joints, foreign=servo_joints(self.robot, self.joints) if self.robot else ())
        # A model of the whole robot gives a torque for each joint, of which a block may drive only some.
        term = command._replace(among_others=True, spread=True)
        return {"u": command} | dict.fromkeys(Terms._fields, term)

    def setup(self) -> None:
        size = len(self.joints)
        self.driven = "u" in self.wired
        self.by_position = self.mode == POSITION
        self.by_torque = self.mode == TORQUE
        self.leeway = 0.0 if self.by_torque else self.margin
        if "u" in self.given:
            raise Invalid("u is a command, so it needs a wire. For a fixed one, add a `constant` block.", param="u")
        self._set_up_limits()
        self._set_up_inputs()
        self._set_up_gains()
        if self.driven and clash(found := self.wired["u"][0].units, (parse_unit(UNITS[self.mode])[1],)):
            message = f"in {self.mode} mode u is in {UNITS[self.mode]}, but its wire is in {show_units(found)}"
            raise Invalid(f"{message}. Correct `mode` or the wire.", param="mode")
        if unknown := [action for action in self.stop if action not in STOPS]:
            raise Invalid(f"{unknown[0]!r} is not a stop. {suggest(unknown[0], STOPS)}", param="stop")
        if len(self.stop) not in (1, size):
            raise Invalid(f"found {len(self.stop)} stops for {size} joints. Give one, or one for each.", param="stop")
        self.stop = self.stop * (size // len(self.stop))

    def limits_from_files(self) -> list[Limit]:
        return robot_limits(self.robot, self.joints) if self.robot else []

    def has_gain(self, gain: str) -> bool:
        return gain in self.given or gain in self.wired

    def missing_gains(self, use: str) -> str:
        """The gains that a mode or a stop needs and the graph does not give, in words, or ""."""
        return " and ".join(gain for gain in LOOP_GAINS[use] if not self.has_gain(gain))

    def _set_up_limits(self) -> None:
        """Take the narrowest of the limits that the graph and its files give."""
        stated = self.limits_from_files()
        missing: dict[str, list[str]] = {}
        for name in LIMITS:
            narrowest, unlimited = (max, -math.inf) if name == "min" else (min, math.inf)
            values = []
            for i, joint in enumerate(self.joints):
                found = [limit.value for limit in stated if (limit.joint, limit.name) == (joint, name)]
                found += [getattr(self, name)[i]] if name in self.given else []
                values.append(narrowest(found, default=unlimited))
                if not found:
                    missing.setdefault(name, []).append(joint)
            setattr(self, name, np.array(values))
        if self.driven and missing:
            lacking = f" ({self.robot.name} gives none for {next(iter(missing.values()))[0]})" if self.robot else ""
            found = f"an actuator needs its limits, and has no {' or '.join(missing)}{lacking}"
            endless = " For joints that turn without end, give `min: -.inf, max: .inf`"
            endless += "; the others keep the file's range." if self.robot else "."
            raise Invalid(f"{found}. Add each, in SI units.{endless if missing.keys() & {'min', 'max'} else ''}")
        for name, low, high in zip(self.joints, self.min, self.max, strict=True):
            if low >= high:
                cure = "Give a range that overlaps those of its files." if stated else "Put min below max."
                raise Invalid(f"{name} has a min of {low:g} and a max of {high:g}. {cure}", param="min")

    def _set_up_inputs(self) -> None:
        """Find the optional inputs that are in use, and refuse those that would have no effect."""
        used = {*self.wired, *(name for name in self.given if name not in GAINS)}
        self.inputs = tuple(name for name in Terms._fields if name in used)
        to_go_limp = "To go limp, wire `limp`." if "limp" in self.takes else "They go limp only with `stop: release`."
        for name in self.inputs:
            if not self.driven:
                raise Invalid(f"{name} goes with a command, and u is not wired. Wire u, or remove {name}.", param=name)
            if name not in self.takes:
                others = f"they take {' and '.join(self.takes)} beside u" if self.takes else "they take only u"
                cure = f"Give {name} as a number. " if name in GAINS else "Remove it. "
                found = f"these servos cannot be sent {name} in each tick: {others}"
                raise Invalid(f"{found}. {cure}{to_go_limp}", param=name)
            if name != "limp" and not self.by_position:
                raise Invalid(f"{name} is an input of position mode only. Remove it, or change `mode`.", param=name)
        self.kp_is_wired = "kp" in self.wired

    def _set_up_gains(self) -> None:
        """Make max_kp and max_kd the greatest gains, wired or not. One that is not given is 0."""
        for gain in GAINS:
            bound = f"max_{gain}"
            if gain in self.wired:
                if bound not in self.given:
                    raise Invalid(f"a wired {gain} needs its limit, with which a stop holds too. Add {bound}.")
                continue
            if bound in self.given:
                raise Invalid(f"{bound} limits a wired {gain}. Wire {gain}, or give it in place of this.", param=bound)
            if gain not in self.given:
                setattr(self, gain, np.zeros(len(self.joints)))
            elif (least := min(getattr(self, gain))) <= 0:
                raise Invalid(f"{gain} must be above 0, but is {least:g}. Correct it.", param=gain)
            setattr(self, bound, getattr(self, gain))

    def shown_robot(self) -> ShownRobot | None:
        return ShownRobot(self.robot, tuple(self.joints)) if self.robot else None

    def delays(self, output: str) -> dict[str, int]:
        if output == "applied":
            return {"u": 0}
        return {"u": 1} if output == "effort" and self.by_torque else {}

    def previous(self, i: int) -> float:
        """The last command. Before the first, it is to stay where it is."""
        return self.position[i] if self.tick == 0 and self.by_position else self.last[i]

    def limited(self, i: int) -> float:
        """A joint's command, within the limits of its mode."""
        if self.by_position:
            return self.eased(i, self.next_goal(i))
        if self.limp[i] != 0:
            return 0.0
        if self.by_torque:
            return clip(self.u[i], -self.max_effort[i], self.max_effort[i])
        return clip(self.braked(i, self.u[i]), -self.max_speed[i], self.max_speed[i])

    def braked(self, i: int, speed: float) -> float:
        """A speed, slowed to zero at the ends of the range."""
        braking = max(BRAKING, 5 * self.dt)
        return clip(speed, (self.min[i] - self.position[i]) / braking, (self.max[i] - self.position[i]) / braking)

    def limit_terms(self, i: int) -> None:
        """Fill a joint's row of `terms`."""
        limp = self.limp[i] != 0
        self.terms[i, SPEED] = 0.0 if limp or self.speed[i] == 0 else self.limited_speed(i)
        self.terms[i, FEEDFORWARD] = 0.0 if limp else clip(self.feedforward[i], -self.max_effort[i], self.max_effort[i])
        self.terms[i, KP] = 0.0 if self.is_loose(i) else min(self.kp[i], self.max_kp[i])
        self.terms[i, KD] = 0.0 if limp else clip(self.kd[i], 0.0, self.max_kd[i])
        self.terms[i, LIMP] = 1.0 if limp else 0.0

    def limited_speed(self, i: int) -> float:
        """The target speed, which is only ever made less."""
        most = self.top_speed(i)
        speed = clip(self.speed[i], -most, most)
        return clip(self.braked(i, speed), min(speed, 0.0), max(speed, 0.0))

    def is_loose(self, i: int) -> bool:
        """Whether no spring ties a joint to its goal."""
        return self.limp[i] != 0 or (self.kp_is_wired and self.kp[i] < LEAST_KP * self.max_kp[i])

    def is_passive(self, i: int) -> bool:
        """Whether a joint is limp or only damped, so that its drive cannot be what moves it."""
        pushed = self.terms[i, FEEDFORWARD] != 0 or self.terms[i, SPEED] * self.terms[i, KD] != 0
        return self.is_loose(i) and not pushed

    def top_speed(self, i: int) -> float:
        resumes = self.resuming[i] != 0 and not self.is_loose(i)
        return min(self.max_speed[i], self.resume_speed) if resumes else self.max_speed[i]

    def next_goal(self, i: int) -> float:
        """The next goal, which moves towards u at max_speed but waits for a joint whose drive is saturated.

        It stays with a loose joint, and sets out from there.
        """
        if self.tick == 0 or self.is_loose(i) or self.was_loose[i] != 0:
            return self.position[i]
        goal = self.goal[i]
        step = self.top_speed(i) * self.dt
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
        return clip_widened(position + share * (goal - position), self.min[i], self.max[i], goal)

    def saturated(self, i: int) -> bool:
        return 0 < SATURATED * self.effort_limit[i] <= abs(self.effort[i])

    def next_overspeed(self, i: int) -> float:
        """The share that a joint has used of the time for which it may be too fast."""
        speed = abs(self.velocity[i])
        if speed <= TOO_FAST * measurable(self.max_speed[i]) or self.effort_limit[i] == 0 or self.is_passive(i):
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

    def check_limits(self) -> None:
        """Raise `Fault` if a joint that is driven is out of range or too fast."""
        for i in range(len(self.position)):
            if not self.is_passive(i) and (self.out_of_range(i) or self.too_fast(i)):
                raise Fault

    def explain(self) -> str:
        for i, name in enumerate(self.joints):
            if self.is_passive(i):
                continue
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
                    behind = self.resuming[i] != 0 and self.goal[i] != clip(self.u[i], self.min[i], self.max[i])
                    self.was_loose[i] = 1.0 if self.is_loose(i) else 0.0
                    self.resuming[i] = 1.0 if self.is_loose(i) or behind else 0.0
                self.overspeed[i] = self.next_overspeed(i)
                self.last_speed[i] = abs(self.velocity[i])


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def clip_widened(value: float, low: float, high: float, include: float) -> float:
    """Clip to a range that is widened to `include` a goal, so that one outside it is not made to jump."""
    return clip(value, min(low, include), max(high, include))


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
