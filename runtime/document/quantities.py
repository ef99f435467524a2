"""Numbers, quantities, formulas of params and arrays of them, read from nodes into SI."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import Invalid, located
from ..formula import HERTZ, UNSTATED, Dimension, Formula, Namespace, ParamValue, ProgramBuilder, Tracked, calculate
from ..signal import Shape, show_shape
from ..units import Unit, Units, compact, parse_quantity, parse_unit, show_unit
from .computed import BoundText, Computed
from .node import Node

MOST_AXES = 4

# What makes a text that is no quantity a formula. A date or a range, such as 10-20, is neither.
ARITHMETIC = re.compile(r"[$(*]|\S\s*\+|\bpi\b|/\s*[\d.]|\s[-−]\s|\d\s*\^")


def read_numbers(node: Node, frequency: bool = False) -> tuple[Any, Units]:
    """Read a number as a float, or a list as an array, with the units that were written.

    With `frequency`, an angular speed is turned into Hz.
    """
    values, shape, dimensions = read_each_number(node, frequency)
    if not shape:
        return float(values[0]), (dimensions[0].stated,)
    stated = {dimension: dimension.stated for dimension in set(dimensions)}
    return np.reshape(values, shape), compact(tuple(map(stated.__getitem__, dimensions)))


def read_each_number(node: Node, frequency: bool = False) -> ParamValue:
    """Read the numbers that `read_numbers` does, one by one. Those that are tracked stay so."""
    values: list[float] = []
    dimensions: list[Dimension] = []
    shape = _collect(node, values, dimensions, MOST_AXES)
    if not frequency:
        return ParamValue(values, shape, dimensions)
    for index, dimension in enumerate(dimensions):
        with located(node.where):
            is_angular = dimension.is_angular_frequency()
        if is_angular:
            values[index] = calculate(operator.truediv, values[index], math.tau)
            dimensions[index] = HERTZ
    return ParamValue(values, shape, dimensions)


def read_param_value(node: Node) -> ParamValue:
    """Read numbers for a formula, in which true is 1 and false is 0."""
    return read_each_number(Node.of(float(node.value)) if isinstance(node.value, bool) else node)


def _collect(node: Node, values: list[float], dimensions: list[Dimension], axes: int) -> tuple[int, ...]:
    """Append a node's numbers and their units, and return its shape."""
    node = evaluated(node)
    value = node.value
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size:
        values += value.astype(float).ravel().tolist()
        dimensions += [UNSTATED] * value.size
        return value.shape
    if isinstance(value, list) and value:
        if not axes:
            raise Invalid(f"an array has at most {MOST_AXES} axes. Remove some brackets.", node.where)
        plain = [item.value for item in value if type(item.value) is float and item.tracked is None]
        if len(plain) == len(value):
            values += plain
            dimensions += [UNSTATED] * len(plain)
            return (len(plain),)
        first, *others = [_collect(item, values, dimensions, axes - 1) for item in value]
        for item, shape in zip(value[1:], others, strict=True):
            if shape != first:
                found = f"this row has {show_shape(shape)}, but the first has {show_shape(first)}"
                raise Invalid(f"{found}. Make every row the same length.", item.where)
        return (len(value), *first)
    number, unit, _ = read_quantity(node)
    values.append(number if node.tracked is None else node.tracked)
    dimensions.append(value.dimension if isinstance(value, Computed) else Dimension.of(unit))
    return ()


def read_quantity(node: Node) -> tuple[float, Unit | None, str]:
    """Read one number into its SI value, its unit, and that unit as written."""
    node = evaluated(node)
    if isinstance(node.value, Computed):
        unit = node.value.dimension.stated
        return float(node.value), unit, show_unit(unit) if unit else ""
    if isinstance(node.value, float):
        return node.value, None, ""
    if type(node.value) is int:
        return float(Decimal(node.value)), None, ""  # infinite, where float() alone would raise
    if node.is_system:
        raise Invalid("expected a number, found a whole system. Give that as model=.", node.where)
    if not isinstance(node.value, str):
        raise Invalid(f"expected a number, found {node.shown()}. Write it like 0.5, 1e-3 or 20 ms.", node.where)
    with located(node.where):
        return parse_quantity(node.value)


def read_measure(node: Node, unit: str) -> float:
    """Read one finite number, which is bare or has the dimension of `unit`, in SI. One in Hz may be given in rad/s."""
    number, found, _ = read_quantity(node)
    if unit.endswith("Hz"):
        number, (found,) = read_numbers(node, frequency=True)
    if found not in (None, parse_unit(unit)[1]):
        wanted = f"a value in {unit}" if unit else "a number with no unit"
        cure = "Correct the unit." if unit else "Remove the unit."
        raise Invalid(f"expected {wanted}, found one in {show_unit(found)}. {cure}", node.where)
    if not math.isfinite(number):
        raise Invalid(f"expected a finite number, found {number}. Correct it.", node.where)
    return number


def evaluated(node: Node) -> Node:
    """The numbers that a formula of params gives. Any other node is left as it is."""
    if not isinstance(node.value, str) or not ARITHMETIC.search(node.value) or is_quantity(node.value):
        return node
    if isinstance(node.value, BoundText) and node.value.failure:
        raise Invalid(*node.value.failure)
    formula = formula_of(node)
    formula.check_names(())
    result = formula.trace(Namespace(ProgramBuilder(), {}))
    source = "" if result.shape else node.value
    return computed([(term.number, term.dimension) for term in result.flat], result.shape, node, source)


def computed(numbers: Sequence[tuple[float, Dimension]], shape: Shape, place: Node, source: str = "") -> Node:
    """The node, in the place of another, of some numbers that were worked out."""
    leaves = (
        Node(Computed.of(number, unit, source), place.where, tracked=number if isinstance(number, Tracked) else None)
        for number, unit in numbers
    )
    return Node.of(np.fromiter(leaves, object).reshape(shape).tolist(), place.where).under(place.key)


def negated_number(node: Node) -> Node:
    """The negative of one number, written as that is."""
    if isinstance(node.value, Computed):
        value = Computed.of(-node.value, node.value.dimension)
    else:
        number, _, unit = read_quantity(node)
        text = node.value.strip() if unit else ""
        signed = text[1:] if text.startswith(("-", "−")) else "-" + text.lstrip("+")
        value = signed if unit else -number
    return node._replace(value=value, tracked=None if node.tracked is None else calculate(operator.neg, node.tracked))


def bind(node: Node, params: dict[str, Node | Invalid]) -> Node:
    """The result of a text with these `$names` in it, or else that text, for what reads it to say if it is wrong."""
    text = BoundText.of(node.value, params)
    bound = node._replace(value=text)
    try:
        return bound if formula_of(bound).names else evaluated(bound)
    except Invalid as error:
        text.failure = (str(error), error.where)  # so that no chain of params is followed to it again
        return bound


def is_quantity(text: str) -> bool:
    try:
        parse_quantity(text)
    except Invalid:
        return False
    return True


def formula_of(node: Node) -> Formula:
    """The formula in a node that holds text."""
    params = node.value.params if isinstance(node.value, BoundText) else {}

    def param(reference: str) -> ParamValue:
        if reference not in params:
            raise Invalid(f"{reference} cannot be used here, as params are not in reach. Write its value.")
        if isinstance(params[reference], Invalid):
            raise Invalid(str(params[reference]))
        return read_param_value(params[reference])

    return Formula(node.value, node.where, param, tuple(reference for reference in params if "-" in reference))
