"""A sweep's part on one Dask worker: its files, and a process for each thread that works for it.

The runs are made in processes of their own. Threads would share the interpreter's lock, the compiler and users'
modules; Dask cannot stop a thread; and a block that crashed would take the worker with it.
"""

from __future__ import annotations

import os
import pickle
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from distributed import get_worker
from distributed.utils import sync

from ...runtime.system import ChildProcess
from .job_bundle import JobBundle, make_runs
from .release import RELEASE
from .runs import Runs
from .work_sharing import LOOK_EVERY, single_thread_env


class ProcessDied(Exception):
    """A process that made runs has ended. The argument is its exit status."""


class TaskResult(NamedTuple):
    """The first few of the runs that were asked for, and what stopped the next."""

    runs: list[Runs]
    error: Exception | None = None


_states: dict[tuple[str, str], _WorkerState] = {}  # by the names of the worker and the sweep
_lock = threading.Lock()
# A run process ends with the thread that started it, and one of Dask's own may end at any time.
_starter = ThreadPoolExecutor(1)


def work(arguments: list[Any]) -> bytes:
    """The task that Dask runs. Only bytes come and go, so that the scheduler needs no blockrun."""
    release, name, bundle, task = arguments
    if release != RELEASE:
        raise ImportError(RELEASE)
    worker = get_worker()
    with _lock:
        if (worker.id, name) not in _states:
            _states[worker.id, name] = _WorkerState(worker, name, pickle.loads(bundle))
        state = _states[worker.id, name]
    return pickle.dumps(state.work(task))


def bundle_key(name: str) -> str:
    """The key of the Dask task whose result is a sweep's `JobBundle`."""
    return f"blockrun-bundle-{name}"


class _WorkerState:
    """One sweep's files and processes. They last until the client cancels the bundle's task, or is gone."""

    def __init__(self, worker: Any, name: str, bundle: JobBundle) -> None:
        self.root = Path(tempfile.mkdtemp(prefix="blockrun-", dir=worker.local_directory)).resolve()
        self._processes = list[ChildProcess]()
        self._idle = list[ChildProcess]()
        self._compiling = threading.Lock()
        self._compiled = False
        self._closed = False
        threading.Thread(target=self._close_when_unwanted, args=(worker, name), daemon=True).start()
        self._bundle = bundle.unpack(self.root)

    def work(self, task: bytes) -> TaskResult:
        result = self._attempt(task)
        if not isinstance(result.error, ProcessDied):
            return result
        # A second attempt tells a run that crashes from a stray kill.
        return TaskResult(result.runs) if result.runs else self._attempt(task)

    def _attempt(self, task: bytes) -> TaskResult:
        with _lock:
            if self._closed:
                return TaskResult([])
            is_new = not self._idle
            process = self._start() if is_new else self._idle.pop()
        result = self._prepare(process) if is_new else TaskResult([])
        if not result.error:
            result = _ask(process, task)
        if not result.error:
            self._idle.append(process)
        return result

    def _start(self) -> ChildProcess:
        # Compiled code is removed with the sweep, unless the worker was given a folder for it.
        cache = os.path.abspath(os.environ.get("BLOCKRUN_CACHE") or self.root / "cache")
        env = os.environ | single_thread_env() | {"BLOCKRUN_CACHE": cache}
        process = _starter.submit(ChildProcess, "sweep", make_runs, self.root, env=env).result()
        self._processes.append(process)
        return process

    def _prepare(self, process: ChildProcess) -> TaskResult:
        """Send a new process the bundle. The first compiles, and the others wait for it and read the cache."""
        with self._compiling:
            result = _ask(process, (self._bundle, not self._compiled))
            self._compiled |= not result.error
        return result

    def _close_when_unwanted(self, worker: Any, name: str) -> None:
        key = bundle_key(name)
        wanted = True
        with suppress(Exception):  # the scheduler or the worker itself has gone
            while wanted:
                time.sleep(LOOK_EVERY)
                wanted = sync(worker.loop, worker.scheduler.get_task_status, keys=[key])[key] is not None
        with _lock:
            self._closed = True
            _states.pop((worker.id, name), None)
        for process in self._processes:
            process.kill()
            process.close()
        shutil.rmtree(self.root, ignore_errors=True)


def _ask(process: ChildProcess, message: object) -> TaskResult:
    runs: list[Runs] = []
    try:
        process.send(message)
        while isinstance(answer := process.receive(), Runs):
            runs.append(answer)
    except (EOFError, ValueError):  # the second if another thread has closed its pipes
        answer = ProcessDied(process.kill())
    if answer:
        process.kill()
    return TaskResult(runs, answer)
