"""`Node`, a value from a graph with the place where it was written, and the checks of names and keys."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Collection, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np

from .. import limits
from ..errors import SURE_LIKENESS, GraphError, Invalid, Problem, Problems, Where, closest_name, located, suggest
from ..files import FileRef, locate_input
from ..formula import Tracked
from ..usercode import is_blockruns
from .computed import BoundText

NAME = re.compile(r"\w[\w-]{0,99}")
FROM_PYTHON = Where("<python>")


class Node(NamedTuple):
    """A value and its place. The value is a scalar, a list or dict of nodes, or from Python an array or a class."""

    value: Any
    where: Where
    key: Where | None = None  # of its name, where it is the value of a mapping
    size: int = 1  # how many values it holds when written out
    literal: bool = False  # a list or mapping known to hold no $name
    source: bytes | None = None  # on the top node of a file, the file's content
    tracked: Tracked | None = None  # its number again, if that follows from params that are being tracked

    @classmethod
    def of(cls, value: Any, where: Where = FROM_PYTHON, depth: int = 0) -> Node:
        """Wrap plain Python data. An array or a linear system is copied, as each change of params reads it again."""
        if isinstance(value, Node):
            return value
        check_depth(depth, where)
        if isinstance(value, Mapping):
            return cls.holding({str(key): cls.of(item, where, depth + 1) for key, item in value.items()}, where)
        if isinstance(value, list | tuple | range):
            check_size(len(value), where)
            return cls.holding([cls.of(item, where, depth + 1) for item in value], where)
        if isinstance(value, np.generic | np.ndarray) and not value.ndim:
            return cls(value.item(), where)
        if isinstance(value, np.ndarray):
            return cls(value.copy(), where)
        node = cls(str(value) if isinstance(value, PurePath) else value, where)
        return cls(copy.deepcopy(value), where) if node.is_system else node

    @classmethod
    def holding(cls, items: list[Node] | dict[str, Node], where: Where) -> Node:
        """The node of a list or mapping of nodes."""
        size = 1
        literal = True
        for item in items.values() if isinstance(items, dict) else items:
            size += item.size
            literal = literal and not item.may_refer
        check_size(size, where)
        return cls(items, where, size=size, literal=literal)

    @property
    def start(self) -> Where:
        """Where the entry begins: at its key, if it has one."""
        return self.key or self.where

    @property
    def may_refer(self) -> bool:
        """Whether the value may hold a `$name`."""
        if isinstance(self.value, str):
            return "$" in self.value
        return not self.literal and isinstance(self.value, list | dict)

    def under(self, key: Where | None) -> Node:
        """The same value, with its key written at this place."""
        return Node(self.value, self.where, key, self.size, self.literal, None, self.tracked)

    @property
    def is_system(self) -> bool:
        """Whether the value is a linear system of python-control or SciPy. Neither is imported to tell."""
        return hasattr(self.value, "dt") and hasattr(self.value, "to_ss")

    def shown(self) -> str:
        """The value, or its kind, for a message."""
        if isinstance(self.value, bool):
            return str(self.value).lower()
        if isinstance(self.value, list) and not self.value:
            return "an empty list"
        kinds = {dict: "a mapping", list: "a list", np.ndarray: "an array", type(None): "nothing"}
        return kinds.get(type(self.value)) or repr(self.value)[:60]

    def mapping(self, like: str = "{name: value}") -> dict[str, Node]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise Invalid(f"expected a mapping like {like}, found {self.shown()}.", self.where)
        return self.value

    def listed(self) -> list[Node]:
        """The items of a list. One item may stand alone."""
        if isinstance(self.value, np.ndarray) and self.value.ndim:
            return [Node.of(row, self.where) for row in self.value]
        if isinstance(self.value, list):
            return self.value
        return [] if self.value is None else [self]

    def text(self) -> str:
        if isinstance(self.value, bool) or not isinstance(self.value, str | int):
            cure = "" if isinstance(self.value, list | dict | None) else " Put it in quotes."
            raise Invalid(f"expected text, found {self.shown()}.{cure}", self.where)
        if isinstance(self.value, BoundText) and self.value.startswith("$"):
            cure = "Write $name by itself, and put the whole text in the param."
            raise Invalid(f"cannot read the reference {self.shown()}. {cure}", self.where)
        return str(self.value)

    def path(self) -> Path:
        if "\0" in self.text():
            raise Invalid("a file's name cannot hold a null character.", self.where)
        with located(self.where):
            return locate_input(FileRef(self.where.folder, self.text()))

    def names_yaml(self) -> bool:
        return isinstance(self.value, str) and self.value.lower().endswith((".yaml", ".yml"))

    def names(self) -> tuple[str, ...]:
        """A list's items or a mapping's keys, as distinct names."""
        if isinstance(self.value, dict):
            return tuple(check_name(key, item.start) for key, item in self.value.items())
        names: dict[str, None] = {}
        for item in self.listed():
            if check_name(item.text(), item.where) in names:
                raise Invalid(f"the name {item.text()} is used twice. Rename one.", item.where)
            names[item.text()] = None
        return tuple(names)

    def section(self, what: str, keys: Collection[str], problems: Problems) -> dict[str, Node]:
        """A mapping's known entries. Any other is a problem, and stands in for the key it was surely meant to be."""
        entries: dict[str, Node] = {}
        with problems.at(self.where, what):
            for key, item in self.mapping().items():
                if key in keys:
                    entries[key] = item
                    continue
                problems.add(item.start, f"{what} has no {key[:60]!r}. {unknown_key_cure(key, item, keys)}")
                if close := closest_name(key, keys, SURE_LIKENESS):
                    entries.setdefault(close, item)
        return entries


