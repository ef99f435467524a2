"""Makes the modules fit to run side by side: one basis for their states, and noise for their Kalman filters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..noise import LEAST_SENSOR_NOISE, balance
from ..spectrum import Spectrum
from .pieces import Pieces, flat, powers
from .predictor import Predictor
from .refinement import response
from .subspace import regress, remainder, whitener

NOISE_ROUNDS = 25
FAINT = 0.01  # of the hidden states' effect on the outputs: one with less is not worth matching
MOST_GAIN = 10  # keeps a state that the first module lacks from vanishing or swelling


def moments_of(signal: np.ndarray, data: Pieces) -> np.ndarray:
    """The mean products of a signal's columns and a last column of ones."""
    rows = flat(np.concatenate([signal * data.inside, data.inside], axis=2))
    return rows.T @ rows / data.size


def common_basis(models: Sequence[Predictor], grams: Sequence[np.ndarray], steps: int) -> list[np.ndarray]:
    """For each module, the [T offset] under which a state foretells the same outputs as in the first module.

    The outputs are compared over a few `steps`, in which the modules hardly differ. `grams` are the `moments_of` each
    module's states. In the first, the hidden ones get a mean of 0, a variance of 1 and no correlation with any other.
    """
    n, p = models[0].K.shape
    hidden = np.arange(p, n)
    given = np.append(np.arange(p), n)
    maps, courses = [], []
    for model, gram in zip(models, grams, strict=True):
        T = np.eye(n + 1)
        T[np.ix_(hidden, given)] = -regress(gram, hidden, given)
        T[hidden] = whitener(remainder(gram, hidden, given)) @ T[hidden]
        affine = np.block([[model.A, model.B[:, -1:]], [np.eye(n + 1)[n]]])  # under the mean input
        maps.append(T)
        courses.append(flat(powers(affine, steps)[:, :p]) @ np.linalg.inv(T))
    seen = courses[0][:, hidden]
    information = seen.T @ seen
    information += (FAINT**2 * np.trace(information) + 1e-30) * np.eye(n - p)
    for T, course in zip(maps[1:], courses[1:], strict=True):
        match = np.linalg.solve(information, seen.T @ (course - courses[0] * np.isin(np.arange(n + 1), given)))
        left, gains, right = np.linalg.svd(match[:, hidden])
        match[:, hidden] = left * np.clip(gains, 1 / MOST_GAIN, MOST_GAIN) @ right
        T[hidden] = match @ T
    return [T[:n] for T in maps]


def independent_noise(
    models: Sequence[Predictor], spectra: Sequence[Spectrum], covariances: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each module's process noise, and one sensor noise, that best explain the spectra of their prediction errors.

    `covariances` are those of the modules' states. The method is that of `noise.refine_noise`.
    """
    p = models[0].K.shape[1]
    errors = [
        np.real(each.moments.sum(axis=0)) / each.counts.sum() + LEAST_SENSOR_NOISE * np.eye(p) for each in spectra
    ]
    R = np.mean(errors, axis=0)
    Qs = [
        model.K @ error @ model.K.T + 1e-4 * error.diagonal().min() * covariance
        for model, error, covariance in zip(models, errors, covariances, strict=True)
    ]
    responses = [response(model, spectrum) for model, spectrum in zip(models, spectra, strict=True)]
    for _ in range(NOISE_ROUNDS):
        for_R = np.zeros((2, p, p))
        for i, (model, spectrum, T) in enumerate(zip(models, spectra, responses, strict=True)):
            S = np.eye(p) - T @ model.K  # how the errors answer sensor noise, as T does process noise
            counts = spectrum.counts[:, None, None]
            inverse = np.linalg.inv(T @ Qs[i] @ T.conj().mT + S @ R @ S.conj().mT)
            observed = spectrum.moments + counts * LEAST_SENSOR_NOISE * np.eye(p)
            pulls = np.array([inverse @ observed @ inverse, counts * inverse])
            Qs[i] = balance(Qs[i], *np.real(flat(T).conj().T @ (pulls @ T).reshape(2, -1, T.shape[2])))
            for_R += np.real(flat(S).conj().T @ (pulls @ S).reshape(2, -1, p))
        R = balance(R, for_R[0], for_R[1])
    return Qs, R
