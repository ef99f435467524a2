"""Serial servos with a table of registers: Dynamixel and Feetech."""

from . import dynamixel_codec, feetech_codec, loops, table
from .driver import RegisterDrives
from .dynamixel import DynamixelDrives
from .feetech import FeetechDrives
from .table import COUNTS, STEP, Register, RegisterFile
