"""The Kalman filter: eMOSAIC's state estimator (Sugimoto et al. 2012, Eq. 10, 11 and Appendix A)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import (
    IDENTITY,
    Block,
    Fault,
    Flag,
    Fresh,
    Input,
    Invalid,
    Names,
    Output,
    Param,
    Scratch,
    State,
    Symmetric,
)
from ...runtime.authoring import Value
from ...runtime.linalg import add_matvec, dot, matmul, matvec, symmetric_sum, whiten
from ..common import check_driven, discretise, in_full, with_disturbance
from .square_root_filter import LOG_2_PI, SquareRootFilter
from .square_roots import cholesky, least_variance

# P - K H P keeps four digits if P is this many times the sensor noise.
WIDEST_RATIO = 1.001e12


class Kalman(Block):
    """A Kalman filter, which estimates the state of a linear model.

    e[k] = y[k] - H x[k|k-1]
    S = H P[k|k-1] H' + sensor_noise,  K = P[k|k-1] H' inv(S)
    x[k|k] = x[k|k-1] + K e[k],  P[k|k] = (I - K H) P[k|k-1]
    x[k+1|k] = A x[k|k] + B u[k] + E d[k] + c
    P[k+1|k] = A P[k|k] A' + process_noise

    It reads u only for the next tick's prediction, so a loop through u is not algebraic.
    Where `mix` feeds x_mixed and P_mixed, it predicts from those instead.
    An element of y with no new sample is left out: its innovation is 0 and it
    adds nothing to the likelihood. With none at all, the filter only predicts.
    Where rounding would swamp P, as with a very large P0, it keeps a square root of P.
    A sensor with no noise that contradicts what is already certain stops the run.

    With `drift`, it also estimates a disturbance w, such as a push or a load that the model lacks:
    x[k+1] = A x + B u + E d + c + w,  w[k+1] = w[k] + noise of covariance (2 pi drift dt)^2 process_noise
    A constant disturbance then leaves no innovation. P is then the covariance of x and w together.
    """

    y = Input("p", unit="[H]*[x]", doc="The measurement.")
    u = Input("m", default=0, unit="[input]", doc="The command that was applied. Needed if there is a B.")
    d = Input("k", default=0, unit="[known]", doc="Other known inputs, such as a pattern. Needed if there is an E.")
    x_mixed = Input("mixed", default=0, doc="Stands for x[k|k] in the prediction.")
    P_mixed = Input("mixed", "mixed", default=0, doc="Stands for P[k|k] in the prediction.")
    x = Output("n", unit="[state]", doc="x[k|k], the estimate.")
    P = Output("n", "n", doc="P[k|k], its covariance.")
    x_pred = Output("n", unit="[x]", needs=(), doc="x[k|k-1], the prediction.")
    innovation = Output("p", unit="[y]", doc="e[k], the error of the predicted measurement.")
    correction = Output("n", unit="[x]", doc="x[k|k] - x[k|k-1].")
    log_likelihood = Output(doc="The log of the density of e[k] under N(0, S).")
    disturbance = Output("n", unit="[x]", doc="w[k|k], the estimate of the disturbance. 0 without `drift`.")
    joint = Output("n", doc="All that P is the covariance of, as `mix` takes it: x, and then w if there is `drift`.")
    A = Param("n", "n", doc="The state matrix.")
    B = Param("n", "m", default=0, doc="The input matrix.")
    E = Param("n", "k", default=0, doc="The matrix of the known inputs.")
    c = Param("n", default=0, spread=True, doc="A constant term.")
    H = Param("p", "n", default=IDENTITY, doc="The measurement matrix. A model with no H gives its C.")
    continuous = Flag(default=False, doc="Whether A, B, E and c give the state's rate, with u and d held over a tick.")
    process_noise = Symmetric("n", of="x", doc="The covariance of the noise on the state, per tick.")
    sensor_noise = Symmetric("p", of="innovation", doc="The covariance of the noise on y.")
    drift = Param(default=0, unit="Hz", min=0, max=1e6, doc="About how fast the estimate follows a disturbance.")
    x0 = Param("n", default=0, spread=True, unit="[x]", doc="x[0|-1], the first prediction.")
    P0 = Symmetric("n", default=1, of="x", doc="P[0|-1], its covariance.")
    state = Names("n", doc="Names for the elements of x.")
    input = Names("m", doc="Names for the elements of u.")
    known = Names("k", doc="Names for the elements of d.")
    fresh = Fresh("y")
    x_prior = State("n", initial="x0")
    P_prior = State("n", "n", initial="P0", bookkeeping=True)
    S = Scratch("p", "p")
    V = Scratch("p", "n")
    z = Scratch("p")
    AP = Scratch("n", "n")

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        if cls is not Kalman:
            return cls
        if given.get("drift", 0) > 0:
            return SquareRootDisturbanceKalman if _needs_square_roots(given) else DisturbanceKalman
        return SquareRootKalman if _needs_square_roots(given) else Kalman

    def setup(self) -> None:
        check_driven(self, "u", "B")
        check_driven(self, "d", "E")
        if self.continuous:
            self.A, self.B, self.E, self.c = discretise(self.A, self.B, self.E, self.c, self.dt)
        self.extend_state()
        if {"x_mixed", "P_mixed"} & {*self.wired, *self.given}:
            sizes = [self.wired[port][0].size for port in ("x_mixed", "P_mixed") if port in self.wired]
            if sizes != [len(self.A), self.A.size]:
                raise Invalid(f"x_mixed and P_mixed go together, for {len(self.A)} states. Wire both from `mix`.")
        if "u" in self.wired and "B" not in self.given:
            raise Invalid("u is wired, but there is no B for it to act through. Add B.")
        doubt = np.diag(self.H @ self.P0 @ self.H.T) * self.process_noise.any()
        certain = np.flatnonzero(np.diag(self.sensor_noise) + doubt == 0)
        if len(certain):
            found = f"element {certain[0]} of y has no sensor_noise, and P0 or process_noise is 0"
            raise Invalid(f"{found}, so it has no likelihood. Give sensor_noise above 0.", param="sensor_noise")

    def extend_state(self) -> None:
        """Add to the model whatever else is estimated beside x."""

    def output(self) -> None:
        matmul(self.V, self.H, self.P_prior)
        symmetric_sum(self.S, self.sensor_noise, self.V, self.H)
        self.innovation = self.y
        add_matvec(self.innovation, self.H, self.x_prior, -1.0)
        self.weigh_innovation()
        # The gain never has to be formed: K e = V'z and K H P = V'V.
        matvec(self.joint, self.V.T, self.z)
        symmetric_sum(self.P, self.P_prior, self.V.T, self.V.T, -1.0)
        self.apply_correction()

    def apply_correction(self) -> None:
        """From the correction that `joint` holds, give the estimates."""
        n = len(self.x)
        for i in range(n):
            self.x_pred[i] = self.x_prior[i]
            self.correction[i] = self.joint[i]
        for i in range(len(self.joint)):
            self.joint[i] += self.x_prior[i]
        for i in range(n):
            self.x[i] = self.joint[i]
            self.disturbance[i] = self.joint[n + i] if len(self.joint) > n else 0.0

    def weigh_innovation(self) -> None:
        """With S = L L', turn V into inv(L) V and z into inv(L) e, and give the likelihood."""
        measured = len(self.y)
        for i in range(len(self.y)):
            if not self.fresh[i]:  # no error, unit variance and no tie to the rest
                measured -= 1
                for j in range(len(self.y)):
                    self.S[i, j] = self.S[j, i] = 0.0
                for j in range(len(self.joint)):
                    self.V[i, j] = 0.0
                self.innovation[i] = 0.0
                self.S[i, i] = 1.0
        self.z = self.innovation
        log_det = whiten(self.S, self.V, self.z)
        self.log_likelihood = -0.5 * (dot(self.z, self.z) + log_det + measured * LOG_2_PI)

    def predict_state(self) -> None:
        self.x_prior = self.c
        add_matvec(self.x_prior, self.A, self.x_mixed if len(self.x_mixed) > 0 else self.joint)
        add_matvec(self.x_prior, self.B, self.u)
        add_matvec(self.x_prior, self.E, self.d)

    def update(self) -> None:
        matmul(self.AP, self.A, self.P_mixed if len(self.x_mixed) > 0 else self.P)
        symmetric_sum(self.P_prior, self.process_noise, self.AP, self.A)
        self.predict_state()


