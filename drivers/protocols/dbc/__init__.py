"""Sensors and drives on CAN that a DBC file describes."""

from .driver import DbcDrives, DbcListener
from .file import MuxPage
from .layout import CLEARING, RELEASED, RollingCounters, differing
from .signal import DbcSignal, Values
