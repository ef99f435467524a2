"""Blocks that move values without changing them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...runtime import Block, Fresh, Input, Output, Param, Signal, State, Texts, units
from ..common import index_in


class Mux(Block):
    """Joins its inputs end to end into one vector.

    y[k] = (u_1[k], u_2[k], ...)
    """

    u = Input("n", many=True, doc="Any number of sources.")
    y = Output("n", unit="[u]", doc="All their elements.")
    moves_samples = True

    def output(self) -> None:
        self.y = self.u


class Select(Block):
    """Picks elements of a vector, in any order.

    y[k][i] = u[k][elements[i]]
    """

    u = Input("n", doc="The vector.")
    y = Output("m", doc="The chosen elements.")
    elements = Texts(doc="Their names, or their numbers from 0.")
    moves_samples = True

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        source = self.wired["u"][0]
        picked = self.picked()
        names = source.axis_names(0)
        kept = tuple(names[i] for i in picked) if names and len(set(picked)) == len(picked) else None
        return {"y": Signal((len(picked),), units.compact(tuple(source.element_units[i] for i in picked)), (kept,))}

    def picked(self) -> list[int]:
        return [index_in(self.wired["u"][0], key, "in its input", "elements") for key in self.elements]

    def setup(self) -> None:
        self.index = np.array(self.picked())

    def output(self) -> None:
        for i in range(len(self.y)):
            self.y[i] = self.u[self.index[i]]


class Switch(Block):
    """Passes one of two signals.

    y[k] = above[k] if control[k] > threshold, else below[k]
    """

    control = Input(doc="The signal that is compared with the threshold.")
    above = Input(unit="[y]", doc="Passed while control is above the threshold.")
    below = Input(unit="[y]", doc="Passed otherwise.")
    y = Output(doc="The one that is passed.")
    threshold = Param(default=0, unit="[control]", doc="The value of control at which it switches.")
    above_fresh = Fresh("above")
    below_fresh = Fresh("below")
    y_fresh = Fresh("y")

    def output(self) -> None:
        if self.control > self.threshold:
            self.y = self.above
            self.y_fresh = self.above_fresh
        else:
            self.y = self.below
            self.y_fresh = self.below_fresh


class Delay(Block):
    """Delays by one tick, which breaks an algebraic loop.

    y[k] = u[k-1],  y[0] = initial
    """

    u = Input(unit="[y]", doc="The signal.")
    y = Output(doc="Its value a tick ago.")
    initial = Param(default=0, unit="[y]", doc="The output at tick 0.")
    held = State(initial="initial")
    moves_samples = True

    def delays(self, output: str) -> dict[str, int]:
        return {"u": 1}

    def output(self) -> None:
        self.y = self.held

    def update(self) -> None:
        self.held = self.u
