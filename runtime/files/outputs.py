"""Output files: found unwritable before the work starts, and written whole or not at all."""

from __future__ import annotations

import itertools
import os
import stat
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import BinaryIO

from ..errors import Invalid


def check_suffix(path: Path, suffixes: Collection[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise Invalid(f"cannot tell a format from the name {path.name}. End it with {' or '.join(suffixes)}.")


def check_output(path: Path, suffixes: Collection[str], inputs: Collection[Path] = ()) -> None:
    """Refuse an output that has an unknown format, cannot be written, or is one of the inputs."""
    check_suffix(path, suffixes)
    with refuse_unwritable(path):
        with suppress(FileNotFoundError):
            path.stat()  # `exists` would pass over a loop of links
            if any(os.path.exists(source) and path.samefile(source) for source in inputs):
                raise Invalid(f"{path} is one of the inputs, and would be lost. Choose another name.")
            os.close(os.open(path, os.O_WRONLY))
        tempfile.TemporaryFile(dir=path.resolve().parent).close()


def unused_path(path: Path) -> Path:
    """The first name that no file has: `maps.yaml`, or else `maps-2.yaml`, and so on."""
    others = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(name for name in itertools.chain([path], others) if not os.path.lexists(name))


@contextmanager
def refuse_unwritable(path: Path) -> Iterator[None]:
    """Turn a failure to open this output, inside the `with`, into an `Invalid`."""
    try:
        yield
    except OSError as error:
        raise Invalid(f"cannot write {path}: {error.strerror}. Choose another place.") from None


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete, and on the disk."""
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        with partial.open("ab") as written:  # a writer may have closed the file that it was given
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        error.filename = str(path)
        error.filename2 = None
        raise
    finally:
        partial.unlink(missing_ok=True)


def sync(file: FileIO) -> None:
    """Wait until what was written is on the disk. Some disks report a failed write only now."""
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # a log may be a pipe
        os.fsync(file.fileno())


def sync_folder_entry(path: Path) -> None:
    """Put a new file's entry in its folder on the disk, or a power cut could lose the whole file."""
    with suppress(OSError):  # Windows, and some file systems, cannot sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
