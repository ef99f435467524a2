"""The job of the process that works out changes, so that a slow `setup` holds up neither the loop nor its stop."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, NamedTuple

from ...runtime.document import Node
from ...runtime.engine import Change, Simulation, Structure
from ...runtime.errors import GraphError, Invalid
from ...runtime.execute import refuse_device_changes
from ...runtime.files import InputFiles
from ...runtime.plan import Plan, PlanRecipe, revised_plan, with_margins
from ...runtime.system import PickleChannel, end_with_parent
from ..diagram import build
from ..page import block_params
from .patch import Patch, make_patch
from .trial import Trial


class WorkerSpec(NamedTuple):
    """How to make a run's plan again, and the `files` and the layout that must come of it.

    `in_python` names the blocks that the run has not compiled.
    """

    recipe: PlanRecipe
    files: InputFiles
    layout_key: str
    in_python: frozenset[str]

    @classmethod
    def of(cls, simulation: Simulation) -> WorkerSpec:
        plan = simulation.plan
        in_python = frozenset(simulation.in_python if simulation.compiled else (block.name for block in plan.blocks))
        return cls(plan.recipe, plan.files, simulation.structure.layout_key, in_python)


class ChangeRequest(NamedTuple):
    """A request for new `params`, after those changed `so_far`. A `trial` only asks whether a run would start."""

    so_far: dict[str, Node]
    params: dict[str, Node]
    trial: bool = False


class PreparedPatch(NamedTuple):
    """A patch, the value of every tunable after it, and the `wording` of the blocks that it alters."""

    patch: Patch
    values: dict[str, Node]
    wording: dict[str, Any]


def serve_changes(channel: PickleChannel, spec: WorkerSpec) -> None:
    """Answer each request with its patch, or with a bool for a trial, or else with the reason for a refusal."""
    end_with_parent()
    if hasattr(os, "nice"):
        os.nice(5)
    maker = None
    with suppress(GraphError, Invalid):  # it is tried again, and told, when a change is asked for
        maker = _ChangeMaker(spec)
    while True:
        so_far, params, trial = channel.receive()
        try:
            _check_files(spec.files)
            maker = maker or _ChangeMaker(spec)
            channel.send(maker.starts(so_far | params) if trial else maker.work_out(so_far, params))
        except GraphError as error:
            channel.send(" ".join(problem.message for problem in error.problems[:3]))
        except Invalid as error:
            channel.send(str(error))


class _ChangeMaker:
    """This process's own copy of the run's plan, against which changes are worked out."""

    def __init__(self, spec: WorkerSpec) -> None:
        _check_files(spec.files)
        plan = spec.recipe.make()
        self.structure = Structure(plan)
        self.first = Change(plan, self.structure.layout.image())
        self.wording = _wording(plan)
        self.reworded = set[str]()
        if self.structure.layout_key != spec.layout_key:
            found = "the graph comes out otherwise when it is loaded again"
            raise Invalid(f"{found}. Let each setup() use only its parameters.")
        self.trial = Trial(plan, spec.in_python)

    def starts(self, params: dict[str, Node]) -> bool:
        """Whether a new run would start with these params."""
        try:
            self.trial.check(revised_plan(self.first.plan, params))
        except (GraphError, Invalid):
            return False
        return True

    def work_out(self, so_far: dict[str, Node], params: dict[str, Node]) -> PreparedPatch:
        first = self.first.plan
        change = self.structure.change_to(revised_plan(first, so_far | params), params)
        refuse_device_changes(first, change.plan, params)
        self.trial.check(change.plan)
        values = {name: tunable.value for name, tunable in change.plan.tunable.items()}
        now = _wording(change.plan)
        self.reworded.update(name for name, words in now.items() if words != self.wording[name])
        patch = make_patch(self.first, change._replace(plan=with_margins(change.plan)), params)
        return PreparedPatch(patch, values, {name: now[name] for name in self.reworded})


def _wording(plan: Plan) -> dict[str, dict[str, Any]]:
    """For each block by name, the `notes` on its box in the diagram, and the `params` that a click on it shows."""
    sheets = build(plan, expand=True).sheet.all_sheets()
    found: dict[str, dict[str, Any]] = {node.name: {"notes": node.notes} for sheet in sheets for node in sheet.nodes}
    for block in plan.blocks:
        found.setdefault(block.name, {})["params"] = block_params(block)
    return found


def _check_files(files: InputFiles) -> None:
    """Refuse edited files. A change reads them again, and would bring in an edit that nobody asked for."""
    if edited := files.edited():
        raise Invalid(f"{edited[0].name} has changed since the run began. Put it back, or start a new run.")
