"""Open ports: the links to serial ports and CAN buses, the drivers that share each, and who else has one."""

from .adapters import preload_libraries
from .bus import Bus
from .guardian_state import GuardianField, GuardianState, check_free, guardians_of, is_plugged_in
