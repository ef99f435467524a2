"""What serial servos with a table of registers have in common: the table, and the shape of their packets."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

BROADCAST = 254
PING = 0x01
READ = 0x02
WRITE = 0x03
SYNC_READ = 0x82
SYNC_WRITE = 0x83
OFF, ON, DAMPING = range(3)  # what the torque register takes; only Feetech has the last
COUNTS = 4096  # in a turn
STEP = math.tau / COUNTS
RPM = math.tau / 60


class Register(NamedTuple):
    """A little-endian register. It is `signed` in two's complement, or has a `sign_bit` and a magnitude, or neither."""

    name: str
    address: int
    size: int = 1
    signed: bool = False
    sign_bit: int = 0

    def pack(self, value: int) -> bytes:
        try:
            if self.sign_bit:
                if abs(value) >> self.sign_bit:
                    raise OverflowError
                return (value if value >= 0 else 1 << self.sign_bit | -value).to_bytes(self.size, "little")
            return value.to_bytes(self.size, "little", signed=self.signed)
        except OverflowError:
            raise ValueError(f"{value} does not fit the {self}") from None

    def unpack(self, data: bytes | bytearray) -> int:
        code = int.from_bytes(data, "little", signed=self.signed)
        return (1 << self.sign_bit) - code if self.sign_bit and code >> self.sign_bit else code

    def __str__(self) -> str:
        return f"{self.name} (register {self.address})"


class RegisterFile:
    """A servo's registers, from the address `start` on."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self.data = bytearray(data)
        self.start = start

    def __getitem__(self, register: Register) -> int:
        at = register.address - self.start
        return register.unpack(self.data[at : at + register.size])

    def __setitem__(self, register: Register, value: int) -> None:
        at = register.address - self.start
        self.data[at : at + register.size] = register.pack(value)


class ServoModel(NamedTuple):
    """The maker's figures at `volts`: N m and A at stall, and rpm with no load.

    `amps_unit` is 0 with no current sensor. With `senses_supply`, that sensor is in the supply and not in the winding.
    """

    name: str
    volts: float
    stall: float
    rpm: float = 0.0
    amps: float = 0.0
    amps_unit: float = 0.0
    senses_supply: bool = False

    @property
    def free_speed(self) -> float:
        """Its speed with no load, in rad/s."""
        return self.rpm * RPM


# A servo's id, and the bytes between the length and the checksum.
Packet = tuple[int, bytes]


class Codec(NamedTuple):
    """A protocol's framing.

    Attributes
    ----------
    split
        Takes a stream and the longest body to expect. Gives its packets, the ids of damaged ones, and what is left.
    span_format
        Packs an address and a length.
    reply_mark
        What stands before the status byte in a reply.
    """

    packet: Callable[[int, bytes], bytes]
    split: Callable[[bytes, int], tuple[list[Packet], list[int], bytes]]
    span_format: struct.Struct
    reply_mark: bytes

    def sync_read(self, addresses: range, ids: Iterable[int]) -> bytes:
        return self.packet(BROADCAST, bytes([SYNC_READ, *self.span_format.pack(addresses.start, len(addresses)), *ids]))

    def sync_write(self, address: int, data: Mapping[int, bytes]) -> bytes:
        """The same number of bytes for each id. With no ids there is no packet."""
        rows = [bytes([number]) + each for number, each in data.items()]
        return self.packet(BROADCAST, self.write_head(address, len(rows[0]) - 1) + b"".join(rows)) if rows else b""

    def write_head(self, address: int, size: int) -> bytes:
        return bytes([SYNC_WRITE]) + self.span_format.pack(address, size)

    def reply(self, number: int, status: int, data: bytes = b"") -> bytes:
        return self.packet(number, self.reply_mark + bytes([status]) + data)


class ControlTable(NamedTuple):
    """Where a family of servos keeps what every family has.

    Attributes
    ----------
    sample, state, whole
        The addresses read in each tick, to confirm a write, and at the start. A reply does not say what it answers,
        so each has a length of its own.
    modes
        For each mode, its code and its goal.
    causes
        The meaning of each bit of `errors`.
    """

    codec: Codec
    ids: range
    sample: range
    state: range
    whole: range
    model: Register
    mode: Register
    torque: Register
    position: Register
    homing: Register
    least: Register
    greatest: Register
    integral: Register
    voltage: Register
    errors: Register
    modes: Mapping[str, tuple[int, Register]]
    causes: Mapping[int, str]
    models: Mapping[int, ServoModel]

    def in_words(self, errors: int) -> str:
        known = [cause for bit, cause in self.causes.items() if errors >> bit & 1]
        return " and ".join(known) or (f"the error {errors:#04x}" if errors else "")
