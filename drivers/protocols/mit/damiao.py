"""Damiao drives in their MIT mode, on CAN or CAN FD."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ...buses import Bus
from ...driver import POSITION, Axis, Found, Refusal, Setpoint
from ...links import Frame, Port
from ..can_drives import RETRY
from . import codec
from .codec import MitLayout
from .drives import MitDrives

DAMIAO_FAULTS = {
    0x8: "overvoltage",
    0x9: "undervoltage",
    0xA: "overcurrent",
    0xB: "an overheated driver",
    0xC: "an overheated motor",
    codec.OVERLOAD: "overload",
}
_STATE = "state"


class Damiao(MitDrives):
    """Damiao drives, which tell their state and settings when asked, and have a watchdog."""

    id_range = range(1, 16)
    id_mask = 0x0F
    common_ids = (0, codec.SERVICE_ID)
    data_speeds = (5_000_000,)
    found_timeouts: Sequence[float] = ()  # as they were before the run

    @staticmethod
    def usual_reply_ids(number: int) -> Sequence[int]:
        """The advised id, and the factory's 0, on which a drive is read so that its user can be told to change it."""
        return 0x10 + number, 0

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        return 2 * len(self.ids) * self.port.frame_seconds(Frame(0, bytes(8), fd=bool(self.port.data_speed)))

    def send(self, *frames: Frame) -> None:
        for frame in frames:
            self.bus.send(frame._replace(fd=True) if self.port.data_speed else frame)

    def take_reply(self, i: int, frame: Frame) -> None:
        if register := codec.register_in(frame.data):
            self.answers[i][register[0]] = register[1]
        elif len(frame.data) == 8:
            super().take_reply(i, frame)
            status = self.answers[i][_STATE] = frame.data[0] >> 4
            sound = status in (codec.DISABLED, codec.ENABLED, codec.COMMUNICATION_LOST)
            fault = "" if sound else DAMIAO_FAULTS.get(status, f"status {status}")
            self.note_state(i, status == codec.ENABLED, fault, status == codec.COMMUNICATION_LOST)

    def ask(self) -> None:
        self.send(*(codec.service(number, codec.REFRESH) for number in self.ids))

    def inspect(self) -> None:
        for i, ranges in enumerate(zip(*map(self._read, codec.RANGES), strict=True)):
            found = f"has the ranges [{', '.join(f'{most:g}' for most in ranges)}]"
            if not all(0 < most < math.inf for most in ranges):
                raise Refusal(i, f"{found}. Set PMAX, VMAX and TMAX above 0 with Damiao's tool.")
            stated = self.stated[i].ranges if self.stated else ranges
            if not all(abs(a - b) < 1e-4 * a for a, b in zip(ranges, stated, strict=True)):
                raise Refusal(i, f"{found}, which are not the rig's. Correct `ranges`, or leave it out.")
            self.layouts[i] = MitLayout(ranges)

    def clear_faults(self) -> None:
        for i in self.faulted():
            self.send(Frame(self.ids[i], codec.CLEAR))

    def configure(self) -> None:
        super().configure()
        replies = self._read(codec.REPLY_ID)
        for i, reply in enumerate(replies):
            if reply in (0, self.ids[i], *replies[:i]):
                raise Refusal(i, self._reply_id_advice(i, reply))
        self.found_timeouts = self._read(codec.TIMEOUT)
        for i, mode in enumerate(self._read(codec.CONTROL_MODE)):
            if misfit := self.misfit(i):
                raise Refusal(i, misfit)
            if mode != codec.MIT_MODE and self.enabled[i]:
                raise Refusal(i, f"is driving in control mode {mode}, not MIT. Support its load, and cycle its power.")
            if mode != codec.MIT_MODE:
                self._write(codec.CONTROL_MODE, codec.MIT_MODE, "MIT mode", among=[i])

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        self.starting = [True] * len(self.ids)
        self._write(codec.TIMEOUT, math.ceil(self.watchdog / codec.TIMEOUT_STEP), "its watchdog", setpoints)
        for i, setpoint in enumerate(setpoints):
            if self.answers[i].get(_STATE) == codec.COMMUNICATION_LOST:
                self.send(Frame(self.ids[i], codec.CLEAR))
            if not self.enabled[i]:
                self.switch_on(i, setpoint)

    def leave(self) -> None:
        """Put back the watchdogs of disabled drives. Any other keeps ours: only that stops it if its host dies."""
        for i, timeout in enumerate(self.found_timeouts):
            if self.driving and self.enabled[i] is False:
                self._write(codec.TIMEOUT, int(timeout), "its old watchdog", among=[i])

    @classmethod
    def scan(cls, port: Port) -> list[Found]:
        """List only Damiao drives, as nothing can be asked of a CubeMars drive but by a command."""
        found = []
        with Bus(port, []) as bus:
            for number in cls.id_range:
                driver = cls(port, [number], POSITION, [Axis()], 0.0, reply_ids=[range(codec.SERVICE_ID)])
                driver.bus = bus
                bus.drivers = [driver]
                driver.send(codec.service(number, codec.READ, codec.REPLY_ID))
                if bus.wait(lambda: codec.REPLY_ID in driver.answers[0], RETRY):  # noqa: B023
                    found.append(driver._describe())
        return found

    def _describe(self) -> Found:
        number = self.ids[0]
        keys = {"reply_ids": self.answers[0][codec.REPLY_ID]}
        if self.port.data_speed:
            keys["data_bitrate"] = self.port.data_speed
        try:
            self.inspect()
            self.request(_STATE, lambda _: [codec.service(number, codec.REFRESH)], "does not tell its state.")
        except Refusal as refusal:
            return Found(number, "Damiao", None, keys, str(refusal))
        model = "Damiao, {:g} rad, {:g} rad/s, {:g} N m".format(*self.layouts[0].ranges)
        remark = self.faults[0] or ("" if keys["reply_ids"] else self._reply_id_advice(0, 0))
        return Found(number, model, self.latest[0][0] if self.latest[0] else None, keys, remark)

    def _reply_id_advice(self, i: int, reply: float) -> str:
        """Why a reply id is refused: frames with one id that start together destroy each other."""
        cure = f"Set it to 0x{0x10 + self.ids[i]:X} with Damiao's tool, and leave out `reply_ids`."
        return f"has the master id {reply:g}, but needs one above 0 that nothing else uses. {cure}"

    def _read(self, register: int) -> list[float]:
        failure = f"does not tell its register {register}. Check `maker`, or update its firmware."
        return self.request(register, lambda i: [codec.service(self.ids[i], codec.READ, register)], failure)

    def _write(
        self, register: int, value: int, what: str, feed: Sequence[Setpoint] = (), among: Iterable[int] | None = None
    ) -> None:
        def frames(i: int) -> list[Frame]:
            commands = [self.frame(i, feed[i])] if feed else []
            return [*commands, codec.service(self.ids[i], codec.WRITE, register, value)]

        failure = f"does not take {what}. Set its register {register} to {value} with Damiao's tool."
        self.request(register, frames, failure, lambda _, answer: answer == value, among)
