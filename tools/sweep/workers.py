"""Shares a runner's work among processes on this machine.

Threads would not do: making a plan, the metrics and any Python block all hold the interpreter's lock.
"""

from __future__ import annotations

import signal
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import cloudpickle
import loky

from ...runtime.errors import Fault, describe_exception
from ...runtime.execute import handling_signals
from .grid import at_least_one
from .runner import Runner
from .work_sharing import Batch, Items, T, Task, become_worker, for_a_slice, one_thread, share_out

# In seconds. A worker reports after a slice; work that takes less than WORTH is done before workers could start.
SLICE = 0.1
WORTH = 1.5


class Workers:
    """A pool of worker processes. With `count` None there is one for each core, started only if the work is long."""

    def __init__(self, runner: Runner, count: int | None) -> None:
        self.runner = runner
        self.eager = count is not None
        cores = loky.cpu_count() if count is None else at_least_one("workers", count)
        self.count = min(cores, runner.job.grid.runs)
        self._pool: loky.ProcessPoolExecutor | None = None

    @property
    def used(self) -> int:
        return self.count if self._pool else 1

    def map(self, task: Task[T], items: Items) -> Iterator[Batch[T]]:
        """Each item with what the task made of it, in any order, a few at a time."""
        if not self._pool and not self.eager and self.count > 1:
            items = yield from self._while_short(task, items)
        if len(items) > 1 and self.count > 1 and not self._pool:
            self._start()
        if not self._pool:
            yield from ([(item, task(self.runner, item))] for item in map(int, items))
            return
        try:
            yield from share_out(items, partial(self._pool.submit, _work, task), lambda: self.count)
        except BrokenExecutor:
            raise Fault("a worker process died: a block crashed it, or it was killed or ran out of memory.") from None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)

    def _while_short(self, task: Task[T], items: Items) -> Generator[Batch[T], None, Items]:
        """Work in this process while that looks quick, and return the items that are left for the workers."""
        budget = _TimeBudget(len(items))
        self.runner.sinks.append(budget)
        with suppress(_TooLong):
            for item in map(int, items):
                budget.write()
                yield [(item, task(self.runner, item))]
                budget.done += 1
        self.runner.sinks.remove(budget)
        return items[budget.done :]

    def _start(self) -> None:
        try:
            job = cloudpickle.dumps(self.runner.job)  # with the functions and block classes of a script or notebook
            self._pool = loky.ProcessPoolExecutor(
                self.count, initializer=_start_worker, initargs=(job,), env=one_thread()
            )
            # Ctrl-C goes to the workers too. They inherit this, and so ignore it even while they start.
            with handling_signals([signal.SIGINT], signal.SIG_IGN):  # pyright: ignore[reportArgumentType]
                ready = self._pool.submit(_work, Runner.check, [0])
            ready.result()
        except Exception as error:  # a `measure` that holds an open file, say, or a class that only we can import
            self.close()
            self._pool = None
            self.count = 1
            reason = describe_exception(error, None)
            warnings.warn(f"the sweep runs on one core, as other processes cannot take it: {reason}", stacklevel=2)


class _TooLong(Exception):
    """The work that is left is worth starting workers for."""


class _TimeBudget:
    """Ends work that is heading for more than WORTH. As a sink it can do so in the middle of a long run."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.done = 0
        self.started = time.perf_counter()

    def write(self, tick: int = 0, rows: object = None) -> None:
        spent = time.perf_counter() - self.started
        left = self.total - self.done - 1
        if spent > SLICE and spent / (self.done + 1) * left > WORTH:
            raise _TooLong


# In a worker: the job as it was sent, and then its runner. Unpacking it in a task lets a failure be reported.
_state: dict[str, Any] = {}


def _start_worker(job: bytes) -> None:
    _state["job"] = job
    become_worker()


def _work(task: Task[T], items: Sequence[int]) -> list[T]:
    if "runner" not in _state:
        _state["runner"] = Runner(cloudpickle.loads(_state.pop("job")))
    return list(for_a_slice(task, _state["runner"], items, SLICE))
