"""Takes a graph document through every check, to a plan that the engine can run."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from ..document import Node
from ..errors import GraphError, Problem, Problems
from ..files import INPUT_FILES, InputFiles, input_files, set_context
from ..netlist import (
    Context,
    Device,
    Endpoint,
    Flattener,
    Instance,
    OutputRef,
    Scope,
    Source,
    check_background,
    elements,
    signal_of,
)
from .background import connect_initials
from .conditions import connect_conditions
from .coupling import couple
from .freshness import add_freshness, flags_of
from .holds import Hold, find_holds
from .inference import check_sized, infer
from .latency import find_latencies
from .matching import connect_beside, match_by_name
from .metrics import Metric, Probe
from .ordering import order_blocks
from .probes import Probes, append_probe
from .read_metrics import read_metrics
from .sections import DEFAULT_RIG, Sections, read_rate, read_seed, read_ticks
from .setup import set_up_all
from .starts import check_starts
from .systems import System, find_systems
from .tunables import Tunable, read_tunables
from .wiring import connect


class PlanRecipe(NamedTuple):
    """What a plan is made from. A plan holds classes from users' files, so another process is sent this instead."""

    document: Node
    overrides: dict[str, Node]
    rig: str | None
    adaptations: tuple[Callable[[Plan], Plan], ...] = ()

    def make(self, params: Mapping[str, Node] = {}) -> Plan:
        """Make the plan, with new values for some params. Raises `GraphError`."""
        plan = make_plan(self.document, {**self.overrides, **params}, self.rig, Problems())
        return reduce(Plan.adapted, self.adaptations, plan)


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """A graph that has passed every check, with its blocks wired, set up and ordered."""

    document: Node
    overrides: dict[str, Node]
    rig: str | None
    description: str
    rate: float
    ticks: float | None  # infinite for `forever`, None if the graph gives no duration
    seed: int
    scope: Scope
    blocks: list[Instance]
    levels: list[list[Instance]]  # the order of a tick, with the hidden blocks that carry freshness
    probes: list[Probe]
    log: list[Probe]
    metrics: list[Metric]
    rig_blocks: list[Instance]
    files: InputFiles
    tunable: dict[str, Tunable]
    idle: frozenset[Instance] = frozenset()  # these have memory but never run, so their outputs can be fed from outside
    detached: bool = False  # other processes do the work of the blocks that have `background`
    adaptations: tuple[Callable[[Plan], Plan], ...] = ()
    flags: dict[OutputRef, OutputRef] = field(default_factory=dict)  # the freshness of each recorded output that has it
    revisers: dict[Any, Any] = field(default_factory=dict, repr=False)  # kept by revision.py, for related plans too

    @property
    def width(self) -> int:
        """How many columns a recorded row has."""
        return self.probes[-1].columns.stop if self.probes else 0

    @property
    def log_width(self) -> int:
        """How many columns the log takes, at the start of each recorded row."""
        return self.log[-1].columns.stop if self.log else 0

    @property
    def row_elements(self) -> list[tuple[OutputRef, int]]:
        """For each column of a recorded row, the output that it comes from and its index there."""
        return [element for probe in self.probes for element in elements(probe.source)]

    @property
    def inputs(self) -> list[Path]:
        """Every file that the plan was made from, which no output may replace."""
        return [Path(self.document.where.file), *self.files.texts, *self.files.stamps]

    @property
    def devices(self) -> list[Instance]:
        return _devices(self.blocks)

    @property
    def endpoints(self) -> list[Instance]:
        return [block for block in self.blocks if issubclass(block.declared.cls, Endpoint)]

    @property
    def needs_clock(self) -> bool:
        """Whether a run meets the world, and so keeps to the wall clock even if it is not asked to."""
        return bool(self.devices or self.endpoints)

    @property
    def in_order(self) -> list[Instance]:
        """Each block once, in the order of a tick, with the hidden ones."""
        return list(dict.fromkeys(block for level in self.levels for block in level))

    @cached_property
    def systems(self) -> list[System]:
        """The running blocks that advance together. A rig with devices is a real robot, and has no physics."""
        physics = [] if self.devices else [block for block in self.rig_blocks if block not in self.idle]
        return find_systems(self.levels, physics, self.rate)

    @property
    def holds(self) -> list[Hold]:
        """Where a hold stands between continuous blocks."""
        rig = set(self.rig_blocks)
        real = rig if self.devices else ()
        return find_holds([block for block in self.in_order if block not in real], rig, self.systems)

    @property
    def recipe(self) -> PlanRecipe:
        return PlanRecipe(self.document, self.overrides, self.rig, self.adaptations)

    def is_detached(self, block: Instance) -> bool:
        return self.detached and block.lag > 0

    def with_params(self, params: dict[str, Node]) -> Plan:
        """A plan for other params that shares nothing with this one. `revised_plan` is quicker."""
        return self.recipe.make(params)

    def refuse_edited_files(self, among: Collection[Path] | None = None) -> None:
        """Raise `GraphError` if one of its files, or one `among` these, is no longer as it was read."""
        edited = [path for path in self.files.edited() if among is None or path in among]
        if edited:
            found = f"{edited[0].name} has changed since the graph was loaded, and would be read again"
            raise GraphError([Problem(self.document.where, f"{found}. Put it back, or load the graph again.")])

    def refuse_devices(self, cure: str) -> None:
        """Raise `GraphError`, with this advice, if the plan has a device."""
        if self.devices:
            block = self.devices[0]
            raise GraphError([Problem(block.where, f"{block.name} is a device, which only a run opens. {cure}")])

    def adapted(self, adapt: Callable[[Plan], Plan]) -> Plan:
        """The plan as a function alters it. The function joins the recipe, so it is applied after a change too."""
        return replace(adapt(self), adaptations=(*self.adaptations, adapt))

    def watching(self, refs: Iterable[OutputRef]) -> Plan:
        """The plan with a probe more for each of these outputs."""
        return self._probing((str(ref), ref) for ref in refs)

    def watching_unrecorded(self, refs: Iterable[OutputRef]) -> Plan:
        """The plan with a probe more for each of these outputs that a row does not hold whole."""
        recorded = set(self.row_elements)
        return self.watching(ref for ref in refs if not recorded.issuperset(elements(ref)))

    def watching_metrics(self) -> Plan:
        """The plan that also records the signals of its metrics, for a plot, a page or a recording."""
        measured = {probe.label: probe.source for metric in self.metrics for probe in metric.probes}
        watched = {probe.label for probe in self.probes}
        return self._probing((label, source) for label, source in measured.items() if label not in watched)

    def watching_freshness(self) -> Plan:
        """The plan that also computes and watches the `flags` of all that it watches."""
        refs = dict.fromkeys(ref for probe in self.probes for ref in probe.source.refs() if signal_of(ref).size)
        flags, hidden = flags_of(refs, self.blocks, self.rate)
        levels = self.levels
        if hidden:
            blocks = dict.fromkeys([*self.blocks, *self.in_order, *hidden])
            problems = Problems()
            levels = order_blocks(list(blocks), problems)
            problems.raise_any()
        watched = {probe.source for probe in self.probes if isinstance(probe.source, OutputRef)}
        unnamed = set(hidden)
        labelled = [
            (f"fresh({ref})" if flag.block in unnamed else str(flag), flag)
            for ref, flag in flags.items()
            if flag not in watched
        ]
        return replace(self, levels=levels, flags=flags)._probing(labelled)

    def _probing(self, labelled: Iterable[tuple[str, Source]]) -> Plan:
        probes = list(self.probes)
        for label, source in labelled:
            append_probe(probes, label, source)
        return replace(self, probes=probes)

    def running_only(self, wanted: Iterable[OutputRef], fed: Collection[Instance]) -> Plan:
        """The plan with every block idle that is `fed`, or that the wanted outputs do not depend on.

        It has no metrics, as their signals may be idle.
        """
        needed = set[Instance]()
        waiting = [ref.block for ref in wanted]
        while waiting:
            block = waiting.pop()
            if block not in needed and block not in fed:
                needed.add(block)
                waiting += (ref.block for ref in block.refs())
        return replace(self, idle=frozenset(self.in_order) - needed, metrics=[])


