"""A second process that works beside a run, out of reach of the terminal's signals, and outlives a kill of the run.

`multiprocessing` does not serve: it runs the user's script again in the child, and that script may move a robot.
"""

from __future__ import annotations

import ctypes
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ..errors import Fault
from ..usercode import BLOCK_FILES, import_file

_PR_SET_PDEATHSIG = 1


class PickleChannel:
    """Carries objects both ways. `receive` raises `EOFError` once the other process has closed it or has died."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.incoming = incoming
        self.outgoing = outgoing

    def send(self, message: object) -> None:
        """Send a message, or drop it if the other process has gone."""
        with suppress(OSError):
            pickle.dump(message, self.outgoing)
            self.outgoing.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self.incoming)
        except pickle.UnpicklingError as error:  # cut off by a kill
            raise EOFError from error


class ChildProcess(PickleChannel):
    """Starts `job(channel, *arguments)` in a new process, and does not wait for it. `env` replaces its environment."""

    def __init__(
        self, name: str, job: Callable[..., None], *arguments: object, env: Mapping[str, str] | None = None
    ) -> None:
        import cloudpickle

        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", f"blockrun-{name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=env,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self.process.stdout
        assert self.process.stdin
        super().__init__(self.process.stdout, self.process.stdin)
        self.send((sys.path, dict(BLOCK_FILES), cloudpickle.dumps((job, arguments))))

    def answer(self) -> Any:
        """The child's next message, which is raised if it is an exception."""
        try:
            message = self.receive()
        except EOFError:
            raise Fault(f"the {self.name} process has ended unexpectedly.") from None
        if isinstance(message, Exception):
            raise message
        return message

    def close(self) -> None:
        """Close the pipes. The child sees that as it would see this process die."""
        for pipe in (self.outgoing, self.incoming):
            with suppress(OSError):
                pipe.close()

    def wait_or_kill(self, seconds: float) -> None:
        """Give the child this long to end, and then kill it."""
        try:
            self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> int:
        """End the child at once, and return its exit status. What it has sent can still be read."""
        self.process.kill()
        return self.process.wait()


def end_with_parent() -> None:
    """Have this process end when its parent does, even in the middle of a user's code.

    On Linux the parent is the thread that started the process, so that thread has to outlive it.
    """
    if sys.platform == "linux":  # the kernel can end even code that holds the interpreter's lock
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    else:
        threading.Thread(target=_watch_parent, args=(os.getppid(),), daemon=True).start()


def _watch_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve() -> None:
    """The child's main function. It receives the job and does it."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # `pkill` must leave it time to finish its job
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    channel = PickleChannel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0))
    os.dup2(2, 1)
    with suppress(EOFError):
        paths, files, task = channel.receive()
        sys.path[:] = [*paths, *{str(file.parent) for file in files.values()}]
        job, arguments = _Unpickler(task, files).load()
        job(channel, *arguments)


class _Unpickler(pickle.Unpickler):
    """Imports a user's block file as a graph would, if the job holds something from it."""

    def __init__(self, task: bytes, files: dict[str, Path]) -> None:
        super().__init__(io.BytesIO(task))
        self.files = files

    def find_class(self, module: str, name: str) -> Any:
        if module in self.files:
            import_file(self.files.pop(module))
        return super().find_class(module, name)
