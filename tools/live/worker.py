"""The job of the process that works out changes, so that a slow `setup` holds up neither the loop nor its stop."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from ...runtime.document import Node
from ...runtime.engine import Change, Memory, Schedule, Simulation, change_to
from ...runtime.errors import GraphError, Invalid, Problems
from ...runtime.execute import keep_devices
from ...runtime.files import InputFiles, stamp
from ...runtime.plan import Plan, make_plan
from ...runtime.system import PickleChannel, end_with_parent
from .patch import Patch, make_patch
from .trial import Trial
from .wording import wording


class Recipe(NamedTuple):
    """How to make a run's plan again, and the `files` and `layout` that must come of it.

    `in_python` names the blocks that the run has not compiled.
    """

    document: Node
    overrides: dict[str, Node]
    rig: str | None
    adaptations: tuple[Callable[[Plan], Plan], ...]
    files: InputFiles
    layout: object
    in_python: frozenset[str]

    @classmethod
    def of(cls, simulation: Simulation) -> Recipe:
        plan = simulation.plan
        layout = _layout(simulation.layout)
        in_python = frozenset(simulation.in_python if simulation.compiled else (block.name for block in plan.blocks))
        return cls(plan.document, plan.overrides, plan.rig, plan.adaptations, plan.files, layout, in_python)


class Request(NamedTuple):
    """The params changed so far, and the new ones. A `trial` only asks whether a run would start with them."""

    so_far: dict[str, Node]
    params: dict[str, Node]
    trial: bool = False


class Worked(NamedTuple):
    """A patch, the value of every tunable after it, and the `wording` of the blocks that it alters."""

    patch: Patch
    values: dict[str, Node]
    wording: dict[str, Any]


def work(channel: PickleChannel, recipe: Recipe) -> None:
    """Answers each `Request` with a `Worked`, or a bool for a trial; or else with why it cannot."""
    end_with_parent()
    if hasattr(os, "nice"):
        os.nice(5)
    workshop = None
    with suppress(GraphError, Invalid):  # it is tried again, and told, when a change is asked for
        workshop = _Workshop(recipe)
    while True:
        so_far, params, trial = channel.receive()
        try:
            workshop = workshop or _Workshop(recipe)
            channel.send(workshop.starts(so_far | params) if trial else workshop.work_out(so_far, params))
        except GraphError as error:
            channel.send(" ".join(problem.message for problem in error.problems[:3]))
        except Invalid as error:
            channel.send(str(error))


class _Workshop:
    def __init__(self, recipe: Recipe) -> None:
        self.files = recipe.files
        _check_files(self.files)
        plan = make_plan(recipe.document, recipe.overrides, recipe.rig, Problems())
        plan = reduce(Plan.adapted, recipe.adaptations, plan)
        self.schedule = Schedule(plan)
        self.first = Change(plan, self.schedule.memory.image())
        self.wording = wording(plan)
        self.worded = set[str]()
        if _layout(self.schedule.memory) != recipe.layout:
            raise Invalid(
                "the graph comes out otherwise when it is loaded again. Let each setup() use only its parameters."
            )
        self.trial = Trial(plan, recipe.in_python)

    def starts(self, params: dict[str, Node]) -> bool:
        _check_files(self.files)
        try:
            self.trial.check(self.first.plan.with_params(params))
        except (GraphError, Invalid):
            return False
        return True

    def work_out(self, so_far: dict[str, Node], params: dict[str, Node]) -> Worked:
        _check_files(self.files)
        first = self.first.plan
        change = change_to(first.with_params(so_far | params), params, first, self.schedule)
        keep_devices(first, change.plan, params)
        self.trial.check(change.plan)
        values = {name: tunable.value for name, tunable in change.plan.tunable.items()}
        now = wording(change.plan)
        self.worded.update(name for name, words in now.items() if words != self.wording[name])
        return Worked(make_patch(self.first, change, params), values, {name: now[name] for name in self.worded})


def _check_files(files: InputFiles) -> None:
    """A change reads them again, and would bring in an edit that nobody asked the robot to follow."""
    edited = [path for path, then in files.stamps.items() if stamp(path) != then]
    edited += [path for path, text in files.texts.items() if not path.is_file() or path.read_bytes() != text]
    if edited:
        raise Invalid(f"{edited[0].name} has changed since the run began. Put it back, or start a new run.")


def _layout(memory: Memory) -> object:
    return memory.size, [(block.name, name, address) for (block, name), address in memory.addresses.items()]
