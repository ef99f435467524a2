"""The compiled matrix products against NumPy: first the code as it is written, then as blocks reach it."""

import ctypes

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import Block, Builder, Output, Param, linalg
from blockrun.runtime.engine.compiler import optimise, product
from blockrun.runtime.engine.compiler.specialise import PRODUCT, SINCOS, SOLUTION, WHITENING, specialise


def run_compiled(template, sizes, known, reals, arrays):
    """Runs the function that is written when only the `known` of the sizes and strides are constants."""
    numbers = [*sizes, *(stride for array in arrays for stride in array.strides)]
    tail = [f"double %real{i}" for i in range(len(reals))] + [f"ptr %array{i}" for i in range(len(arrays))]
    given = [f"i64 %n{i}" for i in range(len(numbers))]
    passed = [f"i64 {number}" if fixed else name for number, fixed, name in zip(numbers, known, given, strict=True)]
    call = f"call void @{template.name}({', '.join(passed + tail)})"
    text = f"define void @f({', '.join(given + tail)}) {{\n{call}\nret void\n}}"
    kinds = [ctypes.c_int64] * len(numbers) + [ctypes.c_double] * len(reals) + [ctypes.c_void_p] * len(arrays)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(specialise(text)), optimise.host_machine()) as engine:
        function = ctypes.CFUNCTYPE(None, *kinds)(engine.get_function_address("f"))
        function(*numbers, *reals, *(array.ctypes.data for array in arrays))


def laid_out(random, values):
    """The values by rows, by columns or with gaps, and the larger array that holds them, which is otherwise NaN."""
    step, turned = random.choice([1, 1, 1, 2, -1]), random.random() < 0.4
    rows, columns = values.T.shape if turned else values.shape
    room = np.full((rows + 2, abs(step) * columns + 2), np.nan)
    view = room[1:-1, 1:-1][:, ::step]
    view = view.T if turned else view
    view[...] = values
    return view, room


@pytest.mark.parametrize("seed", range(40))
def test_any_sizes_and_strides_give_numpys_product_and_touch_nothing_else(seed):
    random = np.random.default_rng(seed)
    (m, k, n), adds, symmetric = random.integers(0, [9, 9, 23, 37][seed % 4], 3), seed % 3 > 0, seed % 3 == 2
    left = random.normal(size=(m, k))
    right = left.T * random.normal(size=(k, 1)) if symmetric else random.normal(size=(k, n))
    before = random.normal(size=(m, right.shape[1]))
    before = before + before.T if symmetric else before
    (out, room), (A, _), (B, _) = (laid_out(random, values) for values in (before, left, right))
    base = out if seed % 2 else laid_out(random, before)[0]
    sizes = [int(adds), int(symmetric), *A.shape, B.shape[1]]
    known = [True, True, *(random.random(PRODUCT.integers - 2) < (1 if seed < 28 else 0.5))]
    run_compiled(PRODUCT, sizes, known, [-0.5], (out, base, A, B))
    assert_allclose(out, before * adds - 0.5 * left @ right, atol=1e-12)
    assert np.isfinite(room).sum() == out.size
    if symmetric:
        assert_array_equal(out, out.T)


@pytest.mark.parametrize("seed", range(16))
def test_whitening_solves_by_numpys_cholesky_factor_and_touches_nothing_else(seed):
    random = np.random.default_rng(seed)
    size, columns = seed if seed < 12 else random.integers(1, 30), random.integers(0, 14)
    root = random.normal(size=(size, size))
    before = root @ root.T + np.eye(size), random.normal(size=(size, columns)), random.normal(size=(1, size))
    (S, V, e), rooms = zip(*(laid_out(random, values) for values in before), strict=True)
    known = random.random(WHITENING.integers) < (1 if seed < 12 else 0.5)
    run_compiled(WHITENING, [size, columns], known, [], (S, V, e))
    L = np.linalg.cholesky(before[0])
    assert_allclose(np.c_[V, e.T], np.linalg.solve(L, np.c_[before[1], before[2].T]), atol=1e-12)
    assert_allclose(S.diagonal(), L.diagonal() ** 2, rtol=1e-12)
    assert [np.isfinite(room).sum() for room in rooms] == [S.size, V.size, e.size]


