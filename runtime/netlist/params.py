"""A file's `params`, and the `$name` references to them."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from .. import limits
from ..document import (
    BoundText,
    Node,
    bind,
    check_depth,
    check_name,
    evaluated,
    in_unit_of,
    named_path,
    negated_number,
    read_numbers,
)
from ..errors import Invalid, Problems, Reported, located, suggest
from .models import read_models

_REFERENCE = re.compile(r"(-?)(\$\w[\w-]{0,199}(?:\.\w[\w-]{0,199}){0,32})")


class Params:
    """The params of one file. `models` holds the model files read so far, and is shared between files."""

    def __init__(self, models: dict[Path, Node | None]) -> None:
        self.models = models
        self.values: dict[str, Node | None] = {}  # here and in `models`, None where the value is at fault
        self._declared: dict[str, Node] | None = None
        self._found: dict[str, Node] = {}

    def define(self, declared: Node, given: Mapping[str, Node | None], problems: Problems) -> None:
        """Set each declared param to its given value, or else its default, which may use the params above it."""
        with problems.at(declared.where, "params"):
            self._declared = declared.mapping()
            for name, default in self._declared.items():
                value = None
                with problems.at(default.start):
                    check_name(name, default.start)
                    value = self._overridden(default, given[name]) if name in given else self.resolve(default)
                self.values[name] = value

    def as_taken(self, name: str, given: Node) -> Node:
        """A value for a declared param as the graph would have it, which may be in the unit of its default."""
        return self._overridden((self._declared or {})[name], given) or given

    def _overridden(self, default: Node, given: Node | None) -> Node | None:
        with suppress(Invalid, Reported):  # a default that is not used need not be right
            return given and in_unit_of(self.resolve(default), given)
        return given

    def resolve(self, node: Node) -> Node:
        """The node with every reference in it replaced by its value."""
        return _rebuilt(node, self._value_of, lambda part: part.may_refer) if node.may_refer else node

    def opened(self, node: Node) -> Node:
        """The modules of the model file that a node names; any other node as it is."""
        if not node.names_yaml():
            return node
        path = node.path()
        if path not in self.models:
            self.models[path] = None
            problems = Problems()
            with problems.at(node.where):
                self.models[path] = read_models(named_path(node))
            problems.raise_any()
        if (models := self.models[path]) is None:
            raise Reported
        return models

    def _value_of(self, node: Node) -> Node:
        """What a text with a `$` in it stands for: a param, the result of a formula, or else itself with its params."""
        whole = _REFERENCE.fullmatch(node.value)
        if whole and not self._is_difference(whole[2]):
            with located(node.where):
                return self._look_up(node.value)
        if isinstance(node.value, BoundText):
            return node
        params = dict(self._longest(match[2]) for match in _REFERENCE.finditer(node.value[: limits.FORMULA_LENGTH]))
        return bind(node, params)

    def _is_difference(self, written: str) -> bool:
        """Whether it is like `$a-1`, and not the name of a param, such as `$max-speed`."""
        start, found = self._longest(written)
        return start != written and isinstance(found, Node)

    def _longest(self, written: str) -> tuple[str, Node | Invalid]:
        """The longest start of a reference that names something, and its value. A `-` may be a minus, or in a name."""
        while True:
            try:
                return written, self._look_up(written)
            except Invalid as error:
                if "-" not in written:
                    return written, error
            written = written.rpartition("-")[0]

    def _look_up(self, reference: str) -> Node:
        if reference not in self._found and reference.startswith("-"):
            self._found[reference] = _rebuilt(self._look_up(reference[1:]), _negated, lambda _: True)
        if reference not in self._found:
            name, *keys = reference[1:].split(".")
            found = self._param(name)
            for key in keys:
                found = evaluated(self.opened(found))
                items = (
                    found.value if isinstance(found.value, dict) else {str(i): x for i, x in enumerate(found.listed())}
                )
                if key not in items:
                    raise Invalid(f"{reference} has no part {key!r}. {suggest(key, items)}")
                found = items[key]
            self._found[reference] = found
        return self._found[reference]

    def _param(self, name: str) -> Node:
        if self._declared is not None and name not in self.values:
            if name in self._declared:
                raise Invalid(f"the param {name} is not defined yet. A param may use only those above it.")
            cure = suggest(name, self._declared) if self._declared else "Add it under this file's `params`."
            raise Invalid(f"there is no param {name}. {cure}")
        if (found := self.values.get(name)) is None:
            raise Reported
        if found.value is None:
            raise Invalid(f"the param {name} has no value. Give it one here, or set it for the run.", found.start)
        return found


def _rebuilt(whole: Node, change: Callable[[Node], Node], wanted: Callable[[Node], bool]) -> Node:
    """Change the scalars in the wanted parts of a node. What aliases share is rebuilt once."""
    done: dict[int, Node] = {}

    def rebuild(node: Node, depth: int) -> Node:
        value = node.value
        if not wanted(node):
            return node
        if not isinstance(value, list | dict):
            return change(node).under(node.key)
        check_depth(depth, node.where)
        if id(value) not in done:
            items = [rebuild(item, depth + 1) for item in (value if isinstance(value, list) else value.values())]
            held = items if isinstance(value, list) else dict(zip(value, items, strict=True))
            done[id(value)] = Node.holding(held, node.where)
        return done[id(value)].under(node.key)

    return rebuild(whole, 0)


def _negated(node: Node) -> Node:
    node = evaluated(node)
    if isinstance(node.value, list):
        return _rebuilt(node, _negated, lambda _: True)
    if isinstance(node.value, np.ndarray):
        return node._replace(value=-read_numbers(node)[0])
    return negated_number(node)
