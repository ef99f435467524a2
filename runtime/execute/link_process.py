"""The process that serves a run's links, so that no socket, device or message can hold up the loop."""

from __future__ import annotations

import math
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import Invalid
from ..netlist import BadMessage, Link
from ..record import Ring, RingShape
from ..system import PickleChannel, attach

POLL = 0.001  # in seconds
MOST_IN_A_POLL = 64  # older messages are dropped unread, so that a flood on one link cannot starve another
QUEUE = RingShape(slots=1, width=0)  # only its events are used


@dataclass
class Traffic:
    """How many messages a link has taken or sent, and how many it has dropped, by reason."""

    sends: bool
    messages: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    note: str = ""


def serve_links(
    channel: PickleChannel, links: dict[str, Link], traffic: dict[str, Traffic], inbound: Path, outbound: Path
) -> None:
    """Open the links and answer. Serve them from the run's next word until it ends, and answer with the traffic."""
    to_loop = Ring(attach(inbound), QUEUE)
    from_loop = Ring(attach(outbound), QUEUE)
    with ExitStack() as closing:
        for name, link in links.items():
            try:
                link.open(closing)
            except Invalid as error:
                channel.send(Invalid(f"{name}: {error}"))
                return
        channel.send(None)
        channel.receive()
        for link in links.values():
            link.start(closing)
        ended = threading.Event()
        threading.Thread(target=_wait_for_end, args=(channel, ended), daemon=True).start()
        polled = time.monotonic()
        last = False
        while not last:
            last = ended.wait(POLL)
            # A message is dated by the poll before it, so that one which waited out a stall does not count as new.
            earliest = polled
            polled = time.monotonic()
            for name, link in links.items():
                if decoded := _take_in(link, traffic[name]):
                    to_loop.put_event((name, earliest, decoded[-1]))
            for name, reading in from_loop.take_events():
                try:
                    links[name].send(reading)
                    traffic[name].messages += 1
                except BadMessage as reason:
                    traffic[name].dropped[str(reason)] += 1
        for name, link in links.items():
            traffic[name].note = link.note
        channel.send(traffic)


def _wait_for_end(channel: PickleChannel, ended: threading.Event) -> None:
    with suppress(EOFError):  # the run was killed, and its terminal must still be put back
        channel.receive()
    ended.set()


def _take_in(link: Link, traffic: Traffic) -> list[list[float] | None]:
    """The values of each sound message that has come."""
    messages = link.receive()
    if len(messages) > MOST_IN_A_POLL:
        traffic.dropped["in a flood"] += len(messages) - MOST_IN_A_POLL
    decoded = []
    for message in messages[-MOST_IN_A_POLL:]:
        try:
            values = link.decode(message)
            if values is not None and not all(map(math.isfinite, values)):
                raise BadMessage("not finite")
        except BadMessage as reason:
            traffic.dropped[str(reason)] += 1
        else:
            traffic.messages += values is not None
            decoded.append(None if values is None else list(values))
    return decoded