def make_plan(document: Node, overrides: dict[str, Node], rig: str | None, problems: Problems) -> Plan:
    """Check a graph. Raises `GraphError` with the `problems` found so far, and all that the checks add."""
    files = InputFiles(graph={document.where.file: document.source or b""})
    # Overflow in a block's setup is for its own checks, and the finite check, to report.
    with problems.at(document.where), np.errstate(all="ignore"), set_context(INPUT_FILES, files):
        return _plan(document, overrides, rig, problems)
    raise GraphError(problems)


def _plan(document: Node, overrides: dict[str, Node], rig: str | None, problems: Problems) -> Plan:
    sections = Sections(document, rig, problems)
    context = sections.context(overrides)
    params = context.params
    if "rate" not in sections.of_graph:
        problems.add(document.where, "the graph has no rate. Add a line like `rate: 500 Hz`.")
    rate = sections.setting("rate", params, read_rate)
    ticks = sections.setting("duration", params, lambda node: read_ticks(node, rate) if rate else None)
    seed = sections.setting("seed", params, read_seed) or 0
    description = sections.description()

    blocks, rig_blocks, scopes = _flatten(sections, context, rate, problems)
    couple([context.scope, *scopes])
    connect(blocks, scopes, problems)
    match_by_name(blocks, problems)
    infer(blocks, problems)
    connect_beside(blocks, problems)
    connect_initials(blocks, problems)
    connect_conditions(blocks, scopes, problems)
    if rate:
        set_up_all(blocks, rate, problems)
    if rate and not problems and not any(block.broken for block in blocks):
        find_latencies(blocks, rate, problems)
        check_starts(blocks, problems)
    levels = order_blocks(blocks, problems)
    check_sized(blocks, problems)
    _check_devices_are_asked_for(blocks, [] if sections.rig == DEFAULT_RIG else rig_blocks, problems)
    probes = Probes(context.scope, problems)
    log = probes.log(sections.both("log"), params, blocks)
    metrics = read_metrics(sections.both("metrics"), params, probes)
    tunable = read_tunables(sections.get("tunable"), params, overrides, problems)
    problems.raise_any()

    assert rate is not None
    if hidden := add_freshness(blocks, rate):
        levels = order_blocks(blocks + hidden, problems)
        problems.raise_any()
    if devices := _devices(blocks):
        cast(type[Device], devices[0].declared.cls).check_rig(devices, rate, problems)
        problems.raise_any()
    plan = Plan(
        document=document,
        overrides=overrides,
        rig=sections.rig,
        description=description,
        rate=rate,
        ticks=ticks,
        seed=seed,
        scope=context.scope,
        blocks=blocks,
        levels=levels,
        probes=log,
        log=log,
        metrics=metrics,
        rig_blocks=rig_blocks,
        files=input_files(),
        tunable=tunable,
    )
    _ = plan.systems  # one that cannot be sampled is a mistake of the graph
    return plan


