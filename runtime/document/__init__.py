"""Values that know their line and column, read from YAML or from Python, and their conversion to SI numbers."""

from .arguments import check_argument, check_flags, path_argument, read_argument
from .columns import NumberColumn, Points, distinct_rows, points_by_form
from .computed import BoundText, Computed
from .node import (
    NAME,
    Node,
    caller_location,
    check_depth,
    check_name,
    intended_key,
    param_nodes,
    report_unknown_keys,
    unknown_key_cure,
)
from .overrides import in_unit_of
from .quantities import (
    ARITHMETIC,
    bind,
    evaluated,
    formula_of,
    is_quantity,
    negated_number,
    read_each_number,
    read_measure,
    read_numbers,
    read_param_value,
    read_quantity,
)
from .tracking import Parts, Renumbering, pin, tracked_in
from .yaml_reader import FILE_KEYS, VERSION, named_path, read_file, read_text, top_level
