"""Checks what a Python program passes in. A mistake is a `GraphError` at the line that made it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..errors import GraphError, Invalid, Problem
from .node import Node, caller_location

T = TypeVar("T")


def check_argument(name: str, value: object, kind: Any, wanted: str) -> None:
    """Refuse an argument that is not of this type. `wanted` is the type in words."""
    if not isinstance(value, kind):
        raise GraphError([Problem(caller_location(), f"{name}: expected {wanted}, found {value!r:.60}.")])


def check_flags(**flags: object) -> None:
    """Refuse any flag that is not true or false, as `yes="no"` would count as true."""
    for name, value in flags.items():
        check_argument(name, value, int | np.bool_ | None, "True or False")


def path_argument(name: str, value: Any) -> Path:
    check_argument(name, value, str | os.PathLike, "a file's name")
    return Path(value)


def read_argument(name: str, value: Any, reader: Callable[[Node], T]) -> T:
    """Read an argument as its value would be read from a graph file."""
    node = value if isinstance(value, Node) else Node.of(value, caller_location())
    try:
        return reader(node)
    except Invalid as error:
        raise GraphError([Problem(node.where, str(error) if node is value else f"{name}: {error}")]) from None
