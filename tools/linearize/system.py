"""A discrete linear system with named signals, about an operating point."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import matrix_balance, qr, schur

from ...runtime.document import caller_location, check_argument
from ...runtime.errors import GraphError, Invalid, Problem, Where
from ...runtime.system import optional
from .couplings import reached, strong_components

ON_CIRCLE = 1e-9  # a pole this near to the unit circle neither grows nor decays, as far as can be told


class Quantity(NamedTuple):
    """An element of the state, the input or the output, with its value at the operating point."""

    name: str
    unit: str
    value: float


class Pole(NamedTuple):
    """A pole z. With s = log(z) / dt, `frequency` is |s| in Hz and `damping` is -Re s / |s|. Both are NaN at z = 0."""

    z: complex
    frequency: float
    damping: float


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """x[k+1] = A x + B u + c, and y = C x + D u + offset. For changes about the operating point, drop c and offset.

    `drift` is how far the state moves in a step from the operating point, which is 0 at an equilibrium.
    """

    A: np.ndarray
    B: np.ndarray
    C: np.ndarray
    D: np.ndarray
    dt: float
    state: list[Quantity]
    input: list[Quantity]
    output: list[Quantity]
    drift: np.ndarray

    def __repr__(self) -> str:
        names = (f"{key}={[each.name for each in getattr(self, key)]}" for key in ("state", "input", "output"))
        return f"{type(self).__name__}(dt={self.dt:g}, {', '.join(names)})"

    @property
    def c(self) -> np.ndarray:
        return values(self.state) + self.drift - self.A @ values(self.state) - self.B @ values(self.input)

    @property
    def offset(self) -> np.ndarray:
        return values(self.output) - self.C @ values(self.state) - self.D @ values(self.input)

    @cached_property
    def poles(self) -> list[Pole]:
        """The poles, slowest to decay first."""
        # Part by part, since rounding would scatter the poles of a delay line that is in no loop over a circle.
        found = [z for part in strong_components(self.A != 0) for z in self._eigenvalues(part).tolist()]
        return [_pole(complex(z), self.dt) for z in sorted(found, key=lambda z: (-abs(z), -z.imag))]

    @property
    def stable(self) -> bool:
        return all(abs(pole.z) < 1 - ON_CIRCLE for pole in self.poles)

    def response(self, frequencies: Any) -> np.ndarray:
        """The complex gain at frequencies in Hz, indexed by frequency, output and input."""
        T, B, C = self._triangular
        shifts = np.expm1(2j * np.pi * self.dt * _hertz(frequencies))
        x = np.empty((len(T), len(self.input), len(shifts)), complex)
        rows = x.reshape(len(T), len(self.input) * len(shifts))
        with np.errstate(all="ignore"):
            gaps = shifts - T.diagonal()[:, None]
            for i in reversed(range(len(T))):
                x[i] = (B[i, :, None] + (T[i, i + 1 :] @ rows[i + 1 :]).reshape(x.shape[1:])) / gaps[i]
            return (C @ rows).reshape(len(C), *x.shape[1:]).transpose(2, 0, 1) + self.D

    def step(self, steps: int, stride: int = 1) -> np.ndarray:
        """The change of y after a unit step, at every `stride`-th sample, indexed by sample, output and input."""
        check_argument("steps", steps, int | np.integer, "a whole number of samples")
        check_argument("stride", stride, int | np.integer, "a whole number of samples")
        n, m = self.B.shape
        jump = np.linalg.matrix_power(np.block([[self.A, self.B], [np.zeros((m, n)), np.eye(m)]]), stride)[:n]
        x = np.zeros((n, m))
        found = []
        for _ in range(steps):
            found.append(self.C @ x + self.D)
            x = jump[:, :n] @ x + jump[:, n:]
        return np.array(found)

    def to_control(self) -> Any:
        """A python-control `StateSpace` of the changes about the operating point. Its names have _ for each dot."""
        control = optional("control", "to_control()", "control")
        names = {
            f"{key}s": [as_identifier(each.name) for each in getattr(self, key)] for key in ("state", "input", "output")
        }
        return control.ss(self.A, self.B, self.C, self.D, self.dt, **names)

    def picked(self, inputs: list[int], outputs: list[int]) -> System:
        """The system with only these inputs and outputs."""
        named = {"input": [self.input[i] for i in inputs], "output": [self.output[i] for i in outputs]}
        return replace(self, B=self.B[:, inputs], C=self.C[outputs], D=self.D[outputs][:, inputs], **named)

    def fed_back(self, loops: list[int]) -> System:
        """The system with these outputs subtracted from the inputs of the same numbers."""
        gain = np.diag([float(i in loops) for i in range(len(self.input))])
        through = np.linalg.inv(np.eye(len(gain)) + gain @ self.D)
        back = through @ gain @ self.C
        return replace(self, A=self.A - self.B @ back, B=self.B @ through, C=self.C - self.D @ back, D=self.D @ through)

    def relevant(self, named: int = 0) -> System:
        """The system without the states that play no part.

        Those reach no output, or else no input reaches them, they do not grow, and the first `named` outputs do not
        show them. With no outputs, they are the states that are constant or only pass values on to nothing.
        """
        if not self.state:
            return self
        acts = self.A != 0
        parts = strong_components(acts)
        if self.output:
            seen = reached(acts, np.any(self.C, axis=0))
        else:
            constant = (abs(self.A - np.eye(len(acts))) < 1e-10).all(axis=1)
            looped = acts.diagonal().copy()
            for part in parts:
                looped[part] |= len(part) > 1
            seen = reached(acts, looped) & ~constant
        driven = reached(acts.T, np.any(self.B, axis=1) | np.any(self.C[:named], axis=0)) if self.input else seen
        growing = np.zeros(len(acts), bool)
        for part in parts if (seen & ~driven).any() else ():
            growing[part] = seen[part[0]] and abs(self._eigenvalues(part)).max() > 1 + ON_CIRCLE
        kept = np.flatnonzero(seen & (driven | reached(acts.T, growing)))
        if len(kept) == len(acts):
            return self
        state = [self.state[i] for i in kept]
        A = self.A[kept][:, kept]
        return replace(self, A=A, B=self.B[kept], C=self.C[:, kept], state=state, drift=self.drift[kept])

    def in_terms_of(self, outputs: list[int]) -> System:
        """The system with some outputs as its first states, and as many of its own as it takes to complete them."""
        T = self.C[outputs]
        named = [self.output[i] for i in outputs]
        directions = T / np.maximum(np.linalg.norm(T, axis=1, keepdims=True), 1e-300)
        for row, (each, direct) in enumerate(zip(named, self.D[outputs], strict=True)):
            if (abs(direct) > 1e-9).any():
                found = f"follows {self.input[abs(direct).argmax()].name} within a tick"
            elif not self.state or np.linalg.matrix_rank(directions[: row + 1], tol=1e-7) <= row:
                found = "is constant, or follows from the signals named before it"
            else:
                continue
            raise Invalid(f"{each.name} {found}, so it cannot be a state. Leave it out.", Where("`state=`"))
        rest = sorted(qr(directions, pivoting=True)[-1][len(T) :])
        T = np.vstack([T, np.eye(len(self.A))[rest]])
        back = np.linalg.inv(T)
        state = named + [self.state[i] for i in rest]
        C = self.C @ back
        C[outputs] = np.eye(len(outputs), len(T))
        return replace(self, A=T @ self.A @ back, B=T @ self.B, C=C, state=state, drift=T @ self.drift)

    def _eigenvalues(self, part: np.ndarray) -> np.ndarray:
        block = self.A[part[:, None], part]
        return np.linalg.eigvals(block) if len(part) > 1 else block[0]

    @cached_property
    def _triangular(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Schur form of A - I, in which a frequency costs one substitution and slow poles keep their digits."""
        if not self.state:
            return self.A, self.B, self.C
        balanced, (scale, _) = matrix_balance(self.A - np.eye(len(self.A)), permute=False, separate=True)
        T, Q = schur(balanced, "complex")[:2]
        return T, Q.conj().T @ (self.B / scale[:, None]), (self.C * scale) @ Q


def values(quantities: list[Quantity]) -> np.ndarray:
    return np.array([each.value for each in quantities])


def as_identifier(name: str) -> str:
    """A signal's name as an identifier."""
    return name.replace(".", "_").replace("@", "_")


def _hertz(frequencies: Any) -> np.ndarray:
    with suppress(ValueError):  # from rows of different lengths
        found = np.atleast_1d(frequencies)
        if found.dtype.kind in "fiu" and found.ndim == 1:
            return found
    message = f"frequencies: expected a number of Hz, or a list of them, found {frequencies!r:.60}."
    raise GraphError([Problem(caller_location(), message)])


def _pole(z: complex, dt: float) -> Pole:
    if abs(z) < 1e-9:
        return Pole(0j, np.nan, np.nan)
    s = np.log(z) / dt if abs(z - 1) > ON_CIRCLE else 0j
    return Pole(z, float(abs(s) / (2 * np.pi)), float(-s.real / abs(s)) + 0.0 if s else 0.0)
