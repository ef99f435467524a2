"""Files on disk: the inputs of a plan, outputs that are written whole, and the cache."""

from . import cache
from .cache import digest
from .inputs import (
    INPUT_FILES,
    REPLAYING,
    STAND_IN,
    FileRef,
    InputFiles,
    has_more_lines,
    input_files,
    locate,
    stamp,
    using,
)
from .outputs import check_output, check_suffix, first_free, opening, replacing, sync, sync_name
