"""Serial ports and CAN buses behind one face. Nothing here blocks, and every failure of a port is a `LinkFault`."""

from __future__ import annotations

import importlib
import logging
import os
import re
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..runtime import Fault

# Of frames taken in at once, so that a babbling device cannot hold up the loop.
MOST_FRAMES = 2000
# The lengths that a CAN FD frame can have, by their code.
FD_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)
_CAN_NAME = re.compile(r"([A-Za-z_]\w+):(.+)")
_BUS_OFF = 0x40  # in the id of a SocketCAN error frame
_FD_CLOCK = 80_000_000  # in Hz
_TO_ASCII = bytes(range(128)) + b"?" * 128


class Frame(NamedTuple):
    id: int
    data: bytes
    extended: bool = False
    fd: bool = False
    remote: bool = False


class LinkFault(Fault):
    """The port cannot be opened, or has gone."""


class Port(NamedTuple):
    """A serial port's path, or `interface:channel` for CAN. `speed` is the baud or bit rate; CAN FD has a second."""

    name: str
    speed: int
    data_speed: int = 0

    sample_point = 75.0  # in per cent of a bit, for the CAN FD adapters that are told it as they open

    @property
    def can(self) -> tuple[str, str] | None:
        """The python-can interface and channel."""
        match = _CAN_NAME.fullmatch(self.name)
        return (match[1].lower(), match[2]) if match else None

    def open(self) -> Link:
        from .buses import ADAPTERS

        return ADAPTERS.get(self.can[0], CanLink)(self) if self.can else SerialLink(self)

    def check_unshared(self) -> None:
        """Refuse a serial port that another program already has open, where Linux shows that."""
        path = os.path.realpath(self.can[1] if self.can else self.name)
        if not os.path.exists(path) or path.startswith("/dev/pts/"):  # an emulator keeps its pseudo-terminal open
            return
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):  # another user's, or one that has ended
                if int(process.name) != os.getpid() and path in map(os.readlink, (process / "fd").iterdir()):
                    program = f"{(process / 'comm').read_text().strip()} (process {process.name})"
                    raise LinkFault(f"{program} has {self.name} open, and could command the same devices. End it.")

    def load_library(self) -> None:
        """Import now what `open` needs, for a process that must later open it in a hurry."""
        import can

        importlib.import_module(".adapters", __package__)
        importlib.import_module("serial")
        with suppress(KeyError, ImportError):  # `open` explains these
            if self.can:
                importlib.import_module(can.interfaces.BACKENDS[self.can[0]][0])

    def byte_seconds(self, count: float) -> float:
        """How long this many bytes take on a serial line, at 8N1."""
        return 10 * count / self.speed

    def frame_seconds(self, frame: Frame) -> float:
        """How long a CAN frame takes at most, with every stuff bit."""
        size = 8 * len(frame.data)
        if frame.fd:
            return (57 if frame.extended else 33) / self.speed + (1.25 * size + 35) / (self.data_speed or self.speed)
        return ((80 if frame.extended else 55) + 1.25 * size) / self.speed

    def __str__(self) -> str:
        return f"{self.name} at {self.speed:,} {'bit/s' if self.can else 'baud'}"


