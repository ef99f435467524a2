"""Ports, CAN frames, and the one interface behind which serial ports and CAN buses are used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ..runtime import Fault

# The lengths that a CAN FD frame can have, by their code.
FD_LENGTHS = (*range(9), 12, 16, 20, 24, 32, 48, 64)
LAST_STANDARD_ID = 0x7FF  # a greater CAN id needs an extended frame
# How long an answer may take beyond its time on the wire, in seconds: a USB adapter may hold it for 16 ms.
REPLY_ALLOWANCE = 0.025
_CAN_NAME = re.compile(r"([A-Za-z_]\w+):(.+)")


class Frame(NamedTuple):
    """A CAN frame."""

    id: int
    data: bytes
    extended: bool = False
    fd: bool = False
    remote: bool = False


def padded_length(size: int) -> int:
    """The length of the shortest CAN FD frame that holds this many bytes."""
    return next(length for length in FD_LENGTHS if length >= size)


class LinkFault(Fault):
    """A port cannot be opened, or has gone."""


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

    @property
    def channel(self) -> str:
        """The name without its CAN interface. For a serial port or a serial CAN adapter, that is its path."""
        return self.can[1] if self.can else self.name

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
    """An open port. No method blocks, and every failure is a `LinkFault`."""

    port: Port
    descriptor: int | None = None  # to wait on, where the kernel can

    def send(self, frame: Any) -> bool:
        """Send a frame or bytes, and say if there was room. If not it is dropped: a late command is worse than none."""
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
