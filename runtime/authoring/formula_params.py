"""The kinds of parameter that hold formulas, or the names that formulas read."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

from ..document import Computed, Node, formula_of, is_quantity, pin, read_param_value
from ..errors import Invalid
from ..formula import CONSTANTS, KEYWORDS, NAME_IN_FORMULA, Expression, FormulaList, Numbers
from .params import Param, Setting, Value

T = TypeVar("T")

CLOCK_NAMES = ("t", "dt")


class Named(dict[str, T], Generic[T]):
    """Expressions by name, or mappings of them. `str` gives them as they were written."""

    def __str__(self) -> str:
        return "{" + ", ".join(f"{name}: {item}" for name, item in self.items()) + "}"


class FormulaSetting(Setting):
    """A parameter that is read as expressions, whose numbers may change with the params as those of a `Param` do."""


class OneFormula(FormulaSetting):
    """A formula. A list of them is a vector, and a mapping is a vector with named elements."""

    def read(self, node: Node) -> Value:
        return Value(read_expression(node))


class NamedFormulas(FormulaSetting):
    """A mapping from names, which other formulas may read, to formulas."""

    def fallback(self) -> Value:
        return Value(Named())

    def read(self, node: Node) -> Value:
        entries = node.mapping("{NAME: FORMULA}")
        return Value(Named({check_variable(name, item): self.read_entry(item) for name, item in entries.items()}))

    def read_entry(self, node: Node) -> Any:
        return read_expression(node)


class NamedNumbers(NamedFormulas):
    """A mapping from names, which formulas may read, to numbers or vectors."""

    def read_entry(self, node: Node) -> Any:
        if node.value is None:
            raise Invalid("expected a first value, found nothing. Write one, like 0 or 0 m.", node.start)
        Param().read(node)
        return _numbers(node)


def read_expression(node: Node) -> Expression:
    value = node.value
    if isinstance(value, Computed) and value.source:  # read again, so that its units are held against the names
        return formula_of(node._replace(value=value.source))
    if isinstance(value, list):
        return FormulaList([read_expression(item) for item in value], node.where)
    if isinstance(value, dict):
        return FormulaList(list(read_labelled(node).values()), node.where, node.names())
    if value is None:
        raise Invalid("expected a formula, found nothing. Write one.", node.start)
    if not isinstance(value, str):
        return _numbers(node)
    try:
        formula = formula_of(node)
    except Invalid:
        if not is_quantity(value):  # such as 2 N m, whose unit has a space
            raise
        return _numbers(node)
    if node.tracked is None:
        return formula
    if formula.names:  # like 2 m / s, where s is an input
        pin(node)
        return formula
    return _Quantity(formula, node)


class _Quantity(Numbers):
    """A formula that is one tracked number with a unit."""

    def __init__(self, formula: Expression, node: Node) -> None:
        super().__init__(read_param_value(node), node.where, str(formula))
        self.check_names = formula.check_names


def read_labelled(node: Node) -> Named[Expression]:
    """A mapping from labels, which no formula reads, to expressions."""
    entries = node.mapping()
    return Named({name: read_expression(entries[name]) for name in node.names()})


def _numbers(node: Node) -> Numbers:
    value = read_param_value(node)
    return Numbers(value, node.where, _written(node))


def _written(node: Node) -> str:
    if isinstance(node.value, Computed):
        return node.value.source or f"{node.value:.6g}"
    return f"[{', '.join(map(_written, node.value))}]" if isinstance(node.value, list) else str(node.value)


def check_variable(name: str, node: Node) -> str:
    """Refuse a name that a formula could not read."""
    if not NAME_IN_FORMULA.fullmatch(name) or name.startswith("_") or len(name) > 100:
        cure = "Use up to 100 letters, digits and _, starting with a letter."
        raise Invalid(f"{name[:60]!r} cannot be a name in a formula. {cure}", node.start)
    if name in (*KEYWORDS, *CONSTANTS, *CLOCK_NAMES):
        raise Invalid(f"{name} has a meaning in every formula already. Choose another name.", node.start)
    return name
