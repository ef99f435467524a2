"""CubeMars AK drives in their MIT mode."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...driver import DAMP, POSITION, RELEASE, TORQUE, Refusal, Setpoint
from ...links import Frame
from ..can_drives import RETRY
from .drives import MitDrives

FAULT_NAMES = {
    1: "overheating",
    2: "overcurrent",
    3: "overvoltage",
    4: "undervoltage",
    5: "an encoder fault",
    6: "unbalanced phase currents",
}
# A torque above this share of its range shows that a drive is carrying a load.
LOADED = 0.01
# Without the rig's gains, a load is held with those that give the whole torque range at this error and this speed.
SOFT_ANGLE, SOFT_SPEED = 1.0, 50.0
# A drive that leaves this many commands unanswered is idle.
IDLE_AFTER = 3
# In seconds: how much later than the wire allows a reply may be.
TURNAROUND = 0.0005
_REPLY = "reply"


class CubeMars(MitDrives):
    """CubeMars drives, which tell no state and have no query. Replies come on the commands' id, and fields wrap."""

    id_range = range(1, 128)
    id_mask = 0xFF
    common_ids = (0,)
    usable = 0.9
    reading_hazard = (
        "A CubeMars cannot be read without being commanded. One that is idle is enabled with no torque, "
        "and one that is driving loses its command. Support the load, and end any other program that drives it."
    )

    def _forget_state(self) -> None:
        super()._forget_state()
        self._first = list(self.latest)  # its state before any command of ours
        self._last_sent: list[Frame | None] = [None] * len(self.ids)
        self._reply_due = [-math.inf] * len(self.ids)
        self._unanswered = [0] * len(self.ids)
        self._woken: set[int] = set()

    @staticmethod
    def usual_reply_ids(number: int) -> Sequence[int]:
        return number, 0

    def take_reply(self, i: int, frame: Frame) -> None:
        super().take_reply(i, frame)
        self._unwrap_speed(i)
        code = frame.data[7] if len(frame.data) == 8 else 0
        self.faults[i] = FAULT_NAMES.get(code, f"error {code}") if code else ""
        self._first[i] = self._first[i] or self.latest[i]
        self.answers[i][_REPLY] = True

    def send_to(self, i: int, frame: Frame) -> None:
        """Send a frame after the last one's reply, as arbitration cannot settle between two frames with one id."""
        now = self.bus.clock.now
        if _REPLY not in self.answers[i] and (left := self._reply_due[i] - now()) > 0:
            self.bus.wait(lambda: _REPLY in self.answers[i], left)
        self.answers[i].pop(_REPLY, None)
        self._last_sent[i] = frame
        self._reply_due[i] = now() + self.seconds_on_wire(0, True) + TURNAROUND
        self.send(frame)

    def ask(self) -> None:
        for i in self.indices:
            if self.driving or self._last_sent[i] == self.frame(i, Setpoint(RELEASE)):
                self._ask_driven(i)
            elif not self._first[i] and self._unanswered[i] == IDLE_AFTER and i not in self._woken:
                self._woken.add(i)
                self.switch_on(i, Setpoint(TORQUE))
            else:
                self._unanswered[i] += not self._first[i]
                self.send_to(i, self._reading_frame(i))

    def clear_faults(self) -> None:
        i = self.faulted()[0]
        raise Refusal(i, f"reports {self.faults[i]}, which no command is known to clear. Cycle its power.")

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        for i, setpoint in enumerate(setpoints):
            self.switch_on(i, setpoint)

    def leave(self) -> None:
        """Disable again the drives that were enabled only to be read."""
        if self._woken and not self.driving:
            self.bus.listen(RETRY)  # for the replies that are on their way
            failure = "does not answer, and may be left enabled with no torque. Cycle its power."
            self.request(_REPLY, lambda i: [self.frame(i, Setpoint(RELEASE))], failure, among=sorted(self._woken))

    def _ask_driven(self, i: int) -> None:
        """Repeat the last command. A guardian does not know it, and leaves a drive that holds a position alone."""
        if sent := self._last_sent[i]:
            self.send_to(i, sent)
        elif self.mode != POSITION:
            self.send_to(i, self._passive_frame(i))

    def _reading_frame(self, i: int) -> Frame:
        """The command that reads a drive. It damps until the first reply, then keeps up any load that this shows."""
        first, axis, layout = self._first[i], self.axes[i], self.layouts[i]
        kp = layout.ranges[2] / SOFT_ANGLE if math.isnan(axis.kp) else axis.kp
        kd = layout.ranges[2] / SOFT_SPEED if math.isnan(axis.kd) else axis.kd
        if i in self._woken:
            return self.frame(i, Setpoint(TORQUE))
        if not first:
            return Frame(self.ids[i], layout.encode(0.0, 0.0, 0.0, kd, 0.0))
        if abs(first[2]) > LOADED * layout.ranges[2]:
            return Frame(self.ids[i], layout.encode(first[0], 0.0, kp, kd, first[2]))
        return self._passive_frame(i)

    def _passive_frame(self, i: int) -> Frame:
        return self.frame(i, Setpoint(TORQUE if math.isnan(self.axes[i].kd) else DAMP))

    def _unwrap_speed(self, i: int) -> None:
        """Mend a speed that has passed its range: it is high and has changed sign, but the position goes on."""
        before, sample, most = self.previous[i], self.latest[i], self.layouts[i].ranges[1]
        if before and sample and abs(sample[1] - before[1]) > most and (sample[0] - before[0]) * sample[1] < 0:
            speed = sample[1] - math.copysign(2 * most, sample[1])
            if abs(speed - before[1]) < most / 4:
                self.samples[i] = self.latest[i] = sample[0], speed, sample[2]
