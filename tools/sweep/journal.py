"""Keeps a sweep's finished runs on disk, so that the same sweep can go on after an interruption.

A line is a checksum, the hashes of the files that its runs were the first to open, and a batch of runs. Lines are only
ever appended. So a line that was cut off costs only its own runs, and two like sweeps at once need no lock.
"""

from __future__ import annotations

import base64
import json
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.errors import Fault
from ...runtime.files import cache, size_and_mtime
from ...runtime.record import hash_file
from ...runtime.usercode import Reading
from .identity import Identity
from .result import Sweep
from .runs import Runs

MOST_KEPT = 100
DAYS_KEPT = 30


class Journal:
    """Puts runs into `result`, and into the file `result.journal`. A sweep goes on without one if it must."""

    def __init__(self, identity: Identity, result: Sweep) -> None:
        self.identity = identity
        self.result = result
        self._started = time.time_ns()
        self._hashes = {os.path.abspath(path): digest for path, digest in identity.hashes.items()}
        self._unwritten: dict[str, str] = {}
        self._scratch: set[str] = set()
        try:
            folder = cache.folder().absolute() / "sweeps"
        except OSError as error:
            self._give_up(f"{str(error.strerror).lower()}. Set BLOCKRUN_CACHE to a folder")
            return
        result.journal = folder / f"{identity.key}.journal"
        _prune(folder, result.journal)
        if not identity.key:
            self._give_up(identity.reason)

    def resume(self, run_again: Callable[[int], Runs]) -> None:
        """Take the runs of an interrupted sweep, unless they would come out otherwise now."""
        if reason := self._why_stale(run_again):
            print(f"An interrupted sweep is not resumed, as {reason}.", file=sys.stderr)
            discard_journal(self.result.journal)
            return
        for files, runs in self._entries():
            self._hashes |= files
            self.result.record(runs)
        self.result.resumed = int(self.result.done.sum())

    def record(self, runs: Runs) -> None:
        """Keep some runs. Raises `Fault`, and keeps none, if they read another version of a file than earlier ones."""
        files = self._note_readings(runs.read)
        if self.result.journal and (files or len(runs.indices)):
            self._append(self.result.journal, _encoded(files, runs))
        self.result.record(runs)

    def _entries(self) -> Iterator[tuple[dict[str, str], Runs]]:
        """The hashes of files, and the runs, in each line whose checksum is right."""
        if self.result.journal:
            with suppress(OSError), self.result.journal.open("rb") as file:
                for line in file:
                    checksum, _, text = line.rstrip(b"\n").partition(b" ")
                    if checksum == self._checksum(text):
                        yield _decoded(text)

    def _why_stale(self, run_again: Callable[[int], Runs]) -> str:
        """Why the journal's runs cannot be used, or nothing if they can."""
        sample = None
        for files, runs in self._entries():
            for name, then in files.items():
                if _hash_or_nothing(Path(name)) != then:
                    return f"{name} has changed"
            if runs.size and (not sample or sample.failed):  # a message tells less than values do
                sample = _Sample.of(runs)
        if sample and self.identity.runs_users_code:
            now = run_again(sample.run)
            self._unwritten = self._note_readings(now.read)
            if _Sample.of(now) != sample:
                return "one of its runs now gives another result"
        return ""

    def _note_readings(self, readings: Sequence[Reading]) -> dict[str, str]:
        """Note the files that were read, and give the hashes of the new ones. Raises `Fault` if one has changed."""
        files = self._unwritten
        self._unwritten = {}
        for name, version in readings:
            path = Path(name)
            if name not in self._hashes:
                files[name] = _hash_or_nothing(path) if size_and_mtime(path) == version else "changed since"
                self._hashes[name] = files[name]
                if version and version[1] > self._started:  # the runs' own doing, by way of another program
                    self._scratch.add(name)
            elif name not in self._scratch and _hash_or_nothing(path) != self._hashes[name]:
                cure = "Give the command again: it resumes if the file is put back, and else starts afresh."
                raise Fault(f"{name} changed during the sweep, so later runs would not go with the earlier. {cure}")
        return files

    def _append(self, path: Path, text: bytes) -> None:
        try:
            path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            # Opened anew, as a like sweep may have ended and removed it. The newline ends any line that was cut off.
            with path.open("ab") as file:
                file.write(b"\n" + self._checksum(text) + b" " + text)
        except OSError as error:
            self._give_up(f"{path.parent} cannot be written ({error.strerror}). Set BLOCKRUN_CACHE to another folder")

    def _checksum(self, text: bytes) -> bytes:
        return b"%08x" % zlib.crc32(self.identity.key.encode() + text)

    def _give_up(self, reason: str) -> None:
        self.result.journal = None
        print(f"This sweep cannot be resumed if it is interrupted: {reason}.", file=sys.stderr)


class _Sample(NamedTuple):
    """One run, to compare with the same run made again."""

    run: int
    failed: bool
    values: dict[str, float]

    @classmethod
    def of(cls, runs: Runs) -> _Sample:
        """The first of some runs that did not fail, or else the first."""
        failed = np.isin(runs.indices, list(runs.faults))
        at = failed.argmin()
        values = {name: float(column[at]) for name, column in runs.values.items() if not np.isnan(column[at])}
        return cls(int(runs.indices[at]), bool(failed[at]), values)


def _encoded(files: dict[str, str], runs: Runs) -> bytes:
    """A line's text. Its arrays are in base 64, which is exact, and far quicker to write than digits."""
    table = np.array([runs.indices, *runs.values.values()], "<f8")
    return (
        json.dumps([files, runs.faults, runs.reasons, list(runs.values)]).encode() + b" " + base64.b64encode(table.data)
    )


def _decoded(text: bytes) -> tuple[dict[str, str], Runs]:
    head, _, table = text.rpartition(b" ")
    files, faults, reasons, names = json.loads(head)
    indices, *columns = np.frombuffer(base64.b64decode(table), "<f8").reshape(1 + len(names), -1)
    values = dict(zip(names, columns, strict=True))
    reasons = {name: _by_index(texts) for name, texts in reasons.items()}
    return files, Runs(len(indices), indices.astype(np.int64), values, _by_index(faults), reasons)


def _by_index(texts: dict[str, str]) -> dict[int, str]:
    return {int(index): text for index, text in texts.items()}


def discard_journal(journal: Path | None) -> None:
    """Delete a sweep's journal, if it has one."""
    if journal:
        with suppress(OSError):
            journal.unlink()


def _hash_or_nothing(path: Path) -> str:
    """A file's hash, or nothing if it cannot be read."""
    with suppress(OSError):
        return hash_file(path)
    return ""


def _prune(folder: Path, wanted: Path) -> None:
    """Remove the journals of sweeps that nobody came back to."""
    with suppress(OSError):
        others = sorted(set(folder.glob("*.journal")) - {wanted}, key=os.path.getmtime, reverse=True)
        for rank, path in enumerate(others):
            if rank >= MOST_KEPT or os.path.getmtime(path) < time.time() - DAYS_KEPT * 86400:
                discard_journal(path)
