"""Fits and judges modules whose whole state is measured."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from .candidate import Candidate
from .conditions import Division
from .hidden.pieces import pieces_of
from .hidden.predictor import Predictor, free_run
from .latency import find_latency
from .model import DRAWS, Estimate
from .noise import at_least
from .outcome import Outcome, fewest, fit_each
from .regression import invert
from .samples import Samples, state_matrix
from .validation import Fold, doubtful_poles, overall_error

ERROR_FACTOR = 1.25
# Of the modules' disagreement, added to their process noise. With none, an idle filter drifts so far that it is slow
# to take over; with all of it, the filters are hard to tell apart.
SLACK = 0.1
RICCATI_STEPS = 200


def fit_measured(
    samples: Samples,
    divisions: Iterable[tuple[Division, list[str]]],
    window: float | None,
    horizon: int,
    memory: int,
    gaps: Sequence[int] | None,
) -> Outcome:
    """The best of the divisions. Times are in steps. A delay is looked for if the data's `gaps` are given."""
    candidates, limit = fit_each(
        divisions, lambda division, names: Candidate(samples, division, names, window, horizon)
    )
    ahead = min(each.horizon for each in candidates)
    scores = [each.scores(ahead, each.window) for each in candidates]
    errors = [overall_error(score) for score in scores]
    best = fewest(errors, ERROR_FACTOR)
    chosen = candidates[best]
    slack = SLACK * chosen.disagreement()
    pairs = list(zip(chosen.steps, chosen.fits, strict=True))
    noises = [at_least(fit.Q + slack, fit.R / memory**2) for fit in chosen.fits]
    lasts = [folds[-1] for folds in chosen.folds(chosen.window)]
    return Outcome(
        division=chosen.division,
        estimates=[_estimate(chosen, i, Q) for i, Q in enumerate(noises)],
        scores=list(scores[best]),
        horizon=ahead,
        free_runs=[_free_run(samples, last, fit.Q, fit.R) for last, fit in zip(lasts, chosen.fits, strict=True)],
        doubtful=[doubtful_poles(samples, steps, fit, chosen.window) for steps, fit in pairs],
        errors={len(each.fits): error for each, error in zip(candidates, errors, strict=True)},
        limit=limit,
        delay=0 if gaps is None else find_latency(chosen, gaps, horizon),
        window=chosen.window,
        white=chosen.white,
    )


def _estimate(chosen: Candidate, module: int, Q: np.ndarray) -> Estimate:
    samples = chosen.samples
    fit = chosen.fits[module]
    A, B, c = samples.in_units(fit.W)
    covariance = invert(fit.information)
    scale = np.sqrt(np.abs(covariance.diagonal()))
    correlation = covariance / scale / scale[:, None]
    steps = np.random.default_rng(0).multivariate_normal(0 * scale, correlation, DRAWS, "ignore", method="eigh") * scale
    draws = [samples.in_units(fit.W + step.reshape(fit.W.shape)) for step in steps]
    rows = samples.rows[chosen.steps[module], samples.n : -1]
    mean = rows.mean(axis=0) * samples.scale + samples.centre
    spread = rows.std(axis=0) * samples.scale
    return Estimate(
        A=A,
        B=B,
        c=c,
        process_noise=samples.covariance_in_units(Q),
        sensor_noise=samples.covariance_in_units(fit.R),
        x_mean=mean[: samples.n],
        x_std=spread[: samples.n],
        u_std=spread[samples.n :],
        A_draws=np.array([draw[0] for draw in draws]),
        B_draws=np.array([draw[1] for draw in draws]),
    )


def _free_run(samples: Samples, fold: Fold, Q: np.ndarray, R: np.ndarray) -> tuple[np.ndarray, int]:
    """The `free_run` of a fold, from the estimates of its Kalman filter."""
    n = samples.n
    A = state_matrix(fold.W)
    P = R
    K = A
    for _ in range(RICCATI_STEPS):
        K = A @ np.linalg.solve(P + R, P).T
        P = (A - K) @ P @ (A - K).T + K @ R @ K.T + Q
    data = pieces_of(samples.rows[:, n : 2 * n], samples.rows[:, 2 * n : -1], fold.held)
    return free_run(Predictor(A, fold.W[:, n:], K).forgetting(len(data.y)), data)
