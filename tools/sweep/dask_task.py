"""A sweep's stay on one Dask worker: its files, and a process for each thread that works for it.

The runs are made in processes of their own. Threads would share the interpreter's lock, the compiler and users'
modules; Dask cannot stop a thread; and a block that crashed would take the worker with it.
"""

from __future__ import annotations

import os
import pickle
import shutil
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from distributed import get_worker
from distributed.utils import sync

from .job_bundle import JobBundle
from .release import RELEASE
from .run_process import COMMAND, tell
from .runner import Run
from .spreading import one_thread

LOOK_EVERY = 0.5  # seconds between asking the scheduler whether the sweep is still wanted


class Died(Exception):
    """A guest process ended, with this status."""


class Report(NamedTuple):
    """The first few of the runs that were asked for, and what stopped the next."""

    runs: list[Run]
    error: Exception | None = None


_stays: dict[tuple[str, str], _WorkerState] = {}
_lock = threading.Lock()


def work(order: list[Any]) -> bytes:
    """The task. Only bytes come and go, so that the scheduler needs no blockrun."""
    release, name, parcel, indices = order
    if release != RELEASE:
        raise ImportError(RELEASE)
    worker = get_worker()
    with _lock:
        if (stay := _stays.get((worker.id, name))) is None:
            stay = _stays[worker.id, name] = _WorkerState(worker, name, pickle.loads(parcel))
    return pickle.dumps(stay.work(pickle.loads(indices)))


def parcel_key(name: str) -> str:
    return f"blockrun-parcel-{name}"


class _Guest:
    def __init__(self, root: Path) -> None:
        # Compiled code leaves with the sweep, unless the worker was given a place for it.
        cache = os.path.abspath(os.environ.get("BLOCKRUN_CACHE") or root / "cache")
        environment = os.environ | one_thread() | {"BLOCKRUN_CACHE": cache}
        # Not with multiprocessing, which refuses children to a worker that has a nanny.
        self.process = subprocess.Popen(
            COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
        )

    def ask(self, message: object) -> Report:
        runs: list[Run] = []
        try:
            tell(cast(BinaryIO, self.process.stdin), message)
            while isinstance(answer := pickle.load(cast(BinaryIO, self.process.stdout)), Run):
                runs.append(answer)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            answer = Died(self.end())
        if answer:
            self.end()
        return Report(runs, answer)

    def end(self) -> int:
        with suppress(OSError), self.process:
            self.process.kill()
        return self.process.wait()


class _WorkerState:
    """Lasts while the scheduler knows the parcel, which it forgets when the client cancels it or is gone."""

    def __init__(self, worker: Any, name: str, parcel: JobBundle) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="blockrun-", dir=worker.local_directory)).resolve()
        self._guests = list[_Guest]()
        self._idle = list[_Guest]()
        self._compiling = threading.Lock()
        self._compiled = False
        self._closed = False
        threading.Thread(target=self._close_when_unwanted, args=(worker, name), daemon=True).start()
        self._parcel = parcel.unpack(self.root)

    def work(self, indices: list[int]) -> Report:
        report = self._attempt(indices)
        if isinstance(report.error, Died) and not report.runs:  # twice tells a run that crashes from a stray kill
            return self._attempt(indices)
        return Report(report.runs) if isinstance(report.error, Died) else report

    def _attempt(self, indices: list[int]) -> Report:
        with _lock:
            if self._closed:
                return Report([])
            new = not self._idle
            if new:
                self._guests.append(_Guest(self.root))
            guest = self._guests[-1] if new else self._idle.pop()
        report = self._settle(guest) if new else Report([])
        if not report.error:
            report = guest.ask(indices)
        if not report.error:
            self._idle.append(guest)
        return report

    def _settle(self, guest: _Guest) -> Report:
        """The first guest compiles, and the others wait for it and read the cache."""
        with self._compiling:
            report = guest.ask((self.root, self._parcel, not self._compiled))
            self._compiled |= not report.error
        return report

    def _close_when_unwanted(self, worker: Any, name: str) -> None:
        key = parcel_key(name)
        wanted = True
        with suppress(Exception):  # the scheduler or the worker itself has gone
            while wanted:
                time.sleep(LOOK_EVERY)
                wanted = sync(worker.loop, worker.scheduler.get_task_status, keys=[key])[key] is not None
        with _lock:
            self._closed = True
            _stays.pop((worker.id, name), None)
        for guest in self._guests:
            guest.end()
        shutil.rmtree(self.root, ignore_errors=True)
