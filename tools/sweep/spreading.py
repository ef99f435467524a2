"""How work is shared out and done, whether the workers are on this machine or on a cluster."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

import numpy as np

from .runner import Runner

T = TypeVar("T")
Task = Callable[[Runner, int], T]
Items = Sequence[int] | np.ndarray
Batch = list[tuple[int, T]]

MOST_SENT = 2000  # items at a time, which is about as many as a slice can take
LOOK_EVERY = 0.5  # seconds between looks for workers that have come or gone


def spread(
    items: Items, submit: Callable[[list[int]], Future[list[T]]], places: Callable[[], int]
) -> Iterator[Batch[T]]:
    """Each worker goes along a stretch of its own, and so seldom changes point. An idle one gets half of one.

    `submit` has a worker do the first few of some items, and `places` says how many workers there are by now.
    """
    waiting = [items] if len(items) else []
    running = dict[Future[list[T]], Items]()
    finished: list[Batch[T]] = []
    try:
        while waiting or running:
            free = places() - len(running)
            waiting.sort(key=len)
            while 0 < len(waiting) < free and len(longest := waiting[-1]) > 1:
                halves = longest[: len(longest) // 2], longest[len(longest) // 2 :]
                waiting = sorted([*waiting[:-1], *halves], key=len)
            for _ in range(min(free, len(waiting))):
                stretch = waiting.pop()
                running[submit(list(map(int, stretch[:MOST_SENT])))] = stretch
            yield from finished  # only now, so that no worker waits while they are recorded
            finished = []
            for future in sorted(wait(running, LOOK_EVERY, FIRST_COMPLETED).done, key=_failed):
                stretch = running.pop(future)
                made = future.result()
                finished.append(list(zip(map(int, stretch), made, strict=False)))
                if len(rest := stretch[len(made) :]):
                    waiting.append(rest)
    except Exception:
        yield from finished
        raise
    yield from finished


def _failed(future: Future[list[T]]) -> bool:
    return future.cancelled() or future.exception() is not None


def for_a_slice(task: Task[T], runner: Runner, items: Sequence[int], seconds: float) -> Iterator[T]:
    """The results for the first items: as many as fit in the time, and at least one."""
    until = time.perf_counter() + seconds
    for item in items:
        yield task(runner, item)
        if time.perf_counter() > until:
            return


def one_thread() -> dict[str, str]:
    """For a worker's environment. There is a worker for each core already."""
    return {"OPENBLAS_NUM_THREADS": os.environ.get("OPENBLAS_NUM_THREADS", "1")}


def become_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr  # the parent's standard output may be JSON
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
