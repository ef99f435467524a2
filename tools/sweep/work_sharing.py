"""How work is shared out and done, whether the workers are on this machine or on a cluster."""

from __future__ import annotations

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ...runtime.system import end_with_parent
from .runner import Runner

LOOK_EVERY = 0.5  # seconds between looks for workers that have come or gone, and for a sweep that is cancelled

Items = Sequence[int] | np.ndarray


class Part(Protocol):
    """What a task has made of its next `size` items."""

    @property
    def size(self) -> int: ...


T = TypeVar("T", bound=Part)
Task = Callable[[Runner, Any], Iterator[T]]


class Work(NamedTuple, Generic[T]):
    """A runner's task, and how to `pack` all that it needs for some items, of which it is sent `most` at a time."""

    task: Task[T]
    pack: Callable[[np.ndarray], Any]
    most: int

    def packed(self, items: Items) -> Any:
        first = items[: self.most]
        return self.pack(np.arange(first.start, first.stop) if isinstance(first, range) else np.asarray(first))


def share_out(
    items: Items, submit: Callable[[Items], Future[list[T]]], capacity: Callable[[], int]
) -> Iterator[list[T]]:
    """Share the items out among the workers, and give the results as they come.

    Each worker goes along a stretch of its own, and so seldom changes point. An idle one gets half of one.
    `submit` has a worker do the first few of some items, and `capacity` says how many workers there are by now.
    """
    waiting = [items] if len(items) else []
    running = dict[Future[list[T]], Items]()
    finished: list[list[T]] = []
    try:
        while waiting or running:
            free = capacity() - len(running)
            waiting = _split(waiting, free)
            for _ in range(min(free, len(waiting))):
                stretch = waiting.pop()
                running[submit(stretch)] = stretch
            yield from finished  # only now, so that no worker waits while they are recorded
            finished = []
            for future in sorted(wait(running, LOOK_EVERY, FIRST_COMPLETED).done, key=_failed):
                stretch = running.pop(future)
                made = future.result()
                if made:
                    finished.append(made)
                if len(rest := remaining(stretch, made)):
                    waiting.append(rest)
    except Exception:
        yield from finished
        raise
    yield from finished


def _split(stretches: list[Items], wanted: int) -> list[Items]:
    """The stretches, shortest first, with the longest halved until there are as many as are wanted."""
    stretches = sorted(stretches, key=len)
    while 0 < len(stretches) < wanted and len(stretches[-1]) > 1:
        *others, longest = stretches
        half = len(longest) // 2
        stretches = sorted([*others, longest[:half], longest[half:]], key=len)
    return stretches


def _failed(future: Future[list[T]]) -> bool:
    return future.cancelled() or future.exception() is not None


def remaining(items: Items, made: Sequence[Part]) -> Items:
    """The items after those that some parts have dealt with."""
    return items[sum(part.size for part in made) :]


def within_time_slice(parts: Iterator[T], seconds: float) -> Iterator[T]:
    """The first parts: as many as fit in the time, and at least one."""
    until = time.perf_counter() + seconds
    for part in parts:
        yield part
        if time.perf_counter() > until:
            return


def single_thread_env() -> dict[str, str]:
    """The environment that keeps a worker's BLAS to one thread, as there is a worker for each core already."""
    return {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")}


def become_worker() -> None:
    """Leave Ctrl-C and the standard output to the parent, and end when it does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # the parent's standard output may be JSON
    os.dup2(2, 1)
    end_with_parent()
