"""Has the matrix templates of `compiler/` written for a processor with no vectors."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from llvmlite import ir

from ..compiler.matrix_code import REAL, Matrix, MatrixCode, Number, vector, within
from ..compiler.specialise import _TEMPLATES, PRODUCT, _write

TILE = 3  # nine sums and their factors fit the 16 registers of a Cortex-M7
LEAST_TILED = 100  # multiplications. Fewer are written into their kernel

_DEFINITION = re.compile(r'^define internal void @"((blockrun\.[a-z]+)\.([-\w.]+))"\(.*?^}', re.MULTILINE | re.DOTALL)


class _ScalarCode(MatrixCode):
    """Takes every range one number at a time, so each vector has one element."""

    def __init__(self, code: MatrixCode) -> None:
        self.builder = code.builder

    def pieces(self, start: Number, stop: Number, *steps: int) -> Iterator[tuple[Number, int]]:
        return super().pieces(start, stop, 1) if isinstance(stop, int) else super().pieces(start, stop)

    def shuffle(self, first: Any, second: Any, picks: Sequence[int]) -> Any:
        return second if picks[0] else first

    def splat(self, number: Any, width: int) -> Any:
        return self.builder.bitcast(number, vector(1))


def with_scalar_templates(text: str) -> str:
    """A kernel's module, with each function that `specialise` wrote for the host written again."""
    return _DEFINITION.sub(_scalar_function, text)


def _scalar_function(found: re.Match[str]) -> str:
    template = _TEMPLATES[found[2]]
    function = ir.Function(ir.Module(), template.prototype, found[1])
    known = [None if word == "None" else int(word) for word in found[3].split(".")]
    write = _product if template is PRODUCT else template.write
    _write(template._replace(write=lambda code, *rest: write(_ScalarCode(code), *rest)), function, known)
    scalar = re.sub(r"<double ([^>]*)>", r"\1", str(function))
    if template is PRODUCT and _is_tiled(*known[2:5]):  # C compilers share out registers well only in a short function
        scalar = scalar.replace("alwaysinline", "noinline")
    return scalar.replace("<1 x double>", "double").replace(".v1f64", ".f64")


def _is_tiled(*sizes: Number) -> bool:
    return all(within(size, 2, math.inf) for size in sizes) and math.prod(sizes) >= LEAST_TILED


def _product(code: MatrixCode, numbers: list[Number], matrices: list[Matrix], scale: Any) -> None:
    """out = base + scale A B, in square tiles that are summed in registers."""
    adds, symmetric, rows, depth, columns = numbers
    out, base, A, B = matrices
    builder = code.builder
    side = TILE if _is_tiled(rows, depth, columns) else 1

    def pieces(start: Number, stop: Number) -> Iterator[tuple[Number, int]]:
        return MatrixCode.pieces(code, start, stop, side) if side > 1 else code.pieces(start, stop)

    def entry(matrix: Matrix, i: Number, j: Number) -> Any:
        return builder.load(code.at(matrix, i, j), typ=REAL)

    for j, width in pieces(0, columns):
        for i, height in pieces(j if symmetric else 0, rows):
            tile = itertools.product(range(height), range(width))
            sums = {(r, c): code.local(REAL) for r, c in tile if not (symmetric and i == j and c > r)}
            places = {(r, c): (code.plus(i, r), code.plus(j, c)) for r, c in sums}
            for place, total in sums.items():
                first = entry(base, *places[place]) if adds else REAL(-0.0 if depth else 0.0)  # -0 folds away
                builder.store(first, total)
            for k, _ in code.pieces(0, depth):
                right = [entry(B, k, code.plus(j, c)) for c in range(width)]
                for r, row in itertools.groupby(sums, lambda place: place[0]):
                    left = builder.fmul(scale, entry(A, code.plus(i, r), k))
                    for place in row:
                        total = code.multiply_add(left, right[place[1]], builder.load(sums[place]))
                        builder.store(total, sums[place])
            for place, total in sums.items():
                builder.store(builder.load(total), code.at(out, *places[place]))
    if symmetric:
        for i, _ in code.pieces(0, rows):
            for j, _ in code.pieces(0, i):
                builder.store(entry(out, i, j), code.at(out, j, i))
