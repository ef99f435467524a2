"""Turns a block's parameters into its layout, and refuses what is impossible or unsafe."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any

from ....runtime import Invalid
from ....runtime.errors import suggest
from ....runtime.units import Unit, parse_unit, show_unit
from ...driver import POSITION, RELEASE, TORQUE, Axis
from ...joints import LIMITS, UNITS
from .file import MuxPage, message_of, read_dbc
from .layout import CLEARING, RELEASED, DbcLayout, DeviceLayout, differing, messages_of
from .params import READ, SENT, DbcBlock, DbcServoBlock
from .signal import DbcSignal, Values
from .units import conversion

MOST_STEPS = 20
# The guardian takes over after 1.5 timeouts, and a drive must not let go before.
LEAST_WATCHDOG_TIMEOUTS = 2


@contextmanager
def about_param(param: str) -> Iterator[None]:
    """Point the errors that are raised within at this parameter, unless they name another."""
    try:
        yield
    except Invalid as error:
        error.param = error.param or param
        raise


class LayoutBuilder:
    """Looks a block's signals up in its DBC. `substitutions` has, by joint, what <joint> and <id> stand for."""

    def __init__(self, block: DbcBlock, substitutions: Sequence[Mapping[str, str]] = ({},)) -> None:
        self.block = block
        self.substitutions = substitutions
        with about_param("dbc"):
            self.dbc = read_dbc(block.dbc)
        with about_param("units"):
            self.units = {signal.key: str(text) for key, text in block.units.items() for signal in self.signals(key)}

    def signals(self, name: str) -> list[DbcSignal]:
        """The signal of this name for each joint."""
        return [self.dbc.signal(_substituted(name, each)) for each in self.substitutions]

    def in_si(self, signal: DbcSignal) -> tuple[DbcSignal, Unit | None]:
        text = self.units.get(signal.key, signal.unit)
        try:
            size, unit, zero = conversion(text)
        except Invalid:
            found = f"{signal.key} is in {text[:60]!r}, which is unknown or has more than one meaning"
            cure = f"Say what one of them is, like `units: {{{signal.key}: 9.81 m/s^2}}`, or give a plain number."
            raise Invalid(f"{found}. {cure}", param="units" if signal.key in self.units else "") from None
        return signal.scaled(size, zero), unit

    def assigned(self, param: str, given: Mapping[str, Any], parts: Sequence[DeviceLayout]) -> list[Values]:
        """The raw values that a parameter gives each device: to those with the signal's message, or else to all."""
        values = [Values() for _ in parts]
        with about_param(param):
            for name, value in given.items():
                signals = self.signals(name) * (len(parts) // len(self.substitutions))
                owners = [i for i, part in enumerate(parts) if message_of(name) in _own_messages(part)]
                for i in owners or range(len(parts)):
                    values[i][signals[i].key] = _raw(signals[i], value)
        return values

    def layout(self, parts: list[DeviceLayout], spare: bool = False) -> DbcLayout:
        """The checked layout. With `spare`, values may be left over for unsent messages, as when u is unwired."""
        block = self.block
        for part, healthy in zip(parts, self.assigned("healthy", block.healthy, parts), strict=True):
            part.healthy = healthy
        constants = {
            key: raw for each in self.assigned("constants", block.constants, parts) for key, raw in each.items()
        }
        with about_param("counters"):
            counters = list({each.key: each for name in block.counters for each in self.signals(name)}.values())
        with about_param("sync"):
            sync = self.dbc.message(block.sync) if block.sync else None
        cycles = self._cycles(parts)
        sent = [name for part in parts for state in part.states for name in part.sends(state)]
        if sync:
            sent.append(sync.name)
        if both := [name for name in sent if name in cycles]:
            raise Invalid(f"{both[0]} would be both sent and read. Name the host's messages and the device's apart.")
        messages = {name: self.dbc.message(name) for name in [*cycles, *sent]}
        if not spare and (idle := [each.key for each in counters if message_of(each.key) not in messages]):
            raise Invalid(f"{idle[0]} would have no effect, as its message is not in use. Remove it.", param="counters")
        for message in messages.values():
            if message.blank.fd and not block.data_bitrate:
                raise Invalid(f"{message.name} is a CAN FD message. Add the bus's `data_bitrate`.")
        layout = DbcLayout(parts, messages, cycles, constants, counters, sync, block.wake)
        if layout.sync_page:
            _check_complete(layout, layout.sync_page, constants, "")
        if not spare:
            _check_constants(layout)
        self._check_timeout(layout)
        return layout

    def _check_timeout(self, layout: DbcLayout) -> None:
        timeout = self.block.timeout
        for name, cycle in layout.cycles.items():
            pages = len(layout.reported[name])
            period = cycle * pages
            if 2 * period > timeout * (1 + 1e-9):
                what = f"each of {pages} pages of {name}" if pages > 1 else name
                found = f"{what} comes every {period:g} s, too seldom for a timeout of {timeout:g} s"
                raise Invalid(f"{found}. Set `timeout` to at least {2 * period:g} s.", param="timeout")

    def _cycles(self, parts: Sequence[DeviceLayout]) -> dict[str, float]:
        block = self.block
        cycles = dict[str, float]()
        if block.sync and block.cycle:
            raise Invalid("devices either answer `sync` or stream at `cycle`. Remove one.", param="cycle")
        sampled = [name for part in parts for name in part.sampled]
        for name in [*sampled, *(name for part in parts for name in part.watched)]:
            own = self.dbc.message(name).cycle
            cycles[name] = (0.0 if block.sync else block.cycle or own) if name in sampled else own or block.cycle or 0.0
            if not cycles[name] and not block.sync:
                cure = "Add `cycle` if it is streamed, or `sync` if it answers a message."
                raise Invalid(f"the DBC gives {name} no cycle time. {cure}")
        return cycles


class ServoLayoutBuilder(LayoutBuilder):
    """The builder of a layout for drives, which adds commands, the states of enabling, and the watchdog."""

    block: DbcServoBlock  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, block: DbcServoBlock) -> None:
        ids = map(str, block.ids.tolist())
        super().__init__(block, [{"joint": name, "id": number} for name, number in zip(block.joints, ids, strict=True)])

    def servo_layout(self, axes: Sequence[Axis], watchdog: float) -> DbcLayout:
        block = self.block
        with about_param("signals"):
            for role in ("position", "command") if block.driven else ("position",):
                if role not in block.signals:
                    raise Invalid(f"`signals` has no {role}. Add `{role}: MESSAGE.SIGNAL`.")
            read = {role: self._role(role, unit) for role, unit in READ.items() if role in block.signals}
        parts = [DeviceLayout({role: each[i] for role, each in read.items()}) for i in range(len(axes))]
        for part, enabled in zip(parts, self.assigned("enabled", block.enabled, parts), strict=True):
            part.enabled = enabled
        if not block.driven:
            return self.layout(parts, spare=True)
        with about_param("signals"):
            self._add_commands(parts, axes)
        self._add_states(parts)
        with about_param("watchdog"):
            seconds = self._add_watchdog(parts, watchdog)
        layout = self.layout(parts)
        layout.startup = block.startup
        layout.watchdog = seconds
        self._check_states(layout)
        return layout

    def _role(self, role: str, unit: str) -> list[DbcSignal]:
        names, joints = self.block.signals[role], self.block.joints
        if len(names) not in (1, len(joints)):
            raise Invalid(f"found {len(names)} signals as the {role} of {len(joints)} joints. Give one for each.")
        signals = self.signals(names[0]) if len(names) == 1 else [self.dbc.signal(name) for name in names]
        if role not in SENT and len({signal.key for signal in signals}) < len(joints):
            raise Invalid(f"two joints have one signal as their {role}. Put <joint> or <id> in it, or give a list.")
        return [self._in_unit(unit, signal, i) for i, signal in enumerate(signals)]

    def _in_unit(self, wanted: str, signal: DbcSignal, i: int) -> DbcSignal:
        signal, unit = self.in_si(signal)
        if wanted == "N m" and unit == parse_unit("A")[1]:
            if self.block.torque_constant is None:
                raise Invalid(f"{signal.key} is a current. Add the `torque_constant`, in N m/A at the device's shaft.")
            return signal.scaled(float(self.block.torque_constant[i]))
        if unit != parse_unit(wanted)[1]:
            found = (
                f"{signal.key} {'has no unit' if unit is None else f'is in {show_unit(unit)}'}, but must be in {wanted}"
            )
            cure = f"Name another, or say what one of its units is, like `units: {{{signal.key}: 0.01 {wanted}}}`."
            raise Invalid(f"{found}. {cure}")
        return signal

    def _add_commands(self, parts: Sequence[DeviceLayout], axes: Sequence[Axis]) -> None:
        block = self.block
        if block.mode != TORQUE and not {"effort", "max_effort"} & set(block.signals):
            cure = "Add a `max_effort` signal that sets the drive's limit, or an `effort` signal to watch."
            raise Invalid(f"in {block.mode} mode nothing would enforce max_effort. {cure}")
        sent = {role: self._role(role, unit) for role, unit in SENT.items() if role in block.signals}
        commands = self._role("command", UNITS[block.mode])
        for i, (part, axis, command) in enumerate(zip(parts, axes, commands, strict=True)):
            most = axis.max_effort if block.mode == TORQUE else axis.max_speed
            part.by_position = block.mode == POSITION
            part.command = command if part.by_position else command.within(-most, most)
            limited = {role: [each] for role, each in part.readings.items()}
            limited.setdefault("effort" if block.mode == TORQUE else block.mode, []).append(command)
            for role, limit in (("velocity", "max_speed"), ("effort", "max_effort")):
                for signal in limited.get(role, ()):
                    _check_carried(signal, limit, block.joints[i], -getattr(axis, limit), getattr(axis, limit))
            ends = ("min", "max") if block.sign[i] > 0 else ("max", "min")  # the joint's, at the device's min and max
            for signal in limited[POSITION]:
                for limit, end in zip(ends, (axis.min, axis.max), strict=True):
                    _check_carried(signal, limit, block.joints[i], end)
            for role, signals in sent.items():
                if math.isnan(value := getattr(axis, role)):
                    raise Invalid(f"{signals[i].key} is to carry {role}, which is not given. Add `{role}`.")
                _check_carried(signals[i], role, block.joints[i], value)
                part.settings[signals[i].key] = (
                    _raw_limit(signals[i], role, value) if role in LIMITS else signals[i].raw(value)
                )
        for key in {key for part in parts for key in part.settings}:
            if len({part.settings[key] for part in parts if key in part.settings}) > 1:
                raise Invalid(f"the joints share {key}, but differ in its value. Give them the same.")

    def _add_states(self, parts: Sequence[DeviceLayout]) -> None:
        block = self.block
        if not block.release and (block.mode != TORQUE or block.enable):
            cure = "Add `release`, with the values that switch the drive off, and `enable`."
            raise Invalid(f"nothing says how to let these joints go limp. {cure}")
        if len(block.enable) > MOST_STEPS:
            raise Invalid(f"found {len(block.enable)} steps. Give at most {MOST_STEPS}.", param="enable")
        if len(block.enable) > 1 and not block.enabled:
            cure = "Add `enabled`, with the values by which it shows that it is on."
            raise Invalid(f"these steps would switch off a drive that is still holding. {cure}", param="enable")
        releases = self.assigned("release", block.release, parts)
        steps = [self.assigned("enable", step, parts) for step in block.enable or [{}]]
        clears = self.assigned("clear", block.clear, parts)
        for i, part in enumerate(parts):
            part.states = {RELEASED: releases[i]}
            values = Values()
            for number, step in enumerate(steps):
                part.states[number] = values = values | step[i]
            if block.release and not (values and differing(releases[i], values)):
                found = f"nothing tells driving from released for {block.joints[i]}"
                raise Invalid(f"{found}. Give `enable` and `release` different values for it.", param="release")
            if block.clear:
                part.states[CLEARING] = releases[i] | clears[i]

    def _add_watchdog(self, parts: Sequence[DeviceLayout], wanted: float) -> float | None:
        given = self.block.watchdog
        least = LEAST_WATCHDOG_TIMEOUTS * self.block.timeout
        if given == "off":
            return math.inf
        if isinstance(given, str):
            signals = [self._in_unit("s", signal, i) for i, signal in enumerate(self.signals(given))]
            for part, signal in zip(parts, signals, strict=True):
                part.settings[signal.key] = signal.raw(wanted)
            given = min(signal.value(signal.raw(wanted)) for signal in signals)
        if given is not None and given < least * (1 - 1e-9):
            found = f"the drives would let go after {given:g} s, before a hung run is noticed"
            raise Invalid(f"{found}. Make their watchdog at least {least:g} s, or `timeout` at most half of it.")
        return given

    def _check_states(self, layout: DbcLayout) -> None:
        parts, block = layout.parts, self.block
        commands = {part.command.key: 0.0 for part in parts if part.command}
        taken = [*commands, *(each.key for each in layout.counters), *{key for part in parts for key in part.settings}]
        given = {*layout.constants, *(key for part in parts for values in part.states.values() for key in values)}
        if twice := [key for key in taken if key in given or taken.count(key) > 1]:
            raise Invalid(f"{twice[0]} is given its value in two places. Remove one.")
        for state in parts[0].states:
            words = {RELEASED: " at a release", CLEARING: " as a fault is cleared"}.get(state, " while driving")
            for i in range(len(parts)):
                for others in dict.fromkeys((state, RELEASED)):
                    pages, values = layout.commands_for([state if j == i else others for j in range(len(parts))])
                    for page in pages:
                        _check_complete(layout, page, values | commands, words)
        joints = list(zip(block.joints, parts, block.stop, strict=True))
        releasing = {key for _, part, stop in joints if stop == RELEASE for key in part.states[RELEASED]}
        for name, part, stop in joints:
            if stop != RELEASE and (shared := releasing.intersection(part.states[RELEASED])):
                found = f"{min(shared)} releases {name} along with another joint"
                raise Invalid(f"{found}, so their stops cannot differ. Give them the same.", param="stop")


