"""What the drivers of the MIT mini-cheetah protocol share."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any, ClassVar

from ...driver import DAMP, HOLD, MODES, POSITION, RELEASE, TORQUE, Setpoint, Stop, Terms
from ...links import Frame
from ..can_drives import CanDrives, can_address
from . import codec
from .codec import MitLayout

# The last sample is a tick old when a command is sent, and the command lasts for another.
TICKS_AHEAD = 2


class MitDrives(CanDrives):
    """The base of both makers' drivers. Only the host can keep the torque within max_effort, so a hold needs it."""

    feedback = "replied"
    speeds = (1_000_000,)
    stops = {mode: {HOLD: Stop(POSITION, True), DAMP: Stop(DAMP, True), RELEASE: Stop(RELEASE)} for mode in MODES}  # noqa: RUF012
    id_range: ClassVar[range]
    id_mask: ClassVar[int]  # the bits of a reply's first byte that hold the id
    common_ids: ClassVar[Sequence[int]]  # that the drives of several blocks may use
    usable: ClassVar[float] = 1.0  # the share of the speed and torque ranges that a limit may reach

    def __init__(self, *common: Any, stated: Sequence[MitLayout] = (), reply_ids: Sequence[Sequence[int]] = ()) -> None:
        super().__init__(*common)
        self.stated = stated
        self.layouts = list(stated or [codec.DM4310] * len(self.ids))
        self.reply_ids = reply_ids or [self.usual_reply_ids(number) for number in self.ids]
        self._index = {(reply, self.ids[i]): i for i, replies in enumerate(self.reply_ids) for reply in replies}
        self.shared = [*map(can_address, self.common_ids)]

    def _forget_state(self) -> None:
        super()._forget_state()
        self.previous = list(self.latest)  # each drive's sample before its latest

    @staticmethod
    def usual_reply_ids(number: int) -> Sequence[int]:
        raise NotImplementedError

    def addresses(self) -> Collection[Hashable]:
        replies = (reply for reply, _ in self._index)
        return [*map(can_address, dict.fromkeys([*self.ids, *self.common_ids, *replies]))]

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        return 2 * len(self.ids) * self.port.frame_seconds(Frame(0, bytes(8)))

    def decode(self, frame: Frame) -> None:
        if len(frame.data) >= 6 and not frame.extended:
            i = self._index.get((frame.id, frame.data[0] & self.id_mask))
            if i is not None:
                self.take_reply(i, frame)

    def take_reply(self, i: int, frame: Frame) -> None:
        self.previous[i] = self.latest[i]
        self.samples[i] = self.latest[i] = codec.unpack(frame.data[1:6], self.layouts[i].reply)

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        for i, setpoint in enumerate(setpoints):
            self.send_to(i, self.frame(i, setpoint))

    def command_with(self, setpoints: Sequence[Setpoint], terms: Sequence[Terms]) -> None:
        for i, (setpoint, each) in enumerate(zip(setpoints, terms, strict=True)):
            self.send_to(i, self.frame(i, Setpoint(TORQUE) if each.limp else setpoint, each))

    def frame(self, i: int, setpoint: Setpoint, terms: Terms | None = None) -> Frame:
        """The frame for a setpoint. The drive has no torque limit to set, so the gains give way to max_effort.

        The goal never does: a command that outlives its sample must still aim at the same place or speed.
        """
        kind, goal = setpoint
        axis = self.axes[i]
        sample = self.latest[i]
        if kind == RELEASE:
            return Frame(self.ids[i], codec.DISABLE)
        if kind == TORQUE:
            return Frame(self.ids[i], self.layouts[i].encode(0.0, 0.0, 0.0, 0.0, goal))
        speed, torque, kp, kd, _ = terms or (0.0, 0.0, axis.kp, axis.kd, 0.0)
        position, velocity, kp = (goal, speed, kp) if kind == POSITION else (0.0, goal, 0.0)
        if sample:
            before = self.previous[i] or sample
            wanted = torque + kp * (position - sample[0]) + kd * (velocity - sample[1])
            change = kp * (before[0] - sample[0]) + kd * (before[1] - sample[1])
            peak = max(abs(wanted), abs(wanted + TICKS_AHEAD * change))
            if peak > axis.max_effort:
                kp *= axis.max_effort / peak
                kd *= axis.max_effort / peak
                torque *= axis.max_effort / peak
                torque += kp % codec.KP.step * (position - sample[0])  # what kp's coarse field rounds away
        return Frame(self.ids[i], self.layouts[i].encode(position, velocity, kp, kd, torque))

    def switch_on(self, i: int, setpoint: Setpoint) -> None:
        """Enable a drive between two copies of its setpoint: it may ignore the first, or forget it as it is enabled."""
        frame = self.frame(i, setpoint)
        for each in (frame, Frame(self.ids[i], codec.ENABLE), frame):
            self.send_to(i, each)

    def send_to(self, i: int, frame: Frame) -> None:
        self.send(frame)

    def misfit(self, i: int) -> str:
        """Which limit of a joint its drive's fields cannot carry, or ""."""
        axis = self.axes[i]
        position, speed, torque = self.layouts[i].ranges
        for name, value, end, share, unit in (
            ("min or max", max(-axis.min, axis.max), position, 1, "rad"),
            ("max_speed", axis.max_speed, speed, self.usable, "rad/s"),
            ("max_effort", axis.max_effort, torque, self.usable, "N m"),
        ):
            if value > share * end * (1 + 1e-9):
                found = f"has a {name} of {value:.4g} {unit} at the drive, whose range ends at {end:g}"
                return f"{found}. Reduce it to {share * end:g} or less."
        return ""
