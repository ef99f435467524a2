"""Wall-clock time, and waiting for it."""

from __future__ import annotations

import select
import time

# A sleep ends up to about this late, in seconds, so the rest of the wait is spent spinning.
SPIN = 150e-6
# How often to look at a link that the kernel cannot wait on.
POLL = 200e-6


class Clock:
    """Seconds on the monotonic clock. An emulator in lock-step puts its own time in its place."""

    now = staticmethod(time.perf_counter)

    def sleep_until(self, due: float) -> float:
        """Wait until a time, and return the time of waking."""
        left = due - self.now() - SPIN
        if left > 0:
            time.sleep(left)
        while (now := self.now()) < due:
            pass
        return now

    def wait_for_input(self, descriptor: int | None, until: float) -> None:
        """Sleep until there may be something to read."""
        left = max(until - self.now(), 0)
        if descriptor is None:
            time.sleep(min(left, POLL))
        else:
            select.select([descriptor], [], [], left)
