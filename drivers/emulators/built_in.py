"""Which firmware emulates which built-in driver."""

from __future__ import annotations

from ...runtime import Invalid
from ..driver import Driver
from ..protocols.dbc import DbcDrives, DbcListener
from ..protocols.lines import LineDriver
from ..protocols.mit import CubeMars, Damiao
from ..protocols.moteus import MoteusDrives
from ..protocols.odrive import OdriveDrives
from ..protocols.registers import DynamixelDrives, FeetechDrives
from . import dbc, dynamixel, feetech, lines, mit, moteus, odrive
from .firmware import Firmware

FIRMWARE: dict[type, type[Firmware]] = {
    CubeMars: mit.CubeMarsFirmware,
    Damiao: mit.DamiaoFirmware,
    DbcDrives: dbc.DbcDriveFirmware,
    DbcListener: dbc.DbcFirmware,
    DynamixelDrives: dynamixel.DynamixelFirmware,
    FeetechDrives: feetech.FeetechFirmware,
    LineDriver: lines.LineFirmware,
    MoteusDrives: moteus.MoteusFirmware,
    OdriveDrives: odrive.OdriveFirmware,
}


def firmware_of(driver: Driver) -> type[Firmware]:
    """The firmware that a driver names, or else that of the built-in driver which it is or extends."""
    found = driver.firmware() or next((FIRMWARE[kind] for kind in type(driver).__mro__ if kind in FIRMWARE), None)
    if not found:
        cure = "Give it a method `firmware` that returns a `Firmware` class, as docs/writing-a-driver.md shows."
        raise Invalid(f"the driver {type(driver).__name__} has no emulator. {cure}")
    return found
