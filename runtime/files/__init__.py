"""Files on disk: the inputs of a plan, outputs that are written whole, and the cache."""

from . import cache
from .cache import digest, processor
from .inputs import (
    INPUT_FILES,
    REPLAYING,
    SUBSTITUTE_FILE,
    FileRef,
    InputFiles,
    Stamp,
    has_more_lines,
    input_files,
    locate_input,
    set_context,
    size_and_mtime,
)
from .outputs import atomic_write, check_output, check_suffix, refuse_unwritable, sync, sync_folder_entry, unused_path
from .packages import is_package_uri
from .scipy_results import keeping_scipy_results, scipy_linalg
