"""Combines the outputs of several maps into one oscillation for each joint, and into one label."""

from __future__ import annotations

import numpy as np

from ...runtime import Block, Input, Output, Param, Scratch
from .methods import fill_in, method_choice

SIMPLE_RATIOS = (1 / 3, 1 / 2, 2 / 3, 1.0, 3 / 2, 2.0, 3.0)


class PrimitiveCombiner(Block):
    """Combines `som_primitive` maps: each joint gets the mean of those that know its movement, or its own estimate.

    frequency_i = mean of fitted_frequency[m, i] over the maps m with verdict[m, i] = 1
    frequency_i = estimated_frequency_i if there are none, or if any verdict[m, i] = -1

    Amplitudes go likewise. Two joints of a map whose frequencies are then within `snap`
    of 1:3, 1:2, 2:3 or 1:1, either way round, are projected onto that ratio.
    """

    fitted_frequency = Input("M", "n", unit="Hz", doc="Each map's frequencies.")
    fitted_amplitude = Input("M", "n", unit="[amplitude]", doc="Each map's amplitudes.")
    verdict = Input("M", "n", doc="Each map's verdicts.")
    estimated_frequency = Input("n", unit="Hz", doc="The frequencies that were seen.")
    estimated_amplitude = Input("n", unit="[amplitude]", doc="The amplitudes that were seen.")
    still = Input("n", default=1, doc="0 where a joint moves although it has no estimate.")
    frequency = Output("n", unit="Hz", doc="The frequencies to execute.")
    amplitude = Output("n", doc="The amplitudes to execute.")
    unknown = Output(doc="1 while any joint moves in a way that no map has matched, else 0.")
    known = Output("n", doc="1 for each joint that the maps have matched, else 0.")
    method = method_choice()
    snap = Param(default=None, unit="1", min=0, max=0.1, doc="A share of the ratio. Left out, 0.05; for `paper`, 0.")
    leader = Scratch("n")
    multiple = Scratch("n")

    def setup(self) -> None:
        fill_in(self, self.method, "snap")

    def output(self) -> None:
        self.frequency = self.estimated_frequency
        self.amplitude = self.estimated_amplitude
        self.unknown = 0.0
        for i in range(len(self.frequency)):
            maps = 0
            frequency = amplitude = 0.0
            refused = False
            for m in range(len(self.verdict)):
                refused = refused or self.verdict[m, i] < 0
                if self.verdict[m, i] > 0:
                    maps += 1
                    frequency += self.fitted_frequency[m, i]
                    amplitude += self.fitted_amplitude[m, i]
            self.known[i] = maps > 0 and not refused
            if self.known[i]:
                self.frequency[i] = frequency / maps
                self.amplitude[i] = amplitude / maps
            elif self.amplitude[i] > 0 or self.still[i] <= 0:
                self.unknown = 1.0
        for i in range(len(self.frequency)):
            self.find_leader(i)
        for i in range(len(self.frequency)):
            self.snap_to_leader(i)

    def find_leader(self, i: int) -> None:
        """Make joint i a multiple of the leader of an earlier one, or else a leader itself."""
        self.leader[i] = i
        self.multiple[i] = 1.0
        for j in range(i):
            if self.known[i] and self.known[j] and self.frequency[j] > 0 and share_a_map(self.verdict, i, j):
                for ratio in SIMPLE_RATIOS:
                    if abs(self.frequency[i] / self.frequency[j] - ratio) < self.snap * ratio:
                        self.leader[i] = self.leader[j]
                        self.multiple[i] = self.multiple[j] * ratio

    def snap_to_leader(self, leader: int) -> None:
        """Project the frequencies of a leader's joints onto their multiples."""
        along = squares = 0.0
        for i in range(len(self.frequency)):
            if self.leader[i] == leader:
                along += self.frequency[i] * self.multiple[i]
                squares += self.multiple[i] ** 2
        for i in range(len(self.frequency)):
            if self.leader[i] == leader:
                self.frequency[i] = along / squares * self.multiple[i]


def share_a_map(verdict: np.ndarray, i: int, j: int) -> bool:
    """Whether some map knows the movement of both joints."""
    shared = False
    for m in range(len(verdict)):
        shared = shared or (verdict[m, i] > 0 and verdict[m, j] > 0)
    return shared


class Recogniser(Block):
    """Names the movement that several `som_primitive` maps are matching.

    p_l = the product of evidence[m, l] over the maps m, scaled to sum to 1 over the labels l
    y_l = 1 for the label with p_l > certainty, and otherwise for the first, `none`

    It says `none` until some map knows the movement, and while any map does not.
    """

    evidence = Input("M", "L", doc="Each map's evidence.")
    verdict = Input("M", "n", doc="Each map's verdicts.")
    y = Output("L", doc="1 in the element that is named after the movement, and 0 elsewhere.")
    label = Output(doc="The number of that element.")
    certainty = Param(default=0.75, unit="1", min=0.5, max=1, doc="The share that a label must pass.")
    p = Scratch("L")

    def output(self) -> None:
        matched = False
        for verdict in self.verdict.flat:
            matched = matched or verdict > 0
        total = 0.0
        for i in range(1, len(self.p)):
            self.p[i] = 1.0
            for m in range(len(self.evidence)):
                self.p[i] *= self.evidence[m, i]
            total += self.p[i]
        label = 0
        for i in range(1, len(self.p)):
            if matched and self.p[i] > self.certainty * total:
                label = i
        self.y.fill(0.0)
        self.y[label] = 1.0
        self.label = label
