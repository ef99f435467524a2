"""Dynamixel X servos in software."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable

from ..driver import POSITION, TORQUE, VELOCITY
from ..protocols.registers import COUNTS, STEP, DynamixelDrives, Register, RegisterFile, table
from ..protocols.registers import dynamixel_codec as x
from .firmware import Drive, Motor, Reply
from .registers import ACCESS, CHECKSUM, LENGTH, LIMIT, RANGE, Refused, RegisterFirmware, Servo, touches

FIRMWARE = Register("firmware", 6)
ID = Register("id", 7)
RETURN_LEVEL = Register("status return level", 68)
EFFORT = Register("present current", 126, 2, signed=True)
SPEED = Register("present velocity", 128, 4, signed=True)
FACTORY_GAINS = {x.TABLE.integral: 1920, x.POSITION_GAIN: 800}
GOALS = (x.GOAL_PWM, x.GOAL_CURRENT, x.GOAL_VELOCITY, x.GOAL_POSITION)
WIDE = (*GOALS, x.PROFILE_ACCELERATION, x.PROFILE_VELOCITY, x.HOMING_OFFSET, x.TABLE.least, x.TABLE.greatest)
READ_ONLY = {*range(7), 69, 70, *range(120, 147)}
FURTHEST = 256 * COUNTS - 1  # goal of the modes with many turns
RAM = 64
FAST_SYNC_READ = 0x8A
OVERLOAD = 1 << 5
RESTARTING = 0.3  # seconds


class DynamixelServo(Servo):
    """A Dynamixel with the factory's settings but for its id and baud. It plays every mode but PWM."""

    id_register = ID
    size = 256

    def __init__(self, driver: DynamixelDrives, index: int, motor: Motor) -> None:
        super().__init__(driver, index, motor)
        model = self.model
        memory = self.memory
        self.unit = driver.effort_units[index]
        if math.isnan(self.unit):
            self.unit = self.stall / x.counts_at_stall(model, 1.0)
        memory[FIRMWARE] = 46
        memory[x.RETURN_DELAY] = 250
        memory[x.TABLE.mode] = 3
        memory[x.PWM_LIMIT] = x.FULL_PWM
        memory[x.CURRENT_LIMIT] = round(model.amps / model.amps_unit) if model.amps else 0
        memory[x.VELOCITY_LIMIT] = round(model.free_speed / x.SPEED_UNIT)
        self.lost = self._homing()  # the rig's angles are those with the offset applied
        self.restart()

    @property
    def mode(self) -> str:
        return POSITION if self.memory[x.TABLE.mode] in (x.MANY_TURNS, x.BY_CURRENT) else super().mode

    def restart(self) -> None:
        self.memory.data[RAM:120] = bytes(120 - RAM)
        self.memory[RETURN_LEVEL] = 2
        self.received_at = self.now
        self._stopped_at = None
        self.fold()
        self._enter_mode()

    def status(self, error: int = 0) -> int:
        return error | x.ALERT * bool(self.memory[x.TABLE.errors])

    def measure(self) -> None:
        _, speed, effort = self.motor.sample
        if self.model.senses_supply:  # which carries the winding's current for the PWM's duty only
            effort *= abs(effort / self.stall + speed / self.model.free_speed)
        self.memory[EFFORT] = round(effort / self.unit)
        self.memory[SPEED] = round(speed / x.SPEED_UNIT)
        self.memory[x.TABLE.position] = self.count() + self._homing()

    def answers(self, instruction: int) -> bool:
        return self.memory[RETURN_LEVEL] >= {table.PING: 0, table.READ: 1}.get(instruction, 2)

    def pause(self) -> float:
        return self.memory[x.RETURN_DELAY] * x.DELAY_UNIT

    def obey(self, instruction: int, params: bytes) -> bytes:
        if instruction == table.PING:
            return struct.pack("<HB", self.memory[x.TABLE.model], self.memory[FIRMWARE])
        if instruction != x.REBOOT:
            return super().obey(instruction, params)
        self.restart()
        self.deaf_until = self.now + RESTARTING
        return b""

    def store(self, address: int, data: bytes) -> None:
        old = self.memory
        new = RegisterFile(bytes(self.memory.data))
        new.data[address : address + len(data)] = data
        self._check(address, data, new)
        self.memory = new
        if touches(address, data, x.TABLE.mode):
            self._enter_mode()
        if touches(address, data, *GOALS[1:]):
            self._stopped_at = None
            new[x.TABLE.torque] |= bool(new[x.DRIVE_MODE] & x.GOAL_ENABLES)
        if new[x.TABLE.errors]:
            new[x.TABLE.torque] = 0
        if new[x.TABLE.torque] and not old[x.TABLE.torque] and new[x.TABLE.mode] == x.ONE_TURN:
            self.fold()

    def drive(self, seconds: float) -> Drive | None:
        memory = self.memory
        if not memory[x.TABLE.torque]:
            return None
        if 0 < memory[x.WATCHDOG] * x.WATCHDOG_UNIT < self.now - self.received_at:
            memory[x.WATCHDOG] = x.LATCHED
            self._stopped_at = self.count() * STEP
        mode = self.mode
        limit = self.stall * abs(memory[x.GOAL_PWM]) / x.FULL_PWM
        goal = memory[x.TABLE.modes[mode][1]]
        if memory[x.TABLE.mode] == x.BY_CURRENT:
            limit = min(limit, abs(self._torque(memory[x.GOAL_CURRENT])))
        if self._stopped_at is not None:
            return self.loop(mode, self._stopped_at if mode == POSITION else 0.0, math.inf, limit, seconds)
        if mode == TORQUE and goal * (speed := self.motor.sample[1]) > 0:  # the back EMF takes its share of the PWM
            limit = max(limit - self.stall * abs(speed) / self.model.free_speed, 0.0)
        if mode == POSITION:
            goal = (goal - self._homing()) * STEP
        else:
            goal = goal * x.SPEED_UNIT if mode == VELOCITY else self._torque(goal)
        timed = memory[x.DRIVE_MODE] & x.TIMED_PROFILE  # the profile is then no bound on speed
        profile = 0 if timed else memory[x.PROFILE_VELOCITY]
        return self.loop(mode, goal, profile * x.SPEED_UNIT or math.inf, limit, seconds)

    def overload(self) -> None:
        self.memory[x.TABLE.errors] |= OVERLOAD
        self.memory[x.TABLE.torque] = 0
        self.motor.drive = None

    def _torque(self, current: int) -> float:
        if not self.model.senses_supply:
            return current * self.unit
        speed = self.motor.sample[1] / self.model.free_speed
        return self.stall * x.winding_current(current * self.unit / self.stall, speed)

    def _homing(self) -> int:
        return x.homing_offset(self.memory, self.memory[x.TABLE.mode])

    def _enter_mode(self) -> None:
        memory = self.memory
        if memory[x.TABLE.mode] == x.ONE_TURN:
            self.fold()
        memory[x.GOAL_PWM] = memory[x.PWM_LIMIT]
        memory[x.GOAL_CURRENT] = memory[x.CURRENT_LIMIT]
        memory[x.PROFILE_ACCELERATION] = memory[x.PROFILE_VELOCITY] = 0
        memory[x.GOAL_POSITION] = self.count() + self._homing()
        for gain in x.GAINS:
            memory[gain] = FACTORY_GAINS.get(gain, 0)

    def _check(self, address: int, data: bytes, new: RegisterFile) -> None:
        end = address + len(data)
        old = self.memory
        if READ_ONLY.intersection(range(address, end)) or (address < RAM and old[x.TABLE.torque]):
            raise Refused(ACCESS)
        if any(each.address < edge < each.address + each.size for each in WIDE for edge in (address, end)):
            raise Refused(LENGTH)
        modes = [code for mode, (code, _) in x.TABLE.modes.items() if mode != TORQUE or self.model.amps]
        modes += [x.MANY_TURNS, x.BY_CURRENT] if self.model.amps else [x.MANY_TURNS]
        if new[x.TABLE.mode] not in modes or new[x.TABLE.torque] > 1 or new[ID] not in x.TABLE.ids:
            raise Refused(RANGE)
        if touches(address, data, x.WATCHDOG) and new[x.WATCHDOG] < 0:
            raise Refused(RANGE)
        if old[x.WATCHDOG] == x.LATCHED and new[x.WATCHDOG] and touches(address, data, x.WATCHDOG, *GOALS):
            raise Refused(RANGE)
        limits = [(-old[limit], old[limit]) for limit in (x.PWM_LIMIT, x.CURRENT_LIMIT, x.VELOCITY_LIMIT)]
        many_turns = old[x.TABLE.mode] in (x.MANY_TURNS, x.BY_CURRENT)
        limits.append((-FURTHEST, FURTHEST) if many_turns else (old[x.TABLE.least], old[x.TABLE.greatest]))
        for goal, (low, high) in zip(GOALS, limits, strict=True):
            if touches(address, data, goal) and not low <= new[goal] <= high:
                raise Refused(LIMIT)


class DynamixelFirmware(RegisterFirmware):
    servo = DynamixelServo
    longest = 2048

    def answer_damaged(self, number: int) -> Iterable[Reply]:
        if number != table.BROADCAST:
            for servo in self.listening(number):
                yield Reply(servo.index, self.codec.reply(number, servo.status(CHECKSUM)), servo.pause())

    def handle(self, number: int, instruction: int, params: bytes) -> list[Reply]:
        replies = super().handle(number, instruction, params)
        if (number, instruction) != (table.BROADCAST, FAST_SYNC_READ) or len(params) <= 4:
            return replies
        # One packet, never stuffed, to which each servo adds its part and the checksum so far.
        address, size = self.codec.span_format.unpack(params[:4])
        numbers = params[4:]
        frame = x.HEADER + struct.pack("<BHB", table.BROADCAST, (1 + len(numbers) * (size + 4)) & 0xFFFF, 0x55)
        sent = 0
        for servo in self.in_turn(numbers):
            servo.measure()
            frame += bytes([servo.status(), servo.id]) + servo.memory.data[address : address + size]
            frame += x.crc(frame)
            replies.append(Reply(servo.index, frame[sent:]))
            sent = len(frame)
        return replies
