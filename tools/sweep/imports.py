"""Follows the import statements of users' code, without running any."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from ...runtime.usercode import is_builtin, is_installed


def module_files(names: Iterable[str], scripts: Iterable[Path]) -> dict[str, Path]:
    """The file of each of these modules, and of all that they or the scripts import. Installed ones end the trail."""
    waiting = [*names, *(name for script in scripts for name in _imported(script, ""))]
    files = dict[str, Path]()
    seen = {"", "__main__"}
    while waiting:
        if (name := waiting.pop()) in seen or is_builtin(name):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if (spec := _spec(name)) and spec.origin and (file := Path(spec.origin).absolute()).is_file():
            files[name] = file
            if not is_installed(file):
                waiting += _imported(file, spec.parent or "")
    return dict(sorted(files.items()))


def _spec(name: str) -> ModuleSpec | None:
    """`find_spec` alone would import the packages above a module."""
    with suppress(ImportError, ValueError, KeyError):
        if not (package := name.rpartition(".")[0]) or name in sys.modules:
            return find_spec(name)
        if (above := _spec(package)) and above.submodule_search_locations:
            return PathFinder.find_spec(name, list(above.submodule_search_locations))
    return None


def _imported(file: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # an extension module, say
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{module}.{alias.name}" for alias in node.names)
