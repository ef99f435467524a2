"""The integrator of `Ode` and the built-in plants. It is compiled into the tick, and allocates nothing."""

from . import sliding, sticking
from .adaptive import adapt
from .tick import adapt_block, begin_tick, take_steps
from .workspace import ROWS, TRIAL, X
