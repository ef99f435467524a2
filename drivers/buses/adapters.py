"""Chooses the link for a port, and has those for CAN adapters that python-can lacks or on which it would block."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..links import Frame, Link, LinkFault, Port
from .can_link import CanLink
from .serial_link import SerialLink

_RECEIVED = re.compile(rb"rcv ([0-9A-F]{1,8}) ((?:[0-9A-F]{2}){0,64})((?: [!-~]+)*)\s*", re.IGNORECASE)
_LONGEST_LINE = 256
# An unfinished command must be spoilt before its line is ended, or the adapter would send that part of a frame.
_SPOIL = b"!!\n"


class FdcanusbLink(Link):
    """mjbots' fdcanusb or mjcanfd-usb-1x, as a serial port that carries a frame on each line."""

    SPEED, DATA_SPEED = 1_000_000, 5_000_000

    def __init__(self, port: Port) -> None:
        if port.speed != self.SPEED or port.data_speed not in (0, self.DATA_SPEED):
            cure = "Set the devices and the rig to those, or use it as a SocketCAN interface."
            raise LinkFault(f"cannot open {port.name}: as a serial port it runs only at 1 and 5 Mbit/s. {cure}")
        self.port = port
        self._serial = SerialLink(Port(port.channel, self.SPEED))
        self.descriptor = self._serial.descriptor
        self._partial = b""
        self._line_ended = False  # a run that was killed may have left half of one

    def send(self, frame: Frame) -> bool:
        flags = ("BF" if frame.fd else "bf") + "R" * frame.remote
        line = f"can {'ext' if frame.extended else 'std'} {frame.id:X} {frame.data.hex().upper()} {flags}\n".encode()
        self._line_ended = self._serial.send(line if self._line_ended else _SPOIL + line)
        return self._line_ended

    def receive(self) -> list[Frame]:
        stream = b"".join([self._partial[-_LONGEST_LINE:], *self._serial.receive()])
        *lines, self._partial = stream.split(b"\n")
        frames = []
        for match in filter(None, map(_RECEIVED.fullmatch, lines)):
            number = int(match[1], 16)
            flags = match[3].split()
            if b"R" not in flags:
                frames.append(Frame(number, bytes.fromhex(match[2].decode()), b"E" in flags, b"F" in flags))
        return frames

    def close(self) -> None:
        self._serial.close()


class GsUsbLink(CanLink):
    """A candleLight adapter through libusb. Every read waits for a millisecond or more, so a thread does them."""

    WRITING_MS, READING = 5, 0.02

    def __init__(self, port: Port) -> None:
        import can

        if port.data_speed:
            cure = "On Linux the same adapter is a SocketCAN interface, which has it: use socketcan:can0."
            raise LinkFault(f"cannot open {port.name}: python-can has no CAN FD on gs_usb. {cure}")
        super().__init__(port)
        self._usb = self._bus.gs_usb.gs_usb
        # A write to a full adapter would wait for a second.
        self._usual_timeout = self._usb.default_timeout
        self._usb.default_timeout = self.WRITING_MS
        self._reader = can.BufferedReader()
        self._notifier = can.Notifier(self._bus, [self._reader], self.READING)

    def close(self) -> None:
        with suppress(Exception):
            self._notifier.stop()
        self._usb.default_timeout = self._usual_timeout
        super().close()

    def _next(self) -> Any:
        if self._notifier.exception:
            raise OSError(str(self._notifier.exception))
        while (message := self._reader.get_message(0)) is not None and not message.is_rx:
            pass  # the adapter echoes what it has sent
        return message

    def _options(self) -> dict[str, Any]:
        options = super()._options()
        if not options["channel"].isdecimal():
            raise ValueError("expected the adapter's number, like gs_usb:0")
        return options | {"index": int(options["channel"])}


ADAPTERS: dict[str, Callable[[Port], Link]] = {"fdcanusb": FdcanusbLink, "gs_usb": GsUsbLink}


def open_link(port: Port) -> Link:
    return ADAPTERS.get(port.can[0], CanLink)(port) if port.can else SerialLink(port)


def preload_libraries(port: Port) -> None:
    """Import now what `open_link` needs, for a process that must later open the port in a hurry."""
    import can

    importlib.import_module("serial")
    with suppress(KeyError, ImportError):  # `open_link` explains these
        if port.can:
            importlib.import_module(can.interfaces.BACKENDS[port.can[0]][0])
