"""The driver of Feetech STS servos, as in the SO-100 and SO-101 arms."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

from ...driver import BRAKE, DAMP, HOLD, POSITION, RELEASE, VELOCITY, Refusal, Setpoint, Stop
from . import feetech_codec as codec
from .driver import Goal, Rating, RegisterDrives
from .feetech_codec import TABLE
from .table import COUNTS, OFF, STEP, Register, RegisterFile

_unpack_sample = struct.Struct("<BHHH").unpack


class FeetechDrives(RegisterDrives):
    """The driver of Feetech STS servos."""

    left_behind = (
        "keeps this run's limits on speed and torque. Before another program drives it, run `blockrun release`"
    )
    table = TABLE
    speeds = (1_000_000, 500_000, 115_200, 250_000, 128_000, 76_800, 57_600, 38_400)
    stops = {mode: {HOLD: Stop(mode), DAMP: Stop(DAMP), RELEASE: Stop(RELEASE)} for mode in TABLE.modes}  # noqa: RUF012
    last_resort = Stop(BRAKE)

    def __init__(self, *common: Any) -> None:
        super().__init__(*common)
        self._lasting = [codec.FULL_LOAD] * len(self.ids)
        self._strained_since: dict[int, float] = {}
        self._eased: set[int] = set()  # those whose torque limit is their lasting load

    def take_sample(self, i: int, body: bytes) -> None:
        status, position, speed, load = _unpack_sample(body)
        per_speed, per_load, _ = self.ratings[i]
        self.samples[i] = (
            (position if position < 0x8000 else 0x8000 - position) * STEP,
            (speed if speed < 0x8000 else 0x8000 - speed) * per_speed,
            (-load if load < 0x400 else load - 0x400) * per_load,  # its sign bit means a push to higher counts
        )
        self.faults[i] = TABLE.in_words(status) if status else ""
        if self.driving and (load & 0x3FF > self._lasting[i] or i in self._strained_since):
            self._avoid_overload(i, load & 0x3FF)

    def inspect(self) -> None:
        super().inspect()
        self._lasting = [codec.lasting_load(memory) for memory in self.found.values()]

    def rating(self, i: int, memory: RegisterFile) -> Rating:
        if memory[codec.BYTE_ORDER]:
            raise Refusal(i, "is not of the STS series: it counts in the other byte order. Leave it out of the rig.")
        if memory[codec.RESOLUTION] != 1:
            found = f"has {memory[codec.RESOLUTION]} as its {codec.RESOLUTION}"
            raise Refusal(i, f"{found}. Set it to 1 with the maker's tool.")
        stall = self.stall_torque(i, memory)
        return Rating(codec.speed_unit(memory), stall / codec.FULL_LOAD, stall)

    def goal(self, i: int, memory: RegisterFile) -> Goal:
        """Goals that carry the limits, so that a servo that has restarted does not drive without them."""
        speed = self._speed_limit(i)
        torque = codec.TORQUE_LIMIT.pack(self._torque_limit(i))
        if self.mode == VELOCITY:
            return Goal(self.ratings[i].speed, -speed, speed, torque)
        return Goal(STEP, *self.goal_range(memory), bytes(2) + codec.GOAL_SPEED.pack(speed) + torque)

    def goal_size(self) -> int:
        return codec.TORQUE_LIMIT.address + codec.TORQUE_LIMIT.size - self.goal_register.address

    def settings(self, memory: RegisterFile) -> dict[Register, int]:
        """The settings, behind the lock: a servo then forgets them at power-off, for other programs' sake."""
        needed = super().settings(memory)
        if self.mode == VELOCITY:
            needed[codec.PHASE] = memory[codec.PHASE] & ~codec.ZERO_IS_FULL_SPEED
        return needed if memory[TABLE.torque] else {codec.LOCK: 1} | needed

    def enabling_writes(self, i: int) -> dict[Register, int]:
        return {codec.TORQUE_LIMIT: self._torque_limit(i)}

    def effort_bounds(self, i: int, memory: RegisterFile) -> dict[str, float]:
        stored = memory[codec.MAX_TORQUE] * self.ratings[i].effort
        return super().effort_bounds(i, memory) | {str(codec.MAX_TORQUE): stored}

    def first_goals(self, setpoints: Sequence[Setpoint]) -> bytes:
        """The goals, and an acceleration of 0. That is not read back, as a servo may store its greatest instead."""
        return super().first_goals(setpoints) + self.write_packets({i: {codec.ACCELERATION: 0} for i in self.indices})

    def goal_range(self, memory: RegisterFile) -> tuple[int, int]:
        low, high = super().goal_range(memory)
        return (low, high) if high else (0, COUNTS - 1)  # both are 0 where it is set to many turns

    def remarks(self, memory: RegisterFile) -> list[str]:
        remarks = super().remarks(memory)
        major, minor = (memory[part] for part in codec.FIRMWARE)
        if memory[codec.MAX_TORQUE] < codec.FULL_LOAD:
            remarks.append(f"torque limited to {memory[codec.MAX_TORQUE] / codec.FULL_LOAD:.0%}")
        warning = ", which is reported to garble replies: update it with the maker's tool"
        return [*remarks, f"firmware {major}.{minor}" + warning * ((major, minor) == codec.GARBLING_FIRMWARE)]

    def command_packets(self, setpoints: Sequence[Setpoint]) -> bytes:
        """The goals, after the settings if need be: a restart brings back a mode in which they mean something else."""
        goals = super().command_packets(setpoints)
        if not self.may_have_restarted():
            return goals
        driven = {i: memory for i, memory in self.found.items() if setpoints[i].kind != RELEASE}
        return self.write_packets({i: {codec.LOCK: 1} | self.settings(memory) for i, memory in driven.items()}) + goals

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        """Send the stops with only the torque that can last, as nobody watches the load afterwards."""
        lasting = [i for i, (kind, _) in enumerate(setpoints) if kind != RELEASE]
        for i in lasting:
            self._ease(i, True)
        damped = {i: {codec.TORQUE_LIMIT: self._torque_limit(i)} for i in lasting if setpoints[i].kind != self.mode}
        self.bus.send(self.write_packets(damped) + self.command_packets(setpoints))

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        halted = super().halted(setpoints)
        released = [i for i, (kind, _) in enumerate(setpoints) if kind == RELEASE and halted[i]]
        for i in self._restore_limits(released):
            halted[i] = False
        return halted

    def has_taken_stop(self, i: int, state: RegisterFile, setpoint: Setpoint) -> bool:
        # A fault weakens a servo with its torque still on, and a restart may bring back another mode.
        sound = not self.faults[i] and state[TABLE.mode] == TABLE.modes[self.mode][0]
        return (sound or setpoint.kind != self.mode) and super().has_taken_stop(i, state, setpoint)

    def clear_faults(self) -> None:
        self.write({i: {TABLE.torque: OFF} for i in self.faulted()}, TABLE.state)

    def _speed_limit(self, i: int) -> int:
        """max_speed in counts. A servo resolves no less than COARSE_SPEED, and may take less for no limit."""
        unit = self.ratings[i].speed
        least = round(codec.COARSE_SPEED / unit) if self.mode == POSITION else 1
        return min(max(self.limit_in_counts(i, "max_speed", unit), least), codec.FASTEST)

    def _torque_limit(self, i: int) -> int:
        most = self._lasting[i] if i in self._eased else codec.FULL_LOAD
        return min(self.limit_in_counts(i, "max_effort", self.ratings[i].effort), self.found[i][codec.MAX_TORQUE], most)

    def _avoid_overload(self, i: int, load: int) -> None:
        """Ease a servo off half-way to its overload protection, which would end the run, until its load falls."""
        now = self.bus.clock.now()
        allowed = self.found[i][codec.OVERLOAD_TIME] * codec.OVERLOAD_TIME_UNIT / 2
        if load < self._lasting[i] - codec.PERCENT:
            del self._strained_since[i]
            self._ease(i, False)
        elif now - self._strained_since.setdefault(i, now) >= allowed:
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
        speeds = {
            self.ids[i]: codec.GOAL_SPEED.pack(codec.speed_to_leave(found[i])) + codec.TORQUE_LIMIT.pack(0)
            for i in known
        }
        switching_off = self.write_packets({i: {TABLE.torque: OFF} for i in known})
        self.bus.send(TABLE.codec.sync_write(codec.GOAL_SPEED.address, speeds) + switching_off)
        off = [i for i, state in self.read(TABLE.state, known, tries=1).items() if state[TABLE.torque] == OFF]
        self.bus.send(self.write_packets({i: {codec.TORQUE_LIMIT: found[i][codec.MAX_TORQUE]} for i in off}))
        return set(released) - set(off)
