"""The places of numbers in a nested message, written like `cmd.vx` or `q.0`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...runtime import Invalid, Names, Signal
from ...runtime.authoring import Value
from ...runtime.document import Node
from ...runtime.netlist import BadMessage
from ...runtime.signal import show_names

MOST_VALUES = 500


class PathList(tuple[str, ...]):
    """A path for each number. `lengths` has those of the lists that are taken whole."""

    lengths: dict[str, int]


class Paths(Names):
    """A list of paths, which gives a block its size. An entry like `q: 3` is a whole list of that length."""

    def read(self, node: Node) -> Value:
        paths = []
        lengths = {}
        for item in node.listed():
            if not isinstance(item.value, dict):
                paths.append(item.text())
                continue
            for path, length in item.value.items():
                if length.value not in range(1, MOST_VALUES + 1):
                    cure = "Give the number of values in the list."
                    raise Invalid(f"expected a length from 1 to {MOST_VALUES}, found {length.shown()}. {cure}")
                lengths[path] = int(length.value)
                paths += [f"{path}.{index}" for index in range(lengths[path])]
        if not 0 < len(paths) <= MOST_VALUES:
            raise Invalid(f"expected from 1 to {MOST_VALUES} values, found {len(paths):,}. Correct it.")
        if len(set(map(element_name, paths))) < len(paths):
            raise Invalid("two of these would give their elements one name. Remove one.")
        nest(paths)
        found = PathList(paths)
        found.lengths = lengths
        return Value(found)


def element_name(path: str) -> str:
    name = re.sub(r"\W", "_", path, flags=re.ASCII)
    return name if name[:1].isalpha() else f"field_{name}"


def with_element_names(outputs: Mapping[str, Signal]) -> dict[str, Signal]:
    """The outputs, with names in place of the paths along their first axis."""
    named = {port: signal.axis_names(0) for port, signal in outputs.items()}
    return {
        port: outputs[port]._replace(names=(tuple(map(element_name, paths)),)) if paths else outputs[port]
        for port, paths in named.items()
    }


def check_order(paths: Sequence[str], signals: Sequence[Signal]) -> None:
    """Refuse paths that name the elements of their signal in another order."""
    start = 0
    for signal in signals:
        own = paths[start : start + signal.size]
        start += signal.size
        names = list(signal.axis_names(0) or ())
        for meant in ([path.rpartition(".")[2] for path in own], list(map(element_name, own))):
            if meant != names and sorted(meant) == sorted(names):
                found = f"its fields are {show_names(own)}, but their signal has {show_names(names)}"
                raise Invalid(f"{found}. Reorder them.", param="fields")


def nest(paths: Sequence[str], gaps: bool = False) -> Any:
    """The message that these paths describe, with each one's index in place of its number.

    With `gaps`, numbered places make a list even if some are missing, which hold None.
    """
    root: dict[str, Any] = {}
    for index, path in enumerate(paths):
        *parents, leaf = keys = path.split(".")
        if not all(keys) or len(keys) > 32:
            raise Invalid(f"{path!r} is not a path. Write it like cmd.vx or q.0.")
        branch: Any = root
        for key in parents:
            branch = branch.setdefault(key, {}) if isinstance(branch, dict) else None
        if not isinstance(branch, dict) or leaf in branch:
            raise Invalid(f"{path} would share its place in the message with another value. Rename or remove one.")
        branch[leaf] = index
    return _with_lists(root, gaps)


def _with_lists(branch: Any, gaps: bool) -> Any:
    if not isinstance(branch, dict):
        return branch
    numbered = all(re.fullmatch("0|[1-9][0-9]{0,17}", key) for key in branch)
    length = max(map(int, branch)) + 1 if numbered else 0
    if gaps and length > MOST_VALUES:
        raise Invalid(f"the place {length - 1} would make a list of more than {MOST_VALUES} values. Give it a name.")
    if numbered and (gaps or length == len(branch)):
        return [_with_lists(branch.get(str(index)), gaps) for index in range(length)]
    return {key: _with_lists(inner, gaps) for key, inner in branch.items()}


def fill(nested: Any, values: Sequence[float]) -> Any:
    """The message of `nest`, with these numbers."""
    if nested is None:
        return None
    if isinstance(nested, dict):
        return {key: fill(inner, values) for key, inner in nested.items()}
    return [fill(inner, values) for inner in nested] if isinstance(nested, list) else values[nested]


def pick(message: Any, path: str) -> Any:
    """What a message of dictionaries and lists has at a path."""
    for key in path.split("."):
        try:
            message = message[int(key) if isinstance(message, list) and key.isdecimal() else key]
        except (LookupError, TypeError):
            raise BadMessage(f"without {path}") from None
    return message
