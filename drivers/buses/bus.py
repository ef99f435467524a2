"""One open port, shared by the drivers on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Protocol, Self

from ...runtime.system import Clock
from ..links import Link, LinkFault, Port
from .adapters import open_link
from .guardian_state import identity, is_plugged_in

# The longest single wait, in seconds, so that the guardian hears from a process that is only waiting.
SLICE = 0.02
# The seconds between two attempts to open a failed bus again.
REOPENING = 0.05


class Decoder(Protocol):
    """What a bus needs of a driver."""

    bus: Bus

    def decode(self, frame: Any) -> None: ...


class Bus:
    """An open port and the drivers on it.

    Once it has `failed`, only a stop may `reopen` it. `refused_since` is when sending began to fail. `heartbeat` is
    called in every wait, to show another process that this one is alive.
    """

    def __init__(
        self,
        port: Port,
        drivers: Sequence[Decoder],
        clock: Clock | None = None,
        heartbeat: Callable[[], None] | None = None,
        failed: LinkFault | None = None,
    ) -> None:
        self.port = port
        self.drivers = drivers
        self.clock = clock or Clock()
        self.heartbeat = heartbeat
        self.link = Link() if failed else open_link(port)
        self.failed = failed
        self.dropped = 0
        self.refused_since: float | None = None
        self._identity = identity(port)
        self._reopen_at = 0.0
        for driver in drivers:
            driver.bus = self

    def send(self, frame: Any) -> None:
        if self._use(self.link.send, frame):
            self.refused_since = None
        else:
            self.dropped += 1
            if self.refused_since is None:
                self.refused_since = self.clock.now()

    def take_in(self) -> None:
        """Let every driver decode what has come."""
        for frame in self._use(self.link.receive):
            for driver in self.drivers:
                driver.decode(frame)

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Take in frames until `done()` or the time is up, asleep in between. Returns whether it is done."""
        until = self.clock.now() + seconds
        while True:
            self.take_in()
            if self.heartbeat:
                self.heartbeat()
            if done():
                return True
            if (now := self.clock.now()) >= until:
                return False
            self.clock.wait_for_input(self.link.descriptor, min(until, now + SLICE))

    def listen(self, seconds: float) -> None:
        """Take in frames for this long, or for 0 those that have already come."""
        self.wait(lambda: False, seconds)

    def can_reopen(self) -> bool:
        """Whether it is still the same CAN interface. A name that has been given out again may be another robot's."""
        return bool(self.port.can) and is_plugged_in(self.port) and identity(self.port) == self._identity

    def reopen(self) -> None:
        """Try again a CAN interface that may have restarted."""
        if self.heartbeat:
            self.heartbeat()
        if self.clock.now() >= self._reopen_at and self.can_reopen():
            self._reopen_at = self.clock.now() + REOPENING
            self.link.close()
            with suppress(LinkFault):
                self.link = open_link(self.port)
                self.failed = None

    def close(self) -> None:
        self.link.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _use(self, action: Callable[..., Any], *arguments: object) -> Any:
        if self.failed:
            raise self.failed
        try:
            return action(*arguments)
        except LinkFault as fault:
            self.failed = fault
            raise
