"""Simulated sensors and actuators, and the trip that guards a signal."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Fault, Fresh, Gaussian, Input, Invalid, Output, Param, State, Uniform
from ..common import check_range, delay_ticks, delayed, in_full, push, towards


class Sensor(Block):
    """Simulates a sensor's noise, bias, quantisation, delay and lost samples. A `rate` makes it sample more slowly.

    v[k] = u[k - delay/dt] + bias + noise w[k],  w ~ N(0, 1)
    y[k] = resolution round(v[k] / resolution)

    Before tick 0, u counts as having rested at u[0], so a delay here does not
    break an algebraic loop. A sample after the first is lost with the
    probability `dropout`: y then holds, and is marked as not fresh (no new sample).
    A delay between two of its ticks is interpolated, as in `delay`.
    """

    u = Input(unit="[y]", doc="The true value.")
    y = Output(doc="The measurement.")
    noise = Param(default=0, min=0, unit="[y]", doc="The standard deviation of the noise.")
    bias = Param(default=0, unit="[y]", doc="A constant error.")
    resolution = Param(default=0, min=0, unit="[y]", doc="The size of one count; 0 for no quantisation.")
    delay = Param(default=0, min=0, unit="s", doc="The age of each sample.")
    dropout = Param(default=0, min=0, max=1, doc="The probability of losing a sample, for each element by itself.")
    fresh = Fresh("y")
    w = Gaussian(only_if="noise")
    chance = Uniform(only_if="dropout")
    line = State(long=True, ring="oldest")
    oldest = State(integer=True, bookkeeping=True)
    held = State(bookkeeping=True)
    imperfections = ("resolution", "dropout")

    def setup(self) -> None:
        self.age = delay_ticks(self.delay, self.dt, "delay")
        self.line = np.zeros(math.ceil(self.age))

    def delays(self, output: str) -> dict[str, float]:
        return {"u": self.age}

    def output(self) -> None:
        value = delayed(self.line, self.oldest, self.u, self.age) if self.tick > 0 else self.u
        value += self.bias + self.noise * self.w
        if self.resolution > 0:
            value = self.resolution * np.rint(value / self.resolution)
        self.fresh = self.chance >= self.dropout or self.tick == 0
        self.y = value if self.fresh else self.held

    def update(self) -> None:
        if self.tick == 0:
            self.line = self.u
        self.held = self.y
        self.oldest = push(self.line, self.oldest, self.u)


class Actuator(Block):
    """Simulates an actuator's limits and latency. Wire `applied` to the plant, to Kalman filters and to anti-windup.

    limited[k] = u[k], kept within max_rate dt of limited[k-1], and min and max
    applied[k] = limited[k - latency/dt],  limited[k] = initial for k < 0

    A latency between two ticks is interpolated, as in `delay`. That gives the
    mean of the late command over the tick, so its impulse is exact.
    """

    u = Input(unit="[applied]", doc="The command.")
    applied = Output(doc="What reaches the plant in this tick.")
    min = Param(default=-math.inf, infinite=True, unit="[applied]", doc="The least it can apply.")
    max = Param(default=math.inf, infinite=True, unit="[applied]", doc="The most it can apply.")
    max_rate = Param(
        default=math.inf, above=0, infinite=True, unit="[applied]/s", doc="The most it changes per second."
    )
    latency = Param(
        default=0, min=0, unit="s", doc="The time a command takes to act. Under a tick, it breaks no algebraic loop."
    )
    initial = Param(default=None, unit="[applied]", doc="What it applies before tick 0; else 0, or the nearest limit.")
    line = State(long=True, ring="oldest")
    last = State()
    oldest = State(integer=True, bookkeeping=True)

    def setup(self) -> None:
        check_range(self.min, self.max, self.initial)
        self.last = min(max(self.initial or 0.0, self.min), self.max)
        self.age = delay_ticks(self.latency, self.dt, "latency")
        self.line = np.full(math.ceil(self.age), self.last)

    def feeds_through(self, port: str) -> bool:
        return self.age < 1

    def delays(self, output: str) -> dict[str, float]:
        return {"u": self.age}

    def limited(self) -> float:
        """This tick's command within the limits, before the latency."""
        return min(max(towards(self.last, self.u, self.max_rate * self.dt), self.min), self.max)

    def output(self) -> None:
        if self.age:
            late = delayed(self.line, self.oldest, self.limited(), self.age)
            self.applied = min(max(late, self.min), self.max)  # the limits may have been changed since
        else:
            self.applied = self.limited()

    def update(self) -> None:
        self.last = self.limited()
        self.oldest = push(self.line, self.oldest, self.last)


class Trip(Block):
    """Ends the run as a fault when a signal leaves its bounds, before anything is written in that tick.

    min <= u[k] <= max
    """

    u = Input(doc="The signal to watch.")
    min = Param(default=-math.inf, infinite=True, unit="[u]", doc="The least it may be.")
    max = Param(default=math.inf, infinite=True, unit="[u]", doc="The most it may be.")

    def setup(self) -> None:
        check_range(self.min, self.max)
        if not self.given:
            raise Invalid("has no bounds. Give it min, max or both.")

    def check(self) -> None:
        if not self.min <= self.u <= self.max:
            raise Fault

    def explain(self) -> str:
        side = "below its min" if self.u < self.min else "above its max"
        bound = self.min if self.u < self.min else self.max
        shown = in_full if f"{self.u:g}" == f"{bound:g}" else "{:g}".format
        name, unit = self.sources["u"]
        value, limit = (f"{shown(number)} {unit}".strip() for number in (self.u, bound))
        return f"{name} is {value}, {side} of {limit}"
