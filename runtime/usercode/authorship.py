"""Tells the user's own modules from those of Python, blockrun and installed packages."""

from __future__ import annotations

import site
import sys
import sysconfig
from pathlib import Path

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def is_users(module: str | None) -> bool:
    """Whether a module is a script or the user's own, and not part of Python, blockrun or an installed package."""
    if is_builtin(module or ""):
        return False
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return not file or not is_installed(Path(file))


def is_builtin(module: str) -> bool:
    package = module.partition(".")[0]
    return package == "blockrun" or (package in sys.stdlib_module_names and package != "__main__")


def is_installed(file: Path) -> bool:
    return any(map(file.is_relative_to, _LIBRARIES))
