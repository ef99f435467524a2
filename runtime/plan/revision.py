"""Follows a plan to other values of its params, and sets up again only the blocks that their numbers reach."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..authoring import Block
from ..document import Node, Parts, Points, distinct_rows, tracked_in
from ..errors import GraphError
from ..files import REPLAYING, FileRef
from ..netlist import Instance
from .footprint import Footprint
from .metrics import Metric
from .plan import Plan
from .relink import relinked
from .setup import input_signals
from .systems import System
from .template import Template
from .varied_block import Variants, WorkedSheet

MOST_TEMPLATES = 8


class Revision(NamedTuple):
    """What some points alter in a plan: its `blocks`, among them the hidden ones of systems, and its `metrics`."""

    fits: np.ndarray
    blocks: dict[Instance, Variants]
    metrics: dict[int, tuple[list[Metric], np.ndarray]]  # by index in the plan: the variants, and that of each point
    worked: WorkedSheet


class _Misfit(Exception):
    """A template differs from a plan in more than numbers."""


class Reviser:
    """Revises a plan for points of the form of a template. Raises `_Misfit` if they differ in more than numbers.

    `own` has a block's stand-in, wherever the template has other numbers than the plan. `metrics` are the template's.
    """

    def __init__(self, template: Template, plan: Plan) -> None:
        self.template = template
        self.plan = plan
        self.own = {} if plan is template.plan else _stand_ins(template, plan)
        self.metrics = _like_metrics(template.plan.metrics, plan.metrics)
        self._blocks = dict(zip(template.plan.blocks, plan.blocks, strict=True))
        self._in_systems = {member for system in plan.systems for member in system.members}
        self._footprints: dict[Instance, Footprint] = {}
        objects = {block: stand_in.objects for block, stand_in in self.own.items()}
        for system in plan.systems:
            if not objects.keys().isdisjoint(system.members):
                made = system.revised(objects)
                if not made or not _keeps(Footprint(system.block, False), [made]):
                    raise _Misfit
                self.own[system.block] = replace(system.block, objects=[made])

    def revise(self, points: Points, whole: bool = False) -> Revision:
        """Work out what some points alter in the plan.

        With `whole` there is one point, and each of its variants has the revised block.
        """
        with np.errstate(all="ignore"):
            worked, fits = self.template.work(points)
            blocks: dict[Instance, Variants] = {}
            for varied in self.template.blocks:
                block = self._blocks[varied.block]
                if fits.any() and (variants := varied.vary(worked, whole, with_objects=block in self._in_systems)):
                    blocks[block] = variants
                    fits &= variants.fits[variants.which]
            for system in self.plan.systems:
                if fits.any() and not blocks.keys().isdisjoint(system.members):
                    variants = blocks[system.block] = self._vary_system(system, blocks, whole)
                    fits &= variants.fits[variants.which]
            indices = self.template.metrics if self.metrics else ()
            metrics = {index: self._vary_metric(index, worked, fits) for index in indices}
        return Revision(fits, blocks, metrics, worked)

    def revised(self, revision: Revision, overrides: dict[str, Node]) -> tuple[Plan, dict[Instance, Instance]]:
        """For a whole revision that fits: the plan with all that is new but its blocks, and the stand-ins for those."""
        blocks = self.own | {block: each.whole for block, each in revision.blocks.items() if each.whole}
        metrics = list(self.metrics)
        for index, (variants, _) in revision.metrics.items():
            metrics[index] = variants[0]
        tunable = self.template.tunables(revision.worked)
        return replace(self.plan, overrides=overrides, metrics=metrics, tunable=tunable), blocks

    def _vary_system(self, system: System, blocks: Mapping[Instance, Variants], whole: bool) -> Variants:
        """Put a system together again for each distinct mix of its members' variants."""
        own = self.own.get(system.block, system.block)
        if own not in self._footprints:
            self._footprints[own] = Footprint(own, False)
        members = {member: blocks[member] for member in system.members if member in blocks}
        mixes = np.stack([variants.which for variants in members.values()], axis=1).astype(np.int64)
        firsts, which = distinct_rows(mixes)
        lanes = {block: stand_in.objects for block, stand_in in self.own.items()}
        fits = np.ones(len(firsts), bool)
        objects: list[Block] = []
        for index, mix in enumerate(mixes[firsts].tolist()):
            chosen = list(zip(members.items(), mix, strict=True))
            lanes |= {member: variants.lanes(variant) for (member, variants), variant in chosen}
            made = system.revised(lanes) if all(each.fits[variant] for (_, each), variant in chosen) else None
            fits[index] = made is not None
            objects.append(made or own.objects[0])
        changed = self._footprints[own].compare(objects, fits)
        return Variants(which, fits, objects, changed, replace(own, objects=objects) if whole else None)

    def _vary_metric(self, index: int, worked: WorkedSheet, fits: np.ndarray) -> tuple[list[Metric], np.ndarray]:
        own = self.metrics[index]
        firsts, which = distinct_rows(worked.table(list(tracked_in(self.template.metrics[index]))))
        found = [self.template.metric(index, worked, point) for point in firsts.tolist()]
        fits &= np.array([metric is not None for metric in found])[which]
        return [replace(metric, probes=own.probes) if metric else own for metric in found], which


