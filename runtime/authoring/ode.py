"""A base for blocks that are a differential equation."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import Fault, describe_exception
from ..integration import ROWS, TRIAL, X, begin_tick, take_steps
from .block import Block
from .fields import Output, Scratch, State
from .params import Names, Param


class Integrated(Block):
    """A block that integrates `x_now` over each tick, within `tolerance`, with the inputs held.

    The integrator's own fields start with an underscore, which leaves every plain name to a user's subclass.
    """

    substeps = Param(default=1, integer=True, min=1, max=10_000, doc="How many steps make one tick, at the least.")
    tolerance = Param(default=1e-6, above=0, max=0.1, doc="The error allowed in a step, relative to each state's size.")
    max_steps = Param(default=100_000, integer=True, min=1, doc="A tick that needs more steps than this is a fault.")
    x_now = State()
    _allowance = State(bookkeeping=True)  # the tolerance times each state's recent size
    _lost = State(initial=-1, integer=True, bookkeeping=True)  # the state that could not be followed
    _raised_at = State(initial=-1, bookkeeping=True)  # when `derivative` last raised, at the state in _raised_for
    _rate = Scratch()
    _raised_for = Scratch()
    _work = Scratch()
    _jumps = Scratch()
    _matrix = Scratch()
    _least_size = 0.0  # a user's states may be of any size, however small
    imperfections = ("tolerance",)

    def _start_at(self, x: np.ndarray) -> None:
        """Give the state its first value and make room for its size. For `setup`, where that is not declared."""
        n = len(x)
        self.x_now = x
        self._allowance = self._rate = self._raised_for = np.zeros(n)
        self._work = np.zeros((ROWS, n))
        self._jumps = self._matrix = np.zeros((n, n))

    def derivative(self, t: float, x: np.ndarray) -> Any:
        """The rate of x, as a tuple or an array. It may read the inputs and parameters, and changes nothing."""
        raise NotImplementedError("write derivative(self, t, x)")

    def _state_name(self, index: int) -> str:
        """What a message calls an element of the state."""
        return f"x.{index}"

    def update(self) -> None:
        self.integrate()

    def integrate(self) -> None:
        if self._lost >= 0:  # after a fault the call is made again in Python, which must not take all the steps again
            raise Fault
        self._advance()
        if self._lost >= 0:
            raise Fault

    def _advance(self) -> None:
        x = self.x_now
        work = self._work
        begin_tick(work, x, self._allowance, self.tolerance, self._least_size)
        self._lost = take_steps(take_rate, self, work, self._jumps, self._matrix)
        for i in range(len(x)):
            x[i] = work[X, i]

    def _put_rate(self) -> None:
        """Put the rate in `_rate`. A member of a system runs this in place of `update`, at each trial state."""
        rate_at(self, self.t, self.x_now)

    def explain(self) -> str:
        if self._lost < 0:
            return ""
        if self._raised_at >= self.t:
            try:
                rate_at(self, self._raised_at, self._raised_for)
            except Fault as error:
                return str(error)
            except Exception as error:
                return describe_exception(error, self.derivative.__code__.co_filename)
        found = f"{self._state_name(self._lost)}, now {self.x_now[self._lost]:g}, cannot be followed"
        causes = "It escapes to infinity, its rate is not finite, or it switches or swings too fast"
        cure = "Check the equations and their units, smooth a jump with tanh, or raise max_steps or tolerance"
        return f"{found} to a tolerance of {self.tolerance:g} in {self.max_steps:,} steps. {causes}. {cure}"


def rate_at(block: Integrated, t: float, x: np.ndarray) -> None:
    rate = block.derivative(t, x)
    one_number = bool(isinstance(rate, (int, float)))
    if one_number and len(x) > 1:
        raise ValueError("derivative gave one number. Return a rate for each element of x")
    block._rate = rate


def take_rate(block: Integrated, t: float, row: int) -> None:
    """Put the rate of the trial state into a row. A step too long may leave the derivative's domain: it then fails."""
    work = block._work
    if not _has_rate(block, t, work[TRIAL]):
        block._raised_at = t
        for i in range(len(block._rate)):
            block._rate[i] = math.nan
            block._raised_for[i] = work[TRIAL, i]
    rates = work[row]
    for i in range(len(rates)):
        rates[i] = block._rate[i]


def _has_rate(block: Integrated, t: float, x: np.ndarray) -> bool:
    """Whether `rate_at` returns. It stands apart, as numba is slow to compile what follows a `try`."""
    try:
        rate_at(block, t, x)
    except Exception:
        return False
    return True


class Ode(Integrated):
    """A block that is x' = f(t, x): declare inputs and parameters, and write `derivative`. The output is x."""

    x = Output("n", unit="[state]", doc="The state.")
    x0 = Param("n", default=0, spread=True, unit="[x]", doc="The state at tick 0.")
    state = Names("n", doc="Names for the elements of x.")
    x_now = State("n", initial="x0")
    _allowance = State("n", bookkeeping=True)
    _rate = Scratch("n")
    _raised_for = Scratch("n")
    _work = Scratch(ROWS, "n")
    _jumps = Scratch("n", "n")
    _matrix = Scratch("n", "n")

    def _state_name(self, index: int) -> str:
        return f"x.{self.state[index]}" if self.state else super()._state_name(index)

    def output(self) -> None:
        self.x = self.x_now
