import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import linalg


@pytest.fixture(params=range(10))
def rng(request):
    return np.random.default_rng(request.param)


def test_products_are_numpys_for_any_sizes(rng):
    n, m, p = rng.integers(0, 5, 3)
    A, B, M, x, y = (rng.normal(size=shape) for shape in [(n, m), (m, p), (m, m), m, m])
    vector, matrix = np.full(n, np.nan), np.full((n, p), np.nan)
    linalg.matvec(vector, A, x)
    linalg.matmul(matrix, A, B)
    assert_allclose(vector, A @ x)
    assert_allclose(matrix, A @ B)
    linalg.add_matvec(vector, A, y, -2.0)
    assert_allclose(vector, A @ (x - 2 * y))
    assert linalg.dot(x, y) == pytest.approx(x @ y)
    assert linalg.quadratic(x, M) == pytest.approx(x @ M @ x)


@pytest.mark.parametrize(
    ("helper", "shapes"),
    [
        (linalg.matvec, [2, (2, 3), 2]),
        (linalg.add_matvec, [3, (2, 3), 3]),
        (linalg.matmul, [(2, 2), (2, 3), (2, 2)]),
        (linalg.add_symmetric, [(2, 2), (2, 3), (3, 2)]),
        (linalg.dot, [2, 3]),
        (linalg.quadratic, [2, (3, 3)]),
        (linalg.whiten, [(2, 2), (3, 1), 2]),
        (linalg.whiten, [(2, 2), (2, 1), 3]),
    ],
)
def test_sizes_that_do_not_fit_are_refused(helper, shapes):
    with pytest.raises(ValueError, match=r"not fit"):
        helper(*map(np.ones, shapes))


def test_a_symmetric_sum_is_exactly_symmetric(rng):
    A, root, out = rng.normal(size=(4, 3)), rng.normal(size=(3, 3)), np.eye(4)
    linalg.add_symmetric(out, A @ root @ root.T, A, -0.5)
    assert_allclose(out, np.eye(4) - 0.5 * A @ root @ root.T @ A.T)
    assert_array_equal(out, out.T)


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
def test_whiten_solves_by_the_cholesky_factor(rng, scale):
    n = rng.integers(1, 8)
    root, V, e = rng.normal(size=(n, n)), rng.normal(size=(n, 3)), rng.normal(size=n)
    S = scale * (root @ root.T + np.eye(n))
    expected, log_det = np.linalg.solve(np.linalg.cholesky(S), np.c_[V, e]), np.linalg.slogdet(S)[1]
    assert linalg.whiten(S, V, e) == pytest.approx(log_det, rel=1e-12)
    assert_allclose(np.c_[V, e], expected, rtol=1e-9)


@pytest.mark.parametrize("S", [[[1, 1], [1, 1]], [[1, 2], [2, 1]], [[0, 0], [0, 1]]])
def test_whiten_gives_nan_for_a_matrix_that_is_not_positive_definite(S):
    assert np.isnan(linalg.whiten(np.array(S, dtype=float), np.ones((2, 1)), np.ones(2)))
