"""The job of the process that writes a real-time run's files."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from ..errors import Invalid
from ..system import PickleChannel, attach
from .log_writer import LogSpec, LogWriter
from .ring import LEAD, Ring, RingShape

PERIOD = 0.1  # between writes, in seconds: what is lost if this process is killed too
SYNC_PERIOD = 1.0  # between syncs, in seconds: what is lost if the power fails
CLOSE, DISCARD, KILLED = "close", "discard", "killed"


def write_logs(line: PickleChannel, order: LogSpec, shared: Path, shape: RingShape) -> None:
    """Answers None once the files are open, and the losses once they are closed."""
    ring = Ring(attach(shared), shape)
    with suppress(OSError):  # so that no kill can leave it behind; Windows refuses
        shared.unlink()
    try:
        scribe = LogWriter(order)
    except Invalid as error:
        line.send(error)
        return
    line.send(None)
    words = SimpleQueue[str]()
    word = ""
    threading.Thread(target=lambda: words.put(_last_word(line)), daemon=True).start()
    with _syncing(scribe):
        while not word:
            with suppress(Empty):
                word = words.get(timeout=PERIOD)
            if word != DISCARD:
                _drain(ring, scribe)
    if word == DISCARD or (word == KILLED and not ring.ticks):
        scribe.discard()
        line.send([])
    else:
        line.send(scribe.close(ring.ticks, ring.lost_events, cut_off=word == KILLED))


@contextmanager
def _syncing(scribe: LogWriter) -> Iterator[None]:
    """Sync the files now and then, in a thread: a sync can take seconds, and the ring must be drained meanwhile."""
    ended = threading.Event()

    def keep_syncing() -> None:
        while not ended.wait(SYNC_PERIOD):
            scribe.sync()

    thread = threading.Thread(target=keep_syncing)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _drain(ring: Ring, scribe: LogWriter) -> None:
    events, slots = ring.take()
    for event in events:  # first, so that no row is on the disk without the change that led to it
        scribe.event(*event)
    for run in np.split(slots, np.flatnonzero(np.diff(slots[:, 0]) != 1) + 1):
        if len(run):
            scribe.write(run[:, 0], run[:, LEAD:], run[:, 1:LEAD])


def _last_word(line: PickleChannel) -> str:
    try:
        return line.receive()
    except EOFError:
        return KILLED
