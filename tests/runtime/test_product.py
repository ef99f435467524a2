"""The compiled matrix products against NumPy: first the code as it is written, then as blocks reach it."""

import ctypes

import llvmlite.binding as llvm
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from blockrun.runtime import Block, Builder, Output, Param, linalg
from blockrun.runtime.engine.compiler import optimise
from blockrun.runtime.engine.compiler.product import NAME, NUMBERS, specialise


def compiled_product(numbers, known, scale, arrays):
    """Runs the function that is written when only the `known` numbers are constants."""
    tail = ["double %scale", "ptr %out", "ptr %A", "ptr %B"]
    given = [f"i64 %n{i}" for i in range(NUMBERS)]
    passed = [f"i64 {number}" if fixed else name for number, fixed, name in zip(numbers, known, given, strict=True)]
    text = f"define void @f({', '.join(given + tail)}) {{\ncall void @{NAME}({', '.join(passed + tail)})\nret void\n}}"
    with llvm.create_mcjit_compiler(llvm.parse_assembly(specialise(text)), optimise.host_machine()) as engine:
        prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * NUMBERS, ctypes.c_double, *[ctypes.c_void_p] * 3)
        prototype(engine.get_function_address("f"))(*numbers, scale, *(array.ctypes.data for array in arrays))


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
    numbers = [int(adds), int(symmetric), *A.shape, B.shape[1], *out.strides, *A.strides, *B.strides]
    known = [True, True, *(random.random(NUMBERS - 2) < (1 if seed < 28 else 0.5))]
    compiled_product(numbers, known, -0.5, (out, A, B))
    assert_allclose(out, before * adds - 0.5 * left @ right, atol=1e-12)
    assert np.isfinite(room).sum() == out.size
    if symmetric:
        assert_array_equal(out, out.T)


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
