"""Writes an export's files. Each ends in a hash of the rest, which tells an unedited one from the user's own work."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

from ...runtime.errors import Invalid
from ...runtime.files import atomic_write, check_output, refuse_unwritable


def sealed(text: str) -> str:
    """C text with the last line that lets a later export replace it."""
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"{text}/* blockrun export replaces this file only while it is unedited: {checksum} */\n"


def write_files(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Write sealed texts under their names, or none of them if one is in the way of a user's file."""
    paths = [folder / name for name in files]
    with refuse_unwritable(folder):
        if taken := [str(path) for path in paths if not is_replaceable(path)]:
            found = f"{' and '.join(taken)} would be lost, being edited or not an export's"
            raise Invalid(f"{found}. Move {'it' if len(taken) == 1 else 'them'} away, or choose another folder.")
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
    for path in paths:
        check_output(path, [path.suffix.lower()])
    for path, text in zip(paths, files.values(), strict=True):
        with atomic_write(path) as file:
            file.write(text.encode())
    return paths


def is_replaceable(path: Path) -> bool:
    """Whether nothing is at a path, or an export's file that nobody has edited."""
    if not path.is_file():
        return not os.path.lexists(path)
    text = path.read_text(encoding="utf-8", errors="replace")  # with any line ends, which Git may have changed
    return text == sealed("".join(text.splitlines(keepends=True)[:-1]))
