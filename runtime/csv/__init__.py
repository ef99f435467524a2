"""CSV, NPZ and MAT files as people and instruments save them, read as columns of SI numbers."""

from .arrays import ARRAY_SUFFIXES, ArrayFile, elements_of
from .layout import Column, element_name, key_and_unit, number_duplicates
from .matlab import MAT_DESCRIPTIONS, MAT_VALUES
from .sparse import hold_gaps, interpolate_gaps, last_sampled
from .table import CsvFile
from .time_column import since_first
