"""The drivers of devices that a DBC file describes."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Sequence
from typing import Any

from ...driver import DAMP, HOLD, POSITION, RELEASE, TORQUE, Driver, Drives, Refusal, Setpoint, Stop
from ...links import Frame, Port
from ..can_drives import EFFORT_LEEWAY, can_address
from .file import Message, MuxPage, message_of
from .layout import CLEARING, RELEASED, DbcLayout, DeviceLayout, RollingCounters, differing
from .settings import show_frame
from .signal import Values

# In seconds: how long each step of enabling or clearing is sent, and how long a start-up frame's answer may take.
STEP, ANSWERING = 0.02, 0.2


class DbcListener(Driver):
    """Reads the signals of a DBC block, streamed or in answer to a sync."""

    speeds = (125_000, 250_000, 500_000, 1_000_000)

    def __init__(self, port: Port, layout: DbcLayout, timeout: float, dt: float) -> None:
        Driver.__init__(self, port, len(layout.parts))
        self.layout = layout
        self.timeout = timeout
        self.dt = dt
        self.feedback = "polled" if layout.sync else "streamed"
        self.latest: Values = {}  # each signal's last value
        self._counters = RollingCounters(layout.counters)
        self._readers: dict[tuple[int, bool], tuple[Message, list[int]]] = {}
        for message in map(layout.messages.__getitem__, layout.cycles):
            users = [i for i, part in enumerate(layout.parts) if message.name in part.read]
            self._readers[message.address] = message, users
        self._received_at: dict[str, float] = {}  # by signal
        self._never_received = {key for part in layout.parts for key in part.read_keys}
        self._awaited = [set(part.sample_keys) for part in layout.parts]
        self._watched = [self._watched_by(part) for part in layout.parts]
        self._synced_at = -math.inf
        self._answered = False

    def decode(self, frame: Frame) -> None:
        if not (reader := self._readers.get((frame.id, frame.extended))):
            return
        message, users = reader
        values = message.decode(frame.data, self.layout.listened[message.name])
        if not values or self.layout.repeats(values, self.latest):
            return
        now = self.bus.clock.now()
        self.latest |= values
        self._received_at |= dict.fromkeys(values, now)
        self._never_received.difference_update(values)
        for i in users:
            part = self.layout.parts[i]
            self._awaited[i].difference_update(values)
            if self._never_received.isdisjoint(part.read_keys):
                if not self._awaited[i]:
                    self._awaited[i] = set(part.sample_keys)
                    self._answered = True
                    self._take_sample(i, now)
                self._take_state(i, now)

    def ask(self) -> None:
        if self._never_received:
            for frame, _ in self.layout.wake:
                self.bus.send(frame)
        if not (page := self.layout.sync_page):
            return
        now = self.bus.clock.now()
        synced_at = self._synced_at
        self._synced_at = -math.inf
        # Another block's sync serves, unless its answers have been thrown away since.
        if now - synced_at < self.dt / 2 and (not self._answered or any(self.samples)):
            return
        self._send(page, self.layout.constants)
        for each in self.bus.drivers:
            if isinstance(each, DbcListener) and each.layout.sync and each.layout.sync.address == page.message.address:
                each._awaited = [set(part.sample_keys) for part in each.layout.parts]
                each._answered = False
                each._synced_at = -math.inf if each is self else now

    def seconds_on_wire(self, dt: float, driven: bool) -> float:
        layout = self.layout
        shares = [
            (layout.messages[name], dt / cycle if cycle else len(layout.reported[name]))
            for name, cycle in layout.cycles.items()
        ]
        shares += [(page.message, 1) for page in [layout.sync_page, *(self._driving_pages() if driven else ())] if page]
        return sum(share * self.port.frame_seconds(message.blank) for message, share in shares)

    def addresses(self) -> Collection[Hashable]:
        own = (message for message in self.layout.messages.values() if message is not self.layout.sync)
        return [can_address(*message.address) for message in own]

    def label(self, index: int) -> str:
        return " and ".join(self.layout.parts[index].read)

    def _driving_pages(self) -> list[MuxPage]:
        return []

    def _watched_by(self, part: DeviceLayout) -> dict[str, str]:
        """For each message or page that only tells its state: a name for it, and a signal in it."""
        keys = [*part.healthy, *part.enabled]
        messages = {message_of(key): key for key in keys if message_of(key) in part.watched}
        return messages | {key: key for key in keys if self.layout.signal(key).conditions}

    def _send(self, page: MuxPage, values: Values) -> None:
        self.bus.send(page.encode(values | self._counters.advance(page)))

    def _readings(self, i: int) -> dict[str, float] | None:
        """A device's readings by role, or None if one is outside its signal's range, which stands for no value."""
        readings: dict[str, float] = {}
        for role, signal in self.layout.parts[i].readings.items():
            if not signal.low <= (raw := self.latest[signal.key]) <= signal.high:
                return None
            readings[role] = signal.value(raw)
        return readings

    def _take_sample(self, i: int, now: float) -> None:
        if readings := self._readings(i):
            self.samples[i] = tuple(readings.values())

    def _take_state(self, i: int, now: float) -> None:
        wrong = differing(self.layout.parts[i].healthy, self.latest)
        found = [self.layout.signal(key).shown(self.latest[key]) for key in wrong]
        found += [
            f"nothing in {name} any more"
            for name, key in self._watched[i].items()
            if now - self._received_at[key] > self.timeout
        ]
        self.faults[i] = ", ".join(found)


class DbcDrives(DbcListener, Drives):
    """Commands the drives of a DBC block, through their steps of enabling, releasing and clearing."""

    def __init__(self, port: Port, layout: DbcLayout, timeout: float, dt: float, *common: Any) -> None:
        Drives.__init__(self, port, *common)
        DbcListener.__init__(self, port, layout, timeout, dt)
        by_host = {HOLD: Stop(TORQUE, live=True), DAMP: Stop(TORQUE, live=True)}
        by_drive = {HOLD: Stop(self.mode, live=layout.watchdog != math.inf)}
        self.stops = {self.mode: (by_host if self.mode == TORQUE else by_drive) | {RELEASE: Stop(RELEASE)}}
        # In position mode a target across the seam would send a drive the long way round.
        commanded = any(part.by_position for part in layout.parts)
        if not commanded and all(part.readings["position"].spans(math.tau) for part in layout.parts):
            self.wraps = math.tau
        self.last_step = max(layout.parts[0].states, default=0)
        # The guardian's copy is made before `enable`, and must go on from where that ends.
        self._states = [self.last_step] * len(self.ids)
        self._stepped_at = 0.0
        self._commands: dict[tuple[int, ...], tuple[list[MuxPage], Values]] = {}
        self._positions = [0.0] * len(self.ids)
        self._position_at = [math.nan] * len(self.ids)
        self._commanded = [0.0] * len(self.ids)
        self._efforts = [0.0] * len(self.ids)
        self._overloaded: set[int] = set()  # since the last `halt`
        self._yielded: dict[tuple[int, Setpoint], Setpoint] = {}
        self._answer_id: tuple[int, bool] | None = None
        self._answers: list[Frame] = []

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the drives' states: the guardian would release one that was off when its copy was made."""
        unknown = {key: math.nan for part in self.layout.parts for key in part.enabled}
        return super().__getstate__() | {"latest": self.latest | unknown}

    def decode(self, frame: Frame) -> None:
        if (frame.id, frame.extended) == self._answer_id:
            self._answers.append(frame)
        super().decode(frame)

    def configure(self) -> None:
        for frame, wanted in self.layout.startup:
            self._answer_id = wanted and (wanted.id, wanted.extended)
            self._answers = []
            self.bus.send(frame)
            self.bus.wait(lambda: self._answers, ANSWERING if wanted else STEP)
            self._answer_id = None
            if wanted and not (self._answers and self._answers[0].data.startswith(wanted.data)):
                found = show_frame(self._answers[0]) if self._answers else "nothing"
                sent = f"is not set up: {show_frame(frame)} was answered by {found}, not {show_frame(wanted)}"
                raise Refusal(0, f"{sent}. Check `startup` against the device's manual.")

    def clear_faults(self) -> None:
        parts = self.layout.parts
        faulted = self.faulted()
        if CLEARING not in parts[0].states:
            raise Refusal(faulted[0], f"reports {self.faults[faulted[0]]}. Say with `clear` how to reset it.")
        touched = {name for i in faulted for name in parts[i].sends(CLEARING)}
        for i, part in enumerate(parts):
            may_hold = self.enabled[i] or (self.enabled[i] is None and self.layout.watchdog in (None, math.inf))
            if i not in faulted and may_hold and not touched.isdisjoint(part.sends(RELEASED)):
                cure = "Support it, and run `blockrun release` first."
                raise Refusal(i, f"would go limp, as it shares a message with a faulted joint. {cure}")
        for state in (RELEASED, CLEARING, RELEASED):  # a reset may need an edge
            states = [state if i in faulted else RELEASED for i in range(len(parts))]
            pages, values = self._compose([Setpoint(RELEASE)] * len(parts), states)
            for page in pages:
                if page.message.name in touched:
                    self._send(page, values)
            self.bus.listen(STEP)

    def enable(self, setpoints: Sequence[Setpoint]) -> None:
        # The first steps would switch off a drive that is still holding.
        self._states = [self.last_step if enabled else 0 for enabled in self.enabled]
        self._stepped_at = self.bus.clock.now()
        self.command(setpoints)

    def command(self, setpoints: Sequence[Setpoint]) -> None:
        if min(self._states) < self.last_step and (now := self.bus.clock.now()) - self._stepped_at >= STEP:
            self._states = [state + (0 <= state < self.last_step) for state in self._states]
            self._stepped_at = now
        self._send_setpoints(setpoints)

    def halt(self, setpoints: Sequence[Setpoint]) -> None:
        # Its enable signal could switch a drive on again that has gone off by itself.
        off = [enabled is False for enabled in self.enabled]
        self._send_setpoints(
            [Setpoint(RELEASE) if off[i] else self._yielding(i, each) for i, each in enumerate(setpoints)]
        )
        self._overloaded.clear()

    def halted(self, setpoints: Sequence[Setpoint]) -> list[bool]:
        return [halted and i not in self._overloaded for i, halted in enumerate(super().halted(setpoints))]

    def _yielding(self, i: int, setpoint: Setpoint) -> Setpoint:
        """The setpoint, drawn towards the joint for as long as the drive does not keep to max_effort."""
        if setpoint.kind == POSITION and i in self._overloaded:
            lead = (self._commanded[i] - self._positions[i]) * self.axes[i].max_effort / abs(self._efforts[i])
            self._yielded[i, setpoint] = Setpoint(POSITION, self._positions[i] + lead)
        return self._yielded.get((i, setpoint), setpoint)

    def _send_setpoints(self, setpoints: Sequence[Setpoint]) -> None:
        pairs = zip(setpoints, self._states, strict=True)
        self._states = [RELEASED if setpoint.kind == RELEASE else state for setpoint, state in pairs]
        pages, values = self._compose(setpoints, self._states)
        for page in pages:
            self._send(page, values)

    def _compose(self, setpoints: Sequence[Setpoint], states: Sequence[int]) -> tuple[list[MuxPage], Values]:
        if (key := tuple(states)) not in self._commands:
            self._commands[key] = self.layout.commands_for(states)
        pages, values = self._commands[key]
        for i, (part, (kind, value)) in enumerate(zip(self.layout.parts, setpoints, strict=True)):
            if kind == RELEASE and self.mode == POSITION:
                value = self._positions[i]
            if part.command:
                self._commanded[i] = value
                values[part.command.key] = part.command.raw(value)
        # A release goes before the setpoint that comes with it.
        return pages[::-1] if max(states) < 0 else pages, values

    def _driving_pages(self) -> list[MuxPage]:
        return self.layout.commands_for([self.last_step] * len(self.ids))[0]

    def _take_sample(self, i: int, now: float) -> None:
        if not (readings := self._readings(i)):
            return
        position = readings["position"]
        velocity = readings.get("velocity")
        if velocity is None and math.isfinite(elapsed := now - self._position_at[i]):
            # Frames are read in bunches, so the time between two is rounded to whole cycles.
            cycle = max(self.layout.cycles[name] for name in self.layout.parts[i].sampled) or self.dt
            moved = math.remainder(position - self._positions[i], self.wraps or math.inf)
            velocity = moved / (cycle * max(round(elapsed / cycle), 1))
        self._positions[i] = position
        self._position_at[i] = now
        self._efforts[i] = readings.get("effort", self._commanded[i] if self.mode == TORQUE else 0.0)
        if self.driving and self.mode != TORQUE and abs(self._efforts[i]) > EFFORT_LEEWAY * self.axes[i].max_effort:
            self._overloaded.add(i)
        else:
            self._overloaded.discard(i)
        if velocity is not None:
            self.samples[i] = position, velocity, self._efforts[i]

    def _take_state(self, i: int, now: float) -> None:
        super()._take_state(i, now)
        if (wanted := self.layout.parts[i].enabled) and not any(math.isnan(self.latest[key]) for key in wanted):
            self.note_enabled(i, not differing(wanted, self.latest))
        if i in self._overloaded and not self.faults[i]:
            self.faults[i] = f"a torque of {abs(self._efforts[i]) / self.axes[i].max_effort:.0%} of its max_effort"
