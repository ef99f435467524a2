"""Writes loops over matrices, and moves their blocks to and from vector registers, in LLVM's intermediate form."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from .kernel import VECTOR_SIZE

MOST_UNROLLED = 8
# A vector is never padded, as LLVM would then load the padding too, which stalls if the rest was just stored.
WIDTHS = (VECTOR_SIZE, 2, 1)

INT = ir.IntType(64)
REAL = ir.DoubleType()
INDEX = ir.IntType(32)

Number = Any  # an int if it is known now, else a value of the running code


class Matrix(NamedTuple):
    """The address of a matrix, and its strides in bytes."""

    data: Any
    down: Number
    across: Number

    @property
    def T(self) -> Matrix:
        return Matrix(self.data, self.across, self.down)


class MatrixCode:
    """Writes the body of one function."""

    def __init__(self, function: Any) -> None:
        self.builder: Any = ir.IRBuilder(function.append_basic_block())

    def parts(self, start: Number, stop: Number) -> Iterator[tuple[Number, int]]:
        """The pieces of a range, each as long as some vector."""
        for first, length in self.pieces(start, stop, VECTOR_SIZE):
            yield from ((self.plus(first, offset), part) for offset, part in vector_parts(length))

    def pieces(self, start: Number, stop: Number, *steps: int) -> Iterator[tuple[Number, int]]:
        """The start and length of each piece of a range. The caller's loop body may become a loop's in the code.

        If `stop` is known and `start` is not, that must be a multiple of the first step.
        """
        builder = self.builder
        if isinstance(start, int) and within(stop, 0, start + MOST_UNROLLED):
            yield from ((first, min(steps[0], stop - first)) for first in range(start, stop, steps[0]))
            return
        for step in steps[:1] if isinstance(stop, int) else (*steps, 1):
            if isinstance(stop, int):
                end: Number = stop - stop % step
            else:
                end = builder.sub(stop, builder.and_(builder.sub(stop, _value(start)), INT(step - 1)))
            before = builder.block
            test, body, after = (builder.append_basic_block() for _ in range(3))
            builder.branch(test)
            builder.position_at_end(test)
            first = builder.phi(INT)
            first.add_incoming(_value(start), before)
            builder.cbranch(builder.icmp_signed("<", first, _value(end)), body, after)
            builder.position_at_end(body)
            yield first, step
            first.add_incoming(self.plus(first, step), builder.block)
            builder.branch(test)
            builder.position_at_end(after)
            start = end
        if isinstance(stop, int) and start < stop:
            yield start, stop - start

    def load(self, matrix: Matrix, i: Number, j: Number, height: int, width: int) -> list[Any]:
        """A vector for each row of a block, by way of its columns if those are what lies side by side."""
        if matrix.across != 8 and matrix.down == 8:
            return self.transposed(self.load(matrix.T, j, i, width, height))
        step = width if matrix.across == 8 else 1
        rows = []
        for r in range(height):
            places = [self.at(matrix, self.plus(i, r), self.plus(j, c)) for c in range(0, width, step)]
            rows.append(self.joined([self.builder.load(place, typ=vector(step), align=8) for place in places]))
        return rows

    def store(self, matrix: Matrix, i: Number, j: Number, rows: list[Any]) -> None:
        width = rows[0].type.count
        step = width if matrix.across == 8 else 1
        for (r, row), c in itertools.product(enumerate(rows), range(0, width, step)):
            part = self.shuffle(row, row, range(c, c + step))
            self.builder.store(part, self.at(matrix, self.plus(i, r), self.plus(j, c)), align=8)

    def transposed(self, rows: list[Any]) -> list[Any]:
        width = rows[0].type.count
        if len(rows) == width == 4:  # in two rounds, which LLVM would not find
            a, b, c, d = rows
            halves = [[self.shuffle(*two, pick) for two in ((a, c), (b, d))] for pick in ([0, 1, 4, 5], [2, 3, 6, 7])]
            return [self.shuffle(x, y, pick) for x, y in halves for pick in ([0, 4, 2, 6], [1, 5, 3, 7])]
        whole = self.joined(rows)
        return [self.shuffle(whole, whole, range(c, len(rows) * width, width)) for c in range(width)]

    def joined(self, vectors: list[Any]) -> Any:
        """One, two or four vectors of one length, end to end."""
        while len(vectors) > 1:
            both = range(2 * vectors[0].type.count)
            vectors = [self.shuffle(a, b, both) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
        return vectors[0]

    def local(self, kind: Any) -> Any:
        """Room on the stack. LLVM keeps it in registers if it can."""
        block = self.builder.block
        self.builder.position_at_start(self.builder.function.entry_basic_block)
        room = self.builder.alloca(kind)
        room.align = 64  # a cache line
        self.builder.position_at_end(block)
        return room

    def at(self, matrix: Matrix, i: Number, j: Number) -> Any:
        offset = self.plus(self.times(i, matrix.down), self.times(j, matrix.across))
        address = self.builder.gep(matrix.data, [_value(offset)], inbounds=True, source_etype=ir.IntType(8))
        address.type = ir.PointerType()
        return address

    def plus(self, number: Number, more: Number) -> Number:
        if isinstance(number, int) and isinstance(more, int):
            return number + more
        return number if within(more, 0, 0) else self.builder.add(_value(number), _value(more), flags=["nsw"])

    def times(self, number: Number, factor: Number) -> Number:
        known = isinstance(number, int) and isinstance(factor, int)
        return number * factor if known else self.builder.mul(_value(number), _value(factor))

    def shuffle(self, first: Any, second: Any, picks: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(INDEX, len(picks))(list(picks)))

    def minus(self, number: Number, less: Number) -> Number:
        known = isinstance(number, int) and isinstance(less, int)
        return number - less if known else self.builder.sub(_value(number), _value(less))

    def corner(self, matrix: Matrix, i: Number, j: Number) -> Matrix:
        """The part of a matrix from row i and column j on."""
        return matrix._replace(data=self.at(matrix, i, j))

    def splat(self, number: Any, width: int) -> Any:
        alone = self.builder.insert_element(vector(1)(ir.Undefined), number, INDEX(0))
        return self.shuffle(alone, alone, [0] * width)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        """a b + c for a number a, fused. LLVM fuses nothing itself, so that a block rounds alike in any tick."""
        if b.type == REAL:
            return self.intrinsic("fmuladd", a, b, c)
        return self.intrinsic("fmuladd", self.splat(a, b.type.count), b, c)

    def intrinsic(self, name: str, *values: Any) -> Any:
        """One of LLVM's functions, which needs no declaration in a module's text."""
        kind = values[0].type
        symbol = f"llvm.{name}.f64" if kind == REAL else f"llvm.{name}.v{kind.count}f64"
        return self.builder.call(ir.Function(ir.Module(), ir.FunctionType(kind, [kind] * len(values)), symbol), values)


def vector_parts(length: int, widest: int = VECTOR_SIZE) -> list[tuple[int, int]]:
    """The start and width of each of the fewest vectors that make up a length."""
    parts = []
    done = 0
    while done < length:
        parts.append((done, next(width for width in (widest, *WIDTHS) if width <= length - done)))
        done += parts[-1][1]
    return parts


def within(number: Number, least: float, most: float) -> bool:
    """Whether a number is known now, and lies in a range."""
    return isinstance(number, int) and least <= number <= most


def vector(width: int) -> Any:
    return ir.VectorType(REAL, width)


def _value(number: Number) -> Any:
    return INT(number) if isinstance(number, int) else number
