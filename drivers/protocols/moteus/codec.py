"""The frames of the moteus register protocol, on CAN FD. Positions are in turns of the output."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence

from ...links import FD_LENGTHS, LAST_STANDARD_ID, Frame, padded_length

WANTS_REPLY, BROADCAST = 0x8000, 0x7F
WRITE = 0x00
READ = 0x10
REPLY = 0x20
WRITE_ERROR = 0x30
READ_ERROR = 0x31
# The console is a stream of text, in subframes of its own.
TO_CONSOLE = 0x40
FROM_CONSOLE = 0x41
POLL_CONSOLE = 0x42
CONSOLE_CHANNEL = 1
PADDING = 0x50
INT8 = 0x0
INT16 = 0x4
INT32 = 0x8
FLOAT = 0xC
FORMATS = {INT8: ("b", 1), INT16: ("h", 2), INT32: ("i", 4), FLOAT: ("f", 4)}
_PADS = [bytes([PADDING]) * (padded_length(size) - size) for size in range(FD_LENGTHS[-1] + 1)]

MODE = 0x00
POSITION = 0x01
VELOCITY = 0x02
TORQUE = 0x03
VOLTAGE = 0x0D
TEMPERATURE = 0x0E
FAULT = 0x0F
GOAL_POSITION, GOAL_VELOCITY, FEEDFORWARD, KP_SCALE, KD_SCALE, MAX_TORQUE = range(0x20, 0x26)
TIMEOUT = 0x27
VELOCITY_LIMIT = 0x28
ACCELERATION_LIMIT = 0x29
INTEGRAL_SCALE = 0x2B
CONTROL_POSITION, POSITION_ERROR, RECAPTURE = 0x38, 0x3B, 0x133
STOPPED = 0
FAULTED = 1
POSITION_MODE = 10
TIMED_OUT = 11
ZERO_VELOCITY = 12
TOO_HOT, STARTED_OUTSIDE = 38, 39
FAULT_NAMES = {
    32: "that its encoder found no magnet in calibration",
    33: "a gate driver fault",
    34: "overvoltage",
    35: "an encoder fault",
    36: "that it is not calibrated",
    37: "an overrun of its PWM cycle",
    TOO_HOT: "overheating",
    STARTED_OUTSIDE: "a start outside its own position bounds",
    40: "undervoltage",
    41: "a setting that was changed while it drove",
    42: "that it has no valid commutation encoder",
    43: "that it has no valid output encoder",
    44: "a gate driver that would not enable",
    45: "a stop position given along with trajectory limits",
    46: "a timing violation",
    47: "a servo.bemf_feedforward with no acceleration limit",
    48: "servopos bounds beyond the positions that it can count",
    49: "a position error over servo.fault_position_error",
    50: "a velocity error over servo.fault_velocity_error",
}
GAIN_SETTINGS = {"kp": "servo.pid_position.kp", "kd": "servo.pid_position.kd"}
BOUND_SETTINGS = {"min": "servopos.position_min", "max": "servopos.position_max"}
STORED_SPEED, STORED_ACCELERATION = "servo.default_velocity_limit", "servo.default_accel_limit"
BACK_EMF_FEEDFORWARD = "servo.bemf_feedforward"


def head(operation: int, kind: int, first: int, count: int) -> bytes:
    """The start of a subframe, and the whole of one that reads."""
    if count <= 3:
        return bytes([operation | kind | count]) + varint(first)
    return bytes([operation | kind]) + varint(count) + varint(first)


def subframe(operation: int, kind: int, first: int, values: Sequence[float]) -> bytes:
    return head(operation, kind, first, len(values)) + struct.pack(f"<{len(values)}{FORMATS[kind][0]}", *values)


def console(operation: int, text: bytes) -> bytes:
    return bytes([operation, CONSOLE_CHANNEL, len(text)]) + text


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def frame(number: int, data: bytes) -> Frame:
    return Frame(number, data + _PADS[len(data)], number > LAST_STANDARD_ID, True)


def subframes(data: bytes) -> Iterator[tuple[int, int, int, Sequence]]:
    """Each subframe's operation, kind, first register and content, up to the first that is cut short or unknown.

    The content is the values, the registers to read, an error's code, the console's text, or a range as long as that
    text may be.
    """
    at = 0
    try:
        while at < len(data):
            opcode = data[at]
            at += 1
            if opcode < WRITE_ERROR:
                operation = opcode & 0x30
                kind = opcode & 0xC
                count = opcode & 3
                if not count:
                    count, at = _varint_at(data, at)
                first, at = _varint_at(data, at)
                if operation == READ:
                    yield operation, kind, first, range(first, first + min(count, FD_LENGTHS[-1]))
                else:
                    letter, size = FORMATS[kind]
                    yield operation, kind, first, struct.unpack_from(f"<{count}{letter}", data, at)
                    at += count * size
            elif opcode in (WRITE_ERROR, READ_ERROR, TO_CONSOLE, FROM_CONSOLE, POLL_CONSOLE):
                first, at = _varint_at(data, at)
                count, at = _varint_at(data, at)
                if opcode in (TO_CONSOLE, FROM_CONSOLE):
                    yield opcode, INT8, first, data[at : at + count]
                    at += count
                elif opcode == POLL_CONSOLE:
                    yield opcode, INT8, first, range(min(count, FD_LENGTHS[-1]))
                else:
                    yield opcode, INT8, first, [count]
            elif opcode != PADDING:
                return
    except (IndexError, struct.error):
        return


def _varint_at(data: bytes, at: int) -> tuple[int, int]:
    if data[at] < 0x80:
        return data[at], at + 1
    high, end = _varint_at(data, at + 1)
    return data[at] & 0x7F | high << 7, end


def set_mode(mode: int) -> bytes:
    return subframe(WRITE, INT8, MODE, [mode])


QUERY = head(READ, INT8, MODE, 1) + head(READ, FLOAT, POSITION, 3) + head(READ, INT8, VOLTAGE, 3)
TRACKING = head(READ, FLOAT, CONTROL_POSITION, 1)
RECAPTURING = subframe(WRITE, INT8, RECAPTURE, [1])
