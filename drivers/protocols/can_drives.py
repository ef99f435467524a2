"""What the CAN drives with a protocol of their own have in common."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from ..driver import Drives, Refusal
from ..links import Frame

# A request is sent this many times, this many seconds apart.
TRIES, RETRY = 10, 0.03
TIMED_OUT = "that its watchdog ran out"
# A drive that limits its own torque may report this many times the limit.
EFFORT_LEEWAY = 1.1


def can_address(number: int, extended: bool = False) -> str:
    """A CAN id as `Driver.addresses` gives it, in the same words for every protocol."""
    return f"extended CAN id 0x{number:X}" if extended else f"CAN id 0x{number:03X}"


class CanDrives(Drives):
    """Drives on CAN that answer requests.

    Attributes
    ----------
    latest
        Each drive's last sample, which stays when `samples` is collected.
    answers
        What each has answered to requests, by the key that `decode` files it under.
    starting
        True from `enable` until the drive shows that it is driving.
    """

    def __init__(self, *common: Any) -> None:
        super().__init__(*common)
        self._forget_state()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickle without what was received, which is out of date by the time that the guardian acts."""
        vars(self).update(state)
        self._forget_state()

    def _forget_state(self) -> None:
        self.latest: list[tuple[float, ...] | None] = [None for _ in self.ids]
        self.answers: list[dict[Hashable, Any]] = [{} for _ in self.ids]
        self.enabled = [None] * len(self.ids)
        self.starting = [False] * len(self.ids)

    def note_state(self, i: int, enabled: bool, fault: str, timed_out: bool) -> None:
        """Record a drive's state. A watchdog that ran out before it was enabled is no fault: `enable` clears it."""
        self.note_enabled(i, enabled)
        if enabled:
            self.starting[i] = False
        self.faults[i] = fault or (TIMED_OUT if timed_out and self.driving and not self.starting[i] else "")

    def configure(self) -> None:
        for i, (sample, axis) in enumerate(zip(self.latest, self.axes, strict=True)):
            if sample and abs(sample[2]) > EFFORT_LEEWAY * axis.max_effort:
                found = f"already exerts {abs(sample[2]) / axis.max_effort:.1f} times its max_effort"
                raise Refusal(i, f"{found}, and would drop that load. Support the load, or raise max_effort.")

    def request(
        self,
        key: Hashable,
        frames: Callable[[int], Iterable[Frame]],
        failure: str,
        accept: Callable[[int, Any], bool] = lambda *_: True,
        among: Iterable[int] | None = None,
    ) -> list[Any]:
        """Send each drive its `frames` until it gives an answer to accept. Refuse one that does not, with `failure`."""
        asked = list(self.indices if among is None else among)
        for i in asked:
            self.answers[i].pop(key, None)

        def missing() -> list[int]:
            return [i for i in asked if key not in self.answers[i] or not accept(i, self.answers[i][key])]

        for _ in range(TRIES):
            for i in missing():
                self.send(*frames(i))
            if self.bus.wait(lambda: not missing(), RETRY):
                return [self.answers[i][key] for i in asked]
        raise Refusal(missing()[0], failure)

    def send(self, *frames: Frame) -> None:
        for frame in frames:
            self.bus.send(frame)
