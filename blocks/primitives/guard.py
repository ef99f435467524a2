"""Keeps an imitator from acting on an estimated oscillation that does not match the joint."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Output, Param, State
from ..common import smoothing

NEW_LOCK = 0.2  # a change of frequency by this share
TRIAL = 0.25  # cycles
FAST, SLOW, POWER = range(3)


class LockGuard(Block):
    """Trusts an estimated oscillation only while it predicts the joint better than merely following it would.

    p = offset + amplitude sin(phase),  B = a band-pass about the frequency,  <> = a running mean
    trusted = <(B (u - p))^2> < min(misfit, (2 pi frequency lag)^2) <(B p)^2> all through the last quarter cycle
    posture = offset if trusted or still, else u

    Its inputs come from `oscillation_estimator`, which fits the past: an arm that was raised twice looks
    like a slow swing, and a swing that has stopped lingers. Acting on either would move a joint that should rest.
    """

    u = Input(unit="[posture]", doc="The joint, as the estimator is given it.")
    frequency = Input(unit="Hz", doc="The estimator's frequency.")
    amplitude = Input(unit="[posture]", doc="The estimator's amplitude.")
    offset = Input(unit="[posture]", doc="The estimator's offset.")
    phase = Input(unit="rad", doc="The estimator's phase.")
    still = Input(doc="The estimator's `still`.")
    trusted = Output(unit="1", doc="1 while the oscillation may be executed, else 0.")
    posture = Output(doc="The offset to take.")
    misfit = Param(default=0.5, unit="1", above=0, doc="The most of the predicted power by which the joint may differ.")
    lag = Param(default=0.2, unit="s", above=0, doc="How far behind an imitator is when it merely follows.")
    predicted = State(3, bookkeeping=True)
    missed = State(3, bookkeeping=True)
    lock = State(bookkeeping=True)
    cycles = State(bookkeeping=True)

    def is_same_lock(self) -> bool:
        return abs(self.frequency - self.lock) < NEW_LOCK * self.lock

    def output(self) -> None:
        self.trusted = self.is_same_lock() and self.cycles >= TRIAL
        self.posture = self.offset if self.trusted or self.still > 0 else self.u

    def update(self) -> None:
        p = self.offset + self.amplitude * math.sin(self.phase)
        if not self.is_same_lock():
            self.missed.fill(0.0)
            self.predicted[FAST] = self.predicted[SLOW] = p
            self.predicted[POWER] = 0.0
            self.cycles = 0.0
        self.lock = self.frequency
        if self.lock > 0:
            self.measure(self.predicted, p)
            self.measure(self.missed, self.u - p)
            most = min(self.misfit, (math.tau * self.lock * self.lag) ** 2) * self.predicted[POWER]
            self.cycles = self.cycles + self.lock * self.dt if self.missed[POWER] < most else 0.0

    def measure(self, band: np.ndarray, x: float) -> None:
        """Pass x through the band-pass B, and update the running mean of its power."""
        band[FAST] += smoothing(4 * self.lock, self.dt) * (x - band[FAST])
        band[SLOW] += smoothing(self.lock, self.dt) * (x - band[SLOW])
        power = (band[FAST] - band[SLOW]) ** 2
        band[POWER] += smoothing(self.lock / (math.tau * TRIAL), self.dt) * (power - band[POWER])
