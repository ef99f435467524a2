"""Puts back on the unit circle a pole that noise has pushed just outside it, such as an integrator's."""

from __future__ import annotations

import numpy as np

from .model import Estimate
from .outcome import Outcome

SLOW = 0.05  # the most that such a pole may grow while the outputs change
UNSEEN = 0.01  # a growth over the whole log that does not matter, however sure it is


def with_marginal_poles(outcome: Outcome, memory: int) -> Outcome:
    """The outcome with its doubtful poles on the circle, if the data allows. The outputs change in `memory` steps."""
    if not outcome.white:  # the model lacks something, so its draws understate the doubt
        return outcome
    estimates, doubtful = [], []
    for estimate, poles, members in zip(outcome.estimates, outcome.doubtful, outcome.division.members.T, strict=True):
        bounds = [min(max(3 * pole_error(estimate, pole), UNSEEN / members.sum()), SLOW / memory) for pole in poles]
        marginal = [pole for pole, bound in zip(poles, bounds, strict=True) if abs(pole) - 1 < bound]
        for pole in marginal:
            estimate = _on_circle(estimate, pole)
        estimates.append(estimate)
        doubtful.append([pole for pole in poles if pole not in marginal])
    return outcome._replace(estimates=estimates, doubtful=doubtful)


def pole_error(estimate: Estimate, pole: complex) -> float:
    """The standard error of a pole's modulus, from the draws."""
    drawn = np.linalg.eigvals(estimate.A_draws)
    nearest = drawn[np.arange(len(drawn)), np.abs(drawn - pole).argmin(axis=1)]
    return float(np.sqrt(np.mean((np.abs(nearest) - abs(pole)) ** 2)))


def _on_circle(estimate: Estimate, pole: complex) -> Estimate:
    """A shrunk along the pole's eigenvector, which moves no other pole. The step from the mean state stays as it is."""
    poles, vectors = np.linalg.eig(estimate.A)
    vector = vectors[:, np.abs(poles - pole).argmin()]
    plane = np.column_stack([np.real(vector), np.imag(vector)])
    projector = plane @ np.linalg.pinv(plane / estimate.x_std[:, None]) / estimate.x_std
    excess = (1 - 1 / abs(pole)) * estimate.A @ projector
    return estimate._replace(A=estimate.A - excess, c=estimate.c + excess @ estimate.x_mean)
