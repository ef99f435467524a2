"""Memory that several processes share, by way of a file."""

from __future__ import annotations

import mmap
import sys
import tempfile
from pathlib import Path

# In memory where the system has such a folder, so that no write to a shared page waits for a disk.
SHARED_FOLDER = Path("/dev/shm" if sys.platform == "linux" else tempfile.gettempdir())


def share(size: int, prefix: str = "blockrun-") -> tuple[Path, mmap.mmap]:
    """New zeroed memory that only this user's processes can `attach` to. The caller removes the file."""
    descriptor, name = tempfile.mkstemp(prefix=prefix, dir=SHARED_FOLDER)
    with open(descriptor, "wb") as file:
        file.write(bytes(size))
    return Path(name), attach(Path(name))


def attach(path: Path) -> mmap.mmap:
    """Map the memory that `share` made."""
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)
