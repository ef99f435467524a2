"""Mixtures of eMOSAIC's modules: of their outputs (Sugimoto et al. 2012), and of their filters' states."""

from __future__ import annotations

import numpy as np

from ...runtime import Block, Flag, Input, Invalid, Output, Param, Scratch
from ...runtime.linalg import matvec
from .responsibility import DWELL, redraw_chance


class Blend(Block):
    """The weighted sum of several modules' estimates or commands, and the covariance of that mixture.

    y[k] = sum_i weights_i x_i
    P[k] = sum_i weights_i (covariance_i + (x_i - y)(x_i - y)')

    A module is the estimator and controller for one model. This is Eq. 18 and 23 of Sugimoto et al. (2012).
    """

    weights = Input("M", doc="Each module's weight, as from `responsibility`.")
    x = Input("M", "n", doc="A row from each module.")
    covariance = Input("M", "c", "c", default=0, doc="Each module's P.")
    y = Output("n", unit="[x]", needs=("weights", "x"), doc="The blend.")
    P = Output("c", "c", doc="Its covariance. Empty unless `covariance` is wired.")

    def setup(self) -> None:
        if "covariance" in self.wired:
            x = self.wired["x"][0]
            modules = self.wired["weights"][0].size
            if self.wired["covariance"][0].size * modules != x.size**2:
                raise Invalid(f"x has {x.size // modules} values per module, but covariance is not that square.")

    def output(self) -> None:
        mixture(self.y, self.P, self.weights, self.x, self.covariance)


class Mix(Block):
    """Makes a bank of filters an interacting multiple model (IMM) filter, by mixing their states before they predict.

    share_ji = ((1 - p) [i = j] + p / M) weights_i, scaled to sum to 1 over i
    x_mixed_j[k] = sum_i share_ji x_i
    P_mixed_j[k] = sum_i share_ji (P_i + (x_i - x_mixed_j)(x_i - x_mixed_j)')

    p = 1 - exp(-dt / dwell), as in `responsibility`. Hand the rows back to the filters with `split`.
    """

    weights = Input("M", doc="Each filter's weight, as from `responsibility`.")
    x = Input("M", "n", doc="Each filter's estimate.")
    P = Input("M", "n", "n", doc="Each filter's covariance.")
    x_mixed = Output("M", "n", unit="[x]", doc="A row for each filter.")
    P_mixed = Output("M", "n", "n", doc="A matrix for each filter.")
    dwell = Param(default=DWELL, unit="s", above=0, max=1e12, doc="The usual time between changes of model.")
    enabled = Flag(default=True, doc="If false, each filter gets its own state back.")
    mean = Scratch("n")
    covariance = Scratch("n", "n")

    def setup(self) -> None:
        self.p = redraw_chance(self.dt, self.dwell)

    def output(self) -> None:
        self.x_mixed = self.x
        self.P_mixed = self.P
        if not self.enabled:
            return
        # Each row is a mixture of two, its own filter and the blend of all, so the work is linear in M.
        mixture(self.mean, self.covariance, self.weights, self.x, self.P)
        for j in range(len(self.weights)):
            share = 1 / (1 + (1 - self.p) * self.weights[j] * len(self.weights) / self.p)
            for a in range(len(self.mean)):
                gap = self.mean[a] - self.x[j, a]
                self.x_mixed[j, a] += share * gap
                for b in range(len(self.mean)):
                    spread = (1 - share) * (gap * (self.mean[b] - self.x[j, b]))
                    self.P_mixed[j, a, b] += share * (self.covariance[a, b] - self.P[j, a, b] + spread)


def mixture(mean: np.ndarray, covariance: np.ndarray, weights: np.ndarray, x: np.ndarray, P: np.ndarray) -> None:
    """The mean and covariance of a mixture of Gaussians. An empty `covariance` is skipped."""
    matvec(mean, x.T, weights)
    for a in range(len(covariance)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * (P[i, a, b] + (x[i, a] - mean[a]) * (x[i, b] - mean[b]))
            covariance[a, b] = covariance[b, a] = total
