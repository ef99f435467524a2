"""The far end of a port: a pseudo-terminal that stands for a serial line, or for a CAN adapter that speaks slcan."""

from __future__ import annotations

import fcntl
import math
import os
import re
import termios
import tty
from collections import deque
from contextlib import suppress
from typing import Any

from ..links import FD_LENGTHS, Frame, Port

# The frames that Linux keeps for a CAN interface, unless its `txqueuelen` is changed.
QUEUE_LENGTH = 10
_SLCAN_FRAME = re.compile(rb"([tdbr][0-9A-F]{3}|[TDBR][0-9A-F]{8})([0-9A-F])((?:[0-9A-F]{2})*)")


class EmulatedPort:
    """The devices' end of a serial line. `port` is the rig's, and `stand_in` the one to open in its place.

    `received` keeps the host's last frames, and `queued` those that wait for a device to acknowledge them. Until
    `off_until` nothing passes either way.
    """

    def __init__(self, port: Port) -> None:
        self.port = port
        self.busy_until = 0.0
        self.latency = 0.0
        self.received: deque[tuple[float, Any]] = deque(maxlen=10_000)
        self.queued: list[Any] = []
        self.off_until = -math.inf
        # The near end stays open here too, so that a host may close it and another open it.
        self.descriptor, self._near = os.openpty()
        tty.setraw(self._near)
        os.set_blocking(self.descriptor, False)
        self.path = os.ttyname(self._near)
        self.plugged = True

    @property
    def stand_in(self) -> Port:
        return self.port._replace(name=self.path)

    def carry(self, frame: Any, start: float) -> float:
        """Occupy the wire with a frame that is ready at `start`, and return when it has passed."""
        self.busy_until = max(start, self.busy_until) + self._seconds(frame)
        return self.busy_until

    def take(self) -> list[Any]:
        """What the host has sent. At another baud the devices would hear only noise."""
        data = self._read()
        wanted = getattr(termios, f"B{self.port.speed}", None)
        return [data] if data and wanted in (None, termios.tcgetattr(self._near)[5]) else []

    def put(self, frame: Any) -> None:
        if self.plugged:
            with suppress(BlockingIOError):  # nobody is reading
                os.write(self.descriptor, frame)

    def keep_unheard(self, frame: Any) -> None:
        """Take a frame that no device has the power to hear. On a serial line it is simply lost."""

    def garbled(self, frame: Any) -> Any:
        middle = len(frame) // 2
        return frame[:middle] + bytes([frame[middle] ^ 0x50]) + frame[middle + 1 :]

    def unplug(self) -> None:
        if self.plugged:
            self.plugged = False
            os.close(self.descriptor)
            os.close(self._near)

    def _seconds(self, frame: Any) -> float:
        return self.port.byte_seconds(len(frame))

    def _read(self) -> bytes:
        """All that has been written. Only a read that finds nothing waits for what the kernel is still passing on."""
        data = b""
        if self.plugged:
            # A real port loses its lock when its host dies. This one is still open here, and would keep it.
            fcntl.ioctl(self._near, termios.TIOCNXCL)
            with suppress(BlockingIOError):
                while more := os.read(self.descriptor, 65536):
                    data += more
        return data


class CanWire(EmulatedPort):
    """The devices' end of a CAN bus, behind an slcan adapter."""

    def __init__(self, port: Port) -> None:
        super().__init__(port)
        self._partial = b""
        self._open = False

    @property
    def stand_in(self) -> Port:
        return Port(f"slcan:{self.path}", 1_000_000)  # slcan names few rates, and the timing is the rig's anyway

    def take(self) -> list[Frame]:
        *lines, self._partial = (self._partial[-200:] + self._read()).split(b"\r")
        frames = []
        for line in lines:
            if line in (b"O", b"C"):
                self._open = line == b"O"
            elif self._open and (match := _SLCAN_FRAME.fullmatch(line)):
                head = match[1].decode()
                code = int(match[2], 16)
                data = bytes.fromhex(match[3].decode())
                if len(data) == FD_LENGTHS[code]:
                    frames.append(Frame(int(head[1:], 16), data, head[0].isupper(), head[0] in "dbDB", head[0] in "rR"))
        return frames

    def put(self, frame: Frame | None) -> None:
        if frame and self._open:
            letter = "tb"[frame.fd]
            head = f"{letter.upper()}{frame.id:08X}" if frame.extended else f"{letter}{frame.id:03X}"
            super().put(f"{head}{FD_LENGTHS.index(len(frame.data)):X}{frame.data.hex().upper()}\r".encode())

    def keep_unheard(self, frame: Frame) -> None:
        """Queue a frame, as the kernel goes on offering it even once the host has closed its socket."""
        if len(self.queued) < QUEUE_LENGTH:
            self.queued.append(frame)

    def garbled(self, frame: Frame) -> None:
        """Nothing, as a CAN controller never delivers a frame whose checksum fails."""

    def _seconds(self, frame: Frame) -> float:
        return self.port.frame_seconds(frame)
