"""Values that know their line and column, read from YAML or from Python, and their conversion to SI numbers."""

from .arguments import expect, expect_flags, given_path, read_argument
from .node import (
    NAME,
    Node,
    caller,
    check_depth,
    check_name,
    given_params,
    intended_key,
    report_unknown_keys,
    unknown_key_cure,
)
from .quantities import measure, numbers, quantity
from .yaml_reader import KEYS, VERSION, named_path, read_file, read_text, top_level
