"""A rig's devices: their readings in the graph's terms, their checks, and their bring-up."""

from . import bring_up, review
from .device_group import FOLLOWING, DeviceGroup, Limits, ServoGroup
from .groups import by_port, device_groups, driven, open_bus, read_fresh, reply_timeout
from .scanning import ScanResult, scan, scanned_only_by_name, speed_key, wakeable
