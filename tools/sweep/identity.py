"""A hash of all that a sweep's results depend on."""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from ...runtime.errors import Where, describe_exception
from ...runtime.files import digest
from ...runtime.netlist import installed_blocks
from ...runtime.plan import Plan
from ...runtime.record import hash_file, software_build
from ...runtime.usercode import closed_over, is_blockruns, is_users, used_globals, used_values
from .imports import is_in_release, module_files
from .inputs import Inputs
from .loaded import Job
from .release import RELEASE

_BOOKKEEPING = ("__dict__", "__weakref__", "__slotnames__", "__firstlineno__", "_abc_impl")


class Identity(NamedTuple):
    """What tells one sweep from another: a `key` that covers files with these `hashes`, or the `reason` for none.

    `runs_users_code` says that there is a `measure` or a user's block, which may use what no key can know of.
    """

    key: str
    reason: str
    hashes: dict[Path, str]
    modules: dict[str, Path]
    runs_users_code: bool


def identity_of(job: Job, inputs: Inputs, plan: Plan, runs: object = None) -> Identity:
    """The identity of some runs of a job. `runs` says which."""
    describer = _Describer()
    reason = ""
    found = module_files(inputs.modules, inputs.code)
    imported = {name: file for name, file in found.items() if file not in inputs.code}
    try:
        describer.dump((job, runs))
        modules = imported | module_files(describer.modules, ())
        # By their content: a global may have come from any file or the environment, or the program may have altered it.
        describer.dump([block.declared.cls for block in plan.blocks if not is_blockruns(block.declared.cls)])
    except Exception as error:  # a `measure` that holds an open file, say
        reason = f"there is no telling whether its `measure` or blocks have changed ({describe_exception(error, None)})"
        modules = imported | module_files(describer.modules, ())
    hashes = inputs.hashes() | {file: hash_file(file) for file in modules.values()}
    files = hashes, sorted(inputs.mentions), list(modules)
    packages = {point.dist for points in installed_blocks().values() for point in points}
    versions = sorted(f"{package.name} {package.version}" for package in packages if package)
    software = RELEASE, software_build(), versions, os.environ.get("NUMBA_DISABLE_JIT")
    key = "" if reason else digest(describer.hash.digest(), files, software)
    runs_users_code = job.measure is not None or not all(map(is_in_release, inputs.modules))
    return Identity(key, reason, hashes, modules, runs_users_code)


class _Describer(pickle.Pickler):
    """Hashes a pickle that is never loaded. Users' functions and classes are in it by content, with what they use.

    cloudpickle would not do: it names an importable function without its code, and numbers classes at random.
    """

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.modules = set[str]()
        super().__init__(SimpleNamespace(write=self.hash.update), protocol=4)  # pyright: ignore[reportArgumentType]

    def persistent_id(self, obj: Any) -> object:
        """Text and sets by their value: which strings are one object, and a set's order, vary between processes."""
        if type(obj) is str:
            return list(obj.encode(errors="surrogatepass")) if len(obj) < 100 else None
        return sorted(obj, key=repr) if isinstance(obj, set | frozenset) else None

    def reducer_override(self, obj: Any) -> Any:
        # As the state of an empty object, which lets a function or a class refer to itself.
        content = self._content(obj)
        return NotImplemented if content is None else (object, (), content)

    def _content(self, value: Any) -> object:
        """What stands for a value in the hash, or None if its ordinary pickle does."""
        if isinstance(value, Where):  # a script's line numbers change no result
            return [os.path.abspath(value.folder)]
        if isinstance(value, CodeType):
            code = value.co_code, value.co_exceptiontable, value.co_consts
            return code, value.co_names, value.co_varnames, value.co_argcount, value.co_kwonlyargcount
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__, getattr(sys.modules.get(value.__name__.partition(".")[0]), "__version__", "")
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, MappingProxyType):
            return [dict(value)]
        if isinstance(value, FunctionType | type):
            self.modules.add(value.__module__ or "")
            return _function_content(value) if isinstance(value, FunctionType) else _class_content(value)
        # A static method, a cached function and a numba function each wrap a plain one.
        is_wrapper = isinstance(value, staticmethod | classmethod) or hasattr(value, "cache_info")
        return [value.__wrapped__] if is_wrapper or hasattr(value, "py_func") else None


def _function_content(function: FunctionType) -> object:
    if not is_users(function):
        closure = closed_over(function) if "<locals>" in function.__qualname__ else None
        return function.__module__, function.__qualname__, closure
    own = function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
    return own, list(used_globals(function)), list(used_values(function))


def _class_content(cls: type) -> object:
    if not is_users(cls):
        return None
    members = {name: member for name, member in vars(cls).items() if name not in _BOOKKEEPING}
    return cls.__qualname__, cls.__bases__, members
