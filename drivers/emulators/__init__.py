"""Devices in software, which speak real bytes and move a simulated robot."""

from .bench import Bench
from .dbc import DbcDriveFirmware, DbcFirmware
from .dynamixel import DynamixelFirmware
from .feetech import FeetechFirmware
from .firmware import Firmware
from .lines import LineFirmware
from .mit import CubeMarsFirmware, DamiaoFirmware
from .moteus import MoteusFirmware
from .odrive import OdriveFirmware
from .remote import EMULATOR_PRIORITY, Emulator, check_possible
