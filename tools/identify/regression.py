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
    weights = precision(spectrum, fit)
    W, information = _solve(spectrum, weights)
    if window:
        W = _solve(spectrum, spectrum.through_hann(window)[:, None, None] * np.eye(n))[0]
    return fit._replace(W=W, information=information)


def precision(spectrum: Spectrum, fit: Fit) -> np.ndarray:
    """Each band's weight: the inverse of its expected errors."""
    return np.linalg.inv(expected_errors(spectrum, fit.W, fit.Q, fit.R))


def invert(information: np.ndarray) -> np.ndarray:
    """The inverse of an information matrix: very large, and not infinite, in a direction that the data leaves open."""
    scale = np.sqrt(information.diagonal()) + 1e-150
    scales = np.outer(scale, scale)
    return np.linalg.inv(information / scales + 1e-14 * np.eye(len(scale))) / scales


def _solve(spectrum: Spectrum, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n = weights.shape[1]
    zz = spectrum.moments[:, n:, n:]
    xz = spectrum.moments[:, :n, n:]
    information = 2 * np.real(np.tensordot(weights, zz, (0, 0))).transpose(0, 3, 1, 2).reshape(xz[0].size, -1)
    target = 2 * (weights @ xz).sum(axis=0).real.ravel()
    inverse = invert(information)
    W = inverse @ target
    W += inverse @ (target - information @ W)  # wins back the digits that the inverse lost
    return W.reshape(n, -1), information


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
