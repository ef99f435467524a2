"""The bases of blocks that exchange messages with people and other programs, and of the links that carry those."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from ..authoring import Block, Fresh, Input, Output, Param, State, Text
from ..errors import Invalid


class BadMessage(Exception):
    """A message is dropped. The text is its reason in the run's summary, and never quotes the message."""


class Reading(NamedTuple):
    """What a sender was given in one tick."""

    values: list[float]
    t: float
    wall_ns: int


class Link:
    """One endpoint's socket or device. It is opened in another process, where only `open` may wait."""

    note = ""  # for the summary, such as why nothing came

    def open(self, closing: ExitStack) -> None:
        """Take what the link needs, to be released by `closing`. Raises `Invalid` if it cannot."""

    def start(self, closing: ExitStack) -> None:
        """The run is about to begin, and the operator has been asked. Discard what came earlier."""
        self.receive()

    def receive(self) -> Sequence[Any]:
        """The messages that have come, oldest first, not yet decoded."""
        return ()

    def decode(self, message: Any) -> Sequence[float] | None:
        """A message's values, or None if it means silence. Raises `BadMessage`."""
        raise NotImplementedError

    def send(self, reading: Reading) -> None:
        """Send one message. Raises `BadMessage`."""
        raise NotImplementedError


class Endpoint(Block):
    """A block that stands for a link. It does no input or output itself, so only a run can open anything.

    Unlike a `Device` it is no part of the robot, and may stand beside a simulated plant.
    """


class Sender(Endpoint):
    """An endpoint whose wired inputs are sent after each of its ticks, joined in their declared order."""

    def link(self, names: Sequence[str]) -> Link:
        """A link that is not open yet. `names` are the full names of the elements that it will be given."""
        raise NotImplementedError


class Receiver(Endpoint):
    """An endpoint that gives the newest message, and what its user chose while there is none."""

    initial = Input(
        "n", default=0, unit="[y]", doc="Required: y before the first message. Of a wire, its first sample is kept."
    )
    y = Output("n", doc="The values.")
    alive = Output(needs=(), external=True, doc="1 from a message until silence.")
    arrived = Output(needs=(), external=True, doc="1 in a tick with a new message.")
    received = Output("n", unit="[y]", needs=(), external=True, doc="The last message, for replay. Use y.")
    on_silence = Text(choices=("initial", "hold", "stop"), doc="Give `initial` again, hold y, or stop the run.")
    timeout = Param(default=0.5, unit="s", above=0, infinite=True, doc="How long a message lasts.")
    fresh = Fresh("y")
    sampled = Fresh("initial")
    first = State("n", bookkeeping=True)
    started = State("n", bookkeeping=True)
    heard = State(bookkeeping=True)
    starts_from = ("initial",)

    def link(self) -> Link:
        """A link that is not open yet."""
        raise NotImplementedError

    def setup(self) -> None:
        if "initial" not in self.given and "initial" not in self.wired:
            cure = "Add `initial: 0` if zero is safe, or wire a measured position with `in: {initial: ...}`."
            raise Invalid(f"it must say what it gives before its first message. {cure}")
        if self.timeout < 2 * self.dt:
            message = f"a timeout of {self.timeout:g} s would pass between two ticks. Give at least {2 * self.dt:g} s."
            raise Invalid(message, param="timeout")
        self.holds = self.on_silence != "initial"

    def output(self) -> None:
        for i in range(len(self.y)):
            if self.alive or (self.holds and self.heard):
                self.y[i] = self.received[i]
            else:
                self.y[i] = self.first[i] if self.started[i] else self.initial[i]
            # A reader that extrapolates between samples must see that a command has come to rest.
            self.fresh[i] = self.arrived if self.alive or self.holds else 1.0

    def update(self) -> None:
        self.heard = max(self.heard, self.alive)
        for i in range(len(self.first)):
            if not self.started[i]:
                self.first[i] = self.initial[i]
                self.started[i] = self.sampled[i]
