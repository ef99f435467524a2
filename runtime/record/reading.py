"""Reads a recording into arrays. Nothing in it is run, and nothing is written."""

from __future__ import annotations

import json
import struct
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mcap.exceptions import McapError
from mcap.records import Attachment, Channel
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from ..errors import Invalid, count_of, suggest
from ..signal import Signal
from .columns import TIMING, signal_rows
from .container import read_records
from .manifest import EVENTS, FORMAT, MANIFEST, SIGNALS, UNRECORDED
from .messages import CDR, decode_event
from .recorder import hash_bytes
from .transitions import Machine, StateChange, TransitionLog
from .values import python_value

# What reading a damaged file can raise.
DAMAGE = (McapError, ZstdError, ValueError, RuntimeError, OverflowError, LookupError, TypeError, struct.error)


class Event(NamedTuple):
    """Something that happened in a recorded run.

    `kind` is change, transition, fault, signal, stop, note, dropped or end. A change was made before its tick.
    The `facts` of a transition are its `machine`, `source` and `target`.
    """

    tick: int
    t: float
    kind: str
    text: str
    facts: dict[str, Any]

    @property
    def params(self) -> dict[str, Any]:
        """The new values, if it is a change."""
        return _values(self.facts.get("params", {}))


class RecordedRun(Mapping[str, np.ndarray]):
    """The data of a `Recording`, whose docstring lists the attributes. `rows` and `manifest` are as in the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        contents = _read_contents(path)
        try:
            self._unpack(contents)
        except DAMAGE:
            raise Invalid(f"the rows of {path} do not fit its {MANIFEST}. Use the file as it was written.") from None

    def _unpack(self, contents: _Contents) -> None:
        self.attached = contents.attached
        self.manifest = manifest = contents.manifest
        self.rate = float(manifest["rate"])
        self.rig = manifest["rig"]
        self.seed = manifest["seed"]
        self.build = manifest["build"]
        self.overrides = _values(manifest["overrides"])
        self.units = dict(zip(manifest["columns"], manifest["units"], strict=True))
        timed = TIMING if manifest["timed"] else ()
        table = np.frombuffer(contents.rows, "<f8").reshape(-1, 1 + len(timed) + len(manifest["columns"]))
        self.ticks = len(table)
        self.tick = table[:, 0].astype(np.int64)
        self.rows = table[:, 1 + len(timed) :]
        self.timing = {
            name: table[:, at] > 0 if name == "skipped" else table[:, at] for at, name in enumerate(timed, 1)
        }
        self.transition_log = TransitionLog([Machine(**entry) for entry in manifest.get("machines", ())], self.rate)
        self.transition_log.write_at(self.tick, self.rows)
        self.transitions = self.transition_log.changes()
        self.transition_counts = self.transition_log.counts
        events = sorted([*contents.events, *map(_as_event, self.transitions)], key=lambda event: event[0])
        self.events = [Event(at, at / self.rate, kind, facts.get("text", ""), facts) for at, kind, facts in events]
        end = next((event for event in self.events if event.kind == "end"), None)
        self.problems = self._problems(end, contents.damaged)
        self.partial = not end or end.tick > self.unbroken or bool(end.facts["lost_events"])
        self.whole = not self.problems

    @cached_property
    def t(self) -> np.ndarray:
        """The time of each row, in seconds."""
        return self.tick / self.rate

    def __getitem__(self, name: str) -> np.ndarray:
        if name == "t":
            return self.t
        shape, columns, _ = self.find(name)
        return signal_rows(self.rows, columns, shape)

    def __iter__(self) -> Iterator[str]:
        return iter(self.manifest["listed"])

    def __len__(self) -> int:
        return len(self.manifest["listed"])

    def __repr__(self) -> str:
        return f"Recording(ticks={self.ticks}, signals={list(self)}, whole={self.whole})"

    def fresh(self, name: str) -> np.ndarray:
        """For each row, whether every element of this signal was a new sample, as a block in that tick saw it."""
        _, columns, whole = self.find(name)
        flags = whole["fresh"]
        if "flags" in whole:  # format 1 need not have a flag for each element
            by_column = dict(zip(whole["columns"], whole["flags"], strict=True))
            flags = list({by_column[column] for column in columns} - {UNRECORDED})
        return self.rows[:, flags].all(axis=1) & (self.tick % whole["period"] == 0)

    def find(self, name: str) -> tuple[tuple[int, ...], list[int], dict[str, Any]]:
        """A signal's shape, its columns in `rows`, and the manifest's entry for it or for what it is part of."""
        if not isinstance(name, str):
            raise KeyError(f"expected a signal's name, found {name!r}. For some rows, write recording[NAME][{name!r}].")
        signals = self.manifest["signals"]
        parts = name.split(".")
        known = next((end for end in range(len(parts), 0, -1) if ".".join(parts[:end]) in signals), 0)
        whole = ".".join(parts[:known])
        found = signals.get(whole)
        if not found:
            raise KeyError(f"{name} was not recorded. {suggest(name, self)}")
        signal = recorded_signal(found)
        columns = found["columns"]
        for key in parts[known:]:
            try:
                index = signal.index_of(key)
            except Invalid as error:
                raise KeyError(f"{name} was not recorded, and in {whole} {error}") from None
            signal = signal.element(index)
            columns = columns[index * signal.size : (index + 1) * signal.size]
        if UNRECORDED in columns:
            raise KeyError(f"only a part of {name} was recorded. Name an element, or add it to the graph's `log`.")
        return signal.shape, columns, found

    def _problems(self, end: Event | None, damaged: bool) -> list[str]:
        reached = int(self.tick[-1]) + 1 if self.ticks else 0
        ticks = max(reached, end.tick if end else 0)
        problems = []
        when = f"at tick {ticks:,} (t = {ticks / self.rate:g} s)"
        if not end:
            problems.append(f"The recording {'is damaged' if damaged else 'is cut off'} {when}.")
        elif end.facts["cut_off"]:
            problems.append(f"The run was cut off {when}: its process was killed.")
        if ticks > self.ticks:
            problems.append(f"It lacks {count_of(ticks - self.ticks, 'row')}, the first at tick {self.unbroken:,}.")
        if end and end.facts["lost_events"]:
            problems.append(f"It lacks {count_of(end.facts['lost_events'], 'event')}, perhaps a change of params.")
        return problems

    @cached_property
    def unbroken(self) -> int:
        """How many rows there are before the first that is missing."""
        return int(np.count_nonzero(self.tick == np.arange(self.ticks)))


def _read_contents(path: Path) -> _Contents:
    """Read a recording's file as far as it is sound. Raises `Invalid` if it has no manifest of a known format."""
    try:
        contents = _Contents(path)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise Invalid(f"the rows of {path} do not fit in memory. Cut it with `mcap filter`.") from None
    if not contents.manifest:
        found = (
            "ends or is damaged before its first row" if contents.ours else "is MCAP, but was not written by blockrun"
        )
        raise Invalid(f"{path} {found}. Name an .mcap file that `log=` wrote.")
    if (version := contents.manifest.get("format")) != FORMAT:
        raise Invalid(f"{path} is a recording of format {version}, and this blockrun reads {FORMAT}. Upgrade blockrun.")
    return contents


