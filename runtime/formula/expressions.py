"""What a graph may give where a formula is expected: a text, plain numbers, or a list of those."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..errors import Invalid, Where, located, suggest
from ..signal import Labels, Shape
from .functions import FUNCTIONS
from .operands import Operand
from .places import pointing_at
from .syntax import parse
from .terms import ProgramBuilder
from .tokens import FormulaMistake, Token
from .tracing import Tracer
from .unit_rules import PI, UNSTATED, Dimension

CONSTANTS = {
    "pi": (math.pi, PI),
    "inf": (math.inf, UNSTATED),
    "true": (1.0, UNSTATED),
    "false": (0.0, UNSTATED),
}


class ParamValue(NamedTuple):
    """A number or an array in SI, with the unit of each element."""

    numbers: Sequence[float]
    shape: Shape
    dimensions: Sequence[Dimension]

    def operand(self, builder: ProgramBuilder) -> Operand:
        if len(self.shape) > 2:
            raise Invalid("a formula has numbers, vectors and matrices, and nothing deeper. Pick a part, like $A.0.")
        terms = list(map(builder.constant, self.numbers, self.dimensions))
        return Operand(np.array(terms, dtype=object).reshape(self.shape))


class Namespace(NamedTuple):
    """The values that the names of a formula stand for, and the builder of their terms."""

    builder: ProgramBuilder
    values: dict[str, Operand]

    def covers(self, expressions: Collection[Expression]) -> bool:
        """Whether it has every name that these read."""
        return all(self.values.keys() >= expression.names for expression in expressions)


class Expression:
    """Something that has a value, given a namespace. `str` gives it as it was written."""

    where: Where

    @property
    def names(self) -> frozenset[str]:
        """The inputs, states and earlier results that it reads."""
        return frozenset()

    def check_names(self, known: Collection[str], hints: Mapping[str, str] = {}) -> None:
        """Refuse a name that is not known. `hints` has the cure for some such names."""

    def trace(self, namespace: Namespace) -> Operand:
        raise NotImplementedError


class Formula(Expression):
    """A formula's text. `param` gives the value of a `$name`, and `hyphenated` are those that hold a `-`."""

    def __init__(
        self,
        text: str,
        where: Where,
        param: Callable[[str], ParamValue],
        hyphenated: tuple[str, ...] = (),
    ) -> None:
        self.where = where
        self._text = str(text)
        with self._pointing():
            self._syntax = parse(self._text, hyphenated)
        self._param = param

    @property
    def names(self) -> frozenset[str]:
        return frozenset(token.text for token in self._syntax.variables).difference(CONSTANTS)

    def check_names(self, known: Collection[str], hints: Mapping[str, str] = {}) -> None:
        with self._pointing():
            for token in self._syntax.variables:
                if token.text not in known and token.text not in CONSTANTS:
                    cure = hints.get(token.text) or _cure_for_name(token.text, known)
                    raise FormulaMistake(f"there is no name {token.text[:60]} here. {cure}", token.offset)
            for token in self._syntax.tokens:
                if name := next(filter(known.__contains__, token.unit_names), None):
                    cure = f"To multiply by {name}, write * with spaces around it. To mean the unit, rename {name}."
                    raise FormulaMistake(f"in {token.text}, {name} is both a unit and a name. {cure}", token.offset)

    def trace(self, namespace: Namespace) -> Operand:
        def leaf(token: Token) -> Operand:
            if token.kind == "param":
                return self._param(token.text).operand(namespace.builder)
            if token.kind == "number":
                return Operand.of(namespace.builder.constant(token.value, Dimension.of(token.unit)))
            if token.text in CONSTANTS:
                return Operand.of(namespace.builder.constant(*CONSTANTS[token.text]))
            return namespace.values[token.text]

        with self._pointing(), np.errstate(all="ignore"):
            return Tracer(self._syntax, leaf).value(self._syntax.tree)

    @contextmanager
    def _pointing(self) -> Iterator[None]:
        try:
            yield
        except FormulaMistake as mistake:
            raise pointing_at(self._text, mistake.offset, self.where, str(mistake)) from None

    def __str__(self) -> str:
        return " ".join(self._text.split())


def _cure_for_name(name: str, known: Collection[str]) -> str:
    if name in FUNCTIONS:
        return f"Give the function its arguments, like {name}(x)."
    if not known:
        return f"Write a param as ${name[:60]}. Only a `formula` block reads signals."
    return f"{suggest(name, [*known, 'pi'])} A param is written ${name[:60]}, and a signal must be wired under `in`."


class Numbers(Expression):
    """A number or an array, as any parameter is written."""

    def __init__(self, value: ParamValue, where: Where, text: str) -> None:
        self.where = where
        self._value = value
        self._text = text

    def trace(self, namespace: Namespace) -> Operand:
        with located(self.where):
            return self._value.operand(namespace.builder)

    def __str__(self) -> str:
        return self._text


class FormulaList(Expression):
    """A YAML list of expressions, or a mapping that gives them `labels`."""

    def __init__(self, items: Sequence[Expression], where: Where, labels: Labels | None = None) -> None:
        self.where = where
        self.items = items
        self.labels = labels

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(item.names for item in self.items))

    def check_names(self, known: Collection[str], hints: Mapping[str, str] = {}) -> None:
        for item in self.items:
            item.check_names(known, hints)

    def trace(self, namespace: Namespace) -> Operand:
        items = [item.trace(namespace) for item in self.items]
        with located(self.where):
            return Operand.stacked(items, self.labels)

    def __str__(self) -> str:
        if self.labels:
            pairs = zip(self.labels, self.items, strict=True)
            return "{" + ", ".join(f"{label}: {item}" for label, item in pairs) + "}"
        return f"[{', '.join(map(str, self.items))}]"
