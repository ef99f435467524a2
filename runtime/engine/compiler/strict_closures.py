"""Inlines a user's inner functions and comprehensions, without the clean-up that numba follows that with.

That clean-up takes a write through a view for dead code, as in `row = np.flip(self.x); row[0] = 1`, and drops it.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from numba.core import inline_closurecall, ir, ir_utils
from numba.core.compiler_machinery import register_pass
from numba.core.untyped_passes import InlineClosureLikes

from .editor import operation


@register_pass(mutates_CFG=True, analysis_only=False)
class InlineClosures(InlineClosureLikes):
    _name = "blockrun_inline_closures"

    def run_pass(self, state: Any) -> Any:
        """Run numba's pass with our clean-up. numba compiles under one lock, so nothing else sees the exchange."""
        original = inline_closurecall.dead_code_elimination  # pyright: ignore[reportPrivateImportUsage]
        inline_closurecall.dead_code_elimination = _drop_inlined  # pyright: ignore[reportPrivateImportUsage]
        try:
            return super().run_pass(state)
        finally:
            inline_closurecall.dead_code_elimination = original  # pyright: ignore[reportPrivateImportUsage]


def _drop_inlined(function: Any) -> None:
    """Drop the inner functions that are no longer called, and the temporaries that they were made from."""
    blocks = function.blocks.values()
    ir_utils.remove_dels(function.blocks)
    while True:
        statements = [statement for block in blocks for statement in block.body]
        mentions = Counter(variable.name for statement in statements for variable in statement.list_vars())
        unused = {id(each) for each in statements if _only_names(each) and mentions[each.target.name] == 1}
        if not unused:
            break
        for block in blocks:
            block.body = [statement for statement in block.body if id(statement) not in unused]
    function._definitions = ir_utils.build_definitions(function.blocks)


def _only_names(statement: Any) -> bool:
    """Whether a statement just gives a name to a function or to values that exist."""
    if not isinstance(statement, ir.Assign):
        return False
    value: Any = statement.value
    if operation(value) == "getattr":
        return value.attr == "append"  # left over where a comprehension has become an array
    return isinstance(value, ir.Var | ir.Const) or operation(value) in ("make_function", "build_tuple")
