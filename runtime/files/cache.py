"""Compiled code on disk, under a hash of all that it was made from."""

from __future__ import annotations

import errno
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from .outputs import atomic_write

MOST_FILES = 4000


def digest(*parts: object) -> str:
    """A short hash of some values' text, for use as a key."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def processor() -> tuple[str, str]:
    """The processor's model and features, for the key of whatever depends on them."""
    import llvmlite.binding as llvm

    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def folder() -> Path:
    try:
        return Path(os.environ.get("BLOCKRUN_CACHE") or user_cache_path("blockrun"))
    except RuntimeError:  # as for a container's or a service's user
        raise OSError(errno.ENOENT, "This user has no home folder", "~") from None


def read(key: str) -> bytes | None:
    """The data stored under a key, or None if they are missing or damaged."""
    try:
        data = (folder() / f"{key}.compiled").read_bytes()
    except OSError:
        return None
    return data[32:] if data[:32] == _checksum(key, data[32:]) else None


def write(key: str, data: bytes) -> None:
    """Store data whole or not at all, so that runs can share the folder. A run needs no cache, so this never fails."""
    with suppress(OSError):
        with atomic_write(_created_folder() / f"{key}.compiled") as file:
            file.write(_checksum(key, data) + data)
        files = list(folder().glob("*.compiled"))
        if len(files) > MOST_FILES:
            for old in sorted(files, key=os.path.getmtime)[: MOST_FILES // 2]:
                old.unlink()


def obstacle() -> str | None:
    """The reason that the cache cannot be written, or None if it can."""
    try:
        tempfile.TemporaryFile(dir=_created_folder()).close()
    except OSError as error:
        found = f"{error.filename}: {error.strerror}"
        return f"the cache cannot be written ({found}). Set BLOCKRUN_CACHE to a folder that can."
    return None


def _created_folder() -> Path:
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder()


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
