"""The tick's own sin, cos, atan2, exp and log. `elementary` has their mathematics, and `linking` links them in."""

from .elementary import FUNCTIONS
from .linking import own_maths
