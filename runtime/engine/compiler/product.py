"""Writes `linalg._product` as vector instructions, for the sizes and strides of each call.

numba's types hold no shapes, so a kernel first calls a function that does not exist. Once LLVM has carried the
constants to that call, `specialise` writes the function. What is still unknown then stays an argument.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from llvmlite import ir

from .kernel import VECTOR_SIZE

TILE_COLUMNS = 2 * VECTOR_SIZE  # by VECTOR_SIZE rows: eight sums in flight fill two multiply-add units
MOST_UNROLLED = 8

INT = ir.IntType(64)
REAL = ir.DoubleType()
INDEX = ir.IntType(32)
VECTOR = ir.VectorType(REAL, VECTOR_SIZE)
ZERO = VECTOR([0.0] * VECTOR_SIZE)
MINUS_ZERO = VECTOR([-0.0] * VECTOR_SIZE)  # x + -0.0 is x, and folds away

NAME = "blockrun.product"
FUSED = f"llvm.fmuladd.v{VECTOR_SIZE}f64"
# Whether to add and to mirror; rows, depth and columns; two strides in bytes for each of out, A and B.
NUMBERS = 11
PROTOTYPE = ir.FunctionType(ir.VoidType(), [*[INT] * NUMBERS, REAL, *[ir.PointerType()] * 3])

Number = Any  # an int if it is known now, else a value of the running code


def specialise(text: str) -> str:
    """A module's text, with a function of its own for each kind of product that it asks for."""
    module = ir.Module()
    ir.Function(module, ir.FunctionType(VECTOR, [VECTOR] * 3), FUSED)

    def rename(call: re.Match[str]) -> str:
        words = [argument.split()[-1] for argument in re.sub(r"\(.*?\)", "", call[1]).split(", ")[:NUMBERS]]
        known = [int(word) if re.fullmatch(r"-?\d+", word) else None for word in words]
        name = ".".join([NAME, *map(str, known)])
        if name not in module.globals:
            _Product(ir.Function(module, PROTOTYPE, name), known)
        return f'call void @"{name}"({call[1]}'

    text = re.sub(rf"call void @{re.escape(NAME)}\((.*)", rename, text)
    return "\n".join([text, *map(str, module.functions)])


class _Matrix(NamedTuple):
    data: Any
    down: Number
    across: Number

    @property
    def T(self) -> _Matrix:
        return _Matrix(self.data, self.across, self.down)


