"""Finds the files that a robot's file names, and notes them so that a recording or a sweep takes them along."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

from ..errors import Invalid
from ..files import FileRef, Stamp, input_files, is_package_uri, locate_input, size_and_mtime


class NamedFiles:
    """The files that one reading used, besides the first."""

    def __init__(self) -> None:
        self._used: dict[FileRef, tuple[Path, Stamp]] = {}

    def find(self, name: str, named_in: Path, guesses: Callable[[str], Iterable[Path]]) -> Path:
        """The file for a name: a package's, or the first of `guesses` that exists."""
        reference = FileRef(named_in.absolute().parent, name)

        def search() -> Path:
            text = name.strip().replace("\\", "/")
            if is_package_uri(text):
                return FileRef(reference.folder, text).path
            tried = list(guesses(unquote(text.removeprefix("file://")) if text.startswith("file://") else text))
            if found := next(filter(os.path.isfile, tried), None):
                return found
            raise Invalid(f"{name} cannot be found. Put it at {os.path.normpath(tried[0])}, or correct its name.")

        self._used[reference] = _locate_and_note(reference, search)
        return self._used[reference][0]

    def note_again(self) -> bool:
        """Note the files for the plan that is now being made, and return whether all are as they were."""
        return all(_locate_and_note(reference, lambda was=was: was[0]) == was for reference, was in self._used.items())


def _locate_and_note(reference: FileRef, search: Callable[[], Path]) -> tuple[Path, Stamp]:
    path = locate_input(reference, search).absolute()
    stamp = input_files().stamps[path] = size_and_mtime(path)
    return path, stamp
