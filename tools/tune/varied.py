"""Works out which params a search varies, and what kind of value each takes, by trying changes on the plan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ...runtime.authoring import Equations, Param
from ...runtime.document import read_measure
from ...runtime.errors import GraphError, Invalid, located, suggest
from ...runtime.execute import changed_values
from ...runtime.netlist import Instance
from ...runtime.plan import Metric, Plan
from .space import Dimension, Space

MOST_DIMENSIONS = 100
NUDGE = 1e-3  # of a dimension


class Varied(NamedTuple):
    """What a search varies, the reason for each tunable param that it leaves alone, and warnings about the choice."""

    space: Space
    left: dict[str, str]
    warnings: list[str]


def choose(plan: Plan, vary: Sequence[str] | None, cases: Collection[str], fixed: Collection[str]) -> Varied:
    """The params that are named, or else the tunable ones that belong to the controller."""
    if not plan.tunable:
        raise Invalid("the graph has no tunable params. Give it some ranges, like `tunable: {kp: [0, 100]}`.")
    dimensions = list[Dimension]()
    left = dict[str, str]()
    warnings = list[str]()
    if vary is None:
        left = {name: "has been set" for name in plan.tunable if name in fixed and name not in cases}
    names = [name for name in plan.tunable if name not in cases and name not in left] if vary is None else vary
    for name in names:
        if name.partition(".")[0] in cases:
            raise Invalid(f"{name} is in both `vary=` and `over=`. Remove it from one.")
        found, others = zip(*(_tried(plan, dimension) for dimension in _dimensions(plan, name)), strict=True)
        changed = [other for plans in others for other in plans]
        test = _test_changed(plan, changed)
        if vary is None and (reason := test or _task_changed(plan, changed)):
            left[name] = reason
            continue
        dimensions += found
        if test:
            warnings.append(f"{name} {test}, so the search may have eased the test instead of passing it.")
    if not dimensions:
        reasons = "".join(f" {name} {reason}." for name, reason in left.items())
        raise Invalid(f"no param is left to vary.{reasons} Name some with `vary=`.")
    if len(dimensions) > MOST_DIMENSIONS:
        raise Invalid(f"that varies {len(dimensions):,} numbers, and the limit is {MOST_DIMENSIONS}. Vary fewer.")
    return Varied(Space(list({each.name: each for each in dimensions}.values())), left, warnings)


def _dimensions(plan: Plan, name: str) -> list[Dimension]:
    """Those of a param, or of one element, which is named like Q.1."""
    param = name.partition(".")[0]
    if param not in plan.tunable:
        raise Invalid(f"{param[:60]!r} has no range under `tunable`. {suggest(param, plan.tunable)}")
    tunable = plan.tunable[param]
    value = tunable.value
    items = value.listed()
    if tunable.choices:
        known = [choice.value for choice in tunable.choices]
        found = [Dimension(param, None, tunable, value, known.index(value.value) if value.value in known else -1)]
    elif not 0 < len(items) <= MOST_DIMENSIONS:
        raise Invalid(f"{param} has {len(items):,} numbers, and a search takes 1 to {MOST_DIMENSIONS}. Vary another.")
    else:
        with located(value.where):
            starts = [tunable.in_unit(read_measure(item, tunable.unit)) for item in items]
        elements = [None] if items[0] is value else range(len(items))
        parts = zip(elements, items, starts, strict=True)
        found = [Dimension(param, at, tunable, item, start) for at, item, start in parts]
    named = [dimension for dimension in found if name in (param, dimension.name)]
    if not named:
        raise Invalid(f"there is no element {name[:60]!r}. {suggest(name, [each.name for each in found])}")
    return named


def _tried(plan: Plan, dimension: Dimension) -> tuple[Dimension, list[Plan]]:
    """The dimension, made `whole` if the graph refuses fractions, and some plans with other values of it."""
    start = dimension.start
    if dimension.tunable.choices:
        return dimension, _plans(plan, dimension, dimension.extremes)
    place = dimension.place_of(start)
    nearby = {dimension.value_at(place + step) for step in (-NUDGE, NUDGE)}
    low, high = dimension.ends
    may_be_whole = start % 1 == 0 and high - low >= 1
    if may_be_whole and not _plans(plan, dimension, [start - NUDGE, start + NUDGE], 1):
        dimension = replace(dimension, whole=True)
        nearby = {start - 1, start + 1}
    # The ends may be refused, and a nudge may be too small to show, as in a duration.
    return dimension, _plans(plan, dimension, nearby, 1) + _plans(plan, dimension, dimension.ends, 1)


def _plans(plan: Plan, dimension: Dimension, values: Iterable[float], most: int | None = None) -> list[Plan]:
    """The plan at each of these values that the graph accepts, up to `most` of them."""
    plans = list[Plan]()
    for value in values:
        if value != dimension.start and len(plans) != most:
            try:
                plans.append(plan.with_params(Space([dimension]).params((value,))))
            except GraphError:
                continue
    return plans


def _test_changed(plan: Plan, others: list[Plan]) -> str:
    """How a param changes the way in which runs are judged, or nothing."""
    for other in others:
        if (other.ticks, other.seed) != (plan.ticks, plan.seed) and other.rate == plan.rate:
            return "sets the duration or the seed"
        for old, new in zip(plan.metrics, other.metrics, strict=False):
            if old.is_revised_in(new) or _terms(old) != _terms(new):
                return f"is part of the metric {old.name}"
    return ""


def _terms(metric: Metric) -> object:
    sources = [probe.label for probe in metric.probes]
    return sources, metric.start, metric.end, metric.above, metric.below, metric.initial, metric.loop


def _task_changed(plan: Plan, others: list[Plan]) -> str:
    """How a param changes what the controller is asked to do, or nothing. A search would only make that easy."""
    before = {block.name: block for block in plan.blocks}
    changed = [old for other in others for new in other.blocks if (old := before.get(new.name)) and _differ(old, new)]
    read = {ref.block for block in plan.blocks for ref in block.refs()}
    # A block with no wire at all, such as the check of a design, sets no task for those that change with it.
    changed = [block for block in changed if block in read or any(block.refs())] or changed
    if sources := [block for block in changed if not any(block.refs())]:
        return f"sets the source {sources[0].name}"
    if not changed or not plan.rig_blocks:
        return ""
    if set(changed) <= set(plan.rig_blocks):
        return "belongs to the rig"
    beside = plan.running_only((ref for block in plan.rig_blocks for ref in block.refs()), ()).idle
    weighs = all(block in beside and "update" not in block.declared.methods for block in changed)
    return f"only weighs what is measured, in {changed[0].name}" if weighs else ""


def _differ(old: Instance, new: Instance) -> bool:
    if old.values.keys() != new.values.keys():
        return True
    changed = changed_values(old, new)
    if not issubclass(old.declared.cls, Equations):
        return bool(changed)
    # Each plan has formulas of its own, so those are compared by what they come to.
    numbers = [name for name in changed if isinstance(old.declared.settings[name], Param)]
    return bool(numbers) or [_traced(lane) for lane in old.objects] != [_traced(lane) for lane in new.objects]


def _traced(lane: Any) -> object:
    return lane._trace.programs, {name: np.asarray(each).tobytes() for name, each in lane._trace.constants.items()}
