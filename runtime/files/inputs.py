"""Notes the files that a plan is made from, and lets a replay put others in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from .packages import find_in_package, is_package_uri

T = TypeVar("T")
Stamp = tuple[int, int] | None  # a file's size and time of change, or None if it cannot be reached


class FileRef(NamedTuple):
    """A file's name as it is written, the folder that it is relative to, and whether it is to be imported."""

    folder: Path
    text: str
    code: bool = False

    @property
    def path(self) -> Path:
        text = self.text.replace("\\", "/")
        return find_in_package(text, self.folder) if is_package_uri(text) else self.folder / text


@dataclass
class InputFiles:
    """The files that one plan is made from, by absolute path."""

    graph: dict[str, bytes] = field(default_factory=dict)  # the graph's own text, by the name that messages give it
    mentions: dict[FileRef, Path] = field(default_factory=dict)  # the file that each name led to
    texts: dict[Path, bytes] = field(default_factory=dict)  # what each YAML and Python file held when it was read
    stamps: dict[Path, Stamp] = field(default_factory=dict)  # of each data file
    neighbours: dict[Path, list[Path]] = field(default_factory=dict)  # what each block file imports from its folder
    notes: dict[str, None] = field(default_factory=dict)  # what their readers tell the user, such as repairs

    def edited(self) -> list[Path]:
        """Those that the graph's own file led to, and that are no longer as they were read."""
        data = [path for path, stamp in self.stamps.items() if size_and_mtime(path) != stamp]
        return data + [path for path, text in self.texts.items() if not _holds(path, text)]


def _holds(path: Path, text: bytes) -> bool:
    try:
        return path.read_bytes() == text
    except OSError:
        return False


INPUT_FILES = ContextVar[InputFiles | None]("input_files", default=None)
# Gives the file to read in place of a named one, such as its copy in a recording.
SUBSTITUTE_FILE = ContextVar[Callable[[FileRef], Path | None]]("substitute_file", default=lambda _: None)
REPLAYING = ContextVar[bool]("replaying", default=False)  # the plan being made is that of a recorded run


@contextmanager
def set_context(variable: ContextVar[T], value: T) -> Iterator[T]:
    """Set a context variable for the length of a `with`."""
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def input_files() -> InputFiles:
    """The input files of the plan being made. Outside the making of a plan, what is noted here is dropped."""
    return INPUT_FILES.get() or InputFiles()


def locate_input(reference: FileRef, search: Callable[[], Path] | None = None) -> Path:
    """The path to read for a named file, which is noted among the input files. `search` replaces the usual rule."""
    path = SUBSTITUTE_FILE.get()(reference) or (search() if search else reference.path)
    input_files().mentions[reference] = path.absolute()
    return path


def size_and_mtime(path: Path) -> Stamp:
    """A file's size and time of change, or None if it cannot be reached."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None


def has_more_lines(path: Path, most: int) -> bool:
    """Whether a file has more than `most` lines. Counting is far quicker than parsing, so refusal comes at once."""
    if path.stat().st_size <= most:
        return False
    lines = 0
    with path.open("rb") as file:
        while lines <= most and (data := file.read(2**20)):
            codes = np.frombuffer(data, np.uint8)
            lines += int(np.count_nonzero(codes == ord("\n")) or np.count_nonzero(codes == ord("\r")))
    return lines > most
