"""Shows on standard error how far compiling and running have come."""

from __future__ import annotations

import math
import sys
from typing import Self

import numpy as np
from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ...runtime.files import cache


def _terminal() -> Console:
    return Console(stderr=True)


class _Line(Progress):
    def get_renderable(self) -> RenderableType:
        # The terminal echoes ^C after the line. With no room for that, it would wrap and leave the line behind.
        return Constrain(super().get_renderable(), _terminal().width - len("^C^C"))


class Bar:
    """One line that goes away afterwards. Where standard error is no terminal, it shows nothing."""

    def __init__(self) -> None:
        self.live = sys.stderr.isatty()
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._progress = _Line(*columns, console=_terminal(), transient=True, redirect_stdout=sys.stdout.isatty())
        self._task = self._progress.add_task("Starting", total=None)

    def show(self, text: str, done: float, total: float) -> None:
        if self.live:
            self._progress.start()
            task = self._progress.tasks[0]
            # rich stops the clock and the spinner for good when one stage reaches its total.
            task.total = None if total == math.inf else total
            task.finished_time = None
            self._progress.update(self._task, description=text, completed=done)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self.live:
            self._progress.stop()


class RunProgress(Bar):
    def __init__(self, ticks: float, rate: float) -> None:
        super().__init__()
        self.ticks = ticks
        self.rate = rate
        self.compiled = False

    def compiling(self, what: str, done: int, total: int) -> None:
        if not self.compiled and (obstacle := cache.obstacle()):
            print(f"Every run will compile, as {obstacle}", file=sys.stderr)
        elif not self.compiled and not self.live:
            print("Compiling; later runs start from the cache.", file=sys.stderr)
        self.compiled = True
        self.show(f"Compiling {what:<16}", done, total)

    def write(self, tick: int, rows: np.ndarray) -> None:
        done = tick + len(rows)
        self.show(f"Running, t = {done / self.rate:,.1f} s (Ctrl-C stops)", done, self.ticks)
