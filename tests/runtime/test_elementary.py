"""The tick's own sin, cos, atan2, exp and log, against the C library's in long double."""

import ctypes
from functools import cache

import numpy as np
import pytest

from blockrun.runtime.engine import native

NAMES = ("sin", "cos", "exp", "log")
WIDTHS = (1, 4)
SPECIAL = [0.0, 5e-324, 1e-310, 2.0**-1022, 1e-200, 0.785, 1.0, 707.0, 709.7, 709.8, 745.1, 746.0, 2.0**30, 1e300]

LOOP = """
define void @{name}{width}(ptr %from, ptr %to, i64 %count) {{
start:
  br label %loop
loop:
  %i = phi i64 [0, %start], [%next, %loop]
  %source = getelementptr double, ptr %from, i64 %i
  %target = getelementptr double, ptr %to, i64 %i
  %x = load {kind}, ptr %source, align 8
  %after = getelementptr double, ptr %source, i64 %count
  %second = load {kind}, ptr %after, align 8
  %y = call {kind} @llvm.{name}.{suffix}({kind} %x{more})
  store {kind} %y, ptr %target, align 8
  %next = add i64 %i, {width}
  %more = icmp slt i64 %next, %count
  br i1 %more, label %loop, label %done
done:
  ret void
}}
"""


@cache
def engine():
    forms = {1: {"kind": "double", "suffix": "f64"}, 4: {"kind": "<4 x double>", "suffix": "v4f64"}}
    text = "".join(
        LOOP.format(
            name=name, width=width, more=f", {forms[width]['kind']} %second" * (name == "atan2"), **forms[width]
        )
        for name in (*NAMES, "atan2")
        for width in WIDTHS
    )
    return native._load(native._link(text, {}))


def ours(name, x, second=0.0, width=1):
    padded = np.array([np.resize(each, len(x) + -len(x) % width) for each in (x, second)], float)
    y = np.empty_like(padded[0])
    prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64)
    prototype(engine().get_function_address(f"{name}{width}"))(padded.ctypes.data, y.ctypes.data, len(y))
    return y[: len(x)]


def arguments(count):
    """Numbers of every size, the usual ones densely, and the neighbours of the zeros of sin, cos and log."""
    random = np.random.default_rng(0)
    any_size = random.integers(0, 0x7FF << 52, count).view(float)
    usual = [random.uniform(0, most, count) for most in (0.785, 2, 10, 750, 2.0**31)]
    quarters = np.floor(2 ** random.uniform(0, 30, count)) * (np.arctan(np.longdouble(1)) * 2)
    near_one = 1 + random.normal(size=count) * 2 ** random.uniform(-52, -2, count)
    sizes = np.concatenate([any_size, *usual, quarters.astype(float), near_one, SPECIAL, [np.inf, np.nan]])
    return np.concatenate([sizes, -sizes])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is no wider than double here")
@pytest.mark.parametrize("count", [5000, pytest.param(500_000, marks=pytest.mark.verify)])
@pytest.mark.parametrize("name", NAMES)
def test_the_error_is_under_one_unit_in_the_last_place(name, count):
    x = arguments(count)
    found = ours(name, x)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble))
        rounded = exact.astype(float)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(found[finite]), np.signbit(rounded[finite]))
    assert np.max(abs(found[finite] - exact[finite]) / np.spacing(abs(rounded[finite]))) < 1


@pytest.mark.parametrize("name", NAMES)
def test_an_element_of_a_vector_has_the_same_bits_whatever_stands_beside_it(name):
    in_order = arguments(2000)
    for x in (in_order, np.random.default_rng(1).permutation(in_order)):
        alone = ours(name, x)
        together = ours(name, x, width=4)
        np.testing.assert_array_equal(together, alone)
        np.testing.assert_array_equal(np.signbit(together[alone == 0]), np.signbit(alone[alone == 0]))


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is no wider than double here")
@pytest.mark.parametrize("count", [5000, pytest.param(500_000, marks=pytest.mark.verify)])
def test_atan2_is_within_two_units_in_the_last_place_at_any_width(count):
    edges = [sign * size for size in (*SPECIAL, 1.7e308, np.inf, np.nan) for sign in (1, -1)]
    pairs = [np.meshgrid(edges, edges), [arguments(count), np.random.default_rng(1).permutation(arguments(count))]]
    y, x = np.hstack([np.reshape(pair, (2, -1)) for pair in pairs])
    found = ours("atan2", y, x)
    np.testing.assert_array_equal(ours("atan2", y, x, width=4), found)
    exact = np.arctan2(y.astype(np.longdouble), x.astype(np.longdouble))
    known = ~np.isnan(exact)
    np.testing.assert_array_equal(np.isnan(found), ~known)
    np.testing.assert_array_equal(np.signbit(found[known]), np.signbit(exact[known]))
    assert np.max(abs(found - exact)[known] / np.spacing(abs(found[known]))) < 2


def test_the_values_that_people_know_are_exact():
    assert list(ours("sin", np.array([0, np.pi / 2, np.pi]))) == [0, 1, 1.2246467991473532e-16]
    assert list(ours("cos", np.array([0, np.pi, 2 * np.pi]))) == [1, -1, 1]
    assert list(ours("atan2", [0, 1, 1, 1, 0], [1, 1, 0, -1, -1])) == [np.pi / 4 * k for k in range(5)]
    assert list(ours("exp", np.array([0.0, -1e4]))) == [1, 0]
    assert list(ours("log", np.array([1, np.e]))) == [0, 1]
