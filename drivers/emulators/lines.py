"""A microcontroller that prints its channels, a line at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..protocols.lines import LineDriver
from .firmware import Every, Firmware, Motor, Reply

BANNER = b"ets Jul 29 2019 12:21:46\r\nSensor 1 ready\r\n"


class LineFirmware(Firmware):
    """Prints the channels in each tick in which the serial line is free."""

    def __init__(self, driver: LineDriver, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self._ticks = Every(dt)
        self._free_at = 0.0
        self._first = BANNER

    def cycle(self, now: float) -> Iterable[Reply]:
        if not self._ticks.due(now) or now < self._free_at:
            return ()
        values = (motor.sample[0] / factor for motor, factor in zip(self.motors, self.driver.factors, strict=True))
        line = self._first + ",".join(f"{value:.4f}" for value in values).encode() + b"\r\n"
        self._first = b""
        self._free_at = now + self.driver.port.byte_seconds(len(line))
        return [Reply(0, line)]
