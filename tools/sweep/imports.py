"""Follows the import statements of users' code, without running any."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from ...runtime.usercode import BLOCK_FILES, is_blockruns, is_installed, is_users


def module_files(names: Iterable[str], scripts: Iterable[Path]) -> dict[str, Path]:
    """The file of each of these modules, and of all that they or the scripts import. Installed ones end the trail."""
    waiting = [*names, *(name for script in scripts for name in _imported(script, ""))]
    files = dict[str, Path]()
    seen = {"", "__main__", *BLOCK_FILES}
    while waiting:
        name = waiting.pop()
        if name in seen or is_in_release(name):
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        spec = _spec(name)
        if spec and spec.origin and Path(spec.origin).is_file():
            files[name] = file = Path(spec.origin).absolute()
            if not is_installed(file):
                waiting += _imported(file, spec.parent or "")
    return dict(sorted(files.items()))


def is_in_release(module: str) -> bool:
    """Whether a module is blockrun's or Python's, and so is the same wherever `RELEASE` is."""
    return is_blockruns(module) or (module.partition(".")[0] in sys.stdlib_module_names and not is_users(module))


def _spec(name: str) -> ModuleSpec | None:
    """Find a module without importing the packages above it, as `find_spec` would."""
    with suppress(ImportError, ValueError, KeyError):
        package = name.rpartition(".")[0]
        if not package or name in sys.modules:
            return find_spec(name)
        above = _spec(package)
        if above and above.submodule_search_locations:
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
