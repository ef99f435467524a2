"""Open ports, and the share that each driver has of one."""

from .adapters import ADAPTERS
from .bus import Bus
from .guardian_state import (
    BEATS,
    GUARDIAN_SEEN,
    HOLDING,
    LET_GO,
    POSITIONS,
    GuardianState,
    check_free,
    guarding,
    is_plugged_in,
)
