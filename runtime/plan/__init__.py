"""Checks a netlist and makes it a plan: wires, shapes, units, set-up, order and metrics."""

from .inference import infer
from .metrics import KINDS, Meter, Metric, Probe, first_tick
from .ordering import order
from .plan import DEFAULT_RIG, RIG_KEYS, Plan, make_plan, read_seed, read_ticks, rig_names
from .read_metrics import OPTIONS
from .setup import is_numeric, set_up, set_up_again, set_up_all
from .tunables import Tunable
from .wiring import follow, look_up
