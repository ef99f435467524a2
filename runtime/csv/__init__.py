"""CSV files as people and instruments save them, read as columns of SI numbers."""

from .header_units import conversion
from .layout import Column, distinct, is_time, key_and_unit
from .numbers import in_si
from .sparse import carried, interpolated, last_sampled
from .table import CsvFile
from .time_column import check_times, in_seconds, time_scale, time_unit
