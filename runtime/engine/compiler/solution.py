"""Writes `linalg._solve`: Gauss's elimination on half of a symmetric matrix, in a straight line if that is small."""

from __future__ import annotations

from typing import Any

from .matrix_code import REAL, Matrix, MatrixCode, Number


def write_solution(code: MatrixCode, M: Matrix, b: Matrix, size: Number) -> None:
    """Replace b, which is a row, by inv(M) b. The factors are left below M's diagonal."""
    builder = code.builder

    def entry(matrix: Matrix, i: Number, j: Number) -> Any:
        return builder.load(code.at(matrix, i, j), typ=REAL)

    def add(matrix: Matrix, i: Number, j: Number, factor: Any, value: Any) -> None:
        builder.store(code.multiply_add(factor, value, entry(matrix, i, j)), code.at(matrix, i, j))

    for i, _ in code.pieces(0, size, 1):
        reciprocal = builder.fdiv(REAL(1), entry(M, i, i))
        for row, _ in code.pieces(code.plus(i, 1), size, 1):
            factor = builder.fmul(builder.fneg(entry(M, i, row)), reciprocal)
            builder.store(factor, code.at(M, row, i))
            for j, _ in code.pieces(row, size, 1):
                add(M, row, j, factor, entry(M, i, j))
            add(b, 0, row, factor, entry(b, 0, i))
        builder.store(builder.fmul(entry(b, 0, i), reciprocal), code.at(b, 0, i))
    for done, _ in code.pieces(0, size, 1):
        i = code.minus(size, code.plus(done, 1))
        for row, _ in code.pieces(0, i, 1):
            add(b, 0, row, entry(M, i, row), entry(b, 0, i))
