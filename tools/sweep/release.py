"""Names this copy of blockrun. A client reads `RELEASE` on each worker of a cluster, so that name has to stay."""

from __future__ import annotations

import sys
from importlib.metadata import version
from pathlib import Path

from ...runtime.files import digest


def _source() -> str:
    """A hash of blockrun's source, which may change while its version's number does not."""
    top = Path(__file__).parents[2]
    files = (file for part in ("runtime", "blocks", "drivers", "tools") for file in (top / part).rglob("*.py"))
    return digest([file.read_bytes().replace(b"\r\n", b"\n") for file in sorted(files, key=Path.as_posix)])[:12]


RELEASE = f"blockrun {version('blockrun')} ({_source()}) on Python {sys.version_info.major}.{sys.version_info.minor}"
