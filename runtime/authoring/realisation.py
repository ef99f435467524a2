"""State-space matrices: from a transfer function with one input and one output, and from continuous time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..errors import Invalid
from ..files import scipy_linalg

Matrices = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

IMPROPER = "the system has more zeros than poles, so its output would depend on the future. Add poles."
# A denominator must stand this far above its rounding, which leaves the response right to about 0.1 %.
_ROUNDING_MARGIN = 500


def zero_order_hold(A: np.ndarray, B: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """The exact discrete form of x' = A x + B u, for an input held over each tick."""
    n = len(A)
    both = np.zeros((n + B.shape[1],) * 2)
    both[:n] = np.hstack([A, B])
    with np.errstate(all="ignore"):
        # A filter's coefficients can span forty decades, and the exponential of such a matrix loses every digit.
        balanced, (scale, _) = scipy_linalg("matrix_balance", both * dt, permute=False, separate=True)
        top = (scipy_linalg("expm", balanced) * np.divide.outer(scale, scale))[:n]
    if not np.isfinite(top).all():
        raise Invalid("it is so unstable that its state overflows within one tick. Check the signs and units.")
    return top[:, :n], top[:, n:]


def from_polynomials(num: np.ndarray, den: np.ndarray, continuous: bool) -> Matrices:
    """The controllable canonical form."""
    _check_polynomials(num, den, continuous)
    return _canonical(num, den)


class TunableForm(NamedTuple):
    """A system whose first `lags` states are `scale` times those of the canonical form."""

    matrices: Matrices
    lags: int = 0
    scale: float = 1.0


def tunable_form(num: np.ndarray, den: np.ndarray, continuous: bool, dt: float) -> TunableForm:
    """A form whose state at rest is the same for all coefficients with one DC gain, so they may change in a run.

    With one coefficient in num, the states are the output and its rates, or its next values in z. Otherwise they are
    those of the input, filtered by den with a DC gain of 1, and then any integrators, with their gains before them.
    """
    _check_polynomials(num, den, continuous)
    tick = dt if continuous else 1.0
    if len(num) == 1:
        A, B, C, D = _per_tick(den[:1], den, tick)
        return TunableForm((A, B * (num / den[0]), C, D * (num / den[0])))
    rest = 0 if continuous else 1  # s or z at zero frequency
    gains = []
    while abs(np.polyval(den, rest)) <= 2 * np.finfo(float).eps * np.polyval(np.abs(den), rest):
        gains.append(np.polyval(num, rest))
        num = np.polydiv(num, [1, -rest])[0]
        den = np.polydiv(den, [1, -rest])[0]
    size = np.polyval(den, rest) / den[0]
    A, B, C, D = _per_tick(num, den, tick)
    _, _, filtered, direct = _per_tick(np.ones(1), den, tick)
    count = len(gains)
    drive = np.reshape(gains, (count, 1))
    chain = rest * np.eye(count) + np.eye(count, k=-1)
    A = np.block([[A, np.zeros((len(A), count))], [drive @ filtered / size, chain]])
    B = np.vstack([B * size, drive @ direct])
    C = np.hstack([C / size, np.eye(1, count, count - 1)])
    return TunableForm((A, B, C, D), len(A) - count, size)


def _per_tick(num: np.ndarray, den: np.ndarray, tick: float) -> Matrices:
    """The canonical form with its rates per tick. Per second, a fast filter's would dwarf its output."""
    A, B, C, D = _canonical(num, den)
    scale = tick ** np.arange(len(A))[::-1]
    return A * np.divide.outer(scale, scale), B * scale[:, None], C / scale, D


def _check_polynomials(num: np.ndarray, den: np.ndarray, continuous: bool) -> None:
    """Refuse what overflows, and a denominator in z whose rounding has lost its poles."""
    if not np.isfinite(np.append(num, den) / den[0]).all():
        raise Invalid(f"den starts with {den[0]:g}, too small to divide by. Look for a stray exponent.", param="den")
    if not continuous and _loses_poles(den / den[0]):
        found = "the poles lie so close together that rounding the denominator's coefficients changes the response"
        cure = "Give the system in s, as a chain of second-order blocks, or as a `model` in state space"
        raise Invalid(f"{found}. {cure} or in SciPy's zeros and poles.", param="den")


def from_roots(zeros: np.ndarray, poles: np.ndarray, gain: float, continuous: bool) -> Matrices:
    """Zeros and poles as a chain of sections with up to two poles each. A longer polynomial loses close poles."""
    from scipy.signal import zpk2sos

    if len(zeros) > len(poles):
        raise Invalid(IMPROPER)
    try:
        sections = zpk2sos(zeros, poles, 1, pairing="minimal", analog=continuous) if len(poles) else []
    except ValueError:
        raise Invalid("expected one list of zeros and one of poles, with the conjugate of each complex one.") from None
    A = np.zeros((0, 0))
    B = np.zeros((0, 1))
    C = np.zeros((1, 0))
    D = np.ones((1, 1))
    for section in sections:
        num = np.trim_zeros(section[:3], "f")
        den = np.trim_zeros(section[3:], "f")
        # Each passes on about as much as it takes in, or a Riccati equation in these states would lose every digit.
        scale = _size_at_rest(den, continuous) / _size_at_rest(num, continuous)
        a, b, c, d = _canonical(num * scale, den)
        A = np.block([[A, np.zeros((len(A), len(a)))], [b @ C, a]])
        B = np.vstack([B, b @ D])
        C = np.hstack([d @ C, c])
        D = d @ D
        gain = gain / scale
    return A, B, gain * C, gain * D


def _canonical(num: np.ndarray, den: np.ndarray) -> Matrices:
    order = len(den) - 1
    num = np.trim_zeros(num, "f")
    num = np.pad(num, (order + 1 - len(num), 0)) / den[0]
    den = den / den[0]
    A = np.eye(order, k=-1)
    A[:1] = -den[1:]
    return A, np.eye(order, 1), np.array([num[1:] - num[0] * den[1:]]), np.array([num[:1]])


def _size_at_rest(polynomial: np.ndarray, continuous: bool) -> float:
    """A monic polynomial's size at zero frequency, without its roots there."""
    distances = np.abs(np.roots(polynomial) - (0 if continuous else 1))
    return float(distances[distances > 1e-7].prod())


def _loses_poles(den: np.ndarray) -> bool:
    """Whether a monic polynomial in z sinks into its own rounding, anywhere on the unit circle."""
    if not np.any(den % 1):  # whole numbers are not rounded
        return False
    den = np.trim_zeros(den, "b")
    poles = np.roots(den)
    rounding = np.finfo(float).eps * np.abs(den).sum()
    points = np.exp(1j * np.append(np.angle(poles), 0))
    for point, size in zip(points, np.abs(np.polyval(den, points)), strict=True):
        if size < _ROUNDING_MARGIN * rounding:
            # A pole on the circle may be intended, as for an integrator. It need then only hold for 1,000 ticks.
            nearest = 1e-3 if size < 2 * rounding else 1e-6
            if np.log(np.maximum(np.abs(poles - point), nearest)).sum() < np.log(_ROUNDING_MARGIN * rounding):
                return True
    return False
