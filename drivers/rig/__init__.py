"""A rig's devices: their readings in the graph's terms, their checks, and their bring-up."""

from . import bring_up, review
from .bring_up import agrees
from .device_group import FOLLOWING, DeviceGroup, ServoGroup
from .groups import PATIENCE, by_port, device_groups, driven, hear, open_bus, patience
from .review import stops_in_words
from .scanning import Sighting, scan, speed_key, unasked, wakeable
