"""Parameter checks and mathematics that several blocks share."""

from .checks import TICK_ROUNDING, check_driven, check_range, delay_ticks, in_full, index_in, whole_ticks
from .discrete import delayed, filtered_rate, push, smoothing, towards
from .disturbances import disturbance_directions, null_space, with_disturbance
from .file_ports import Place, copy_routines, places_in, port_names, read_file
from .interpolation import interpolate, locate
from .linear_models import discretise
from .planar_links import Links
