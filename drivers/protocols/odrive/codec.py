"""The frames of ODrive's CANSimple protocol, firmware 0.6. Positions are in turns."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from struct import Struct
from typing import NamedTuple

from ....runtime import Invalid
from ...links import Frame

BROADCAST = 63
COMMANDS = 32  # a CAN id holds the node above five bits for the command
VERSION = 0x00
HEARTBEAT = 0x01
ESTOP = 0x02
ERRORS = 0x03
RX_SDO = 0x04
TX_SDO = 0x05
SET_STATE = 0x07
ESTIMATES = 0x09
SET_MODE = 0x0B
INPUT_POSITION = 0x0C
INPUT_VELOCITY = 0x0D
INPUT_TORQUE = 0x0E
CLEAR_ERRORS, TORQUES = 0x18, 0x1C
PAYLOADS = {
    VERSION: Struct("<8B"),  # protocol, hardware (3), firmware (3), unreleased
    HEARTBEAT: Struct("<IBBBx"),  # errors, state, procedure result, trajectory done
    ESTOP: Struct(""),
    ERRORS: Struct("<II"),  # active, and the reason for disarming
    SET_STATE: Struct("<I"),
    ESTIMATES: Struct("<ff"),  # position, velocity
    SET_MODE: Struct("<II"),  # control, input
    INPUT_POSITION: Struct("<fhh"),  # with velocity and torque to feed forward, in thousandths
    INPUT_VELOCITY: Struct("<ff"),  # with torque to feed forward
    INPUT_TORQUE: Struct("<f"),
    CLEAR_ERRORS: Struct("<B"),
    TORQUES: Struct("<ff"),  # target, estimate
}
SDO = Struct("<BHx")  # whether it writes, and the endpoint; the value follows

IDLE, CLOSED_LOOP = 1, 8
TORQUE_CONTROL = 1
VELOCITY_CONTROL = 2
POSITION_CONTROL = 3
PASSTHROUGH = 1
FACTORY_ESTIMATES = 0.01  # the seconds between two estimates, as a drive leaves the factory
MOTOR_TOO_HOT = 0x2000
OVERSPEED = 0x8000
WATCHDOG_EXPIRED = 0x1000000
ESTOP_REQUESTED = 0x2000000
ERROR_NAMES = {
    0x1: "that it is initialising",
    0x2: "an internal error",
    0x4: "a timing error",
    0x8: "a missing estimate",
    0x10: "a bad configuration",
    0x20: "a gate driver fault",
    0x40: "a missing input",
    0x100: "overvoltage",
    0x200: "undervoltage",
    0x400: "too much current from its supply",
    0x800: "too much current back into its supply",
    0x1000: "overcurrent",
    MOTOR_TOO_HOT: "an overheated motor",
    0x4000: "an overheated inverter",
    OVERSPEED: "overspeed",
    0x10000: "a position past its own limit",
    ESTOP_REQUESTED: "an emergency stop",
    0x4000000: "a spinout",
    0x8000000: "a disarmed brake resistor",
    0x10000000: "a disconnected thermistor",
    0x40000000: "a calibration error",
}

WATCHDOG_ON, WATCHDOG_TIME = "axis0.config.enable_watchdog", "axis0.config.watchdog_timeout"
LEAST_TORQUE, MOST_TORQUE = "axis0.config.torque_soft_min", "axis0.config.torque_soft_max"
CONTROL_MODE, SPEED_LIMIT = "axis0.controller.config.control_mode", "axis0.controller.config.vel_limit"
CIRCULAR, HEARTBEAT_MS = "axis0.controller.config.circular_setpoints", "axis0.config.can.heartbeat_msg_rate_ms"
SPEED_TOLERANCE = "axis0.controller.config.vel_limit_tolerance"  # it goes limp at this many times SPEED_LIMIT
POSITION_GAIN, VELOCITY_GAIN = "axis0.controller.config.pos_gain", "axis0.controller.config.vel_gain"
INTEGRATOR_GAIN = "axis0.controller.config.vel_integrator_gain"
SETTINGS = {
    **dict.fromkeys((WATCHDOG_ON, CIRCULAR), Struct("<?")),
    **dict.fromkeys((WATCHDOG_TIME, LEAST_TORQUE, MOST_TORQUE, SPEED_LIMIT), Struct("<f")),
    **dict.fromkeys((SPEED_TOLERANCE, POSITION_GAIN, VELOCITY_GAIN, INTEGRATOR_GAIN), Struct("<f")),
    CONTROL_MODE: Struct("<B"),
    HEARTBEAT_MS: Struct("<I"),
}


class Endpoints(NamedTuple):
    """The numbers that one build of the firmware gives to the SETTINGS. In any other build they mean something else."""

    hardware: tuple[int, ...]
    firmware: tuple[int, ...]
    numbers: Mapping[str, int]

    @classmethod
    def read(cls, path: Path) -> Endpoints:
        cure = "Give the flat_endpoints.json that ODrive publishes with the drive's firmware."
        try:
            content = json.loads(path.read_bytes())
            hardware, firmware = (
                tuple(bytes(map(int, content[key].partition("-")[0].split("."))))
                for key in ("hw_version", "fw_version")
            )
            numbers = {name: int(content["endpoints"][name]["id"]) for name in SETTINGS}
            if (len(hardware), len(firmware)) != (3, 3) or not all(0 <= each < 2**16 for each in numbers.values()):
                raise ValueError("a version or an id is out of range")
        except KeyError as error:
            raise Invalid(f"{path.name} has no entry {error}. {cure}", param="endpoints") from None
        except (OSError, ValueError, TypeError, AttributeError, OverflowError) as error:
            raise Invalid(f"cannot read {path.name}: {error}. {cure}", param="endpoints") from None
        return cls(hardware, firmware, numbers)

    def access(self, node: int, name: str, value: float | None = None) -> Frame:
        """Reads a setting, or with a value writes it."""
        data = b"" if value is None else SETTINGS[name].pack(value).ljust(4, b"\0")
        return Frame(can_id(node, RX_SDO), SDO.pack(value is not None, self.numbers[name]) + data)

    def setting_in(self, data: bytes) -> tuple[str, float | None] | None:
        """The setting that a request or an answer is about, and its value if it has one."""
        if len(data) < SDO.size:
            return None
        for name, number in self.numbers.items():
            if SDO.unpack_from(data)[1] == number:
                whole = len(data) >= SDO.size + SETTINGS[name].size
                return name, SETTINGS[name].unpack_from(data, SDO.size)[0] if whole else None
        return None


# No real drive has this hardware version, so none is ever written to by these numbers.
EMULATED = Endpoints((0, 0, 0), (0, 6, 11), {name: number for number, name in enumerate(SETTINGS, 1)})


def can_id(node: int, command: int) -> int:
    return node * COMMANDS + command


def node_and_command(frame: Frame) -> tuple[int, int]:
    return divmod(frame.id, COMMANDS)


def encode(node: int, command: int, *values: float) -> Frame:
    return Frame(can_id(node, command), PAYLOADS[command].pack(*values))


def poll(node: int, command: int) -> Frame:
    """The request for a message: a remote frame, as an empty one could collide with the drive's cyclic message."""
    return Frame(can_id(node, command), b"", remote=True)


def values_in(frame: Frame) -> tuple | None:
    """A frame's values, or None if it is cut short or its command has no entry in PAYLOADS."""
    _, command = node_and_command(frame)
    payload = PAYLOADS.get(command)
    return payload.unpack_from(frame.data) if payload and len(frame.data) >= payload.size else None


def show_errors(errors: int) -> str:
    bits = (1 << shift for shift in range(errors.bit_length()) if errors >> shift & 1)
    return " and ".join(ERROR_NAMES.get(bit, f"error 0x{bit:X}") for bit in bits)
