"""The link to a serial port."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

from ..links import Link, Port


def write_at_once(port: Any, descriptor: int | None, data: bytes) -> bool:
    """Whether a serial port took all of it. On POSIX, pyserial's non-blocking write spins while the port is full."""
    try:
        return (port.write(data) if descriptor is None else os.write(descriptor, data)) == len(data)
    except BlockingIOError:
        return False


def lock_port(descriptor: int | None, locked: bool) -> None:
    """Have the kernel refuse others that open this serial port. pyserial's lock binds only those who ask for it."""
    if sys.platform != "win32" and descriptor is not None:
        import fcntl
        import termios

        with suppress(OSError):  # it has gone, or is a URL's socket
            fcntl.ioctl(descriptor, termios.TIOCEXCL if locked else termios.TIOCNXCL)


class SerialLink(Link):
    """A serial port, locked against other programs while it is open."""

    def __init__(self, port: Port) -> None:
        import serial

        self.port = port
        self._full = serial.SerialTimeoutException
        with self._opening("Check the cable, that you may use the port, and that no other program does."):
            self._serial = serial.Serial(port.name, port.speed, timeout=0, write_timeout=0, exclusive=True)
        if sys.platform != "win32":
            self.descriptor = self._serial.fileno()
        lock_port(self.descriptor, True)
        if sys.platform == "linux":
            with suppress(ValueError):  # only some adapters have the setting, and they need it
                self._serial.set_low_latency_mode(True)

    def send(self, frame: bytes) -> bool:
        try:
            return write_at_once(self._serial, self.descriptor, frame)
        except self._full:
            return False
        except Exception as error:  # termios has errors of its own, which are no OSError
            raise self._lost(error) from error

    def receive(self) -> list[bytes]:
        try:
            data = self._serial.read(65536)
        except Exception as error:
            raise self._lost(error) from error
        return [data] if data else []

    def close(self) -> None:
        if self._serial.is_open:
            lock_port(self.descriptor, False)
        with suppress(Exception):
            self._serial.close()
