"""Dynamixel X servos, by Protocol 2.0."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ....runtime import Invalid, Param, Text
from ...blocks import Servos
from ...driver import DAMP, HOLD, POSITION, RELEASE, STAY, TORQUE, VELOCITY, Axis, Drives, Refusal, Setpoint, Stop
from ...rig import PATIENCE
from .driver import OFF, ON, Goal, Rating, RegisterDrives
from .table import COUNTS, RPM, STEP, Codec, ControlTable, Packet, Register, RegisterFile, ServoModel

if TYPE_CHECKING:
    from ...emulators import Firmware

HEADER, BARE, STUFFED = b"\xff\xff\xfd\x00", b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
REBOOT, ALERT = 0x08, 0x80


def _crc_of_byte(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_CRC = [_crc_of_byte(byte) for byte in range(256)]


def crc(data: bytes) -> bytes:
    value = 0
    for byte in data:
        value = (value & 0xFF) << 8 ^ _CRC[value >> 8 ^ byte]
    return value.to_bytes(2, "little")


def packet(number: int, body: bytes) -> bytes:
    body = body.replace(BARE, STUFFED)
    framed = HEADER + struct.pack("<BH", number, len(body) + 2) + body
    return framed + crc(framed)


def split(stream: bytes, longest: int) -> tuple[list[Packet], list[int], bytes]:
    packets = []
    damaged = []
    at = 0
    while (start := stream.find(HEADER, at)) >= 0:
        if start + 7 > len(stream):
            return packets, damaged, stream[start:]
        length = stream[start + 5] | stream[start + 6] << 8
        at = start + 4
        if 3 <= length <= longest + longest // 3 + 2:
            if (end := start + 7 + length) > len(stream):
                return packets, damaged, stream[start:]
            if crc(stream[start : end - 2]) == stream[end - 2 : end]:
                packets.append((stream[start + 4], stream[start + 7 : end - 2].replace(STUFFED, BARE)))
                at = end
            else:
                damaged.append(stream[start + 4])
    return packets, damaged, stream[max(at, len(stream) - 3) :]


RETURN_DELAY = Register("return delay", 9)
DRIVE_MODE = Register("drive mode", 10)
HOMING_OFFSET = Register("homing offset", 20, 4, signed=True)
PWM_LIMIT = Register("PWM limit", 36, 2)
CURRENT_LIMIT = Register("current limit", 38, 2)
VELOCITY_LIMIT = Register("velocity limit", 44, 4)
POSITION_GAIN = Register("position P gain", 84, 2)
WATCHDOG = Register("bus watchdog", 98, signed=True)
GOAL_PWM = Register("goal PWM", 100, 2, signed=True)
GOAL_CURRENT = Register("goal current", 102, 2, signed=True)
GOAL_VELOCITY = Register("goal velocity", 104, 4, signed=True)
PROFILE_ACCELERATION = Register("profile acceleration", 108, 4)
PROFILE_VELOCITY = Register("profile velocity", 112, 4)
GOAL_POSITION = Register("goal position", 116, 4, signed=True)

# The operating modes that close a position loop: in one turn, in many, and in many with a current loop inside it.
ONE_TURN, MANY_TURNS, BY_CURRENT = 3, 4, 5
TIMED_PROFILE, GOAL_ENABLES = 1 << 2, 1 << 3  # bits of the drive mode
SPEED_UNIT = 0.229 * RPM
DELAY_UNIT = 2e-6
WATCHDOG_UNIT = 0.02
FULL_PWM = 885
FULL_LOAD = 1000
LONGEST_WATCHDOG = 127
LATCHED = -1
STORING = 0.005  # the seconds that a servo gets to write its EEPROM, during which it may be deaf
X_SERIES = range(1000, 1300)  # model numbers

TABLE = ControlTable(
    Codec(packet, split, struct.Struct("<HH"), b"\x55"),
    ids=range(253),
    sample=range(126, 136),
    state=range(64, 136),
    whole=range(147),
    model=Register("model", 0, 2),
    mode=Register("operating mode", 11),
    torque=Register("torque enable", 64),
    position=Register("present position", 132, 4, signed=True),
    least=Register("min position", 52, 4),
    greatest=Register("max position", 48, 4),
    integral=Register("velocity I gain", 76, 2),
    voltage=Register("voltage", 144, 2),
    errors=Register("hardware error", 70),
    modes={POSITION: (ONE_TURN, GOAL_POSITION), VELOCITY: (1, GOAL_VELOCITY), TORQUE: (0, GOAL_CURRENT)},
    causes={
        0: "a wrong supply voltage",
        2: "overheating",
        3: "an encoder fault",
        4: "an electrical fault",
        5: "overload",
    },
    models={
        1020: ServoModel("XM430-W350", 12, 4.1, 46, 2.3, 0.00269),
        1030: ServoModel("XM430-W210", 12, 3.0, 77, 2.3, 0.00269),
        1060: ServoModel("XL430-W250", 12, 1.5, 61),
        1120: ServoModel("XM540-W270", 12, 10.6, 30, 4.4, 0.00269),
        1130: ServoModel("XM540-W150", 12, 7.3, 53, 4.4, 0.00269),
        1190: ServoModel("XL330-M077", 5, 0.215, 383, 1.47, 0.001, senses_supply=True),
        1200: ServoModel("XL330-M288", 5, 0.52, 103, 1.47, 0.001, senses_supply=True),
        1210: ServoModel("XC330-T181", 12, 0.8, 113, 0.88, 0.001, senses_supply=True),
        1220: ServoModel("XC330-T288", 12, 1.0, 71, 0.88, 0.001, senses_supply=True),
        1230: ServoModel("XC330-M181", 5, 0.6, 129, 1.8, 0.001, senses_supply=True),
        1240: ServoModel("XC330-M288", 5, 0.93, 81, 1.8, 0.001, senses_supply=True),
    },
)
GAINS = (
    TABLE.integral,
    Register("velocity P gain", 78, 2),
    Register("position D gain", 80, 2),
    Register("position I gain", 82, 2),
    POSITION_GAIN,
    Register("acceleration feedforward", 88, 2),
    Register("velocity feedforward", 90, 2),
)
_unpack_sample = struct.Struct("<xBhii").unpack


def homing_offset(memory: RegisterFile, mode: int = ONE_TURN) -> int:
    """The offset that applies in an operating mode. ONE_TURN ignores one of over a quarter turn."""
    offset = memory[HOMING_OFFSET]
    return 0 if mode == ONE_TURN and abs(offset) > COUNTS // 4 else offset


def winding_current(supply: float, speed: float) -> float:
    """The winding's current from the supply's, as shares of that at stall. `speed` is a share of the free speed.

    It solves supply = winding duty, where duty = winding + speed.
    """
    return math.copysign(math.sqrt(speed**2 + 4 * abs(supply)) - abs(speed), supply) / 2


def counts_at_stall(model: ServoModel, supply: float) -> float:
    """What register 126 then reads, at this share of the rated voltage."""
    return model.amps * supply / model.amps_unit if model.amps else FULL_LOAD


class DynamixelDrives(RegisterDrives):
    """`effort_units` are the rig's figures, or NaN."""

    table = TABLE
    speeds = (1_000_000, 57_600, 115_200, 2_000_000, 3_000_000, 4_000_000, 4_500_000, 9_600)
    stops = {  # noqa: RUF012
        POSITION: {HOLD: Stop(POSITION), RELEASE: Stop(RELEASE)},
        VELOCITY: {HOLD: Stop(VELOCITY), RELEASE: Stop(RELEASE)},
        # A change of mode needs the torque off, so the hold is a loop on the host.
        TORQUE: {HOLD: Stop(TORQUE, live=True), DAMP: Stop(TORQUE, live=True), RELEASE: Stop(RELEASE)},
    }
    unheard_stops = {TORQUE: Stop(STAY)}  # noqa: RUF012

    def __init__(self, *common: Any, effort_units: Sequence[float] = ()) -> None:
        super().__init__(*common)
        self.effort_units = list(effort_units) or [math.nan] * len(self.ids)
        self._alerted: set[int] = set()
        self._running = False  # from `enable` until the stop, every watchdog is armed
        self._at_rest: set[int] = set()
        self._switched: set[int] = set()  # from torque to velocity mode, by a stop
        self._winding_scales: dict[int, tuple[float, float]] = {}  # counts at stall and with no load

    def take_sample(self, i: int, body: bytes) -> None:
        (status, effort, speed, position) = _unpack_sample(body)
        rating = self.ratings[i]
        if i in self._winding_scales:
            stalled, free = self._winding_scales[i]
            effort = stalled * winding_current(effort / stalled, speed / free)
        self.samples[i] = position * STEP, speed * SPEED_UNIT, effort * rating.effort
        if not status & ALERT:
            self.faults[i] = ""
        elif not self.faults[i]:
            self._alerted.add(i)

    def ask(self) -> None:
        if self._alerted:  # the run is about to end, so there is time to learn why
            alerted = sorted(self._alerted)
            states = self.read(TABLE.state, self._alerted, tries=1)
            for i in alerted:
                self.faults[i] = TABLE.in_words(states[i][TABLE.errors] if i in states else 0) or "a hardware error"
            self._alerted.clear()
        if self._running and self.all_are_back():
            watchdog = range(WATCHDOG.address, WATCHDOG.address + WATCHDOG.size)
            for i, memory in self.read(watchdog, range(len(self.ids)), tries=1).items():
                if not memory[WATCHDOG]:  # so it has restarted
                    self.enabled[i] = False
        super().ask()

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        super().enable(setpoints)
        self._running = True

    def inspect(self) -> None:
        super().inspect()
        self._alerted.clear()
        for i, memory in self.found.items():
            if (model := self.model(memory)) and model.senses_supply:
                supply = self.supply(memory)
                self._winding_scales[i] = counts_at_stall(model, supply), model.rpm * RPM * supply / SPEED_UNIT

    def configure(self) -> None:
        """A change of mode resets the gains, so they are put back. Those of BY_CURRENT are for another loop."""
        before = self.found
        super().configure()
        gains = {
            i: {gain: memory[gain] for gain in GAINS if memory[gain] != self.found[i][gain]}
            for i, memory in before.items()
            if memory[TABLE.mode] != BY_CURRENT
        }
        if any(gains.values()):
            self.found = self.write(gains, TABLE.whole)

    def rate(self, i: int, memory: RegisterFile) -> Rating:
        model = self.model(memory)
        effort = self.effort_units[i]
        if memory[TABLE.model] not in X_SERIES:
            raise Refusal(i, f"is model {memory[TABLE.model]}, which is not of the X series. Leave it out of the rig.")
        if not model and math.isnan(effort + self.stall_torques[i]):
            found = f"is model {memory[TABLE.model]}, whose strength blockrun does not know"
            raise Refusal(i, f"{found}. Give its `stall_torque` and `effort_unit`, from its manual.")
        stall = self.stall_torque(i, memory)
        if model and math.isnan(effort):
            effort = stall / counts_at_stall(model, self.supply(memory))
        return Rating(SPEED_UNIT, effort, stall)

    def goal(self, i: int, memory: RegisterFile) -> Goal:
        self.preparation(i)  # it refuses a limit that is too small
        self._check_homing(i, memory)
        if self.mode == POSITION:
            return Goal(STEP, *self.reach(memory))
        if self.mode == VELOCITY:
            name = "max_speed"
            unit = SPEED_UNIT
            own = VELOCITY_LIMIT
        elif (model := self.model(memory)) and not model.amps:
            raise Refusal(i, f"is an {model.name}, which has no torque mode. Use position or velocity.")
        elif model and model.senses_supply:
            found = f"is an {model.name}, which regulates its supply's current and not its torque"
            raise Refusal(i, f"{found}, so it would push harder than it is asked to. Use position or velocity mode.")
        else:
            name = "max_effort"
            unit = self.ratings[i].effort
            own = CURRENT_LIMIT
        if (most := self.limit(i, name, unit)) > memory[own]:  # it would drop greater goals in silence
            found = f"has a {name} of {most * unit:.3g} at its shaft, but its {own} is {memory[own] * unit:.3g}"
            raise Refusal(i, f"{found}. Lower {name}, or raise that with the maker's tool.")
        return Goal(unit, -most, most)

    def settings(self, memory: RegisterFile) -> dict[Register, int]:
        needed = {DRIVE_MODE: memory[DRIVE_MODE] & ~(TIMED_PROFILE | GOAL_ENABLES)} | super().settings(memory)
        return needed if memory[TABLE.torque] else needed | {RETURN_DELAY: 0}

    def preparation(self, i: int) -> dict[Register, int]:
        return self._limits(i) | {PROFILE_ACCELERATION: 0, WATCHDOG: self._watchdog_count()}

    def effort_bounds(self, i: int, memory: RegisterFile) -> dict[str, float]:
        stored = self.ratings[i].stall * memory[PWM_LIMIT] / FULL_PWM
        return super().effort_bounds(i, memory) | {str(PWM_LIMIT): stored}

    def start_position(self, i: int, memory: RegisterFile) -> int:
        """Turning the torque on folds it into one turn."""
        position = memory[TABLE.position]
        offset = homing_offset(self.found[i])
        return position if memory[TABLE.torque] else (position - offset) % COUNTS + offset

    def reach(self, memory: RegisterFile) -> tuple[int, int]:
        (low, high) = super().reach(memory)
        offset = homing_offset(memory)
        return max(low, offset), min(high, COUNTS - 1 + offset)

    def remarks(self, memory: RegisterFile) -> list[str]:
        remarks = [*super().remarks(memory), "stopped by its watchdog" * (memory[WATCHDOG] == LATCHED)]
        if homing_offset(memory) != memory[HOMING_OFFSET]:
            remarks.append(f"a homing offset of {memory[HOMING_OFFSET]}, which position mode ignores")
        return remarks

    def first_goals(self, setpoints: Sequence[Setpoint]) -> bytes:
        return self._clearing_watchdogs() + self.packets_for(setpoints)

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """To STAY, a servo leaves torque mode for velocity mode, where its own loop holds it at zero speed."""
        self._running = False
        alone = [i for i, (kind, _) in enumerate(setpoints) if kind == STAY]
        setpoints = [Setpoint(TORQUE) if i in alone else setpoint for i, setpoint in enumerate(setpoints)]
        # A servo that restarts with its torque on has lost its limits.
        holding = [i for i, (kind, _) in enumerate(setpoints) if kind in (POSITION, VELOCITY)]
        limits = self.packets({i: self._limits(i) for i in holding})
        armed = [i for i, setpoint in enumerate(setpoints) if self._needs_watchdog(i, setpoint) and i not in alone]
        arming = self.packets({i: {WATCHDOG: self._watchdog_count()} for i in armed})
        self.bus.send(self._clearing_watchdogs() + limits + self.packets_for(setpoints) + arming)
        if alone:
            self._hold_at_zero_speed(alone)

    def shows(self, i: int, state: RegisterFile, setpoint: Setpoint) -> bool:
        if setpoint.kind == STAY:
            return self._holds_at_zero_speed(i, state)
        if taken := super().shows(i, state, setpoint):
            self._at_rest.add(i)
        return taken and (setpoint.kind in (TORQUE, RELEASE) or not state[WATCHDOG])

    def clear_faults(self) -> None:
        for i in self.faulted():
            self.bus.send(packet(self.ids[i], bytes([REBOOT])))
            self.bus.wait(lambda: False, PATIENCE)  # it answers before it restarts

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        return super().seconds_on_wire(dt, driven) + self._return_delays()

    def delays(self) -> str:
        cure = "Set register 9 to 0, as a run that drives them does if it finds their torque off."
        return (
            f"The servos' return delays add {seconds * 1e3:.1f} ms. {cure}"
            if (seconds := self._return_delays())
            else ""
        )

    def firmware(self) -> type[Firmware]:
        from ...emulators import DynamixelFirmware

        return DynamixelFirmware

    def _check_homing(self, i: int, memory: RegisterFile) -> None:
        shift = homing_offset(memory, TABLE.modes[self.mode][0]) - homing_offset(memory, memory[TABLE.mode])
        if shift % COUNTS:
            found = f"has {memory[HOMING_OFFSET]} as its {HOMING_OFFSET}, which only single-turn position mode ignores"
            effect = f"The change to {self.mode} mode would move its zero by {math.degrees(shift * STEP):.1f} deg"
            cure = "Set it to 0 with the maker's tool, then fit `offset` again with --read-only."
            raise Refusal(i, f"{found}. {effect}. {cure}")

    def _limits(self, i: int) -> dict[Register, int]:
        """The PWM is the one bound on torque that every model has in every mode."""
        memory = self.found[i]
        model = self.model(self.found[i])
        pwm = self._pwm_at_max_effort(i)
        if self.mode == TORQUE:  # the current bounds the torque, so this bounds a runaway: max_effort at max_speed
            free = model.rpm * RPM * self.supply(memory) if model else 0.0
            pwm += math.ceil(FULL_PWM * self.axes[i].max_speed / free) if free else FULL_PWM
        limits = {GOAL_PWM: min(pwm, memory[PWM_LIMIT])}
        if self.mode == POSITION:
            limits[PROFILE_VELOCITY] = min(self.limit(i, "max_speed", SPEED_UNIT), memory[VELOCITY_LIMIT] or 1)
        return limits

    def _pwm_at_max_effort(self, i: int) -> int:
        return min(self.limit(i, "max_effort", self.ratings[i].stall / FULL_PWM), self.found[i][PWM_LIMIT])

    def _hold_at_zero_speed(self, servos: Sequence[int]) -> None:
        """The mode changes only with the torque off, so that is done once, and the rest is repeated."""
        switch = {GOAL_VELOCITY: 0, TABLE.torque: OFF, TABLE.mode: TABLE.modes[VELOCITY][0]}
        if packets := self.packets({i: switch for i in servos if i not in self._switched}):
            self.bus.send(packets)
            self.bus.wait(lambda: False, STORING + self.port.byte_seconds(len(packets)))
            self._switched.update(servos)
        self.bus.send(self.packets({i: self._at_zero_speed(i) for i in servos}))

    def _holds_at_zero_speed(self, i: int, state: RegisterFile) -> bool:
        memory = self.read(TABLE.whole, [i], tries=1).get(i)  # `state` lacks the mode
        if memory and memory[TABLE.mode] != TABLE.modes[VELOCITY][0]:
            self._switched.discard(i)
            return False
        return bool(memory) and all(state[register] == value for register, value in self._at_zero_speed(i).items())

    def _at_zero_speed(self, i: int) -> dict[Register, int]:
        return {GOAL_VELOCITY: 0, GOAL_PWM: self._pwm_at_max_effort(i), TABLE.torque: ON}

    def _clearing_watchdogs(self) -> bytes:
        """A watchdog that has fired refuses goals until it is cleared."""
        return self.packets({i: {WATCHDOG: 0} for i in range(len(self.ids))})

    def _needs_watchdog(self, i: int, setpoint: Setpoint) -> bool:
        """A hold must outlast it. But it is all that stops a spinning servo that has missed its goal of zero."""
        return setpoint.kind == TORQUE or (setpoint.kind == VELOCITY and i not in self._at_rest)

    def _watchdog_count(self) -> int:
        return min(math.ceil(self.watchdog / WATCHDOG_UNIT - 1e-9), LONGEST_WATCHDOG)

    def _return_delays(self) -> float:
        return DELAY_UNIT * sum(memory[RETURN_DELAY] for memory in self.found.values())


