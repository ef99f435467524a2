"""Feetech STS servos in software. Where the maker leaves a doubt, they do the more dangerous thing."""

from __future__ import annotations

import math

from ..driver import POSITION
from ..joints import clip
from ..protocols.registers import COUNTS, STEP, Register, RegisterDrives, table
from ..protocols.registers import feetech_codec as sts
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
    sts.FIRMWARE[0]: 3,
    sts.FIRMWARE[1]: 10,
    REPLY_LEVEL: 1,
    sts.MAX_TORQUE: sts.FULL_LOAD,
    sts.PHASE: sts.FINE_SPEED | sts.ZERO_IS_FULL_SPEED,
    sts.PROTECTIONS: 0x2C,
    sts.RESOLUTION: 1,
    FALLBACK: 20,
    sts.OVERLOAD_TIME: 200,
    sts.OVERLOAD_LEVEL: 80,
    sts.TABLE.integral: 200,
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
        for register in (sts.TABLE.torque, sts.ACCELERATION, sts.GOAL_POSITION, sts.GOAL_SPEED, sts.TABLE.errors):
            memory[register] = 0
        memory[sts.TORQUE_LIMIT] = memory[sts.MAX_TORQUE]
        memory[sts.LOCK] = 1
        self._strained = 0.0
        self.fold()

    def status(self, error: int = 0) -> int:
        return self.memory[sts.TABLE.errors]

    def measure(self) -> None:
        memory = self.memory
        _, speed, effort = self.motor.sample
        position = self.count() if memory[sts.PHASE] & sts.MANY_TURNS else self.count() % COUNTS
        memory[sts.TABLE.position] = int(clip(position, -0x7FFF, 0x7FFF))
        memory[SPEED] = round(clip(speed / sts.speed_unit(memory), -sts.FASTEST, sts.FASTEST))
        memory[LOAD] = round(-sts.FULL_LOAD * clip(effort / self.stall, -1, 1))

    def answers(self, instruction: int) -> bool:
        return instruction in (table.PING, table.READ) or bool(self.memory[REPLY_LEVEL])

    def store(self, address: int, data: bytes) -> None:
        memory, torque = self.memory, self.memory[sts.TABLE.torque]
        for at, byte in enumerate(data, address):
            if at in WRITABLE:
                memory.data[at] = byte
        if not touches(address, data, sts.TABLE.torque):
            memory[sts.TABLE.torque] = table.ON if touches(address, data, sts.GOAL_POSITION, sts.GOAL_SPEED) else torque
        elif memory[sts.TABLE.torque] == CENTRE:
            self.lost += self.count() - COUNTS // 2
            memory[sts.TABLE.torque] = torque
        elif memory[sts.TABLE.torque] == table.OFF:
            memory[sts.TABLE.errors] = 0
        if not torque and not memory[sts.PHASE] & sts.MANY_TURNS:
            self.fold()

    def drive(self, seconds: float) -> Drive | None:
        memory, mode = self.memory, self.mode
        if not memory[sts.TABLE.torque] or not mode:
            return None
        strained = abs(self.motor.sample[2]) > self.stall * memory[sts.OVERLOAD_LEVEL] / 100
        self._strained = self._strained + seconds if strained else 0.0
        if memory[sts.PROTECTIONS] & sts.OVERLOAD and self._strained > memory[sts.OVERLOAD_TIME] / 100:
            self.overload()
        share = memory[FALLBACK] / 100 if memory[sts.TABLE.errors] & sts.OVERLOAD else 1.0
        limit = self.stall * min(share, memory[sts.TORQUE_LIMIT] / sts.FULL_LOAD)
        if memory[sts.TABLE.torque] == table.DAMPING:  # the windings are shorted
            self.reset_aim()
            return Drive(kd=min(self.stall / FREE_SPEED, self.motor.kd or math.inf), limit=limit, shorted=True)
        speed = memory[sts.GOAL_SPEED] * sts.speed_unit(memory)
        if memory[sts.PHASE] & sts.ZERO_IS_FULL_SPEED and abs(speed) < sts.COARSE_SPEED:  # it resolves no less
            speed = FREE_SPEED
        speed = clip(speed, -FREE_SPEED, FREE_SPEED)
        if mode != POSITION:
            return self.loop(mode, speed, math.inf, limit, seconds)
        goal, low, high = memory[sts.GOAL_POSITION], memory[sts.TABLE.least], memory[sts.TABLE.greatest]
        return self.loop(mode, (clip(goal, low, high) if high else goal) * STEP, abs(speed), limit, seconds)

    def overload(self) -> None:
        self.memory[sts.TABLE.errors] |= sts.OVERLOAD


class FeetechFirmware(RegisterFirmware):
    servo = FeetechServo
    longest = 254