def intended_key(key: str, known: Collection[str], missing: Collection[str]) -> str | None:
    """The key that an unknown one stands for: the nearest known one, or else the only one that is missing."""
    return closest_name(key.partition(":")[0], known) or (next(iter(missing)) if len(missing) == 1 else None)


def unknown_key_cure(key: str, item: Node, known: Collection[str], missing: Collection[str] = ()) -> str:
    """The advice that follows an unknown key."""
    if item.value is None and key[:1].isdecimal():
        return "If this follows a decimal comma, use a point; a list needs [brackets]."
    if item.value is None and ":" in key:
        return "Put a space after the colon."
    return suggest(intended_key(key, known, missing) or key, known, most=20)


def report_unknown_keys(
    given: Mapping[str, Node], known: Collection[str], missing: Collection[str], lacks: str, problems: Problems
) -> list[str]:
    """Report each unknown key, after the words `lacks`. Returns the missing keys that none of them stands for."""
    stood_for = set[str | None]()
    for key, item in given.items():
        if key not in known:
            problems.add(item.start, f"{lacks} {key[:60]!r}. {unknown_key_cure(key, item, known, missing)}")
            stood_for.add(intended_key(key, known, missing))
    return [key for key in missing if key not in stood_for]


def check_size(size: int, where: Where) -> None:
    if size > limits.VALUES:
        cure = "Use fewer aliases and $names, or keep long data in a CSV."
        raise Invalid(f"this expands to more than {limits.VALUES:,} values. {cure}", where)


def check_depth(depth: int, where: Where) -> None:
    if depth > limits.NESTING:
        raise Invalid(f"values are nested more than {limits.NESTING} deep. Flatten them.", where)


def check_name(name: str, where: Where) -> str:
    if not NAME.fullmatch(name):
        raise Invalid(f"{name[:60]!r} cannot be a name. Use up to 100 letters, digits, _ and -.", where)
    return name


def caller_location() -> Where:
    """The line of the program that called into blockrun."""
    frame = inspect.currentframe()
    while frame and is_blockruns(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return Where(frame.f_code.co_filename, frame.f_lineno) if frame else FROM_PYTHON


def param_nodes(params: Mapping[str, Any]) -> dict[str, Node]:
    """A program's values for a graph's params, as nodes placed at the line that gave them."""
    where = caller_location()
    try:
        if not hasattr(params, "items"):
            raise Invalid(f"expected a mapping of params like {{'kp': 2}}, found {Node.of(params).shown()}.")
        return {name: Node.of(value, where) for name, value in params.items()}
    except Invalid as error:
        raise GraphError([Problem(where, str(error))]) from None
