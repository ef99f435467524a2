"""The page of memory that a run shares with its guardian. Other commands find it, to learn which ports are taken."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from ...runtime import Fault
from ...runtime.system import SHARED_FOLDER, attach, share
from ..links import LinkFault, Port

_PREFIX, _NAMES_BYTES = "blockrun-guardian-1-", 4096
# A guardian that has not been seen for this many seconds is gone.
ABSENCE = 2.0


class GuardianField(IntEnum):
    """What each of the shared values is."""

    BEATS = 0  # the run's count of heartbeats
    GUARDIAN_SEEN = 1  # the time of the guardian's last
    HOLDING = 2  # 1 once the guardian keeps up a stop
    RELEASE = 3  # 1 to have it release what it holds
    JOINTS = 4  # from here, for each driven joint: its aim, and the index of the firmest stop that it may take


class GuardianState:
    """The `values` that a run and its guardian share, and the `ports` that they have taken."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._memory = attach(path)
        self.values = memoryview(self._memory)[_NAMES_BYTES:].cast("d")
        self.ports = self._memory[:_NAMES_BYTES].rstrip(b"\0").decode().split("\0")

    @classmethod
    def create(cls, ports: Iterable[Port], joints: int) -> GuardianState:
        path, memory = share(_NAMES_BYTES + 8 * (GuardianField.JOINTS + 2 * joints), _PREFIX)
        memory.write("\0".join(map(identity, ports)).encode()[:_NAMES_BYTES])
        state = cls(path)
        state.values[GuardianField.GUARDIAN_SEEN] = -math.inf
        return state

    @property
    def guarded(self) -> bool:
        return abs(time.monotonic() - self.values[GuardianField.GUARDIAN_SEEN]) < ABSENCE

    def remove(self) -> None:
        self.values[GuardianField.GUARDIAN_SEEN] = -math.inf
        with suppress(OSError):
            self.path.unlink()


def guardians_of(ports: Collection[Port]) -> list[GuardianState]:
    """The states of this user's guardians that are alive and have one of these ports."""
    names = set(map(identity, ports))
    states = list[GuardianState]()
    for path in SHARED_FOLDER.glob(f"{_PREFIX}*"):
        with suppress(OSError, ValueError, IndexError):  # another user's, or one that is coming or going
            state = GuardianState(path)
            if state.guarded and names.intersection(state.ports):
                states.append(state)
    return states


def check_free(ports: Collection[Port]) -> None:
    """Refuse ports that another run, its guardian or another program is using."""
    for state in guardians_of(ports):
        names = " and ".join(port.name for port in ports if identity(port) in state.ports)
        if state.values[GuardianField.HOLDING]:
            cure = "Support the load, then run `blockrun release GRAPH --rig NAME`."
            raise Fault(f"the guardian of an earlier run still holds the joints on {names}. {cure}")
        raise Fault(f"another run is using {names}. End it first.")
    for port in ports:
        check_unshared(port)


def check_unshared(port: Port) -> None:
    """Refuse a serial port that another program already has open, where Linux shows that."""
    path = os.path.realpath(port.channel)
    if not os.path.exists(path) or path.startswith("/dev/pts/"):  # an emulator keeps its pseudo-terminal open
        return
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # another user's, or one that has ended
            if int(process.name) != os.getpid() and path in map(os.readlink, (process / "fd").iterdir()):
                program = f"{(process / 'comm').read_text().strip()} (process {process.name})"
                raise LinkFault(f"{program} has {port.name} open, and could command the same devices. End it.")


def identity(port: Port) -> str:
    """One name for all the paths of a port. A pty's number is given out again, so its time of making counts too."""
    path = Path(port.channel)
    with suppress(OSError):
        if path.is_char_device():
            return f"{path.resolve()} {path.stat().st_ctime_ns}"
    return ":".join(port.can) if port.can else port.name


def is_plugged_in(port: Port) -> bool:
    """Whether a port may still be there. Only one with a path can be seen to have gone."""
    path = Path(port.channel)
    return not path.is_absolute() or path.exists()
