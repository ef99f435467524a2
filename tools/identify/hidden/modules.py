"""Turns the chosen structure into modules: fitted to all the data, in one basis and in the data's units."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..marginal import pole_error
from ..model import DRAWS, Estimate
from ..noise import at_least
from ..samples import Samples
from .filtering import common_basis, independent_noise, moments_of
from .pieces import Pieces
from .predictor import Predictor, predict
from .refinement import Refined, refine, spectrum_along
from .structure import Search
from .wander import without_wander

CLOSE = 0.05  # of the log-likelihood, for each unknown: a tenth of what noise alone puts between the fit and the truth
SHRINKINGS = 8
# A filter that trusts a clean log's model is slow to see a load, and makes a fragile loop (Doyle and Stein 1979).
# So it expects white noise on each driven input, whose mean over the log's `memory` has this share of its variance.
PUSH = 0.02
EXACT = 1e-8  # the share of its variance by which a past input is in doubt


def estimates(search: Search, samples: Samples, driven: np.ndarray, memory: int) -> list[Estimate]:
    """Each module. Its process noise is large enough for a Kalman filter to forget within about `memory` steps."""
    log, best = search.log, search.best
    n, p = best.order, samples.n
    data = [log.pieces(own, best.delay) for own in search.steps]
    close = CLOSE * best.fits[0].spread.shape[1]
    fits = [refine(fit.model, own, close) for fit, own in zip(best.fits, data, strict=True)]
    spectra = [spectrum_along(fit.run.e, own) for fit, own in zip(fits, data, strict=True)]
    grams = [moments_of(fit.run.x, own) for fit, own in zip(fits, data, strict=True)]
    bases = common_basis([fit.model for fit in fits], grams, max(2 * n, log.memory // 16))
    spreads = list(map(_covariance, grams))
    Qs, R = independent_noise([fit.model for fit in fits], spectra, spreads)

    scale = np.append(samples.scale[:p], np.ones(n - p))
    centre = np.append(samples.centre[:p], np.zeros(n - p))
    found = []
    for fit, own, basis, Q, gram, spread in zip(fits, data, bases, Qs, grams, spreads, strict=True):
        T = scale[:, None] * basis[:, :-1]
        offset = scale * basis[:, -1] + centre
        calm = without_wander([fit.model, *_draws(fit, own)], fit.run, own, log.memory)
        models = [each.in_basis(T, offset) for each in calm]
        A = np.array([each.A for each in models])
        B = np.array([each.B[:, :-1] for each in models]) / samples.scale[p:]
        u_std = np.sqrt(_covariance(moments_of(own.u[..., :-1], own)).diagonal()) * samples.scale[p:]
        Q = at_least(Q, R.diagonal().min() / memory**2 * spread)
        pushes = B[0] * u_std * driven
        found.append(
            Estimate(
                A=A[0],
                B=B[0],
                c=models[0].B[:, -1] - B[0] @ samples.centre[p:],
                process_noise=_symmetric(T @ Q @ T.T + PUSH * log.memory * pushes @ pushes.T),
                sensor_noise=samples.covariance_in_units(R),
                x_mean=T @ gram[-1, :-1] + offset,
                x_std=np.sqrt((T @ spread @ T.T).diagonal()),
                u_std=u_std,
                A_draws=A[1:],
                B_draws=B[1:],
            )
        )
    return found


def with_delay(estimate: Estimate, steps: int) -> Estimate:
    """The same module with its inputs of the last few steps as states, the newest first. The oldest acts."""
    n, m = estimate.B.shape
    added = m * steps
    if not added:
        return estimate
    A = np.tile(np.eye(n + added, k=-m), (1 + DRAWS, 1, 1))
    A[:, : n + m] = 0
    A[:, :n, :n] = [estimate.A, *estimate.A_draws]
    A[:, :n, -m:] = [estimate.B, *estimate.B_draws]
    B = np.eye(n + added, m, k=-n)
    x_std = np.append(estimate.x_std, np.tile(estimate.u_std, steps))
    Q = np.diag(EXACT * x_std**2)
    Q[:n, :n] = estimate.process_noise
    c = np.append(estimate.c, np.zeros(added))
    return estimate._replace(
        A=A[0], B=B, c=c, process_noise=Q, x_std=x_std, A_draws=A[1:], B_draws=np.tile(B, (DRAWS, 1, 1))
    )


def doubtful_poles(estimate: Estimate, steps: int) -> list[complex]:
    """The unstable poles that are within three standard errors of stable, or too slow to show in so many steps."""
    poles = [complex(pole) for pole in np.linalg.eigvals(estimate.A) if pole.imag >= 0]
    return [pole for pole in poles if 1e-9 < abs(pole) - 1 < max(3 * pole_error(estimate, pole), 1 / steps)]


def _draws(fit: Refined, data: Pieces) -> Sequence[Predictor]:
    """Models from the fit's covariance. That holds only nearby, so a draw that the data rejects is pulled in."""
    unknowns = fit.spread.shape[1]
    models = []
    for step in np.random.default_rng(0).standard_normal((DRAWS, unknowns)) @ fit.spread.T:
        model = fit.model
        for share in (*0.5 ** np.arange(SHRINKINGS), 0):
            model = fit.model.moved(share * step).forgetting(len(data.y))
            if predict(model, data, fit.run.covariance).loss < fit.run.loss + 2 * unknowns:
                break
        models.append(model)
    return models


def _covariance(moments: np.ndarray) -> np.ndarray:
    covariance = moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1])
    return covariance + 1e-12 * np.diag(moments.diagonal()[:-1]) + 1e-20 * np.eye(len(covariance))


def _symmetric(matrix: np.ndarray) -> np.ndarray:
    return (matrix + matrix.T) / 2
