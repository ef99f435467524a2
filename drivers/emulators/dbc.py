"""Devices that behave as a block's DBC description says they do."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle

from ..driver import POSITION, TORQUE
from ..links import Frame
from ..protocols.dbc import (
    CLEARING,
    RELEASED,
    DbcDrives,
    DbcListener,
    DbcSignal,
    MuxPage,
    RollingCounters,
    Values,
    differing,
)
from .firmware import Drive, Every, Firmware, Motor, Reply

_ROLES = {"value": 0, "position": 0, "velocity": 1, "effort": 2}


class DbcFirmware(Firmware):
    """Devices that send a DBC block's messages.

    A message that several devices share comes from the first. All are silent until every `wake` frame has come. Of a
    multiplexed message they send the pages that are used: all at a sync, or one in each cycle.
    """

    def __init__(self, driver: DbcListener, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.layout = layout = driver.layout
        self.faults = [""] * len(motors)
        self._asleep = {frame for frame, _ in layout.wake}
        self._counters = RollingCounters(layout.counters)
        self._streams = [
            (Every(period), cycle(layout.reported[name])) for name, period in layout.cycles.items() if period
        ]
        self._answers = [page for name, period in layout.cycles.items() if not period for page in layout.reported[name]]
        self._senders = {
            name: [i for i, part in enumerate(layout.parts) if name in part.read] for name in layout.cycles
        }

    def receive(self, frame: Frame, now: float) -> Iterable[Reply]:
        self._asleep.discard(frame)
        if self.layout.sync and (frame.id, frame.extended) == self.layout.sync.address:
            return self._report(self._answers)
        return ()

    def cycle(self, now: float) -> Iterable[Reply]:
        return self._report(next(pages) for every, pages in self._streams if every.due(now))

    def overload(self, device: int) -> None:
        self.faults[device] = "overload"

    def _report(self, pages: Iterable[MuxPage]) -> Iterator[Reply]:
        if self._asleep:
            return
        for page in pages:
            senders = self._senders[page.message.name]
            values = Values()
            for i in senders:
                part = self.layout.parts[i]
                values |= part.healthy | part.enabled
                values |= {each.key: each.raw(self._measured(i, role)) for role, each in part.readings.items()}
            for i in senders:
                part = self.layout.parts[i]
                values |= self._other_than({} if self.motors[i].drive else part.enabled, "")
                values |= self._other_than(part.healthy if self.faults[i] else {}, self.faults[i])
            yield Reply(senders[0], page.encode(values | self._counters.advance(page)))

    def _measured(self, i: int, role: str) -> float:
        value = self.motors[i].sample[_ROLES[role]]
        signal = self.layout.parts[i].readings[role]
        if role == "position" and signal.spans(math.tau):
            return (value - signal.span[0]) % math.tau + signal.span[0]
        return value

    def _other_than(self, values: Values, meaning: str) -> Values:
        return {key: _other(self.layout.signal(key), raw, meaning) for key, raw in values.items()}


class DbcDriveFirmware(DbcFirmware):
    """Drives that come on after every `startup` frame and then each step of `enable`, in order.

    A drive's watchdog switches it off, and latches a fault if it has a signal for one.
    """

    driver: DbcDrives

    def __init__(self, driver: DbcDrives, motors: Sequence[Motor], dt: float) -> None:
        super().__init__(driver, motors, dt)
        self.told: Values = {}
        self._states = [RELEASED] * len(motors)
        self._fed_at = [0.0] * len(motors)
        self._unset = {frame for frame, _ in self.layout.startup}
        self._addressed = [{name for state in part.states for name in part.sends(state)} for part in self.layout.parts]
        self._commands = {
            each.address: each for name, each in self.layout.messages.items() if name not in self._senders
        }

    def receive(self, frame: Frame, now: float) -> Iterable[Reply]:
        self._unset.discard(frame)
        message = self._commands.get((frame.id, frame.extended))
        values = message.decode(frame.data, message.signals.values()) if message and not self._asleep else {}
        if message and values and not self.layout.repeats(values, self.told):
            self.told |= values
            for i, names in enumerate(self._addressed):
                if message.name in names:
                    self._fed_at[i] = now
                    self._obey(i, values)
        answers = [answer for sent, answer in self.layout.startup if answer and sent == frame]
        padded = (Reply(0, answer._replace(data=answer.data.ljust(8, b"\0"))) for answer in answers)
        return [*padded, *super().receive(frame, now)]

    def cycle(self, now: float) -> Iterable[Reply]:
        for i, motor in enumerate(self.motors):
            if motor.drive and now - self._fed_at[i] > (self.layout.watchdog or self.driver.watchdog):
                self.faults[i] = "watchdog" if self.layout.parts[i].healthy else ""
                self._states[i] = RELEASED
                motor.drive = None
        return super().cycle(now)

    def overload(self, device: int) -> None:
        super().overload(device)
        self._states[device] = RELEASED
        self.motors[device].drive = None

    def _obey(self, i: int, news: Values) -> None:
        part, last = self.layout.parts[i], self.driver.last_step

        def told(state: int) -> bool:
            values = part.states.get(state, {})
            return not news.keys().isdisjoint(values) and not differing(values, self.told)

        if told(CLEARING):
            self.faults[i] = ""
        if told(RELEASED) or self.faults[i] or self._unset:
            self._states[i] = RELEASED
        elif told(self._states[i] + 1) or not part.states[last]:
            self._states[i] = min(self._states[i] + 1, last)
        else:
            self._states[i] = next((step for step in range(self._states[i], -1, -1) if told(step)), self._states[i])
        self.motors[i].drive = self._drive(i) if self._states[i] == last else None

    def _drive(self, i: int) -> Drive:
        command = self.layout.parts[i].command
        motor = self.motors[i]
        mode = self.driver.mode
        assert command
        value = command.value(self.told.get(command.key, command.raw(0)))
        limit = self.driver.axes[i].max_effort
        if mode == TORQUE:
            return Drive(torque=value)
        if mode == POSITION:
            return Drive(value, 0, motor.kp, motor.kd, limit=limit)
        # Asked for no speed, a real drive's integrator keeps it where it is.
        still = abs(value) < command.step / 2 + 1e-12
        anchor = motor.drive.position if motor.drive and motor.drive.kp else motor.sample[0]
        return Drive(anchor, value, motor.kp * still, motor.kd, limit=limit)


def _other(signal: DbcSignal, raw: float, meaning: str) -> float:
    """Any value but this one: the one that the DBC names so, if there is one."""
    named = (each for each, name in signal.choices.items() if meaning and meaning in name.lower() and each != raw)
    return next(named, signal.low if raw > signal.low else signal.after(raw))
