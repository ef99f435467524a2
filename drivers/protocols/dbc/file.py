"""The messages of a DBC file. Only what is used is parsed and checked, so that a fault elsewhere does no harm."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from ....runtime import Invalid
from ....runtime.errors import suggest
from ....runtime.system import optional
from ...links import FD_LENGTHS, Frame, padded_length
from .signal import Condition, DbcSignal, Values, make_signal
from .text import Excerpt, excerpts

MOST_BYTES, DEEPEST = 4_000_000, 16  # of a file, and of switches within switches


class Message:
    """A DBC message. By key, `signals` are the sound ones, and `flaws` says what is wrong with each of the others."""

    def __init__(self, parsed: Any, excerpt: Excerpt) -> None:
        self.name: str = parsed.name
        self.size: int = parsed.length
        if not 0 <= self.size <= FD_LENGTHS[-1]:
            raise Invalid(f"{self.name} has {self.size} bytes, but a frame holds 64 at most. Use another message.")
        self.cycle: float = (parsed.cycle_time or 0) / 1000
        length = padded_length(self.size)
        self.blank = Frame(parsed.frame_id, bytes(length), parsed.is_extended_frame, parsed.is_fd or length > 8)
        self.address = self.blank.id, self.blank.extended
        self.signals: dict[str, DbcSignal] = {}
        self.flaws: dict[str, str] = {}
        self._add_signals(parsed.signals, excerpt)

    def switches(self) -> set[str]:
        return {each.switch.key for signal in self.signals.values() for each in signal.conditions}

    def decode(self, data: bytes, signals: Iterable[DbcSignal]) -> Values:
        """Decode the `signals` that a frame carries. A short frame has none, and further bytes are padding."""
        if len(data) < self.size:
            return {}
        return {
            signal.key: signal.field.unpack(data)
            for signal in signals
            if not signal.conditions or all(each.allows(each.switch.field.unpack(data)) for each in signal.conditions)
        }

    def _add_signals(self, parsed: list[Any], excerpt: Excerpt) -> None:
        by_name = dict(zip(excerpt.names, parsed, strict=True))
        times = Counter(excerpt.names)

        def signal(name: str, depth: int = 0) -> DbcSignal:
            key = f"{self.name}.{by_name[name].name}"
            conditions = ()
            if times[name] > 1:
                raise Invalid(f"{key} is defined twice. Correct the DBC.")
            if depth > DEEPEST:
                raise Invalid(f"the switches that select {key} go round in a circle. Correct the DBC.")
            if found := excerpt.switch_of(name):
                switch = signal(found[0], depth + 1)
                conditions = (*switch.conditions, Condition(switch, found[1]))
            return make_signal(key, by_name[name], self.size, conditions)

        for name, each in by_name.items():
            try:
                self.signals[f"{self.name}.{each.name}"] = signal(name)
            except Invalid as error:
                self.flaws[f"{self.name}.{each.name}"] = str(error)


class MuxPage:
    """A message as it is sent with its switches at the `selected` values. A plain message has one page."""

    def __init__(self, message: Message, selected: Mapping[str, float]) -> None:
        self.message = message
        self.selected = selected
        self.signals = {
            key: signal
            for key, signal in message.signals.items()
            if all(each.allows(selected.get(each.switch.key, 0)) for each in signal.conditions)
        }

    def encode(self, values: Values) -> Frame:
        """The frame with these values. The bits of a signal that has none are 0, unless another signal has them too."""
        bits = 0
        blank = self.message.blank
        for key, signal in self.signals.items():
            if (raw := self.selected.get(key, values.get(key))) is not None:
                bits |= signal.field.pack(raw)
        return blank._replace(data=bits.to_bytes(len(blank.data), "little"))


class Dbc:
    """A DBC file, whose messages are parsed as they are asked for."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._excerpts = excerpts(text)
        self._used: dict[str, Message] = {}
        if not self._excerpts:
            if text.strip():
                self._parse(text)  # for its account of what is wrong
            raise Invalid(f"{name} describes no message. Check that it is the right file.")

    def message(self, name: str) -> Message:
        if name not in self._excerpts:
            raise Invalid(f"the DBC has no message {name[:60]!r}. {suggest(name, self._excerpts)}")
        if name not in self._used:
            excerpt = self._excerpts[name]
            parsed = self._parse(excerpt.text())
            if [len(each.signals) for each in parsed] != [len(excerpt.names)]:
                raise Invalid(f"{name} is not one message with a signal on each line. Correct {self._name}.")
            self._used[name] = Message(parsed[0], excerpt)
        return self._used[name]

    def signal(self, key: str) -> DbcSignal:
        if "." not in key:
            known = [f"{name}.{signal}" for name, each in self._excerpts.items() for signal in each.names]
            raise Invalid(f"expected MESSAGE.SIGNAL, found {key[:60]!r}. {suggest(key, known)}")
        message = self.message(message_of(key))
        name = key.partition(".")[2]
        if key in message.flaws:
            raise Invalid(message.flaws[key])
        if key not in message.signals:
            known = [each.partition(".")[2] for each in message.signals]
            raise Invalid(f"{message.name} has no signal {name[:60]!r}. {suggest(name, known)}")
        return message.signals[key]

    def _parse(self, text: str) -> list[Any]:
        from cantools.database import load_string
        from cantools.database.errors import UnsupportedDatabaseFormatError

        try:
            database: Any = load_string(text, "dbc", strict=False, sort_signals=None)
        except UnsupportedDatabaseFormatError as error:
            cause = " ".join(str(error.e_dbc).split())[:200].rstrip(".")
            raise Invalid(f"{self._name} is not a valid DBC file: {cause}. Correct it, or export it again.") from None
        return database.messages


def message_of(key: str) -> str:
    return key.partition(".")[0]


def read_dbc(path: Path) -> Dbc:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > MOST_BYTES:
        raise Invalid(f"{path.name} is larger than {MOST_BYTES // 10**6} MB. Copy the messages that you need from it.")
    optional("cantools.database.errors", "reading a DBC file", "cantools")
    return _parse(path.name, data)


@lru_cache(maxsize=8)
def _parse(name: str, data: bytes) -> Dbc:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:  # the format's own encoding, in which a degree sign is not valid UTF-8
        text = data.decode("cp1252", "replace")
    return Dbc(name, text)