class Link:
    port: Port
    descriptor: int | None = None  # to wait on, where the kernel can

    def send(self, frame: Any) -> bool:
        """False if there was no room for it. It is then dropped, since a late command is worse than none."""
        raise NotImplementedError

    def receive(self) -> list[Any]:
        """What has come: frames, or pieces of the byte stream."""
        raise NotImplementedError

    def close(self) -> None:
        pass

    @contextmanager
    def _opening(self, cure: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise LinkFault(f"cannot open {self.port.name}: {_cause(error)}. {cure}") from error

    def _lost(self, error: Exception) -> LinkFault:
        return LinkFault(f"the link {self.port.name} is lost: {_cause(error)}. Check its cable and adapter.")


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(getattr(error, "strerror", None) or error).rstrip(".") or type(error).__name__


def _write(port: Any, descriptor: int | None, data: bytes) -> bool:
    """Whether a serial port took all of it. On POSIX, pyserial's non-blocking write spins while the port is full."""
    try:
        return (port.write(data) if descriptor is None else os.write(descriptor, data)) == len(data)
    except BlockingIOError:
        return False


def _lock(descriptor: int | None, locked: bool) -> None:
    """Have the kernel refuse others that open this serial port. pyserial's lock binds only those who ask for it."""
    if sys.platform != "win32" and descriptor is not None:
        import fcntl
        import termios

        with suppress(OSError):  # it has gone, or is a URL's socket
            fcntl.ioctl(descriptor, termios.TIOCEXCL if locked else termios.TIOCNXCL)


class SerialLink(Link):
    def __init__(self, port: Port) -> None:
        import serial

        self.port, self._full = port, serial.SerialTimeoutException
        with self._opening("Check the cable, that you may use the port, and that no other program does."):
            self._serial = serial.Serial(port.name, port.speed, timeout=0, write_timeout=0, exclusive=True)
        if sys.platform != "win32":
            self.descriptor = self._serial.fileno()
        _lock(self.descriptor, True)
        if sys.platform == "linux":
            with suppress(ValueError):  # only some adapters have the setting, and they need it
                self._serial.set_low_latency_mode(True)

    def send(self, frame: bytes) -> bool:
        try:
            return _write(self._serial, self.descriptor, frame)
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
            _lock(self.descriptor, False)
        with suppress(Exception):
            self._serial.close()


class _AdapterPort:
    """The serial port of a CAN adapter, if it has one. python-can waits on its writes, whatever the timeout."""

    write_timeout = 0

    def __init__(self, port: Any) -> None:
        self._port = port
        self.held = bytearray()
        self.took_all = True
        self._descriptor: int | None = None
        if port:
            port.write_timeout = 0
            with suppress(OSError):  # a port may be a URL, with no descriptor
                self._descriptor = port.fileno() if sys.platform != "win32" else None
        _lock(self._descriptor, True)

    def unlock(self) -> None:
        if self._port and self._port.is_open:
            _lock(self._descriptor, False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)

    def write(self, data: bytes) -> None:
        self.took_all = _write(self._port, self._descriptor, data)

    def flush(self) -> None:
        pass


class _ReadAhead(_AdapterPort):
    """That of an slcan adapter, where python-can would make two system calls for each byte that it reads."""

    @property
    def in_waiting(self) -> int:
        # One byte that is not text would stay in python-can's buffer, and fail every later read.
        self.held = self.held or bytearray(self._port.read(65536).translate(_TO_ASCII))
        return len(self.held)

    def read(self, size: int) -> bytearray:
        data = self.held[:size]
        del self.held[:size]
        return data


class CanLink(Link):
    def __init__(self, port: Port) -> None:
        import can

        assert port.can
        self.port = port
        self._message = can.Message
        interface = port.can[0]
        logging.getLogger("can").addHandler(logging.NullHandler())  # whatever matters is raised too
        with self._opening("Check the adapter, and that the interface is up."):
            self._bus: Any = can.Bus(**self._options())
        self._tty = _AdapterPort(None)
        if interface == "slcan":
            self._tty = self._bus.serialPortOrig = _ReadAhead(self._bus.serialPortOrig)
        elif interface == "serial":
            self._tty = self._bus._ser = _AdapterPort(self._bus._ser)
        with suppress(NotImplementedError, can.CanError):
            self.descriptor = number if (number := self._bus.fileno()) >= 0 else None

    def send(self, frame: Frame) -> bool:
        number, data, extended, fd, remote = frame
        message = self._message(
            arbitration_id=number,
            data=data,
            is_extended_id=extended,
            is_fd=fd,
            bitrate_switch=fd,
            is_remote_frame=remote,
        )
        try:
            self._bus.send(message, timeout=0)
        except Exception:  # interfaces do not tell a full buffer from a lost adapter, which `receive` finds
            return False
        return self._tty.took_all

    def receive(self) -> list[Frame]:
        frames: list[Frame] = []
        for _ in range(MOST_FRAMES):
            try:
                if not (self.descriptor is None or self._tty.held or select.select([self.descriptor], [], [], 0)[0]):
                    break
                message = self._next()
            except (ValueError, IndexError):  # a garbled line from a serial adapter
                continue
            except Exception as error:
                raise self._lost(error) from error
            if message is None:
                if self.descriptor is None and not self._tty.held:
                    break
            elif message.is_error_frame:
                if message.arbitration_id & _BUS_OFF:
                    raise LinkFault(f"{self.port.name} went bus-off. Check the bit rate, termination and wiring.")
            elif not message.is_remote_frame:
                frames.append(Frame(message.arbitration_id, bytes(message.data), message.is_extended_id, message.is_fd))
        return frames

    def _next(self) -> Any:
        return self._bus.recv(0)

    def _options(self) -> dict[str, Any]:
        """What python-can needs to open the port."""
        import can

        assert self.port.can
        (interface, channel), (_, speed, data_speed) = self.port.can, self.port
        options: dict[str, Any] = {"interface": interface, "channel": channel, "bitrate": speed}
        if data_speed:
            options |= {"fd": True, "data_bitrate": data_speed}
        if data_speed and interface in ("slcan", "pcan"):  # they ignore those two
            point = self.port.sample_point
            options["timing"] = can.BitTimingFd.from_sample_point(_FD_CLOCK, speed, point, data_speed, point)
        if interface == "slcan":  # its defaults sleep as it opens, and in every read
            options |= {"sleep_after_open": 0, "timeout": 0}
        elif interface == "serial":
            options["timeout"] = 0.001
        return options

    def close(self) -> None:
        self._tty.unlock()
        with suppress(Exception):
            self._bus.shutdown()
