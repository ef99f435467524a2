import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

U, V, W = np.random.default_rng(0).normal(size=(3, 20, 3))
MATRIX = np.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("u", "k", "expected"),
    [
        (U, -2, -2 * U),
        (U, [1, 2, 3], U * [1, 2, 3]),
        (U[:, 0], [1, 2], np.outer(U[:, 0], [1, 2])),
        (U, MATRIX, U @ MATRIX.T),
        (U, [[1, 2, 3]], U @ [[1], [2], [3]]),
        (U[:, 0], [[1], [2]], np.outer(U[:, 0], [1, 2])),
    ],
)
def test_gain(drive, u, k, expected):
    assert_allclose(drive("gain", {"u": u}, k=k)["y"], expected, strict=True)


@pytest.mark.parametrize(("signs", "expected"), [({}, U + V + W), ({"signs": "- + -"}, V - U - W)])
def test_sum(drive, signs, expected):
    assert_allclose(drive("sum", {"u": [U, V, W]}, **signs)["y"], expected)


def test_a_sum_of_one_input_can_negate_it(drive):
    assert_array_equal(drive("sum", {"u": U}, signs="-")["y"], -U)


def test_a_product_spreads_a_number_over_a_vector(drive):
    assert_allclose(drive("product", {"u": [U, V[:, 0], W]})["y"], U * V[:, :1] * W)


def test_a_product_multiplies_units(refused):
    (problem,) = refused("""
        version: 1
        rate: 10
        blocks:
          speed: {type: constant, value: 2 m/s}
          time: {type: constant, value: 3 s}
          way: {type: product, in: [speed, time]}
          right: {type: saturation, in: way, min: 0 m, max: 1 m}
          wrong: {type: saturation, in: way, min: 0, max: 1 s}
    """)
    assert problem.where.line == 8


def test_saturation_with_limits_per_element(drive):
    low, high = [-np.inf, -0.5, 0.2], [0, np.inf, 0.2]
    assert_array_equal(drive("saturation", {"u": U}, min=low, max=high)["y"], np.clip(U, low, high))


def test_dead_zone(drive):
    y = drive("dead_zone", {"u": [-1e300, -3, -1, 0, 2, 2.5, 1e300]}, min=-1, max=2)["y"]
    assert_array_equal(y, [-1e300, -2, 0, 0, 0, 0.5, 1e300])


@pytest.mark.parametrize("size", [1, 2, 3, 50])
def test_lookup_is_numpys_interpolation(drive, size):
    rng = np.random.default_rng(size)
    points, values = np.sort(rng.normal(size=size)), rng.normal(size=size)
    u = np.r_[points, U.ravel(), -1e300, 1e300]
    y = drive("lookup", {"u": u}, points=points, values=values)["y"]
    assert_allclose(y, np.interp(u, points, values), atol=1e-12)


@pytest.mark.parametrize(
    ("kind", "u", "params", "cause"),
    [
        ("gain", U, {}, "k"),
        ("gain", U, {"k": [1, 2]}, "takes 2 values"),
        ("gain", U, {"k": MATRIX.T}, "takes 2 values"),
        ("sum", [U, V], {"signs": "+-+"}, "3 signs for 2 inputs"),
        ("sum", [U, V], {"signs": "+"}, "1 sign for 2 inputs"),
        ("sum", [U, V], {"signs": "+*"}, "only + and -"),
        ("saturation", U, {"min": [0, 2, 0], "max": 1}, "a min of 2 and a max of 1"),
        ("saturation", U, {"min": np.inf, "max": np.inf}, "nothing lies between"),
        ("dead_zone", U, {"min": 1, "max": -1}, "nothing lies between"),
        ("lookup", U, {"points": [0, 2, 2], "values": [0, 1, 2]}, "must increase, but 2 follows 2"),
        ("lookup", U, {"points": [0, 1], "values": [0, 1, 2]}, "takes 2 values"),
    ],
)
def test_refusals(refusal, kind, u, params, cause):
    assert cause in refusal(kind, {"u": u}, **params)
