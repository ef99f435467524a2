"""Damiao and CubeMars drives. Where their behaviour is unconfirmed, they do what is hardest on a host."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..links import Frame
from ..protocols.mit import MitDrives, codec
from .firmware import Drive, Firmware, Motor, Reply

CELSIUS = 30


@dataclass
class MitDevice:
    """One drive's state. `command` outlasts a disable, and resumes with the next enable."""

    registers: dict[int, float]
    status: int = codec.DISABLED
    command: Drive = field(default_factory=Drive)
    fed_at: float = 0.0


class MitFirmware(Firmware):
    """Drives in MIT mode, as far as both makers' behave alike."""

    def __init__(self, driver: MitDrives, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.layouts = list(driver.layouts)
        self.devices = [
            MitDevice(
                {codec.REPLY_ID: replies[0], codec.TIMEOUT: 0, codec.CONTROL_MODE: codec.MIT_MODE}
                | dict(zip(codec.RANGES, layout.ranges, strict=True))
            )
            for replies, layout in zip(driver.reply_ids, self.layouts, strict=True)
        ]

    def receive(self, frame: Frame, now: float) -> Iterator[Reply]:
        if len(frame.data) == 8 and not frame.extended and frame.id in self.driver.ids:
            i = self.driver.ids.index(frame.id)
            self.obey(i, frame.data, now)
            if self.answers(i, frame.data):
                yield self.state(i)

    def answers(self, i: int, data: bytes) -> bool:
        return True

    def measured(self, i: int) -> Sequence[float]:
        return self.motors[i].sample

    def obey(self, i: int, data: bytes, now: float) -> None:
        device = self.devices[i]
        device.fed_at = now
        if data in (codec.ENABLE, codec.DISABLE) and device.status <= codec.ENABLED:
            device.status = codec.ENABLED if data == codec.ENABLE else codec.DISABLED
        elif not data.startswith(codec.SPECIAL) and device.registers[codec.CONTROL_MODE] == codec.MIT_MODE:
            device.command = Drive(*codec.unpack(data, self.layouts[i].command), limit=self.layouts[i].ranges[2])  # pyright: ignore[reportCallIssue]
        self.set_status(i, device.status)

    def set_status(self, i: int, status: int) -> None:
        self.devices[i].status = status
        self.motors[i].drive = self.devices[i].command if status == codec.ENABLED else None

    def overload(self, device: int) -> None:
        self.set_status(device, codec.OVERLOAD)

    def state(self, i: int) -> Reply:
        first, last = self.ends(i)
        measured = codec.pack(self.measured(i), self.layouts[i].reply)
        return self.reply(i, bytes([first, *measured, CELSIUS, last]))

    def ends(self, i: int) -> tuple[int, int]:
        """The first and last bytes of a reply."""
        raise NotImplementedError

    def reply(self, i: int, data: bytes) -> Reply:
        return Reply(i, Frame(int(self.devices[i].registers[codec.REPLY_ID]), data))


class CubeMarsFirmware(MitFirmware):
    """CubeMars drives. They have no watchdog, nothing clears a fault, and an idle one answers no command."""

    def answers(self, i: int, data: bytes) -> bool:
        return self.devices[i].status != codec.DISABLED or data.startswith(codec.SPECIAL)

    def is_driving(self) -> bool:
        """Whether a drive has gains or torque. One with neither may have been enabled only to be read."""
        drives = zip((motor.drive for motor in self.motors), self.layouts, strict=True)
        return any(
            drive and (drive.kp or drive.kd or abs(drive.torque) > layout.command[-1].step) for drive, layout in drives
        )

    def measured(self, i: int) -> Sequence[float]:
        """The sample, with each field wrapped at the ends of its range."""
        fields = zip(self.motors[i].sample, self.layouts[i].ranges, strict=True)
        return [math.remainder(value, 2 * most) for value, most in fields]

    def ends(self, i: int) -> tuple[int, int]:
        overcurrent = 2
        return self.driver.ids[i], overcurrent * (self.devices[i].status == codec.OVERLOAD)


class DamiaoFirmware(MitFirmware):
    """A DM4310, unless the rig states other ranges. Only frames on its own id feed its watchdog.

    It is set to CAN FD if the rig is, and then takes and sends no other frames.
    """

    def reply(self, i: int, data: bytes) -> Reply:
        return Reply(i, super().reply(i, data).frame._replace(fd=bool(self.driver.port.data_speed)))

    def ends(self, i: int) -> tuple[int, int]:
        return self.devices[i].status << 4 | self.driver.ids[i], CELSIUS

    def receive(self, frame: Frame, now: float) -> Iterator[Reply]:
        if frame.fd != bool(self.driver.port.data_speed):
            return
        yield from super().receive(frame, now)
        data = frame.data
        number = int.from_bytes(data[:2], "little")
        if frame.id == codec.SERVICE_ID and not frame.extended and len(data) == 8 and number in self.driver.ids:
            i = self.driver.ids.index(number)
            if data[2] == codec.REFRESH:
                yield self.state(i)
            elif found := codec.register_in(data):
                registers = self.devices[i].registers
                register, value = found
                if data[2] == codec.WRITE and register in (codec.TIMEOUT, codec.CONTROL_MODE):
                    registers[register] = value
                yield self.reply(i, codec.service(number, data[2], register, registers[register]).data)

    def obey(self, i: int, data: bytes, now: float) -> None:
        if data == codec.CLEAR:
            self.devices[i].status = codec.DISABLED
        super().obey(i, data, now)

    def cycle(self, now: float) -> Sequence[Reply]:
        for i, device in enumerate(self.devices):
            silence = (now - device.fed_at) / codec.TIMEOUT_STEP
            if device.status == codec.ENABLED and 0 < device.registers[codec.TIMEOUT] < silence:
                self.set_status(i, codec.COMMUNICATION_LOST)
        return ()
