"""The discrete Riccati equation, with errors that say why it has no solution."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from ...runtime import Invalid
from ...runtime.files import scipy_linalg


def stabilising_solution(
    A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray, names: Sequence[str], cross: np.ndarray | None = None
) -> np.ndarray:
    """P for x[k+1] = A x + B u, at a cost of x'Qx + u'Ru + 2 x'Nu a tick. `cross` is N, and `names` are those of x."""
    N = np.zeros_like(B) if cross is None else cross
    _check_cross_term(Q, R, N)
    try:
        with warnings.catch_warnings(action="ignore"):  # the solution is judged below
            P = scipy_linalg("solve_discrete_are", A, B, Q, R, s=N)
        K = np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A + N.T)
        if np.abs(np.linalg.eigvals(A - B @ K)).max() > 1 - 1e-12:
            raise np.linalg.LinAlgError
    except ValueError:
        shift = np.linalg.solve(R, N.T)  # in terms of u + shift x, the cost has no cross term
        raise _no_solution(A - B @ shift, B, Q - N @ shift, names) from None
    return P


def _check_cross_term(Q: np.ndarray, R: np.ndarray, N: np.ndarray) -> None:
    if not N.any():
        return
    cost = np.block([[Q, N], [N.T, R]])
    roots = np.sqrt(cost.diagonal())
    roots[roots == 0] = 1
    scaled = cost / np.outer(roots, roots)  # so that the elements' units do not matter
    if not np.isfinite(scaled).all() or np.linalg.eigvalsh(scaled)[0] < -1e-9:
        found = "N is so large that some x and u have a negative cost: Q - N inv(R) N' must be positive semidefinite"
        raise Invalid(f"{found}. Make N smaller, or Q or R larger.", param="N")


def _no_solution(A: np.ndarray, B: np.ndarray, Q: np.ndarray, names: Sequence[str]) -> Invalid:
    """The error for an equation with no solution. A Popov-Belevitch-Hautus test finds the mode at fault."""
    poles = [pole for pole in np.linalg.eigvals(A) if abs(pole) > 1 - 1e-6]
    tests = [(pole, A, B, "B") for pole in poles]
    tests += [(pole, A.T, Q, "Q") for pole in poles if abs(pole) < 1 + 1e-6]
    for pole, dynamics, reach, param in tests:
        pencil = np.hstack([dynamics - pole * np.eye(len(A)), reach / (abs(reach).max() or 1)])
        directions, strengths, _ = np.linalg.svd(pencil)
        if strengths[-1] < 1e-7 * max(strengths[0], 1):
            mostly = names[int(np.abs(directions[:, -1]).argmax())]
            mode = f"the mode with eigenvalue {np.real_if_close(pole):.6g} (mostly {mostly}) does not decay"
            if param == "B":
                return Invalid(f"{mode}, and no input reaches it. Check A and B, or add an input.", param="B")
            return Invalid(f"{mode}, and Q puts no cost on it. Give it some.", param="Q")
    return Invalid("the Riccati equation has no stabilising solution. Check the scales of B, Q and R.", param="Q")
