"""Writes sin, cos, atan2, exp and log in LLVM's intermediate form, for a number or a vector, to within the last bit.

A call of the C library's spills every register and takes one number at a time. These are inlined, and an element's bits
do not depend on the width of its vector. The libraries that do the same, such as SLEEF, come only as machine code.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from .numbers import Numbers, either, fused, where

# Each constant is the sum of its parts.
HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
LN_2 = (0.6931471805599453, 2.3190468138462996e-17)
# Adding this rounds to a whole number, which then stands in the low bits of the sum.
SHIFT = 1.5 * 2**52
MOST_ANGLE = 2.0**30  # beyond it three parts of pi are too few

# Chebyshev fits, lowest power first.
# fmt: off
SINE = (  # (r - sin r) / r^3 in r^2, for |r| <= pi / 4
    0.16666666666666666, -0.008333333333333331, 0.0001984126984126506, -2.7557319219335453e-06, 2.5052106231157904e-08,
    -1.6058531414589008e-10, 7.586685070091169e-13,
)
COSINE = (  # (cos r - 1 + r^2 / 2) / r^4 in r^2, likewise
    0.041666666666666664, -0.0013888888888887395, 2.4801587298763433e-05, -2.7557317270560326e-07,
    2.0876146024689743e-09, -1.1382614868556182e-11,
)
ARCTANGENT = (  # (r - atan r) / r^3 in r^2, for |r| <= 1 / 2
    0.3333333333333333, -0.19999999999999488, 0.14285714285599188, -0.11111111100917376, 0.09090908620322523,
    -0.07692294712540285, 0.06666435677235948, -0.05879578429582425, 0.05240099507994713, -0.04628024868570153,
    0.03806653672057366, -0.025006503566489507, 0.009215792047089858,
)
EXPONENTIAL = (  # (exp r - 1 - r) / r^2 in r, for |r| <= ln 2 / 2
    0.5, 0.1666666666666667, 0.04166666666666667, 0.008333333333326136, 0.0013888888888883746, 0.0001984126987482073,
    2.480158732555556e-05, 2.755725540007553e-06, 2.755727363472868e-07, 2.5105217059198132e-08, 2.0914690073155763e-09,
)
LOGARITHM = (  # (2 atanh s - 2 s) / s^3 in s^2, for |s| <= 3 - 2 sqrt 2
    0.666666666666667, 0.39999999999899505, 0.28571428625975487, 0.22222211134795078, 0.1818288912526188,
    0.1533172160055169, 0.14616449685088906,
)
# fmt: on


def sincos(x: Numbers) -> Sequence[Numbers]:
    """The sine and the cosine. Small angles need no reduction, and get the same bits without it."""

    def of_any_angle() -> Sequence[Numbers]:
        return _or_from_library(abs(x) < MOST_ANGLE, _reduced_sincos(x), [x], "sin", "cos")

    return either(abs(x) < 0.785, lambda: _small_sincos(x, x.constant(0.0)), of_any_angle)


def _reduced_sincos(x: Numbers) -> Sequence[Numbers]:
    """By way of x = k pi / 2 + r - excess."""
    shifted = fused(x, 2 / math.pi, SHIFT)
    k = shifted - SHIFT
    rough = fused(k, -HALF_PI[0], x)  # exact
    r = rough - k * HALF_PI[1]
    excess = fused(k, HALF_PI[2], fused(k, HALF_PI[1], r - rough))
    sin, cos = _small_sincos(r, excess)
    turns = shifted.bits()
    even = (turns & 1).is_zero()
    return _negated(where(even, sin, cos), turns & 2), _negated(where(even, cos, sin), (turns + 1) & 2)


def _small_sincos(r: Numbers, excess: Numbers) -> Sequence[Numbers]:
    """Those of r - excess, where the excess is of the size of r's rounding."""
    square = r * r
    sin = r - fused(r * square, _polynomial(SINE, square), excess)
    rest = fused(square * square, _polynomial(COSINE, square), r * excess)
    return sin, fused(r * -0.5, r, rest) + 1.0


