"""Test signals that excite a plant, so that a model can be learned from its response."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Gaussian, Invalid, Output, Param, State, Table, Uniform
from ..common import smoothing


class SmoothNoise(Block):
    """Gaussian noise through two first-order lags. It starts at rest, and each element has its own noise.

    s[k+1] = p s[k] + sqrt(1 - p^2) w[k],  w ~ N(0, 1),  p = exp(-2 pi cutoff dt)
    r[k+1] = p r[k] + (1 - p) s[k]
    y[k] = std r[k] (1 + p) / sqrt(1 + p^2)
    """

    y = Output(doc="The noise.")
    std = Param(default=1, unit="[y]", min=0, doc="The standard deviation of y, whatever the cutoff.")
    cutoff = Param(unit="Hz", above=0, doc="The corner frequency of each lag.")
    w = Gaussian()
    s = State(bookkeeping=True)
    r = State(bookkeeping=True)

    def setup(self) -> None:
        self.p = 1 - smoothing(self.cutoff, self.dt)
        self.drive = math.sqrt(1 - self.p**2)
        self.scale = (1 + self.p) / math.sqrt(1 + self.p**2)

    def output(self) -> None:
        self.y = self.std * self.scale * self.r

    def update(self) -> None:
        self.r = self.p * self.r + (1 - self.p) * self.s
        self.s = self.p * self.s + self.drive * self.w


class Prbs(Block):
    """A pseudo-random binary signal. Each element has its own sequence, which the seed fixes.

    y[k] = amplitude or -amplitude, with even odds, drawn anew every round(hold / dt) ticks

    Most of its power lies below 0.44 / hold.
    """

    y = Output(doc="The signal.")
    amplitude = Param(default=1, unit="[y]", min=0, doc="The size of each level.")
    hold = Param(unit="s", above=0, doc="The shortest time at one level.")
    draw = Uniform()
    sign = State(bookkeeping=True)
    left = State(bookkeeping=True)

    def setup(self) -> None:
        self.ticks = max(1.0, round(self.hold / self.dt, 0))

    def output(self) -> None:
        self.y = self.amplitude * self.level()

    def update(self) -> None:
        self.sign = self.level()
        self.left = (self.left if self.left > 0 else self.ticks) - 1

    def level(self) -> float:
        """This tick's sign: the last one while `left` ticks remain, and else a new draw."""
        return self.sign if self.left > 0 else math.copysign(1.0, self.draw - 0.5)


class Multisine(Block):
    """A sum of evenly spaced sines, with Schroeder's phases to keep its peaks low.

    y[k] = std sqrt(2 / tones) sum over j < tones of sin(2 pi f[j] t - pi j (j + 1) / tones)

    The frequencies from low to high are given to the elements in turn, so no two elements are correlated.
    """

    y = Output("n", doc="The signal.")
    std = Param("n", default=1, unit="[y]", min=0, doc="The root mean square of each element.")
    low = Param(unit="Hz", above=0, doc="The lowest frequency.")
    high = Param(unit="Hz", above=0, doc="The highest frequency.")
    tones = Param(default=20, min=2, max=10_000, integer=True, doc="How many sines each element has.")
    speeds = Table()
    phases = Table()

    def setup(self) -> None:
        if not self.low < self.high < 0.5 / self.dt:
            wanted = f"between low ({self.low:g} Hz) and half the rate ({0.5 / self.dt:g} Hz)"
            raise Invalid(f"high must lie {wanted}, but is {self.high:g} Hz.", param="high")
        j = np.arange(self.tones)
        self.speeds = 2 * np.pi * np.linspace(self.low, self.high, self.tones * len(self.std))
        self.phases = -np.pi * j * (j + 1) / self.tones

    def output(self) -> None:
        n = len(self.y)
        tones = len(self.phases)
        for i in range(n):
            total = 0.0
            for j in range(tones):
                total += math.sin(self.speeds[j * n + i] * self.t + self.phases[j])
            self.y[i] = self.std[i] * math.sqrt(2 / tones) * total
