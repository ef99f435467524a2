"""The basic primitives of Amit and Mataric (2002, Eq. 1 and 2), which give targets for a PD servo."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Flag, Input, Output, Param, State
from .methods import fill_in, method_choice

TIME_CONSTANTS = 4.75  # that two lags in a row take to cover 95 % of a step
FADED = 1e-4  # an amplitude too small for a jump in its frequency to be felt
GOAL, HALFWAY, NOW = range(3)


class Fading(Block):
    """The base of blocks whose settings pass two lags, so that no target or rate jumps, and nothing overshoots."""

    fade = Param(default=0.5, unit="s", above=0, doc="The time in which a change is 95 % made.")

    def setup(self) -> None:
        self.share = -math.expm1(-TIME_CONSTANTS * self.dt / self.fade)

    def advance(self, lags: np.ndarray) -> None:
        """Advance the two lags, which `lags` holds as GOAL, HALFWAY and NOW, by a tick."""
        lags[NOW] += self.share * (lags[HALFWAY] - lags[NOW])
        lags[HALFWAY] += self.share * (lags[GOAL] - lags[HALFWAY])

    def slope(self, lags: np.ndarray) -> float:
        return self.share * (lags[HALFWAY] - lags[NOW]) / self.dt


class PosturalPrimitive(Fading):
    """Holds a joint at an offset, and cross-fades to each new one.

    y = F offset,  y[0] = initial,  F = two first-order lags, each of fade / 4.75
    rate[k] = (y[k+1] - y[k]) / dt
    """

    offset = Input(unit="[y]", doc="The posture to take.")
    watch = Input(default=1, doc="While 0, it keeps the last offset.")
    initial = Input(default=0, unit="[y]", doc="Where it starts: wire the measured position here. Read at tick 0.")
    y = Output(doc="The target.")
    rate = Output(unit="[y]/s", needs=(), doc="Its rate.")
    lags = State(3)

    def output(self) -> None:
        self.y = self.lags[NOW] if self.tick > 0 else self.initial
        self.rate = self.slope(self.lags)

    def update(self) -> None:
        if self.tick == 0:
            self.lags = self.initial
        if self.watch > 0:
            self.lags[GOAL] = self.offset
        self.advance(self.lags)


class OscillatoryPrimitive(Fading):
    """A harmonic oscillator for each joint, which cross-fades to each new frequency, amplitude and phase.

    y = s sin(angle) + c cos(angle),  angle[k+1] = angle[k] + 2 pi (F frequency) dt
    s = F amplitude cos(phase - angle),  c = F amplitude sin(phase - angle)

    F is two first-order lags, each of fade / 4.75. So y settles on amplitude sin(phase),
    and never exceeds the largest amplitude that it was given. Without `in_phase`, every
    phase starts from 0 whenever a joint begins to oscillate, as in Amit and Mataric (2002).
    """

    frequency = Input("n", unit="Hz", doc="The frequencies.")
    amplitude = Input("n", unit="[y]", doc="The amplitudes; 0 fades a joint out.")
    phase = Input("n", default=0, unit="rad", doc="The phases to follow. Unwired, `in_phase` is false.")
    watch = Input(default=1, doc="While 0, it ignores the other inputs and carries on by itself.")
    y = Output("n", doc="The targets, about zero.")
    rate = Output("n", unit="[y]/s", doc="Their rates.")
    method = method_choice()
    in_phase = Flag(default=None, doc="Whether to follow `phase`. Left out, true; for `paper`, false.")
    s = State("n", 3)
    c = State("n", 3)
    omega = State("n", 3)
    angle = State("n")
    own_phase = State("n")

    def setup(self) -> None:
        super().setup()
        fill_in(self, self.method, "in_phase")
        self.follows = self.in_phase and "phase" in self.wired

    def output(self) -> None:
        for i in range(len(self.y)):
            sin = math.sin(self.angle[i])
            cos = math.cos(self.angle[i])
            s = self.s[i]
            c = self.c[i]
            turning = self.omega[i, NOW] * (s[NOW] * cos - c[NOW] * sin)
            self.y[i] = s[NOW] * sin + c[NOW] * cos
            self.rate[i] = self.slope(s) * sin + self.slope(c) * cos + turning

    def update(self) -> None:
        if self.watch > 0:
            for i in range(len(self.y)):
                if self.amplitude[i] != 0 and self.s[i, GOAL] == 0 and self.c[i, GOAL] == 0:
                    self.own_phase.fill(0.0)
            for i in range(len(self.y)):
                self.aim(i, self.phase[i] if self.follows else self.own_phase[i])
        for i in range(len(self.y)):
            self.angle[i] = (self.angle[i] + self.omega[i, NOW] * self.dt) % math.tau
            self.own_phase[i] = (self.own_phase[i] + self.omega[i, GOAL] * self.dt) % math.tau
            self.advance(self.s[i])
            self.advance(self.c[i])
            self.advance(self.omega[i])

    def aim(self, i: int, phase: float) -> None:
        """Set the goals of joint i from the inputs."""
        self.s[i, GOAL] = self.amplitude[i] * math.cos(phase - self.angle[i])
        self.c[i, GOAL] = self.amplitude[i] * math.sin(phase - self.angle[i])
        if self.amplitude[i] != 0:  # one that fades out keeps its frequency
            faded = math.hypot(self.s[i, NOW], self.c[i, NOW]) < FADED
            for stage in range(NOW + 1 if faded else GOAL + 1):
                self.omega[i, stage] = math.tau * self.frequency[i]
