"""The packets, registers and models of Dynamixel X servos, by Protocol 2.0."""

from __future__ import annotations

import math
import struct

from ...driver import POSITION, TORQUE, VELOCITY
from .table import COUNTS, RPM, Codec, ControlTable, Packet, Register, RegisterFile, ServoModel

HEADER, BARE, STUFFED = b"\xff\xff\xfd\x00", b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
REBOOT, ALERT = 0x08, 0x80


def _crc_of_byte(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (0x8005 if value & 0x8000 else 0)) & 0xFFFF
    return value


_CRC = [_crc_of_byte(byte) for byte in range(256)]


def crc(data: bytes) -> bytes:
    value = 0
    for byte in data:
        value = (value & 0xFF) << 8 ^ _CRC[value >> 8 ^ byte]
    return value.to_bytes(2, "little")


def packet(number: int, body: bytes) -> bytes:
    body = body.replace(BARE, STUFFED)
    framed = HEADER + struct.pack("<BH", number, len(body) + 2) + body
    return framed + crc(framed)


def split(stream: bytes, longest: int) -> tuple[list[Packet], list[int], bytes]:
    packets = []
    damaged = []
    at = 0
    while (start := stream.find(HEADER, at)) >= 0:
        if start + 7 > len(stream):
            return packets, damaged, stream[start:]
        length = stream[start + 5] | stream[start + 6] << 8
        at = start + 4
        if 3 <= length <= longest + longest // 3 + 2:
            if (end := start + 7 + length) > len(stream):
                return packets, damaged, stream[start:]
            if crc(stream[start : end - 2]) == stream[end - 2 : end]:
                packets.append((stream[start + 4], stream[start + 7 : end - 2].replace(STUFFED, BARE)))
                at = end
            else:
                damaged.append(stream[start + 4])
    return packets, damaged, stream[max(at, len(stream) - 3) :]


RETURN_DELAY = Register("return delay", 9)
DRIVE_MODE = Register("drive mode", 10)
HOMING_OFFSET = Register("homing offset", 20, 4, signed=True)
PWM_LIMIT = Register("PWM limit", 36, 2)
CURRENT_LIMIT = Register("current limit", 38, 2)
VELOCITY_LIMIT = Register("velocity limit", 44, 4)
POSITION_GAIN = Register("position P gain", 84, 2)
WATCHDOG = Register("bus watchdog", 98, signed=True)
GOAL_PWM = Register("goal PWM", 100, 2, signed=True)
GOAL_CURRENT = Register("goal current", 102, 2, signed=True)
GOAL_VELOCITY = Register("goal velocity", 104, 4, signed=True)
PROFILE_ACCELERATION = Register("profile acceleration", 108, 4)
PROFILE_VELOCITY = Register("profile velocity", 112, 4)
GOAL_POSITION = Register("goal position", 116, 4, signed=True)

# The operating modes that close a position loop: in one turn, in many, and in many with a current loop inside it.
ONE_TURN, MANY_TURNS, BY_CURRENT = 3, 4, 5
TIMED_PROFILE, GOAL_ENABLES = 1 << 2, 1 << 3  # bits of the drive mode
SPEED_UNIT = 0.229 * RPM
DELAY_UNIT = 2e-6
WATCHDOG_UNIT = 0.02
FULL_PWM = 885
FULL_LOAD = 1000
LONGEST_WATCHDOG = 127
LATCHED = -1
STORING = 0.005  # the seconds that a servo gets to write its EEPROM, during which it may be deaf
X_SERIES = range(1000, 1300)  # model numbers

TABLE = ControlTable(
    Codec(packet, split, struct.Struct("<HH"), b"\x55"),
    ids=range(253),
    sample=range(126, 136),
    state=range(64, 136),
    whole=range(147),
    model=Register("model", 0, 2),
    mode=Register("operating mode", 11),
    torque=Register("torque enable", 64),
    position=Register("present position", 132, 4, signed=True),
    homing=HOMING_OFFSET,
    least=Register("min position", 52, 4),
    greatest=Register("max position", 48, 4),
    integral=Register("velocity I gain", 76, 2),
    voltage=Register("voltage", 144, 2),
    errors=Register("hardware error", 70),
    modes={POSITION: (ONE_TURN, GOAL_POSITION), VELOCITY: (1, GOAL_VELOCITY), TORQUE: (0, GOAL_CURRENT)},
    causes={
        0: "a wrong supply voltage",
        2: "overheating",
        3: "an encoder fault",
        4: "an electrical fault",
        5: "overload",
    },
    models={
        1020: ServoModel("XM430-W350", 12, 4.1, 46, 2.3, 0.00269),
        1030: ServoModel("XM430-W210", 12, 3.0, 77, 2.3, 0.00269),
        1060: ServoModel("XL430-W250", 12, 1.5, 61),
        1120: ServoModel("XM540-W270", 12, 10.6, 30, 4.4, 0.00269),
        1130: ServoModel("XM540-W150", 12, 7.3, 53, 4.4, 0.00269),
        1190: ServoModel("XL330-M077", 5, 0.215, 383, 1.47, 0.001, senses_supply=True),
        1200: ServoModel("XL330-M288", 5, 0.52, 103, 1.47, 0.001, senses_supply=True),
        1210: ServoModel("XC330-T181", 12, 0.8, 113, 0.88, 0.001, senses_supply=True),
        1220: ServoModel("XC330-T288", 12, 1.0, 71, 0.88, 0.001, senses_supply=True),
        1230: ServoModel("XC330-M181", 5, 0.6, 129, 1.8, 0.001, senses_supply=True),
        1240: ServoModel("XC330-M288", 5, 0.93, 81, 1.8, 0.001, senses_supply=True),
    },
)
GAINS = (
    TABLE.integral,
    Register("velocity P gain", 78, 2),
    Register("position D gain", 80, 2),
    Register("position I gain", 82, 2),
    POSITION_GAIN,
    Register("acceleration feedforward", 88, 2),
    Register("velocity feedforward", 90, 2),
)


def homing_offset(memory: RegisterFile, mode: int = ONE_TURN) -> int:
    """The offset that applies in an operating mode. ONE_TURN ignores one of over a quarter turn."""
    offset = memory[HOMING_OFFSET]
    return 0 if mode == ONE_TURN and abs(offset) > COUNTS // 4 else offset


def winding_current(supply: float, speed: float) -> float:
    """The winding's current from the supply's, as shares of that at stall. `speed` is a share of the free speed.

    It solves supply = winding duty, where duty = winding + speed.
    """
    return math.copysign(math.sqrt(speed**2 + 4 * abs(supply)) - abs(speed), supply) / 2


def counts_at_stall(model: ServoModel, supply: float) -> float:
    """What register 126 then reads, at this share of the rated voltage."""
    return model.amps * supply / model.amps_unit if model.amps else FULL_LOAD