def _substituted(name: str, substitutions: Mapping[str, str]) -> str:
    for word, text in substitutions.items():
        name = name.replace(f"<{word}>", text)
    return name


def _own_messages(part: DeviceLayout) -> list[str]:
    return [*part.sampled, *messages_of([part.command.key] if part.command else [])]


def _raw(signal: DbcSignal, value: Any) -> float:
    if isinstance(value, str):
        by_name = {name: raw for raw, name in signal.choices.items()}
        if value not in by_name:
            cure = suggest(value, by_name) if by_name else "Give a bare number, in the DBC's unit."
            raise Invalid(f"{signal.key} has no value named {value[:60]!r}. {cure}")
        value = signal.value(by_name[value])
    low, high = signal.span
    if not low - 1e-9 <= value <= high + 1e-9:
        raise Invalid(f"{signal.key} cannot be {str(value)[:30]}. Give it a value from {low:g} to {high:g}.")
    return signal.raw(value)


def _raw_limit(signal: DbcSignal, param: str, value: float) -> float:
    """A limit's raw value, rounded down but not to 0, which a drive may take for no limit."""
    raw = signal.within(-math.inf, value).raw(value)
    if not 0 < signal.value(raw) <= value * (1 + 1e-6):
        raise Invalid(f"{signal.key} cannot carry a {param} as small as {value:g}, in SI units. Raise it.", param=param)
    return raw


