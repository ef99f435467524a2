"""Sources: constants, functions of time, noise, and values that the calling program sets."""

from __future__ import annotations

import math

from ...runtime import Block, Gaussian, Invalid, Output, Param


class Constant(Block):
    """A fixed number, vector or matrix.

    y[k] = value
    """

    y = Output(unit="[value]", doc="The value.")
    value = Param(doc="The number, vector or matrix.")

    def output(self) -> None:
        self.y = self.value


class External(Block):
    """A value that your program sets between ticks, with `simulation[name] = value`.

    y[k] = the last value set, or `initial` until then
    """

    y = Output(unit="[initial]", external=True, doc="The value.")
    initial = Param(default=0, doc="The first value, which also fixes the shape.")

    def setup(self) -> None:
        self.y = self.initial


class Step(Block):
    """Jumps from one value to another.

    y[k] = after if at <= t < until, else before
    """

    y = Output(doc="The step.")
    at = Param(unit="s", doc="When it jumps.")
    before = Param(default=0, unit="[y]", doc="The value until then.")
    after = Param(default=1, unit="[y]", doc="The value from then on.")
    until = Param(default=math.inf, unit="s", infinite=True, doc="When it jumps back.")

    def setup(self) -> None:
        if self.until < self.at:
            raise Invalid(f"until is {self.until:g} s, before at ({self.at:g} s). Make it later.", param="until")
        early = 1e-6 * self.dt  # so that rounding cannot make it a tick late
        self.begin = self.at - early
        self.end = self.until - early

    def output(self) -> None:
        self.y = self.after if self.begin <= self.t < self.end else self.before


class Ramp(Block):
    """Rises at a steady rate.

    y[k] = offset + slope max(t - at, 0)
    """

    y = Output(doc="The ramp.")
    slope = Param(default=1, unit="[y]/s", doc="The rise per second.")
    at = Param(default=0, unit="s", doc="When it starts.")
    offset = Param(default=0, unit="[y]", doc="The value until then.")

    def output(self) -> None:
        self.y = self.offset + self.slope * max(self.t - self.at, 0.0)


class Sine(Block):
    """A sine wave.

    y[k] = offset + amplitude sin(2 pi frequency t + phase)
    """

    y = Output(doc="The wave.")
    frequency = Param(unit="Hz", min=0, doc="Cycles per second.")
    amplitude = Param(default=1, unit="[y]", doc="Half the swing.")
    phase = Param(default=0, unit="rad", doc="The phase at t = 0.")
    offset = Param(default=0, unit="[y]", doc="The centre.")

    def output(self) -> None:
        self.y = self.offset + self.amplitude * math.sin(2 * math.pi * self.frequency * self.t + self.phase)


class Chirp(Block):
    """A sine whose frequency sweeps evenly from `start` to `end`, and then stays there.

    s = min(t, duration)
    cycles = start s + (end - start) s^2 / (2 duration) + end (t - s)
    y[k] = offset + amplitude sin(2 pi cycles)
    """

    y = Output(doc="The wave.")
    start = Param(unit="Hz", min=0, doc="The frequency at t = 0.")
    end = Param(unit="Hz", min=0, doc="The frequency at the end of the sweep.")
    duration = Param(unit="s", above=0, doc="How long the sweep takes.")
    amplitude = Param(default=1, unit="[y]", doc="Half the swing.")
    offset = Param(default=0, unit="[y]", doc="The centre.")

    def output(self) -> None:
        s = min(self.t, self.duration)
        cycles = self.start * s + (self.end - self.start) * s * s / (2 * self.duration) + self.end * (self.t - s)
        self.y = self.offset + self.amplitude * math.sin(2 * math.pi * cycles)


class Noise(Block):
    """White Gaussian noise.

    y[k] = mean + std w[k],  w ~ N(0, 1)
    """

    y = Output(doc="The noise.")
    std = Param(default=1, unit="[y]", min=0, doc="The standard deviation of each sample.")
    mean = Param(default=0, unit="[y]", doc="The mean.")
    w = Gaussian(only_if="std")

    def output(self) -> None:
        self.y = self.mean + self.std * self.w