def revised_plan(plan: Plan, params: Mapping[str, Node]) -> Plan:
    """What `plan.with_params` gives, but with the objects of unaltered blocks shared. Raises `GraphError`.

    It takes in no edit that has been made to a file since `plan` read it, unless one of the params names that file.
    """
    revised = _revised_or_new(plan, params)
    if revised.files != plan.files and not REPLAYING.get():  # a replay takes each file as its run did
        texts = (node for node in params.values() if isinstance(node.value, str))
        named = {revised.files.mentions.get(FileRef(node.where.folder, node.value)) for node in texts}
        plan.refuse_edited_files(among=[path for path in revised.inputs if path not in named])
    return revised


def _revised_or_new(plan: Plan, params: Mapping[str, Node]) -> Plan:
    overrides = {**plan.overrides, **params}
    points = Points.single(overrides)
    for reviser in _revisers(plan, points):
        revision = reviser.revise(points, whole=True)
        if revision.fits[0]:
            revised, blocks = reviser.revised(revision, overrides)
            return relinked(replace(revised, revisers=plan.revisers), blocks, reviser.plan.systems)
    return plan.with_params(dict(params))


def fitting_reviser(plan: Plan, points: Points) -> Reviser | None:
    """A reviser of this very plan for the form of some points. There is none if the first of them does not fit."""
    for reviser in _revisers(plan, points):
        with suppress(_Misfit):
            return Reviser(reviser.template, plan)
    return None


def _revisers(plan: Plan, points: Points) -> Iterator[Reviser]:
    """Revisers of templates for the form of some points: the one that was kept, then a new one from the first point."""
    key = points.form, plan.adaptations, REPLAYING.get()
    kept = plan.revisers.get(key)
    if kept and not kept.plan.files.edited():
        yield kept
    try:
        template = Template(plan.recipe._replace(overrides=points.overrides(0)))
    except GraphError:  # a plain plan words it, without tracked numbers
        return
    made = plan.revisers[key] = Reviser(template, template.plan)
    for oldest in list(plan.revisers)[:-MOST_TEMPLATES]:
        plan.revisers.pop(oldest, None)
    yield made


def _stand_ins(template: Template, plan: Plan) -> dict[Instance, Instance]:
    """The template's block for each one of a plan that it may have set up otherwise. Raises `_Misfit`."""
    other = template.plan
    same_params = plan.overrides.keys() <= template.parts.keys() and all(
        _differs_only_in_followed_numbers(template, name, plan.overrides.get(name)) for name in template.parts
    )
    if not same_params or other.files != plan.files or [*map(_outline, other.blocks)] != [*map(_outline, plan.blocks)]:
        raise _Misfit
    varied = {each.block for each in template.blocks}
    stand_ins: dict[Instance, Instance] = {}
    for old, new in zip(plan.blocks, other.blocks, strict=True):
        if new in varied or (new.latencies, input_signals(new)) != (old.latencies, input_signals(old)):
            if not _keeps(Footprint(old, template.delays_count), new.objects):
                raise _Misfit
            stand_ins[old] = new
    return stand_ins


def _differs_only_in_followed_numbers(template: Template, name: str, node: Node | None) -> bool:
    """Whether the template's value of a param does so, from one that a plan may have been given."""
    new = template.parts[name]
    old = node and Parts.of(node)
    same_form = old is not None and old.form == new.form
    if name in template.sheet.pinned:
        return same_form and old is not None and repr(old.numbers) == repr(new.numbers)
    return same_form or new.only_numbers


def _outline(block: Instance) -> object:
    """A block's part in the structure, apart from its units and what `setup` makes."""
    shapes = {port: signal.shape for port, signal in block.signals.items()}
    sizes = block.lanes, block.sizes, shapes, len(block.objects)
    return block.name, block.declared, block.period, block.given.keys(), sizes


def _keeps(footprint: Footprint, objects: list[Block]) -> bool:
    fits = np.ones(1, bool)
    footprint.compare(objects, fits)
    return bool(fits[0])


def _like_metrics(new: list[Metric], old: list[Metric]) -> list[Metric]:
    """A template's metrics with the probes of a plan's. A plan that a tool has made may have dropped them."""
    if old and [(metric.name, metric.kind) for metric in new] != [(metric.name, metric.kind) for metric in old]:
        raise _Misfit
    return [replace(metric, probes=own.probes) for metric, own in zip(new, old, strict=False)]