def _flatten(
    sections: Sections, context: Context, rate: float | None, problems: Problems
) -> tuple[list[Instance], list[Instance], list[Scope]]:
    """All blocks, those of them that the rig adds, and the uses of subgraphs."""
    flattener = Flattener(rate, problems)
    flattener.flatten(sections.get("blocks"), context)
    shared = len(flattener.blocks)
    if "blocks" in sections.of_rig:
        flattener.flatten(sections.of_rig["blocks"], context)
    for index, block in enumerate(flattener.blocks):
        if block.lag:
            with problems.at(block.where, block.name):
                check_background(block, in_rig=index >= shared)
    context.scope.partial |= not context.scope.entries
    if not flattener.blocks and not problems:
        problems.add(sections.where, "the graph has no blocks. Add some under `blocks`.")
    return flattener.blocks, flattener.blocks[shared:], flattener.scopes


def _check_devices_are_asked_for(blocks: list[Instance], asked_for: list[Instance], problems: Problems) -> None:
    """Refuse a device that a run would open without the user having named its rig."""
    for block in _devices(blocks):
        if block not in asked_for and not block.broken:  # one with a mistake may have turned out to be simulated
            cure = f"Move it to a rig that is not called {DEFAULT_RIG}, and name that with `rig=`."
            problems.add(block.where, f"{block.name} is a device, which is opened only on request. {cure}")


def _devices(blocks: list[Instance]) -> list[Instance]:
    return [block for block in blocks if issubclass(block.declared.cls, Device)]
