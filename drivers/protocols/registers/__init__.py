"""Serial servos with a table of registers: Dynamixel and Feetech."""

from . import dynamixel, feetech
from .driver import DAMPING, OFF, ON, RegisterDrives
from .dynamixel import DynamixelDrives
from .table import (
    BROADCAST,
    COUNTS,
    PING,
    READ,
    RPM,
    STEP,
    SYNC_READ,
    SYNC_WRITE,
    WRITE,
    ControlTable,
    Register,
    RegisterFile,
)