def recorded_signal(entry: dict[str, Any]) -> Signal:
    """The shape and element names of one of the manifest's signals."""
    return Signal(tuple(entry["shape"]), names=tuple(names and tuple(names) for names in entry["names"]))


def _as_event(change: StateChange) -> tuple[int, str, dict[str, Any]]:
    tick, _, machine, source, target = change
    text = f"{machine}: {source} → {target}"
    return tick, "transition", {"text": text, "machine": machine, "source": source, "target": target}


def _values(params: dict[str, Any]) -> dict[str, Any]:
    return {name: python_value(entry["value"]) for name, entry in params.items()}


class _Contents:
    """What a file holds before any damage. `attached` is by SHA-256."""

    def __init__(self, path: Path) -> None:
        self.manifest: dict[str, Any] = {}
        self.attached: dict[str, bytes] = {}
        self.events: list[tuple[int, str, dict[str, Any]]] = []
        self.rows = bytearray()
        self.damaged = False
        self._topics: dict[int, str] = {}
        with path.open("rb") as file:
            start = file.read(64)
            if not MCAP0_MAGIC.startswith(start[: len(MCAP0_MAGIC)]):
                raise Invalid(f"{path} is not an MCAP file. Name one that `log=` wrote.")
            self.ours = b"blockrun" in start or len(start) < 64
            file.seek(len(MCAP0_MAGIC))
            try:
                for record in read_records(file, path.stat().st_size):
                    self._take(record)
            except DAMAGE:
                self.damaged = True

    def _take(self, record: object) -> None:
        if isinstance(record, Attachment):
            self.attached[hash_bytes(record.data)] = record.data
            if (record.name, record.media_type) == (MANIFEST, "application/json"):
                self.manifest = dict(json.loads(record.data))
        elif isinstance(record, Channel):
            self._topics[record.id] = record.topic if record.message_encoding == "cdr" else ""
        elif isinstance(record, tuple):
            channel, payloads = record
            topic = self._topics[channel]
            if topic == SIGNALS:
                self.rows += payloads[:, len(CDR) :].copy().data
            elif topic == EVENTS:
                self.events += [decode_event(payload.tobytes()) for payload in payloads]
