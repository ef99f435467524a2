"""The packets, registers and models of Feetech STS servos, as in the SO-100 and SO-101 arms."""

from __future__ import annotations

import struct

from ...driver import POSITION, VELOCITY
from .table import STEP, Codec, ControlTable, Packet, Register, RegisterFile, ServoModel

HEADER = b"\xff\xff"
# A packet's length is one byte, and each servo's goal takes nine.
MOST_SERVOS = 27


def packet(number: int, body: bytes) -> bytes:
    length = len(body) + 1
    return b"\xff\xff%c%c%b%c" % (number, length, body, ~(number + length + sum(body)) & 0xFF)


def split(stream: bytes, longest: int) -> tuple[list[Packet], list[int], bytes]:
    """Cut a stream into packets. Data may hold a header too, so the id, length and sum are judged together."""
    packets = []
    damaged = []
    at = 0
    size = len(stream)
    while (start := stream.find(HEADER, at)) >= 0:
        if start + 4 > size:
            return packets, damaged, stream[start:]
        number = stream[start + 2]
        length = stream[start + 3]
        at = start + 1
        if number != 0xFF and 1 < length <= longest + 1:
            if (last := start + 3 + length) >= size:
                return packets, damaged, stream[start:]
            body = stream[start + 4 : last]
            if sum(body, number + length + stream[last]) & 0xFF == 0xFF:
                packets.append((number, body))
                at = last + 1
            else:
                damaged.append(number)
    return packets, damaged, stream[max(at, size - 1) :]


FIRMWARE = Register("firmware major version", 0), Register("firmware minor version", 1)
BYTE_ORDER = Register("byte order", 2)
MAX_TORQUE = Register("maximum torque", 16, 2)
PHASE = Register("phase", 18)
PROTECTIONS = Register("unload condition", 19)
RESOLUTION = Register("angle resolution", 30)
OVERLOAD_TIME = Register("protection time", 35)
OVERLOAD_LEVEL = Register("overload torque", 36)
ACCELERATION = Register("acceleration", 41)
GOAL_POSITION = Register("goal position", 42, 2, sign_bit=15)
GOAL_SPEED = Register("goal speed", 46, 2, sign_bit=15)
TORQUE_LIMIT = Register("torque limit", 48, 2)
LOCK = Register("lock", 55)

FINE_SPEED, ZERO_IS_FULL_SPEED, MANY_TURNS = 1 << 2, 1 << 3, 1 << 4  # bits of the phase
OVERLOAD = 1 << 5  # bit of the status and the protections
FULL_LOAD, PERCENT, FASTEST = 1000, 10, 0x7FFF
COARSE_SPEED = 50 * STEP
OVERLOAD_TIME_UNIT = 0.01
GARBLING_FIRMWARE = 3, 9
KG_CM = 0.0980665

TABLE = ControlTable(
    Codec(packet, split, struct.Struct("BB"), b""),
    ids=range(254),
    sample=range(56, 62),
    state=range(33, 62),
    whole=range(71),
    model=Register("model", 3, 2),
    mode=Register("operating mode", 33),
    torque=Register("torque switch", 40),
    position=Register("present position", 56, 2, sign_bit=15),
    homing=Register("homing offset", 31, 2, sign_bit=11),
    least=Register("min position", 9, 2),
    greatest=Register("max position", 11, 2),
    integral=Register("velocity I gain", 39),
    voltage=Register("voltage", 62),
    errors=Register("status", 65),
    modes={POSITION: (0, GOAL_POSITION), VELOCITY: (1, GOAL_SPEED)},
    causes={0: "a wrong supply voltage", 1: "an encoder fault", 2: "overheating", 3: "overcurrent", 5: "overload"},
    # The STS3215 for 12 V has the same number, and 5 % less torque for each volt.
    models={777: ServoModel("STS3215", 7.4, 19.5 * KG_CM), 2825: ServoModel("STS3250", 12, 50 * KG_CM)},
)


def speed_unit(memory: RegisterFile) -> float:
    return STEP if memory[PHASE] & FINE_SPEED else COARSE_SPEED


def lasting_load(memory: RegisterFile) -> int:
    """The greatest load that never trips the overload protection."""
    return max(memory[OVERLOAD_LEVEL] - 1, 0) * PERCENT if memory[PROTECTIONS] & OVERLOAD else FULL_LOAD


def speed_to_leave(memory: RegisterFile) -> int:
    """The goal speed to leave in a servo: 0, unless that would keep it from moving in position mode."""
    stuck = memory[TABLE.mode] == TABLE.modes[POSITION][0] and not memory[PHASE] & ZERO_IS_FULL_SPEED
    return memory[GOAL_SPEED] if stuck else 0
