"""Writes `linalg._whiten` as vector instructions: Cholesky's method, four rows at a time.

Products take the rows above out of those four, and the rest is done in registers. So a small matrix is never stored
between one pivot and the next, and a large one is nearly all products.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

from .matrix_code import REAL, Matrix, MatrixCode, Number
from .product import TILE_ROWS, Product

Factors = dict[tuple[int, int], Any]  # for (r, i): how much of row i is added to row r


def write_whitening(code: MatrixCode, S: Matrix, size: Number, sides: list[tuple[Matrix, Number]]) -> None:
    """With S = L L', replace each side, which comes with its number of columns, by inv(L) times itself.

    S is left with the pivots on its diagonal, and to the right of each four of those, that part of L'.
    """
    for first, height in code.pieces(0, size, TILE_ROWS):
        above = code.corner(S, 0, first)
        remaining = code.minus(size, first)
        for matrix, columns in [(above, remaining), *sides]:
            rows = code.corner(matrix, first, 0)
            Product(code, rows, rows, REAL(-1), above.T, matrix, first).write(height, columns)
        factors, scales = _factorise(code, code.corner(S, first, first), height)
        beside = code.corner(above, 0, height), code.minus(remaining, height)
        for matrix, columns in [beside, *sides]:
            _substitute(code, code.corner(matrix, first, 0), columns, factors, scales)


def _factorise(code: MatrixCode, S: Matrix, size: int) -> tuple[Factors, list[Any]]:
    """The factors that eliminate below the diagonal of a small block, and 1 over the root of each pivot."""
    builder = code.builder
    upper = itertools.combinations_with_replacement(range(size), 2)
    entries = {(r, c): builder.load(code.at(S, r, c), typ=REAL) for r, c in upper}
    factors: Factors = {}
    scales = []
    for i in range(size):
        reciprocal = builder.fdiv(REAL(1), entries[i, i])  # the next pivot waits for this alone, and not for the root
        for r in range(i + 1, size):
            factors[r, i] = builder.fmul(builder.fneg(entries[i, r]), reciprocal)
            for c in range(r, size):
                entries[r, c] = code.multiply_add(factors[r, i], entries[i, c], entries[r, c])
        pivot = builder.select(builder.fcmp_ordered(">", entries[i, i], REAL(0)), entries[i, i], REAL(math.nan))
        builder.store(pivot, code.at(S, i, i))
        scales.append(builder.fmul(code.intrinsic("sqrt", pivot), reciprocal))
    return factors, scales


def _substitute(code: MatrixCode, matrix: Matrix, columns: Number, factors: Factors, scales: list[Any]) -> None:
    """Do to the first rows of a matrix what `_factorise` did to its block."""
    for j, width in code.parts(0, columns):
        rows = [code.load(matrix, r, j, 1, width)[0] for r in range(len(scales))]
        for (r, i), factor in factors.items():
            rows[r] = code.multiply_add(factor, rows[i], rows[r])
        scaled = [code.builder.fmul(code.splat(scale, width), row) for scale, row in zip(scales, rows, strict=True)]
        code.store(matrix, 0, j, scaled)
