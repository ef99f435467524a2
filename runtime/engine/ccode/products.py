"""Has the matrix templates of `compiler/` written for a processor with no vectors."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from ..compiler.matrix_code import MOST_UNROLLED, REAL, Matrix, MatrixCode, Number, vector, within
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


def is_tile(symbol: str) -> bool:
    """Whether a function computes a tile of a product."""
    return ".tile." in symbol


def _scalar_function(found: re.Match[str]) -> str:
    template = _TEMPLATES[found[2]]
    function = ir.Function(ir.Module(), template.prototype, found[1])
    known = [None if word == "None" else int(word) for word in found[3].split(".")]
    write = _product if template is PRODUCT else template.write
    _write(template._replace(write=lambda code, *rest: write(_ScalarCode(code), *rest)), function, known)
    own = (each for each in function.module.functions if each.blocks)
    scalar = re.sub(r"<double ([^>]*)>", r"\1", "\n".join(map(str, own)))
    return scalar.replace("<1 x double>", "double").replace(".v1f64", ".f64")


class _Tile(NamedTuple):
    """The shape of a part of a product."""

    height: int
    width: int
    adds: bool
    mirrored: bool  # it is stored in the upper triangle too
    diagonal: bool  # only its lower triangle is computed


def _product(code: MatrixCode, numbers: list[Number], matrices: list[Matrix], scale: Any) -> None:
    """out = base + scale A B, in square tiles that are summed in registers."""
    adds, symmetric, rows, depth, columns = numbers
    out, base, A, B = matrices
    sizes = rows, depth, columns
    is_tiled = all(within(size, 2, math.inf) for size in sizes) and math.prod(sizes) >= LEAST_TILED
    is_tiled &= all(isinstance(stride, int) for matrix in matrices for stride in matrix[1:])
    mirrored = bool(symmetric) and within(rows, 0, MOST_UNROLLED)  # in a loop, the diagonal is not known

    def pieces(start: Number, stop: Number) -> Iterator[tuple[Number, int]]:
        return MatrixCode.pieces(code, start, stop, TILE) if is_tiled else code.pieces(start, stop)

    for j, width in pieces(0, columns):
        for i, height in pieces(j if symmetric else 0, rows):
            tile = _Tile(height, width, bool(adds), mirrored, bool(symmetric) and i == j)
            corners = [(out, i, j), (out.T, i, j), (base, i, j), (A, i, 0), (B, 0, j)]
            parts = [matrix._replace(data=code.at(matrix, *corner)) for matrix, *corner in corners]
            (_call_tile if is_tiled else _write_tile)(code, tile, depth, parts, scale)
    if symmetric and not mirrored:
        for i, _ in code.pieces(0, rows):
            for j, _ in code.pieces(0, i):
                code.builder.store(_entry(code, out, i, j), code.at(out, j, i))


def _call_tile(code: MatrixCode, tile: _Tile, depth: int, parts: list[Matrix], scale: Any) -> None:
    """Tiles of one shape share a function. That saves flash, and C compilers share out its registers well."""
    product = code.builder.function
    arguments = [*(part.data for part in parts), scale]
    name = f"{product.name}.tile.{'.'.join(str(int(each)) for each in tile)}"
    if name not in product.module.globals:
        function = ir.Function(product.module, ir.FunctionType(ir.VoidType(), [each.type for each in arguments]), name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = _ScalarCode(MatrixCode(function))
        passed = [part._replace(data=data) for part, data in zip(parts, function.args, strict=False)]
        _write_tile(inner, tile, depth, passed, function.args[-1])
        inner.builder.ret_void()
    code.builder.call(product.module.globals[name], arguments)


def _write_tile(code: MatrixCode, tile: _Tile, depth: Number, parts: list[Matrix], scale: Any) -> None:
    out, mirror, base, A, B = parts
    builder = code.builder
    places = itertools.product(range(tile.height), range(tile.width))
    sums = {(r, c): code.local(REAL) for r, c in places if not (tile.diagonal and c > r)}
    for place, total in sums.items():
        first = _entry(code, base, *place) if tile.adds else REAL(-0.0 if depth else 0.0)  # -0 folds away
        builder.store(first, total)
    for k, _ in code.pieces(0, depth):
        right = [_entry(code, B, k, c) for c in range(tile.width)]
        for r, row in itertools.groupby(sums, lambda place: place[0]):
            left = builder.fmul(scale, _entry(code, A, r, k))
            for place in row:
                builder.store(code.multiply_add(left, right[place[1]], builder.load(sums[place])), sums[place])
    for (r, c), total in sums.items():
        builder.store(builder.load(total), code.at(out, r, c))
        if tile.mirrored and not (tile.diagonal and r == c):
            builder.store(builder.load(total), code.at(out.T if tile.diagonal else mirror, r, c))


def _entry(code: MatrixCode, matrix: Matrix, i: Number, j: Number) -> Any:
    return code.builder.load(code.at(matrix, i, j), typ=REAL)
