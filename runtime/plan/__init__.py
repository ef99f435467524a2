"""Checks a netlist and makes it a plan: wires, shapes, units, set-up, order and metrics."""

from .metrics import KINDS, Meter, Metric, Probe, first_tick
from .ordering import order_blocks
from .plan import Plan, PlanRecipe, make_plan
from .read_metrics import OPTIONS
from .revision import Reviser
from .sections import DEFAULT_RIG, RIG_KEYS, read_seed, read_ticks, rig_names
from .setup import is_numeric, set_up, set_up_again
from .tunables import Tunable
from .wiring import follow, look_up
