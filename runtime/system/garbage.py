"""Spares Python's garbage collector from going over a growing heap again and again."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collector() -> Iterator[None]:
    """For work that keeps most of what it makes. Other threads leave the switch to the real-time loop."""
    pausing = gc.isenabled() and threading.current_thread() is threading.main_thread()
    if pausing:
        gc.disable()
    try:
        yield
    finally:
        if pausing:
            gc.enable()
