"""The files that a run writes as it goes: from the run's own process, or from another so that the loop never waits."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from ..errors import Fault, Invalid, count
from ..files import check_suffix
from ..plan import Plan
from ..system import ChildProcess, share
from . import manifest
from .boundary import for_replay
from .columns import describe
from .log_writer import TABLES, LogSpec, LogWriter, Loss
from .recorder import check_new_recording
from .ring import Ring, RingShape
from .values import given
from .writer_process import CLOSE, DISCARD, write_logs

__all__ = ["SUFFIXES", "Logs", "check_new_recording", "for_replay", "open_logs"]

SUFFIXES = (*TABLES, ".mcap")
PATIENCE = 10.0  # how long closing waits for the disk, in seconds


def open_logs(
    paths: Sequence[Path], plan: Plan, seed: int, *, apart: bool, keep: Path | None = None, compiled: bool = True
) -> Logs:
    """`keep` takes the log's raw rows. `compiled` tells a replay how to run, to round as this run does."""
    for path in paths:
        check_suffix(path, SUFFIXES)
    recorded = any(path.suffix.lower() not in TABLES for path in paths)
    recording = None
    if recorded:
        recording = manifest.fields(plan), manifest.facts(plan, seed, compiled), manifest.origin(plan)
    signals = describe(plan.log if paths or keep else ())
    order = LogSpec(list(paths), keep, plan.rate, plan.width, signals, recording, apart)
    return _ProcessLogs(order) if apart and (paths or keep) else _DirectLogs(order)


class Logs:
    """After closing, `problems` has a sentence for each thing that a file lacks, and `incomplete` those files."""

    def __init__(self, order: LogSpec) -> None:
        self.problems: list[str] = []
        self.incomplete: set[Path] = set()
        self._files = order.recording[-1].files if order.recording else None
        self._open = True

    def ready(self) -> None:
        """Wait until the files are open. Raises what went wrong."""

    def write(self, tick: int, rows: np.ndarray) -> None:
        """For logs that are not apart. Raises `OSError`."""
        raise NotImplementedError

    def put(self, tick: int, row: np.ndarray, timing: tuple[float, ...]) -> None:
        """For logs that are apart. It makes no system call."""

    def event(self, tick: int, kind: str, **facts: Any) -> None:
        """A "change" has `params`, and the new `plan`, so that any file that it reads afresh is recorded too."""
        if self._open and self._files is not None:
            if "params" in facts:
                facts["params"] = given(facts["params"])
            if (plan := facts.pop("plan", None)) and plan.files != self._files:
                self._files = facts["files"] = plan.files
            self._send((tick, kind, facts))

    def close(self) -> None:
        self._end_once(CLOSE)

    def discard(self) -> None:
        """Remove the files that were made, for a run that was refused before tick 0."""
        self._end_once(DISCARD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self._end_once(DISCARD if error and not self._ticks() else CLOSE)

    def _end_once(self, word: str) -> None:
        if self._open:
            self._open = False
            for paths, text in self._end(word):
                self.problems.append(text)
                self.incomplete.update(paths)

    def _ticks(self) -> int:
        raise NotImplementedError

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        raise NotImplementedError

    def _end(self, word: str) -> list[Loss]:
        raise NotImplementedError


class _DirectLogs(Logs):
    def __init__(self, order: LogSpec) -> None:
        super().__init__(order)
        self._scribe = LogWriter(order)
        self._handed = 0

    def write(self, tick: int, rows: np.ndarray) -> None:
        self._handed = tick + len(rows)
        if self._scribe.logs:
            self._scribe.write(np.arange(tick, self._handed), rows, rows[:, :0])
        if error := self._scribe.error:
            raise error

    def _ticks(self) -> int:
        return self._handed

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        self._scribe.event(*event)

    def _end(self, word: str) -> list[Loss]:
        if word == CLOSE:
            return self._scribe.close(self._handed)
        self._scribe.discard()
        return []


class _ProcessLogs(Logs):
    def __init__(self, order: LogSpec) -> None:
        super().__init__(order)
        shape = RingShape.of(order.width, order.rate)
        self._shared, memory = share(shape.size)
        self._ring = Ring(memory, shape)
        self._is_ready = False
        self._ring.touch()
        self._paths = order.paths
        self._names = " and ".join(map(str, order.paths)) or "the result"
        self.put = self._ring.put  # a call fewer in each tick
        self.companion = ChildProcess("recorder", write_logs, order, self._shared, shape)

    def ready(self) -> None:
        if not self._is_ready:
            self.companion.answer()
            self._is_ready = True

    def _ticks(self) -> int:
        return self._ring.ticks

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        self._ring.put_event(event)

    def _end(self, word: str) -> list[Loss]:
        self.companion.send(word)
        try:
            self.companion.process.wait(PATIENCE)
            self.ready()
            return self.companion.answer()
        except subprocess.TimeoutExpired:
            waiting = f"process {self.companion.process.pid} will finish when the disk allows"
            return [Loss(self._paths, f"{self._names} is not finished, and rows may be missing: {waiting}.")]
        except (Fault, Invalid) as error:
            lost = count(self._ring.rows_not_taken, "row")
            return [Loss(self._paths, f"{self._names} lacks at least {lost}: {error}")] if word == CLOSE else []
        finally:
            self.companion.close()
            with suppress(OSError):
                self._shared.unlink()
