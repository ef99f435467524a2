"""The periodic pattern generator of the eMOSAIC paper (Sugimoto et al. 2012, Appendices D and F)."""

from __future__ import annotations

import math

from ...runtime import Block, Input, Invalid, Output, Param, State


class Cpg(Block):
    """A central pattern generator: it moves joints from a rest posture and back, in step.

    y[k] = rest + amplitude (1 - cos phase[k]) / 2
    rate[k] = amplitude pi frequency[k] sin phase[k]
    acceleration[k] = 2 amplitude (pi frequency[k])^2 cos phase[k]
    phase[k+1] = (phase[k] + 2 pi frequency[k] dt) mod 2 pi

    The phase is a state, so a new frequency makes no jump. In Sugimoto et al. (2012), the two-link
    squat (Appendix D) has the amplitude [D, -2D], and the CB-i humanoid's (Appendix F) has [D, 2D, D].
    """

    frequency = Input(default=0, unit="Hz", doc="Cycles per second. Give it a value or a wire.")
    y = Output("n", needs=(), doc="The desired positions.")
    rate = Output("n", unit="[y]/s", doc="Their rates.")
    acceleration = Output("n", unit="[y]/s^2", doc="Their accelerations, at a steady frequency.")
    phase = Output(unit="rad", needs=(), doc="0 at rest and pi at the far end.")
    amplitude = Param("n", spread=True, unit="[y]", doc="How far each joint goes from rest.")
    rest = Param("n", default=0, spread=True, unit="[y]", doc="The rest posture.")
    initial_phase = Param(default=0, unit="rad", doc="The phase at tick 0.")
    angle = State(initial="initial_phase", bookkeeping=True)  # a clock, which never rests

    def setup(self) -> None:
        if "frequency" not in self.wired and "frequency" not in self.given:
            raise Invalid("has no frequency. Give it one, or wire it with `in: {frequency: SOURCE}`.")

    def output(self) -> None:
        self.phase = self.angle
        for i in range(len(self.y)):
            self.y[i] = self.rest[i] + self.amplitude[i] * (1 - math.cos(self.angle)) / 2
            self.rate[i] = self.amplitude[i] * math.pi * self.frequency * math.sin(self.angle)
            self.acceleration[i] = 2 * self.amplitude[i] * (math.pi * self.frequency) ** 2 * math.cos(self.angle)

    def update(self) -> None:
        self.angle = (self.angle + 2 * math.pi * self.frequency * self.dt) % (2 * math.pi)