def _needs_square_roots(given: Mapping[str, Any]) -> bool:
    """Whether S can be singular, or P can be so much larger than the noise that subtracting from it leaves nothing."""
    n = math.isqrt(np.size(given["A"]))
    H = np.ravel(given.get("H", np.eye(n)))
    P0 = given.get("P0", 1.0)
    process_noise = given["process_noise"]
    if not n or H.size % n or not H.any():
        return False
    least = least_variance(given["sensor_noise"]) / np.abs(H).max() ** 2
    rows = H.reshape(-1, n) / np.abs(H).max()  # scaled, as H H' itself may overflow
    if least == 0 and least_variance(rows @ rows.T) > 0:
        least = min(least_variance(P0), least_variance(process_noise))  # these then keep S from being singular
    return least == 0 or max(np.max(P0), np.max(process_noise)) > WIDEST_RATIO * least


class SquareRootKalman(Kalman, SquareRootFilter):
    """The variant of `kalman` that keeps a square root of P."""

    def setup(self) -> None:
        super().setup()
        self.start_roots(self.P0, self.process_noise, self.sensor_noise)

    def output(self) -> None:
        for i in range(len(self.y)):
            self.innovation[i] = self.y[i] - dot(self.H[i], self.x_prior)
        self.factorise()
        self.find_correction(self.joint)
        self.apply_correction()

    def contradicted(self) -> int:
        """The first element of y that has no noise and yet differs from the estimate, or -1."""
        for i in range(len(self.y)):
            if self.fresh[i] and self.sensor_noise[i, i] == 0:
                size = math.sqrt(dot(self.H[i], self.H[i]) * (dot(self.x, self.x) + dot(self.x_pred, self.x_pred)))
                if abs(self.y[i] - dot(self.H[i], self.joint)) > 1e-6 * size:
                    return i
        return -1

    def check(self) -> None:
        if self.contradicted() >= 0:
            raise Fault

    def explain(self) -> str:
        i = self.contradicted()
        found = f"element {i} of y is {in_full(self.y[i])} and has no noise"
        certain = f"the other sensors or the model make it {dot(self.H[i], self.joint):.9g} for certain"
        return f"{found}, but {certain}. Give sensor_noise above 0"

    def update(self) -> None:
        if len(self.x_mixed) > 0:
            cholesky(self._root, self.P_mixed)
        else:
            self.factorise()
        self.predict_state()
        self.predict_root(self.A)


