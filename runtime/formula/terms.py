"""`Term`, a number whose arithmetic is written down as instructions, and the builder that gathers them.

Work on constants is done at once, and its results become data. Nothing is ever decided by a constant's value, so
other numbers give the same program. The few checks and units that do depend on one go through `decide`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from .. import limits
from ..errors import Invalid
from .program import OPERATIONS, Instruction, Program
from .unit_rules import PURE, UNSTATED, Dimension
from .worksheet import Tracked, calculate


class Term:
    """One number in a formula: a constant `value`, or else the result of the instruction at `index`."""

    __slots__ = ("builder", "dimension", "index", "value")

    def __init__(self, builder: ProgramBuilder, index: int, value: np.float64 | None, dimension: Dimension) -> None:
        self.builder = builder
        self.index = index
        self.value = value
        self.dimension = dimension

    @property
    def number(self) -> float:
        """The value of a term that is known to be a constant. It may be `Tracked`."""
        assert self.value is not None
        return self.value

    def having(self, dimension: Dimension) -> Term:
        return Term(self.builder, self.index, self.value, dimension)

    def apply(self, operation: str, *others: Term | float, giving: Dimension) -> Term:
        return self.builder.apply(operation, [self, *map(self.term, others)], giving)

    def alike(self, operation: str, other: Term | float) -> Term:
        """An operation on two numbers in the same unit, which is that of its result."""
        unit = self.dimension.shared_with(other.dimension) if isinstance(other, Term) else self.dimension
        return self.apply(operation, other, giving=unit)

    def compare(self, operation: str, other: Term | float) -> Term:
        return self.alike(operation, other).having(PURE)

    def term(self, number: Term | float) -> Term:
        """A number as a term. A plain one is pure, and belongs to the code, like the 2 in a function's definition."""
        return number if isinstance(number, Term) else self.builder.literal(number)

    def __add__(self, other: Term | float) -> Term:
        return self.alike("add", other)

    def __sub__(self, other: Term | float) -> Term:
        return self.alike("sub", other)

    def __rsub__(self, other: float) -> Term:
        return self.term(other).having(self.dimension) - self

    def __mul__(self, other: Term | float) -> Term:
        other = self.term(other)
        return self.apply("mul", other, giving=self.dimension.times(other.dimension))

    def __truediv__(self, other: Term | float) -> Term:
        other = self.term(other)
        return self.apply("div", other, giving=self.dimension.times(other.dimension, -1))

    def __rtruediv__(self, other: float) -> Term:
        return self.term(other) / self

    def __neg__(self) -> Term:
        return self.apply("neg", giving=self.dimension)

    def __abs__(self) -> Term:
        return self.apply("fabs", giving=self.dimension)

    def less(self, other: Term | float) -> Term:
        return self.compare("lt", other)

    def greater(self, other: Term | float) -> Term:
        return (other if isinstance(other, Term) else self.term(other).having(UNSTATED)).less(self)

    def equals(self, other: Term | float) -> Term:
        return self.compare("eq", other)

    __radd__ = __add__
    __rmul__ = __mul__


def choose(condition: Term, a: Term | float, b: Term | float) -> Term:
    """`a if condition else b`"""
    unit_a, unit_b = (each.dimension if isinstance(each, Term) else UNSTATED for each in (a, b))
    return condition.apply("select", a, b, giving=unit_a.shared_with(unit_b))


class ProgramBuilder:
    """Gathers the `instructions` of one block's formulas, each once, and the `numbers` that are their data.

    A program loads those numbers from the block's field `numbers_field`.
    """

    def __init__(self, numbers_field: str = "") -> None:
        self.instructions: list[Instruction] = []
        self.numbers: list[float] = []
        self._numbers_field = numbers_field
        self._indices: dict[Instruction, int] = {}
        self._operations = 0

    def constant(self, value: float, dimension: Dimension = UNSTATED) -> Term:
        self.count(1)
        return Term(self, -1, value if isinstance(value, Tracked) else np.float64(value), dimension)

    def literal(self, value: float) -> Term:
        number = np.float64(value)
        return Term(self, self._index_of(Instruction("literal", bits=int(number.view(np.uint64)))), number, PURE)

    def load(self, field: str, element: int = 0, dimension: Dimension = UNSTATED) -> Term:
        self.count(1)
        return Term(self, self._index_of(Instruction("load", (), field, element)), None, dimension)

    def apply(self, operation: str, operands: list[Term], dimension: Dimension) -> Term:
        values = [each.value for each in operands if each.value is not None]
        if len(values) == len(operands):
            return self.constant(calculate(OPERATIONS[operation], *values), dimension)
        self.count(1)
        return Term(self, self._index_of(Instruction(operation, tuple(map(self._placed, operands)))), None, dimension)

    def count(self, operations: int) -> None:
        self._operations += operations
        if self._operations > limits.FORMULA_OPERATIONS:
            found = f"this takes more than {limits.FORMULA_OPERATIONS:,} operations on single numbers"
            raise Invalid(f"{found}. Use shorter vectors, or blocks such as `gain` and `sum`.")

    def program(self, results: Mapping[str, Iterable[Term]]) -> Program:
        """The program that stores these terms in these fields, and does nothing that they do not need."""
        stores = [
            Instruction("store", (self._placed(term),), field, element)
            for field, terms in results.items()
            for element, term in enumerate(terms)
        ]
        needed = self.needed_by(store.operands[0] for store in stores)
        position = {index: new for new, index in enumerate(needed)}
        kept = [*(self.instructions[index] for index in needed), *stores]
        return Program(tuple(each._replace(operands=tuple(position[at] for at in each.operands)) for each in kept))

    def needed_by(self, indices: Iterable[int]) -> list[int]:
        """These instructions and all that they depend on, in order."""
        needed = set(indices)
        for index in reversed(range(len(self.instructions))):
            if index in needed:
                needed.update(self.instructions[index].operands)
        return sorted(needed)

    def is_constant(self, index: int) -> bool:
        """Whether this instruction gives a number that is fixed by the text and the params."""
        operation, _, field, *_ = self.instructions[index]
        return operation == "literal" or (operation, field) == ("load", self._numbers_field)

    def _placed(self, term: Term) -> int:
        """The instruction that gives a term. A constant gets one, and a place among the numbers, on first use."""
        if term.index < 0 and term.value is not None:
            term.index = self._index_of(Instruction("load", (), self._numbers_field, len(self.numbers)))
            self.numbers.append(term.value)
        return term.index

    def _index_of(self, instruction: Instruction) -> int:
        index = self._indices.setdefault(instruction, len(self.instructions))
        if index == len(self.instructions):
            self.instructions.append(instruction)
        return index
