"""Imports a user's block file by its path, again after an edit."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import invalidate_caches
from pathlib import Path
from types import ModuleType

from ..errors import Invalid, raised
from ..files import input_files, stamp
from .authorship import is_users
from .opened_files import OpenedFiles, Stamp
from .random_state import GlobalGenerators

# For each folder of block files: the modules that they imported from it, and the text that each had then.
_neighbours: dict[Path, dict[ModuleType, bytes]] = {}
# The user's modules that block files imported from anywhere else, likewise. Every folder shares these.
_elsewhere: dict[ModuleType, bytes] = {}
# For each folder: the data files that were read as its block files were imported, with their stamps.
_data: dict[Path, dict[Path, Stamp]] = {}


def import_file(path: Path) -> ModuleType:
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Invalid(f"cannot read {path}: {reason}. Paths are relative to the graph file.") from error
    named = path.absolute()
    path = path.resolve()
    if _edited(_elsewhere):
        for modules in (_elsewhere, *_neighbours.values()):
            _forget(modules)
    data = _data.setdefault(path.parent, {})
    if _edited(_neighbours.get(path.parent, {})) or any(stamp(file) != then for file, then in data.items()):
        _forget(_neighbours[path.parent])
        data.clear()
    imported = _run_source(path, source)
    own = _neighbours.get(path.parent, {})
    texts = {Path(file): text for module, text in own.items() if (file := getattr(module, "__file__", None))}
    input_files().texts |= texts | {named: source}
    input_files().neighbours[named] = list(texts)
    return imported


def _edited(modules: dict[ModuleType, bytes]) -> bool:
    return any(_text(module) != text for module, text in modules.items())


def _forget(modules: dict[ModuleType, bytes]) -> None:
    """Have these modules, and the block files, run again when they are next imported."""
    for module in modules:
        _unlist(module)
        with suppress(OSError):  # Python's own cache misses an edit within the same second
            os.unlink(getattr(module, "__cached__", None) or "")
    modules.clear()
    _run_source.cache_clear()


@lru_cache(maxsize=64)
def _run_source(path: Path, source: bytes) -> ModuleType:
    """Keyed on the text, so that an edit shows on the next load. The file may import its neighbours."""
    module = ModuleType(f"blockrun_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    opened = OpenedFiles()
    try:
        # Seeded, so that what it draws is the same at each load.
        with _importing_from(path.parent), GlobalGenerators(0), opened.watching():
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise Invalid(f"importing {path.name} failed: {raised(error, str(path))}") from error
    _data[path.parent] |= {Path(name): then for name, then in opened.take_new() if not name.endswith(".py")}
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let imports find this folder's modules, and not another folder's of the same name."""
    for modules in _neighbours.values():
        for module in modules:
            _unlist(module)
    own = _neighbours.setdefault(folder, {})
    for module in own:
        sys.modules.setdefault(module.__name__, module)
    before = set(sys.modules)
    sys.path.append(str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            module = sys.modules[name]
            top = folder / name.partition(".")[0]
            spec = getattr(module, "__spec__", None)
            places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
            if any(Path(place).is_relative_to(top) or place == f"{top}.py" for place in places):
                own[module] = _text(module)
            elif spec and places[0].endswith(".py") and is_users(name):
                _elsewhere[module] = _text(module)
        sys.path.remove(str(folder))


def _unlist(module: ModuleType) -> None:
    if sys.modules.get(module.__name__) is module:
        del sys.modules[module.__name__]


def _text(module: ModuleType) -> bytes:
    with suppress(OSError):
        return Path(getattr(module, "__file__", None) or "").read_bytes()
    return b""
