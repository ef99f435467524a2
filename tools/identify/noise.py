"""Tells process noise from sensor noise, by the spectrum of a model's errors.

With x measured as x + v, the error of one step is w[k] + v[k+1] - A v[k], whatever feedback there is. Its spectrum,
Q + (z - A) R (z - A)*, is mostly R at high frequencies, and at low ones mostly Q and whatever the model gets wrong.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .samples import Fit, state_matrix, to_residual
from .spectrum import Spectrum

# Variances in units of the state's own. They are added to every spectrum, so that noiseless data has a likelihood.
LEAST_SENSOR_NOISE, LEAST_PROCESS_NOISE = 1e-8, 1e-13


def expected_errors(spectrum: Spectrum, W: np.ndarray, Q: np.ndarray, R: np.ndarray) -> np.ndarray:
    """The spectrum that the errors of the model W would have under the noises Q and R, by band."""
    A = state_matrix(W)
    lagged = spectrum.shift[:, None, None] * (R @ A.T)
    return Q + R + A @ R @ A.T - lagged - lagged.conj().mT


def observed_errors(spectrum: Spectrum, W: np.ndarray) -> np.ndarray:
    """The spectrum of the errors that the model W makes on the data, summed over each band."""
    E = to_residual(W)
    unit = np.eye(len(W))
    floor = expected_errors(spectrum, W, LEAST_PROCESS_NOISE * unit, LEAST_SENSOR_NOISE * unit)
    return E @ spectrum.moments @ E.T + spectrum.counts[:, None, None] * floor


def refine_noise(spectra: Sequence[Spectrum], fits: list[Fit]) -> list[Fit]:
    """One step up Whittle's likelihood, for a Q per module and one R. Both stay positive definite."""
    R = fits[0].R
    refined = []
    for_R = np.zeros((2, *R.shape))
    for spectrum, fit in zip(spectra, fits, strict=True):
        W = fit.W
        inverse = np.linalg.inv(expected_errors(spectrum, W, fit.Q, R))
        # The likelihood's gradient with respect to each band's spectrum is the first of these less the second.
        pulls = np.array([inverse @ observed_errors(spectrum, W) @ inverse, spectrum.counts[:, None, None] * inverse])
        for_Q = pulls.sum(axis=1).real
        A = state_matrix(W)
        lagged = A.T @ np.einsum("b,sbij->sij", spectrum.shift, pulls).real
        for_R += for_Q + A.T @ for_Q @ A - lagged - lagged.mT
        refined.append(fit._replace(Q=balance(fit.Q, *for_Q)))
    R = balance(R, for_R[0], for_R[1])
    return [fit._replace(R=R) for fit in refined]


def misfit(spectrum: Spectrum, fit: Fit) -> float:
    """How far the errors are from those expected, as chi-squared per degree of freedom: about 1 for white noise."""
    expected = spectrum.counts[:, None, None] * expected_errors(spectrum, fit.W, fit.Q, fit.R)
    excess = np.linalg.solve(expected, observed_errors(spectrum, fit.W) - expected)
    return float(np.einsum("b,bij,bji", spectrum.counts, excess, excess).real / excess.size)


def at_least(covariance: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The covariance, raised to the floor in each direction where it is below it."""
    root = np.linalg.cholesky(floor)
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    return (root @ vectors * np.maximum(values, 1)) @ (root @ vectors).T


def balance(covariance: np.ndarray, up: np.ndarray, down: np.ndarray) -> np.ndarray:
    """The X with X down X = covariance up covariance, which is the covariance itself once up equals down."""
    root = np.linalg.cholesky(covariance)
    up = root.T @ up @ root
    down = root.T @ down @ root
    half = _power(down, 0.5)
    inverse_half = _power(down, -0.5)
    X = root @ inverse_half @ _power(half @ up @ half, 0.5) @ inverse_half @ root.T
    return (X + X.T) / 2 + 1e-3 * LEAST_PROCESS_NOISE * np.eye(len(X)) + 1e-12 * np.diag(X.diagonal())


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.maximum(values, 1e-15 * values[-1]) ** exponent @ vectors.T
