"""Writes params files, which `--params` reads."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.document import VERSION, Computed, Node, read_file, top_level
from ..runtime.errors import Invalid, Problems, Where
from ..runtime.files import atomic_write, check_output
from ..runtime.units import show_unit
from .suffixes import YAML


def plain(node: Node, folder: Path | None = None) -> Any:
    """The node as lists, dicts, words and numbers. With a `folder`, a file that it names is named from there."""
    value = node.value
    if isinstance(value, dict):
        return {key: plain(item, folder) for key, item in value.items()}
    if isinstance(value, list | np.ndarray):
        return [plain(item, folder) for item in node.listed()]
    if isinstance(value, Computed):
        unit = value.dimension.stated
        return f"{float(value)!r} {show_unit(unit)}" if unit else float(value)
    if folder and isinstance(value, str) and not os.path.isabs(value) and os.path.isfile(node.where.folder / value):
        return os.path.relpath(os.path.realpath(node.where.folder / value), os.path.realpath(folder))
    return value


def params_file(values: Mapping[str, Node], description: str = "", folder: Path | None = None) -> str:
    """The text of a params file. `folder` is where it will be kept, if that is known."""
    lines = [f"version: {VERSION}", *([f"description: {_as_yaml(description)}"] if description else []), "params:"]
    lines += [f"  {name}: {_as_yaml(plain(value, folder))}" for name, value in values.items()]
    return "\n".join(lines) + "\n"


def check_params_output(path: Path, inputs: Collection[Path]) -> None:
    """Refuse a file that cannot be written, or that holds anything but params."""
    check_output(path, YAML, inputs)
    if path.is_file() and path.stat().st_size and not _is_params_file(path):
        raise Invalid(f"{path} is not a params file, and would be lost. Choose another name.")


def save_params(path: Path, values: Mapping[str, Node], description: str) -> None:
    text = params_file(values, description, path.parent)
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def _is_params_file(path: Path) -> bool:
    """Whether a file reads as params. One that cannot be read does not: a graph with a typo is someone's work."""
    problems = Problems()
    with problems.at(Where(str(path))):
        top_level(read_file(path, problems), "a params file", problems)
    return not problems


def _as_yaml(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_as_yaml, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_yaml(key)}: {_as_yaml(item)}" for key, item in value.items()) + "}"
    if not isinstance(value, str | int | float | None):
        raise Invalid(f"a params file cannot hold {value!r:.60}. Take the values from `params` instead.")
    text = json.dumps(value, ensure_ascii=False)
    return text.replace("Infinity", ".inf") if isinstance(value, float) else text
