"""A base for blocks that are a differential equation."""

from __future__ import annotations

from typing import Any

import numpy as np

from .block import Block
from .fields import Output, Scratch, State
from .params import Names, Param


class Integrated(Block):
    """Advances `x_now` by the classical Runge-Kutta rule, with the inputs held over the tick."""

    substeps = Param(default=1, integer=True, min=1, max=10_000, doc="How many Runge-Kutta steps make one tick.")
    x_now, slope, trial, total = State(), Scratch(), Scratch(), Scratch()

    def derivative(self, t: float, x: np.ndarray) -> Any:
        """The rate of x, as a tuple or an array. It may read the inputs and parameters, and changes nothing."""
        raise NotImplementedError("write derivative(self, t, x)")

    def update(self) -> None:
        self.integrate()

    def integrate(self) -> None:
        x, h = self.x_now, self.dt / self.substeps
        for step in range(self.substeps):
            self.trial = x
            self.total = x
            for stage in range(4):
                rate = self.derivative(self.t + h * (step + (0.0, 0.5, 0.5, 1.0)[stage]), self.trial)
                one_number = bool(isinstance(rate, (int, float)))
                if one_number and len(x) > 1:
                    raise ValueError("derivative gave one number. Return a rate for each element of x")
                self.slope = rate
                weight, reach = (1 / 6, 1 / 3, 1 / 3, 1 / 6)[stage], (0.5, 0.5, 1.0, 0.0)[stage]
                for i in range(len(x)):
                    self.total[i] += weight * h * self.slope[i]
                    self.trial[i] = x[i] + reach * h * self.slope[i]
            self.x_now = self.total


class Ode(Integrated):
    """Subclass this, declare inputs and parameters, and write `derivative`. The state is the output x."""

    x = Output("n", unit="[state]", doc="The state.")
    x0 = Param("n", default=0, spread=True, unit="[x]", doc="The state at tick 0.")
    state = Names("n", doc="Names for the elements of x.")
    x_now = State("n", initial="x0")
    slope, trial, total = Scratch("n"), Scratch("n"), Scratch("n")

    def output(self) -> None:
        self.x = self.x_now
