"""An FMU's zip file, checked and described without unpacking it or running any of its code."""

from __future__ import annotations

import io
import re
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...runtime import Invalid, limits
from ...runtime.system import optional
from ..common import read_file
from .variables import Variable, read_variables

REQUIREMENT = "fmpy>=0.3.32,<0.4"
DESCRIPTION = "modelDescription.xml"
_LEAVES_FOLDER = re.compile(r"^/|[\\:]|(^|/)\.\.(/|$)")


@dataclass(frozen=True, eq=False)
class Archive:
    """The bytes of an FMU, with FMPy's `description` of it and its variables by name."""

    name: str
    data: bytes
    description: Any
    variables: dict[str, Variable]

    @property
    def is_fmi2(self) -> bool:
        return self.description.fmiVersion == "2.0"


def fmpy() -> Any:
    return optional("fmpy", "this block", REQUIREMENT)


def load_archive(path: Path) -> Archive:
    """Read an FMU that can run here. Raises `Invalid`, at the parameter `file`."""
    return read_file(path, _load)


@lru_cache(maxsize=8)
def _load(path: Path, stamp: object) -> Archive:
    _check_size(path.name, path.stat().st_size, limits.FMU_BYTES)
    data = path.read_bytes()
    try:
        packed = zipfile.ZipFile(io.BytesIO(data))
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise Invalid(f"{path.name} is not a zip file, as an FMU is. Check that it is the whole file.") from None
    _check_entries(path.name, packed)
    read = fmpy().read_model_description
    try:
        description = read(io.BytesIO(data), validate=False)  # many units that run well break a rule of the schema
        _check_kind(path.name, description)
        variables = read_variables(description, packed.read(DESCRIPTION))
    except Invalid:
        raise
    except Exception as error:
        found = f"cannot read the {DESCRIPTION} of {path.name}: {str(error)[:300].rstrip('.')}"
        raise Invalid(f"{found}. `fmpy validate` lists its mistakes.") from None
    archive = Archive(path.name, data, description, variables)
    _check_binary(archive, packed.namelist())
    return archive


def _check_size(what: str, size: int, most: int) -> None:
    if size > most:
        raise Invalid(f"{what} is larger than {most // 10**6:,} MB. Export a smaller model.")


def _check_entries(name: str, packed: zipfile.ZipFile) -> None:
    """Go by the sizes that the entries state, as `zipfile` never unpacks more."""
    entries = packed.infolist()
    if len(entries) > limits.FMU_FILES:
        raise Invalid(f"{name} holds more than {limits.FMU_FILES:,} files. Export it with fewer resources.")
    _check_size(f"{name}, unpacked,", sum(entry.file_size for entry in entries), limits.FMU_BYTES)
    if entry := next(filter(_LEAVES_FOLDER.search, packed.namelist()), None):
        found = f"{name} holds {entry[:100]!r}, which could be unpacked outside its folder"
        raise Invalid(f"{found}. Pack it again, with relative paths and forward slashes.")
    if DESCRIPTION not in packed.namelist():
        raise Invalid(f"{name} has no {DESCRIPTION} at its top, as an FMU has. Check that it is the right file.")
    _check_size(f"the {DESCRIPTION} of {name}", packed.getinfo(DESCRIPTION).file_size, limits.FMU_DESCRIPTION_BYTES)


def _check_kind(name: str, description: Any) -> None:
    if description.fmiVersion == "1.0":
        raise Invalid(f"{name} follows FMI 1.0. Export it for FMI 2 or 3, as co-simulation.")
    if description.coSimulation is None:
        kind = "model exchange" if description.modelExchange else "scheduled execution"
        raise Invalid(f"{name} is only for {kind}, so it has no solver. Export it for co-simulation.")


def _check_binary(archive: Archive, names: list[str]) -> None:
    platform = fmpy().platform if archive.is_fmi2 else fmpy().platform_tuple
    library = f"{archive.description.coSimulation.modelIdentifier}{fmpy().sharedLibraryExtension}"
    if f"binaries/{platform}/{library}" in names:
        return
    others = {match[1] for name in names if (match := re.match(r"binaries/([\w-]+)/.", name))} - {platform}
    found = f"{archive.name} has no binary for {platform}" + (
        f", only for {', '.join(sorted(others))}" if others else ""
    )
    has_source = any(name.startswith("sources/") and name.endswith(".c") for name in names)
    cure = "Build one from its source with `fmpy compile`." if has_source else "Export it for this platform."
    raise Invalid(f"{found}. {cure}")
