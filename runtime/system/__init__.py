"""Services of the operating system and of Python: clocks, child processes, shared memory and optional packages."""

from .child_process import ChildProcess, PickleChannel, end_with_parent
from .clock import Clock
from .extras import entry_point, missing, optional, view
from .interrupts import ctrl_c_in_thread
from .priority import LOOP_PRIORITY, SIMULATION_PRIORITY, raise_priority, realtime_priority, without_collector
from .shared_memory import SHARED_FOLDER, attach, memory_fence, share, unlink_shared
