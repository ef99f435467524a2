"""A graph's values as plain data, and back. Nothing in the plain form can stand for code."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..document import Node, check_depth
from ..errors import Invalid, Where
from ..netlist import installed_blocks


class PlainValue(NamedTuple):
    """A value, and the folder that any file's name in it is relative to."""

    value: Any
    folder: Path


def plain_params(params: dict[str, Node]) -> dict[str, PlainValue]:
    return {name: PlainValue(plain_value(node), node.where.folder) for name, node in params.items()}


def plain_value(node: Node) -> Any:
    """A node as plain data. All but a list or a scalar becomes a mapping whose one key says what it is."""
    value = node.value
    if isinstance(value, list):
        return [plain_value(item) for item in value]
    if isinstance(value, dict):
        return {"mapping": {key: plain_value(item) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": value.copy()}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray):
        return plain_value(Node.of(value.tolist()))
    cls = value if isinstance(value, type) else type(value)
    target = f"{cls.__module__}:{cls.__qualname__}"
    names = (name for name, points in installed_blocks().items() if points[0].value == target)
    return next(names, {"object": cls.__qualname__})


def node_from_plain(value: Any, where: Where, depth: int = 0) -> Node:
    """The inverse of `plain_value`."""
    check_depth(depth, where)
    match value:
        case list():
            return Node.holding([node_from_plain(item, where, depth + 1) for item in value], where)
        case {"mapping": dict(entries)}:
            return Node.holding({key: node_from_plain(item, where, depth + 1) for key, item in entries.items()}, where)
        case {"array": array}:
            return Node(np.array(array), where)
        case {"object": name}:
            found = f"the graph was built in Python with the class {name}, and a recording holds no code"
            raise Invalid(f"{found}. Build the graph again, and call recording.replay(graph).", where)
    return Node(value, where)


def python_value(value: Any) -> Any:
    """Plain data as the Python value that was first given."""
    match value:
        case list():
            return [python_value(item) for item in value]
        case {"mapping": dict(entries)}:
            return {key: python_value(item) for key, item in entries.items()}
        case {"array": array}:
            return np.array(array)
    return value
