"""The runtime's `Hardware` for real and emulated devices, and the check of joint directions."""

from .directions import DirectionCheck
from .rig_hardware import RigHardware
