"""Linear plants."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import IDENTITY, Block, Fault, Flag, Gaussian, Input, Names, Output, Param, State
from ...runtime.authoring import LinearSystem
from ...runtime.continuous import ContinuousLinear, LinearEquations
from ...runtime.linalg import add_matvec, matvec
from ..common import discretise, in_full


class StateSpace(ContinuousLinear):
    """A linear system in state space. y has feedthrough only if D is not zero, and x never has.

    x[k+1] = A x[k] + B u[k] + E d[k] + c,  x[0] = x0
    y[k] = C x[k] + D u[k]

    With `method: tustin`, u[k] adds to x[k], so both outputs have feedthrough.
    In a rig, a continuous one joins its continuous neighbours: see docs/continuous.md.
    """

    u = Input("m", unit="[input]", doc="The input.")
    d = Input("k", default=0, unit="[known]", doc="Other inputs, such as a disturbance.")
    y = Output("p", unit="[C]*[x]", doc="The output.")
    x = Output("n", unit="[state]", needs=(), doc="The state.")
    A = Param("n", "n", doc="The state matrix.")
    B = Param("n", "m", doc="The input matrix.")
    E = Param("n", "k", default=0, doc="The matrix of d.")
    C = Param("p", "n", default=IDENTITY, doc="The output matrix.")
    D = Param("p", "m", default=0, doc="The feedthrough matrix.")
    c = Param("n", default=0, spread=True, doc="A constant term.")
    x0 = Param("n", default=0, spread=True, unit="[x]", doc="The state at tick 0.")
    continuous = Flag(default=False, doc="Whether A, B, E and c give the state's rate.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    known = Names("k", doc="Names for the elements of d.")
    x_now = State("n", initial="x0")

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        if given.get("method") == "tustin":
            return Trapezoidal
        return cls if "D" in given else WithoutFeedthrough

    @classmethod
    def read_system(cls, system: LinearSystem, dt: float) -> dict[str, Any]:
        return system.state_space()

    def setup(self) -> None:
        if self.continuous:
            self.equations = self.continuous_equations()
            self.sample()
        self.check_method()

    def continuous_equations(self) -> LinearEquations:
        """With x as an output after y, and d as an input after u if it is wired."""
        wired = "d" in self.wired
        B = np.hstack([self.B, self.E]) if wired else self.B
        c = self.c if wired else self.c + self.E @ self.d
        C = np.vstack([self.C, np.eye(len(self.A))])
        D = np.pad(self.D, ((0, len(self.A)), (0, B.shape[1] - self.B.shape[1])))
        return LinearEquations(self.A, B, C, D, c)

    def sample(self) -> None:
        """Make A, B, E and c discrete."""
        self.A, self.B, self.E, self.c = discretise(self.A, self.B, self.E, self.c, self.dt)

    def feeds_through(self, port: str) -> bool:
        return bool(self.D.any())

    def observe(self) -> None:
        self.x = self.x_now
        matvec(self.y, self.C, self.x_now)

    def output(self) -> None:
        self.observe()
        add_matvec(self.y, self.D, self.u)

    def update(self) -> None:
        self.x_now = self.c
        add_matvec(self.x_now, self.A, self.x)
        add_matvec(self.x_now, self.B, self.u)
        add_matvec(self.x_now, self.E, self.d)


class WithoutFeedthrough(StateSpace):
    """The variant of `state_space` with no D, whose outputs never read u."""

    def output(self) -> None:
        self.observe()


class Trapezoidal(StateSpace):
    """The variant of `state_space` for Tustin's rule. Its state is the w of `tustin`."""

    x = Output("n", unit="[state]", doc="The state.")

    def sample(self) -> None:
        self.x_now = self.x0 - self.half_step() * (self.A @ self.x0 + self.c)
        self.A, driven = self.tustin(self.A, np.column_stack([self.B, self.E, self.c]))
        self.B, self.E = np.hsplit(driven[:, :-1], [self.B.shape[1]])
        self.c = driven[:, -1]

    def feeds_through(self, port: str) -> bool:
        return True

    def output(self) -> None:
        self.x = self.c
        add_matvec(self.x, self.A, self.x_now)
        add_matvec(self.x, self.B, self.u)
        add_matvec(self.x, self.E, self.d)
        matvec(self.y, self.C, self.x)
        add_matvec(self.y, self.D, self.u)

    def update(self) -> None:
        for i in range(len(self.x)):
            self.x_now[i] = 2 * self.x[i] - self.x_now[i]


class SwitchingPlant(Block):
    """A linear plant that switches between several models, as an input says. `model:` loads them from a file.

    x[k+1] = A_i x[k] + B_i u[k] + E_i d[k] + c_i + n[k],  x[0] = x0
    i = mode[k],  n ~ N(0, noise^2)
    """

    u = Input("m", unit="[input]", doc="The input.")
    mode = Input(doc="The number of the model in force, from 0.")
    d = Input("k", default=0, unit="[known]", doc="Other inputs, such as a disturbance.")
    x = Output("n", unit="[state]", doc="The state.")
    A = Param("M", "n", "n", doc="Each model's state matrix.")
    B = Param("M", "n", "m", doc="Each model's input matrix.")
    E = Param("M", "n", "k", default=0, doc="Each model's matrix of d.")
    c = Param("M", "n", default=0, doc="Each model's constant term.")
    noise = Param("n", default=0, spread=True, min=0, unit="[x]", doc="The standard deviation of n, per tick.")
    x0 = Param("n", default=0, spread=True, unit="[x]", doc="The state at tick 0.")
    modules = Names("M", doc="Names for the models.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    known = Names("k", doc="Names for the elements of d.")
    x_now = State("n", initial="x0")
    w = Gaussian("n", only_if="noise")

    def output(self) -> None:
        self.x = self.x_now

    def check(self) -> None:
        if not 0 <= self.mode < len(self.A) or self.mode != int(self.mode):
            raise Fault

    def explain(self) -> str:
        return f"mode is {in_full(self.mode)}, but must be a whole number from 0 to {len(self.A) - 1}"

    def update(self) -> None:
        i = int(self.mode)
        for j in range(len(self.x)):
            self.x_now[j] = self.c[i, j] + self.noise[j] * self.w[j]
        add_matvec(self.x_now, self.A[i], self.x)
        add_matvec(self.x_now, self.B[i], self.u)
        add_matvec(self.x_now, self.E[i], self.d)
