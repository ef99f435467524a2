"""Makes the modules fit to run side by side: one basis for their states, and noise for their Kalman filters."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..noise import LEAST_SENSOR_NOISE, balance
from ..spectrum import Spectrum
from .pieces import Pieces, flat
from .predictor import Predictor
from .refinement import response
from .subspace import regress, remainder, whitener

NOISE_ROUNDS = 25


def moments_of(signal: np.ndarray, data: Pieces) -> np.ndarray:
    """The mean products of a signal's columns and a last column of ones."""
    rows = flat(np.concatenate([signal * data.inside, data.inside], axis=2))
    return rows.T @ rows / data.size


def common_basis(gram: np.ndarray, n: int, p: int) -> list[np.ndarray]:
    """For each module, the [T offset] under which its hidden states best agree with the first module's.

    `gram` holds the `moments_of` all modules' estimates of the same log. Over that log, the hidden states come out
    with a mean of 0 and a variance of 1, and uncorrelated with each other and with the measured ones.
    """
    one = len(gram) - 1
    maps = []
    for own in np.arange(one).reshape(-1, n):
        given = np.append(own[:p], one)
        hidden = np.eye(len(gram))[own[p:]]
        hidden[:, given] = -regress(gram, own[p:], given)
        hidden = whitener(remainder(gram, own[p:], given)) @ hidden
        if maps:
            left, _, right = np.linalg.svd(maps[0][0] @ gram @ hidden.T)
            hidden = left @ right @ hidden  # the rotation of Procrustes
        maps.append((hidden, np.vstack([np.eye(p, n + 1), hidden[:, np.append(own, one)]])))
    return [T for _, T in maps]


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
            Qs[i] = balance(Qs[i], *(flat(T).conj().T @ (pulls @ T).reshape(2, -1, T.shape[2])).real)
            for_R += (flat(S).conj().T @ (pulls @ S).reshape(2, -1, p)).real
        R = balance(R, for_R[0], for_R[1])
    return Qs, R
