"""mjbots moteus controllers, over CAN FD."""

from . import codec
from .driver import MoteusDrives
