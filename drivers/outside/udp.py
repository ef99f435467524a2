"""Numbers as JSON in UDP datagrams, in the form that PlotJuggler reads."""

from __future__ import annotations

import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import orjson

from ...runtime import Input, Invalid, Param, Signal, Text
from ...runtime.authoring import REQUIRED
from ...runtime.netlist import BadMessage, Link, Reading, Receiver, Sender
from .paths import MOST_VALUES, PathList, Paths, check_order, fill, nest, pick, with_element_names

LOOPBACK = "127.0.0.1"
PLOTJUGGLER_PORT = 9870
MOST_BYTES = 16384
LARGEST_DATAGRAM = 65535
MOST_AT_ONCE = 1024  # more than a socket's buffer holds, so that no old datagram is left for the next poll


class UdpIn(Receiver):
    """Numbers from the JSON datagrams that come to a UDP port.

    y[k] = the fields of the newest message while alive, and else `initial` or the last value

    The numbers are taken to be in SI units. See docs/outside.md.
    """

    fields = Paths("n", default=REQUIRED, doc="Where each number is, like cmd.vx or q.0; `q: 3` is a whole list.")
    port = Param(integer=True, min=1, max=65535, doc="The port to listen on.")
    host = Text(default=LOOPBACK, doc="This computer's address to listen on. 0.0.0.0 is open to the whole network.")

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return with_element_names(outputs)

    def link(self) -> Link:
        return UdpListener(self.host, self.port, self.fields)


class UdpOut(Sender):
    """Sends signals as a JSON datagram in each of its ticks, for PlotJuggler or another program.

    message[k] = {"timestamp": t, and each element of u under its name}

    See docs/outside.md.
    """

    u = Input("n", many=True, doc="The signals.")
    fields = Paths("n", doc="Where each number goes, as in `udp_in`. Left out: under its signal's full name.")
    port = Param(default=PLOTJUGGLER_PORT, integer=True, min=1, max=65535, doc="The port to send to.")
    host = Text(default=LOOPBACK, doc="The computer to send to.")

    def setup(self) -> None:
        size = sum(signal.size for signal in self.wired["u"])
        if size > MOST_VALUES:
            raise Invalid(f"a datagram takes at most {MOST_VALUES} values, but u has {size:,}. Use several blocks.")
        nest(["timestamp", *(self.fields or ())], gaps=True)
        check_order(self.fields or (), self.wired["u"])

    def link(self, names: Sequence[str]) -> Link:
        return UdpSender(self.host, self.port, nest(["timestamp", *(self.fields or names)], gaps=bool(self.fields)))


class UdpLink(Link):
    """A socket that never waits, and the address that it listens on or sends to."""

    def __init__(self, host: str, port: int) -> None:
        self.host = host
        self.port = port

    def open(self, closing: ExitStack) -> None:
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_DGRAM)
            family, kind, _, _, self.address = min(found, key=lambda each: each[0] != socket.AF_INET)
            self.socket = closing.enter_context(socket.socket(family, kind))
        except (OSError, UnicodeError) as error:
            raise Invalid(f"the host {self.host!r} cannot be used ({error}). Correct it.") from None
        self.socket.setblocking(False)


class UdpListener(UdpLink):
    """The link of `udp_in`, which picks its `fields` from each datagram."""

    def __init__(self, host: str, port: int, fields: PathList) -> None:
        super().__init__(host, port)
        self.fields = fields

    def open(self, closing: ExitStack) -> None:
        super().open(closing)
        try:
            self.socket.bind(self.address)
        except OSError as error:
            cure = "Choose a free port, on an address of this computer."
            raise Invalid(f"cannot listen on {self.host}:{self.port}: {error.strerror}. {cure}") from None

    def receive(self) -> Sequence[bytes]:
        datagrams = list[bytes]()
        with suppress(OSError):  # there are no more
            while len(datagrams) < MOST_AT_ONCE:
                datagrams.append(self.socket.recv(LARGEST_DATAGRAM))
        return datagrams

    def decode(self, message: bytes) -> Sequence[float]:
        if len(message) > MOST_BYTES:
            raise BadMessage("too long")
        try:
            content = orjson.loads(message)
        except orjson.JSONDecodeError:
            raise BadMessage("not JSON") from None
        for path, length in self.fields.lengths.items():
            whole = pick(content, path)
            if not isinstance(whole, list) or len(whole) != length:
                raise BadMessage(f"without {length} values in {path}")
        values = [pick(content, path) for path in self.fields]
        for path, value in zip(self.fields, values, strict=True):
            if not isinstance(value, int | float):
                raise BadMessage(f"without a number in {path}")
        return list(map(float, values))


class UdpSender(UdpLink):
    """The link of `udp_out`, which fills the `nested` message with each reading."""

    def __init__(self, host: str, port: int, nested: Any) -> None:
        super().__init__(host, port)
        self.nested = nested

    def send(self, reading: Reading) -> None:
        try:
            self.socket.sendto(orjson.dumps(fill(self.nested, [reading.t, *reading.values])), self.address)
        except OSError as error:
            raise BadMessage(f"not sent ({error.strerror})") from None
