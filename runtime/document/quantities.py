"""Numbers, quantities and arrays of them, read from nodes into SI."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

import numpy as np

from ..errors import Invalid, located
from ..signal import show_shape
from ..units import UNKNOWN, Unit, Units, compact, parse_quantity, parse_unit, show_unit
from .node import Node

MOST_AXES = 4


def read_numbers(node: Node) -> tuple[Any, Units]:
    """Read a number as a float, or a list as an array, with the units that were written."""
    values: list[float] = []
    units: list[Unit | None] = []
    shape = _collect(node, values, units, MOST_AXES)
    if not shape:
        return values[0], (units[0],)
    return np.reshape(values, shape), compact(tuple(units))


def _collect(node: Node, values: list[float], units: list[Unit | None], axes: int) -> tuple[int, ...]:
    """Append a node's numbers and their units, and return its shape."""
    value = node.value
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiu" and value.size:
        values += value.astype(float).ravel().tolist()
        units += UNKNOWN * value.size
        return value.shape
    if isinstance(value, list) and value:
        if not axes:
            raise Invalid(f"an array has at most {MOST_AXES} axes. Remove some brackets.", node.where)
        first, *others = [_collect(item, values, units, axes - 1) for item in value]
        for item, shape in zip(value[1:], others, strict=True):
            if shape != first:
                found = f"this row has {show_shape(shape)}, but the first has {show_shape(first)}"
                raise Invalid(f"{found}. Make every row the same length.", item.where)
        return (len(value), *first)
    number, unit, _ = read_quantity(node)
    values.append(number)
    units.append(unit)
    return ()


def read_quantity(node: Node) -> tuple[float, Unit | None, str]:
    """Read one number into its SI value, its unit, and that unit as written."""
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
    """Read one finite number, which is bare or has the dimension of `unit`, in SI."""
    number, found, _ = read_quantity(node)
    if found not in (None, parse_unit(unit)[1]):
        wanted = f"a value in {unit}" if unit else "a number with no unit"
        cure = "Correct the unit." if unit else "Remove the unit."
        raise Invalid(f"expected {wanted}, found one in {show_unit(found)}. {cure}", node.where)
    if not math.isfinite(number):
        raise Invalid(f"expected a finite number, found {number}. Correct it.", node.where)
    return number
