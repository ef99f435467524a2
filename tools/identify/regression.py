"""Least squares (Sugimoto et al. 2012, Eq. 8), with each frequency weighted by the inverse of the noise in it.

That weighting is the filter that turns a model's errors into its Kalman filter's innovations. Those are uncorrelated
with everything before them, so neither sensor noise nor feedback biases the result. The weights depend on the model,
so the two are refined in turn.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .noise import LEAST_SENSOR_NOISE, expected_errors, refine_noise
from .samples import Fit
from .spectrum import Spectrum

MOST_ROUNDS = 150


def fit_modules(spectra: Sequence[Spectrum], n: int, window: float | None) -> list[Fit]:
    """Fit each module and its noise. `window`, in samples, puts a Hann window in place of the weighting by noise."""
    fits = [_first_guess(spectrum, n) for spectrum in spectra]
    for _ in range(MOST_ROUNDS):
        before = fits
        for _ in range(2):
            fits = refine_noise(spectra, fits)
        fits = [refit(spectrum, fit, window) for spectrum, fit in zip(spectra, fits, strict=True)]
        if max(map(_movement, spectra, before, fits)) < 0.01:
            break
    return fits


def refit(spectrum: Spectrum, fit: Fit, window: float | None = None) -> Fit:
    """Solve for W, with the noise as it stands."""
    n = len(fit.W)
    equations = _normal_equations(spectrum, precision(spectrum, fit))
    information, _ = equations
    if window:
        equations = _normal_equations(spectrum, spectrum.through_hann(window)[:, None, None] * np.eye(n))
    return fit._replace(W=_solve(*equations, fit.W), information=information)


def precision(spectrum: Spectrum, fit: Fit) -> np.ndarray:
    """Each band's weight: the inverse of its expected errors."""
    return np.linalg.inv(expected_errors(spectrum, fit.W, fit.Q, fit.R))


def invert(information: np.ndarray) -> np.ndarray:
    """The inverse of an information matrix: very large, and not infinite, in a direction that the data leaves open."""
    scaled, scale = _regularised(information)
    return np.linalg.inv(scaled) / np.outer(scale, scale)


def _regularised(information: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix scaled to a diagonal of just over 1, and the scale of each row and column."""
    scale = np.sqrt(information.diagonal()) + 1e-150
    scaled = information / scale / scale[:, None]
    scaled[np.diag_indices_from(scaled)] += 1e-14
    return scaled, scale


def _normal_equations(spectrum: Spectrum, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The information matrix of W's elements, and what it gives when multiplied by the best W."""
    n = weights.shape[1]
    zz = spectrum.moments[:, n:, n:]
    xz = spectrum.moments[:, :n, n:]
    left = np.vstack([np.real(weights), -np.imag(weights)])
    right = 2 * np.vstack([np.real(zz), np.imag(zz)])
    real_part = np.tensordot(left, right, (0, 0))  # of the complex product, at half its cost
    return real_part.transpose(0, 3, 1, 2).reshape(xz[0].size, -1), 2 * (weights @ xz).sum(axis=0).real.ravel()


def _solve(information: np.ndarray, target: np.ndarray, near: np.ndarray) -> np.ndarray:
    """The best W, as a step from one `near` it. So each round wins back the digits that the last one lost."""
    scaled, scale = _regularised(information)
    step = np.linalg.solve(scaled, (target - information @ near.ravel()) / scale) / scale
    return near + step.reshape(near.shape)


def _first_guess(spectrum: Spectrum, n: int) -> Fit:
    """Assume that each step's change is half sensor noise, and that the filter should span some 30 samples."""
    changes = np.real(spectrum.moments.sum(axis=0)).diagonal()[:n] / spectrum.counts.sum()
    R = np.diag(changes / 4 + LEAST_SENSOR_NOISE)
    return refit(spectrum, Fit(np.zeros((n, spectrum.moments.shape[1] - n)), R / 30**2, R, np.empty(0)))


def _movement(spectrum: Spectrum, before: Fit, after: Fit) -> float:
    """The squared distance between two fits, in standard errors."""
    step = (after.W - before.W).ravel()
    old, new = (expected_errors(spectrum, after.W, fit.Q, fit.R) for fit in (before, after))
    change = np.linalg.solve(new, new - old)
    return float(step @ after.information @ step + np.einsum("b,bij,bji", spectrum.counts, change, change).real)
