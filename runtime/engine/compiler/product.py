"""Writes `linalg._product` as vector instructions, in tiles that are summed in registers."""

from __future__ import annotations

import itertools
import math
from functools import cache, reduce
from typing import Any, NamedTuple

import llvmlite.binding as llvm
from llvmlite import ir

from .kernel import VECTOR_SIZE
from .matrix_code import MOST_UNROLLED, REAL, Matrix, MatrixCode, Number, vector, vector_parts, within

TILE_ROWS = 4
TILE_VECTORS = 2  # in each row: eight sums in flight fill two multiply-add units
LEAST_LARGE = 16  # columns. From here on a product takes the processor's widest vectors
MOST_PACKED = 512  # rows of B, which then take up to 64 kB of the stack


class Product(NamedTuple):
    """out = base + scale A B, where A has `depth` columns."""

    code: MatrixCode
    out: Matrix
    base: Matrix | None
    scale: Any
    A: Matrix
    B: Matrix
    depth: Number

    def write(self, rows: Number, columns: Number, symmetric: bool = False) -> None:
        code = self.code
        if self.depth == 0 and self.base == self.out:
            return
        large = within(columns, LEAST_LARGE, math.inf) and within(rows, TILE_ROWS, math.inf)
        reused = within(rows, MOST_UNROLLED + 1, math.inf) and within(self.depth, 1, MOST_PACKED)
        step = TILE_VECTORS * (_widest_vector() if large else VECTOR_SIZE)
        packs = reused and (large or self.B.across != 8)
        room = Matrix(code.local(ir.ArrayType(REAL, self.depth * step)), 8 * step, 8) if packs else None
        for j, width in code.pieces(0, columns, step, VECTOR_SIZE):
            panel = code.corner(self.B, 0, j)
            if room:
                panel = self.packed(panel, width, room)
            for i, height in code.pieces(j if symmetric else 0, rows, TILE_ROWS):
                needed = i + height - j if symmetric and isinstance(i, int) and isinstance(j, int) else width
                self.tile(panel, i, j, height, min(width, needed), large)
        if symmetric:
            self.mirror(rows)

    def packed(self, panel: Matrix, width: int, copy: Matrix) -> Matrix:
        """A copy by rows of some columns of B, so that they are transposed and aligned once and not for each tile."""
        code = self.code
        for k, count in code.parts(0, self.depth):
            for start, length in vector_parts(width):
                code.store(copy, k, start, code.load(panel, k, start, count, length))
        return copy

    def tile(self, panel: Matrix, i: Number, j: Number, height: int, width: int, large: bool) -> None:
        """Write the code for one tile of out, which is summed in registers. `panel` has its columns of B."""
        code = self.code
        builder = code.builder
        strips = vector_parts(width, _widest_vector() if large else VECTOR_SIZE)
        # A small tile would wait for each multiply-add in turn, so it sums the even and the odd terms apart.
        # A large product's tiles differ between processors, and its rounding must not.
        ways = 2 if not large and height * len(strips) <= 4 and not within(self.depth, 0, 3) else 1
        sums = {}
        for way, r, (start, length) in itertools.product(range(ways), range(height), strips):
            sums[way, r, start] = code.local(vector(length))
            builder.store(vector(length)([-0.0 if self.depth else 0.0] * length), sums[way, r, start])  # -0 folds away
        for k, count in code.parts(0, self.depth):
            blocks = {start: code.load(panel, k, start, count, length) for start, length in strips}
            for step, r in itertools.product(range(count), range(height)):
                a = builder.load(code.at(self.A, code.plus(i, r), code.plus(k, step)), typ=REAL)
                for start, block in blocks.items():
                    total = sums[step % ways, r, start]
                    builder.store(code.multiply_add(a, block[step], builder.load(total)), total)
        for r, (start, length) in itertools.product(range(height), strips):
            place = code.plus(i, r), code.plus(j, start)
            total = reduce(builder.fadd, [builder.load(sums[way, r, start]) for way in range(ways)])
            (before,) = code.load(self.base, *place, 1, length) if self.base else [vector(length)([-0.0] * length)]
            code.store(self.out, *place, [code.multiply_add(self.scale, total, before)])

    def mirror(self, size: Number) -> None:
        """Copy the lower triangle of out to the upper."""
        code = self.code
        for i, height in code.parts(0, size):
            for j, width in code.parts(0, i):
                code.store(self.out, j, i, code.transposed(code.load(self.out, i, j, height, width)))
            lower = code.load(self.out, i, i, height, height)
            picks = ([c + height * (c > r) for c in range(height)] for r in range(height))
            code.store(self.out, i, i, list(map(code.shuffle, lower, code.transposed(lower), picks)))


@cache
def _widest_vector() -> int:
    return 8 if llvm.get_host_cpu_features().get("avx512f", False) else VECTOR_SIZE
