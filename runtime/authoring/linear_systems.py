"""Linear systems of python-control and scipy.signal, converted to the entries of a model file's module."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..document import NAME
from ..errors import Invalid
from .realisation import IMPROPER, Matrices, from_polynomials, from_roots, zero_order_hold

_SEVERAL = "the system has several inputs or outputs. Give it in state-space form, to a `state_space`."


class LinearSystem:
    """A system of either library, in the forms that a block may ask for."""

    def __init__(self, system: Any) -> None:
        self._system = system
        self._from_scipy = hasattr(system, "to_zpk")
        self._continuous = system.dt is None if self._from_scipy else system.dt == 0

    def state_space(self) -> dict[str, Any]:
        """A, B, C, any D that is not zero, and the names of states and inputs. It is continuous if the system is."""
        A, B, C, D = self._matrices()
        if not np.size(A):
            raise Invalid("the system has no state. Use a `gain` block.")
        entries = {"A": A, "B": B, "C": C} | self._time_base()
        if np.any(D):
            entries["D"] = D
        for key in ("state", "input"):
            labels = getattr(self._system, f"{key}_labels", ())
            if labels and all(map(NAME.fullmatch, labels)):  # python-control's own, like x[0], say nothing
                entries[key] = list(labels)
        return entries

    def sampled(self, dt: float) -> dict[str, Any]:
        """The discrete `state_space`. A continuous system is sampled every `dt`, with a zero-order hold."""
        entries = self.state_space()
        if self._continuous:
            entries["A"], entries["B"] = zero_order_hold(entries["A"], entries["B"], dt)
        return entries | {"continuous": False}

    def transfer_function(self) -> dict[str, Any]:
        """A system with one input and one output: as polynomials only if that is how it was given."""
        if hasattr(self._system, "den"):
            return self._polynomials() | self._time_base()
        A, B, C, D = self._matrices()
        if np.shape(D) != (1, 1):
            raise Invalid(_SEVERAL)
        entries = {"A": A, "B": B, "C": C, "D": D.item()} if np.size(A) else {"num": D.item(), "den": 1}
        return entries | self._time_base()

    def _time_base(self) -> dict[str, Any]:
        dt = self._system.dt
        if dt is None and not self._from_scipy and len(self._system.poles()):
            raise Invalid("the system's dt is None, so it could be continuous or discrete. Give it dt=0, or its step.")
        if dt and dt is not True:  # True stands for any step
            return {"continuous": False, "dt": dt}
        return {"continuous": self._continuous}

    def _matrices(self) -> Matrices:
        system = self._system
        if hasattr(system, "A"):
            return system.A, system.B, system.C, system.D
        if hasattr(system, "gain"):
            return from_roots(system.zeros, system.poles, system.gain, self._continuous)
        num, den = self._polynomials().values()
        if len(np.trim_zeros(num, "f")) > len(den):
            raise Invalid(IMPROPER)
        return from_polynomials(num, den, self._continuous)

    def _polynomials(self) -> dict[str, Any]:
        system = self._system
        if not (system.outputs == 1 if self._from_scipy else system.issiso()):
            raise Invalid(_SEVERAL)
        return {"num": np.ravel(system.num), "den": np.ravel(system.den)}
