"""Drives any family of register servos.

Every request is a sync read or a sync write. So an adapter's echo is never taken for a reply, and it does not matter
whether a servo is set to answer writes. A write that must not be lost is read back.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

from ...blocks import WATCHDOG_TIMEOUTS
from ...buses import Bus
from ...driver import BRAKE, DAMP, POSITION, RELEASE, TORQUE, VELOCITY, Axis, Drives, Found, Refusal, Setpoint, Terms
from ...joints import show_range
from ...links import REPLY_ALLOWANCE, Port
from .loops import shifted_goal
from .table import BROADCAST, COUNTS, DAMPING, OFF, ON, STEP, ControlTable, Register, RegisterFile, ServoModel

TRIES = 3
# In a scan, the seconds that a servo gets to begin its answer: the longest return delay, within a USB frame.
TURNAROUND = 0.0012

Writes = Mapping[int, Mapping[Register, int]]  # by servo


class Rating(NamedTuple):
    """What one count of speed and of effort is in SI units, and the stall torque at the present supply."""

    speed: float
    effort: float
    stall: float


class Goal(NamedTuple):
    """How a setpoint becomes a count: its unit and its bounds. `tail` goes into the registers after the goal."""

    unit: float
    low: int
    high: int
    tail: bytes = b""

    def count_of(self, value: float) -> int:
        """The count within the bounds that is nearest to a value in SI units."""
        unit, low, high, _ = self
        count = round(value / unit)
        return low if count < low else high if count > high else count


class RegisterDrives(Drives):
    """Drives servos by their table. `stall_torques` are the rig's, or NaN; the emulator plays the model `emulated`.

    `homing_offsets` are those that the servos stored when the rig's calibration was made, if it has one.
    """

    table: ClassVar[ControlTable]
    span = (0.0, (COUNTS - 1) * STEP)
    wraps = math.tau
    homing_offsets: Sequence[int] = ()

    def __init__(
        self,
        port: Port,
        ids: Sequence[int],
        mode: str = POSITION,
        axes: Sequence[Axis] = (),
        watchdog: float = 0.0,
        stall_torques: Sequence[float] = (),
        emulated: str = "",
    ) -> None:
        super().__init__(port, ids, mode, axes or [Axis()] * len(ids), watchdog)
        self.stall_torques = list(stall_torques) or [math.nan] * len(ids)
        self.emulated = emulated
        self.ratings = [Rating(0.0, 0.0, 0.0)] * len(ids)  # until `inspect`, only positions mean anything
        self.goals: list[Goal] = []
        self.found: dict[int, RegisterFile] = {}
        self._index = {number: i for i, number in enumerate(ids)}
        self._head_size = len(self.table.codec.reply_mark) + 1
        self._sample_size = self._wanted_size = self._head_size + len(self.table.sample)
        self._order = list(ids)
        self._answered = len(ids)
        self._request = self._unread = b""
        self._missed = False  # a reply to the `ask` before the last
        self._answers: dict[int, bytes] = {}
        self._waking = [0] * len(ids)  # how many more times to switch on a servo that was limp

    def take_sample(self, i: int, body: bytes) -> None:
        """Fill `samples` and `faults` from a reply to `ask`."""
        raise NotImplementedError

    def rating(self, i: int, memory: RegisterFile) -> Rating:
        """A servo's units and strength. Raise `Refusal` if its counts cannot be turned into SI units."""
        raise NotImplementedError

    def goal(self, i: int, memory: RegisterFile) -> Goal:
        """How to make a servo's goals. Raise `Refusal` where it cannot keep to the joint's limits."""
        raise NotImplementedError

    def goal_size(self) -> int:
        """The bytes of a goal with its tail."""
        return self.goal_register.size

    def settings(self, memory: RegisterFile) -> dict[Register, int]:
        """What the run needs of the registers that may change only with the torque off."""
        return {self.table.mode: self.table.modes[self.mode][0]}

    def enabling_writes(self, i: int) -> dict[Register, int]:
        """What to write, beside the goal, before the torque goes on."""
        raise NotImplementedError

    def effort_bounds(self, i: int, memory: RegisterFile) -> dict[str, float]:
        """The torques that the run will keep the servo within, by name."""
        return {"max_effort": self.axes[i].max_effort}

    def start_position(self, i: int, memory: RegisterFile) -> int:
        """The count from which the servo's position loop will set out."""
        return memory[self.table.position]

    def goal_range(self, memory: RegisterFile) -> tuple[int, int]:
        """The goal positions that the servo accepts."""
        return max(memory[self.table.least], 0), min(memory[self.table.greatest], COUNTS - 1)

    def remarks(self, memory: RegisterFile) -> list[str]:
        """What a scan says of a servo."""
        low, high = self.goal_range(memory)
        limited = f"limited to {show_range(low * STEP, high * STEP)} deg" if high - low < COUNTS - 1 else ""
        return [self.table.in_words(memory[self.table.errors]), "torque on" * bool(memory[self.table.torque]), limited]

    def ask(self) -> None:
        self._missed = self._answered < len(self._order)
        if self._missed:  # a servo may wait for the one before it, so a silent one goes last
            self._order.append(self._order.pop(self._answered))
            self._request = b""
        self._request = self._request or self.table.codec.sync_read(self.table.sample, self._order)
        self._answered = 0
        self._unread = b""
        self.bus.send(self._request)

    def may_have_restarted(self) -> bool:
        """Whether a servo has missed one of the last two requests, as one does while it starts."""
        return self._missed or self._answered < len(self._order)

    def all_are_back(self) -> bool:
        """Whether every servo has answered the last request, though not the one before."""
        return self._missed and self._answered >= len(self._order)

    def decode(self, frame: bytes) -> None:
        codec = self.table.codec
        index = self._index
        size = self._sample_size
        take = self.take_sample
        packets, _, self._unread = codec.split(self._unread + frame, self._wanted_size)
        mark = codec.reply_mark
        for number, body in packets:
            if number in index and (not mark or body.startswith(mark)):
                if len(body) == size:
                    self._answered += 1
                    take(index[number], body)
                elif len(body) == self._wanted_size:
                    self._answers[index[number]] = body[self._head_size :]

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        self.bus.send(self.command_packets(setpoints))

    def command_with(self, setpoints: Sequence[Setpoint], terms: Sequence[Terms]) -> None:
        """Switch limp servos off. The others get their goals, and after those a few unconfirmed switchings on."""
        shifted = []
        woken = {}
        for i, ((kind, goal), each, axis) in enumerate(zip(setpoints, terms, self.axes, strict=True)):
            if each.feedforward:
                goal = shifted_goal(goal, each.feedforward / axis.kp, axis.min, axis.max)
            shifted.append(Setpoint(RELEASE) if each.limp else Setpoint(kind, goal))
            if each.limp:
                self._waking[i] = TRIES
            elif self._waking[i]:
                self._waking[i] -= 1
                woken[i] = {self.table.torque: ON}
        self.bus.send(self.command_packets(shifted) + self.write_packets(woken))

    def command_packets(self, setpoints: Sequence[Setpoint]) -> bytes:
        """The packets for a command. A goal may turn the torque on, so an off servo gets none, and off comes last."""
        rows = []
        switched = {}
        mode = self.mode
        pack = self.goal_register.pack
        for i, (kind, value) in enumerate(setpoints):
            if kind != mode:
                switched[i] = {self.table.torque: _switch_for(kind)}
                if kind == RELEASE or mode == POSITION:
                    continue
            if self.enabled[i] is not False:
                goal = self.goals[i]
                rows.append(_BYTE[self.ids[i]] + pack(goal.count_of(value)) + goal.tail)
        packets = self.table.codec.packet(BROADCAST, self._goals_head + b"".join(rows)) if rows else b""
        return packets + self.write_packets(switched) if switched else packets

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        codec = self.table.codec
        goals = dict.fromkeys(self.ids[:1], bytes(self.goal_size()))
        written = len(codec.sync_write(0, goals)) + (len(self.ids) - 1) * (1 + self.goal_size())
        return self._seconds_to_read(self.table.sample, len(self.ids)) + self.port.byte_seconds(driven * written)

    def inspect(self) -> None:
        self.found = self.read_all(self.table.whole)
        for i, memory in self.found.items():
            self.ratings[i] = self.rating(i, memory)
            self._check_calibration(i, memory)
            self.faults[i] = self.table.in_words(memory[self.table.errors])
            self.enabled[i] = memory[self.table.torque] == ON or None  # the guardian's copy of it is never updated

    def configure(self) -> None:
        """Check every servo, and only then write the settings that the run needs."""
        self.inspect()
        changes = {i: self._changes(i, memory) for i, memory in self.found.items()}
        self.goals = [self._checked_goal(i, memory) for i, memory in self.found.items()]
        self.effort_limits = [min(self.effort_bounds(i, memory).values()) for i, memory in self.found.items()]
        for register in dict.fromkeys(register for each in changes.values() for register in each):
            # One at a time, as a servo is deaf while it writes its EEPROM.
            change = {i: {register: each[register]} for i, each in changes.items() if register in each}
            self.found |= self.write(change, self.table.whole)
        self._check_turns(self.found, [(axis.min + axis.max) / 2 for axis in self.axes])

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        self.enabled = [bool(self.found[i][self.table.torque]) for i in self.indices]
        self._check_turns(self.read_all(self.table.state), [value for _, value in setpoints])
        self.enabled = [True] * len(self.ids)
        goals = {i: {self.goal_register: self.goals[i].count_of(value)} for i, (_, value) in enumerate(setpoints)}
        prepared = {i: goals[i] | self.enabling_writes(i) for i in self.indices}
        self.write(prepared, self.table.state, self.first_goals(setpoints))
        self.write({i: {self.table.torque: ON} for i in self.indices}, self.table.state)

    def first_goals(self, setpoints: Sequence[Setpoint]) -> bytes:
        """The packets that go before the torque is switched on."""
        return self.command_packets(setpoints)

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        answered = [i for i, sample in enumerate(self.samples) if sample]
        states = self.read(self.table.state, answered, tries=1)
        return [i in states and self.has_taken_stop(i, states[i], setpoint) for i, setpoint in enumerate(setpoints)]

    def has_taken_stop(self, i: int, state: RegisterFile, setpoint: Setpoint) -> bool:
        """Whether the servo has taken this stop."""
        torque = state[self.table.torque]
        if setpoint.kind != self.mode:
            return torque == _switch_for(setpoint.kind)
        taken = self.mode == TORQUE or state[self.goal_register] == self.goals[i].count_of(setpoint.value)
        return torque == ON and taken

    @classmethod
    def scan(cls, port: Port) -> list[Found]:
        table = cls.table
        driver = cls(port, table.ids)
        with Bus(port, [driver]) as bus:
            for number in driver.ids:
                bus.send(table.codec.sync_read(table.sample, [number]))
                bus.listen(driver._seconds_to_read(table.sample, 1) + TURNAROUND)
            bus.listen(REPLY_ALLOWANCE)
            present = [i for i, sample in enumerate(driver.samples) if sample]
            # One at a time, as old firmware may garble the replies to a read of several.
            return [driver._described(i, memory) for i in present for memory in driver.read(table.whole, [i]).values()]

    @cached_property
    def _goals_head(self) -> bytes:
        return self.table.codec.write_head(self.goal_register.address, self.goal_size())

    @cached_property
    def goal_register(self) -> Register:
        return self.table.modes[self.mode][1]

    def stall_torque(self, i: int, memory: RegisterFile) -> float:
        """The rig's figure, or the maker's in proportion to the supply."""
        if not math.isnan(self.stall_torques[i]):
            return self.stall_torques[i]
        if not (model := self.model(memory)):
            found = f"is model {memory[self.table.model]}, whose strength blockrun does not know"
            raise Refusal(i, f"{found}. Give its `stall_torque`, from its data sheet.")
        return model.stall * self.supply(memory)

    def supply(self, memory: RegisterFile) -> float:
        """A servo's supply voltage, as a share of the one at which its model is rated."""
        model = self.model(memory)
        volts = memory[self.table.voltage] / 10
        return volts / model.volts if model and volts else 1.0

    def model(self, memory: RegisterFile) -> ServoModel | None:
        return self.table.models.get(memory[self.table.model])

    def limit_in_counts(self, i: int, name: str, unit: float) -> int:
        """One of a joint's limits in whole counts. It is never 0, which a servo may take for no limit."""
        value = getattr(self.axes[i], name)
        if value < unit:
            found = f"has a {name} of {value:.3g} at its shaft, but can keep to none below {unit:.3g}"
            raise Refusal(i, f"{found}. Raise it.")
        return math.floor(value / unit + 1e-9)

    def write_packets(self, writes: Writes) -> bytes:
        """A sync write for each register."""
        data: dict[Register, dict[int, bytes]] = {}
        for i, values in writes.items():
            for register, value in values.items():
                data.setdefault(register, {})[self.ids[i]] = register.pack(value)
        return b"".join(self.table.codec.sync_write(register.address, each) for register, each in data.items())

    def read(self, addresses: range, among: Iterable[int], tries: int = TRIES) -> dict[int, RegisterFile]:
        """Read some addresses, and wait for them. Servos that do not answer are left out."""
        missing = list(among)
        answers = self._answers = {}
        self._wanted_size = self._head_size + len(addresses)
        for _ in range(tries):
            if missing:
                self._unread = b""
                self.bus.send(self.table.codec.sync_read(addresses, [self.ids[i] for i in missing]))
                seconds = REPLY_ALLOWANCE + 2 * self._seconds_to_read(addresses, len(missing))
                self.bus.wait(lambda: all(i in answers for i in missing), seconds)  # noqa: B023
                missing = [i for i in reversed(missing) if i not in answers]
        self._wanted_size = self._sample_size
        return {i: RegisterFile(data, addresses.start) for i, data in sorted(answers.items())}

    def read_all(self, addresses: range) -> dict[int, RegisterFile]:
        memories = self.read(addresses, self.indices, self._tries())
        if missing := [i for i in self.indices if i not in memories]:
            cure = "Check its power and wiring, and that no other servo has its id."
            raise Refusal(missing[0], f"has stopped answering. {cure}")
        return memories

    def write(self, writes: Writes, addresses: range, first: bytes = b"") -> dict[int, RegisterFile]:
        """Send `first` and then these, until `addresses` show them all."""
        written = [(i, register) for i, each in writes.items() for register in each]
        wrong = []
        for _ in range(TRIES):
            self.bus.send(first + self.write_packets(writes))
            memories = self.read_all(addresses)
            wrong = [(i, each, memories[i][each]) for i, each in written if memories[i][each] != writes[i][each]]
            if not wrong:
                return memories
        i, register, kept = wrong[0]
        found = f"keeps {kept} as its {register}, where {writes[i][register]} was written"
        raise Refusal(i, f"{found}. Check its model and firmware with the maker's tool.")

    def _tries(self) -> int:
        """How often to ask, so that a busy machine or a slow adapter gets as long as the rig allows it in a run."""
        return max(TRIES, math.ceil(self.watchdog / WATCHDOG_TIMEOUTS / REPLY_ALLOWANCE))

    def _seconds_to_read(self, addresses: range, servos: int) -> float:
        codec = self.table.codec
        reply = len(codec.reply(0, 0, bytes(len(addresses))))
        return self.port.byte_seconds(len(codec.sync_read(addresses, [])) + servos * (1 + reply))

    def _changes(self, i: int, memory: RegisterFile) -> dict[Register, int]:
        changes = {register: value for register, value in self.settings(memory).items() if memory[register] != value}
        if memory[self.table.torque]:
            cure = "Support the load, then run `blockrun release GRAPH --rig NAME`"
            if changes:
                register, value = next(iter(changes.items()))
                found = f"has its torque on, and its {register} must change from {memory[register]} to {value}"
                raise Refusal(i, f"{found}, which would let go. {cure}.")
            self.take_sample(i, bytes(self._head_size) + memory.data[self.table.sample.start : self.table.sample.stop])
            held = abs((self.samples[i] or (0.0,))[-1])
            for name, most in self.effort_bounds(i, memory).items():
                if held > most + abs(self.ratings[i].effort):
                    found = f"holds {held:.3g} N m at its shaft, more than its {name} allows, so it would give way"
                    raise Refusal(i, f"{found}. {cure}, or raise its {name}.")
        return changes

    def _check_calibration(self, i: int, memory: RegisterFile) -> None:
        if self.homing_offsets and memory[self.table.homing] != self.homing_offsets[i]:
            found = f"has {memory[self.table.homing]} as its {self.table.homing}"
            found += f", but {self.homing_offsets[i]} in the calibration, so its angles would be wrong"
            raise Refusal(i, f"{found}. Give this arm's own file, or calibrate it again.")

    def _checked_goal(self, i: int, memory: RegisterFile) -> Goal:
        goal = self.goal(i, memory)
        axis = self.axes[i]
        if self.mode == POSITION and not goal.low <= round(axis.min / STEP) <= round(axis.max / STEP) <= goal.high:
            travel = show_range(axis.min, axis.max)
            reach = show_range(goal.low * STEP, goal.high * STEP)
            found = f"travels from {travel} deg at the device, whose own limits are {reach} deg"
            raise Refusal(i, f"{found}. Narrow min and max, or widen its limits with the maker's tool.")
        if self.mode == VELOCITY and not memory[self.table.integral]:
            cure = "Set it above 0 with the maker's tool."
            raise Refusal(i, f"has 0 as its {self.table.integral}, so at zero speed a load would sink. {cure}")
        return goal

    def _check_turns(self, memories: Mapping[int, RegisterFile], targets: Sequence[float]) -> None:
        """Refuse a servo that would go the long way round: the host unwraps positions, and the servo does not."""
        for i, memory in memories.items():
            if self.mode == POSITION and abs((at := self.start_position(i, memory) * STEP) - targets[i]) > math.pi:
                found = f"counts {math.degrees(at):.1f} deg, a turn away from its range, so it would swing right round"
                raise Refusal(i, f"{found}. Move it well inside its range by hand, then switch it off and on.")

    def _described(self, i: int, memory: RegisterFile) -> Found:
        model = self.model(memory)
        remarks = self.remarks(memory)
        if not model:
            remarks.append("an unknown model, which needs `stall_torque`")
        name = model.name if model else f"model {memory[self.table.model]}"
        position = memory[self.table.position] % COUNTS * STEP
        return Found(self.ids[i], name, position, remark="; ".join(filter(None, remarks)))


_BYTE = [bytes([number]) for number in range(256)]


def _switch_for(kind: str) -> int:
    return DAMPING if kind in (DAMP, BRAKE) else OFF
