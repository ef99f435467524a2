"""ODrive controllers, over CANSimple."""

from . import codec
from .driver import FACTORY_ESTIMATES, OdriveDrives
