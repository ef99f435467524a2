"""Makes the use of a variable that was never assigned an error, as in Python. numba would read it as zero."""

from __future__ import annotations

from typing import Any

from numba.core import analysis, ir

from . import strict_guards as guards
from .editor import Editor


def guard_unassigned(code: Editor) -> None:
    """Give a flag to each variable that some path reads before it assigns it."""
    blocks = code.function.blocks
    entry = blocks[min(blocks)]
    doubtful = sorted(name for name in _read_before_assigned(blocks) if not name.startswith("$"))
    flags = {name: entry.scope.redefine(f"{name}_is_assigned", entry.loc) for name in doubtful}

    def visit(statement: Any) -> None:
        target = statement.target if isinstance(statement, ir.Assign) else None
        read = [variable.name for variable in statement.list_vars()]
        if target:
            read.remove(target.name)
        for name in flags:
            if name in read:
                code.call(guards.assigned, flags[name])
        if target and target.name in flags:
            code.add(ir.Assign(ir.Const(True, target.loc), flags[target.name], target.loc), after=True)

    entry.body[:0] = [ir.Assign(ir.Const(False, entry.loc), flag, entry.loc) for flag in flags.values()]
    code.edit(visit)


def _read_before_assigned(blocks: dict[int, Any]) -> set[str]:
    """The variables that are live at the function's entry, which numba's own liveness leaves out."""
    uses = analysis.compute_use_defs(blocks)
    live = {label: set(names) for label, names in uses.usemap.items()}
    known = None
    while known != live:
        known = {label: set(names) for label, names in live.items()}
        for label, block in reversed(blocks.items()):
            for following in block.terminator.get_targets():
                live[label] |= live[following] - uses.defmap[label]
    return live[min(blocks)]
