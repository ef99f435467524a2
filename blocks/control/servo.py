"""Feedback on one quantity at a time, applied to each element of a signal."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Invalid, Latency, Output, Param, State
from ..common import TICK_ROUNDING, check_range, filtered_rate, push, smoothing, whole_ticks


class PdServo(Block):
    """A proportional-derivative joint servo, with feedforward and a torque limit.

    torque[k] = kp (target - position) + kd (target_velocity - velocity)
                + feedforward,  within +-limit

    This is Eq. 24, 25 and 27 of Sugimoto et al. (2012).
    """

    target = Input(unit="[position]", doc="The desired position.")
    position = Input(doc="The measured position.")
    velocity = Input(unit="[position]/s", doc="The measured velocity.")
    target_velocity = Input(default=0, unit="[position]/s", doc="The desired velocity.")
    feedforward = Input(default=0, unit="[torque]", doc="A torque to add.")
    torque = Output(doc="The torque, or the force for a sliding joint.")
    kp = Param(min=0, unit="[torque]/[position]", doc="The stiffness.")
    kd = Param(min=0, unit="[torque]*s/[position]", doc="The damping.")
    limit = Param(default=math.inf, min=0, infinite=True, unit="[torque]", doc="The largest torque.")

    def output(self) -> None:
        spring = self.kp * (self.target - self.position)
        damper = self.kd * (self.target_velocity - self.velocity)
        self.torque = min(max(spring + damper + self.feedforward, -self.limit), self.limit)


class Pid(Block):
    """A PID controller with anti-windup. The derivative acts on the measurement, so a new reference gives no kick.

    e[k] = reference[k] - measured[k]
    v[k] = the rate of `measured`, as the `derivative` block gives it
    wanted[k] = kp e[k] + I[k] - kd v[k],  u[k] = min(max(wanted[k], min), max)
    I[k+1] = I[k] + ki dt e[k] + b (applied[k] - wanted[k - latency/dt])
    b = dt / max(tracking, dt + 2 latency),  I[0] = initial

    The last term is the anti-windup, by back-calculation. It is off if ki is 0.
    If `applied` is not wired, it is u. A command that is only late does not count
    as saturated: the latency is found from the blocks between u and `applied`.
    """

    reference = Input(unit="[measured]", doc="The desired value.")
    measured = Input(doc="The measured value.")
    applied = Input(default=0, unit="[u]", doc="The command that the actuator applied. It has no feedthrough.")
    u = Output(doc="The command.")
    kp = Param(unit="[u]/[measured]", doc="The proportional gain.")
    ki = Param(default=0, unit="[u]/[measured]/s", doc="The integral gain.")
    kd = Param(default=0, unit="[u]*s/[measured]", doc="The derivative gain.")
    cutoff = Param(default=math.inf, unit="Hz", above=0, infinite=True, doc="The corner of the derivative's filter.")
    min = Param(default=-math.inf, unit="[u]", infinite=True, doc="The least command.")
    max = Param(default=math.inf, unit="[u]", infinite=True, doc="The greatest command.")
    initial = Param(default=0, unit="[u]", doc="The integral term at tick 0.")
    tracking = Param(
        default=None, unit="s", above=0, doc="How fast I unwinds. Left out: max(sqrt(kd / ki), kp / ki / 4)."
    )
    latency = Param(
        default=None, unit="s", min=0, doc="How long u takes to come back as `applied`. Left out: as the wires show."
    )
    ages = Latency("applied", since="u")
    integral = State(initial="initial")
    line = State(long=True, ring="oldest")
    oldest = State(integer=True, bookkeeping=True)
    filled = State(integer=True, bookkeeping=True)
    last_measured = State()
    last_rate = State()

    def setup(self) -> None:
        check_range(self.min, self.max)
        self.a = smoothing(self.cutoff, self.dt)
        self.knows_applied = "applied" in self.wired
        if self.latency and not self.knows_applied:
            raise Invalid("latency is that of applied, which is not wired. Wire it, or drop latency.", param="latency")
        if self.latency is not None:
            # Rounded up, because a faster actuator that is late by part of a period shows the command before.
            self.ages = [whole_ticks(np.ceil(self.latency / self.dt - TICK_ROUNDING) * self.dt, self.dt, "latency")]
        ticks = max(self.ages)
        self.line = np.zeros(ticks)
        self.unwind = 0.0
        if self.ki:
            tracking = self.tracking or max(math.sqrt(abs(self.kd / self.ki)), abs(self.kp / self.ki) / 4)
            self.unwind = self.dt / max(tracking, (1 + 2 * ticks) * self.dt)  # any faster, and it would ring

    def rate(self) -> float:
        return filtered_rate(self.measured - self.last_measured, self.last_rate, self.a, self.dt, self.tick)

    def wanted(self) -> float:
        """The command before its limits."""
        return self.kp * (self.reference - self.measured) + self.integral - self.kd * self.rate()

    def output(self) -> None:
        self.u = min(max(self.wanted(), self.min), self.max)

    def update(self) -> None:
        wanted = self.wanted()
        # `applied` answers the command of `age` ticks ago. Behind a slower block, that differs from tick to tick.
        age = int(self.ages[round(self.t / self.dt) % len(self.ages)]) if len(self.ages) > 1 else len(self.line)
        asked = self.line[self.oldest - age] if age else wanted
        applied = self.applied if self.knows_applied else self.u
        shortfall = applied - asked if self.filled >= age else 0.0
        self.filled = min(self.filled + 1, len(self.line))
        self.oldest = push(self.line, self.oldest, wanted)
        self.integral += self.ki * self.dt * (self.reference - self.measured) + self.unwind * shortfall
        self.last_rate = self.rate()
        self.last_measured = self.measured
