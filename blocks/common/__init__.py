"""Parameter checks and mathematics that several blocks share."""

from .checks import TICK_ROUNDING, check_driven, check_range, in_full, index_in, whole_ticks
from .discrete import filtered_rate, push, smoothing, towards
from .interpolation import interpolate, locate
from .planar_links import Links, solve