def _negated(x: Numbers, two: Numbers) -> Numbers:
    """-x where `two` is 2, and x where it is 0."""
    return (x.bits() ^ (two << 62)).real()


def atan2(y: Numbers, x: Numbers) -> Sequence[Numbers]:
    """By way of the angle's size, k pi / 4 + atan r."""
    up, across = abs(y), abs(x)
    steep = up > across + across
    flat = up + up < across
    above = where(flat, up, where(steep, -across, up - across))  # exact
    below = where(flat, across, where(steep, up, up + across))
    behind = (x.bits() >> 63) << 1
    r = _negated(above / below, behind)
    k = abs(where(flat, 0.0, where(steep, 2.0, x.constant(1.0))) - where(behind.is_zero(), 0.0, x.constant(4.0)))
    square = r * r
    rest = fused(-r * square, _polynomial(ARCTANGENT, square), k * (HALF_PI[1] / 2))
    size = fused(k, HALF_PI[0] / 2, r + rest)
    usual = (up + across > 0.0) & (up + across < 2.0**1022)
    return _or_from_library(usual, [size.intrinsic("copysign", y)], [y, x], "atan2")


def exp(x: Numbers) -> Sequence[Numbers]:
    """By way of x = k ln 2 + r."""
    shifted = fused(x, 1 / LN_2[0], SHIFT)
    k = shifted - SHIFT
    rough = fused(k, -LN_2[0], x)  # exact
    rest = k * -LN_2[1]
    r = rough + rest
    power = ((shifted.bits() + 1023) << 52).real()
    result = fused(rough + fused(r * r, _polynomial(EXPONENTIAL, r), rest), power, power)
    vanishes = x < -746.0  # as is common among likelihoods
    return _or_from_library((abs(x) < 707.0) | vanishes, [where(vanishes, 0.0, result)], [x], "exp")


def log(x: Numbers) -> Sequence[Numbers]:
    """By way of x = 2^k (1 + f), and log(1 + f) = 2 atanh s with s = f / (2 + f)."""
    exponent = (x.bits() - x.constant(math.sqrt(0.5)).bits() + (1023 << 52)) >> 52
    f = (x.bits() - ((exponent - 1023) << 52)).real() - 1.0
    k = (exponent + x.constant(SHIFT).bits()).real() - (SHIFT + 1023)
    s = f / (f + 2.0)
    square = s * s
    half = f * 0.5
    rest = fused(s, fused(square, _polynomial(LOGARITHM, square), half * f), k * LN_2[1])
    rough = fused(k, LN_2[0], f)
    lost = fused(k, LN_2[0], -rough) + f
    normal = (x > 2.0**-1022) & (x < math.inf)
    return _or_from_library(normal, [rough + fused(-half, f, rest + lost)], [x], "log")


def _polynomial(coefficients: Sequence[Any], x: Numbers) -> Numbers:
    """Estrin's scheme, whose products do not wait for one another as Horner's do."""
    pairs = [fused(x, high, low) for low, high in zip(coefficients[::2], coefficients[1::2], strict=False)]
    terms = [*pairs, *coefficients[2 * len(pairs) :]]
    return _polynomial(terms, x * x) if len(terms) > 1 else terms[0]


def _or_from_library(usual: Numbers, results: Sequence[Numbers], given: list[Numbers], *names: str) -> list[Numbers]:
    """The results where what is given is usual, and elsewhere those of the C library's functions of these names."""

    def mended() -> Sequence[Numbers]:
        x, *others = given
        return [where(usual, result, x.by_library(name, *others)) for result, name in zip(results, names, strict=True)]

    return either(usual, lambda: results, mended, likely=True)


# For each of LLVM's functions, the one here that gives it, and which of its results that is.
FUNCTIONS: dict[str, tuple[Callable[..., Sequence[Numbers]], int]] = {
    "sin": (sincos, 0),
    "cos": (sincos, 1),
    "atan2": (atan2, 0),
    "exp": (exp, 0),
    "log": (log, 0),
}
