"""The forms in which a graph says what a DBC file cannot."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ....runtime import Invalid, Names, Texts
from ....runtime.authoring import Setting, Value
from ....runtime.document import Node, read_measure
from ....runtime.errors import suggest
from ...links import Frame

_FRAME = re.compile(r"([0-9A-F]{3}|[0-9A-F]{8})#((?:[0-9A-F]{2}){0,8})")


class Exchange(NamedTuple):
    """A frame to send, and how its answer must begin."""

    frame: Frame
    answer: Frame | None = None


class SignalList(Names):
    """A list of signals, whose length is a size of the block."""

    def read(self, node: Node) -> Value:
        keys = Texts().read(node).data
        if twice := [key for key, times in Counter(keys).items() if times > 1]:
            raise Invalid(f"{twice[0][:60]} is listed twice. Remove one.")
        return Value(keys)


class Assignments(Setting):
    """A mapping from signals to numbers or texts."""

    def read(self, node: Node) -> Value:
        entries = node.mapping("{MESSAGE.SIGNAL: value}")
        for key, item in entries.items():
            if not isinstance(item.value, str | int | float):
                raise Invalid(f"expected one value for {key}, found {item.shown()}. Give it one.", item.where)
        return Value({key: item.value for key, item in entries.items()})


class Steps(Setting):
    """One mapping from signals to values, or a list of them."""

    def read(self, node: Node) -> Value:
        return Value(tuple(Assignments().read(step).data for step in node.listed()))


class Roles(Setting):
    """A mapping from what is sent or read to its signal, or to a list with a signal for each joint."""

    def __init__(self, roles: Sequence[str], doc: str) -> None:
        super().__init__(doc=doc)
        self.roles = roles

    def read(self, node: Node) -> Value:
        entries = node.mapping("{position: MESSAGE.SIGNAL}")
        for role, item in entries.items():
            if role not in self.roles:
                raise Invalid(f"a signal cannot be the {role[:60]!r}. {suggest(role, self.roles)}", item.start)
        return Value({role: Texts().read(item).data for role, item in entries.items()})


class Watchdog(Setting):
    """A time, a signal or `off`."""

    def read(self, node: Node) -> Value:
        if isinstance(node.value, str) and re.fullmatch(r"off|[^\d.].*\..*", node.value):
            return Value(node.value)
        try:
            return Value(read_measure(node, "s"))
        except Invalid:
            raise Invalid(f"expected a time, MESSAGE.SIGNAL or off, found {node.shown()}. Correct it.") from None


class Frames(Setting):
    """Frames as candump writes them. With `answered`, each may be followed by `->` and the start of its answer."""

    def __init__(self, answered: bool, doc: str) -> None:
        super().__init__(default=[], doc=doc)
        self.answered = answered

    def read(self, node: Node) -> Value:
        return Value(tuple(map(self._exchange, node.listed())))

    def _exchange(self, node: Node) -> Exchange:
        parts = [_FRAME.fullmatch(part) for part in node.text().upper().replace(" ", "").split("->")]
        frames = [Frame(int(part[1], 16), bytes.fromhex(part[2]), len(part[1]) > 3) for part in parts if part]
        if len(frames) < len(parts) or len(frames) > 1 + self.answered or any(map(_beyond_its_bits, frames)):
            like = "601#2F60600008000000 -> 581#60" if self.answered else "000#0101"
            cure = f"Write an id of 3 or 8 hex digits and up to 8 bytes, like {like}."
            raise Invalid(f"expected a CAN frame, found {node.shown()}. {cure}", node.where)
        return Exchange(*frames)


def _beyond_its_bits(frame: Frame) -> bool:
    return frame.id >= 2 ** (29 if frame.extended else 11)


def show_frame(frame: Frame) -> str:
    return f"{frame.id:0{8 if frame.extended else 3}X}#{frame.data.hex().upper()}"
