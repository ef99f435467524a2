"""A second process that works beside a run, out of reach of the terminal's signals, and outlives a kill of the run.

`multiprocessing` does not serve: it runs the user's script again in the child, and that script may move a robot.
"""

from __future__ import annotations

import io
import mmap
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from ..errors import Fault
from ..usercode import import_file

# In memory where the system has such a folder, so that no write to a shared page waits for a disk.
SHARED_FOLDER = Path("/dev/shm" if sys.platform == "linux" else tempfile.gettempdir())


class PickleChannel:
    """Carries objects both ways. `receive` raises `EOFError` once the other process has closed it or has died."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self.incoming, self.outgoing = incoming, outgoing

    def send(self, message: object) -> None:
        """A message to a process that has gone is dropped."""
        with suppress(OSError):
            pickle.dump(message, self.outgoing)
            self.outgoing.flush()

    def receive(self) -> Any:
        try:
            return pickle.load(self.incoming)
        except pickle.UnpicklingError as error:  # cut off by a kill
            raise EOFError from error


class ChildProcess(PickleChannel):
    """Starts `job(line, *arguments)` in a new process, and does not wait for it."""

    def __init__(self, name: str, job: Callable[..., None], *arguments: object) -> None:
        import cloudpickle

        modules = {key: module for key, module in [*sys.modules.items()] if key.startswith("blockrun_user_")}
        files = {key: Path(module.__file__ or "") for key, module in modules.items()}
        self.name = name
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", f"blockrun-{name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        assert self.process.stdout
        assert self.process.stdin
        super().__init__(self.process.stdout, self.process.stdin)
        self.send((sys.path, files, cloudpickle.dumps((job, arguments))))

    def answer(self) -> Any:
        """Its next message. One that is an exception is raised."""
        try:
            message = self.receive()
        except EOFError:
            raise Fault(f"the {self.name} process has ended unexpectedly.") from None
        if isinstance(message, Exception):
            raise message
        return message

    def close(self) -> None:
        """Hang up, which it sees as it would see this process die."""
        for pipe in (self.outgoing, self.incoming):
            with suppress(OSError):
                pipe.close()


def serve() -> None:
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # `pkill` must leave it time to finish its job
        signal.signal(getattr(signal, name, signal.SIGINT), signal.SIG_IGN)
    line = PickleChannel(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0))
    os.dup2(2, 1)
    with suppress(EOFError):
        paths, files, task = line.receive()
        sys.path[:] = [*paths, *{str(file.parent) for file in files.values()}]
        job, arguments = _Unpickler(task, files).load()
        job(line, *arguments)


class _Unpickler(pickle.Unpickler):
    """Imports a user's block file as a graph would, if the job holds something from it."""

    def __init__(self, task: bytes, files: dict[str, Path]) -> None:
        super().__init__(io.BytesIO(task))
        self.files = files

    def find_class(self, module: str, name: str) -> Any:
        if module in self.files:
            import_file(self.files.pop(module))
        return super().find_class(module, name)


def share(size: int, prefix: str = "blockrun-") -> tuple[Path, mmap.mmap]:
    """New zeroed memory that only this user's processes can `attach` to. The caller removes the file."""
    descriptor, name = tempfile.mkstemp(prefix=prefix, dir=SHARED_FOLDER)
    with open(descriptor, "wb") as file:
        file.write(bytes(size))
    return Path(name), attach(Path(name))


def attach(path: Path) -> mmap.mmap:
    with path.open("r+b") as file:
        return mmap.mmap(file.fileno(), 0)
