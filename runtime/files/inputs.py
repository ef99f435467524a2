"""Notes the files that a plan is made from, and lets a replay put others in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class FileRef(NamedTuple):
    """A file's name as it is written, the folder that it is relative to, and whether it is to be imported."""

    folder: Path
    text: str
    code: bool = False

    @property
    def path(self) -> Path:
        return self.folder / self.text.replace("\\", "/")


@dataclass
class InputFiles:
    """Paths are absolute. `texts` is what YAML and Python files held when read; a data file has only a `stamp`."""

    mentions: dict[FileRef, Path] = field(default_factory=dict)
    texts: dict[Path, bytes] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)
    neighbours: dict[Path, list[Path]] = field(default_factory=dict)  # what each block file imports from its folder


INPUT_FILES = ContextVar[InputFiles | None]("ledger", default=None)
STAND_IN = ContextVar[Callable[[FileRef], Path | None]]("stand_in", default=lambda _: None)
REPLAYING = ContextVar[bool]("replaying", default=False)  # the plan being made is that of a recorded run


@contextmanager
def using(variable: ContextVar[T], value: T) -> Iterator[T]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


def input_files() -> InputFiles:
    """That of the plan being made. At other times, one that nobody reads."""
    return INPUT_FILES.get() or InputFiles()


def locate(mention: FileRef) -> Path:
    path = STAND_IN.get()(mention) or mention.path
    input_files().mentions[mention] = path.absolute()
    return path


def stamp(path: Path) -> tuple[int, int] | None:
    """What changes when a file does."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return None
