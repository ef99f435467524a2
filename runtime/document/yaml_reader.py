"""Reads YAML into nodes, with YAML 1.2's scalars, no repeated keys, and limits on size."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml

from .. import limits
from ..errors import Invalid, Problem, Problems, Where
from ..files import input_files
from .node import Node, check_depth, check_size

VERSION = 1
# The top-level keys of each kind of file.
FILE_KEYS = {
    "a graph": (
        *("version", "description", "rate", "duration", "seed"),
        *("params", "tunable", "blocks", "rigs", "log", "metrics"),
    ),
    "a subgraph": ("version", "description", "inputs", "optional", "outputs", "params", "blocks"),
    "a model file": ("version", "description", "dt", "latency", "state", "input", "known", "units", "modules"),
    "a params file": ("version", "description", "params"),
}
_USES = {
    "a graph": "Run it by itself, or give it `inputs` and `outputs` in place of `rate` and `duration`.",
    "a subgraph": "Name it as a block's `type` in a graph.",
    "a model file": "Name it as a block's `model` in a graph.",
    "a params file": "Name it as the params file of a run.",
}
SMALL_FILE = 100_000  # bytes

_WORDS: dict[str, Any] = {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
} | {"": None, "~": None}
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_OTHER_BASE = re.compile(r"0x[0-9a-fA-F]{1,30}|0o[0-7]{1,30}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_SYNTAX_CURES = {
    rb"^ *\t": "Indent with spaces, not tabs.",
    rb"^```": "Remove the ``` lines around it.",
    "\N{NO-BREAK SPACE}".encode(): "There is a no-break space here or on the line above. Type a plain one.",
    rb"\w\[\w{1,100}\]": "Write a source's element as block.port.0, without brackets. Put a formula in quotes.",
    rb"[\w)]\[|\] ?[-+*/^@]": "YAML takes [ and ] for its own. Put the formula in quotes.",
    rb"": "Check the brackets, quotes and indentation; text with a colon needs quotes.",
}


def read_file(path: Path, problems: Problems) -> Node:
    """Read the document in a file. A mistake that leaves the rest readable goes to `problems`; others are raised."""
    try:
        with path.open("rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from error
    origin = Where(os.path.normpath(path), 1, 1, path.absolute().parent)
    if len(data) > limits.FILE_BYTES:
        raise Invalid(f"the file is larger than {limits.FILE_BYTES // 10**6} MB. Keep long data in a CSV.", origin)
    parse = _remembered if len(data) <= SMALL_FILE else _latest_large
    node, found = parse(data, origin)
    problems.extend(found)
    input_files().texts[path.absolute()] = data
    return node._replace(source=data)


def named_path(node: Node) -> Path:
    """The file that a node names. For the sake of messages, the path is relative if that of the node's file is."""
    path = node.path()
    here = Path.cwd()
    return path.relative_to(here) if path.is_relative_to(here) and not os.path.isabs(node.where.file) else path


def top_level(document: Node, kind: str, problems: Problems) -> dict[str, Node]:
    """The entries of a file of one of the kinds in `FILE_KEYS`. A file of another kind is reported once, as that."""
    likeliest = max([kind, *FILE_KEYS], key=lambda other: len(document.value.keys() & FILE_KEYS[other]))
    if likeliest != kind:
        raise Invalid(f"{Path(document.where.file).name} is {likeliest}, but {kind} is expected. {_USES[likeliest]}")
    return document.section(kind, FILE_KEYS[kind], problems)


def _document(data: bytes, origin: Where) -> tuple[Node, tuple[Problem, ...]]:
    _check_counts(data, origin)
    problems = Problems()
    node = read_text(data, origin, problems)
    if not isinstance(node.value, dict):
        raise Invalid(f"expected a mapping that starts with `version: {VERSION}`, found {node.shown()}.", node.where)
    version = node.value.get("version")
    if version and (version.value not in (VERSION, str(VERSION)) or version.value is True):
        found = f"expected version {VERSION}, found {version.shown()}"
        raise Invalid(f"{found}. Correct it, or upgrade blockrun.", version.where)
    return node, tuple(problems)


def _check_counts(data: bytes, origin: Where) -> None:
    """Refuse a file that is past the limits by counting its bytes, as parsing that much would take seconds."""
    # A value follows a line break, a comma or a bracket.
    if sum(map(data.count, b"\n,[{")) - sum(map(data.count, (b",\n", b",\r\n"))) > limits.VALUES:
        raise Invalid(f"the file has more than {limits.VALUES:,} values or lines. Keep long data in a CSV.", origin)
    if data.count(b"type:") + data.count(b'"type":') > limits.BLOCKS:
        raise Invalid(f"the file has more than {limits.BLOCKS:,} blocks. Use vectors in place of copies.", origin)


# Several blocks may read one file of maps or models, and a change of params reads it again.
_remembered = lru_cache(maxsize=32)(_document)
_latest_large = lru_cache(maxsize=1)(_document)


def read_text(text: bytes, origin: Where, problems: Problems) -> Node:
    """Read YAML text. Each value gets its own line if `origin` has one, and otherwise the place `origin` itself."""
    reader = _Reader(yaml.parse(text, Loader=yaml.CSafeLoader), origin, problems)
    try:
        return reader.document()
    except yaml.MarkedYAMLError as error:
        where = reader.at(error.problem_mark)
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        raise Invalid(f"this is not valid YAML: {error.problem}{context}. {_syntax_cure(text, where)}", where) from None
    except yaml.YAMLError as error:
        raise Invalid(f"this is not readable text ({str(error).splitlines()[0]}). Save it as UTF-8.", origin) from None


def _syntax_cure(text: bytes, where: Where) -> str:
    """Advice on a syntax error, from its line and the one above, as the parser may notice a slip late."""
    near = b"\n".join(text.splitlines()[max(where.line - 2, 0) : where.line or 1])
    return next(cure for pattern, cure in _SYNTAX_CURES.items() if re.search(pattern, near, re.MULTILINE))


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
    """Builds nodes from the parser's events, so that a limit stops it before the rest of the file is read."""

    def __init__(self, events: Iterator[Any], origin: Where, problems: Problems) -> None:
        self.events = events
        self.origin = origin
        self.problems = problems
        self.anchors: dict[str, Node] = {}
        self.aliased = 0  # how many values the aliases so far stand for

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
                cure = "Move the anchor up, or quote this if it is text."
                raise Invalid(f"*{event.anchor} has no finished &{event.anchor} above it. {cure}", where)
            self.aliased += self.anchors[event.anchor].size
            check_size(self.aliased, where)
            return self.anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Invalid(f"the tag {event.tag} is not supported. Write a plain value.", where)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(event.value if event.style or event.tag else _scalar(event.value), where)
        else:
            check_depth(depth + 1, where)
            if isinstance(event, yaml.SequenceStartEvent):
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
            if item.value is None and not key.style and ")" in key.value.partition("(")[0]:
                raise Invalid("inside {...}, YAML ends a formula at a comma. Put the formula in quotes.", where)
            if key.value == "<<" and not key.style:
                for source in item.listed():
                    merged.update({name: part for name, part in source.mapping().items() if name not in merged})
            elif key.value in entries:
                first = entries[key.value].start.line
                self.problems.add(where, f"{key.value} is given twice, here and on line {first}. Remove or rename one.")
            else:
                entries[key.value] = item.under(where)
        return merged | entries
