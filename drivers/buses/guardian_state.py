"""The page of memory that a run shares with its guardian. Other commands find it, to learn which ports are taken."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from ...runtime import Fault
from ...runtime.system import SHARED_FOLDER, attach, share
from ..links import Port

# The run's count of beats, the time of the guardian's last, two flags, and then where each driven joint aims.
BEATS, GUARDIAN_SEEN, HOLDING, LET_GO, POSITIONS = range(5)
_PREFIX, _NAMES_BYTES = "blockrun-guardian-1-", 4096
# A guardian that has not been seen for this many seconds is gone.
ABSENCE = 2.0


class GuardianState:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._memory = attach(path)
        self.values = memoryview(self._memory)[_NAMES_BYTES:].cast("d")
        self.ports = self._memory[:_NAMES_BYTES].rstrip(b"\0").decode().split("\0")

    @classmethod
    def create(cls, ports: Iterable[Port], joints: int) -> GuardianState:
        path, memory = share(_NAMES_BYTES + 8 * (POSITIONS + joints), _PREFIX)
        memory.write("\0".join(map(identity, ports)).encode()[:_NAMES_BYTES])
        board = cls(path)
        board.values[GUARDIAN_SEEN] = -math.inf
        return board

    @property
    def guarded(self) -> bool:
        return abs(time.monotonic() - self.values[GUARDIAN_SEEN]) < ABSENCE

    def remove(self) -> None:
        self.values[GUARDIAN_SEEN] = -math.inf
        with suppress(OSError):
            self.path.unlink()


def guarding(ports: Collection[Port]) -> list[GuardianState]:
    """This user's boards whose guardian is alive and has one of these ports."""
    names = set(map(identity, ports))
    boards = list[GuardianState]()
    for path in SHARED_FOLDER.glob(f"{_PREFIX}*"):
        with suppress(OSError, ValueError, IndexError):  # another user's, or one that is coming or going
            if (board := GuardianState(path)).guarded and names.intersection(board.ports):
                boards.append(board)
    return boards


def check_free(ports: Collection[Port]) -> None:
    for board in guarding(ports):
        names = " and ".join(port.name for port in ports if identity(port) in board.ports)
        if board.values[HOLDING]:
            cure = "Support the load, then run `blockrun release GRAPH --rig NAME`."
            raise Fault(f"the guardian of an earlier run still holds the joints on {names}. {cure}")
        raise Fault(f"another run is using {names}. End it first.")
    for port in ports:
        port.check_unshared()


def identity(port: Port) -> str:
    """A serial port may go by several paths. A pty's number is given out again, so its time of making counts too."""
    path = Path(port.can[1] if port.can else port.name)
    with suppress(OSError):
        if path.is_char_device():
            return f"{path.resolve()} {path.stat().st_ctime_ns}"
    return ":".join(port.can) if port.can else port.name


def is_plugged_in(port: Port) -> bool:
    """False only for a port with a path that has gone."""
    path = Path(port.can[1] if port.can else port.name)
    return not path.is_absolute() or path.exists()
