"""Mixtures of eMOSAIC's modules: of their outputs (Sugimoto et al. 2012), and of their filters' states."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Flag, Input, Invalid, Names, Output, Param, Scratch, State
from ...runtime.linalg import matvec
from .responsibility import DWELL, redraw_chance

# Changes of module are remembered for about this long, and each weakens a jump by exp(-CAUTION).
UNREST_TIME = 0.5  # s
CAUTION = 4.0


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

    Filters with `drift` give their `joint` as x. With `jump`, a change of plant need not be to a module exactly:
    the covariance of filter j's disturbance gains (1 - share_jj) jump^2 exp(-4 unrest) times that of the models' c.
    So the filter that takes over finds a load between or beyond the modules at once. `unrest` counts the changes
    of module in about the last 0.5 s. Frequent ones mean that no model fits, and then haste would do harm.
    The start counts as one, lest a robot that is still settling jump to the wrong module and stay there.
    """

    weights = Input("M", doc="Each filter's weight, as from `responsibility`.")
    x = Input("M", "n", doc="Each filter's estimate.")
    P = Input("M", "n", "n", doc="Each filter's covariance.")
    x_mixed = Output("M", "n", unit="[x]", doc="A row for each filter.")
    P_mixed = Output("M", "n", "n", doc="A matrix for each filter.")
    dwell = Param(default=DWELL, unit="s", above=0, max=1e12, doc="The usual time between changes of model.")
    enabled = Flag(default=True, doc="If false, each filter gets its own state back.")
    c = Param("K", "s", default=None, doc="Each model's constant term.")
    jump = Param(default=0, min=0, max=1e6, doc="How far a new load may be from a module, in the spread of c.")
    continuous = Flag(default=False, doc="Whether c is part of the state's rate.")
    modules = Names("K", doc="Set by `model:`, which takes a whole model file for its c.")
    unrest = State(initial=1, bookkeeping=True)
    last = State("M", bookkeeping=True)
    mean = Scratch("n")
    covariance = Scratch("n", "n")

    def setup(self) -> None:
        self.p = redraw_chance(self.dt, self.dwell)
        self.decay = math.exp(-self.dt / UNREST_TIME)
        n = self.wired["x"][0].size // self.wired["weights"][0].size
        self.jump_covariance = np.zeros((n, n))
        if self.c is not None and n == 2 * self.c.shape[1]:
            gaps = self.jump * (self.c - self.c.mean(axis=0)) * (self.dt if self.continuous else 1)
            self.jump_covariance[n // 2 :, n // 2 :] = gaps.T @ gaps / len(gaps)

    def output(self) -> None:
        self.x_mixed = self.x
        self.P_mixed = self.P
        if not self.enabled:
            return
        # Each row is a mixture of two, its own filter and the blend of all, so the work is linear in M.
        mixture(self.mean, self.covariance, self.weights, self.x, self.P)
        haste = math.exp(-CAUTION * self.unrest)
        for j in range(len(self.weights)):
            share = 1 / (1 + (1 - self.p) * self.weights[j] * len(self.weights) / self.p)
            for a in range(len(self.mean)):
                gap = self.mean[a] - self.x[j, a]
                self.x_mixed[j, a] += share * gap
                for b in range(len(self.mean)):
                    spread = (1 - share) * (gap * (self.mean[b] - self.x[j, b]))
                    spread += haste * (1 - self.weights[j]) * self.jump_covariance[a, b]
                    self.P_mixed[j, a, b] += share * (self.covariance[a, b] - self.P[j, a, b] + spread)

    def update(self) -> None:
        self.unrest *= self.decay
        if self.tick > 0:
            for i in range(len(self.weights)):
                self.unrest += abs(self.weights[i] - self.last[i]) / 2
        self.last = self.weights


def mixture(mean: np.ndarray, covariance: np.ndarray, weights: np.ndarray, x: np.ndarray, P: np.ndarray) -> None:
    """The mean and covariance of a mixture of Gaussians. An empty `covariance` is skipped."""
    matvec(mean, x.T, weights)
    for a in range(len(covariance)):
        for b in range(a + 1):
            total = 0.0
            for i in range(len(weights)):
                total += weights[i] * (P[i, a, b] + (x[i, a] - mean[a]) * (x[i, b] - mean[b]))
            covariance[a, b] = covariance[b, a] = total
