"""The operators and functions of formulas that work on single numbers, and so on each element of a vector."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

from ..errors import Invalid
from .terms import Term, choose
from .unit_rules import PURE, RADIANS, UNSTATED, Dimension
from .worksheet import decide


def of_pure_number(name: str, giving: Dimension = PURE) -> Callable[[Term], Term]:
    """The operation of this name, as a function that refuses a unit. Seconds pass, for the sake of sin(t)."""

    def function(x: Term) -> Term:
        if x.dimension.has_unit and not x.dimension.is_time_or_pure:
            raise Invalid(f"{name} takes a pure number or an angle, but this is {x.dimension}. Divide it by a scale.")
        return x.apply(name, giving=giving)

    return function


sin = of_pure_number("sin")
cos = of_pure_number("cos")


def sqrt(x: Term) -> Term:
    return x.apply("sqrt", giving=x.dimension.root())


def atan2(y: Term, x: Term) -> Term:
    return y.alike("atan2", x).having(RADIANS)


def hypot(a: Term, b: Term) -> Term:
    return sqrt(a * a + b * b).having(a.dimension.shared_with(b.dimension))


def sign(x: Term) -> Term:
    return x.greater(0) - x.less(0)


def floor(x: Term) -> Term:
    return x.apply("floor", giving=x.dimension)


def ceil(x: Term) -> Term:
    return 0 - floor(-x)


def nearest(x: Term) -> Term:
    return x.apply("roundeven", giving=x.dimension)


def mod(a: Term, b: Term) -> Term:
    rest = a - b * floor(a / b).having(PURE)
    return choose((rest * b).less(0), 0, rest)  # a / b may have been rounded up to a whole number


def wrap(angle: Term) -> Term:
    """The same direction, from -pi to pi."""
    if angle.dimension.has_unit:
        raise Invalid(f"wrap takes an angle, but this is {angle.dimension}. For other cycles, use mod(x, period).")
    return angle - math.tau * nearest(angle / math.tau)


def least(a: Term, b: Term | float) -> Term:
    return a.alike("minimum", b)


def greatest(a: Term, b: Term | float) -> Term:
    return a.alike("maximum", b)


def clip(x: Term, low: Term, high: Term) -> Term:
    if low.value is not None and high.value is not None and decide(operator.gt, low.value, high.value):
        raise Invalid(f"the low limit, {low.value:g}, is above the high one, {high.value:g}. Write clip(x, low, high).")
    return least(greatest(x, low), high)


def power(x: Term, exponent: Term) -> Term:
    if exponent.dimension.has_unit:
        raise Invalid(f"an exponent is a pure number, but this is {exponent.dimension}. Move the unit.")
    unit = UNSTATED if exponent.value is None else decide(x.dimension.raised_to, exponent.number)
    return x.apply("pow", exponent, giving=unit)


def whole_power(x: Term, exponent: int) -> Term:
    """A power by multiplying, which is quicker and keeps the unit."""
    product = reduce(Term.__mul__, [x] * abs(exponent))
    return product if exponent > 0 else 1 / product


def condition(x: Term) -> Term:
    if x.dimension.has_unit:
        raise Invalid(f"expected a condition, found a value {x.dimension}. Compare it with something, using < or >.")
    return x


def negation(x: Term) -> Term:
    return condition(x).equals(0)


def both(a: Term, b: Term) -> Term:
    return choose(condition(a), choose(condition(b), 1, 0), 0)


def either(a: Term, b: Term) -> Term:
    return choose(condition(a), 1, choose(condition(b), 1, 0))
