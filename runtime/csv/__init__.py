"""CSV files as people and instruments save them, read as columns of SI numbers."""

from .header_units import conversion
from .layout import Column, distinct, is_time, key_and_unit
from .sparse import carried, interpolated, last_sampled
from .table import CsvFile
from .time_column import in_seconds
