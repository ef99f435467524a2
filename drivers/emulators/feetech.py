"""Feetech STS servos in software. Where the maker leaves a doubt, they do the more dangerous thing."""

from __future__ import annotations

import math

from ..driver import POSITION
from ..joints import clip
from ..protocols.registers import COUNTS, STEP, Register, RegisterDrives, table
from ..protocols.registers import feetech_codec as codec
from .firmware import Drive, Motor
from .registers import RegisterFirmware, Servo, touches

ID = Register("id", 5)
REPLY_LEVEL = Register("reply level", 8)
FALLBACK = Register("holding torque", 34)
SPEED = Register("present speed", 58, 2, sign_bit=15)
LOAD = Register("present load", 60, 2, sign_bit=10)
WRITABLE = range(5, 56)
CENTRE = 128
FREE_SPEED = 3400 * STEP
FACTORY = {
    codec.FIRMWARE[0]: 3,
    codec.FIRMWARE[1]: 10,
    REPLY_LEVEL: 1,
    codec.MAX_TORQUE: codec.FULL_LOAD,
    codec.PHASE: codec.FINE_SPEED | codec.ZERO_IS_FULL_SPEED,
    codec.PROTECTIONS: 0x2C,
    codec.RESOLUTION: 1,
    FALLBACK: 20,
    codec.OVERLOAD_TIME: 200,
    codec.OVERLOAD_LEVEL: 80,
    codec.TABLE.integral: 200,
}


class FeetechServo(Servo):
    """A Feetech servo. Its goal starts at 0, a goal turns its torque on, and an overload lasts until that is off."""

    id_register = ID
    size = 128

    def __init__(self, driver: RegisterDrives, index: int, motor: Motor) -> None:
        super().__init__(driver, index, motor)
        for register, value in FACTORY.items():
            self.memory[register] = value
        self.restart()

    def restart(self) -> None:
        """Power it up, with what its EEPROM holds."""
        memory = self.memory
        for register in (
            codec.TABLE.torque,
            codec.ACCELERATION,
            codec.GOAL_POSITION,
            codec.GOAL_SPEED,
            codec.TABLE.errors,
        ):
            memory[register] = 0
        memory[codec.TORQUE_LIMIT] = memory[codec.MAX_TORQUE]
        memory[codec.LOCK] = 1
        self._strained = 0.0
        self.fold()

    def status(self, error: int = 0) -> int:
        return self.memory[codec.TABLE.errors]

    def measure(self) -> None:
        memory = self.memory
        _, speed, effort = self.motor.sample
        position = self.count() if memory[codec.PHASE] & codec.MANY_TURNS else self.count() % COUNTS
        memory[codec.TABLE.position] = int(clip(position, -0x7FFF, 0x7FFF))
        memory[SPEED] = round(clip(speed / codec.speed_unit(memory), -codec.FASTEST, codec.FASTEST))
        memory[LOAD] = round(-codec.FULL_LOAD * clip(effort / self.stall, -1, 1))

    def answers(self, instruction: int) -> bool:
        return instruction in (table.PING, table.READ) or bool(self.memory[REPLY_LEVEL])

    def store(self, address: int, data: bytes) -> None:
        memory, torque = self.memory, self.memory[codec.TABLE.torque]
        for at, byte in enumerate(data, address):
            if at in WRITABLE:
                memory.data[at] = byte
        if not touches(address, data, codec.TABLE.torque):
            memory[codec.TABLE.torque] = (
                table.ON if touches(address, data, codec.GOAL_POSITION, codec.GOAL_SPEED) else torque
            )
        elif memory[codec.TABLE.torque] == CENTRE:
            self.count_offset += self.count() - COUNTS // 2
            memory[codec.TABLE.torque] = torque
        elif memory[codec.TABLE.torque] == table.OFF:
            memory[codec.TABLE.errors] = 0
        if not torque and not memory[codec.PHASE] & codec.MANY_TURNS:
            self.fold()

    def drive(self, seconds: float) -> Drive | None:
        memory, mode = self.memory, self.mode
        if not memory[codec.TABLE.torque] or not mode:
            return None
        strained = abs(self.motor.sample[2]) > self.stall * memory[codec.OVERLOAD_LEVEL] / 100
        self._strained = self._strained + seconds if strained else 0.0
        if memory[codec.PROTECTIONS] & codec.OVERLOAD and self._strained > memory[codec.OVERLOAD_TIME] / 100:
            self.overload()
        share = memory[FALLBACK] / 100 if memory[codec.TABLE.errors] & codec.OVERLOAD else 1.0
        limit = self.stall * min(share, memory[codec.TORQUE_LIMIT] / codec.FULL_LOAD)
        if memory[codec.TABLE.torque] == table.DAMPING:  # the windings are shorted
            self.reset_aim()
            return Drive(kd=min(self.stall / FREE_SPEED, self.motor.kd or math.inf), limit=limit, shorted=True)
        speed = memory[codec.GOAL_SPEED] * codec.speed_unit(memory)
        if memory[codec.PHASE] & codec.ZERO_IS_FULL_SPEED and abs(speed) < codec.COARSE_SPEED:  # it resolves no less
            speed = FREE_SPEED
        speed = clip(speed, -FREE_SPEED, FREE_SPEED)
        if mode != POSITION:
            return self.loop(mode, speed, math.inf, limit, seconds)
        goal, low, high = memory[codec.GOAL_POSITION], memory[codec.TABLE.least], memory[codec.TABLE.greatest]
        return self.loop(mode, (clip(goal, low, high) if high else goal) * STEP, abs(speed), limit, seconds)

    def overload(self) -> None:
        self.memory[codec.TABLE.errors] |= codec.OVERLOAD


class FeetechFirmware(RegisterFirmware):
    """Feetech servos on a line."""

    servo = FeetechServo
    longest = 254
