"""The `ekf` block: an extended Kalman filter whose model is written in formulas."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...runtime import Fault, Fresh, Input, Invalid, Output, Scratch, Symmetric
from ...runtime.authoring import OneFormula, Results, Routine
from ...runtime.formula import Expression, FormulaList, Namespace, Operand, ProgramBuilder, jacobian
from ...runtime.linalg import dot
from ...runtime.signal import Signal, is_reordered, show_shape
from ..estimation import SquareRootFilter, exponential
from .ode import StateEquations, first_values, state_vector
from .periods import periods_of, short_way

MOST_ELEMENTS = 100  # of x, and of y


class Ekf(StateEquations, SquareRootFilter):
    """An extended Kalman filter, whose model is written as an `ode` is.

    e[k] = y[k] - measure(x[k|k-1]),  H = the Jacobian of measure there
    S = H P[k|k-1] H' + sensor_noise,  K = P[k|k-1] H' inv(S)
    x[k|k] = x[k|k-1] + K e[k],  P[k|k] = (I - K H) P[k|k-1]
    x[k+1|k] = where x' = d(x, inputs, t) leads from x[k|k] in a tick,  x[0|-1] = state
    P[k+1|k] = F P[k|k] F' + process_noise,  F = exp(J dt),  J = the Jacobian of d at x[k|k]

    docs/formulas.md describes the language. The Jacobians are exact, and found from the formulas.
    An input that only d reads serves the next tick's prediction, so a loop through it is not algebraic.
    An element of y with no new sample is left out: its innovation is 0 and it
    adds nothing to the likelihood. With none at all, the filter only predicts.
    Where measure is a `wrap`, an `atan2` or a `mod`, e takes the short way round.
    Each vector state is an output too, with its part of x.
    It keeps a square root of P, so P0 may be very large and process_noise may be 0.
    """

    is_sampled = True  # a digital filter, in a rig too
    _lets_are_outputs = False

    y = Input("p", doc="The measurement.")
    x = Output("n", needs=["y"], doc="x[k|k], the estimate: the states end to end.")
    P = Output("n", "n", needs=["y"], doc="P[k|k], its covariance.")
    x_pred = Output("n", needs=(), doc="x[k|k-1], the prediction.")
    innovation = Output("p", needs=["y"], doc="e[k], the error of the predicted measurement.")
    correction = Output("n", needs=["y"], doc="x[k|k] - x[k|k-1].")
    log_likelihood = Output(needs=["y"], doc="The log of the density of e[k] under N(0, S).")
    measure = OneFormula(doc="What y would be with no noise: a formula, or a list or mapping of them.")
    process_noise = Symmetric("n", of="x", doc="The covariance of the noise on the state, per tick.")
    sensor_noise = Symmetric("p", definite=True, of="innovation", doc="The covariance of the noise on y.")
    P0 = Symmetric("n", default=1, of="x", doc="P[0|-1], the covariance of the first values under `state`.")
    fresh = Fresh("y")
    H = Scratch()
    _error = Scratch()
    _J = Scratch()
    _F = Scratch()
    _spare = Scratch()
    _write_outputs = Routine("_numbers", "t", "x")
    _write_H = Routine("_numbers", "t", "x_now", "y", "H", "_error")
    _write_J = Routine("_numbers", "t", "x_now", "_J")

    def output(self) -> None:
        self.compare()
        self.x_pred = self.x_now
        self.innovation = self._error
        self.factorise()
        self.correct()
        self._write_outputs()

    def compare(self) -> int:
        """Fill H and `_error`, with zeros where they are not finite. Returns such an element that is fresh, or -1."""
        self._write_H()
        undefined = -1
        for i in range(len(self._error)):
            if not math.isfinite(self._error[i] + dot(self.H[i], self.H[i])):
                if self.fresh[i]:
                    undefined = i
                self._error[i] = 0.0
                for j in range(len(self.x_now)):
                    self.H[i, j] = 0.0
        return undefined

    def check(self) -> None:
        suspect = False  # `compare` has left an innovation of exactly 0 wherever it is undefined
        for i in range(len(self.innovation)):
            suspect |= self.fresh[i] != 0 and self.innovation[i] == 0
        if suspect and self.compare() >= 0:
            raise Fault

    def explain(self) -> str:
        if self.compare() < 0:
            return super().explain()
        found = f"element {self.compare()} of measure, or its slope, is not finite at the predicted state"
        return f"{found}. Start `state` away from such a point as atan2(0, 0), or guard the formula with a choice"

    def update(self) -> None:
        self.compare()
        self.factorise()
        self.x_now = self.x
        self._write_J()
        exponential(self._F, self._J, self.dt, self._spare)
        self.predict_root(self._F)
        self.integrate()

    def setup(self) -> None:
        super().setup()
        n = len(self.x_now)
        self.H = np.zeros((len(self.sensor_noise), n))
        self._error = np.zeros(len(self.sensor_noise))
        self._J = self._F = self._spare = np.zeros((n, n))
        self.start_roots(self._for_each_state("P0"), self._for_each_state("process_noise"), self.sensor_noise)

    def _for_each_state(self, param: str) -> np.ndarray:
        """A covariance of the state. No wire gives its size, so one number has not been spread yet."""
        covariance = getattr(self, param)
        return covariance * np.eye(len(self.x_now)) if len(covariance) == 1 else covariance

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Any]:
        variant = super().variant(given)
        n = sum(first.terms.size for first in first_values(given["state"]).values())
        _check_count(n, "state")
        for param in ("process_noise", "P0"):
            if np.ndim(given.get(param, 1)) and len(given[param]) != n:
                found = f"{param} has the size {len(given[param])}, but the state has {show_shape((n,))}"
                raise Invalid(f"{found}. Give one number, one for each, or a {n}×{n} matrix.", param=param)
        return variant

    @classmethod
    def _formulas(cls, given: Mapping[str, Any]) -> dict[str, Collection[Expression]]:
        corrected = ("x", "P", "innovation", "correction", "log_likelihood", *cls._vector_outputs(given["state"]))
        return {**dict.fromkeys(corrected, (given["measure"],)), "": given["d"].values()}

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        builder = ProgramBuilder("_numbers")
        states = self._state_in(builder, "x_now")
        namespace = self._namespace(builder, states)
        x = state_vector(states).signal
        P = Signal(x.shape * 2, names=x.names * 2)
        signals = {"x": x, "P": P, "x_pred": x, "correction": x, "log_likelihood": Signal(())}
        signals |= {name: states[name].signal for name in self._vector_outputs(self.state)}
        if "y" in self.wired and namespace.covers([self.measure]):
            innovation = self._innovation(self._expected(namespace), states)
            signals["innovation"] = innovation.signal._replace(shape=innovation.shape)  # a vector, even of one
        return signals

    def _routines(self, builder: ProgramBuilder) -> Results:
        states = self._state_in(builder, "x_now")
        x = state_vector(states).flat
        now = self._namespace(builder, states)
        trial = self._namespace(builder, self._state_in(builder, "_trial"), "_time")
        expected = self._expected(now)
        corrected = self._state_in(builder, "x")
        return {
            "_write_outputs": {name: corrected[name].flat for name in self._vector_outputs(self.state)},
            "_write_H": {"H": jacobian(expected.flat, x), "_error": self._innovation(expected, states).flat},
            "_write_J": {"_J": jacobian(self._rate_terms(now), x)},
            "_write_rate": {"_rate": self._rate_terms(trial)},
        }

    def _expected(self, namespace: Namespace) -> Operand:
        """The value of `measure`. The entries of a list or a mapping lie end to end, as the states do."""
        if not isinstance(self.measure, FormulaList) or not self.measure.items:
            return self.measure.trace(namespace)
        parts = [item.trace(namespace) for item in self.measure.items]
        if self.measure.labels:
            return state_vector(dict(zip(self.measure.labels, parts, strict=True)))
        return Operand.of([term for part in parts for term in part.flat])

    def _innovation(self, expected: Operand, states: Mapping[str, Operand]) -> Operand:
        """y - measure, once they are found to agree in size, order and units."""
        builder = expected.flat[0].builder
        y = Operand.loaded(builder, "y", self.wired["y"][0])
        _check_count(y.terms.size, "measure")
        where = self.measure.where
        if expected.terms.size != y.terms.size or len(expected.shape) > 1:
            found = f"measure has {show_shape(expected.shape)}, but y has {show_shape(y.shape)}"
            raise Invalid(f"{found}. Give a formula for each element of y.", where)
        own, wired = (each.names[0] or () if each.names else () for each in (expected, y))
        if is_reordered(own, wired):
            found = f"measure has the elements {', '.join(own)}, but y has {', '.join(wired)}"
            raise Invalid(f"{found}. List them in one order.", where)
        if not own:
            _check_bare_states(expected, state_vector(states), wired)
        periods = periods_of(expected.flat)
        errors = []
        for index, (sample, model) in enumerate(zip(y.flat, expected.flat, strict=True)):
            if sample.dimension.differs_from(model.dimension):
                found = f"element {index} of y is {sample.dimension}, but measure gives it {model.dimension}"
                raise Invalid(f"{found}. Check their order, or look for a missing factor.", where)
            unit = max(sample.dimension, model.dimension, key=lambda each: each.certainty)
            errors.append(short_way(sample - model, periods[index]).having(unit))
        return Operand(Operand.of(errors).terms, (own or wired or None,))


def _check_bare_states(expected: Operand, x: Operand, y_names: Sequence[str]) -> None:
    """Refuse a state that y has by name, where it stands in the place of another such."""
    states = {term.index: name for term, name in zip(x.flat, x.names[0] or (), strict=True) if name in y_names}
    for index, (model, name) in enumerate(zip(expected.flat, y_names, strict=False)):
        if name in states.values() and states.get(model.index, name) != name:
            found = f"element {index} of y is {name}, but measure gives it {states[model.index]}"
            cure = "List them in one order, or if this is meant, write measure as a mapping from the names in y."
            raise Invalid(f"{found}. {cure}", param="measure")


def _check_count(size: int, param: str) -> None:
    if size > MOST_ELEMENTS:
        raise Invalid(f"{param} has {size:,} values, and the most is {MOST_ELEMENTS}. Split the filter.", param=param)
