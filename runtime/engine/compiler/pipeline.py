"""A numba pipeline that stops at LLVM's intermediate form.

Stock numba optimises every helper fully and makes machine code of it. Neither is of use to a tick, which is optimised
once, when all its sizes are known, and together they take most of the time of compiling.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numba.core.compiler import Compiler
from numba.core.typed_passes import NativeLowering, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from .library import LeanLibrary
from .lowering import LeanLowering
from .shortcuts import FuseAnyArrays, InlineAnyClosures, remembering


class LeanCompiler(Compiler):
    """The base of our pipelines. Its code can be called from other compiled code, but not from Python."""

    # Our passes, in place of numba's.
    replacements: Mapping[type, type] = {
        InlineClosureLikes: InlineAnyClosures,
        NopythonRewrites: FuseAnyArrays,
        NativeLowering: LeanLowering,
    }

    def __init__(self, typing: Any, target: Any, library: Any, *others: Any) -> None:
        super().__init__(typing, target, library or LeanLibrary(target.codegen(), "lean"), *others)
        self.state.typingctx = remembering(typing)

    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [(self.replacements.get(each, each), name) for each, name in pipeline.passes]
        return [pipeline]
