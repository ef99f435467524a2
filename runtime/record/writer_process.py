"""The job of the process that writes a real-time run's files."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue

import numpy as np

from ..errors import Invalid
from ..system import PickleChannel, attach, unlink_shared
from .log_writer import LogSpec, LogWriter
from .ring import LEAD, Ring, RingShape

PERIOD = 0.1  # between writes, in seconds: what is lost if this process is killed too
SYNC_PERIOD = 1.0  # between syncs, in seconds: what is lost if the power fails
CLOSE, DISCARD, KILLED = "close", "discard", "killed"


def write_logs(channel: PickleChannel, spec: LogSpec, shared: Path, shape: RingShape) -> None:
    """Copy the ring to the files. Answers None once they are open, and the losses once they are closed."""
    ring = Ring(attach(shared), shape)
    unlink_shared(shared)
    try:
        writer = LogWriter(spec)
    except Invalid as error:
        channel.send(error)
        return
    channel.send(None)
    endings = SimpleQueue[str]()
    ending = ""
    threading.Thread(target=lambda: endings.put(_wait_for_ending(channel)), daemon=True).start()
    with _syncing(writer):
        while not ending:
            with suppress(Empty):
                ending = endings.get(timeout=PERIOD)
            if ending != DISCARD:
                _drain(ring, writer)
    if ending == DISCARD or (ending == KILLED and not ring.ticks):
        writer.discard()
        channel.send([])
    else:
        channel.send(writer.close(ring.ticks, ring.lost_events, cut_off=ending == KILLED))


@contextmanager
def _syncing(writer: LogWriter) -> Iterator[None]:
    """Sync the files now and then, in a thread: a sync can take seconds, and the ring must be drained meanwhile."""
    ended = threading.Event()

    def keep_syncing() -> None:
        while not ended.wait(SYNC_PERIOD):
            writer.sync()

    thread = threading.Thread(target=keep_syncing)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _drain(ring: Ring, writer: LogWriter) -> None:
    events, slots = ring.take()
    for event in events:  # first, so that no row is on the disk without the change that led to it
        writer.event(*event)
    for run in np.split(slots, np.flatnonzero(np.diff(slots[:, 0]) != 1) + 1):
        if len(run):
            writer.write(run[:, 0], run[:, LEAD:], run[:, 1:LEAD])


def _wait_for_ending(channel: PickleChannel) -> str:
    try:
        return channel.receive()
    except EOFError:
        return KILLED
