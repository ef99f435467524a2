"""A graph's values as plain data, and back. Nothing in the plain form can stand for code."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..document import Node, check_depth
from ..errors import Invalid, Where
from ..netlist import installed


class Given(NamedTuple):
    """A value, and the folder that any file's name in it is relative to."""

    value: Any
    folder: Path


def given(params: dict[str, Node]) -> dict[str, Given]:
    return {name: Given(plain(node), node.where.folder) for name, node in params.items()}


def plain(node: Node) -> Any:
    """A list or a scalar is itself. Anything else is a mapping with one key, which says what it is."""
    value = node.value
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {"mapping": {key: plain(item) for key, item in value.items()}}
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        return {"array": value.copy()}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, np.ndarray):
        return plain(Node.of(value.tolist()))
    kind = value if isinstance(value, type) else type(value)
    target = f"{kind.__module__}:{kind.__qualname__}"
    names = (name for name, points in installed().items() if points[0].value == target)
    return next(names, {"object": kind.__qualname__})


def node_of(value: Any, where: Where, depth: int = 0) -> Node:
    check_depth(depth, where)
    match value:
        case list():
            return Node.holding([node_of(item, where, depth + 1) for item in value], where)
        case {"mapping": dict(entries)}:
            return Node.holding({key: node_of(item, where, depth + 1) for key, item in entries.items()}, where)
        case {"array": array}:
            return Node(np.array(array), where)
        case {"object": name}:
            found = f"the graph was built in Python with the class {name}, and a recording holds no code"
            raise Invalid(f"{found}. Build the graph again, and call recording.replay(graph).", where)
    return Node(value, where)


def python_of(value: Any) -> Any:
    """As the program or the option gave it."""
    match value:
        case list():
            return [python_of(item) for item in value]
        case {"mapping": dict(entries)}:
            return {key: python_of(item) for key, item in entries.items()}
        case {"array": array}:
            return np.array(array)
    return value
