"""Reads YAML into nodes, with YAML 1.2's scalars, no repeated keys, and limits on size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from .. import limits
from ..errors import Invalid, Problems, Where
from .node import Node

VERSION = 1

_WORDS: dict[str, Any] = {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
} | {"": None, "~": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def read_file(path: Path, problems: Problems) -> Node:
    """The document in a file. A mistake that leaves the rest readable goes to `problems`; others are raised."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from error
    origin = Where(os.path.normpath(path), 1, 1, path.absolute().parent)
    if len(data) > limits.FILE_BYTES:
        raise Invalid(f"the file is larger than {limits.FILE_BYTES // 10**6} MB. Keep long data in a CSV.", origin)
    node = read_text(data, origin, problems)
    if not isinstance(node.value, dict):
        raise Invalid(f"expected a mapping that starts with `version: {VERSION}`, found {node.shown()}.", node.where)
    version = node.value.get("version")
    if version and (version.value not in (VERSION, str(VERSION)) or version.value is True):
        cure = "Correct it, or upgrade blockrun."
        raise Invalid(
            f"the file has version {version.shown()}, and this blockrun reads {VERSION}. {cure}", version.where
        )
    return node


def read_text(text: bytes, origin: Where, problems: Problems) -> Node:
    """An `origin` with a line is a file, and each value gets its own; one without is a command-line option."""
    reader = _Reader(yaml.parse(text, Loader=yaml.CSafeLoader), origin, problems)
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        cure = "Check the brackets, quotes and indentation, which takes spaces and not tabs."
        raise Invalid(
            f"this is not valid YAML: {error.problem}{context}. {cure}", reader.at(error.problem_mark)
        ) from None
    except yaml.YAMLError as error:
        raise Invalid(f"this is not readable text ({str(error).splitlines()[0]}). Save it as UTF-8.", origin) from None


def _scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _OTHER_BASE.fullmatch(text):
        return int(text, 0)
    return float(text.replace(".", "")) if _NOT_FINITE.fullmatch(text) else text


class _Reader:
    """Works on the parser's events, so that a limit stops it before the rest of the file is read."""

    def __init__(self, events: Iterator[Any], origin: Where, problems: Problems) -> None:
        self.events, self.origin, self.problems = events, origin, problems
        self.anchors: dict[str, Node] = {}

    def at(self, mark: Any) -> Where:
        if not self.origin.line:
            return self.origin
        return Where(self.origin.file, mark.line + 1, mark.column + 1, self.origin.folder)

    def document(self) -> Node:
        found = Node(None, self.origin)
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                node = self.node(event, 0)
                if found.value is None:
                    found = node
                elif node.value is not None:
                    raise Invalid("a second document starts here. Remove the `---` above it.", node.where)
        return found

    def node(self, event: Any, depth: int) -> Node:
        where = self.at(event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Invalid(
                    f"*{event.anchor} has no finished &{event.anchor} above it. Quote it if it is text.", where
                )
            return self.anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Invalid(f"the tag {event.tag} is not supported. Write a plain value.", where)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value if event.style or event.tag else _scalar(event.value), where)
        elif depth >= limits.NESTING:
            raise Invalid(f"values are nested more than {limits.NESTING} deep. Flatten them.", where)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node.holding([self.node(item, depth + 1) for item in self.children()], where)
        else:
            node = Node.holding(self.entries(depth + 1), where)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def entries(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key in self.children():
            where = self.at(key.start_mark)
            if not isinstance(key, yaml.ScalarEvent):
                raise Invalid("expected a name before the colon, found a list, a mapping or an alias.", where)
            item = self.node(next(self.events), depth)
            if key.value == "<<" and not key.style:
                for source in item.listed():
                    merged = source.mapping() | merged
            elif key.value in entries:
                first = entries[key.value].start.line
                self.problems.add(where, f"{key.value} is given twice, here and on line {first}. Remove or rename one.")
            else:
                entries[key.value] = Node(item.value, item.where, where, item.size)
        return merged | entries
