"""Services of the operating system and of Python: clocks, child processes, shared memory and optional packages."""

from .child_process import SHARED_FOLDER, ChildProcess, PickleChannel, attach, share
from .clock import Clock
from .extras import missing, optional
from .garbage import without_collector
from .interrupts import ctrl_c_in_thread
from .priority import LOOP_PRIORITY, SIMULATION_PRIORITY, raise_priority, undisturbed
from .views import view