@pytest.mark.parametrize("rows", [[[1, 1], [1, 1]], [[1, 2], [2, 1]], [[0, 0], [0, 1]], [[-1, 0], [0, -1]]])
def test_whitening_leaves_nan_for_a_pivot_that_is_not_positive(rows):
    S, V = np.array(rows, dtype=float), np.ones((2, 1))
    run_compiled(WHITENING, [2, 1], [True] * WHITENING.integers, [], (S, V, np.ones((1, 2))))
    assert np.isnan(S.diagonal()).any()
    assert np.isnan(V).any()


@pytest.mark.parametrize(("size", "known"), [(0, True), (1, True), (5, True), (13, True), (6, False)])
def test_solving_agrees_with_numpy_and_touches_nothing_else(size, known):
    random = np.random.default_rng(size)
    root = random.normal(size=(size, size))
    before = root @ root.T + np.eye(size), random.normal(size=(1, size))
    (M, b), rooms = zip(*(laid_out(random, values) for values in before), strict=True)
    run_compiled(SOLUTION, [size], [known] * SOLUTION.integers, [], (M, b))
    assert_allclose(b.T, np.linalg.solve(before[0], before[1].T), atol=1e-12)
    assert [np.isfinite(room).sum() for room in rooms] == [M.size, b.size]


@pytest.mark.parametrize(("size", "known"), [(7, True), (15, True), (7, False)])
def test_sines_and_cosines_agree_with_numpy_and_touch_nothing_else(size, known):
    random = np.random.default_rng(size)
    arrays, rooms = zip(*(laid_out(random, random.normal(size=(1, size))) for _ in range(3)), strict=True)
    run_compiled(SINCOS, [size], [known] * SINCOS.integers, [], arrays)
    assert_allclose(arrays[:2], [np.sin(arrays[2]), np.cos(arrays[2])], atol=1e-15)
    assert [np.isfinite(room).sum() for room in rooms] == [size] * 3


@pytest.mark.parametrize("symmetric", [False, True])
def test_a_large_product_has_the_same_bits_in_vectors_of_any_width(symmetric, monkeypatch):
    random = np.random.default_rng(0)
    A = random.normal(size=(31, 11))
    B = A.T if symmetric else random.normal(size=(11, 31))
    results = np.zeros((2, 31, 31))
    for width, out in zip((4, 8), results, strict=True):
        monkeypatch.setattr(product, "_widest_vector", lambda width=width: width)
        run_compiled(PRODUCT, [0, int(symmetric), 31, 11, 31], [True] * PRODUCT.integers, [1.0], (out, out, A, B))
    assert_allclose(results[0], A @ B, atol=1e-12)
    assert_array_equal(*results)


def test_the_helpers_compile_for_whole_numbers_and_for_sizes_that_change():
    class Growing(Block):
        y, Y = Output("n"), Output("n", "n")
        A = Param("n", "n")

        def setup(self):
            self.counts = np.arange(len(self.A))

        def output(self):
            n = self.tick
            linalg.matvec(self.y[:n], self.A[:n], self.counts)
            linalg.matmul(self.Y[:n, :n], self.A[:n], self.A[:, :n])

    A = np.random.default_rng(0).normal(size=(14, 14))
    builder = Builder(rate=1, duration=15)
    builder.add("mine", Growing, A=A)
    builder.log("mine.y", "mine.Y")
    result = builder.build().run()
    assert result.in_python == {}
    for n in range(15):
        assert_allclose(result["mine.y"][n], np.pad(A[:n] @ np.arange(14), (0, 14 - n)), atol=1e-12)
        assert_allclose(result["mine.Y"][n], np.pad((A @ A)[:n, :n], (0, 14 - n)), atol=1e-12)
