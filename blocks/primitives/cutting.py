"""Cuts a stream of estimates into movements."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Param, State

# Within one movement: the share by which a frequency may change, and an amplitude as a share of the largest.
TEMPO_DRIFT, SIZE_DRIFT = 0.2, 0.35
SHORTEST = 0.5  # s
PATIENCE = 6  # cycles, in which a joint at a third of the frequency would have locked


class Cutter(Block):
    """The part of a map that decides when its joints have kept up one movement for long enough to learn it."""

    frequency = Input("n", unit="Hz", doc="Each joint's estimated frequency, or 0 if it has none.")
    amplitude = Input("n", doc="Each joint's estimated amplitude, or 0.")
    still = Input("n", default=1, doc="0 where a joint moves although it has no estimate. The map then waits.")
    label = Input("G", default=0, doc="1 in the element that is named after the movement shown, and 0 elsewhere.")
    learn = Input(default=1, doc="While 0, no movement is taken in.")
    steady = Param(default=1, min=0, doc="For how many cycles of its slowest joint a movement must last to be learned.")
    anchor, age, lesson = (State(bookkeeping=True) for _ in range(3))
    shown, taken = (State(integer=True, bookkeeping=True) for _ in range(2))
    index: np.ndarray

    def oscillates(self, joint: int) -> bool:
        return self.frequency[joint] > 0 and self.amplitude[joint] > 0

    def is_clear(self) -> bool:
        """A joint that has yet to lock has no frequency, and must not be taken for a still one."""
        clear = True
        for joint in self.index:
            clear = clear and (self.oscillates(joint) or self.still[joint] > 0)
        return clear

    def is_settled(self) -> bool:
        """In the end, a joint that only wobbles while the others keep their rhythm does count as still."""
        return self.is_clear() or (self.age > 0 and PATIENCE < self.age * self.slowest() < math.inf)

    def slowest(self) -> float:
        """The lowest frequency of the map's joints. If they rest, they do so as part of the others' movement."""
        own, others = math.inf, math.inf
        for joint in self.index:
            own = min(own, self.frequency[joint]) if self.oscillates(joint) else own
        for joint in range(len(self.frequency)):
            others = min(others, self.frequency[joint]) if self.oscillates(joint) else others
        return own if own < math.inf else others

    def cut(self) -> bool:
        """Follow the stream for a tick. True once in each movement, when it has lasted."""
        shown = -1
        slowest = self.slowest()
        for i in range(len(self.label)):
            shown = i if self.label[i] > 0.5 else shown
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
            self.lesson = 0.0
            self.taken = 0
            for i, joint in enumerate(self.index):
                self.anchor[i, 0], self.anchor[i, 1] = self.frequency[joint], self.amplitude[joint]
            return False
        self.age += self.dt
        self.lesson = self.lesson + self.dt if self.learn > 0 and self.is_settled() else 0.0
        if self.taken or self.lesson < max(self.steady / slowest, SHORTEST):
            return False
        self.taken = 1
        return True