def _check_carried(signal: DbcSignal, param: str, joint: str, *values: float) -> None:
    for value in values:
        if math.isfinite(value) and not signal.carries(value):
            low, high = signal.span
            found = f"the {param} of {joint} is {value:g} at the device, but {signal.key} goes from {low:g} to {high:g}"
            raise Invalid(f"{found}, in SI units. Keep it within that.", param=param)


def _check_constants(layout: DbcLayout) -> None:
    pages = [layout.sync_page] if layout.sync_page else []
    for state in layout.parts[0].states:
        pages += layout.commands_for([state] * len(layout.parts))[0]
    for key, raw in layout.constants.items():
        if not any(key in page.signals and page.selected.get(key, raw) == raw for page in pages):
            raise Invalid(f"{key} would have no effect, as no frame with it is sent. Remove it.", param="constants")


def _check_complete(layout: DbcLayout, page: MuxPage, values: Values, when: str) -> None:
    """Refuse a signal with no value, unless its bits lie within or around those of others that do."""
    name = page.message.name
    given = {*values, *page.selected, *(signal.key for signal in layout.counters)}
    if flaws := list(page.message.flaws.values()):
        raise Invalid(f"{name} is sent, but {flaws[0]}")
    masks = {key: signal.field.mask for key, signal in page.signals.items() if key in given}
    for one, other in combinations(masks, 2):
        if masks[one] & masks[other]:
            raise Invalid(f"{one} and {other} share bits, and both have a value{when}. Remove one.")
    filled = sum(masks.values())
    for key, signal in page.signals.items():
        mask = signal.field.mask
        if mask & ~filled and not any(each & mask == each for each in masks.values()):
            cure = f"Add it to `constants`, `counters`{', `enable` or `release`' if when else ''}."
            raise Invalid(f"{name} is sent, but {key} has no value{when}. {cure}")
