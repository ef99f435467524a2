"""The firmware that all register servos share: packets in, a table of registers, and the loops behind it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from ..driver import POSITION, TORQUE, VELOCITY
from ..joints import clip
from ..protocols.registers import COUNTS, STEP, Register, RegisterDrives, RegisterFile, loops, table
from .firmware import Drive, Firmware, Motor, Reply

# After this many seconds of silence, half a packet is dropped.
GAP = 0.0015
# Dynamixel's error numbers. Feetech's replies have no room for one.
INSTRUCTION, CHECKSUM, RANGE, LENGTH, LIMIT, ACCESS = range(2, 8)


class Refused(Exception):
    """An instruction that a servo does not carry out, with its error number."""


class Servo:
    """One servo. `count_offset` is how many counts its shaft is ahead of what it reports."""

    id_register: ClassVar[Register]
    size: ClassVar[int]

    def __init__(self, driver: RegisterDrives, index: int, motor: Motor) -> None:
        self.table = driver.table
        self.index = index
        self.motor = motor
        self.memory = RegisterFile(bytes(self.size))
        number, self.model = next(each for each in self.table.models.items() if each[1].name == driver.emulated)
        given = driver.stall_torques[index]
        self.stall = self.model.stall if math.isnan(given) else given
        self.memory[self.table.model] = number
        self.memory[self.id_register] = driver.ids[index]
        self.memory[self.table.greatest] = COUNTS - 1
        self.memory[self.table.voltage] = round(10 * self.model.volts)
        if driver.homing_offsets:
            self.memory[self.table.homing] = driver.homing_offsets[index]
        self.count_offset = 0
        self.now = -math.inf
        self.received_at = -math.inf  # of the last sound packet for it
        self.deaf_until = -math.inf
        self._aim = 0.0

    @property
    def id(self) -> int:
        return self.memory[self.id_register]

    @property
    def mode(self) -> str:
        code = self.memory[self.table.mode]
        return next((mode for mode, (known, _) in self.table.modes.items() if known == code), "")

    def status(self, error: int = 0) -> int:
        raise NotImplementedError

    def measure(self) -> None:
        """Fill the registers that report."""
        raise NotImplementedError

    def store(self, address: int, data: bytes) -> None:
        """Carry out a write, or raise `Refused`."""
        raise NotImplementedError

    def drive(self, seconds: float) -> Drive | None:
        """What its loops ask of the motor, this long after the last call."""
        raise NotImplementedError

    def overload(self) -> None:
        raise NotImplementedError

    def answers(self, instruction: int) -> bool:
        raise NotImplementedError

    def pause(self) -> float:
        return 0.0

    def obey(self, instruction: int, params: bytes) -> bytes:
        """Carry out an instruction, and return the reply's data."""
        span_format = self.table.codec.span_format
        if instruction == table.READ and len(params) == span_format.size:
            address, size = span_format.unpack(params)
            if address + size > self.size:
                raise Refused(ACCESS)
            self.measure()
            return bytes(self.memory.data[address : address + size])
        if instruction == table.WRITE and len(params) > (width := span_format.size // 2):
            address = int.from_bytes(params[:width], "little")
            if address + len(params) - width > self.size:
                raise Refused(ACCESS)
            self.store(address, params[width:])
        elif instruction != table.PING:
            raise Refused(LENGTH if instruction in (table.READ, table.WRITE) else INSTRUCTION)
        return b""

    def advance(self, now: float) -> None:
        seconds = now - self.now if self.motor.drive else 0.0
        self.now = now
        if not self.motor.drive:
            self.reset_aim()
        self.motor.drive = self.drive(seconds)

    def reset_aim(self) -> None:
        """Have the loops set out from wherever the shaft is."""
        self._aim = self.motor.sample[0]

    def count(self) -> int:
        return round(self.motor.sample[0] / STEP) - self.count_offset

    def fold(self) -> None:
        """Bring the reported position into one turn."""
        self.count_offset += self.count() // COUNTS * COUNTS

    def loop(self, mode: str, goal: float, speed: float, limit: float, seconds: float) -> Drive:
        """Drive towards a goal in SI units. `speed` bounds the approach to a position."""
        kp, kd, position = self.motor.kp, self.motor.kd, self.motor.sample[0]
        if mode == TORQUE:
            return Drive(torque=goal, limit=limit)
        if mode == POSITION:
            reach = speed * seconds if speed < math.inf else speed
            self._aim += clip(goal + self.count_offset * STEP - self._aim, -reach, reach)
            return Drive(self._aim, 0.0, kp, kd, limit=limit)
        assert mode == VELOCITY
        kp = loops.integral_gain(kp, kd) * bool(self.memory[self.table.integral])
        self._aim = loops.integrated(self._aim + goal * seconds, position, kp, limit)
        return Drive(self._aim, goal, kp, kd, limit=limit)


def touches(address: int, data: bytes, *registers: Register) -> bool:
    return any(address < each.address + each.size and each.address < address + len(data) for each in registers)


class RegisterFirmware(Firmware):
    """Servos of one family on a serial line. `longest` is the longest packet body that they take."""

    servo: ClassVar[type[Servo]]
    longest: ClassVar[int]

    def __init__(self, driver: RegisterDrives, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.servos = [self.servo(driver, i, motor) for i, motor in enumerate(motors)]
        self.codec = driver.table.codec
        self._unread = b""
        self._received_at = -math.inf

    def receive(self, frame: bytes, now: float) -> Iterable[Reply]:
        if now - self.driver.port.byte_seconds(len(frame)) - self._received_at > GAP:
            self._unread = b""
        packets, damaged, self._unread = self.codec.split(self._unread + frame, self.longest)
        self._received_at = now
        self.cycle(now)
        replies = [reply for number in damaged for reply in self.answer_damaged(number)]
        for number, body in packets:
            if not (self.codec.reply_mark and body.startswith(self.codec.reply_mark)):
                replies += self.handle(number, body[0], body[1:])
                self.cycle(now)
        return replies

    def cycle(self, now: float) -> Iterable[Reply]:
        for servo in self.servos:
            servo.advance(now)
        return ()

    def overload(self, device: int) -> None:
        self.servos[device].overload()

    def answer_damaged(self, number: int) -> Iterable[Reply]:
        """Answer a packet whose checksum is wrong."""
        return ()

    def listening(self, number: int) -> list[Servo]:
        return [
            servo for servo in self.servos if number in (servo.id, table.BROADCAST) and servo.now >= servo.deaf_until
        ]

    def in_turn(self, numbers: bytes) -> Iterator[Servo]:
        """The servos that answer a sync read. Each waits for the one before, so none follows a missing one."""
        for number in numbers:
            if number == table.BROADCAST or not (servos := self.listening(number)):
                return
            yield from servos

    def handle(self, number: int, instruction: int, params: bytes) -> list[Reply]:
        span_format = self.codec.span_format
        servos = self.listening(number)
        for servo in servos:
            servo.received_at = servo.now
        where = params[: span_format.size]
        rest = params[span_format.size :]
        if number == table.BROADCAST and instruction == table.SYNC_READ and rest:
            return [reply for servo in self.in_turn(rest) for reply in self._ask(servo, table.READ, where)]
        if number == table.BROADCAST and instruction == table.SYNC_WRITE and rest:
            size = 1 + span_format.unpack(where)[1]
            if len(rest) % size:
                return []
            for at in range(0, len(rest), size):
                for servo in self.listening(rest[at]):
                    self._ask(servo, table.WRITE, where[: span_format.size // 2] + rest[at + 1 : at + size])
            return []
        replies = [reply for servo in servos for reply in self._ask(servo, instruction, params)]
        return replies if number != table.BROADCAST or instruction == table.PING else []

    def _ask(self, servo: Servo, instruction: int, params: bytes) -> list[Reply]:
        number = servo.id
        error = 0
        data = b""
        try:
            data = servo.obey(instruction, params)
        except Refused as refusal:
            error = refusal.args[0]
        frame = self.codec.reply(number, servo.status(error), data)
        return [Reply(servo.index, frame, servo.pause())] if servo.answers(instruction) else []
