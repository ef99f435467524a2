"""From a checked graph to a tick: memory, schedule, and the compiled and Python ways to run it."""

from . import ccode, engine_kernels, metric_kernels
from .block_words import BlockWords
from .cells import Role
from .memory import TICK, TIME, MemoryLayout
from .pauses import pauses
from .playback import play_back
from .prepared import Prepared, PreparedPlans
from .retuner import Retuner, Variations
from .schedule import Schedule
from .scores import Scorer, Scores, read_meters
from .simd import SimdRunner
from .simulation import Simulation
from .structure import Change, Structure
from .timed import TimedSchedule
