"""Writes a recording: its manifest, the files that the graph read, and then rows and events."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Invalid
from ..files import InputFiles, size_and_mtime, sync, sync_folder_entry
from . import messages
from .columns import LoggedSignal
from .container import McapWriter
from .manifest import EVENTS, FORMAT, MANIFEST, SIGNALS, RunOrigin, software_build
from .robot_topics import RobotTopics
from .robot_tracks import RobotTrack
from .values import PlainValue

MOST_ATTACHED = 64_000_000  # bytes; of a larger data file only the hash is kept
RESERVE_BYTES = 2**16


def check_new_recording(path: Path) -> None:
    """Refuse a path that is taken."""
    if os.path.lexists(path):
        raise _taken(path)


class Recorder:
    """An open recording. A folder is stored as a number, so it tells no more of this machine than the graph does."""

    def __init__(
        self,
        path: Path,
        signals: list[LoggedSignal],
        facts: dict[str, Any],
        origin: RunOrigin,
        timed: bool,
        robots: list[RobotTrack],
    ) -> None:
        self.path = path
        self.rate = facts["rate"]
        self.home = origin.graph.folder
        self.folders = defaultdict[Path, int](lambda: len(self.folders))
        self.attached = set[str]()
        columns = [at for signal in signals for at in range(signal.columns.start, signal.columns.stop)]
        self.columns = np.array(columns, int)
        try:
            self.file = FileIO(path, "x")
        except FileExistsError:
            raise _taken(path) from None
        with ExitStack() as undo:
            undo.callback(path.unlink, missing_ok=True)
            undo.callback(self.file.close)
            # Disk space that is freed at the end, so that a full disk has room for the count of what it lost.
            self.reserve = undo.enter_context(tempfile.TemporaryFile(dir=path.parent, buffering=0))
            self.reserve.write(os.urandom(RESERVE_BYTES))
            self.writer = McapWriter(self.file, f"blockrun {software_build()['blockrun']}")
            text = origin.graph.value
            graph = {"sha256": self._attach(origin.name, text)} if isinstance(text, bytes) else {"value": text}
            manifest = {
                "format": FORMAT,
                "build": software_build(),
                "started": datetime.now(UTC).isoformat(),
                "timed": timed,
            }
            manifest["graph"] = graph | {"name": origin.name, "folder": self.folders[self.home]}
            manifest |= {"overrides": self._params(origin.overrides), "files": self._files(origin.files), **facts}
            manifest["columns"] = [name for signal in signals for name in signal.names]
            manifest["units"] = [unit for signal in signals for unit in signal.units]
            self.writer.attach(MANIFEST, "application/json", messages.to_json(manifest))
            definition = messages.signals_definition(signals, timed)
            self.signals = self.writer.add_channel(SIGNALS, "blockrun/msg/Signals", definition)
            self.events = self.writer.add_channel(EVENTS, "blockrun/msg/Event", messages.EVENT)
            self.robots = RobotTopics(self.writer, robots, self.rate) if robots else None
            sync_folder_entry(path)
            self.discard = undo.pop_all().close  # removes the file, for a run that is refused later

    def write(self, ticks: np.ndarray, rows: np.ndarray, timing: np.ndarray) -> None:
        if self.robots:  # first, as rows that are written must not count as lost
            self.robots.write(ticks, self._times(ticks), rows)
        payloads = messages.encode_rows(ticks, timing, rows.take(self.columns, axis=1))
        self.writer.add_chunk(self.signals, self._times(ticks), payloads)

    def event(self, tick: int, kind: str, facts: dict[str, Any]) -> None:
        encoders = {"params": self._params, "files": self._files}
        facts = {key: encoders[key](fact) if key in encoders else fact for key, fact in facts.items()}
        self.writer.add_chunk(self.events, self._times(np.array([tick])), messages.encode_event(tick, kind, facts))

    def make_room(self) -> None:
        """Free the disk space that was set aside for the last events."""
        self.reserve.close()

    def close(self) -> None:
        with self.file:
            self.writer.finish()
            sync(self.file)

    def _times(self, ticks: np.ndarray) -> np.ndarray:
        return np.rint(ticks * (1e9 / self.rate)).clip(max=2**63).astype("<u8")

    def _params(self, params: dict[str, PlainValue]) -> dict[str, Any]:
        return {name: {"value": value, "folder": self.folders[folder]} for name, (value, folder) in params.items()}

    def _files(self, inputs: InputFiles) -> list[dict[str, Any]]:
        files = []
        for (folder, text, code), path in inputs.mentions.items():
            entry = {"in": self.folders[folder], "as": text, "code": code, "folder": self.folders[path.parent]}
            loaded = inputs.stamps.get(path)  # its size and time when the graph was loaded
            if code:
                base = path.resolve().parent
                beside = {
                    os.path.relpath(each, base): hash_bytes(inputs.texts[each]) for each in inputs.neighbours[path]
                }
                entry |= {
                    "sha256": hash_bytes(inputs.texts[path]),
                    "neighbours": beside,
                    "places": self._relative_paths(path),
                }
            elif path in inputs.texts:
                entry["sha256"] = self._attach(path.name, inputs.texts[path])
            elif not loaded or not path.is_file():
                continue
            elif loaded != size_and_mtime(path):
                raise Invalid(f"{path} has changed since the graph was loaded, so cannot be recorded. Load it again.")
            elif loaded[0] > MOST_ATTACHED:
                entry |= {"sha256": hash_file(path), "places": self._relative_paths(path)}
            else:
                entry["sha256"] = self._attach(path.name, path.read_bytes())
            files.append(entry | {"name": path.name})
        return files

    def _relative_paths(self, path: Path) -> list[str]:
        """Where to look for a file that is not attached: its path from the recording, and from the graph."""
        starts = [start for start in (self.path.parent, self.home) if start.absolute().drive == path.drive]
        return [Path(os.path.relpath(path.resolve(), start.resolve())).as_posix() for start in starts]

    def _attach(self, name: str, data: bytes) -> str:
        if (digest := hash_bytes(data)) not in self.attached:
            self.writer.attach(name.encode(errors="replace").decode(), "application/octet-stream", data)
            self.attached.add(digest)
        return digest


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _taken(path: Path) -> Invalid:
    return Invalid(f"{path} exists, and a recording is never overwritten. Choose another name, or remove it.")
