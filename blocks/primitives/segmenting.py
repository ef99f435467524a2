"""Segments a stream of estimates into movements."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Param, State

# Within one movement: the share by which a frequency may change, and an amplitude as a share of the largest.
TEMPO_DRIFT, SIZE_DRIFT = 0.2, 0.35
SHORTEST = 0.5  # s
PATIENCE = 6  # cycles, in which a joint at a third of the frequency would have locked


class Segmenter(Block):
    """The part of a map that decides when its joints have kept up one movement for long enough to learn it."""

    frequency = Input("n", unit="Hz", doc="Each joint's estimated frequency, or 0 if it has none.")
    amplitude = Input("n", doc="Each joint's estimated amplitude, or 0.")
    still = Input("n", default=1, doc="0 where a joint moves although it has no estimate. The map then waits.")
    label = Input("G", default=0, doc="1 in the element that is named after the movement shown, and 0 elsewhere.")
    learn = Input(default=1, doc="While 0, no movement is learned.")
    steady = Param(
        default=1, min=0, unit="1", doc="For how many cycles of its slowest joint a movement must last to be learned."
    )
    anchor = State(bookkeeping=True)  # each joint's frequency and amplitude as the movement began
    age = State(bookkeeping=True)  # the seconds since then
    learnable_for = State(bookkeeping=True)  # the seconds for which it has been fit to learn
    shown = State(integer=True, bookkeeping=True)  # the index of its label, or -1
    taken = State(integer=True, bookkeeping=True)  # 1 once it has been learned
    index: np.ndarray

    def oscillates(self, joint: int) -> bool:
        return self.frequency[joint] > 0 and self.amplitude[joint] > 0

    def is_clear(self) -> bool:
        """Whether each joint oscillates or is still. One that has yet to lock must not be taken for a still one."""
        clear = True
        for joint in self.index:
            clear = clear and (self.oscillates(joint) or self.still[joint] > 0)
        return clear

    def is_settled(self) -> bool:
        """Whether the movement is clear, or has lasted so long that a joint which only wobbles counts as still."""
        return self.is_clear() or (self.age > 0 and PATIENCE < self.age * self.slowest() < math.inf)

    def slowest(self) -> float:
        """The lowest frequency of the map's joints. If they all rest, that of the other joints."""
        own = others = math.inf
        for joint in self.index:
            if self.oscillates(joint):
                own = min(own, self.frequency[joint])
        for joint in range(len(self.frequency)):
            if self.oscillates(joint):
                others = min(others, self.frequency[joint])
        return own if own < math.inf else others

    def track_movement(self) -> None:
        """Age the movement by a tick, or begin a new one if its label or its rhythm has changed."""
        shown = -1
        slowest = self.slowest()
        for i in range(len(self.label)):
            if self.label[i] > 0.5:
                shown = i
        same = shown == self.shown and slowest < math.inf
        size = 0.0
        for i in range(len(self.index)):
            size = max(size, self.anchor[i, 1])
        for i, joint in enumerate(self.index):
            same = same and abs(self.frequency[joint] - self.anchor[i, 0]) <= TEMPO_DRIFT * self.anchor[i, 0]
            same = same and abs(self.amplitude[joint] - self.anchor[i, 1]) <= SIZE_DRIFT * size
        if not same:
            self.shown = shown
            self.age = 0.0
            self.learnable_for = 0.0
            self.taken = 0
            for i, joint in enumerate(self.index):
                self.anchor[i, 0] = self.frequency[joint]
                self.anchor[i, 1] = self.amplitude[joint]
        else:
            self.age += self.dt
            self.learnable_for = self.learnable_for + self.dt if self.learn > 0 and self.is_settled() else 0.0

    def is_ripe(self) -> bool:
        """Whether the movement has lasted long enough to be learned, and has not been yet."""
        return not self.taken and self.learnable_for >= max(self.steady / self.slowest(), SHORTEST)
