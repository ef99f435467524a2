"""The files that a run writes as it goes: from the run's own process, or from another so that the loop never waits."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..errors import Fault, Invalid, count_of
from ..files import check_suffix
from ..plan import Plan, plain_margins
from ..system import ChildProcess, share, unlink_shared
from . import manifest
from .columns import describe_probes
from .log_writer import TABLES, LogSpec, LogWriter, Loss
from .ring import Ring, RingShape
from .robot_tracks import robot_tracks
from .values import plain_params
from .writer_process import CLOSE, DISCARD, write_logs

SUFFIXES = (*TABLES, ".mcap")
CLOSE_TIMEOUT = 10.0  # how long closing waits for the disk, in seconds


def open_logs(
    paths: Sequence[Path], plan: Plan, seed: int, paced: bool, keep: Path | None = None, compiled: bool = True
) -> Logs:
    """Open a run's files: in a child process if it is `paced` by the clock, and otherwise in this one.

    `keep` takes the log's raw rows. `compiled` tells a replay how to run, to round as this run does.
    """
    for path in paths:
        check_suffix(path, SUFFIXES)
    recording = None
    if any(path.suffix.lower() not in TABLES for path in paths):
        recording = manifest.row_fields(plan), manifest.run_facts(plan, seed, compiled), manifest.run_origin(plan)
    signals = describe_probes(plan.log if paths or keep else ())
    robots = robot_tracks(plan) if recording else []
    spec = LogSpec(list(paths), keep, plan.rate, plan.width, signals, recording, paced, robots)
    return _ProcessLogs(spec) if paced and (paths or keep) else _DirectLogs(spec)


class Logs:
    """A run's open files. After closing, `problems` says what each lacks, and `incomplete` lists those files."""

    def __init__(self, spec: LogSpec) -> None:
        self.problems: list[str] = []
        self.incomplete: set[Path] = set()
        self._files = spec.recording[-1].files if spec.recording else None
        self._open = True

    def ready(self) -> None:
        """Wait until the files are open. Raises what went wrong."""

    def write(self, tick: int, rows: np.ndarray) -> None:
        """Write the rows from `tick` on, in a run that is not paced. Raises `OSError`."""
        raise NotImplementedError

    def put(self, tick: int, row: np.ndarray, timing: tuple[float, ...]) -> None:
        """Hand over one row of a paced run, with no system call."""

    def event(self, tick: int, kind: str, **facts: Any) -> None:
        """Record an event. A "change" has `params`, and the new `plan` for its margins and any new file."""
        if self._open and self._files is not None:
            if "params" in facts:
                facts["params"] = plain_params(facts["params"])
            plan = facts.pop("plan", None)
            if plan and plan.files != self._files:
                self._files = facts["files"] = plan.files
            self._send((tick, kind, (facts | plain_margins(plan)) if plan else facts))

    def close(self) -> None:
        self._end_once(CLOSE)

    def discard(self) -> None:
        """Remove the files that were made, for a run that was refused before tick 0."""
        self._end_once(DISCARD)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._end_once(DISCARD if error and not self._ticks() else CLOSE)

    def _end_once(self, ending: str) -> None:
        if self._open:
            self._open = False
            for paths, text in self._end(ending):
                self.problems.append(text)
                self.incomplete.update(paths)

    def _ticks(self) -> int:
        raise NotImplementedError

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        raise NotImplementedError

    def _end(self, ending: str) -> list[Loss]:
        raise NotImplementedError


class _DirectLogs(Logs):
    """Files that the run's own process writes."""

    def __init__(self, spec: LogSpec) -> None:
        super().__init__(spec)
        self._writer = LogWriter(spec)
        self._handed = 0

    def write(self, tick: int, rows: np.ndarray) -> None:
        self._handed = tick + len(rows)
        if self._writer.logs:
            self._writer.write(np.arange(tick, self._handed), rows, rows[:, :0])
        if error := self._writer.error:
            raise error

    def _ticks(self) -> int:
        return self._handed

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        self._writer.event(*event)

    def _end(self, ending: str) -> list[Loss]:
        if ending == CLOSE:
            return self._writer.close(self._handed)
        self._writer.discard()
        return []


class _ProcessLogs(Logs):
    """Files that a child process writes, from a shared ring."""

    def __init__(self, spec: LogSpec) -> None:
        super().__init__(spec)
        shape = RingShape.of(spec.width, spec.rate)
        self._shared, memory = share(shape.size)
        self._ring = Ring(memory, shape)
        self._is_ready = False
        self._ring.touch()
        self._paths = spec.paths
        self._names = " and ".join(map(str, spec.paths)) or "the result"
        self.put = self._ring.put  # a call fewer in each tick
        self.child = ChildProcess("recorder", write_logs, spec, self._shared, shape)

    def ready(self) -> None:
        if not self._is_ready:
            self.child.answer()
            self._is_ready = True

    def _ticks(self) -> int:
        return self._ring.ticks

    def _send(self, event: tuple[int, str, dict[str, Any]]) -> None:
        self._ring.put_event(event)

    def _end(self, ending: str) -> list[Loss]:
        self.child.send(ending)
        try:
            self.child.process.wait(CLOSE_TIMEOUT)
            self.ready()
            return self.child.answer()
        except subprocess.TimeoutExpired:
            waiting = f"process {self.child.process.pid} will finish when the disk allows"
            return [Loss(self._paths, f"{self._names} is not finished, and rows may be missing: {waiting}.")]
        except (Fault, Invalid) as error:
            lost = count_of(self._ring.rows_not_taken, "row")
            return [Loss(self._paths, f"{self._names} lacks at least {lost}: {error}")] if ending == CLOSE else []
        finally:
            self.child.close()
            unlink_shared(self._shared)
