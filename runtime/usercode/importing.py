"""Imports a user's block file by its path, and imports it again after an edit."""

from __future__ import annotations

import builtins
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import chain
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..errors import Invalid, describe_exception
from ..files import input_files, size_and_mtime
from .authorship import is_blockruns, is_installed, package_of
from .code_scan import imports_in_functions
from .opened_files import OpenedFiles, Stamp
from .program_modules import distributed_names, names_under, neighbour_file, program_modules
from .random_state import GlobalGenerators

# The file of each block module, by the module's name.
BLOCK_FILES: dict[str, Path] = {}
# The user's modules that block files have imported. Neighbours are under their folder, and all others under None.
_imported = defaultdict[Path | None, list[ModuleType]](list)
# For each folder: the data files that were read as its block files were imported, with their stamps.
_data = defaultdict[Path, dict[Path, Stamp]](dict)
# For each folder: the text of the neighbours that the program has imported itself, and shares with the block files.
_shared = defaultdict[Path, dict[str, bytes]](dict)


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
        _shared.clear()
        _execute.cache_clear()
    module = _execute(path.resolve(), source)
    neighbours = _sources(_imported[folder])
    input_files().texts |= neighbours | {path.absolute(): source}
    input_files().neighbours[path.absolute()] = list(neighbours)
    return module


class _SourceLoader(SourceFileLoader):
    """Neither reads nor writes a `.pyc` file, as Python's check of one misses an edit within the same second."""

    def __init__(self, name: str, path: str, folder: Path) -> None:
        super().__init__(name, path)
        self.folder = folder

    def get_code(self, fullname: str) -> CodeType:
        self.source = self.get_data(self.path)
        return self.source_to_code(self.source, self.path)

    def exec_module(self, module: ModuleType) -> None:
        code = self.get_code(module.__name__)
        if Path(self.path).is_relative_to(self.folder) and imports_in_functions(code):
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": _LateImporter(self.folder)}
        exec(code, vars(module))


class _LateImporter:
    """Stands in for `__import__`, so that an import inside a function finds what one at the top of its file would."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.found: dict[object, ModuleType] = {}

    def __call__(self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        arguments = name, globals, locals, fromlist, level
        # A list comes from C code, which goes on to look in `sys.modules`.
        if isinstance(fromlist, list) or any(isinstance(finder, _SourceFinder) for finder in sys.meta_path):
            return __import__(*arguments)
        key = name, fromlist, level
        if key not in self.found:
            is_beside = level or neighbour_file(self.folder, name) or (self.folder / package_of(name)).is_dir()
            with _importing_from(self.folder) if is_beside else nullcontext():
                self.found[key] = __import__(*arguments)
        return self.found[key]


class _SourceFinder:
    """Finds a module as Python would, but a neighbour before the user's others. `_SourceLoader` loads the user's."""

    def __init__(self, folder: Path, doubtful: set[str]) -> None:
        self.folder = folder
        self.doubtful = doubtful

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in self.doubtful:
            found = f"the program imported {name} before blockrun, and it or a module that it imports was saved since"
            cure = "Call importlib.reload on what was saved, or restart the program"
            raise ImportError(f"{found} the program started, so that copy may be out of date. {cure}")
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec and path is None and not is_blockruns(name):
            spec = self._prefer_neighbour(spec)
        if spec and type(spec.loader) is SourceFileLoader:
            file = spec.loader.path
            if not is_blockruns(name) and not is_installed(Path(file)):
                spec.loader = _SourceLoader(name, file, self.folder)
        return spec

    def _prefer_neighbour(self, spec: ModuleSpec) -> ModuleSpec:
        own = PathFinder.find_spec(spec.name, [str(self.folder)])
        if not own:
            return spec
        if not spec.origin:  # a package with no `__init__.py`, which may span several folders
            places = list(spec.submodule_search_locations or ())
            if not any(is_installed(Path(place)) for place in places):
                spec.submodule_search_locations = [str(self.folder / spec.name), *places]
            return spec
        if own.origin in (None, spec.origin) or not spec.has_location or is_installed(Path(spec.origin)):
            return spec
        return spec if spec.name in distributed_names() else own


@lru_cache(maxsize=64)
def _execute(path: Path, source: bytes) -> ModuleType:
    """Run a block file as a module. `source` is part of the cache's key, so that an edit runs it again."""
    name = f"blockrun_user_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    loader = _SourceLoader(name, str(path), path.parent)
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
    listed = dict(sys.modules)
    for other in _imported.keys() - {None}:
        _unlist(_imported[other])
    program = program_modules(folder)
    _shared[folder] = program.shared | _shared[folder]
    hidden = {name: sys.modules.pop(name) for name in names_under(program.hidden)}
    for module in _imported[folder]:
        sys.modules.setdefault(module.__name__, module)
    before = set(sys.modules)
    sys.path.append(str(folder))
    finder = _SourceFinder(folder, program.doubtful)
    sys.meta_path.insert(0, finder)
    invalidate_caches()
    try:
        yield
    finally:
        for name in sys.modules.keys() - before:
            spec = getattr(sys.modules[name], "__spec__", None)
            if spec and _is_neighbour(spec, folder):
                _imported[folder].append(sys.modules[name])
            elif spec and isinstance(spec.loader, _SourceLoader):
                _imported[None].append(sys.modules[name])
        for name in names_under(program.hidden):
            del sys.modules[name]
        sys.modules.update(hidden)
        sys.meta_path.remove(finder)
        # The last entry, as the program may have the folder on its path too, and that one must keep its turn.
        del sys.path[-1 - sys.path[::-1].index(str(folder))]
        _give_back_names(folder, listed)


def _give_back_names(folder: Path, listed: dict[str, ModuleType]) -> None:
    """Where the program's own import would find another file, list what was listed before in place of a neighbour."""
    for module in _imported[folder]:
        spec = PathFinder.find_spec(package_of(module))
        if spec and not _is_neighbour(spec, folder):
            _unlist([module])
            if module.__name__ in listed:
                sys.modules[module.__name__] = listed[module.__name__]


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
        shared = program_modules(folder).shared
        edited = any(file.read_bytes() != text for file, text in sources.items())
    except OSError:
        return True
    if not _shared[folder].items() <= shared.items():
        return True
    if any(module.__name__ in shared for module in _imported[folder]):  # the program has reloaded it: share it again
        return True
    return edited or any(size_and_mtime(file) != then for file, then in _data[folder].items())


def _unlist(modules: Iterable[ModuleType]) -> None:
    for module in modules:
        if sys.modules.get(module.__name__) is module:
            del sys.modules[module.__name__]
