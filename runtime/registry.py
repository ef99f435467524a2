"""Finds a block class by the name a graph gives it."""

from __future__ import annotations

import hashlib
import sys
from functools import cache, lru_cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from .block import Block
from .errors import Invalid, nearest, raised, suggest


@cache
def installed() -> dict[str, list[EntryPoint]]:
    """Every installed block type, ours and other packages' alike. None is imported yet."""
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group="blockrun.blocks"), key=lambda point: point.name):
        found.setdefault(point.name, []).append(point)
    return found


def find_block(name: str, folder: Path = Path()) -> type[Block]:
    """`gain` is an installed block, and `my_blocks.py:Spring` a class in a file under `folder`."""
    file, colon, class_name = name.rpartition(":")
    if colon and file.endswith(".py"):
        module = _import_file(folder / file.replace("\\", "/"))
        classes = {key: value for key, value in vars(module).items() if _is_block(value)}
        if class_name not in classes:
            raise Invalid(f"{file} has no Block subclass named {class_name}. {suggest(class_name, classes)}")
        return classes[class_name]
    if name.endswith(".py"):
        raise Invalid(f"name the class as well, like {name}:Spring.")
    return _installed_block(name)


@cache
def _installed_block(name: str) -> type[Block]:
    if name not in installed():
        close = nearest(name, installed())
        cure = f"Did you mean {close}?" if close else "`blockrun blocks` lists them; a subgraph is named FILE.yaml."
        raise Invalid(f"there is no block type {name[:100]!r}. {cure}")
    point, *others = installed()[name]
    if others:
        raise Invalid(f"both {point.module} and {others[0].module} provide the block {name}. Uninstall one.")
    try:
        cls = point.load()
    except Exception as error:
        raise Invalid(f"the block {name} cannot be imported from {point.module}: {raised(error, None)}") from error
    if not _is_block(cls):
        raise Invalid(f"the entry point {name} = {point.value} is not a Block subclass.")
    return cls


def _is_block(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Block) and value is not Block


def _import_file(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Invalid(f"cannot read {path}: {reason}. Paths are relative to the graph file.") from error
    return _run_source(path.resolve(), source)


@lru_cache(maxsize=64)
def _run_source(path: Path, source: bytes) -> ModuleType:
    """Keyed on the text, so that an edit shows on the next load. The file may import its neighbours."""
    module = ModuleType(f"blockrun_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.append(str(path.parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise Invalid(f"importing {path.name} failed: {raised(error, str(path))}") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
