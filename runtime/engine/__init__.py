"""From a checked graph to a tick: memory, schedule, and the compiled and Python ways to run it."""

from . import engine_kernels
from .cells import cells_of
from .memory import TICK, TIME, Memory
from .schedule import Schedule
from .simulation import Change, Simulation, change_to
from .timed import TimedSchedule
