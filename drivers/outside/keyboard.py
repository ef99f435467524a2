"""Keys that are typed in the run's terminal."""

from __future__ import annotations

import os
import re
import string
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ...runtime import Invalid, Names, Param
from ...runtime.authoring import REQUIRED
from ...runtime.errors import suggest
from ...runtime.netlist import BadMessage, Link, Receiver

ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}
# What a terminal sends for each key. Arrows have two forms, and Caps Lock must not matter.
KEYS = (
    {letter: letter.lower() for letter in string.ascii_letters}
    | {digit: f"digit_{digit}" for digit in string.digits}
    | {" ": "space", "\n": "enter", "\r": "enter", "\t": "tab"}
    | {f"\x1b{form}{final}": name for form in "[O" for final, name in ARROWS.items()}
)
# An escape sequence is one key, so that its letters are not taken for others.
KEY_PRESS = re.compile(r"\x1b(?:\[\[?[ -?]*.?|O.?|[^\x1b]?)|.", re.DOTALL)


class Keyboard(Receiver):
    """The last key that was pressed in the run's terminal.

    y[k] = scale for that key and 0 for the others while alive, and else `initial` or the last value

    A terminal reports no release, so a key counts for `timeout` after it or its last repeat. See docs/outside.md.
    """

    keys = Names(
        "n", default=REQUIRED, doc="From a to z, digit_0 to digit_9, space, enter, tab, up, down, left, right."
    )
    scale = Param("n", default=1, spread=True, unit="[y]", doc="Each key's value.")

    def setup(self) -> None:
        super().setup()
        known = dict.fromkeys(KEYS.values())
        for key in self.keys:
            if key not in known:
                raise Invalid(f"there is no key {key}. {suggest(key, known)}", param="keys")

    def link(self) -> Link:
        if sys.platform == "win32" or not (sys.stdin and sys.stdin.isatty()):
            raise Invalid("standard input is not a terminal of Linux or macOS. Run it in one.")
        with suppress(OSError):  # it is not the controlling terminal, so no shell shares it
            if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
                raise Invalid("in the background it would take the shell's keys. Run it in the foreground.")
        return KeyboardLink(os.ttyname(sys.stdin.fileno()), self.keys, self.scale.tolist())


class KeyboardLink(Link):
    """Reads a terminal a key at a time, with no echo. Ctrl-C works as ever."""

    def __init__(self, terminal: str, keys: Sequence[str], scales: Sequence[float]) -> None:
        self.terminal = terminal
        self.keys = keys
        self.scales = scales

    def open(self, closing: ExitStack) -> None:
        import fcntl

        try:
            self.descriptor = os.open(self.terminal, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
            closing.callback(os.close, self.descriptor)
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Invalid("another `keyboard` reads this terminal. List all the keys in one.") from None
        except OSError as error:
            raise Invalid(f"{self.terminal} cannot be read: {error.strerror}. Use a terminal of your own.") from None

    def start(self, closing: ExitStack) -> None:
        import termios
        import tty

        settings = termios.tcgetattr(self.descriptor)

        @closing.callback
        def restore() -> None:
            with suppress(termios.error):  # the terminal has gone
                termios.tcsetattr(self.descriptor, termios.TCSANOW, settings)
                termios.tcflush(self.descriptor, termios.TCIFLUSH)  # a held key must not answer the next question

        tty.setcbreak(self.descriptor, termios.TCSANOW)
        termios.tcflush(self.descriptor, termios.TCIFLUSH)

    def receive(self) -> Sequence[str]:
        try:
            return KEY_PRESS.findall(os.read(self.descriptor, 4096).decode(errors="replace"))
        except OSError:  # nothing was typed, or the terminal has gone
            return ()

    def decode(self, message: str) -> Sequence[float]:
        pressed = KEYS.get(message)
        if pressed not in self.keys:
            raise BadMessage("of other keys")
        return [scale if key == pressed else 0.0 for key, scale in zip(self.keys, self.scales, strict=True)]
