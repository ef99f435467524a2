"""Hands rows and events to each of a run's files, and keeps account of what does not reach them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..csv import ARRAY_SUFFIXES
from ..errors import Invalid, count_of
from ..files import refuse_unwritable, sync
from .columns import LoggedSignal
from .manifest import RunOrigin
from .recorder import Recorder
from .robot_tracks import RobotTrack
from .tables import CsvLog, MatLog, NpzLog, RawLog, SpooledLog

TABLES = {".csv": CsvLog, ".npz": NpzLog, ".mat": MatLog}
BEHIND = "the disk did not keep up"

Log = Recorder | RawLog | CsvLog | SpooledLog


class LogSpec(NamedTuple):
    """The files to write. `signals` are the graph's `log`; `recording` is for an .mcap alone."""

    paths: list[Path]
    keep: Path | None
    rate: float
    width: int
    signals: list[LoggedSignal]
    recording: tuple[list[LoggedSignal], dict[str, Any], RunOrigin] | None
    timed: bool
    robots: list[RobotTrack]


class Loss(NamedTuple):
    """A sentence that says what some files lack."""

    paths: list[Path]
    text: str


class LogWriter:
    """Writes all of a run's files. After a failed write, kept in `error`, it goes on, and the file has a gap."""

    def __init__(self, spec: LogSpec) -> None:
        self.logs: list[Log] = []
        self.error: OSError | None = None
        self._next = dict[Log, int]()
        self._written = Counter[Log]()
        self._lost_events = Counter[Log]()
        self._reasons = dict[Log, str]()
        self._unsynced: dict[Log, str] = {}
        with ExitStack() as undo:
            undo.callback(self.discard)
            if spec.keep:
                with refuse_unwritable(spec.keep):
                    self.logs.append(RawLog(spec.keep, spec.signals))
            # Those that are slow to close come last.
            for path in sorted(spec.paths, key=lambda path: path.suffix.lower() in ARRAY_SUFFIXES):
                with refuse_unwritable(path):
                    if table := TABLES.get(path.suffix.lower()):
                        self.logs.append(table(path, spec.signals, spec.rate))
                    elif spec.recording:
                        self.logs.append(Recorder(path, *spec.recording, spec.timed, spec.robots))
            undo.pop_all()

    def write(self, ticks: np.ndarray, rows: np.ndarray, timing: np.ndarray) -> None:
        """Write the rows of some consecutive ticks."""
        for log in self.logs:
            with self._catching_failure(log):
                self._mark_gap(log, int(ticks[0]))
                log.write(ticks, rows, timing)
                self._next[log] = int(ticks[-1]) + 1
                self._written[log] += len(ticks)

    def event(self, tick: int, kind: str, facts: dict[str, Any]) -> None:
        for log in self.logs:
            if isinstance(log, Recorder):
                self._lost_events[log] += 1
                with self._catching_failure(log):
                    log.event(tick, kind, facts)
                    self._lost_events[log] -= 1

    def sync(self) -> None:
        """Put the files that grow on the disk. Another thread may do this while rows are written."""
        for log in self.logs:
            if isinstance(log, Recorder | CsvLog):
                try:
                    sync(log.file)
                except OSError as error:
                    self._unsynced[log] = str(error.strerror)

    def close(self, ticks: int, lost_events: int = 0, cut_off: bool = False) -> list[Loss]:
        """Finish the files of a run of this many ticks, and return what they lack."""
        losses: list[Loss] = []
        for log in self.logs:
            problems = []
            name = "the result" if isinstance(log, RawLog) else log.path
            rows = ticks - self._written[log]
            events = 0
            if isinstance(log, Recorder):
                events = lost_events + self._lost_events[log]
                log.make_room()
                with self._catching_failure(log):
                    self._mark_gap(log, ticks)
                    text = "the run was cut off: its process was killed" if cut_off else ""
                    log.event(ticks, "end", {"text": text, "cut_off": cut_off, "lost_events": events})
            if lost := [count_of(number, noun) for number, noun in ((rows, "row"), (events, "event")) if number]:
                problems.append(f"{name} lacks {' and '.join(lost)}: {self._reasons.get(log, BEHIND)}.")
            if log in self._unsynced:
                problems.append(f"{name} may be damaged, as the disk failed to store it: {self._unsynced[log]}.")
            try:
                log.close()
            except OSError as error:
                if isinstance(log, SpooledLog):
                    problems = [f"{name} was not written: {error.strerror}. Any file of that name is an earlier one."]
                else:
                    problems.append(f"{name} could not be finished: {error.strerror}.")
            losses += [Loss([log.path], problem) for problem in problems]
        return losses

    def discard(self) -> None:
        for log in self.logs:
            log.discard()

    def _mark_gap(self, log: Log, tick: int) -> None:
        first = self._next.get(log, 0)
        if tick > first and isinstance(log, Recorder):
            text = f"{count_of(tick - first, 'row')} dropped: {self._reasons.get(log, BEHIND)}"
            log.event(first, "dropped", {"text": text, "rows": tick - first})
            self._next[log] = tick

    @contextmanager
    def _catching_failure(self, log: Log) -> Iterator[None]:
        """Keep the reason for a write that fails inside, and go on."""
        try:
            yield
        except OSError as error:
            self.error = error
            self._reasons[log] = str(error.strerror)
        except Invalid as error:
            self._reasons[log] = str(error).rstrip(".")
