"""A file's `params`, and the `$name` references to them."""

from __future__ import annotations

import re
from pathlib import Path

from .. import limits
from ..errors import Invalid, Problems, Reported, suggest
from .models import read_models
from .node import Node, check_name
from .numbers import quantity

_REFERENCE = re.compile(r"(-?)\$(\w[\w.-]*)")


def is_yaml_name(node: Node) -> bool:
    return isinstance(node.value, str) and node.value.lower().endswith((".yaml", ".yml"))


class Params:
    """The values in one file's reach. `models` holds the model files read so far, and is shared between files."""

    def __init__(self, models: dict[Path, Node]) -> None:
        self.models = models
        self.values: dict[str, Node | None] = {}  # None where the value is at fault

    def define(self, declared: Node, given: dict[str, Node], problems: Problems) -> None:
        """Take the given values in place of the defaults. A default may use the params above it."""
        with problems.at(declared.where, "params"):
            for name, default in declared.mapping().items():
                value = None
                with problems.at(default.start):
                    check_name(name, default.start)
                    value = given[name] if name in given else self.resolve(default)
                self.values[name] = value

    def resolve(self, node: Node, depth: int = 0) -> Node:
        """The node with every reference in it replaced by its value."""
        value = node.value
        if isinstance(value, str) and value.startswith(("$", "-$")):
            return self._look_up(node)._replace(key=node.key)
        if not isinstance(value, list | dict):
            return node
        if depth > limits.NESTING:
            raise Invalid(f"values are nested more than {limits.NESTING} deep. Flatten them.", node.where)
        if isinstance(value, list):
            items = [self.resolve(item, depth + 1) for item in value]
        else:
            items = {key: self.resolve(item, depth + 1) for key, item in value.items()}
        return Node.holding(items, node.where)._replace(key=node.key)

    def opened(self, node: Node) -> Node:
        """The modules of the model file that a node names; any other node as it is."""
        if not is_yaml_name(node):
            return node
        path = node.path()
        if path not in self.models:
            try:
                self.models[path] = read_models(path)
            except Invalid as error:
                raise Invalid(str(error), error.where or node.where) from None
        return self.models[path]

    def _look_up(self, node: Node) -> Node:
        match = _REFERENCE.fullmatch(node.value)
        if not match:
            cure = "Write $name or -$name; a graph file does no arithmetic."
            raise Invalid(f"cannot read the reference {node.shown()}. {cure}", node.where)
        name, *keys = match[2].split(".")
        if name not in self.values:
            raise Invalid(f"there is no param {name} above this. {suggest(name, self.values)}", node.where)
        found = self.values[name]
        if found is None:
            raise Reported
        if found.value is None:
            raise Invalid(f"the param {name} has no value. Give it one.", node.where)
        for key in keys:
            found = self.opened(found)
            items = found.value if isinstance(found.value, dict) else {str(i): x for i, x in enumerate(found.listed())}
            if key not in items:
                raise Invalid(f"{node.value} has no part {key}. {suggest(key, items)}", node.where)
            found = items[key]
        return _negated(found) if match[1] else found


def _negated(node: Node) -> Node:
    if node.listed() and node.listed()[0] is not node:
        return Node.holding([_negated(item) for item in node.listed()], node.where)
    number, _, unit = quantity(node)
    if not unit:
        return node._replace(value=-number)
    text = node.value.strip()
    return node._replace(value=text[1:] if text.startswith("-") else "-" + text.lstrip("+"))