class JointNames(Names):
    """The names of x and then of its disturbance, which follow from the model."""

    def implied(self, given: Mapping[str, Any]) -> Value:
        names = given.get("state") or [f"x{i}" for i in range(math.isqrt(np.size(given["A"])))]
        return Value((*names, *(f"{name}_disturbance" for name in names)))


class DisturbanceKalman(Kalman):
    """The variant of `kalman` with `drift`, whose state is [x, w]."""

    P = Output("j", "j")
    joint = Output("j")
    joint_names = JointNames("j")
    V = Scratch("p", "j")
    AP = Scratch("j", "j")

    def extend_state(self) -> None:
        n = len(self.A)
        self.A, self.H, self.process_noise = with_disturbance(self.A, self.H, self.process_noise, self.drift, self.dt)
        self.B = np.pad(self.B, ((0, n), (0, 0)))
        self.E = np.pad(self.E, ((0, n), (0, 0)))
        self.c = np.pad(self.c, (0, n))
        self.x_prior = np.pad(self.x0, (0, n))
        self.P0 = np.pad(self.P0, (0, n))  # at first w is known to be 0
        self.P_prior = self.P0.copy()


class SquareRootDisturbanceKalman(DisturbanceKalman, SquareRootKalman):
    """The variant of `kalman` with `drift` that keeps a square root of P."""


class Predictor(Kalman):
    """The forward model of the original MOSAIC controller: like `kalman`, but it takes each measurement as true.

    e[k] = y[k] - x[k|k-1]
    x[k|k] = y[k]
    x[k+1|k] = A x[k|k] + B u[k] + E d[k] + c

    The likelihood is that of e under N(0, sensor_noise), and `correction` is 0.
    It needs the whole state to be measured. An element with no new sample keeps its prediction.
    It estimates no disturbance, whatever `drift` is.
    """

    def setup(self) -> None:
        super().setup()
        if not np.array_equal(self.H, np.eye(len(self.A))):
            raise Invalid("a predictor needs the whole state, so H must be the identity. Use `kalman`.", param="H")
        if np.isnan(whiten(self.sensor_noise.copy(), self.H.copy(), np.zeros(len(self.H)))):
            raise Invalid("sensor_noise is singular, so there is no likelihood. Raise it.", param="sensor_noise")

    def output(self) -> None:
        self.x_pred = self.x_prior
        self.S = self.sensor_noise
        self.P = self.sensor_noise
        for i in range(len(self.y)):
            self.innovation[i] = self.y[i] - self.x_prior[i]
        self.weigh_innovation()
        for i in range(len(self.y)):
            self.x[i] = self.x_prior[i] + self.innovation[i]
            self.correction[i] = 0.0
            self.disturbance[i] = 0.0
        self.joint = self.x
