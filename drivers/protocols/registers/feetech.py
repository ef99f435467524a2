"""Feetech STS servos, as in the SO-100 and SO-101 arms."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ....runtime import Invalid, Param, Text
from ...blocks import Servos
from ...driver import BRAKE, DAMP, HOLD, POSITION, RELEASE, VELOCITY, Axis, Drives, Refusal, Setpoint, Stop
from .driver import OFF, Goal, Rating, RegisterDrives
from .table import COUNTS, STEP, Codec, ControlTable, Packet, Register, RegisterFile, ServoModel

if TYPE_CHECKING:
    from ...emulators import Firmware

HEADER = b"\xff\xff"
# A packet's length is one byte, and each servo's goal takes nine.
MOST_SERVOS = 27


def packet(number: int, body: bytes) -> bytes:
    length = len(body) + 1
    return b"\xff\xff%c%c%b%c" % (number, length, body, ~(number + length + sum(body)) & 0xFF)


def split(stream: bytes, longest: int) -> tuple[list[Packet], list[int], bytes]:
    """Data may hold a header too, so the id, the length and the sum are judged together."""
    packets = []
    damaged = []
    at = 0
    size = len(stream)
    while (start := stream.find(HEADER, at)) >= 0:
        if start + 4 > size:
            return packets, damaged, stream[start:]
        number = stream[start + 2]
        length = stream[start + 3]
        at = start + 1
        if number != 0xFF and 1 < length <= longest + 1:
            if (last := start + 3 + length) >= size:
                return packets, damaged, stream[start:]
            body = stream[start + 4 : last]
            if sum(body, number + length + stream[last]) & 0xFF == 0xFF:
                packets.append((number, body))
                at = last + 1
            else:
                damaged.append(number)
    return packets, damaged, stream[max(at, size - 1) :]


FIRMWARE = Register("firmware major version", 0), Register("firmware minor version", 1)
BYTE_ORDER = Register("byte order", 2)
MAX_TORQUE = Register("maximum torque", 16, 2)
PHASE = Register("phase", 18)
PROTECTIONS = Register("unload condition", 19)
RESOLUTION = Register("angle resolution", 30)
OVERLOAD_TIME = Register("protection time", 35)
OVERLOAD_LEVEL = Register("overload torque", 36)
ACCELERATION = Register("acceleration", 41)
GOAL_POSITION = Register("goal position", 42, 2, sign_bit=15)
GOAL_SPEED = Register("goal speed", 46, 2, sign_bit=15)
TORQUE_LIMIT = Register("torque limit", 48, 2)
LOCK = Register("lock", 55)

FINE_SPEED, ZERO_IS_FULL_SPEED, MANY_TURNS = 1 << 2, 1 << 3, 1 << 4  # bits of the phase
OVERLOAD = 1 << 5  # bit of the status and the protections
FULL_LOAD, PERCENT, FASTEST = 1000, 10, 0x7FFF
COARSE_SPEED = 50 * STEP
OVERLOAD_TIME_UNIT = 0.01
GARBLING_FIRMWARE = 3, 9
KG_CM = 0.0980665

TABLE = ControlTable(
    Codec(packet, split, struct.Struct("BB"), b""),
    ids=range(254),
    sample=range(56, 62),
    state=range(33, 62),
    whole=range(71),
    model=Register("model", 3, 2),
    mode=Register("operating mode", 33),
    torque=Register("torque switch", 40),
    position=Register("present position", 56, 2, sign_bit=15),
    least=Register("min position", 9, 2),
    greatest=Register("max position", 11, 2),
    integral=Register("velocity I gain", 39),
    voltage=Register("voltage", 62),
    errors=Register("status", 65),
    modes={POSITION: (0, GOAL_POSITION), VELOCITY: (1, GOAL_SPEED)},
    causes={0: "a wrong supply voltage", 1: "an encoder fault", 2: "overheating", 3: "overcurrent", 5: "overload"},
    # The STS3215 for 12 V has the same number, and 5 % less torque for each volt.
    models={777: ServoModel("STS3215", 7.4, 19.5 * KG_CM), 2825: ServoModel("STS3250", 12, 50 * KG_CM)},
)
_unpack_sample = struct.Struct("<BHHH").unpack


def speed_unit(memory: RegisterFile) -> float:
    return STEP if memory[PHASE] & FINE_SPEED else COARSE_SPEED


def lasting_load(memory: RegisterFile) -> int:
    """The greatest load that never trips the overload protection."""
    return max(memory[OVERLOAD_LEVEL] - 1, 0) * PERCENT if memory[PROTECTIONS] & OVERLOAD else FULL_LOAD


def first_speed(memory: RegisterFile) -> int:
    """The goal speed to leave in a servo: 0, unless that would keep it from moving in position mode."""
    stuck = memory[TABLE.mode] == TABLE.modes[POSITION][0] and not memory[PHASE] & ZERO_IS_FULL_SPEED
    return memory[GOAL_SPEED] if stuck else 0


class FeetechDrives(RegisterDrives):
    left_behind = (
        "keeps this run's limits on speed and torque. Before another program drives it, run `blockrun release`"
    )
    table = TABLE
    speeds = (1_000_000, 500_000, 115_200, 250_000, 128_000, 76_800, 57_600, 38_400)
    stops = {mode: {HOLD: Stop(mode), DAMP: Stop(DAMP), RELEASE: Stop(RELEASE)} for mode in TABLE.modes}  # noqa: RUF012
    last_resort = Stop(BRAKE)

    def __init__(self, *common: Any) -> None:
        super().__init__(*common)
        self._lasting = [FULL_LOAD] * len(self.ids)
        self._strained_since: dict[int, float] = {}
        self._eased: set[int] = set()  # those whose torque limit is their lasting load

    def take_sample(self, i: int, body: bytes) -> None:
        (status, position, speed, load) = _unpack_sample(body)
        (per_speed, per_load, _) = self.ratings[i]
        self.samples[i] = (
            (position if position < 0x8000 else 0x8000 - position) * STEP,
            (speed if speed < 0x8000 else 0x8000 - speed) * per_speed,
            (-load if load < 0x400 else load - 0x400) * per_load,  # its sign bit means a push to higher counts
        )
        self.faults[i] = TABLE.in_words(status) if status else ""
        if self.driving and (load & 0x3FF > self._lasting[i] or i in self._strained_since):
            self._spare(i, load & 0x3FF)

    def inspect(self) -> None:
        super().inspect()
        self._lasting = [lasting_load(memory) for memory in self.found.values()]

    def rate(self, i: int, memory: RegisterFile) -> Rating:
        if memory[BYTE_ORDER]:
            raise Refusal(i, "is not of the STS series: it counts in the other byte order. Leave it out of the rig.")
        if memory[RESOLUTION] != 1:
            raise Refusal(i, f"has {memory[RESOLUTION]} as its {RESOLUTION}. Set it to 1 with the maker's tool.")
        stall = self.stall_torque(i, memory)
        return Rating(speed_unit(memory), stall / FULL_LOAD, stall)

    def goal(self, i: int, memory: RegisterFile) -> Goal:
        """The limits go with every goal, so that a servo that has restarted does not drive without them."""
        speed = self._speed_limit(i)
        torque = self._torque_limit(i)
        if self.mode == VELOCITY:
            return Goal(self.ratings[i].speed, -speed, speed, TORQUE_LIMIT.pack(torque))
        return Goal(STEP, *self.reach(memory), bytes(2) + GOAL_SPEED.pack(speed) + TORQUE_LIMIT.pack(torque))

    def goal_size(self) -> int:
        return TORQUE_LIMIT.address + TORQUE_LIMIT.size - self.goal_register.address

    def settings(self, memory: RegisterFile) -> dict[Register, int]:
        """Once it is locked, a servo forgets them at power-off, and other programs find it as they left it."""
        needed = super().settings(memory)
        if self.mode == VELOCITY:
            needed[PHASE] = memory[PHASE] & ~ZERO_IS_FULL_SPEED
        return needed if memory[TABLE.torque] else {LOCK: 1} | needed

    def preparation(self, i: int) -> dict[Register, int]:
        return {TORQUE_LIMIT: self._torque_limit(i)}

    def effort_bounds(self, i: int, memory: RegisterFile) -> dict[str, float]:
        return super().effort_bounds(i, memory) | {str(MAX_TORQUE): memory[MAX_TORQUE] * self.ratings[i].effort}

    def first_goals(self, setpoints: Sequence[Setpoint]) -> bytes:
        """The acceleration is not read back, as a servo may put its own greatest in place of the 0."""
        return super().first_goals(setpoints) + self.packets({i: {ACCELERATION: 0} for i in range(len(self.ids))})

    def reach(self, memory: RegisterFile) -> tuple[int, int]:
        low, high = super().reach(memory)
        return (low, high) if high else (0, COUNTS - 1)  # both are 0 where it is set to many turns

    def remarks(self, memory: RegisterFile) -> list[str]:
        remarks = super().remarks(memory)
        (major, minor) = (memory[part] for part in FIRMWARE)
        if memory[MAX_TORQUE] < FULL_LOAD:
            remarks.append(f"torque limited to {memory[MAX_TORQUE] / FULL_LOAD:.0%}")
        warning = ", which is reported to garble replies: update it with the maker's tool"
        return [*remarks, f"firmware {major}.{minor}" + warning * ((major, minor) == GARBLING_FIRMWARE)]

    def packets_for(self, setpoints: Sequence[Setpoint]) -> bytes:
        """A restart brings back the stored mode, in which a goal would mean something else."""
        goals = super().packets_for(setpoints)
        if not self.may_have_restarted():
            return goals
        driven = {i: memory for i, memory in self.found.items() if setpoints[i].kind != RELEASE}
        return self.packets({i: {LOCK: 1} | self.settings(memory) for i, memory in driven.items()}) + goals

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """Nobody watches the load after a stop, so it gets only the torque that can last."""
        lasting = [i for i, (kind, _) in enumerate(setpoints) if kind != RELEASE]
        for i in lasting:
            self._ease(i, True)
        damped = {i: {TORQUE_LIMIT: self._torque_limit(i)} for i in lasting if setpoints[i].kind != self.mode}
        self.bus.send(self.packets(damped) + self.packets_for(setpoints))

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        halted = super().halted(setpoints)
        released = [i for i, (kind, _) in enumerate(setpoints) if kind == RELEASE and halted[i]]
        for i in self._restore_limits(released):
            halted[i] = False
        return halted

    def shows(self, i: int, state: RegisterFile, setpoint: Setpoint) -> bool:
        """A fault weakens it with its torque still on, and a restart may bring back another mode."""
        sound = not self.faults[i] and state[TABLE.mode] == TABLE.modes[self.mode][0]
        return (sound or setpoint.kind != self.mode) and super().shows(i, state, setpoint)

    def clear_faults(self) -> None:
        self.write({i: {TABLE.torque: OFF} for i in self.faulted()}, TABLE.state)

    def firmware(self) -> type[Firmware]:
        from ...emulators import FeetechFirmware

        return FeetechFirmware

    def _speed_limit(self, i: int) -> int:
        """A servo resolves no less than COARSE_SPEED, and in position mode may take less for no limit."""
        unit = self.ratings[i].speed
        least = round(COARSE_SPEED / unit) if self.mode == POSITION else 1
        return min(max(self.limit(i, "max_speed", unit), least), FASTEST)

    def _torque_limit(self, i: int) -> int:
        most = self._lasting[i] if i in self._eased else FULL_LOAD
        return min(self.limit(i, "max_effort", self.ratings[i].effort), self.found[i][MAX_TORQUE], most)

    def _spare(self, i: int, load: int) -> None:
        """Ease a servo off half-way to its overload protection, which would end the run, until its load falls."""
        now = self.bus.clock.now()
        if load < self._lasting[i] - PERCENT:
            del self._strained_since[i]
            self._ease(i, False)
        elif now - self._strained_since.setdefault(i, now) >= self.found[i][OVERLOAD_TIME] * OVERLOAD_TIME_UNIT / 2:
            self._ease(i, True)

    def _ease(self, i: int, eased: bool) -> None:
        if eased != (i in self._eased):
            self._eased ^= {i}
            self.goals[i] = self.goal(i, self.found[i])
            self.effort_limits[i] = self._torque_limit(i) * self.ratings[i].effort

    def _restore_limits(self, released: Sequence[int]) -> set[int]:
        """Give released servos the limits of power-up, as other programs expect. Return those not seen to be off.

        A goal speed may turn the torque on, so a torque limit of 0 goes with it, and stays until the torque is off.
        """
        if not released:
            return set()
        found = self.found or self.read(TABLE.whole, released, tries=1)  # `blockrun release` has inspected none
        known = [i for i in released if i in found]
        speeds = {self.ids[i]: GOAL_SPEED.pack(first_speed(found[i])) + TORQUE_LIMIT.pack(0) for i in known}
        switching_off = self.packets({i: {TABLE.torque: OFF} for i in known})
        self.bus.send(TABLE.codec.sync_write(GOAL_SPEED.address, speeds) + switching_off)
        off = [i for i, state in self.read(TABLE.state, known, tries=1).items() if state[TABLE.torque] == OFF]
        self.bus.send(self.packets({i: {TORQUE_LIMIT: found[i][MAX_TORQUE]} for i in off}))
        return set(released) - set(off)


class Feetech(Servos):
    """Feetech STS servos on a serial port, as in the SO-101 arm.

    position[k] = offset + count 2 pi / (4096 sign gear)
    effort[k] = duty stall_torque sign gear
    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode

    They have no torque mode and no watchdog. docs/serial.md lists the models,
    the stops and what is written to a servo.
    """

    baud = Param(default=1_000_000, integer=True, above=0, doc="As the servos are set; 1000000 from the factory.")
    stall_torque = Param(
        "n", default=None, spread=True, above=0, unit="N m", doc="At the supply in use. Left out: the model's."
    )
    emulated_model = Text(
        default="STS3215",
        choices=[model.name for model in TABLE.models.values()],
        doc="What --emulate plays. A real servo says what it is.",
    )
    id_range, scanner = TABLE.ids, FeetechDrives

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        if len(axes) > MOST_SERVOS:
            raise Invalid(f"found {len(axes)} joints, but a packet holds {MOST_SERVOS}. Use two blocks.", param="ids")
        stalls = [] if self.stall_torque is None else self.stall_torque.tolist()
        return FeetechDrives(self.wire, self.ids.tolist(), self.mode, axes, watchdog, stalls, self.emulated_model)
