"""The linear-quadratic regulator: eMOSAIC's controller and value function (Sugimoto et al. 2012, Eq. 19-22)."""

from __future__ import annotations

import warnings

import numpy as np

from ...runtime import Block, Fresh, Input, Invalid, Names, Output, Param, Scratch, State, Symmetric
from ...runtime.linalg import add_matvec, matvec, quadratic
from ..common import check_driven

# A reference coasts if the model, with no command, predicts its move to within this share.
COASTING = 1e-6


class Lqr(Block):
    """The linear-quadratic regulator for x[k+1] = A x + B u + c, at a cost of (x'Qx + u'Ru) / 2 a tick.

    P solves the discrete Riccati equation
    G = R + B'PB,  K = inv(G) B'PA,  F = A - BK
    p = inv(I - F') F'Pc,  k = inv(G) B'(Pc + p)
    u[k] = -K x[k] - k
    value[k] = (x - centre)' P (x - centre) / 2,  P centre = -p

    Known inputs d add E d to c, as if they were constant. The command that opposes c has a cost too,
    so c leaves a steady error, which falls with R.

    With a reference r, the cost is on x - r, and on u less the command that best holds x at r.
    A set point that some command can hold is reached exactly; any other gives the cheapest steady state.
    A ramp whose rates are in r, such as [t, 1], and any unforced motion of the model are followed with no lag.
    Other changes of r are left to the feedback, as in u = -K (x - r), so a jump in r gives no kick.
    """

    x = Input("n", unit="[state]", doc="The state, or its estimate.")
    reference = Input("r", default=0, unit="[x]", doc="A set point or a trajectory for x.")
    d = Input("k", default=0, unit="[known]", doc="Other known inputs, such as a pattern. Needed if there is an E.")
    u = Output("m", unit="[input]", doc="The command.")
    value = Output(doc="The cost to go, above its least value.")
    A = Param("n", "n", doc="The state matrix.")
    B = Param("n", "m", doc="The input matrix.")
    E = Param("n", "k", default=0, doc="The matrix of the known inputs.")
    c = Param("n", default=0, spread=True, doc="A constant term.")
    Q = Symmetric("n", doc="The cost of the state.")
    R = Symmetric("m", definite=True, doc="The cost of the command.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    known = Names("k", doc="Names for the elements of d.")
    fresh = Fresh("reference")
    last_reference = State("r", bookkeeping=True)
    last_change = State("r", bookkeeping=True)
    error = Scratch("n")
    coast = Scratch("r")
    move = Scratch("r")

    def setup(self) -> None:
        from scipy.linalg import solve_discrete_are

        check_driven(self, "d", "E")
        A = self.A
        B = self.B
        references = self.wired["reference"][0].size if "reference" in self.wired else len(self.reference)
        if references not in (0, len(A)):
            found = f"reference has {references} values, but x has {len(A)}"
            raise Invalid(f"{found}. Give one for each.", param="reference")
        try:
            with warnings.catch_warnings(action="ignore"):  # the solution is judged below
                P = solve_discrete_are(A, B, self.Q, self.R)
            G = self.R + B.T @ P @ B
            K = np.linalg.solve(G, B.T @ P @ A)
            F = A - B @ K
            if np.abs(np.linalg.eigvals(F)).max() > 1 - 1e-12:
                raise np.linalg.LinAlgError
        except ValueError:
            raise self.no_solution() from None

        def response(c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """-k and -centre, which are both linear in c."""
            p = np.linalg.solve(np.eye(len(A)) - F.T, F.T @ P @ c)
            return -np.linalg.solve(G, B.T @ (P @ c + p)), np.linalg.lstsq(P, p)[0]

        self.P = P
        self.K = K
        self.u_bias, self.error_bias = response(self.c)
        self.u_per_d, self.error_per_d = response(self.E)
        r = np.eye(len(A), references)  # the identity, or no columns if there is no reference
        holding = np.linalg.lstsq(B, r - A @ r)[0]
        u_drift, error_drift = response(A @ r + B @ holding - r)
        self.u_per_r = K @ r + holding + u_drift
        self.error_per_r = error_drift - r
        moving = np.linalg.lstsq(B, r)[0]
        u_drift, self.error_per_move = response(B @ moving - r)
        self.u_per_move = moving + u_drift
        self.coast_bias = r.T @ self.c
        self.coast_per_d = r.T @ self.E
        self.coast_per_r = r.T @ (A @ r - r)
        self.ramp_per_coast = ramp_step(A, B) if references else np.zeros((0, 0))

    def output(self) -> None:
        self.u = self.u_bias
        add_matvec(self.u, self.K, self.x, -1.0)
        add_matvec(self.u, self.u_per_d, self.d)
        add_matvec(self.u, self.u_per_r, self.reference)
        for i in range(len(self.x)):
            self.error[i] = self.x[i] + self.error_bias[i]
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
        self.value = 0.5 * quadratic(self.error, self.P)

    def update(self) -> None:
        for i in range(len(self.reference)):
            self.last_change[i] = self.change(i)
            self.last_reference[i] = self.reference[i]

    def change(self, i: int) -> float:
        """How far an element of the reference went with its newest sample."""
        if self.tick == 0:
            return 0.0
        return self.reference[i] - self.last_reference[i] if self.fresh[i] else self.last_change[i]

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
        self.u[:] = 0.0
        add_matvec(self.u, self.K, self.error, -1.0)

    def follow_ramp(self) -> None:
        """Allow for the coming move. The rates in the reference count only as far as it is seen to move."""
        self.find_coast(self.reference)
        matvec(self.move, self.ramp_per_coast, self.coast)
        for i in range(len(self.reference)):
            change = self.change(i)
            self.move[i] = min(max(self.move[i], min(change, 0.0)), max(change, 0.0))
        add_matvec(self.u, self.u_per_move, self.move)
        add_matvec(self.error, self.error_per_move, self.move)

    def no_solution(self) -> Invalid:
        """The error for a Riccati equation with no solution. A Popov-Belevitch-Hautus test finds the mode at fault."""
        names = self.state or [f"x.{i}" for i in range(len(self.A))]
        poles = [pole for pole in np.linalg.eigvals(self.A) if abs(pole) > 1 - 1e-6]
        tests = [(pole, self.A, self.B, "B") for pole in poles]
        tests += [(pole, self.A.T, self.Q, "Q") for pole in poles if abs(pole) < 1 + 1e-6]
        for pole, A, reach, param in tests:
            pencil = np.hstack([A - pole * np.eye(len(A)), reach / (abs(reach).max() or 1)])
            directions, strengths, _ = np.linalg.svd(pencil)
            if strengths[-1] < 1e-7 * max(strengths[0], 1):
                mostly = names[np.abs(directions[:, -1]).argmax()]
                mode = f"the mode with eigenvalue {np.real_if_close(pole):.6g} (mostly {mostly}) does not decay"
                if param == "B":
                    return Invalid(f"{mode}, and no input reaches it. Check A and B, or add an input.", param="B")
                return Invalid(f"{mode}, and Q puts no cost on it. Give it some.", param="Q")
        return Invalid("the Riccati equation has no stabilising solution. Check the scales of B, Q and R.", param="Q")


def ramp_step(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """The matrix from a state's move with no command to its move along the states that some command holds."""
    from scipy.linalg import null_space, orth

    n = len(A)
    pushed = orth(B)
    held = orth(null_space(np.hstack([A - np.eye(n), pushed]), 1e-12)[:n], 1e-9)
    beyond_command = np.eye(n) - pushed @ pushed.T
    shares = np.linalg.lstsq(np.hstack([held, pushed]), beyond_command, 1e-9)[0]
    return held @ shares[: held.shape[1]]
