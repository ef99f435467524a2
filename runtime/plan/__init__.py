"""Checks a netlist and makes it a plan: wires, shapes, units, set-up, order and metrics."""

from .freshness import add_freshness
from .latency import return_path
from .margins import MarginFinder, plain_margins, with_margins, with_recorded_margins
from .meter import Breach, Meter, MeterReading, first_tick
from .metrics import KINDS, LEVELS, MARGINS, STEPS, UNSTABLE, Loop, Margin, Metric, Obstacle, Probe
from .ordering import order_blocks
from .plan import Plan, PlanRecipe, make_plan
from .read_metrics import OPTIONS
from .revision import MOST_TEMPLATES, Reviser, Revision, fitting_reviser, revised_plan
from .sections import DEFAULT_RIG, RIG_KEYS, read_seed, read_ticks, rig_names
from .setup import is_numeric, set_up, set_up_again
from .systems import System
from .tunables import Tunable
from .wiring import follow, look_up
