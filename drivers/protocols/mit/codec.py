"""The frames of the MIT mini-cheetah protocol, and Damiao's additions to it."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from ...joints import clip
from ...links import Frame

SPECIAL = b"\xff" * 7
CLEAR, ENABLE, DISABLE = (SPECIAL + bytes([code]) for code in (0xFB, 0xFC, 0xFD))

SERVICE_ID = 0x7FF
READ, WRITE, REFRESH = 0x33, 0x55, 0xCC
REPLY_ID = 7
TIMEOUT = 9
CONTROL_MODE = 10
RANGES = (21, 22, 23)
REGISTERS: dict[int, str] = {REPLY_ID: "<I", TIMEOUT: "<I", CONTROL_MODE: "<I", **dict.fromkeys(RANGES, "<f")}
MIT_MODE = 1
TIMEOUT_STEP = 50e-6
DISABLED = 0
ENABLED = 1
COMMUNICATION_LOST = 0xD
OVERLOAD = 0xE


class BitField(NamedTuple):
    """A number from `low` to `high`, sent as an unsigned integer of so many `bits`."""

    low: float
    high: float
    bits: int

    @property
    def step(self) -> float:
        return (self.high - self.low) / (2**self.bits - 1)


KP = BitField(0, 500, 12)
KD = BitField(0, 5, 12)


class MitLayout:
    """The fields of a drive whose position, speed and torque reach plus and minus these `ranges`."""

    def __init__(self, ranges: Sequence[float]) -> None:
        self.ranges = tuple(ranges)
        position, speed, torque = (BitField(-most, most, bits) for most, bits in zip(ranges, (16, 12, 12), strict=True))
        self.command = (position, speed, KP, KD, torque)
        self.reply = (position, speed, torque)

    def encode(self, position: float, velocity: float, kp: float, kd: float, torque: float) -> bytes:
        data = pack((position, velocity, kp, kd, torque), self.command)
        # One step less of position keeps a saturated command from meaning "set zero" or "disable".
        return b"\xff\xfe" + data[2:] if data.startswith(SPECIAL) else data


DM4310 = MitLayout((12.5, 30.0, 10.0))


def pack(values: Sequence[float], fields: Sequence[BitField]) -> bytes:
    """Pack values into bit fields, truncating as the makers do. The small excess lets an unpacked value round-trip."""
    packed = size = 0
    for value, (low, high, bits) in zip(values, fields, strict=True):
        packed = packed << bits | int((clip(value, low, high) - low) * (2**bits - 1) / (high - low) + 1e-6)
        size += bits
    return packed.to_bytes(size // 8)


def unpack(data: bytes, fields: Sequence[BitField]) -> tuple[float, ...]:
    packed = int.from_bytes(data)
    values = []
    for field in reversed(fields):
        values.append(field.low + (packed & 2**field.bits - 1) * field.step)
        packed >>= field.bits
    return tuple(reversed(values))


def service(number: int, operation: int, register: int = 0, value: float = 0) -> Frame:
    """A request on Damiao's service id: to read or write a register, or for the drive's state."""
    head = struct.pack("<HBB", number, operation, register)
    return Frame(SERVICE_ID, head + struct.pack(REGISTERS.get(register, "<I"), value))


def register_in(data: bytes) -> tuple[int, float] | None:
    """The register and value in a request or its answer.

    As a state, the same bytes would be a disabled drive at the end of its range that turns at nearly full speed.
    """
    if len(data) == 8 and data[0] < 16 and not data[1] and data[2] in (READ, WRITE) and data[3] in REGISTERS:
        return data[3], struct.unpack(REGISTERS[data[3]], data[4:])[0]
    return None
