"""What a run from Python gives back: its log as arrays, and its metrics."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import Invalid
from ..netlist import OutputRef, elements, signal_of
from ..plan import Plan, look_up
from ..record import StateChange, TransitionLog, append_whole, column_names, signal_rows, state_charts
from ..system import optional, view
from .loop import Outcome

MOST_BYTES_IN_MEMORY = 256_000_000


class RowBuffer:
    """Keeps the log's rows: in memory, or in a temporary file if they could be too many for that."""

    def __init__(self, plan: Plan, ticks: float) -> None:
        self.width = plan.log_width
        small = 8 * self.width * ticks <= MOST_BYTES_IN_MEMORY
        self.array = np.empty((int(ticks) if small else 0, self.width))
        self.file = None if small or not self.width else tempfile.TemporaryFile(buffering=0)  # noqa: SIM115

    def write(self, tick: int, rows: np.ndarray) -> None:
        if self.file:
            append_whole(self.file, rows[:, : self.width].tobytes())
        elif self.width:
            self.array[tick : tick + len(rows)] = rows[:, : self.width]

    def take_from(self, path: Path) -> None:
        """Keep the rows that another process has written to a file, in place of any others."""
        self.file = path.open("r+b", buffering=0)
        self.file.seek(0, os.SEEK_END)

    def rows(self, ticks: int) -> np.ndarray:
        if not self.file:
            return self.array[:ticks]
        with self.file:
            ticks = min(ticks, self.file.tell() // (8 * self.width))
            return np.memmap(self.file, np.float64, shape=(ticks, self.width)) if ticks else self.array


class Result(Mapping[str, np.ndarray]):
    """The logged signals and the metrics of a run, as `Graph.run` returns them.

    `result["kf.x"]` has a row per tick. Any name for a logged signal, or for a part of one, will do.

    Attributes
    ----------
    ticks, seconds
        How many ticks ran, and how long they took.
    metrics
        Each metric's value in SI, or None if it could not be measured.
    passed
        Whether every bound held, with no fault and no row lost.
    in_python
        For each block that did not compile, the reason.
    timing
        Of a real-time run: its overruns, its lateness and the time of each part of a tick. Otherwise None.
    stopped
        On devices: the `report` and `failures` of the stop, and `release`, which ends a hold by the guardian.
    traffic
        For each gamepad, keyboard, UDP or ROS 2 block: its count of `messages`, and of those `dropped` by reason.
    """

    def __init__(self, plan: Plan, rows: np.ndarray, outcome: Outcome, in_python: dict[str, str]) -> None:
        self._plan = plan
        self._rows = rows
        self.ticks = outcome.ticks
        self.seconds = outcome.seconds
        self.metrics = outcome.metrics
        self.passed = outcome.passed
        self.in_python = in_python
        self.timing = outcome.timing.as_json() if outcome.timing else None
        self.stopped = outcome.stopped
        self.traffic = dict(outcome.traffic)
        self._outcome = outcome

    @cached_property
    def transitions(self) -> list[StateChange]:
        """What the state machines did, in order: each has `tick`, `t`, `machine`, `source` and `target`.

        Of a machine that made more than 20,000, these are the first and the last 10,000.
        """
        return self._transition_log.changes()

    @property
    def transition_counts(self) -> dict[str, int]:
        """How many transitions each state machine made."""
        return self._transition_log.counts

    @cached_property
    def t(self) -> np.ndarray:
        """The time of each row, in seconds."""
        return np.arange(len(self._rows) if self._plan.log_width else self.ticks) / self._plan.rate

    def __getitem__(self, name: str) -> np.ndarray:
        if name == "t":
            return self.t
        source = look_up(self._plan.scope, name)
        columns = [self._columns.get(element, -1) for element in elements(source)]
        if -1 in columns or not columns:
            raise KeyError(f"{name} was not logged. Add it to the graph's `log`.")
        return signal_rows(self._rows, columns, signal_of(source).shape)

    def __iter__(self) -> Iterator[str]:
        return (probe.label for probe in self._plan.log)

    def __len__(self) -> int:
        return len(self._plan.log)

    def __repr__(self) -> str:
        return f"Result(ticks={self.ticks}, signals={list(self)}, metrics={self.metrics}, passed={self.passed})"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return view("result", self._plan, self._rows, self._outcome)

    def to_pandas(self) -> Any:
        """The log as a DataFrame with a column per element, named as in a CSV log, and t as its index."""
        pandas = optional("pandas", "to_pandas()", "pandas")
        names = [name for probe in self._plan.log for name in column_names(probe)]
        rows = self._rows if names else np.empty((self.ticks, 0))
        return pandas.DataFrame(rows, pandas.Index(self.t, name="t"), names, copy=True)

    @property
    def _transition_log(self) -> TransitionLog:
        if not self._outcome.transition_log and state_charts(self._plan):
            raise Invalid("a sweep keeps no transitions. Add the machine to the graph's `log`, and read its output.")
        return self._outcome.transition_log or TransitionLog([], self._plan.rate)

    @cached_property
    def _columns(self) -> dict[tuple[OutputRef, int], int]:
        return {
            element: column
            for probe in self._plan.log
            for column, element in enumerate(elements(probe.source), probe.columns.start)
        }


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run early. `result` holds what was logged."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"after {result.ticks} ticks")
        self.result = result
