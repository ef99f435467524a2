"""Linear systems of python-control and scipy.signal as a block's `model`. Neither is imported to tell one."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from ..errors import Invalid
from .node import NAME
from .realisation import Matrices, from_polynomials, from_roots

_SEVERAL = "the system has several inputs or outputs. Give it in state-space form, to a `state_space`."


def zero_order_hold(A: np.ndarray, B: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """The exact discrete form of x' = A x + B u, for an input held over each tick."""
    from scipy.linalg import expm, matrix_balance

    n = len(A)
    both = np.zeros((n + B.shape[1],) * 2)
    both[:n] = np.hstack([A, B])
    with np.errstate(all="ignore"):
        # A filter's coefficients can span forty decades, and the exponential of such a matrix loses every digit.
        balanced, (scale, _) = matrix_balance(both * dt, permute=False, separate=True)
        top = (np.asarray(expm(balanced)) * np.divide.outer(scale, scale))[:n]
    if not np.isfinite(top).all():
        raise Invalid("it is so unstable that its state overflows within one tick. Check the signs and units.")
    return top[:, :n], top[:, n:]


def is_system(value: object) -> bool:
    return hasattr(value, "dt") and hasattr(value, "to_ss")


def system_entries(system: Any, settings: Collection[str], dt: float) -> dict[str, Any]:
    """The system as a module of a model file, in the form that a block with these parameters takes."""
    from_scipy = hasattr(system, "to_zpk")
    continuous = system.dt is None if from_scipy else system.dt == 0
    entries = _single(system, continuous) if "den" in settings else _matrices(system, continuous)
    if system.dt is None and not from_scipy and len(system.poles()):
        raise Invalid("the system's dt is None, so it could be continuous or discrete. Give it dt=0, or its step.")
    if system.dt and system.dt is not True:
        entries["dt"] = system.dt
    if "continuous" in settings:
        entries["continuous"] = continuous
    elif continuous:
        entries["A"], entries["B"] = zero_order_hold(entries["A"], entries["B"], dt)
    if "H" in settings:
        if "D" in entries:
            raise Invalid("the system's D is not zero, but the block measures y = H x. Take D u off y, and zero D.")
        entries["H"] = entries["C"]
    return entries


def _realised(system: Any, continuous: bool) -> Matrices:
    if hasattr(system, "A"):
        return system.A, system.B, system.C, system.D
    if hasattr(system, "gain"):
        return from_roots(system.zeros, system.poles, system.gain, continuous)
    num, den = _polynomials(system).values()
    if len(np.trim_zeros(num, "f")) > len(den):
        raise Invalid("the system has more zeros than poles, so its output would depend on the future. Add poles.")
    return from_polynomials(num, den, continuous)


def _matrices(system: Any, continuous: bool) -> dict[str, Any]:
    A, B, C, D = _realised(system, continuous)
    if not np.size(A):
        raise Invalid("the system has no state. Use a `gain` block.")
    entries: dict[str, Any] = {"A": A, "B": B, "C": C} | ({"D": D} if np.any(D) else {})
    for key in ("state", "input"):
        labels = getattr(system, f"{key}_labels", ())
        if labels and all(map(NAME.fullmatch, labels)):  # python-control's own, like x[0], say nothing
            entries[key] = list(labels)
    return entries


def _single(system: Any, continuous: bool) -> dict[str, Any]:
    """A system with one input and one output: as polynomials only if that is how it was given."""
    if hasattr(system, "den"):
        return _polynomials(system)
    A, B, C, D = _realised(system, continuous)
    if np.shape(D) != (1, 1):
        raise Invalid(_SEVERAL)
    return {"A": A, "B": B, "C": C, "D": D.item()} if np.size(A) else {"num": D.item(), "den": 1}


def _polynomials(system: Any) -> dict[str, Any]:
    if not (system.issiso() if hasattr(system, "issiso") else system.outputs == 1):
        raise Invalid(_SEVERAL)
    return {"num": np.ravel(system.num), "den": np.ravel(system.den)}
