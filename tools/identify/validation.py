"""Judges a model on data that it was not fitted to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .regression import invert, refit
from .samples import Fit, Samples, hann, state_matrix, to_residual, typical_length, window_starts
from .spectrum import spectrum_of

LONGEST_HORIZON = 2000  # steps
FOLDS = 4
WORST_ERROR = 2  # a prediction that has run away says no more for having run further


class Fold(NamedTuple):
    held: np.ndarray  # the steps that are held out
    W: np.ndarray  # the model of the others


def parts(steps: np.ndarray, number: int) -> list[np.ndarray]:
    """Equal consecutive shares of the marked steps. Scattered steps would be too like their neighbours to test them."""
    part = (np.cumsum(steps) - 1) * number // steps.sum()
    return [steps & (part == i) for i in range(number)]


def natural_horizon(samples: Samples, share: float) -> int:
    """The steps in which this share of the states, their noise aside, change by a good part of their spread."""
    x = samples.rows[:, samples.n : 2 * samples.n]
    noise = np.mean(samples.rows[samples.whole, : samples.n] ** 2, axis=0)
    horizon = 4
    while horizon < min(LONGEST_HORIZON, len(x) / 100):
        starts = window_starts(samples.whole, horizon + 1, horizon)
        if len(starts) < 10:
            break
        change = np.mean((x[starts + horizon] - x[starts]) ** 2, axis=0)
        if np.mean(change - noise >= (2 - noise) / 4) >= share:  # unrelated samples differ by a variance of 2
            break
        horizon += horizon // 4
    return horizon


def longest_horizon(fold: Fold) -> int:
    """The longest horizon that fits in the held-out stretches, and that an unstable pole does not swamp."""
    growth = np.log(max(np.abs(np.linalg.eigvals(state_matrix(fold.W))).max(), 1 + 1 / LONGEST_HORIZON))
    return max(2, min(typical_length(fold.held) // 2, int(1 / growth)))


def prediction_errors(samples: Samples, fold: Fold, horizon: int) -> np.ndarray:
    """Per state, the summed square of the error `horizon` steps ahead, and under it that of predicting no change.

    The model runs on the recorded inputs. Both ends are smoothed, so that sensor noise does not hide its errors.
    """
    horizon = min(horizon, typical_length(fold.held) // 2)
    n = samples.n
    smoothing = hann(horizon // 2)
    length = horizon + len(smoothing) - 1
    # The error at the end is the sum of each step's error, carried forward by A.
    carry = np.zeros((length, n, n))
    power = np.eye(n)
    A = state_matrix(fold.W)
    for step in reversed(range(horizon)):
        carry[step : step + len(smoothing)] += smoothing[:, None, None] * power
        power = power @ A
    starts = window_starts(fold.held, length, len(smoothing))
    totals = np.zeros((2, len(starts), n))
    shares = np.convolve(smoothing, np.ones(horizon))
    for offset, carried in enumerate(carry @ to_residual(fold.W)):
        rows = samples.rows[starts + offset]
        totals[0] += rows @ carried.T
        totals[1] += rows[:, :n] * shares[offset]
    return (totals**2).sum(axis=1)


def relative(errors: np.ndarray) -> np.ndarray:
    """From `prediction_errors`, each state's mean square error as a share of its mean square change."""
    return np.fmin(errors[0] / np.maximum(errors[1], 1e-30), WORST_ERROR**2)


def overall_error(errors: np.ndarray) -> float:
    """From each module's `prediction_errors`, one root mean square error over all modules and states."""
    return float(np.sqrt(relative(errors.sum(axis=0)).mean()))


def doubtful_poles(samples: Samples, steps: np.ndarray, fit: Fit, window: float | None) -> list[complex]:
    """The unstable poles that do not show in each half of the data when the other half is held out."""
    unstable = [pole for pole in np.linalg.eigvals(state_matrix(fit.W)) if abs(pole) > 1 + 1e-9 and pole.imag >= 0]
    if not unstable:
        return []
    halves = [refit(spectrum_of(samples.rows, half), fit, window) for half in parts(steps, 2)]
    return [complex(pole) for pole in unstable if not all(_is_unstable_near(pole, half) for half in halves)]


def _is_unstable_near(pole: complex, fit: Fit) -> bool:
    """Whether the fit's nearest pole lies at least two standard errors outside the unit circle."""
    poles, right = np.linalg.eig(state_matrix(fit.W))
    i = np.abs(poles - pole).argmin()
    slope = np.zeros(fit.W.shape)  # of the pole's modulus with respect to W
    slope[:, : len(poles)] = (np.outer(np.linalg.pinv(right)[i], right[:, i]) * np.exp(-1j * np.angle(poles[i]))).real
    return abs(poles[i]) - 1 > 2 * np.sqrt(abs(slope.ravel() @ invert(fit.information) @ slope.ravel()))


def show_pole(pole: complex, dt: float) -> str:
    """A discrete pole written as a pole in s. Of a conjugate pair, one stands for both."""
    s = np.log(complex(pole) or 1e-300) / dt
    return f"{s.real:+.3g}" + (f"±{abs(s.imag):.3g}j" if s.imag else "")