class _Product:
    """Writes the body of one product. `known` has each of the NUMBERS that is a constant, and None for the others."""

    def __init__(self, function: Any, known: list[int | None]) -> None:
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        self.builder: Any = ir.IRBuilder(function.append_basic_block())
        self.fused = function.module.globals[FUSED]
        numbers = [given if number is None else number for number, given in zip(known, function.args, strict=False)]
        self.adds, symmetric, rows, self.depth, columns, *strides = numbers
        self.scale, *data = function.args[NUMBERS:]
        self.out, self.A, self.B = map(_Matrix, data, strides[::2], strides[1::2])
        self.sums = [
            [self.builder.alloca(VECTOR) for _ in range(TILE_COLUMNS // VECTOR_SIZE)] for _ in range(VECTOR_SIZE)
        ]

        for i, height in self.pieces(rows, VECTOR_SIZE):
            for j, width in self.pieces(self.plus(i, height) if symmetric else columns, TILE_COLUMNS, VECTOR_SIZE):
                self.tile(i, j, height, width)
        if symmetric:
            self.mirror(rows)
        self.builder.ret_void()

    def tile(self, i: Number, j: Number, height: int, width: int) -> None:
        """Write the code for one tile of out, which is summed in registers."""
        builder = self.builder
        strips = [(self.plus(j, start), min(VECTOR_SIZE, width - start)) for start in range(0, width, VECTOR_SIZE)]
        for row in self.sums:
            for total in row:
                builder.store(MINUS_ZERO if self.depth else ZERO, total)
        for k, count in self.pieces(self.depth, VECTOR_SIZE):
            blocks = [self.load(self.B, k, start, count, length) for start, length in strips]
            for step in range(count):
                for r in range(height):
                    a = self.splat(builder.load(self.at(self.A, self.plus(i, r), self.plus(k, step)), typ=REAL))
                    for block, total in zip(blocks, self.sums[r], strict=False):
                        builder.store(self.multiply_add(a, block[step], builder.load(total)), total)
        for strip, (start, length) in enumerate(strips):
            before = self.load(self.out, i, start, height, length) if self.adds else [MINUS_ZERO] * height
            sums = [builder.load(row[strip]) for row in self.sums[:height]]
            after = [self.multiply_add(self.splat(self.scale), *pair) for pair in zip(sums, before, strict=True)]
            self.store(self.out, i, start, after, length)

    def mirror(self, size: Number) -> None:
        """Copy the lower triangle of out to the upper."""
        for i, height in self.pieces(size, VECTOR_SIZE):
            for j, width in self.pieces(i, VECTOR_SIZE):
                self.store(self.out, j, i, self.load(self.out.T, j, i, width, height), height)
            lower = self.load(self.out, i, i, height, height)
            upper = self.transposed(lower, height)
            picks = ([c + VECTOR_SIZE * (c > r) for c in range(VECTOR_SIZE)] for r in range(height))
            self.store(self.out, i, i, list(map(self.shuffle, lower, upper, picks)), height)

    def pieces(self, size: Number, *steps: int) -> Iterator[tuple[Number, int]]:
        """The start and length of each piece of a range. The caller's loop body may become a loop's in the code."""
        builder = self.builder
        done: Number = 0
        if isinstance(size, int) and size <= MOST_UNROLLED:
            yield from ((start, min(steps[0], size - start)) for start in range(0, size, steps[0]))
            return
        for step in steps[:1] if isinstance(size, int) else (*steps, 1):
            end: Number = size - size % step if isinstance(size, int) else builder.and_(size, INT(-step))
            before = builder.block
            test, body, after = (builder.append_basic_block() for _ in range(3))
            builder.branch(test)
            builder.position_at_end(test)
            start = builder.phi(INT)
            start.add_incoming(_value(done), before)
            builder.cbranch(builder.icmp_signed("<", start, _value(end)), body, after)
            builder.position_at_end(body)
            yield start, step
            start.add_incoming(self.plus(start, step), builder.block)
            builder.branch(test)
            builder.position_at_end(after)
            done = end
        if isinstance(size, int) and done < size:
            yield done, size - done

    def load(self, matrix: _Matrix, i: Number, j: Number, height: int, width: int) -> list[Any]:
        """A vector for each row of a block, by way of its columns if those are what lies side by side."""
        if matrix.across != 8 and matrix.down == 8:
            return self.transposed(self.load(matrix.T, j, i, width, height), height)
        rows = []
        for r in range(height):
            row = ZERO
            for start, length in _contiguous_parts(matrix, width):
                address = self.at(matrix, self.plus(i, r), self.plus(j, start))
                part = self.builder.load(address, typ=ir.VectorType(REAL, length), align=8)
                part = self.shuffle(part, part, [c % length for c in range(VECTOR_SIZE)])
                row = self.shuffle(
                    row, part, [c + VECTOR_SIZE * (start <= c < start + length) for c in range(VECTOR_SIZE)]
                )
            rows.append(row)
        return rows

    def store(self, matrix: _Matrix, i: Number, j: Number, rows: list[Any], width: int) -> None:
        for r, row in enumerate(rows):
            for start, length in _contiguous_parts(matrix, width):
                part = self.shuffle(row, row, list(range(start, start + length)))
                self.builder.store(part, self.at(matrix, self.plus(i, r), self.plus(j, start)), align=8)

    def transposed(self, rows: list[Any], width: int) -> list[Any]:
        a, b, c, d = [*rows, *[ZERO] * (VECTOR_SIZE - len(rows))]
        halves = [[self.shuffle(*pair, pick) for pair in ((a, c), (b, d))] for pick in ([0, 1, 4, 5], [2, 3, 6, 7])]
        return [self.shuffle(*pair, pick) for pair in halves for pick in ([0, 4, 2, 6], [1, 5, 3, 7])][:width]  # pyright: ignore[reportCallIssue]

    def at(self, matrix: _Matrix, i: Number, j: Number) -> Any:
        builder = self.builder
        offset = builder.add(builder.mul(_value(i), _value(matrix.down)), builder.mul(_value(j), _value(matrix.across)))
        return builder.gep(matrix.data, [offset], inbounds=True, source_etype=ir.IntType(8))

    def plus(self, number: Number, more: int) -> Number:
        return number + more if isinstance(number, int) else self.builder.add(number, INT(more), flags=["nsw"])

    def splat(self, value: Any) -> Any:
        first = self.builder.insert_element(VECTOR(ir.Undefined), value, INDEX(0))
        return self.shuffle(first, first, [0] * VECTOR_SIZE)

    def shuffle(self, first: Any, second: Any, picks: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INDEX, len(picks))(picks))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        """a b + c, fused. Nothing else is, so that a block's rounding does not depend on what is compiled around it."""
        return self.builder.call(self.fused, [a, b, c])


def _contiguous_parts(matrix: _Matrix, width: int) -> list[tuple[int, int]]:
    """The start and length of each part of a row that one instruction can move."""
    if matrix.across != 8:
        return [(c, 1) for c in range(width)]
    return [(0, 2), (2, 1)] if width == 3 else [(0, width)]


def _value(number: Number) -> Any:
    return INT(number) if isinstance(number, int) else number
