"""Puts a value that is given for a param into the unit of that param's default."""

from __future__ import annotations

import math
import operator

from ..errors import Invalid
from ..formula import HERTZ, RADIANS_PER_SECOND, UNSTATED, Dimension, calculate
from .node import Node
from .quantities import computed, read_param_value


def in_unit_of(default: Node, given: Node) -> Node:
    """The given value, such that what reads the param cannot take rad/s for Hz, or Hz for rad/s.

    A bare number takes the default's unit as a guess, which no check holds it to.
    """
    try:
        wanted = read_param_value(default).dimensions
        if isinstance(given.value, bool) or set(wanted) == {UNSTATED}:
            return given
        values, shape, found = read_param_value(given)
    except Invalid:  # they need not be numbers
        return given
    if len(set(wanted)) == 1:
        wanted = [wanted[0]] * len(found)
    if len(wanted) != len(found):
        return given
    # A rate in 1/s is the same number in rad/s, so only what is written in Hz is converted.
    in_hertz = any(str(item.value).endswith("Hz") for item in (*default.listed(), *given.listed()))
    numbers = [_converted(*each, in_hertz) for each in zip(values, found, wanted, strict=True)]
    if [dimension for _, dimension in numbers] == found:
        return given
    return computed(numbers, shape, given)


def _converted(value: float, found: Dimension, wanted: Dimension, in_hertz: bool) -> tuple[float, Dimension]:
    if found == UNSTATED:
        return value, Dimension(wanted.unit)
    if in_hertz and (found.unit, wanted.unit) == (HERTZ.unit, RADIANS_PER_SECOND.unit):
        return calculate(operator.mul, value, math.tau), RADIANS_PER_SECOND
    if in_hertz and (found.unit, wanted.unit) == (RADIANS_PER_SECOND.unit, HERTZ.unit):
        return calculate(operator.truediv, value, math.tau), HERTZ
    return value, found
