"""The linear-quadratic regulator: eMOSAIC's controller and value function (Sugimoto et al. 2012, Eq. 19-22)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...runtime import (
    Block,
    Flag,
    Fresh,
    Input,
    Invalid,
    Names,
    Output,
    Param,
    Scratch,
    Signal,
    State,
    Symmetric,
    Texts,
)
from ...runtime.errors import count_of
from ...runtime.linalg import add_matvec, dot, matvec, quadratic
from ...runtime.signal import added_states
from ..common import check_driven, check_range, discretise
from .integral_action import integrated_rows, with_integrals
from .regulator import Regulator, Rest

# A reference coasts if the model, with no command, predicts its move to within this share.
COASTING = 1e-6
# A reference has stopped once its next sample has taken this many times as long as its last one did.
OVERDUE = 2
AGREE = "Make them agree."


class Lqr(Block):
    """The linear-quadratic regulator for x[k+1] = A x + B u + c, at a cost of (x'Qx + u'Ru + 2 x'Nu) / 2 a tick.

    P solves the discrete Riccati equation
    G = R + B'PB,  K = inv(G) (B'PA + N'),  F = A - BK
    p = inv(I - F') F'Pc,  k = inv(G) B'(Pc + p)
    u[k] = -K x[k] - k,  within min and max
    value[k] = (x - centre)' P (x - centre) / 2,  P centre = -p

    Known inputs d add E d to c, as if they were constant. Without a reference, the command that opposes c
    has a cost too, so c leaves a steady error, which falls with R. A reference of 0 removes that cost.

    With a reference r, the cost is on x - r, and on u less the command that best holds x at r against c.
    A set point that some command can hold is reached exactly; any other gives the cheapest steady state.
    A ramp whose rates are in r, such as [t, 1], and any unforced motion of the model are followed with no lag.
    Other changes of r are left to the feedback, as in u = -K (x - r), so a jump in r gives no kick.

    A `disturbance`, as `kalman` estimates it with `drift`, adds to c. With it, the command that opposes c
    is free without a reference too. If none can hold x at r, it is the one that leaves the least steady x'Qx.

    With `integrate` or Ci, a constant disturbance leaves no error in Ci x. The state gains the integrals
    z, which add z'Qi z to the sum in the cost:
    z[k+1] = z[k] + dt (Ci x[k] - Ci r[k]),  z[0] = 0
    While an element of u is at a limit, z does not move so as to push it further.
    A disturbance biases a filter's estimate, so if x is one, wire the sensor itself to `measured`.
    """

    is_sampled = True  # a digital controller, in a rig too

    x = Input("n", unit="[state]", doc="The state, or its estimate.")
    reference = Input("r", default=0, unit="[x]", doc="A set point or a trajectory for x.")
    d = Input("k", default=0, unit="[known]", doc="Other known inputs, such as a pattern. Needed if there is an E.")
    target = Input("t", default=0, doc="A set point that stands for Ci r. It acts only through the integrals.")
    measured = Input("y", default=0, doc="A measurement that stands for Ci x in the integrals.")
    disturbance = Input("w", default=0, doc="An estimate of what the model's c lacks.")
    u = Output("m", unit="[input]", doc="The command.")
    value = Output(doc="The cost to go, above its least value.")
    A = Param("n", "n", doc="The state matrix.")
    B = Param("n", "m", doc="The input matrix.")
    E = Param("n", "k", default=0, doc="The matrix of the known inputs.")
    c = Param("n", default=0, spread=True, doc="A constant term.")
    continuous = Flag(default=False, doc="Whether A, B, E and c give the state's rate. The cost is still per tick.")
    Q = Symmetric("n", doc="The cost of the state.")
    R = Symmetric("m", definite=True, doc="The cost of the command.")
    hold_bias = Flag(default=True, doc="Whether, with a reference, the command that opposes c and E d has no cost.")
    N = Param("n", "m", default=0, doc="The cross term of the cost.")
    integrate = Texts(default=(), doc="The elements of x whose errors are integrated, by name or number.")
    Ci = Param("i", "n", default=None, doc="In place of `integrate`: a row for each output Ci x to integrate.")
    Qi = Symmetric("i", default=None, definite=True, doc="The cost of the integrals. Needed if there are any.")
    min = Param("m", default=-np.inf, spread=True, infinite=True, unit="[u]", doc="The least command.")
    max = Param("m", default=np.inf, spread=True, infinite=True, unit="[u]", doc="The greatest command.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    known = Names("k", doc="Names for the elements of d.")
    fresh = Fresh("reference")
    last_reference = State("r", bookkeeping=True)
    last_change = State("r", bookkeeping=True)
    age = State("r", bookkeeping=True)  # the ticks since the newest sample
    interval = State("r", bookkeeping=True)  # and those between it and the one before
    integral = State()
    step = Scratch()
    excess = Scratch("m")
    error = Scratch()
    coast = Scratch("r")
    move = Scratch("r")

    def setup(self) -> None:
        check_driven(self, "d", "E")
        for low, high in zip(self.min, self.max, strict=True):
            check_range(low, high)
        if self.continuous:
            self.A, self.B, self.E, self.c = discretise(self.A, self.B, self.E, self.c, self.dt)
        n = len(self.A)
        added = added_states(self.state or ())
        cure = f"End it with a 0 for each state that the model adds: {', '.join(added)}." if added else AGREE
        references = self.size_of("reference", n, "x has", cure)
        disturbances = self.size_of("disturbance", n, "x has")
        states = Signal((n,), names=(self.state or self.wired["x"][0].axis_names(0),))
        self.Ci = integrated_rows(states, self.integrate, self.Ci)
        for port in ("target", "measured"):
            self.size_of(port, len(self.Ci), "`integrate` or Ci chooses")
        self.integral = np.zeros(len(self.Ci))
        self.step = np.zeros(len(self.Ci))
        self.error = np.zeros(n + len(self.Ci))
        self.design(states.axis_names(0) or [f"x.{i}" for i in range(n)], references, disturbances)

    def size_of(self, port: str, wanted: int, reason: str, cure: str = AGREE) -> int:
        """The size of an optional input, which is 0 if it is left out."""
        size = self.wired[port][0].size if port in self.wired else len(getattr(self, port))
        if size not in (0, wanted):
            raise Invalid(f"{port} has {count_of(size, 'value')}, but {reason} {wanted}. {cure}", param=port)
        return size

    def design(self, names: Sequence[str], references: int, disturbances: int) -> None:
        """Find the gains, and what each of c, d and the reference adds to u and to the error."""
        n = len(self.A)
        A, B, Q, N = with_integrals(self.A, self.B, self.Q, self.N, self.Ci, self.Qi, self.dt)
        regulator = Regulator(A, B, Q, self.R, N, [*names, *["an integral"] * len(self.Ci)])
        K = regulator.K
        added = len(added_states(self.state or ()))
        rest = Rest(self.A, self.B, self.Q, self.R, added) if disturbances or added else None

        def response(push: np.ndarray, held: bool = True) -> tuple[np.ndarray, np.ndarray]:
            """-k and -centre for a constant push on x. If it is `held`, the command that opposes it is free."""
            if rest:
                return rest.response(regulator, push, held)
            return regulator.response(push, np.linalg.lstsq(self.B, -push)[0] * held)

        self.P = regulator.P
        self.K = K[:, :n].copy()
        self.Ki = K[:, n:].copy()
        self.integral_per_u = -np.linalg.pinv(self.Ki)
        held = self.hold_bias and references + disturbances > 0
        self.u_bias, self.error_bias = response(self.c, held)
        self.u_per_d, self.error_per_d = response(self.E, held)
        self.u_per_w, self.error_per_w = response(np.eye(n, disturbances), held)
        r = np.eye(n, references)  # the identity, or no columns if there is no reference
        u_drift, error_drift = response(self.A @ r - r)
        self.u_per_r = self.K @ r + u_drift
        self.error_per_r = error_drift - np.eye(len(A), references)
        self.u_per_move, self.error_per_move = response(-r)
        self.target_per_r = self.Ci @ r
        self.coast_bias = r.T @ self.c
        self.coast_per_d = r.T @ self.E
        self.coast_per_r = r.T @ (self.A @ r - r)
        self.ramp_per_coast = ramp_step(self.A, self.B) if references else np.zeros((0, 0))

    def output(self) -> None:
        self.u = self.u_bias
        add_matvec(self.u, self.K, self.x, -1.0)
        add_matvec(self.u, self.u_per_d, self.d)
        add_matvec(self.u, self.u_per_r, self.reference)
        for i in range(len(self.x)):
            self.error[i] = self.x[i] + self.error_bias[i]
        for i in range(len(self.integral)):
            self.error[len(self.x) + i] = self.integral[i] + self.error_bias[len(self.x) + i]
        add_matvec(self.error, self.error_per_d, self.d)
        add_matvec(self.error, self.error_per_r, self.reference)
        moved = 0.0
        for i in range(len(self.reference)):
            moved += abs(self.change(i))
        if moved > 0:
            if self.miss() < COASTING * moved:
                self.follow_coasting()
            else:
                self.follow_ramp()
        add_matvec(self.u, self.u_per_w, self.disturbance)
        add_matvec(self.error, self.error_per_w, self.disturbance)
        add_matvec(self.u, self.Ki, self.integral, -1.0)
        for i in range(len(self.u)):
            self.u[i] = min(max(self.u[i], self.min[i]), self.max[i])
        self.value = 0.5 * quadratic(self.error, self.P)

    def update(self) -> None:
        for i in range(len(self.reference)):
            self.last_change[i] = self.change(i)
            self.last_reference[i] = self.reference[i]
            if self.fresh[i]:
                self.interval[i] = self.age[i]
                self.age[i] = 0.0
            self.age[i] += 1
        if len(self.integral) > 0:
            self.find_step()
            self.advance_integrals()

    def find_step(self) -> None:
        """Fill `step` with what this tick's error adds to the integrals."""
        for i in range(len(self.step)):
            measured = self.measured[i] if len(self.measured) > 0 else dot(self.Ci[i], self.x)
            target = self.target[i] if len(self.target) > 0 else dot(self.target_per_r[i], self.reference)
            self.step[i] = self.dt * (measured - target)

    def advance_integrals(self) -> None:
        """Take the step, less the part that would push a command past its limit."""
        for i in range(len(self.u)):
            push = -dot(self.Ki[i], self.step)
            blocked = self.u[i] >= self.max[i] if push > 0 else self.u[i] <= self.min[i]
            self.excess[i] = push if blocked else 0.0
        add_matvec(self.step, self.integral_per_u, self.excess, -1.0)
        for i in range(len(self.step)):
            self.integral[i] += self.step[i]

    def change(self, i: int) -> float:
        """How far an element of the reference went with its newest sample, unless the next is overdue."""
        if self.tick == 0:
            return 0.0
        if self.fresh[i]:
            return self.reference[i] - self.last_reference[i]
        return self.last_change[i] if self.age[i] < OVERDUE * self.interval[i] else 0.0

    def find_coast(self, start: np.ndarray) -> None:
        """Fill `coast` with how far the model goes from this state in a tick, with no command."""
        self.coast = self.coast_bias
        add_matvec(self.coast, self.coast_per_r, start)
        add_matvec(self.coast, self.coast_per_d, self.d)

    def miss(self) -> float:
        """How far the reference's last move was from the model's own."""
        self.find_coast(self.last_reference)
        total = 0.0
        for i in range(len(self.reference)):
            total += abs(self.change(i) - self.coast[i])
        return total

    def follow_coasting(self) -> None:
        """u = -K (x - r), as the reference needs no command."""
        for i in range(len(self.reference)):
            self.error[i] = self.x[i] - self.reference[i]
        for i in range(len(self.integral)):
            self.error[len(self.x) + i] = self.integral[i]
        self.u[:] = 0.0
        add_matvec(self.u, self.K, self.error[: len(self.x)], -1.0)

    def follow_ramp(self) -> None:
        """Allow for the coming move. The rates in the reference count only as far as it is seen to move."""
        self.find_coast(self.reference)
        matvec(self.move, self.ramp_per_coast, self.coast)
        for i in range(len(self.reference)):
            change = self.change(i)
            self.move[i] = min(max(self.move[i], min(change, 0.0)), max(change, 0.0))
        add_matvec(self.u, self.u_per_move, self.move)
        add_matvec(self.error, self.error_per_move, self.move)


def ramp_step(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The matrix from a state's move with no command to its move along the states that some command holds."""
    from scipy.linalg import null_space, orth

    n = len(A)
    pushed = orth(B)
    held = orth(null_space(np.hstack([A - np.eye(n), pushed]), 1e-12)[:n], 1e-9)
    beyond_command = np.eye(n) - pushed @ pushed.T
    shares = np.linalg.lstsq(np.hstack([held, pushed]), beyond_command, 1e-9)[0]
    return held @ shares[: held.shape[1]]
