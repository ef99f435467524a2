"""What a block sends and reads, with every name looked up in the DBC and every value in its raw form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ....runtime import Invalid
from .file import Message, MuxPage, message_of
from .settings import Exchange
from .signal import DbcSignal, Values

# A joint's states, beside the steps of enabling, which count from 0.
CLEARING, RELEASED = -2, -1
# A message's name, and the values that its switches must have.
Selection = tuple[str, Values]


@dataclass
class DeviceLayout:
    """One joint or channel. The signals in `readings` and `command` are scaled to SI.

    `states` holds the values that put a joint in each state, and `settings` those that go along while it drives.
    With `by_position` no command is neutral, so a release goes without one if it can.
    """

    readings: dict[str, DbcSignal]
    healthy: Values = field(default_factory=dict)
    enabled: Values = field(default_factory=dict)
    command: DbcSignal | None = None
    states: dict[int, Values] = field(default_factory=dict)
    settings: Values = field(default_factory=dict)
    by_position: bool = False

    @cached_property
    def sample_keys(self) -> frozenset[str]:
        return frozenset(signal.key for signal in self.readings.values())

    @cached_property
    def read_keys(self) -> frozenset[str]:
        return self.sample_keys.union(self.healthy, self.enabled)

    @cached_property
    def sampled(self) -> list[str]:
        """The messages that make up a sample."""
        return messages_of(signal.key for signal in self.readings.values())

    @cached_property
    def watched(self) -> list[str]:
        """The messages that only tell the device's state."""
        return [name for name in messages_of([*self.healthy, *self.enabled]) if name not in self.sampled]

    @cached_property
    def read(self) -> list[str]:
        return self.sampled + self.watched

    def sends(self, state: int) -> list[str]:
        """The messages that it may send in a state."""
        return messages_of([*([self.command.key] if self.command else []), *self.values_in(state)])

    def values_in(self, state: int) -> Values:
        return (self.settings if state >= 0 else {}) | self.states[state]


@dataclass
class DbcLayout:
    """All the messages and signals of one block.

    `cycles` has the period of each message that is read, or 0 for one that answers `sync`.

    `watchdog` is the devices' own time: infinite if they have none, and None if that is not known.
    """

    parts: list[DeviceLayout]
    messages: dict[str, Message]
    cycles: dict[str, float]
    constants: Values
    counters: list[DbcSignal]
    sync: Message | None
    wake: Sequence[Exchange]
    startup: Sequence[Exchange] = ()
    watchdog: float | None = None

    def signal(self, key: str) -> DbcSignal:
        return self.messages[message_of(key)].signals[key]

    @cached_property
    def listened(self) -> dict[str, list[DbcSignal]]:
        """The signals that are used of each message that is read."""
        keys = sorted({each.key for each in self.counters}.union(*(part.read_keys for part in self.parts)))
        return {name: [self.signal(key) for key in keys if message_of(key) == name] for name in self.cycles}

    @cached_property
    def reported(self) -> dict[str, list[MuxPage]]:
        """The pages of each message that bring those signals."""
        return {
            name: self._pages((name, _first_selection(signal)) for signal in signals)
            for name, signals in self.listened.items()
        }

    @cached_property
    def sync_page(self) -> MuxPage | None:
        return self.sync and self._pages([(self.sync.name, {})])[0]

    def repeats(self, values: Values, before: Values) -> bool:
        """Whether a frame's counter is the one that came before."""
        return any(each.key in values and values[each.key] == before.get(each.key) for each in self.counters)

    def commands_for(self, states: Sequence[int]) -> tuple[list[MuxPage], Values]:
        """What puts the joints in these states, but for commands and counters. A setpoint precedes what enables it.

        Where joints share a signal, the one that is furthest on wins: none is dropped for another's sake.
        """
        joints = list(zip(self.parts, states, strict=True))
        driving = {key: part.values_in(state) for part, state in joints if state >= 0 for key in part.states[RELEASED]}
        commands = list[Selection]()
        others = list[Selection]()
        values = dict(self.constants)
        for part, state in joints:
            shared = [driving[key] for key in part.states[RELEASED] if key in driving and state < 0]
            given = shared[0] if shared else part.values_in(state)
            if part.command and (state >= 0 or shared or self._commanded_when_off(part, given)):
                commands.append(self._selection(part.command.key, given))
        for part, state in sorted(joints, key=lambda pair: pair[1]):
            values |= part.settings
            if state >= 0 or driving.keys().isdisjoint(part.states[RELEASED]):
                given = part.values_in(state)
                others += [self._selection(key, given) for key in given]
                values |= given
        return self._pages([*commands, *others]), values

    def _commanded_when_off(self, part: DeviceLayout, given: Values) -> bool:
        """Whether a release has a command. Not if another page releases, as the command's might enable again."""
        assert part.command
        selections = [self._selection(key, given)[1] for key in given]
        elsewhere = any(
            each.switch.key in selected and not each.allows(selected[each.switch.key])
            for each in part.command.conditions
            for selected in selections
        )
        return not (part.by_position or elsewhere)

    def _selection(self, key: str, given: Values) -> Selection:
        """Where to send a signal, along with the `given` values."""
        signal = self.signal(key)
        values = self.constants | given
        selected = _first_selection(signal)
        for condition in signal.conditions:
            switch = condition.switch.key
            if condition.allows(values.get(switch)):
                selected[switch] = values[switch]
            elif condition.leaves_a_choice:
                raise Invalid(f"{key} is on several pages of its message. Choose one, with {switch} in `constants`.")
        if key in self._switches:
            selected[key] = values.get(key, 0)
        return message_of(key), selected

    def _pages(self, selections: Iterable[Selection]) -> list[MuxPage]:
        """The selections' pages. Those that agree share one, and a switch that none sets may be a constant."""
        merged: list[Selection] = []
        for name, selected in selections:
            for other_name, other in merged:
                if name == other_name and all(other.get(key, raw) == raw for key, raw in selected.items()):
                    other |= selected
                    break
            else:
                merged.append((name, dict(selected)))
        fixed = {key: raw for key, raw in self.constants.items() if key in self._switches}
        return [MuxPage(self.messages[name], fixed | selected) for name, selected in merged]

    @cached_property
    def _switches(self) -> set[str]:
        return {key for message in self.messages.values() for key in message.switches()}


class RollingCounters:
    """The rolling counters of a sender."""

    def __init__(self, counters: Sequence[DbcSignal]) -> None:
        self.counters = counters
        self.counts = {signal.key: signal.high for signal in counters}

    def advance(self, page: MuxPage) -> Values:
        """Advance the counters that a page carries, and give all the counts."""
        for signal in self.counters:
            if signal.key in page.signals:
                self.counts[signal.key] = signal.after(self.counts[signal.key])
        return self.counts


def _first_selection(signal: DbcSignal) -> Values:
    return {each.switch.key: each.values[0].start for each in signal.conditions}


def messages_of(keys: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(message_of, keys)))


def differing(wanted: Values, found: Mapping[str, float]) -> list[str]:
    return [key for key, raw in wanted.items() if found.get(key) != raw]
