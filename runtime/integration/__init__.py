"""The integrator of `Ode` and the built-in plants. It is compiled into the tick, and allocates nothing."""

from . import sliding, sticking
from .adaptive import adapt
from .callback import adapt_block
from .explicit import NODES, begin_stage, finish, is_smooth_enough
from .workspace import ALLOWANCE, RELATIVE_FLOOR, RESULT, ROWS, STAGES, TOLERANCE, TRIAL, X, faded
