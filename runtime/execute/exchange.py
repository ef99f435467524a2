"""The loop's side of a run's endpoints: it reads and writes only shared memory."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from ..engine import Simulation
from ..errors import Fault, Invalid
from ..netlist import Instance, Link, OutputRef, Reading, Receiver, Sender, Source, elements, signal_of
from ..record import Ring
from ..system import ChildProcess, share, unlink_shared
from .link_process import QUEUE, Traffic, serve_links

CLOSING_TIME = 5.0  # in seconds


class Muted(Link):
    """Stands for a sender's link in a read-only run, as a message may command another machine."""

    note = "A read-only run sends nothing."


class Exchange:
    """The links of one run. Making one has another process open them."""

    def __init__(self, endpoints: Sequence[Instance], read_only: bool) -> None:
        self._endpoints = [block for block in endpoints if not read_only or isinstance(block.objects[0], Receiver)]
        links = {block.name: _link(block) if block in self._endpoints else Muted() for block in endpoints}
        traffic = {block.name: Traffic(sends=isinstance(block.objects[0], Sender)) for block in endpoints}
        with ExitStack() as files:
            paths = []
            rings = []
            for _ in range(2):
                path, memory = share(QUEUE.size)
                files.callback(unlink_shared, path)
                paths.append(path)
                rings.append(Ring(memory, QUEUE))
                rings[-1].touch()
            self._inbound, self._outbound = rings
            self._child = ChildProcess("links", serve_links, links, traffic, *paths)
            self._files = files.pop_all()

    def open(self, simulation: Simulation) -> None:
        """Wait until the links are open. Raises `Invalid` for one that cannot be."""
        with self._files:
            self._child.answer()
        self._memory = simulation.memory
        self._rate = simulation.plan.rate
        self._inlets = dict[str, _Inlet]()
        self._outlets = list[tuple[Instance, np.ndarray]]()
        for block in self._endpoints:
            if isinstance(block.objects[0], Receiver):
                self._inlets[block.name] = _Inlet(block, block.objects[0], simulation)
            else:
                addresses = [np.ravel(simulation.addresses_of(source)) for source in _sent(block)]
                self._outlets.append((block, np.concatenate(addresses)))

    def start(self) -> None:
        """Begin to listen."""
        self._child.send("start")

    def read(self, tick: int) -> None:
        """Put the newest messages into the graph. Raises `Fault` for a silence that must stop the run."""
        for name, stamp, values in self._inbound.take_events():
            self._inlets[name].take(stamp, values)
        now = time.monotonic()
        for inlet in self._inlets.values():
            if tick % inlet.period == 0:
                inlet.feed(self._memory, now)

    def write(self, tick: int) -> None:
        """Queue the tick's messages."""
        for block, addresses in self._outlets:
            if tick % block.period == 0:
                reading = Reading(self._memory[addresses].tolist(), tick / self._rate, time.time_ns())
                self._outbound.put_event((block.name, reading))

    def finish(self) -> tuple[dict[str, Traffic], list[str]]:
        """Close the links. Returns each one's traffic, and a sentence for each failure."""
        self._end()
        try:
            traffic = self._child.answer()
        except Fault as fault:
            return {}, [f"{fault} From then on its sources were silent, and nothing was sent."]
        if lost := self._outbound.lost_events:
            return traffic, [f"{lost:,} messages were not sent, as the links fell behind. Lower their rate."]
        return traffic, []

    def close(self) -> None:
        with self._files:
            self._child.close()
            self._end()

    def _end(self) -> None:
        if not self._child.outgoing.closed:
            self._child.send("end")
        self._child.wait_or_kill(CLOSING_TIME)


class _Inlet:
    """A receiver's newest message, and the addresses of its external outputs."""

    def __init__(self, block: Instance, receiver: Receiver, simulation: Simulation) -> None:
        self.name = block.name
        self.period = block.period
        self.timeout = receiver.timeout
        self.stops = receiver.on_silence == "stop"
        self.received = np.ravel(simulation.addresses_of(OutputRef(block, "received")))
        self.alive = simulation.addresses_of(OutputRef(block, "alive")).item()
        self.arrived = simulation.addresses_of(OutputRef(block, "arrived")).item()
        self.waiting: list[float] | None = None
        self.expires = -math.inf

    def take(self, stamp: float, values: list[float] | None) -> None:
        self.waiting = values
        self.expires = -math.inf if values is None else stamp + self.timeout

    def feed(self, memory: np.ndarray, now: float) -> None:
        alive = now <= self.expires
        if self.stops and memory[self.alive] and not alive:
            raise Fault(f"{self.name} has fallen silent, and it has `on_silence: stop`.")
        arrived = alive and self.waiting is not None
        if arrived:
            memory[self.received] = self.waiting
        self.waiting = None
        memory[self.alive] = alive
        memory[self.arrived] = arrived


def _sent(block: Instance) -> list[Source]:
    return [wire.source for port in block.declared.inputs for wire in block.wires.get(port, ())]


def _link(block: Instance) -> Link:
    endpoint = block.objects[0]
    try:
        if isinstance(endpoint, Receiver):
            return endpoint.link()
        assert isinstance(endpoint, Sender)
        sent = [element for source in _sent(block) for element in elements(source)]
        suffixes = {ref: signal_of(ref).suffixes() for ref in dict(sent)}
        return endpoint.link([f"{ref}{suffixes[ref][index]}" for ref, index in sent])
    except Invalid as error:
        raise Invalid(f"{block.name}: {error}") from None
