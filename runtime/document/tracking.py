"""Follows the numbers of some params into the nodes that they reach, and puts other numbers in their place."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import Invalid
from ..formula import Tracked, Worksheet, pinned
from ..units import parse_quantity
from .computed import BoundText, Computed
from .node import Node
from .quantities import MOST_AXES, negated_number, read_quantity

MOST_TRACKED = 4096  # numbers in one array

Form = Hashable  # all that there is to a value, except what its numbers are


class Parts(NamedTuple):
    """A value taken apart. `whole` is the value again, with its arrays written out as lists."""

    form: Form
    leaves: list[Node]  # those that are a number
    numbers: list[float]  # theirs, in SI
    whole: Node
    only_numbers: bool

    @classmethod
    def of(cls, node: Node) -> Parts:
        value = node.value
        if _is_small_array(value):
            return cls.of(Node.of(value.tolist(), node.where).under(node.key))
        if isinstance(value, list | dict) and value:
            return cls._of_items(node, [cls.of(item) for item in _items(value)])
        if form := _number_form(node):
            return cls(form[1:], [node], [form[0]], node, True)
        if isinstance(value, str | bool | None):
            return cls((type(value), value, node.where.folder), [], [], node, False)
        return cls(id(value), [], [], node, False)  # whoever keeps the form keeps the value too

    @classmethod
    def _of_items(cls, node: Node, items: list[Parts]) -> Parts:
        keys = tuple(node.value) if isinstance(node.value, dict) else None
        return cls(
            form=(keys, tuple(item.form for item in items)),
            leaves=[leaf for item in items for leaf in item.leaves],
            numbers=[number for item in items for number in item.numbers],
            whole=_holding(node, [item.whole for item in items]),
            only_numbers=all(item.only_numbers for item in items),
        )

    def tracked_on(self, sheet: Worksheet, param: str) -> Node:
        """The value, with each of its numbers entered on a worksheet."""

        def tracked(node: Node) -> Node:
            if isinstance(node.value, list | dict):
                return _holding(node, [tracked(item) for item in _items(node.value)]) if node.value else node
            form = _number_form(node)
            return node._replace(tracked=sheet.give(form[0], param)) if form else node

        return tracked(self.whole)


class Renumbering(NamedTuple):
    """One `row` of the `columns` of a worksheet that was done again, with the `leaves` that gave its numbers."""

    columns: Sequence[Sequence[Any]]
    row: int
    leaves: Sequence[Node]

    def of(self, node: Node, follow: bool = True) -> Node:
        """The node as it would have come out for these numbers. With `follow`, so are the params in its formulas."""
        value = node.value
        if isinstance(value, list | dict):
            return _holding(node, [self.of(item, follow) for item in _items(value)])
        if isinstance(value, BoundText):
            return node._replace(value=self._text(value)) if follow else node
        if node.tracked is None:
            return node
        if isinstance(value, Computed):
            source = self._text(value.source) if follow and isinstance(value.source, BoundText) else value.source
            number = Computed.of(self.columns[node.tracked.index][self.row], value.dimension, source)
            return Node(number, node.where, node.key)
        return self._written(node.tracked).under(node.key)

    def _text(self, text: BoundText) -> BoundText:
        params = {name: self.of(item, False) if isinstance(item, Node) else item for name, item in text.params.items()}
        bound = BoundText.of(text, params)
        bound.failure = text.failure
        return bound

    def _written(self, number: Tracked) -> Node:
        """The node of a number that is not `Computed`: a leaf as it was written, or the negative of one."""
        if number.index < len(self.leaves):
            return self.leaves[number.index]
        return negated_number(self._written(*number.sheet.operands_of(number)))


def tracked_in(node: Node, follow: bool = True) -> Iterator[Tracked]:
    """The tracked numbers in a node. With `follow`, also those of the params in its formulas."""
    value = node.value
    if node.tracked is not None:
        yield node.tracked
    if isinstance(value, list | dict):
        for item in _items(value):
            yield from tracked_in(item, follow)
    elif follow and isinstance(text := value.source if isinstance(value, Computed) else value, BoundText):
        for item in text.params.values():
            yield from tracked_in(item, False) if isinstance(item, Node) else ()


def pin(node: Node) -> None:
    """Note that the tracked numbers in a node are read in a way that cannot be done again for others."""
    for number in tracked_in(node):
        pinned(number)


def _is_small_array(value: object) -> bool:
    if not isinstance(value, np.ndarray):
        return False
    return value.dtype.kind in "fiu" and value.ndim <= MOST_AXES and 0 < value.size <= MOST_TRACKED


def _number_form(node: Node) -> tuple[Any, ...] | None:
    """If a node is one number: that number, and how it is written."""
    kind = type(node.value)
    if kind is float:
        return node.value, kind
    if kind is int:
        return read_quantity(node)[0], kind
    if kind is str:
        try:
            number, _, unit = parse_quantity(node.value)
        except Invalid:
            return None
        return number, kind, unit
    return None


def _items(value: list[Node] | Mapping[str, Node]) -> Any:
    return value if isinstance(value, list) else value.values()


def _holding(node: Node, items: list[Node]) -> Node:
    """A list or a mapping with other items."""
    return node._replace(value=items if isinstance(node.value, list) else dict(zip(node.value, items, strict=True)))
