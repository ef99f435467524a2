"""`Worksheet`, which writes down the arithmetic on some params' numbers, so that it can be done again for others."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import Any, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")


class Tracked(np.float64):
    """A number that follows from `params`, and stands at `index` on a worksheet.

    Plain arithmetic loses track of it, so it must go through `calculate` or `decide`.
    """

    sheet: Worksheet
    index: int
    params: frozenset[str]


class _Step(NamedTuple):
    function: Callable[..., Any]
    operands: tuple[Any, ...]
    result: Any


class Worksheet:
    """The numbers that were `given`, and after them the results of each step."""

    def __init__(self) -> None:
        self.given: list[Tracked] = []
        self.pinned: set[str] = set()  # the params with a number that something other than arithmetic has read
        self._steps: dict[object, _Step] = {}
        self._decisions: dict[object, _Step] = {}

    def give(self, number: float, param: str) -> Tracked:
        """Enter one of a param's numbers. All are given before the first step."""
        self.given.append(self._next(number, frozenset([param])))
        return self.given[-1]

    def step(self, function: Callable[..., Any], operands: tuple[Any, ...]) -> Tracked:
        key = _key(function, operands)
        if key not in self._steps:
            params = frozenset[str]().union(*(each.params for each in operands if isinstance(each, Tracked)))
            self._steps[key] = _Step(function, operands, self._next(function(*operands), params))
        return self._steps[key].result

    def operands_of(self, number: Tracked) -> tuple[Any, ...]:
        return next(step.operands for step in list(self._steps.values()) if step.result is number)

    def is_given_or_negated(self, number: Tracked) -> bool:
        """Whether a number is one of the given ones, but for its sign."""
        if number.index < len(self.given):
            return True
        step = list(self._steps.values())[number.index - len(self.given)]
        return step.function is operator.neg and self.is_given_or_negated(*step.operands)

    def decision(self, function: Callable[..., T], operands: tuple[Any, ...]) -> T:
        step = self._decisions[_key(function, operands)] = _Step(function, operands, function(*operands))
        return step.result

    def redo(self, given: np.ndarray) -> tuple[list[list[Any]], np.ndarray]:
        """Work the sheet for each row of other given numbers.

        Returns a column for each index, and for each row whether every decision falls as it did.
        """
        columns = [list(column) for column in given.T]

        def worked(step: _Step) -> Iterator[Any]:
            operands = [columns[each.index] if isinstance(each, Tracked) else repeat(each) for each in step.operands]
            return map(step.function, *operands)

        decisions = list(self._decisions.values())
        for step in list(self._steps.values()):
            columns.append(list(worked(step)))
        holds = np.ones(len(given), bool)
        for step in decisions:
            holds &= [result == step.result for result in worked(step)]
        return columns, holds

    def _next(self, number: float, params: frozenset[str]) -> Tracked:
        tracked = Tracked(number)
        tracked.sheet = self
        tracked.index = len(self.given) + len(self._steps)
        tracked.params = params
        return tracked


def calculate(function: Callable[..., Any], *operands: Any) -> Any:
    """A function of some numbers, which is tracked if one of them is."""
    sheet = _sheet_of(operands)
    return sheet.step(function, operands) if sheet else function(*operands)


def decide(function: Callable[..., T], *operands: Any) -> T:
    """A function of some numbers for a check or a unit. A sheet holds only while it gives the same."""
    sheet = _sheet_of(operands)
    return sheet.decision(function, operands) if sheet else function(*operands)


def pinned(number: float) -> float:
    """A number for a use that cannot be followed. Its sheet holds only while it stays as it is."""
    if isinstance(number, Tracked):
        number.sheet.pinned |= number.params
        decide(float.hex, number)
    return float(number)


def _sheet_of(operands: Sequence[Any]) -> Worksheet | None:
    for each in operands:
        if isinstance(each, Tracked):
            return each.sheet
    return None


def _key(function: Callable[..., Any], operands: tuple[Any, ...]) -> object:
    return function, *(each.index if isinstance(each, Tracked) else float.hex(each) for each in operands)
