"""CSV files as people and instruments save them, read as columns of SI numbers."""

from .header_units import column_conversion
from .layout import Column, is_time, key_and_unit, number_duplicates
from .sparse import hold_gaps, interpolate_gaps, last_sampled
from .table import CsvFile
from .time_column import in_seconds
