"""The `ode` block, and the differential equation in formulas that it shares with `ekf`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...runtime import Invalid, Output, Scratch
from ...runtime.authoring import Equations, Integrated, NamedFormulas, NamedNumbers, Results, Routine
from ...runtime.errors import suggest
from ...runtime.formula import SECONDS, Expression, Namespace, Operand, ProgramBuilder, Term
from ...runtime.signal import show_shape


class StateEquations(Equations, Integrated):
    """A block whose `state` has the rates `d`. All its states lie end to end in `x_now`."""

    state = NamedNumbers(doc="Each state's name, with its first value and unit. A list makes a vector.")
    d = NamedFormulas(doc="Each state's rate, as a formula.")
    _trial = Scratch()
    _time = Scratch()
    _write_rate = Routine("_numbers", "_time", "_trial", "_rate")

    @classmethod
    def _own_names(cls, given: Mapping[str, Any]) -> Collection[str]:
        states = given["state"]
        if not states:
            raise Invalid("has no state. Name one, or use a `formula` block.", param="state")
        for name, rate in given["d"].items():
            if name not in states:
                raise Invalid(f"d gives the rate of {name}, which is not a state. {suggest(name, states)}", rate.where)
        for name in states:
            if name not in given["d"]:
                raise Invalid(
                    f"the state {name} has no rate. Add `{name}: FORMULA` under d, or `{name}: 0`.", param="d"
                )
        return states

    @classmethod
    def _vector_outputs(cls, states: Mapping[str, Expression]) -> list[str]:
        """The states that are outputs of their own."""
        return [name for name, first in first_values(states).items() if first.shape and not cls._is_taken(name)]

    def _state_in(self, builder: ProgramBuilder, field: str) -> dict[str, Operand]:
        """Each state, as a part of this field."""
        states = {}
        start = 0
        for name, first in first_values(self.state).items():
            terms = [builder.load(field, start + i, term.dimension) for i, term in enumerate(first.flat)]
            states[name] = Operand(Operand.of(terms).terms.reshape(first.shape))
            start += len(terms)
        return states

    def _rate_terms(self, namespace: Namespace) -> list[Term]:
        """The rate of each element of the state."""
        rates = []
        for name in self.state:
            state = namespace.values[name]
            formula = self.d[name]
            rate = formula.trace(namespace)
            if rate.shape != state.shape and rate.terms.size > 1:
                found = f"{name} has {show_shape(state.shape)}, but its rate has {show_shape(rate.shape)}"
                raise Invalid(f"{found}. Make them agree.", formula.where)
            terms = rate.flat * (state.terms.size // rate.terms.size)
            for own, term in zip(state.flat, terms, strict=True):
                wanted = own.dimension.times(SECONDS, -1)
                if wanted.differs_from(term.dimension):
                    found = f"the rate of {name} must be {wanted}, but this is {term.dimension}"
                    raise Invalid(f"{found}. Look for a missing factor, or a wrong unit.", formula.where)
            rates += terms
        return rates

    def _state_name(self, index: int) -> str:
        return f"x.{state_vector(first_values(self.state)).names[0][index]}"  # pyright: ignore[reportOptionalSubscript]

    def _constants(self, builder: ProgramBuilder) -> dict[str, Sequence[float]]:
        first = [term.number for term in state_vector(first_values(self.state)).flat]
        return super()._constants(builder) | {"x_now": first}

    def setup(self) -> None:
        super().setup()
        self._start_at(np.array(self._trace.constants["x_now"]))
        self._trial = np.zeros(len(self.x_now))

    def derivative(self, t: float, x: np.ndarray) -> Any:
        self._time = t
        self._trial = x
        self._write_rate()
        return self._rate


def first_values(states: Mapping[str, Expression]) -> dict[str, Operand]:
    """Each state's first value."""
    return {name: numbers.trace(Namespace(ProgramBuilder(), {})) for name, numbers in states.items()}


def state_vector(states: Mapping[str, Operand]) -> Operand:
    """The states end to end. The elements of a vector `p` are named p_0, p_1 and so on."""
    names = [
        f"{name}_{index}" if state.shape else name
        for name, state in states.items()
        for index in range(state.terms.size)
    ]
    if len(set(names)) < len(names):
        raise Invalid("a state has the name of an element of another, such as p_0 beside p. Rename it.", param="state")
    return Operand(Operand.of([term for state in states.values() for term in state.flat]).terms, (tuple(names),))


class OdeBlock(StateEquations):
    """A differential equation in formulas, with inputs that you name under `in`.

    x' = d(x, inputs, t),  x(0) = state

    docs/formulas.md describes the language. Each vector state and each result under `let` is an output too.
    It controls its error, and changes to a stiff method by itself.
    """

    x = Output("size", doc="The states, end to end.")
    _write_outputs = Routine("_numbers", "t", "x_now", "x")

    @classmethod
    def _formulas(cls, given: Mapping[str, Any]) -> dict[str, Collection[Expression]]:
        outputs = cls._vector_outputs(given["state"])
        return {**dict.fromkeys(["x", *outputs], ()), "": given["d"].values()}

    def _own_values(self, builder: ProgramBuilder) -> dict[str, Operand]:
        return self._state_in(builder, "x_now")

    def _own_outputs(self, namespace: Namespace) -> dict[str, Operand]:
        states = {name: namespace.values[name] for name in self.state}
        vectors = {name: states[name] for name in self._vector_outputs(self.state)}
        return vectors | {"x": state_vector(states)}

    def _routines(self, builder: ProgramBuilder) -> Results:
        trial = self._namespace(builder, self._state_in(builder, "_trial"), "_time")
        return super()._routines(builder) | {"_write_rate": {"_rate": self._rate_terms(trial)}}
