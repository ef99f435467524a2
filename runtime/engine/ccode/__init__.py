"""Writes a tick as portable C, from the same kernels that a simulation runs.

`calls` finds the calls that matter, with each kernel optimised for them by `scalar`, and `variables` gives their words
names. `tick` writes the statements, and `finite` chooses what they check.
`functions` writes each kernel, with `expressions`, `pointers` and `intervals`.
"""

from .calls import CHECK, OUTPUT, UPDATE, Calls
from .dialect import CALLED, Dialect, comment, filled, indented
from .names import Namespace
from .tick import MOST_UNROLLED, TickCode
from .variables import Variable, Variables
