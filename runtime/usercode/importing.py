"""Imports a user's block file by its path, and imports it again after an edit."""

from __future__ import annotations

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import chain
from pathlib import Path
from types import CodeType, ModuleType

from ..errors import Invalid, describe_exception
from ..files import Stamp, input_files, size_and_mtime
from .authorship import is_blockruns, is_installed, is_users, package_of
from .opened_files import OpenedFiles
from .random_state import GlobalGenerators

# The file of each block module, by the module's name.
BLOCK_FILES: dict[str, Path] = {}
# The user's modules that block files have imported. Neighbours are under their folder, and all others under None.
_imported = defaultdict[Path | None, list[ModuleType]](list)
# For each folder: the data files that were read as its block files were imported, with their stamps.
_data = defaultdict[Path, dict[Path, Stamp]](dict)
# The neighbours that the program has imported itself, each with its text when a block file first shared it.
_shared: dict[Path, tuple[ModuleSpec, bytes]] = {}


def import_file(path: Path) -> ModuleType:
    """The module of a block file. It is the same one as last time, unless something that it read has changed."""
    try:
        source = path.read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise Invalid(f"cannot read {path}: {reason}. Paths are relative to the graph file.") from error
    folder = path.resolve().parent
    if _is_stale(folder):  # then all the block files, and the user's modules that they imported, run again
        _unlist(chain(*_imported.values()))
        _imported.clear()
        _data.clear()
        _execute.cache_clear()
    module = _execute(path.resolve(), source)
    neighbours = _sources(_imported[folder])
    input_files().texts |= neighbours | {path.absolute(): source}
    input_files().neighbours[path.absolute()] = list(neighbours)
    return module


class _SourceLoader(SourceFileLoader):
    """A loader that uses no `.pyc` file, as Python's check of one misses an edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return self.source_to_code(self.source, self.path)


class _SourceFinder:
    """Finds a module as Python would, but a neighbour before the user's others. `_SourceLoader` loads the user's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and path is None and _is_users_source(spec):
            spec = _neighbour(name, self.folder) or spec
        if spec and spec.origin and _is_users_source(spec):
            spec.loader = _SourceLoader(name, spec.origin)
        return spec


def _is_users_source(spec: ModuleSpec) -> bool:
    loader = spec.loader
    return type(loader) is SourceFileLoader and not is_blockruns(spec.name) and not is_installed(Path(loader.path))


def _neighbour(name: str, folder: Path) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, [str(folder)])
    return spec if spec and spec.origin else None


@lru_cache(maxsize=64)
def _execute(path: Path, source: bytes) -> ModuleType:
    """Run a block file as a module. `source` is part of the cache's key, so that an edit runs it again."""
    name = f"blockrun_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    loader = _SourceLoader(name, str(path))
    spec = spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    BLOCK_FILES[name] = path
    opened = OpenedFiles()
    try:
        # Seeded, so that what it draws is the same at each load.
        with _importing_from(path.parent), GlobalGenerators(0), opened.watching():
            loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise Invalid(f"importing {path.name} failed: {describe_exception(error, str(path))}") from error
    _data[path.parent] |= {Path(file): then for file, then in opened.take_new() if not file.endswith(".py")}
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Let imports find this folder's modules, and not another folder's of the same name. Note what they import."""
    for other in _imported.keys() - {None}:
        _unlist(_imported[other])
    invalidate_caches()
    hidden = {name: sys.modules.pop(name) for name in _names_to_hide(folder)}
    for module in _imported[folder]:
        sys.modules.setdefault(module.__name__, module)
    before = set(sys.modules)
    finder = _SourceFinder(folder)
    sys.path.append(str(folder))
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            if spec and _is_neighbour(spec, folder):
                _imported[folder].append(sys.modules[name])
            elif spec and isinstance(spec.loader, _SourceLoader):
                _imported[None].append(sys.modules[name])
        sys.meta_path.remove(finder)
        # The last entry, as the program may have the folder on its path too, and that one must keep its turn.
        del sys.path[-1 - sys.path[::-1].index(str(folder))]
        # The program's own imports must go on finding what they found before.
        for module in _imported[folder]:
            spec = PathFinder.find_spec(package_of(module))
            if spec and not _is_neighbour(spec, folder):
                _unlist([module])
        sys.modules.update(hidden)


def _names_to_hide(folder: Path) -> list[str]:
    """The program's modules that would stand in for a neighbour, but are another file or have been edited since."""
    tops = {path.stem for path in folder.iterdir()} & sys.modules.keys()
    tops = {top for top in tops if top != "__main__" and is_users(top) and _neighbour(top, folder)}
    names = [name for name in list(sys.modules) if package_of(name) in tops]
    hidden = set[str]()
    for name in names:
        spec = getattr(sys.modules[name], "__spec__", None)
        if not spec or not spec.origin or sys.modules[name] in _imported[folder]:
            continue
        file = Path(spec.origin).resolve()
        if not any(file.is_relative_to(folder / own) for own in (package_of(name), f"{name}.py")):
            hidden.add(package_of(name))
        elif _note_and_check_edit(file, spec, folder):
            return names  # any of the others may have imported it
    return [name for name in names if package_of(name) in hidden]


def _note_and_check_edit(file: Path, spec: ModuleSpec, folder: Path) -> bool:
    """Note a neighbour that the program imported, and return whether it has changed since it was first shared."""
    _data[folder][file] = size_and_mtime(file)
    text = file.read_bytes()
    if file not in _shared or _shared[file][0] is not spec:  # a reload has a new spec
        _shared[file] = spec, text
    return _shared[file][1] != text


def _is_neighbour(spec: ModuleSpec, folder: Path) -> bool:
    top = folder / spec.name.partition(".")[0]
    paths = [spec.origin or "", *(spec.submodule_search_locations or ())]
    return any(Path(path).is_relative_to(top) or path == f"{top}.py" for path in paths)


def _sources(modules: list[ModuleType]) -> dict[Path, bytes]:
    """The file of each module that has source, and the text that it was imported from."""
    loaders = (module.__loader__ for module in modules)
    return {Path(loader.path): loader.source for loader in loaders if isinstance(loader, _SourceLoader)}


def _is_stale(folder: Path) -> bool:
    """Whether a module or a data file that the folder's block files may have read has changed since."""
    sources = _sources(_imported[None] + _imported[folder])
    try:
        edited = any(file.read_bytes() != text for file, text in sources.items())
    except OSError:
        return True
    return edited or any(size_and_mtime(file) != then for file, then in _data[folder].items())


def _unlist(modules: Iterable[ModuleType]) -> None:
    for module in modules:
        if sys.modules.get(module.__name__) is module:
            del sys.modules[module.__name__]