class Dynamixel(Servos):
    """Dynamixel X servos on a serial port.

    position[k] = offset + count 2 pi / (4096 sign gear)
    effort[k] = current effort_unit sign gear
    applied[k] = u[k], within the limits that docs/hardware.md gives for each mode

    docs/serial.md lists the models, the stops and what is written to a servo.
    """

    baud = Param(default=57_600, integer=True, above=0, doc="As the servos are set; 57600 from the factory.")
    stall_torque = Param(
        "n", default=None, spread=True, above=0, unit="N m", doc="At the supply in use. Left out: the model's."
    )
    effort_unit = Param(
        "n", default=None, spread=True, above=0, unit="N m", doc="One count of register 126. Left out: the model's."
    )
    emulated_model = Text(
        default="XM430-W350",
        choices=[model.name for model in TABLE.models.values()],
        doc="What --emulate plays. A real servo says what it is.",
    )
    id_range, scanner = TABLE.ids, DynamixelDrives

    def drives(self, axes: list[Axis], watchdog: float) -> Drives:
        if self.driven and 2 * self.dt > LONGEST_WATCHDOG * WATCHDOG_UNIT:
            raise Invalid(f"the servos' watchdog would fire between ticks {self.dt:g} s apart. Use 1 Hz or more.")
        stalls, units = ([] if given is None else given.tolist() for given in (self.stall_torque, self.effort_unit))
        common = self.wire, self.ids.tolist(), self.mode, axes, watchdog, stalls, self.emulated_model
        return DynamixelDrives(*common, effort_units=units)
