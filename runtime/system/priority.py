"""Asks the operating system, and Python's garbage collector, not to interrupt a real-time loop or a long load."""

from __future__ import annotations

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Below the 50 of the kernel's interrupt threads, which carry the loop's own frames.
LOOP_PRIORITY = 40
# A simulation that cannot keep up never sleeps, and at the same priority would starve a robot's loop on its core.
SIMULATION_PRIORITY = 30
_MCL_CURRENT = 1


def raise_priority(priority: int) -> bool:
    """Put this thread under SCHED_FIFO, if that is permitted."""
    if sys.platform != "linux":
        return False
    try:
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except OSError:
        return False
    return True


@contextmanager
def realtime_priority(priority: int = LOOP_PRIORITY) -> Iterator[list[str]]:
    """Raise this thread's priority, lock memory and pause the collector. Gives a sentence for each that was refused.

    The thread is not pinned to a core: the kernel moves it only when another real-time thread has taken that core.
    """
    refused: list[str] = []
    with ExitStack() as undo:
        if gc.isenabled():
            gc.disable()
            undo.callback(gc.enable)
        if sys.platform == "linux":
            policy = os.sched_getscheduler(0)
            parameters = os.sched_getparam(0)
            libc = ctypes.CDLL(None)
            if libc.mlockall(_MCL_CURRENT) == 0:
                undo.callback(libc.munlockall)
            else:
                refused.append("Memory is not locked, so a page fault may delay a tick. Raise `ulimit -l`.")
            if raise_priority(priority):
                undo.callback(os.sched_setscheduler, 0, policy | os.SCHED_RESET_ON_FORK, parameters)
            else:
                refused.append("SCHED_FIFO is not permitted, so other programs may delay a tick. Raise `ulimit -r`.")
        else:
            refused.append("Real-time priority and locked memory need Linux, so ticks are less punctual here.")
        yield refused


@contextmanager
def without_collector() -> Iterator[None]:
    """Pause the collector for work that keeps most of what it makes, as it would search that again and again.

    Only the main thread does so: another might switch it back on under a real-time loop.
    """
    pausing = gc.isenabled() and threading.current_thread() is threading.main_thread()
    if pausing:
        gc.disable()
    try:
        yield
    finally:
        if pausing:
            gc.enable()
