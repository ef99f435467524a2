"""Dynamixel X servos in software."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable

from ..driver import POSITION, TORQUE, VELOCITY
from ..protocols.registers import COUNTS, STEP, DynamixelDrives, Register, RegisterFile, table
from ..protocols.registers import dynamixel_codec as codec
from .firmware import Drive, Motor, Reply
from .registers import ACCESS, CHECKSUM, LENGTH, LIMIT, RANGE, Refused, RegisterFirmware, Servo, touches

FIRMWARE = Register("firmware", 6)
ID = Register("id", 7)
RETURN_LEVEL = Register("status return level", 68)
EFFORT = Register("present current", 126, 2, signed=True)
SPEED = Register("present velocity", 128, 4, signed=True)
FACTORY_GAINS = {codec.TABLE.integral: 1920, codec.POSITION_GAIN: 800}
GOALS = (codec.GOAL_PWM, codec.GOAL_CURRENT, codec.GOAL_VELOCITY, codec.GOAL_POSITION)
WIDE = (
    *GOALS,
    codec.PROFILE_ACCELERATION,
    codec.PROFILE_VELOCITY,
    codec.HOMING_OFFSET,
    codec.TABLE.least,
    codec.TABLE.greatest,
)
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
            self.unit = self.stall / codec.counts_at_stall(model, 1.0)
        memory[FIRMWARE] = 46
        memory[codec.RETURN_DELAY] = 250
        memory[codec.TABLE.mode] = 3
        memory[codec.PWM_LIMIT] = codec.FULL_PWM
        memory[codec.CURRENT_LIMIT] = round(model.amps / model.amps_unit) if model.amps else 0
        memory[codec.VELOCITY_LIMIT] = round(model.free_speed / codec.SPEED_UNIT)
        self.count_offset = self._homing()  # the rig's angles are those with the offset applied
        self.restart()

    @property
    def mode(self) -> str:
        return POSITION if self.memory[codec.TABLE.mode] in (codec.MANY_TURNS, codec.BY_CURRENT) else super().mode

    def restart(self) -> None:
        self.memory.data[RAM:120] = bytes(120 - RAM)
        self.memory[RETURN_LEVEL] = 2
        self.received_at = self.now
        self._stopped_at = None
        self.fold()
        self._enter_mode()

    def status(self, error: int = 0) -> int:
        return error | codec.ALERT * bool(self.memory[codec.TABLE.errors])

    def measure(self) -> None:
        _, speed, effort = self.motor.sample
        if self.model.senses_supply:  # which carries the winding's current for the PWM's duty only
            effort *= abs(effort / self.stall + speed / self.model.free_speed)
        self.memory[EFFORT] = round(effort / self.unit)
        self.memory[SPEED] = round(speed / codec.SPEED_UNIT)
        self.memory[codec.TABLE.position] = self.count() + self._homing()

    def answers(self, instruction: int) -> bool:
        return self.memory[RETURN_LEVEL] >= {table.PING: 0, table.READ: 1}.get(instruction, 2)

    def pause(self) -> float:
        return self.memory[codec.RETURN_DELAY] * codec.DELAY_UNIT

    def obey(self, instruction: int, params: bytes) -> bytes:
        if instruction == table.PING:
            return struct.pack("<HB", self.memory[codec.TABLE.model], self.memory[FIRMWARE])
        if instruction != codec.REBOOT:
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
        if touches(address, data, codec.TABLE.mode):
            self._enter_mode()
        if touches(address, data, *GOALS[1:]):
            self._stopped_at = None
            new[codec.TABLE.torque] |= bool(new[codec.DRIVE_MODE] & codec.GOAL_ENABLES)
        if new[codec.TABLE.errors]:
            new[codec.TABLE.torque] = 0
        if new[codec.TABLE.torque] and not old[codec.TABLE.torque] and new[codec.TABLE.mode] == codec.ONE_TURN:
            self.fold()

    def drive(self, seconds: float) -> Drive | None:
        memory = self.memory
        if not memory[codec.TABLE.torque]:
            return None
        if 0 < memory[codec.WATCHDOG] * codec.WATCHDOG_UNIT < self.now - self.received_at:
            memory[codec.WATCHDOG] = codec.LATCHED
            self._stopped_at = self.count() * STEP
        mode = self.mode
        limit = self.stall * abs(memory[codec.GOAL_PWM]) / codec.FULL_PWM
        goal = memory[codec.TABLE.modes[mode][1]]
        if memory[codec.TABLE.mode] == codec.BY_CURRENT:
            limit = min(limit, abs(self._torque(memory[codec.GOAL_CURRENT])))
        if self._stopped_at is not None:
            return self.loop(mode, self._stopped_at if mode == POSITION else 0.0, math.inf, limit, seconds)
        if mode == TORQUE and goal * (speed := self.motor.sample[1]) > 0:  # the back EMF takes its share of the PWM
            limit = max(limit - self.stall * abs(speed) / self.model.free_speed, 0.0)
        if mode == POSITION:
            goal = (goal - self._homing()) * STEP
        else:
            goal = goal * codec.SPEED_UNIT if mode == VELOCITY else self._torque(goal)
        timed = memory[codec.DRIVE_MODE] & codec.TIMED_PROFILE  # the profile is then no bound on speed
        profile = 0 if timed else memory[codec.PROFILE_VELOCITY]
        return self.loop(mode, goal, profile * codec.SPEED_UNIT or math.inf, limit, seconds)

    def overload(self) -> None:
        self.memory[codec.TABLE.errors] |= OVERLOAD
        self.memory[codec.TABLE.torque] = 0
        self.motor.drive = None

    def _torque(self, current: int) -> float:
        if not self.model.senses_supply:
            return current * self.unit
        speed = self.motor.sample[1] / self.model.free_speed
        return self.stall * codec.winding_current(current * self.unit / self.stall, speed)

    def _homing(self) -> int:
        return codec.homing_offset(self.memory, self.memory[codec.TABLE.mode])

    def _enter_mode(self) -> None:
        memory = self.memory
        if memory[codec.TABLE.mode] == codec.ONE_TURN:
            self.fold()
        memory[codec.GOAL_PWM] = memory[codec.PWM_LIMIT]
        memory[codec.GOAL_CURRENT] = memory[codec.CURRENT_LIMIT]
        memory[codec.PROFILE_ACCELERATION] = memory[codec.PROFILE_VELOCITY] = 0
        memory[codec.GOAL_POSITION] = self.count() + self._homing()
        for gain in codec.GAINS:
            memory[gain] = FACTORY_GAINS.get(gain, 0)

    def _check(self, address: int, data: bytes, new: RegisterFile) -> None:
        end = address + len(data)
        old = self.memory
        if READ_ONLY.intersection(range(address, end)) or (address < RAM and old[codec.TABLE.torque]):
            raise Refused(ACCESS)
        if any(each.address < edge < each.address + each.size for each in WIDE for edge in (address, end)):
            raise Refused(LENGTH)
        modes = [code for mode, (code, _) in codec.TABLE.modes.items() if mode != TORQUE or self.model.amps]
        modes += [codec.MANY_TURNS, codec.BY_CURRENT] if self.model.amps else [codec.MANY_TURNS]
        if new[codec.TABLE.mode] not in modes or new[codec.TABLE.torque] > 1 or new[ID] not in codec.TABLE.ids:
            raise Refused(RANGE)
        if touches(address, data, codec.WATCHDOG) and new[codec.WATCHDOG] < 0:
            raise Refused(RANGE)
        if (
            old[codec.WATCHDOG] == codec.LATCHED
            and new[codec.WATCHDOG]
            and touches(address, data, codec.WATCHDOG, *GOALS)
        ):
            raise Refused(RANGE)
        limits = [(-old[limit], old[limit]) for limit in (codec.PWM_LIMIT, codec.CURRENT_LIMIT, codec.VELOCITY_LIMIT)]
        many_turns = old[codec.TABLE.mode] in (codec.MANY_TURNS, codec.BY_CURRENT)
        limits.append((-FURTHEST, FURTHEST) if many_turns else (old[codec.TABLE.least], old[codec.TABLE.greatest]))
        for goal, (low, high) in zip(GOALS, limits, strict=True):
            if touches(address, data, goal) and not low <= new[goal] <= high:
                raise Refused(LIMIT)


class DynamixelFirmware(RegisterFirmware):
    """Dynamixel servos on a line. They also answer a damaged packet and a fast sync read."""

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
        frame = codec.HEADER + struct.pack("<BHB", table.BROADCAST, (1 + len(numbers) * (size + 4)) & 0xFFFF, 0x55)
        sent = 0
        for servo in self.in_turn(numbers):
            servo.measure()
            frame += bytes([servo.status(), servo.id]) + servo.memory.data[address : address + size]
            frame += codec.crc(frame)
            replies.append(Reply(servo.index, frame[sent:]))
            sent = len(frame)
        return replies
