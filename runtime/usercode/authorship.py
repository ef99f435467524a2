"""The one rule for whose code something is: blockrun's, a library's or the user's.

Each test takes a module, a module's name, a class or a function.
"""

from __future__ import annotations

import site
import sys
import sysconfig
from pathlib import Path
from types import FunctionType, ModuleType

_LIBRARY_FOLDERS = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))


def is_blockruns(code: object) -> bool:
    """Whether some code is part of blockrun, and so is trusted to keep to the rules of a block."""
    return package_of(code) == "blockrun"


def has_users_code(cls: type) -> bool:
    """Whether a class, or one that it inherits from, is not part of blockrun or Python."""
    return any(not is_blockruns(base) and package_of(base) not in ("builtins", "typing", "abc") for base in cls.__mro__)


def is_users(code: object) -> bool:
    """Whether some code is the user's own, and not part of blockrun, Python or an installed package."""
    package = package_of(code)
    if package == "blockrun":
        return False
    if file := _file_of(code) or _file_of(package):
        return not is_installed(Path(file))
    return package == "__main__" or package not in sys.stdlib_module_names


def is_own(value: object, caller: FunctionType) -> bool:
    """Whether a value is a function or module that is compiled along with `caller`, and is no library's."""
    if not isinstance(value, FunctionType | ModuleType):
        return False
    if is_blockruns(value) or package_of(value) == package_of(caller):
        return True
    return bool(_file_of(value)) and is_users(value)


def is_installed(file: Path) -> bool:
    """Whether a file belongs to Python or to an installed package."""
    return any(map(file.is_relative_to, _LIBRARY_FOLDERS))


def package_of(code: object) -> str:
    """The first part of the name of the module that some code is in."""
    return _module_name(code).partition(".")[0]


def _module_name(code: object) -> str:
    if isinstance(code, str):
        return code
    if isinstance(code, ModuleType):
        return code.__name__
    return getattr(code, "__module__", None) or ""


def _file_of(code: object) -> str:
    """The file of some code's module, the folder of a package with no `__init__.py`, or nothing."""
    if isinstance(code, FunctionType) and code.__globals__.get("__name__") == code.__module__:
        namespace = code.__globals__  # a block file's neighbour is not always in `sys.modules`
    else:
        module = code if isinstance(code, ModuleType) else sys.modules.get(_module_name(code))
        namespace = getattr(module, "__dict__", {})
    return namespace.get("__file__") or next(iter(namespace.get("__path__", ())), "")
