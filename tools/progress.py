"""Shows on standard error how far compiling and running have come."""

from __future__ import annotations

import math
import sys
from typing import Self

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn


class Bar:
    """One line that goes away afterwards. Where standard error is no terminal, it shows nothing."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        self._progress = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
        self._task = self._progress.add_task("Starting", total=None)

    def show(self, text: str, done: float, total: float) -> None:
        if self.live:
            self._progress.start()
            self._progress.tasks[0].total = None if total == math.inf else total
            self._progress.update(self._task, description=text, completed=done)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.live:
            self._progress.stop()


class RunProgress(Bar):
    def __init__(self, ticks: float, rate: float) -> None:
        super().__init__()
        self.ticks, self.rate, self.compiled = ticks, rate, False

    def compiling(self, what: str, done: int, total: int) -> None:
        if not self.live and not self.compiled:
            print("Compiling; later runs start from the cache.", file=sys.stderr)
        self.compiled = True
        self.show(f"Compiling {what:<16}", done, total)

    def write(self, tick: int, rows: np.ndarray) -> None:
        done = tick + len(rows)
        self.show(f"Running, t = {done / self.rate:,.1f} s (Ctrl-C stops)", done, self.ticks)
