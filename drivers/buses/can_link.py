"""The link to a CAN bus, through python-can."""

from __future__ import annotations

import logging
import select
import sys
from contextlib import suppress
from typing import Any

from ..links import Frame, Link, LinkFault, Port
from .serial_link import lock_port, write_at_once

# The most frames that are taken in at once, so that a babbling device cannot hold up the loop.
MOST_FRAMES = 2000
_BUS_OFF = 0x40  # in the id of a SocketCAN error frame
_FD_CLOCK = 80_000_000  # in Hz
_TO_ASCII = bytes(range(128)) + b"?" * 128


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
        lock_port(self._descriptor, True)

    def unlock(self) -> None:
        if self._port and self._port.is_open:
            lock_port(self._descriptor, False)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._port, name)

    def write(self, data: bytes) -> None:
        self.took_all = write_at_once(self._port, self._descriptor, data)

    def flush(self) -> None:
        pass


class _ReadAhead(_AdapterPort):
    """The port of an slcan adapter, buffered: python-can would make two system calls for each byte that it reads."""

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
    """A CAN bus on any interface of python-can."""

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
            if (number := self._bus.fileno()) >= 0:
                self.descriptor = number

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
        interface, channel = self.port.can
        _, speed, data_speed = self.port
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
