"""Decides whether a block file may share a module that the program has imported under a neighbour's name."""

from __future__ import annotations

import os
import sys
import time
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from importlib.metadata import packages_distributions
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from .authorship import is_blockruns, is_installed, package_of
from .code_scan import mentioned

# The code that Python has imported from each file since this module was imported.
_executed: dict[str, CodeType] = {}


class ProgramModules(NamedTuple):
    """The imported modules that a folder has a file for. `hidden` and `doubtful` hold top-level names."""

    shared: dict[str, bytes]  # the text of those that are the neighbour as it is saved
    hidden: set[str]  # those that are another file, or may be an older text
    doubtful: set[str]  # the hidden ones that may as well be up to date


def program_modules(folder: Path) -> ProgramModules:
    """Sort the imported modules that have the names of the folder's files."""
    texts = dict[str, bytes]()
    hidden = set[str]()
    doubtful = set[str]()
    tops = {entry.removesuffix(".py") for entry in os.listdir(folder)} & sys.modules.keys() - {"__main__"}
    for name in names_under(tops):
        module = sys.modules[name]
        file = getattr(module, "__file__", None)
        own = neighbour_file(folder, name)
        if not file or not own or is_blockruns(name) or is_installed(Path(file)):
            continue
        if own.resolve() != Path(file).resolve():
            if package_of(name) not in distributed_names():
                hidden.add(package_of(name))
        elif type(module.__loader__) is SourceFileLoader:
            texts[name] = own.read_bytes()
            if file in _executed:
                if _executed[file] != _compiled(texts[name]):
                    hidden.add(package_of(name))
            elif own.stat().st_mtime > _process_start():
                doubtful.add(package_of(name))
    hidden = _with_importers(hidden, texts)
    doubtful = _with_importers(doubtful, texts) - hidden
    hidden |= doubtful
    shared = {name: text for name, text in texts.items() if package_of(name) not in hidden}
    return ProgramModules(shared, hidden, doubtful)


def names_under(tops: set[str]) -> list[str]:
    """The names of the imported modules that are these top-level ones or inside them."""
    return [name for name in list(sys.modules) if name.partition(".")[0] in tops] if tops else []


def neighbour_file(folder: Path, name: str) -> Path | None:
    """The source file that a folder has for a module's name."""
    base = folder.joinpath(*name.split("."))
    return next(filter(Path.is_file, (base / "__init__.py", Path(f"{base}.py"))), None)


@cache
def distributed_names() -> set[str]:
    """The top-level names of installed packages, with those that are editable or on `PYTHONPATH`. It is slow."""
    return set(packages_distributions())


def _with_importers(tops: set[str], texts: dict[str, bytes]) -> set[str]:
    """These top-level names, and those of the modules that may have imported from them."""
    found = list(tops)
    for top in found:
        for name, text in texts.items():
            code = _compiled(text)
            if code and package_of(name) not in found and top in map(package_of, mentioned(code)):
                found.append(package_of(name))
    return set(found)


@lru_cache(maxsize=256)
def _compiled(text: bytes) -> CodeType | None:
    try:
        return compile(text, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return None


@cache
def _process_start() -> float:
    """When this process started. Only Linux tells; elsewhere it is estimated from the processor time used."""
    if sys.platform != "linux":
        return _STARTED_BY
    ticks = int(Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]) + 1  # rounded up
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def _note_import(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "exec" and isinstance(code := arguments[0], CodeType) and "site-packages" not in code.co_filename:
        caller = sys._getframe().f_back  # pyright: ignore[reportPrivateUsage]
        if caller and caller.f_globals.get("__name__", "").endswith(("importlib._bootstrap", "_frozen_importlib")):
            _executed[code.co_filename] = code


_STARTED_BY = time.time() - time.process_time()
sys.addaudithook(_note_import)
