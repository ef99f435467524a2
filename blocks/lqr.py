"""The linear-quadratic regulator: eMOSAIC's controller and value function (Sugimoto et al. 2012, Eq. 19-22)."""

from __future__ import annotations

import warnings

import numpy as np

from ..runtime import Block, Input, Invalid, Names, Output, Param, Scratch, Symmetric
from ..runtime.linalg import add_matvec, quadratic
from .checks import check_driven


class Lqr(Block):
    """The optimal controller for x[k+1] = A x + B u + c, at a cost of (x'Qx + u'Ru) / 2 a tick.

    P solves the discrete Riccati equation
    G = R + B'PB,  K = inv(G) B'PA,  F = A - BK
    p = inv(I - F') F'Pc,  k = inv(G) B'(Pc + p)
    u[k] = -K x[k] - k
    value[k] = (x - centre)' P (x - centre) / 2,  P centre = -p

    Known inputs d add E d to c, as if they were to stay as they are. With a
    set point, x and u count from it and from the command that best holds it.
    """

    x = Input("n", unit="[state]", doc="The state, or its estimate.")
    reference = Input("r", default=0, unit="[x]", doc="A set point for x.")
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
    error = Scratch("n")

    def setup(self) -> None:
        from scipy.linalg import solve_discrete_are

        check_driven(self, "d", "E")
        A, B = self.A, self.B
        references = self.wired["reference"][0].size if "reference" in self.wired else len(self.reference)
        if references not in (0, len(A)):
            raise Invalid(
                f"reference has {references} values, but x has {len(A)}. Give one for each.", param="reference"
            )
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

        self.P, self.K = P, K
        self.u_bias, self.error_bias = response(self.c)
        self.u_per_d, self.error_per_d = response(self.E)
        r = np.eye(len(A), references)
        holding = np.linalg.lstsq(B, r - A @ r)[0]
        u_drift, error_drift = response(A @ r + B @ holding - r)
        self.u_per_r, self.error_per_r = K @ r + holding + u_drift, error_drift - r

    def output(self) -> None:
        self.u = self.u_bias
        add_matvec(self.u, self.K, self.x, -1.0)
        add_matvec(self.u, self.u_per_d, self.d)
        add_matvec(self.u, self.u_per_r, self.reference)
        for i in range(len(self.x)):
            self.error[i] = self.x[i] + self.error_bias[i]
        add_matvec(self.error, self.error_per_d, self.d)
        add_matvec(self.error, self.error_per_r, self.reference)
        self.value = 0.5 * quadratic(self.error, self.P)

    def no_solution(self) -> Invalid:
        """Find the mode at fault by the Popov-Belevitch-Hautus test."""
        names = self.state or [f"x.{i}" for i in range(len(self.A))]
        poles = [pole for pole in np.linalg.eigvals(self.A) if abs(pole) > 1 - 1e-6]
        tests = [(pole, self.A, self.B, "B") for pole in poles]
        tests += [(pole, self.A.T, self.Q, "Q") for pole in poles if abs(pole) < 1 + 1e-6]
        for pole, A, reach, param in tests:
            directions, strengths, _ = np.linalg.svd(
                np.hstack([A - pole * np.eye(len(A)), reach / (abs(reach).max() or 1)])
            )
            if strengths[-1] < 1e-7 * max(strengths[0], 1):
                mostly = names[np.abs(directions[:, -1]).argmax()]
                mode = f"the mode with eigenvalue {np.real_if_close(pole):.6g} (mostly {mostly}) does not decay"
                if param == "B":
                    return Invalid(f"{mode}, and no input reaches it. Check A and B, or add an input.", param="B")
                return Invalid(f"{mode}, and Q puts no cost on it. Give it some.", param="Q")
        return Invalid("the Riccati equation has no stabilising solution. Check the scales of B, Q and R.", param="Q")
