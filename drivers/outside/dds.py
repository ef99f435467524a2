"""ROS 2 topics on Cyclone DDS, confined to loopback unless an interface is named."""

from __future__ import annotations

import os
import socket
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from ...runtime import Invalid
from ...runtime.netlist import BadMessage, Link, Reading
from ...runtime.system import optional
from .ros2_messages import Layout

REQUIREMENT = "cyclonedds>=11,<12"
MOST_BYTES = 16384
READER_DEPTH = 256
WRITER_DEPTH = 10  # as in rmw_qos_profile_default
# Discovery is that of ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST in rmw_cyclonedds.
LOOPBACK = """
<General>
  <Interfaces><NetworkInterface address="127.0.0.1" multicast="false"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>32</MaxAutoParticipantIndex>
  <Peers><Peer address="127.0.0.1"/></Peers>
</Discovery>"""
NETWORK = "<General><Interfaces><NetworkInterface name={}/></Interfaces></General>"
LIMITS = "<Internal><MaxSampleSize>1 MiB</MaxSampleSize></Internal>"


class Membership(NamedTuple):
    """This process's part in a domain, which lasts as long as the process."""

    interface: str | None
    domain: Any
    participant: Any


_memberships: dict[int, Membership] = {}


def participant(number: int, interface: str | None) -> Any:
    """The process's one participant in a domain. CYCLONEDDS_URI has no say in it."""
    if number not in _memberships:
        domains = optional("cyclonedds.domain", "ROS 2", REQUIREMENT)
        settings = LOOPBACK if interface is None else NETWORK.format(quoteattr(interface))
        before = _descriptors()
        domain = domains.Domain(number, f"<CycloneDDS><Domain>{settings}{LIMITS}</Domain></CycloneDDS>")
        if interface is None:
            _confine_to_loopback(_descriptors() - before)
        _memberships[number] = Membership(interface, domain, domains.DomainParticipant(number))
    if _memberships[number].interface != interface:
        raise Invalid(f"another block uses domain {number} on another interface. Give them the same one.")
    return _memberships[number].participant


def _descriptors() -> set[int]:
    """This process's sockets, on Linux."""
    found = set[int]()
    for name in os.listdir("/proc/self/fd") if sys.platform == "linux" else ():
        with suppress(FileNotFoundError):  # that of the listing itself
            if os.readlink(f"/proc/self/fd/{name}").startswith("socket:"):
                found.add(int(name))
    return found


def _confine_to_loopback(descriptors: set[int]) -> None:
    """Bind these sockets to loopback. Cyclone listens on every interface, whichever it is told to use."""
    for descriptor in descriptors:
        with socket.socket(fileno=os.dup(descriptor)) as same:
            try:
                same.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
            except OSError as error:
                cure = "Use Linux 5.7 or later, or name an `interface`."
                raise Invalid(f"DDS cannot be confined to loopback: {error.strerror}. {cure}") from None


class TopicLink(Link):
    """A ROS 2 topic, by its full name."""

    def __init__(self, topic: str, layout: Layout, domain: int, interface: str | None) -> None:
        self.topic = topic
        self.layout = layout
        self.domain = domain
        self.interface = interface

    def open(self, closing: ExitStack) -> None:
        self.core = optional("cyclonedds.core", "ROS 2", REQUIREMENT)
        self.ros = import_module(".ros2_types", __package__)
        from cyclonedds.topic import Topic

        try:
            member = participant(self.domain, self.interface)
            self.join(member, Topic(member, f"rt{self.topic}", self.ros.TYPES[self.layout.kind]))
        except self.core.DDSException as error:
            found = f"cannot join {self.topic} in domain {self.domain} on {self.interface or 'loopback'} ({error})"
            raise Invalid(f"{found}. Check the interface's name, and that the topic has one type.") from None

    def join(self, member: Any, topic: Any) -> None:
        raise NotImplementedError

    def qos(self, reliability: Any, depth: int) -> Any:
        policy = self.core.Policy
        plain_cdr = policy.DataRepresentation(use_cdrv0_representation=True)
        return self.core.Qos(reliability, policy.History.KeepLast(depth), policy.Durability.Volatile, plain_cdr)


class Subscription(TopicLink):
    """A best-effort subscription, which hears both reliable publishers and those with the QoS for sensor data."""

    def join(self, member: Any, topic: Any) -> None:
        from cyclonedds.sub import DataReader

        self.reader = DataReader(member, topic, self.qos(self.core.Policy.Reliability.BestEffort, READER_DEPTH))

    def receive(self) -> Sequence[bytes]:
        return [sample.cdr for sample in self.reader.take(READER_DEPTH) if sample.sample_info.valid_data]

    def decode(self, message: bytes) -> Sequence[float]:
        if len(message) > MOST_BYTES:
            raise BadMessage("too long")
        try:
            decoded = self.ros.DECODERS[self.layout.kind](message)
        except Exception:  # the decoder has no error of its own
            raise BadMessage(f"not a {self.layout.kind}") from None
        return self.layout.unpack(decoded)


class Publisher(TopicLink):
    """A publisher with ROS 2's default QoS, which every subscription that is not transient-local hears."""

    frame = ""

    def join(self, member: Any, topic: Any) -> None:
        from cyclonedds.pub import DataWriter

        reliable = self.core.Policy.Reliability.Reliable(max_blocking_time=0)
        self.writer = DataWriter(member, topic, self.qos(reliable, WRITER_DEPTH))

    def send(self, reading: Reading) -> None:
        header = self.ros.Header(self.ros.Time(*divmod(reading.wall_ns, 10**9)), self.frame)
        try:
            self.writer.write(self.layout.pack(self.ros, header, reading.values))
        except self.core.DDSException:
            raise BadMessage("not sent") from None
