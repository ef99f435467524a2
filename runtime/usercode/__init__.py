"""The user's own Python code: telling it from ours, importing it, and noting what it reads."""

from .authorship import has_users_code, is_blockruns, is_installed, is_own, is_users, package_of
from .code_scan import (
    closed_over,
    defaults,
    frozen_fields,
    members,
    mentioned,
    methods,
    reached,
    stored,
    used_globals,
    used_values,
)
from .importing import BLOCK_FILES, import_file
from .opened_files import OpenedFiles, Reading
from .random_state import LIBRARY_GLOBALS, GlobalGenerators, seed_for
