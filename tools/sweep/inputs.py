"""The files and modules that a sweep's plans are made from."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import Invalid
from ...runtime.files import FileRef, size_and_mtime
from ...runtime.plan import Plan
from ...runtime.record import hash_bytes, hash_file

# The hash of a text as it was read, or the stamp of a data file.
Version = str | tuple[int, int] | None


class Inputs(NamedTuple):
    """What plans have read. `code` are the block files and their neighbours; `modules` hold the blocks' classes."""

    mentions: frozenset[tuple[FileRef, Path]]
    versions: frozenset[tuple[Path, Version]]
    code: frozenset[Path]
    modules: frozenset[str]

    @classmethod
    def of(cls, plan: Plan) -> Inputs:
        files = plan.files
        texts = {path: hash_bytes(text) for path, text in files.texts.items()}
        code = {path for own, neighbours in files.neighbours.items() for path in (own, *neighbours)}
        modules = {base.__module__ for block in plan.blocks for base in block.declared.cls.__mro__}
        versions = frozenset((files.stamps | texts).items())
        return cls(frozenset(files.mentions.items()), versions, frozenset(code), frozenset(modules))

    @classmethod
    def joined(cls, parts: Iterable[Inputs]) -> Inputs:
        nothing = cls(frozenset(), frozenset(), frozenset(), frozenset())
        return cls._make(frozenset().union(*field) for field in zip(nothing, *parts, strict=True))

    def hashes(self) -> dict[Path, str]:
        """The hash of each file. Raises `Invalid` if one has changed since it was checked."""
        hashes = {path: hash_file(path) for path in sorted({path for path, _ in self.versions}) if path.is_file()}
        for path, version in self.versions:
            if version != (hashes.get(path) if isinstance(version, str) else size_and_mtime(path)):
                raise Invalid(f"{path} changed while the sweep was being checked. Start the sweep again.")
        return hashes
