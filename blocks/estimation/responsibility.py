"""eMOSAIC's responsibility predictor (Sugimoto et al. 2012, Eq. 12-17 and Appendix C), and a steadier rule."""

from __future__ import annotations

import math

import numpy as np

from ...runtime import Block, Input, Invalid, Names, Output, Param, State, Symmetric, Text
from ...runtime.linalg import quadratic
from ..common import index_in

DWELL = 600  # s


def redraw_chance(dt: float, dwell: float) -> float:
    """The probability that the plant's model is drawn anew in one tick."""
    return -math.expm1(-dt / dwell)


class Responsibility(Block):
    """Weighs M modules, each an estimator for one model of the plant, by how well each explains the measurements.

    y_i[k] = prior_i[k] likelihood_i[k], scaled to sum to 1
    markov: prior_i[k] = (1 - p) y_i[k-1] + p / M,  p = 1 - exp(-dt / dwell)
            likelihood_i = exp(log_likelihood_i)
    paper:  prior_i[k] = exp(-E_i[k-1] / 2)
            E_i[k] = e_i' W e_i + exp(-dt / continuity) E_i[k-1]
            likelihood_i = exp(-(e_i' inv(sensor_noise) e_i
                                 + d_i' inv(process_noise) d_i) / 2)

    `markov` is Bayes' rule for a plant that keeps to one model for about `dwell`.
    `paper` is Eq. 12-17 of Sugimoto et al. (2012), with the temporal continuity of Eq. C.1 and C.3, where
    W = dt / sigma^2. The paper gives no sigma. Left out, W = inv(sensor_noise),
    which is sigma^2 = sensor variance x dt for each sensor.
    If only the other rule's inputs are wired, a rule uses the other's likelihood.
    """

    innovation = Input("M", "p", default=0, doc="Each module's e: the `innovation` of its filter.")
    correction = Input("M", "n", default=0, doc="Each module's d: the `correction` of its filter.")
    log_likelihood = Input("M", default=0, doc="The `log_likelihood` of each module's filter.")
    y = Output("M", unit="1", doc="The responsibilities, which sum to 1.")
    rule = Text(default="markov", choices=("markov", "paper"), doc="Which prior and likelihood to use.")
    dwell = Param(default=DWELL, unit="s", above=0, max=1e12, doc="For `markov`: the usual time between changes.")
    continuity = Param(default=0, unit="s", min=0, doc="For `paper`: how long errors count (rho). 0 is a flat prior.")
    sigma = Param(default=None, above=0, doc="For `paper`: the sigma of Eq. C.1.")
    start = Text(default=None, doc="The module in charge at first, by name or number. Left out, all are alike.")
    sensor_noise = Symmetric("p", default=1, definite=True, doc="The covariance of e. Needed if e is used.")
    process_noise = Symmetric("n", default=1, definite=True, doc="The covariance of d. Needed if d is used.")
    modules = Names("K", doc="Set by `model:`, which takes a whole model file for its first module's covariances.")
    E = State("M", bookkeeping=True)
    last = State("M", bookkeeping=True)

    def setup(self) -> None:
        if not self.wired:
            raise Invalid("nothing is wired to it. Add `in: {log_likelihood: SOURCE}`.")
        self.markov = self.rule == "markov"
        noises = {"innovation": "sensor_noise", "correction": "process_noise"}
        errors = [port for port in noises if port in self.wired]
        self.from_errors = bool(errors) and not (self.markov and "log_likelihood" in self.wired)
        for port in errors:
            if self.from_errors and noises[port] not in self.given:
                raise Invalid(f"{port} is wired, but there is no {noises[port]} to weigh it by. Add it.")
        remembers = self.continuity > 0 and not self.markov
        if remembers and "innovation" not in self.wired:
            raise Invalid("continuity sums the innovations, which are not wired. Wire them.", param="continuity")
        self.e_weight = np.linalg.inv(self.sensor_noise)
        self.d_weight = np.linalg.inv(self.process_noise)
        W = self.e_weight if self.sigma is None else np.eye(len(self.e_weight)) * self.dt / self.sigma**2
        self.W = W * remembers
        self.decay = math.exp(-self.dt / self.continuity) if remembers else 0.0
        self.p = redraw_chance(self.dt, self.dwell)
        self.last[:] = 1 / len(self.last)
        if self.start is not None:
            self.begin_with(self.start)

    def begin_with(self, module: str) -> None:
        """Put one module in charge at first. Under either rule, the others get the prior of an idle one in `markov`."""
        first = index_in(next(iter(self.wired.values()))[0], module, "among the modules", "start")
        self.last = np.eye(len(self.last))[first]
        if not self.markov:
            self.E = -2 * math.log(self.p / len(self.last)) * (1 - self.last)

    def output(self) -> None:
        # In the log domain, less the largest, so that errors of many sigma neither underflow nor overflow.
        y = self.y
        largest = -math.inf
        total = 0.0
        for i in range(len(y)):
            y[i] = self.log_likelihood[i]
            if self.from_errors:
                y[i] = -quadratic(self.innovation[i], self.e_weight) / 2
                y[i] -= quadratic(self.correction[i], self.d_weight) / 2
            y[i] -= self.E[i] / 2
            largest = max(largest, y[i])
        for i in range(len(y)):
            prior = (1 - self.p) * self.last[i] + self.p / len(y) if self.markov else 1.0
            y[i] = prior * math.exp(y[i] - largest)
            total += y[i]
        for i in range(len(y)):
            y[i] /= total

    def update(self) -> None:
        self.last = self.y
        for i in range(len(self.E)):
            self.E[i] = quadratic(self.innovation[i], self.W) + self.decay * self.E[i]
