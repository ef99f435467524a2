"""Shows on standard error how far compiling and running have come."""

from __future__ import annotations

import math
import signal
import sys
import time
from types import FrameType

import numpy as np
from rich.console import Console, RenderableType
from rich.constrain import Constrain
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from ...runtime import Fault
from ...runtime.files import cache
from .exit_status import SIGNALLED


class _Line(Progress):
    def get_renderable(self) -> RenderableType:
        # The terminal echoes ^C after the line. With no room for that, it would wrap and leave the line behind.
        return Constrain(super().get_renderable(), Console(stderr=True).width - len("^C^C"))


class Bar:
    """A progress bar on one line, which `close` erases. It shows only if standard error is a terminal."""

    def __init__(self) -> None:
        self.visible = sys.stderr.isatty()
        columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        self._progress = _Line(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
        self._task = self._progress.add_task("Starting", total=None)

    def show(self, text: str, done: float, total: float) -> None:
        if self.visible:
            self._progress.start()
            task = self._progress.tasks[0]
            # rich stops the clock and the spinner for good when one stage reaches its total.
            task.total = None if total == math.inf else total
            task.finished_time = None
            self._progress.update(self._task, description=text, completed=done)

    def close(self) -> None:
        if self.visible:
            self._progress.stop()


class RunProgress(Bar):
    """The bar of a run: told of each compiled kernel, and then given the rows as a sink."""

    def __init__(self, ticks: float, rate: float) -> None:
        super().__init__()
        self.ticks = ticks
        self.rate = rate
        self.compiled = False

    def compiling(self, what: str, done: int, total: int) -> None:
        if not self.compiled:
            if obstacle := cache.obstacle():
                print(f"Every run will compile, as {obstacle}", file=sys.stderr)
            elif not self.visible:
                print("Compiling; later runs start from the cache.", file=sys.stderr)
        self.compiled = True
        self.show(f"Compiling {what:<16}", done, total)

    def write(self, tick: int, rows: np.ndarray) -> None:
        done = tick + len(rows)
        self.show(f"Running, t = {done / self.rate:,.1f} s (Ctrl-C stops)", done, self.ticks)


class BatchProgress(Bar):
    """The bar of a sweep or a search. With no terminal it writes a line now and then, for a batch job's log."""

    LINE_EVERY = 10.0

    def __init__(self) -> None:
        super().__init__()
        self._next_line = time.monotonic() + self.LINE_EVERY

    def report(self, what: str, done: int, total: int) -> None:
        text = f"{what}, {done:,} of {total:,}"
        self.show(f"{text} (Ctrl-C stops)", done, total)
        if not self.visible and time.monotonic() > self._next_line:
            print(text, file=sys.stderr)
            self._next_line = time.monotonic() + self.LINE_EVERY


def interrupt(number: int, frame: FrameType | None) -> None:
    """A signal handler that ends a sweep or a search as Ctrl-C does."""
    raise KeyboardInterrupt(number)


def show_stop(fault: Fault | None, signal_number: int) -> str:
    """What ended a sweep or a search early, or nothing."""
    if fault:
        return "a fault"
    return signal.Signals(signal_number).name if signal_number else ""


def stopped_at_the_start(stop: KeyboardInterrupt) -> int:
    """Say that a signal came before any run had ended, and give the exit status."""
    number = stop.args[0] if stop.args else signal.SIGINT
    print(f"Stopped by {signal.Signals(number).name} before any run had ended. Nothing was written.", file=sys.stderr)
    return SIGNALLED + number
