"""Tuned values as text that gives them to another run: a params file, or options for the command line."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Mapping
from typing import Any

import yaml

from ...runtime.document import VERSION, Node


def plain(node: Node) -> Any:
    """The node as lists, dicts, words and numbers."""
    if isinstance(node.value, dict):
        return {key: plain(item) for key, item in node.value.items()}
    return [*map(plain, node.value)] if isinstance(node.value, list) else node.value


def params_file(values: Mapping[str, Node]) -> str:
    lines = [f"  {name}: {json.dumps(plain(value), ensure_ascii=False)}\n" for name, value in values.items()]
    return f"version: {VERSION}\nparams:\n{''.join(lines)}"


def set_option(name: str, value: Any) -> str:
    """`--set NAME=VALUE` for a plain value, quoted for YAML and then for the shell."""
    listed = yaml.safe_dump([value], default_flow_style=True, width=math.inf, allow_unicode=True)
    return shlex.join(["--set", f"{name}={listed.strip()[1:-1]}"])
