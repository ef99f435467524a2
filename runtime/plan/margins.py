"""Gives the margin metrics of a plan their values, which come from linear analysis and not from a run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..document import Node, Points
from ..system import entry_point
from .metrics import Loop, Margin, Metric
from .plan import Plan, PlanRecipe
from .sections import DEFAULT_RIG

MOST_KEPT = 16  # points. A sweep asks again for each lot of a point's seeds


class MarginFinder:
    """Finds a graph's margins for one set of params after another. A rig with devices is analysed as `sim`.

    It keeps each loop ready, so later params cost a fraction of the first. They give what they would have given first.
    """

    def __init__(self, plan: Plan, compiled: bool = True) -> None:
        self._recipe = PlanRecipe(plan.document, {}, DEFAULT_RIG if plan.devices else plan.rig)
        self._compiled = compiled
        self._loops: dict[Loop, Any] = {}
        # Each keeps its point, as a form may hold the id of a value.
        self._latest: dict[object, tuple[dict[Loop, dict[str, Margin]], Points]] = {}

    def margins(self, metrics: list[Metric], overrides: dict[str, Node]) -> dict[str, Margin]:
        """The margin of each metric that has a loop, by name. `overrides` are all of them, as in `Plan.overrides`."""
        loops = dict.fromkeys(metric.loop for metric in metrics if metric.loop)
        self._loops = {loop: self._loops.get(loop) or self._prepare(loop) for loop in loops}
        if not loops:
            return {}
        point = Points.single(overrides)
        key = tuple(loops), point.form, point.numbers.tobytes()
        if key not in self._latest:
            if len(self._latest) == MOST_KEPT:
                del self._latest[next(iter(self._latest))]
            self._latest[key] = {loop: prepared.margins(overrides) for loop, prepared in self._loops.items()}, point
        found, _ = self._latest[key]
        return {metric.name: found[metric.loop][metric.kind] for metric in metrics if metric.loop}

    def _prepare(self, loop: Loop) -> Any:
        return entry_point("analysis", "margins")(self._recipe, loop, self._compiled)


def with_margins(plan: Plan, finder: MarginFinder | None = None) -> Plan:
    """The plan with the `margin` of each metric that has a `loop`. Give a `finder` to keep for other params."""
    if not finder and any(metric.loop for metric in plan.metrics):
        plan.refuse_edited_files()  # the analysis makes its own plan
    margins = (finder or MarginFinder(plan, compiled=False)).margins(plan.metrics, plan.overrides)
    return _with(plan, margins) if margins else plan


def plain_margins(plan: Plan) -> dict[str, Any]:
    """What a recording keeps of a plan's margins, if it has any."""
    margins = {metric.name: metric.margin._asdict() for metric in plan.metrics if metric.margin}
    return {"margins": margins} if margins else {}


def with_recorded_margins(plan: Plan, facts: dict[str, Any]) -> Plan:
    """The plan with the margins that `plain_margins` gave."""
    return _with(plan, {name: Margin(**each) for name, each in facts.get("margins", {}).items()})


def _with(plan: Plan, margins: dict[str, Margin]) -> Plan:
    return replace(plan, metrics=[replace(metric, margin=margins.get(metric.name)) for metric in plan.metrics])
