"""What joins eMOSAIC's modules: their responsibilities, and the blend of their outputs (Sugimoto et al. 2012)."""

from __future__ import annotations

import math

import numpy as np

from ..runtime import Block, Input, Invalid, Output, Param, State, Symmetric
from ..runtime.linalg import matvec, quadratic


class Responsibility(Block):
    """Weighs modules by how well each explains the measurements (Eq. 12-17, Appendix C).

    log y_i[k] = log_likelihood_i - (e_i' inv(sensor_noise) e_i + d_i' inv(process_noise) d_i) / 2
                 - E_i[k-1] / 2 + whatever makes them sum to 1
    E_i[k] = e_i' W e_i + exp(-dt / continuity) E_i[k-1]

    e is the innovation (Eq. 14) and d the correction (Eq. 16); a term whose input is not wired is left out.
    E is the prior of temporal continuity (Eq. C.1, C.3), with W = dt / sigma^2. The paper gives no sigma. Left out,
    W = inv(sensor_noise), which is sigma^2 = sensor variance x dt for each sensor.
    """

    innovation = Input("M", "p", default=0, doc="Each module's e.")
    correction = Input("M", "n", default=0, doc="Each module's d.")
    log_likelihood = Input("M", default=0, doc="Each module's own log-likelihood, in place of e and d or beside them.")
    y = Output("M", unit="1", doc="The responsibilities, which sum to 1.")
    sensor_noise = Symmetric("p", default=1, definite=True, doc="The covariance of e. Needed with `innovation`.")
    process_noise = Symmetric("n", default=1, definite=True, doc="The covariance of d. Needed with `correction`.")
    continuity = Param(default=0, unit="s", min=0, doc="The paper's rho: how long errors count. 0 is a flat prior.")
    sigma = Param(default=None, above=0, doc="The sigma of Eq. C.1.")
    E = State("M", bookkeeping=True)

    def setup(self) -> None:
        if not self.wired:
            raise Invalid("nothing is wired to it. Add `in: {innovation: SOURCE}` or `in: {log_likelihood: SOURCE}`.")
        for port, noise in (("innovation", "sensor_noise"), ("correction", "process_noise")):
            if port in self.wired and noise not in self.given:
                raise Invalid(f"{port} is wired, but there is no {noise} to weigh it by. Add it.")
        if self.continuity and "innovation" not in self.wired:
            raise Invalid("continuity sums the innovations, which are not wired. Wire them.", param="continuity")
        self.e_weight, self.d_weight = np.linalg.inv(self.sensor_noise), np.linalg.inv(self.process_noise)
        W = self.e_weight if self.sigma is None else np.eye(len(self.e_weight)) * self.dt / self.sigma**2
        self.W = W * (self.continuity > 0)
        self.decay = math.exp(-self.dt / self.continuity) if self.continuity else 0.0

    def output(self) -> None:
        # In the log domain, less the largest, so that errors of many sigma neither underflow nor overflow.
        w, largest, total = self.y, -math.inf, 0.0
        for i in range(len(w)):
            errors = quadratic(self.innovation[i], self.e_weight) + quadratic(self.correction[i], self.d_weight)
            w[i] = self.log_likelihood[i] - 0.5 * (errors + self.E[i])
            largest = max(largest, w[i])
        for i in range(len(w)):
            w[i] = math.exp(w[i] - largest)
            total += w[i]
        for i in range(len(w)):
            w[i] /= total

    def update(self) -> None:
        for i in range(len(self.E)):
            self.E[i] = quadratic(self.innovation[i], self.W) + self.decay * self.E[i]


class Blend(Block):
    """The weighted sum of the modules' estimates (Eq. 18) or commands (Eq. 23), and the covariance of that mixture.

    y[k] = sum_i weights_i x_i
    P[k] = sum_i weights_i (covariance_i + (x_i - y)(x_i - y)')
    """

    weights = Input("M", doc="The responsibilities.")
    x = Input("M", "n", doc="A row from each module.")
    covariance = Input("M", "c", "c", default=0, doc="Each module's P.")
    y = Output("n", unit="[x]", needs=("weights", "x"), doc="The blend.")
    P = Output("c", "c", doc="Its covariance. Empty unless `covariance` is wired.")

    def setup(self) -> None:
        if "covariance" in self.wired:
            x, P = (self.wired[port][0] for port in ("x", "covariance"))
            modules = self.wired["weights"][0].size
            if P.size * modules != x.size**2:
                raise Invalid(f"x has {x.size // modules} values per module, but covariance is not that square.")

    def output(self) -> None:
        matvec(self.y, self.x.T, self.weights)
        for a in range(len(self.P)):
            for b in range(len(self.P)):
                self.P[a, b] = 0.0
                for i in range(len(self.weights)):
                    spread = (self.x[i, a] - self.y[a]) * (self.x[i, b] - self.y[b])
                    self.P[a, b] += self.weights[i] * (self.covariance[i, a, b] + spread)
