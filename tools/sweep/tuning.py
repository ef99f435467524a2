"""Takes a plan to other values of its params without checking the whole graph again."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.authoring import Param
from ...runtime.document import Node
from ...runtime.engine import Schedule, cells_of
from ...runtime.errors import Problems
from ...runtime.netlist import Context, ExpandedEntry, Flattener, Instance, Params, Scope, read_settings
from ...runtime.plan import Plan, infer, set_up_all

_SETTINGS = ("rate", "duration", "seed", "log", "metrics")
_WIRING = ("type", "in", "split", "rate")


class _Outline(NamedTuple):
    """All that a graph says once its $names are resolved."""

    settings: list[Node]
    entries: list[ExpandedEntry]


class Tuner:
    """Alters the plan in place, so nothing else may hold on to it.

    Only the blocks whose numbers differ are read and set up again. Any other difference, and any mistake, is left to
    `make_plan`.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._problems = Problems()
        self._flattener = Flattener(plan.rate, self._problems)
        self._models = dict[Path, Node | None]()
        self._blocks = {block.name: block for block in plan.blocks}
        self._has_hidden = sum(map(len, plan.levels)) > len(plan.blocks)
        self._now: _Outline | None = None
        self._forms: dict[Instance, object] = {}

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule(self.plan)

    def tune(self, overrides: dict[str, Node]) -> bool:
        """Whether the plan is now what these overrides make. If not, it is spoilt."""
        tuned = False
        with self._problems.at(self.plan.document.where), np.errstate(all="ignore"):
            old = self._now or self._outline(self.plan.overrides)
            self._now = new = self._outline(overrides)
            alike = len(old.entries) == len(new.entries) and all(map(_same, old.settings, new.settings))
            tuned = alike and not self._problems and all(map(self._follow, old.entries, new.entries))
        return tuned and not self._problems

    def _outline(self, overrides: dict[str, Node]) -> _Outline:
        document = self.plan.document
        top = document.mapping()
        nothing = Node(None, document.where)
        parts = [top, top.get("rigs", nothing).mapping().get(self.plan.rig or "", nothing).mapping()]
        params = Params(self._models)
        params.define(top.get("params", nothing), overrides, self._problems)
        context = Context(Scope("", document.where.file, document.where), params)
        self._flattener.start_again()
        entries = [laid for part in parts for laid in self._flattener.lay_out(part.get("blocks", nothing), context)]
        return _Outline([params.resolve(part[key]) for part in parts for key in _SETTINGS if key in part], entries)

    def _follow(self, old: ExpandedEntry, new: ExpandedEntry) -> bool:
        before, after = old.spec.keys, new.spec.keys
        if (old.entry.name, old.spec.row, before.keys()) != (new.entry.name, new.spec.row, after.keys()):
            return False
        changed = [key for key in after if not _same(before[key], after[key])]
        if isinstance(new.entry, Scope):  # its params show in the blocks inside it
            return not any(key in _WIRING for key in changed)
        settings = new.entry.declared.settings
        if not all(isinstance(settings.get(key), Param) for key in changed):
            return False
        return not changed or self._set_up(self._blocks[new.entry.name], new.entry, new)

    def _set_up(self, block: Instance, fresh: Instance, laid: ExpandedEntry) -> bool:
        if block.declared.cls.moves_samples and self._has_hidden:  # a hidden twin of it may move the flags
            return False
        if block not in self._forms:
            self._forms[block] = _form(block)
        read_settings(fresh, laid.spec.keys, set(), laid.around.params, block.period / self.plan.rate, self._problems)
        if self._problems or fresh.declared is not block.declared or _kinds(fresh) != _kinds(block):
            return False
        block.values, block.given = fresh.values, fresh.given
        if block.declared.overrides("describe"):
            infer([block], self._problems)
        set_up_all([block], self.plan.rate, self._problems)
        return not self._problems and not block.broken and _form(block) == self._forms[block]


def _same(a: Node, b: Node) -> bool:
    x, y = a.value, b.value
    if x is y:
        return a.where is b.where or a.where.folder == b.where.folder
    if isinstance(x, list) and isinstance(y, list):
        return len(x) == len(y) and all(map(_same, x, y))
    if isinstance(x, dict) and isinstance(y, dict):
        return list(x) == list(y) and all(map(_same, x.values(), y.values()))
    # By their text, which tells 0.0 from -0.0 and 1 from true.
    return isinstance(x, str | int | float) and (repr(x), a.where.folder) == (repr(y), b.where.folder)


def _kinds(block: Instance) -> object:
    """What the graph's shapes and units are inferred from. A 0 may stand for an array of any size."""
    shaped = {name for name, setting in block.declared.settings.items() if setting.shape}
    return [
        (type(data), getattr(data, "shape", ()), units, name in shaped and isinstance(data, float) and data == 0)
        for name, (data, units) in block.values.items()
    ]


def _form(block: Instance) -> object:
    """What the order of the blocks and their places in memory are made from."""
    cells = cells_of(block)
    variable_length = [name for name, cell in cells.items() if cell.variable_length]
    lanes = [
        (
            [np.shape(getattr(lane, name)) for name in variable_length],
            [lane.feeds_through(port) for port in block.declared.inputs],
        )
        for lane in block.objects
    ]
    return block.signals, cells, lanes
