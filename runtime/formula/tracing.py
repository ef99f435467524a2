"""Walks a formula's tree, and does its arithmetic on terms."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import Invalid
from ..signal import show_shape
from . import scalars
from .functions import FUNCTIONS
from .operands import Operand, by_element
from .syntax import Syntax, indices_of
from .terms import Term, choose
from .tokens import Token, at_offset
from .vectors import matrix_product
from .worksheet import pinned

MOST_FACTORS = 16  # of a power that is written as a whole number

_OPERATORS: dict[type, Callable[..., Term]] = {
    ast.UAdd: lambda x: x,
    ast.USub: Term.__neg__,
    ast.Not: scalars.negation,
    ast.Add: Term.__add__,
    ast.Sub: Term.__sub__,
    ast.Mult: Term.__mul__,
    ast.Div: Term.__truediv__,
    ast.Pow: scalars.power,
    ast.And: scalars.both,
    ast.Or: scalars.either,
    ast.Lt: Term.less,
    ast.Gt: Term.greater,
    ast.LtE: lambda a, b: a.compare("le", b),
    ast.GtE: lambda a, b: b.compare("le", a),
    ast.Eq: Term.equals,
    ast.NotEq: lambda a, b: 1 - a.equals(b),
}


class Tracer:
    """Gives the value of each node of a formula, where `leaf` gives that of a name, a param or a number."""

    def __init__(self, syntax: Syntax, leaf: Callable[[Token], Operand]) -> None:
        self._syntax = syntax
        self._leaf = leaf

    def value(self, node: Any) -> Operand:
        token = self._syntax.token(node)
        with at_offset(token.offset):
            match node:
                case ast.Name():
                    return self._leaf(token)
                case ast.Attribute():
                    return self.value(node.value).element(token.text[1:])
                case ast.Subscript():
                    return self._indexed(self.value(node.value), indices_of(node))
                case ast.List():
                    return Operand.stacked([self.value(item) for item in node.elts])
                case ast.Call():
                    return FUNCTIONS[token.text](*[self.value(argument) for argument in node.args])
                case _:
                    return self._operation(node)

    def _operation(self, node: Any) -> Operand:
        match node:
            case ast.UnaryOp():
                return _apply(node.op, self.value(node.operand))
            case ast.BinOp(op=ast.MatMult()):
                return matrix_product(self.value(node.left), self.value(node.right))
            case ast.BinOp(op=ast.Pow()) if factors := self._factors(node.right):
                return by_element(lambda x: scalars.whole_power(x, factors), self.value(node.left))
            case ast.BinOp():
                return _apply(node.op, self.value(node.left), self.value(node.right))
            case ast.BoolOp():
                return reduce(lambda a, b: _apply(node.op, a, b), [self.value(part) for part in node.values])
            case ast.Compare():
                sides = pairwise([self.value(side) for side in (node.left, *node.comparators)])
                tests = [_apply(operator, *pair) for operator, pair in zip(node.ops, sides, strict=True)]
                return reduce(lambda a, b: _apply(ast.And(), a, b), tests)
            case _:
                test = by_element(scalars.condition, self.value(node.test))
                return by_element(choose, test, self.value(node.body), self.value(node.orelse))

    def _factors(self, exponent: ast.expr) -> int:
        """An exponent that is written as a small whole number, or else 0."""
        if isinstance(exponent, ast.UnaryOp) and isinstance(exponent.op, ast.USub):
            return -self._factors(exponent.operand)
        token = self._syntax.token(exponent)
        is_whole = isinstance(exponent, ast.Name) and token.kind == "number" and token.text.isdecimal()
        return int(token.value) if is_whole and token.value <= MOST_FACTORS else 0

    def _indexed(self, whole: Operand, indices: list[ast.expr]) -> Operand:
        terms = np.atleast_1d(whole.terms)
        if len(indices) > terms.ndim:
            raise Invalid(f"found {len(indices)} indices for {show_shape(whole.shape)}. Remove one.")
        picks = [self._pick(index, length) for index, length in zip(indices, terms.shape, strict=False)]
        part = np.asarray(terms[tuple(picks)], dtype=object)
        if not part.size:
            raise Invalid("this range holds no element. Write it as [first:after_last].")
        axes = zip(whole.names, [*picks, slice(None)], strict=False)
        return Operand(part, tuple(names and names[pick] for names, pick in axes if isinstance(pick, slice)))

    def _pick(self, index: ast.expr, length: int) -> int | slice:
        if not isinstance(index, ast.Slice):
            return self._whole_number(index, -length, length - 1)
        start, stop, step = (
            end and self._whole_number(end, -length, length) for end in (index.lower, index.upper, index.step)
        )
        if step == 0:
            raise Invalid("a range cannot have a step of 0. Remove it.")
        return slice(start, stop, step)

    def _whole_number(self, node: ast.expr, least: int, most: int) -> int:
        value = self.value(node).number("an index").value
        if value is None:
            raise Invalid("an index cannot change during a run. Use `a if condition else b`, or a `switch` block.")
        value = pinned(value)  # what it picks carries no trace of it
        if not least <= value <= most or value % 1:
            raise Invalid(f"expected a whole number up to {most} as the index, found {value:g}. The first is 0.")
        return int(value)


def _apply(operator: ast.AST, *operands: Operand) -> Operand:
    return by_element(_OPERATORS[type(operator)], *operands)
