"""A numba pipeline that stops at LLVM's intermediate form.

Stock numba optimises every helper fully and makes machine code of it. Neither is of use to a tick, which is optimised
once, when all its sizes are known, and together they take most of the time of compiling.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typed_passes import NativeLowering

from . import optimise
from .lowering import LeanLowering


class LeanCompiler(Compiler):
    """The base of our pipelines. Its code can be called from other compiled code, but not from Python."""

    replacements: Mapping[type, type] = {NativeLowering: LeanLowering}  # our passes, in place of numba's

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, library or _Library(target.codegen(), "lean"), *others)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(self.replacements.get(each, each), name) for each, name in pipeline.passes]
        return [pipeline]


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        optimise.tidy(self._final_module)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    @property
    def codegen(self) -> Any:
        return _WithoutEnvironment(self._codegen)


class _WithoutEnvironment:
    """A code generator that does not write the address of a Python object into machine code, as none was made."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, *_: object) -> None:
        pass
