"""Shares a runner's work among the cores of this machine.

Lanes take threads. All else takes processes, as making a plan and any Python block hold the interpreter's lock.
"""

from __future__ import annotations

import pickle
import signal
import time
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ...runtime.errors import Fault, describe_exception
from ...runtime.execute import handling_signals
from .grid import at_least_one
from .points import Points
from .runner import CheckRequest, Runner
from .work_sharing import (
    Items,
    T,
    Task,
    Work,
    become_worker,
    remaining,
    share_out,
    single_thread_env,
    within_time_slice,
)

SLICE = 0.1  # seconds, after which a worker reports
WORTH_SHARING = 1.5  # seconds: shorter work is done before workers could start


class Workers:
    """A pool of worker processes. With `count` None there is one for each core, started only if the work is long."""

    def __init__(self, runner: Runner, count: int | None) -> None:
        self.runner = runner
        self.used = 1
        self._asked = None if count is None else at_least_one("workers", count)
        self._pool: Any = None
        self._refused = False  # by other processes
        self._spent = 0.0  # in this process, on work that others could have shared

    @cached_property
    def count(self) -> int:
        if self._asked:
            return self._asked
        import loky  # slow to import, and short work needs none

        return loky.cpu_count()

    def map(self, work: Work[T], items: Items, eager: bool = True) -> Iterator[list[T]]:
        """What the task makes of the items, in any order, a few at a time.

        If a count was asked for and the work is `eager`, the processes start however short it is.
        """
        if not self._pool and not self._refused and self._asked != 1:
            if not (eager and self._asked) and self._spent < 2 * WORTH_SHARING:
                items = yield from self._map_here_while_short(work, items)
            if len(items) > 1 and self.count > 1:
                self._start(work, items)
        if not self._pool:
            yield from self._map_here(work, items)
            return
        self.used = max(self.used, min(self.count, len(items)))
        try:
            yield from share_out(
                items, lambda some: self._pool.submit(_work, work.task, work.packed(some)), lambda: self.count
            )
        except BrokenExecutor:
            raise Fault("a worker process died: a block crashed it, or it was killed or ran out of memory.") from None

    def map_in_threads(self, work: Work[T], items: Items, most: int) -> Iterator[list[T]]:
        """As `map`, on at most so many threads, for a task that spends its time in compiled code."""
        self.runner.stop.clear()
        threads = min(self.count, most)
        if threads < 2:
            yield from self._map_here(work, items)
            return
        self.used = max(self.used, threads)
        pool = ThreadPoolExecutor(threads)
        try:
            yield from share_out(
                items, lambda some: pool.submit(_slice, self.runner, work.task, work.packed(some)), lambda: threads
            )
        finally:
            self.runner.stop.set()
            pool.shutdown()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def _map_here(self, work: Work[T], items: Items, budget: _TimeBudget | None = None) -> Iterator[list[T]]:
        while len(items):
            made = list[T]()
            try:
                for part in within_time_slice(work.task(self.runner, work.packed(items)), SLICE):
                    made.append(part)
                    if budget:
                        budget.done += part.size
                        budget.write()
            finally:  # what was finished before a Ctrl-C is kept
                if made:
                    yield made
            items = remaining(items, made)

    def _map_here_while_short(self, work: Work[T], items: Items) -> Generator[list[T], None, Items]:
        """Work in this process while that looks quick, and return the items that are left for the workers."""
        budget = _TimeBudget(len(items))
        started = time.process_time()  # on a busy machine, more processes would not help
        self.runner.sinks.append(budget)
        try:
            with suppress(_TooLong):
                yield from self._map_here(work, items, budget)
        finally:
            self.runner.sinks.remove(budget)
        seconds = time.process_time() - started
        if seconds > 3 * SLICE:  # a shorter batch gains too little from being shared, however many there are
            self._spent += seconds
        return items[budget.done :]

    def _start(self, work: Work[T], items: Items) -> None:
        import cloudpickle
        import loky

        try:
            job = cloudpickle.dumps(self.runner.job)  # with the functions and block classes of a script or notebook
            self._pool = loky.ProcessPoolExecutor(
                min(self.count, len(items)), initializer=_start_worker, initargs=(job,), env=single_thread_env()
            )
            # Ctrl-C goes to the workers too. They inherit this, and so ignore it even while they start.
            with handling_signals([signal.SIGINT], signal.SIG_IGN):  # pyright: ignore[reportArgumentType]
                ready = self._pool.submit(_try_job, work.packed(items[:1]).points)
            ready.result()
        except Exception as error:  # a `measure` that holds an open file, say, or a class that only we can import
            self.close()
            self._refused = True
            reason = describe_exception(error, None)
            warnings.warn(f"the sweep runs on one core, as other processes cannot take it: {reason}", stacklevel=2)


class _TooLong(Exception):
    """The work that is left is worth starting workers for."""


class _TimeBudget:
    """Ends work that is heading for more than WORTH_SHARING. As a sink it can do so in the middle of a long run."""

    def __init__(self, total: int) -> None:
        self.total = total
        self.done = 0
        self.started = time.perf_counter()

    def write(self, tick: int = 0, rows: object = None) -> None:
        spent = time.perf_counter() - self.started
        left = self.total - self.done - 1
        if spent > SLICE and spent / (self.done + 1) * left > WORTH_SHARING:
            raise _TooLong


# In a worker: the job as it was sent, and then its runner. Unpacking it in a task lets a failure be reported.
_state: dict[str, Any] = {}


def _start_worker(job: bytes) -> None:
    _state["job"] = job
    become_worker()


def _runner() -> Runner:
    if "runner" not in _state:
        _state["runner"] = Runner(pickle.loads(_state["job"]))
    return _state["runner"]


def _try_job(point: Points) -> None:
    """Load the graph at one point, which fails if the worker cannot import what it needs."""
    (found,) = _runner().check(CheckRequest(point, np.zeros(1, np.int64)))
    if found.refused:
        _runner().job.recipe.make()


def _work(task: Task[T], packed: object) -> list[T]:
    return _slice(_runner(), task, packed)


def _slice(runner: Runner, task: Task[T], packed: object) -> list[T]:
    return list(within_time_slice(task(runner, packed), SLICE))
