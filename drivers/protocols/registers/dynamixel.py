"""The driver of Dynamixel X servos, by Protocol 2.0."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

from ...driver import DAMP, HOLD, POSITION, RELEASE, STAY, TORQUE, VELOCITY, Refusal, Setpoint, Stop
from ...links import REPLY_ALLOWANCE
from . import dynamixel_codec as codec
from .driver import Goal, Rating, RegisterDrives
from .dynamixel_codec import TABLE
from .table import COUNTS, OFF, ON, STEP, Register, RegisterFile

_unpack_sample = struct.Struct("<xBhii").unpack


class DynamixelDrives(RegisterDrives):
    """The driver of Dynamixel X servos. `effort_units` are the rig's figures, or NaN."""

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
        status, effort, speed, position = _unpack_sample(body)
        rating = self.ratings[i]
        if i in self._winding_scales:
            stalled, free = self._winding_scales[i]
            effort = stalled * codec.winding_current(effort / stalled, speed / free)
        self.samples[i] = position * STEP, speed * codec.SPEED_UNIT, effort * rating.effort
        if not status & codec.ALERT:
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
            watchdog = range(codec.WATCHDOG.address, codec.WATCHDOG.address + codec.WATCHDOG.size)
            for i, memory in self.read(watchdog, self.indices, tries=1).items():
                if not memory[codec.WATCHDOG]:  # so it has restarted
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
                free = model.free_speed * supply / codec.SPEED_UNIT
                self._winding_scales[i] = codec.counts_at_stall(model, supply), free

    def configure(self) -> None:
        """Set up, and put back the gains that a change of mode resets. Those of BY_CURRENT are for another loop."""
        before = self.found
        super().configure()
        gains = {
            i: {gain: memory[gain] for gain in codec.GAINS if memory[gain] != self.found[i][gain]}
            for i, memory in before.items()
            if memory[TABLE.mode] != codec.BY_CURRENT
        }
        if any(gains.values()):
            self.found = self.write(gains, TABLE.whole)

    def rating(self, i: int, memory: RegisterFile) -> Rating:
        model = self.model(memory)
        effort = self.effort_units[i]
        if memory[TABLE.model] not in codec.X_SERIES:
            raise Refusal(i, f"is model {memory[TABLE.model]}, which is not of the X series. Leave it out of the rig.")
        if not model and math.isnan(effort + self.stall_torques[i]):
            found = f"is model {memory[TABLE.model]}, whose strength blockrun does not know"
            raise Refusal(i, f"{found}. Give its `stall_torque` and `effort_unit`, from its manual.")
        stall = self.stall_torque(i, memory)
        if model and math.isnan(effort):
            effort = stall / codec.counts_at_stall(model, self.supply(memory))
        return Rating(codec.SPEED_UNIT, effort, stall)

    def goal(self, i: int, memory: RegisterFile) -> Goal:
        self.enabling_writes(i)  # it refuses a limit that is too small
        self._check_homing(i, memory)
        if self.mode == POSITION:
            return Goal(STEP, *self.goal_range(memory))
        if self.mode == VELOCITY:
            name = "max_speed"
            unit = codec.SPEED_UNIT
            own = codec.VELOCITY_LIMIT
        elif (model := self.model(memory)) and not model.amps:
            raise Refusal(i, f"is an {model.name}, which has no torque mode. Use position or velocity.")
        elif model and model.senses_supply:
            found = f"is an {model.name}, which regulates its supply's current and not its torque"
            raise Refusal(i, f"{found}, so it would push harder than it is asked to. Use position or velocity mode.")
        else:
            name = "max_effort"
            unit = self.ratings[i].effort
            own = codec.CURRENT_LIMIT
        if (most := self.limit_in_counts(i, name, unit)) > memory[own]:  # it would drop greater goals in silence
            found = f"has a {name} of {most * unit:.3g} at its shaft, but its {own} is {memory[own] * unit:.3g}"
            raise Refusal(i, f"{found}. Lower {name}, or raise that with the maker's tool.")
        return Goal(unit, -most, most)

    def settings(self, memory: RegisterFile) -> dict[Register, int]:
        drive_mode = memory[codec.DRIVE_MODE] & ~(codec.TIMED_PROFILE | codec.GOAL_ENABLES)
        needed = {codec.DRIVE_MODE: drive_mode} | super().settings(memory)
        return needed if memory[TABLE.torque] else needed | {codec.RETURN_DELAY: 0}

    def enabling_writes(self, i: int) -> dict[Register, int]:
        return self._limits(i) | {codec.PROFILE_ACCELERATION: 0, codec.WATCHDOG: self._watchdog_count()}

    def effort_bounds(self, i: int, memory: RegisterFile) -> dict[str, float]:
        stored = self.ratings[i].stall * memory[codec.PWM_LIMIT] / codec.FULL_PWM
        return super().effort_bounds(i, memory) | {str(codec.PWM_LIMIT): stored}

    def start_position(self, i: int, memory: RegisterFile) -> int:
        """The position as it will be: turning the torque on folds it into one turn."""
        position = memory[TABLE.position]
        offset = codec.homing_offset(self.found[i])
        return position if memory[TABLE.torque] else (position - offset) % COUNTS + offset

    def goal_range(self, memory: RegisterFile) -> tuple[int, int]:
        low, high = super().goal_range(memory)
        offset = codec.homing_offset(memory)
        return max(low, offset), min(high, COUNTS - 1 + offset)

    def remarks(self, memory: RegisterFile) -> list[str]:
        remarks = [*super().remarks(memory), "stopped by its watchdog" * (memory[codec.WATCHDOG] == codec.LATCHED)]
        if codec.homing_offset(memory) != memory[codec.HOMING_OFFSET]:
            remarks.append(f"a homing offset of {memory[codec.HOMING_OFFSET]}, which position mode ignores")
        return remarks

    def first_goals(self, setpoints: Sequence[Setpoint]) -> bytes:
        return self._clearing_watchdogs() + self.command_packets(setpoints)

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """Send the stops. To STAY, a servo changes to velocity mode, where its own loop holds it at zero speed."""
        self._running = False
        staying = [i for i, (kind, _) in enumerate(setpoints) if kind == STAY]
        setpoints = [Setpoint(TORQUE) if i in staying else setpoint for i, setpoint in enumerate(setpoints)]
        # A servo that restarts with its torque on has lost its limits.
        holding = [i for i, (kind, _) in enumerate(setpoints) if kind in (POSITION, VELOCITY)]
        limits = self.write_packets({i: self._limits(i) for i in holding})
        armed = [i for i, setpoint in enumerate(setpoints) if self._needs_watchdog(i, setpoint) and i not in staying]
        arming = self.write_packets({i: {codec.WATCHDOG: self._watchdog_count()} for i in armed})
        self.bus.send(self._clearing_watchdogs() + limits + self.command_packets(setpoints) + arming)
        if staying:
            self._hold_at_zero_speed(staying)

    def has_taken_stop(self, i: int, state: RegisterFile, setpoint: Setpoint) -> bool:
        if setpoint.kind == STAY:
            return self._holds_at_zero_speed(i, state)
        if taken := super().has_taken_stop(i, state, setpoint):
            self._at_rest.add(i)
        return taken and (setpoint.kind in (TORQUE, RELEASE) or not state[codec.WATCHDOG])

    def clear_faults(self) -> None:
        for i in self.faulted():
            self.bus.send(codec.packet(self.ids[i], bytes([codec.REBOOT])))
            self.bus.listen(REPLY_ALLOWANCE)  # it answers before it restarts

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        return super().seconds_on_wire(dt, driven) + self._return_delays()

    def delays(self) -> str:
        cure = "Set register 9 to 0, as a run that drives them does if it finds their torque off."
        seconds = self._return_delays()
        return f"The servos' return delays add {seconds * 1e3:.1f} ms. {cure}" if seconds else ""

    def _check_homing(self, i: int, memory: RegisterFile) -> None:
        shift = codec.homing_offset(memory, TABLE.modes[self.mode][0]) - codec.homing_offset(memory, memory[TABLE.mode])
        if shift % COUNTS:
            register = codec.HOMING_OFFSET
            found = f"has {memory[register]} as its {register}, which only single-turn position mode ignores"
            effect = f"The change to {self.mode} mode would move its zero by {math.degrees(shift * STEP):.1f} deg"
            cure = "Set it to 0 with the maker's tool, then fit `offset` again with `read_only=True`."
            raise Refusal(i, f"{found}. {effect}. {cure}")

    def _limits(self, i: int) -> dict[Register, int]:
        """The registers that keep a servo to its limits. Only the PWM bounds the torque in every model and mode."""
        memory = self.found[i]
        model = self.model(memory)
        pwm = self._pwm_at_max_effort(i)
        if self.mode == TORQUE:  # the current bounds the torque, so this bounds a runaway: max_effort at max_speed
            free = model.free_speed * self.supply(memory) if model else 0.0
            pwm += math.ceil(codec.FULL_PWM * self.axes[i].max_speed / free) if free else codec.FULL_PWM
        limits = {codec.GOAL_PWM: min(pwm, memory[codec.PWM_LIMIT])}
        if self.mode == POSITION:
            speed = self.limit_in_counts(i, "max_speed", codec.SPEED_UNIT)
            limits[codec.PROFILE_VELOCITY] = min(speed, memory[codec.VELOCITY_LIMIT] or 1)
        return limits

    def _pwm_at_max_effort(self, i: int) -> int:
        return min(
            self.limit_in_counts(i, "max_effort", self.ratings[i].stall / codec.FULL_PWM),
            self.found[i][codec.PWM_LIMIT],
        )

    def _hold_at_zero_speed(self, servos: Sequence[int]) -> None:
        """Change these to velocity mode, only once as that needs the torque off, and command zero speed."""
        switch = {codec.GOAL_VELOCITY: 0, TABLE.torque: OFF, TABLE.mode: TABLE.modes[VELOCITY][0]}
        if packets := self.write_packets({i: switch for i in servos if i not in self._switched}):
            self.bus.send(packets)
            self.bus.listen(codec.STORING + self.port.byte_seconds(len(packets)))
            self._switched.update(servos)
        self.bus.send(self.write_packets({i: self._at_zero_speed(i) for i in servos}))

    def _holds_at_zero_speed(self, i: int, state: RegisterFile) -> bool:
        memory = self.read(TABLE.whole, [i], tries=1).get(i)  # `state` lacks the mode
        if memory and memory[TABLE.mode] != TABLE.modes[VELOCITY][0]:
            self._switched.discard(i)
            return False
        return bool(memory) and all(state[register] == value for register, value in self._at_zero_speed(i).items())

    def _at_zero_speed(self, i: int) -> dict[Register, int]:
        return {codec.GOAL_VELOCITY: 0, codec.GOAL_PWM: self._pwm_at_max_effort(i), TABLE.torque: ON}

    def _clearing_watchdogs(self) -> bytes:
        """The packets that clear every watchdog, as one that has fired refuses goals."""
        return self.write_packets({i: {codec.WATCHDOG: 0} for i in self.indices})

    def _needs_watchdog(self, i: int, setpoint: Setpoint) -> bool:
        # A hold must outlast the watchdog. But only that stops a spinning servo that has missed its goal of zero.
        return setpoint.kind == TORQUE or (setpoint.kind == VELOCITY and i not in self._at_rest)

    def _watchdog_count(self) -> int:
        return min(math.ceil(self.watchdog / codec.WATCHDOG_UNIT - 1e-9), codec.LONGEST_WATCHDOG)

    def _return_delays(self) -> float:
        return codec.DELAY_UNIT * sum(memory[codec.RETURN_DELAY] for memory in self.found.values())
