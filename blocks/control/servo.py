"""Feedback on one quantity at a time, applied to each element of a signal."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Block, Flag, Input, Invalid, Latency, Output, Param, State
from ...runtime.units import ONE, show_unit, si_unit
from ..common import check_range, delayed, filtered_rate, push, smoothing, whole_ticks


class PdServo(Block):
    """A proportional-derivative joint servo, with feedforward and a torque limit.

    torque[k] = kp (target - position) + kd (target_velocity - velocity)
                + feedforward,  within +-limit

    This is Eq. 24, 25 and 27 of Sugimoto et al. (2012).
    """

    is_sampled = True  # a digital controller, in a rig too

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
    """A PID controller with set-point weights, feedforward and anti-windup.

    e[k] = reference[k] - measured[k]
    v[k] = the rate of (measured - d_weight reference), as the `derivative` block gives it
    wanted[k] = kp (p_weight reference[k] - measured[k]) + I[k] - kd v[k] + feedforward[k]
    u[k] = min(max(wanted[k], min), max)
    I[k+1] = I[k] + ki dt e[k] + b (applied[k] - wanted[k - latency/dt])
    b = dt / max(tracking, dt + 2 latency),  I[0] = initial

    The last term is the anti-windup, by back-calculation. It is off if ki is 0.
    If `applied` is not wired, it is u. A command that is only late does not count
    as saturated: the latency is found from the blocks between u and `applied`.

    By default the derivative acts on the measurement alone, so a new reference gives no kick.
    With `d_weight: 1` it acts on the error, and an error at tick 0 counts as a step of the reference.
    With `wrap`, e and the changes of both angles are taken the short way round, within half a turn.

    To schedule a gain, wire it: `in: {reference: goal, measured: speed, kp: table}`.
    A new ki leaves I as it is, so u does not jump. With a ki of 0, I holds.
    """

    reference = Input(unit="[measured]", doc="The desired value.")
    measured = Input(doc="The measured value.")
    applied = Input(default=0, unit="[u]", doc="The command that the actuator applied. It has no feedthrough.")
    feedforward = Input(default=0, unit="[u]", doc="A command to add, before the limits.")
    kp = Input(default=None, unit="[u]/[measured]", doc="The proportional gain. It must be given or wired.")
    ki = Input(default=0, unit="[u]/[measured]/s", doc="The integral gain. It has no feedthrough.")
    kd = Input(default=0, unit="[u]*s/[measured]", doc="The derivative gain.")
    u = Output(doc="The command.")
    p_weight = Param(default=1, min=0, unit="1", doc="The share of the reference in the proportional term.")
    d_weight = Param(default=0, min=0, unit="1", doc="The share of the reference in the derivative term.")
    wrap = Flag(default=False, doc="Whether reference and measured are angles, which repeat every turn.")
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

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        if given.get("wrap"):
            return WrappedPid
        return WeightedPid if "p_weight" in given or "d_weight" in given else cls

    def setup(self) -> None:
        if "kp" not in self.wired and self.kp is None:
            raise Invalid("needs the parameter kp, the proportional gain. Add it, or wire it.")
        check_range(self.min, self.max)
        self.a = smoothing(self.cutoff, self.dt)
        self.knows_applied = "applied" in self.wired
        if self.latency and not self.knows_applied:
            raise Invalid("latency is that of applied, which is not wired. Wire it, or drop latency.", param="latency")
        if self.latency is not None:
            # Rounded up, because a faster actuator that is late by part of a period shows the command before.
            self.ages = [whole_ticks(self.latency, self.dt, "latency")]
        self.ages = np.array(self.ages, dtype=float)
        self.line = np.zeros(math.ceil(max(self.ages)))
        self.tracking = self.tracking or 0.0

    def unwind(self) -> float:
        """b, the share of a shortfall that I takes up in a tick."""
        if self.ki == 0:
            return 0.0
        tracking = self.tracking
        if tracking == 0:
            tracking = max(np.sqrt(abs(self.kd / self.ki)), abs(self.kp / self.ki) / 4)
        return self.dt / max(tracking, (1 + 2 * len(self.line)) * self.dt)  # any faster, and it would ring

    def difference(self, to: float, start: float) -> float:
        return to - start

    def rate(self) -> float:
        return filtered_rate(self.measured - self.last_measured, self.last_rate, self.a, self.dt, self.tick)

    def weighted_error(self) -> float:
        return self.reference - self.measured

    def wanted(self) -> float:
        """The command before its limits."""
        return self.kp * self.weighted_error() + (self.integral + self.feedforward) - self.kd * self.rate()

    def output(self) -> None:
        self.u = min(max(self.wanted(), self.min), self.max)

    def update(self) -> None:
        self.advance()

    def advance(self) -> None:
        wanted = self.wanted()
        # `applied` answers the command of `age` ticks ago. Behind a slower block, that differs from tick to tick.
        age = self.ages[round(self.t / self.dt) % len(self.ages) if len(self.ages) > 1 else 0]
        asked = delayed(self.line, self.oldest, wanted, age)
        applied = self.applied if self.knows_applied else self.u
        shortfall = applied - asked if self.filled >= age else 0.0
        self.filled = min(self.filled + 1, len(self.line))
        self.oldest = push(self.line, self.oldest, wanted)
        unwind = self.unwind()
        self.integral += self.ki * self.dt * self.difference(self.reference, self.measured) + unwind * shortfall
        self.last_rate = self.rate()
        self.last_measured = self.measured


class WeightedPid(Pid):
    """The variant of `pid` with set-point weights."""

    last_reference = State()

    def rate(self) -> float:
        if self.tick == 0:  # until now at rest, with no error
            change = -self.d_weight * self.difference(self.reference, self.measured)
        else:
            change = self.difference(self.measured, self.last_measured)
            change -= self.d_weight * self.difference(self.reference, self.last_reference)
        return self.last_rate + self.a * (change / self.dt - self.last_rate)

    def weighted_error(self) -> float:
        return self.difference(self.p_weight * self.reference, self.measured)

    def update(self) -> None:
        self.advance()
        self.last_reference = self.reference


class WrappedPid(WeightedPid):
    """The variant of `pid` for angles, whose differences go the short way round."""

    def setup(self) -> None:
        super().setup()
        if self.p_weight != 1:
            found = f"p_weight is {self.p_weight:g}, but a wrapped angle has no zero to take a share from"
            raise Invalid(f"{found}. Remove p_weight, and smooth the reference instead.", param="p_weight")
        for port in ("measured", "reference"):
            for unit in self.wired[port][0].units:
                if unit not in (None, ONE, si_unit("rad")):
                    found = f"wrap is for angles, but {port} is in {show_unit(unit)}"
                    raise Invalid(f"{found}. Give the angles a pid of their own, or remove wrap.", param="wrap")

    def difference(self, to: float, start: float) -> float:
        gap = to - start
        return gap - math.tau * np.floor(gap / math.tau + 0.5)

    def update(self) -> None:
        self.advance()
        self.last_reference = self.reference
        # Kept on the reference's turn, so that the state has a slope where the measurement wraps.
        self.last_measured = self.reference - self.difference(self.reference, self.measured)
