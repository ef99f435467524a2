"""The gains of a linear-quadratic regulator, and its answer to a constant push on the state."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..common import null_space
from .riccati import stabilising_solution

# A steady command is found in steps, each of which costs this share of R. So it becomes exact where the
# command has a clear effect, and stays small where the model gives it next to none.
STEP_COST = 0.1
STEPS = 10
# Added states hide from B which command opposes a push, so the steps must go the whole way, however dear R is.
# They then cost at most this share of the command's effect at the frequency where that is greatest.
PEAK_SHARE = 1e-4


class Regulator:
    """P and K for x[k+1] = A x + B u, at a cost of x'Qx + u'Ru + 2 x'Nu a tick. `names` are those of x."""

    def __init__(
        self, A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray, N: np.ndarray, names: Sequence[str]
    ) -> None:
        self.B = B
        self.P = stabilising_solution(A, B, Q, R, names, N)
        self.G = R + B.T @ self.P @ B
        self.K = np.linalg.solve(self.G, B.T @ self.P @ A + N.T)
        self.F = A - B @ self.K

    def response(self, push: np.ndarray, free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """-k and -centre for a constant push on the first elements of x, if the command `free` has no cost."""
        n = len(push)
        Pc = self.P[:, :n] @ (push + self.B[:n] @ free)
        p = np.linalg.solve(np.eye(len(self.F)) - self.F.T, self.F.T @ Pc)
        return free - np.linalg.solve(self.G, self.B.T @ (Pc + p)), np.linalg.lstsq(self.P, p)[0]


def peak_effect(A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray) -> float:
    """The greatest x'Qx / u'Ru of a sine in u."""
    z = 1.000001 * np.exp(1j * np.pi * np.geomspace(1e-4, 1, 100))  # just off the circle, where a pole may lie
    x = np.linalg.solve(z[:, None, None] * np.eye(len(A)) - A, B[None])
    return np.abs(np.linalg.eigvals(np.linalg.solve(R, x.conj().swapaxes(1, 2) @ Q @ x))).max()


class Rest:
    """The state of rest of least x'Qx under a constant push on x, and its command, as matrices on the push.

    The last `added` states are wherever that rest needs them, so their cost does not count.
    """

    def __init__(self, A: np.ndarray, B: np.ndarray, Q: np.ndarray, R: np.ndarray, added: int) -> None:
        n, m = B.shape
        self.added = added
        Q = np.pad(Q[: n - added, : n - added], (0, added))
        at_rest = np.hstack([np.eye(n) - A, -B])  # times [x, u], this is the push
        step_cost = min(STEP_COST, PEAK_SHARE * peak_effect(A, B, Q, R)) if added else STEP_COST
        cost = np.block([[Q, np.zeros((n, m))], [np.zeros((m, n)), step_cost * R]])
        some = np.linalg.pinv(at_rest)
        free = null_space(at_rest)
        step = some - free @ np.linalg.lstsq(free.T @ cost @ free, free.T @ cost @ some)[0]
        self.u = -np.linalg.pinv(B)
        for _ in range(STEPS):
            left = np.eye(n) + B @ self.u
            self.x = step[:n] @ left
            self.u += step[n:] @ left

    def response(self, regulator: Regulator, push: np.ndarray, held: bool) -> tuple[np.ndarray, np.ndarray]:
        """-k and -centre for a constant push on x. If it is `held`, the command that opposes it is free."""
        if not (held and self.added):
            return regulator.response(push, self.u @ push * held)
        centre = np.eye(len(regulator.P), len(push)) @ self.x @ push
        return self.u @ push + regulator.K @ centre, -centre
