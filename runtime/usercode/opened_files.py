"""Notes the files that users' code opens by itself, which no plan knows of."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import source_from_cache
from pathlib import Path
from typing import Any

from ..files import Stamp, cache, set_context, size_and_mtime
from .authorship import is_installed

Reading = tuple[str, Stamp]

_watchers = ContextVar[tuple["OpenedFiles", ...]]("watchers", default=())
_add_hook_once = functools.cache(sys.addaudithook)  # Python cannot remove one


class OpenedFiles:
    """Notes each version of each file that is read inside `watching`. A file that the process writes is no input."""

    def __init__(self) -> None:
        self._seen: set[Reading] = set()
        self._new: list[Reading] = []
        self._ignored: set[str] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        _add_hook_once(_on_event)
        with set_context(_watchers, (*_watchers.get(), self)):
            yield

    def take_new(self) -> list[Reading]:
        """The files that were read, or read in a new version, since the last call."""
        new = self._new
        self._new = []
        return [reading for reading in new if reading[0] not in self._ignored]

    def note(self, name: str | os.PathLike[str], writes: bool = False) -> None:
        """Count a file as opened, for reading unless it `writes`."""
        path = os.path.abspath(name)
        if path in self._ignored:
            return
        if writes or _is_software(Path(path)):
            self._ignored.add(path)
            return
        if path.endswith(".pyc"):  # an import reads this in place of the source
            with suppress(ValueError):
                path = source_from_cache(path)
        reading = path, size_and_mtime(Path(path))
        if reading not in self._seen:
            self._seen.add(reading)
            self._new.append(reading)


def _is_software(path: Path) -> bool:
    """Whether a file belongs to the system, a package or the cache."""
    with suppress(OSError):
        if path.is_relative_to(cache.folder().absolute()):
            return True
    return is_installed(path) or path.parts[1:2] in (("proc",), ("sys",)) or (path.exists() and not path.is_file())


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (watchers := _watchers.get()) and not isinstance(arguments[0], int):
        name, _, flags = arguments
        with set_context(_watchers, ()), suppress(ValueError):  # a name that cannot be opened either
            for watcher in watchers:
                watcher.note(os.fsdecode(name), writes=bool(flags & (os.O_WRONLY | os.O_RDWR)))
