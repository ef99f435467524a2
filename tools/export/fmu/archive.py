"""Builds an FMU's binary and packs its zip file, whose comment is a hash that tells it from the user's own work."""

from __future__ import annotations

import hashlib
import io
import os
import tempfile
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path

from ....blocks.fmu import REQUIREMENT
from ....runtime.errors import Invalid
from ....runtime.files import atomic_write, check_output, digest, refuse_unwritable
from ....runtime.plan import Plan
from ....runtime.system import optional
from ..host import build_library
from ..interface import Export
from .descriptions import build_description, model_description
from .sources import source_files
from .variables import list_variables

SUFFIX = ".fmu"
FLAGS = ("-std=c99", "-O2", "-fvisibility=hidden")
_SEAL = b"blockrun export replaces this file only while it is unedited: "
_DIGITS = 16


def is_fmu(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def write_fmu(code: Export, plan: Plan, path: Path) -> list[Path]:
    """Write the FMU of a plan's export, and return its path. It replaces only an export that nobody has edited."""
    fmpy = optional("fmpy", "an FMU", REQUIREMENT)
    with refuse_unwritable(path):
        if os.path.lexists(path) and not _is_unedited(path):
            raise Invalid(f"{path} would be lost, being edited or not an export. Move it away, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
    check_output(path, [SUFFIX])
    headers = Path(fmpy.__file__).with_name("c-code")
    variables = list_variables(code)
    token = f"{{{uuid.UUID(digest(code.header, code.source, variables))}}}"
    sources = source_files(code, variables, token, headers)
    entries = {
        "modelDescription.xml": model_description(code, plan, variables, token),
        "sources/buildDescription.xml": build_description(code, (name for name in sources if name.endswith(".c"))),
        **{f"sources/{name}": text.encode() for name, text in sources.items()},
        f"binaries/{fmpy.platform_tuple}/{code.name}{fmpy.sharedLibraryExtension}": _binary(code, sources, headers),
    }
    with atomic_write(path) as file:
        file.write(_sealed(_zipped(entries)))
    return [path]


def _binary(code: Export, sources: Mapping[str, str], headers: Path) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, text in sources.items():
            (folder / file).parent.mkdir(exist_ok=True)
            (folder / file).write_text(text, encoding="utf-8")
        build_library(code, folder / "library.so", [*FLAGS, f"-I{headers}"], sorted(folder.glob("*.c")))
        return (folder / "library.so").read_bytes()


def _zipped(entries: Mapping[str, bytes]) -> bytes:
    """A zip file with no dates, and with room for its hash at its very end."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as packed:
        packed.comment = _SEAL + bytes(_DIGITS)
        for name, content in entries.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            packed.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def _sealed(data: bytes) -> bytes:
    body = data[:-_DIGITS]
    return body + hashlib.sha256(body).hexdigest()[:_DIGITS].encode()


def _is_unedited(path: Path) -> bool:
    data = path.read_bytes() if path.is_file() else b""
    return data == _sealed(data)
