"""ODrive controllers, over CANSimple."""

from . import codec
from .driver import OdriveDrives
