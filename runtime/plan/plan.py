"""Takes a graph document through every check, to a plan that the engine can run."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from .. import limits
from ..document import Node, measure, top_level
from ..errors import GraphError, Invalid, Problems, suggest
from ..files import INPUT_FILES, InputFiles, input_files, using
from ..netlist import Context, Device, Flattener, Instance, OutputRef, Params, Scope, signal_of
from .freshness import add_freshness, flags_of
from .inference import infer
from .latency import find_latencies
from .metrics import Metric, Probe
from .ordering import order
from .probes import Probes
from .read_metrics import read_metrics
from .setup import set_up_all
from .tunables import Tunable, read_tunables
from .wiring import connect

RIG_KEYS = ("blocks", "log", "metrics")
DEFAULT_RIG = "sim"

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Plan:
    """`levels` is the order of a tick, and also holds the hidden blocks that carry freshness.

    An `idle` block has its place in memory but never runs, so that its outputs can be fed from outside.
    In a plan that is recorded, `flags` has the freshness flag of each watched output that can be stale.
    """

    document: Node
    overrides: dict[str, Node]
    rig: str | None
    description: str
    rate: float
    ticks: float | None  # infinite for `forever`, None if the graph gives no duration
    seed: int
    scope: Scope
    blocks: list[Instance]
    levels: list[list[Instance]]
    probes: list[Probe]
    log: list[Probe]
    metrics: list[Metric]
    rig_blocks: list[Instance]
    files: InputFiles
    tunable: dict[str, Tunable]
    idle: frozenset[Instance] = frozenset()
    adaptations: tuple[Callable[[Plan], Plan], ...] = ()
    flags: dict[OutputRef, OutputRef] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """How many columns a recorded row has."""
        return self.probes[-1].columns.stop if self.probes else 0

    @property
    def log_width(self) -> int:
        """The log takes this many columns, at the start of each recorded row."""
        return self.log[-1].columns.stop if self.log else 0

    @property
    def inputs(self) -> list[Path]:
        """Every file that it was made from, which no output may replace."""
        return [Path(self.document.where.file), *self.files.texts, *self.files.stamps]

    @property
    def devices(self) -> list[Instance]:
        return _devices(self.blocks)

    def with_params(self, params: dict[str, Node]) -> Plan:
        plan = make_plan(self.document, self.overrides | params, self.rig, Problems())
        return reduce(Plan.adapted, self.adaptations, plan)

    def adapted(self, adapt: Callable[[Plan], Plan]) -> Plan:
        """The plan as a function alters it, which it does again after each change of params."""
        return replace(adapt(self), adaptations=(*self.adaptations, adapt))

    def watching(self, refs: Iterable[OutputRef]) -> Plan:
        """The plan with a probe more for each of these outputs."""
        return self._probing((str(ref), ref) for ref in refs)

    def watching_freshness(self) -> Plan:
        """The plan that also computes and watches the `flags` of all that it watches."""
        refs = dict.fromkeys(ref for probe in self.probes for ref in probe.source.refs() if signal_of(ref).size)
        flags, hidden = flags_of(refs, self.blocks, self.rate)
        levels = self.levels
        if hidden:
            blocks = dict.fromkeys([*self.blocks, *(block for level in levels for block in level), *hidden])
            problems = Problems()
            levels = order(list(blocks), problems)
            problems.raise_any()
        watched = {probe.source for probe in self.probes if isinstance(probe.source, OutputRef)}
        unnamed = set(hidden)
        labelled = [
            (f"fresh({ref})" if flag.block in unnamed else str(flag), flag)
            for ref, flag in flags.items()
            if flag not in watched
        ]
        return replace(self, levels=levels, flags=flags)._probing(labelled)

    def _probing(self, labelled: Iterable[tuple[str, OutputRef]]) -> Plan:
        probes = list(self.probes)
        start = self.width
        for label, ref in labelled:
            probes.append(Probe(label, ref, signal_of(ref), slice(start, start := start + signal_of(ref).size)))
        return replace(self, probes=probes)

    def running_only(self, wanted: Iterable[OutputRef], fed: Collection[Instance]) -> Plan:
        """The plan with every block idle that is `fed`, or that the wanted outputs do not depend on."""
        needed = set[Instance]()
        waiting = [ref.block for ref in wanted]
        while waiting:
            if (block := waiting.pop()) not in needed and block not in fed:
                needed.add(block)
                waiting += (ref.block for ref in block.refs())
        return replace(self, idle=frozenset(block for level in self.levels for block in level) - needed)


def make_plan(document: Node, overrides: dict[str, Node], rig: str | None, problems: Problems) -> Plan:
    """Raises `GraphError` with everything in `problems`, and all that it finds itself."""
    # Overflow in a block's setup is for its own checks, and the finite check, to report.
    with problems.at(document.where), np.errstate(all="ignore"), using(INPUT_FILES, InputFiles()):
        return _plan(document, overrides, rig, problems)
    raise GraphError(problems)


def _plan(document: Node, overrides: dict[str, Node], rig: str | None, problems: Problems) -> Plan:
    top = top_level(document, "a graph", problems)
    nothing = Node(None, document.where)
    params = Params({})
    params.define(top.get("params", nothing), overrides, problems)
    for name, node in overrides.items():
        if name not in params.values:
            problems.add(node.start, f"the graph has no param {name!r}. {suggest(name, params.values)}")

    def setting(key: str, read: Callable[[Node], T], default: T) -> T:
        if key in top:
            with problems.at(top[key].where, key):
                return read(params.resolve(top[key]))
        return default

    if "rate" not in top:
        problems.add(document.where, "the graph has no rate. Add a line like `rate: 500 Hz`.")
    rate = setting("rate", _read_rate, None)
    ticks = setting("duration", lambda node: read_ticks(node, rate) if rate else None, None)
    seed = setting("seed", read_seed, 0)
    description = ""
    if top.get("description", nothing).value is not None:
        with problems.at(top["description"].where, "description"):
            description = top["description"].text().strip()

    scope = Scope("", document.where.file, document.where)
    flattener = Flattener(rate, problems)
    rig, alternative = _read_rig(top.get("rigs", nothing), rig, scope, problems)
    parts = [top, alternative]
    shared = 0
    for part in parts:
        shared = len(flattener.blocks)
        flattener.flatten(part.get("blocks", nothing), Context(scope, params))
    blocks = flattener.blocks
    scope.partial |= not scope.entries
    if not blocks and not problems:
        problems.add(document.where, "the graph has no blocks. Add some under `blocks`.")
    connect(blocks, flattener.scopes, problems)
    infer(blocks, problems)
    if rate:
        set_up_all(blocks, rate, problems)
    if rate and not problems:
        find_latencies(blocks, rate, problems)
    levels = order(blocks, problems)
    for block in _devices(blocks if rig in (None, DEFAULT_RIG) else blocks[:shared]):
        cure = f"Move it to a rig that is not called {DEFAULT_RIG}, and name that with --rig."
        problems.add(block.where, f"{block.name} is a device, which is opened only on request. {cure}")
    probes = Probes(scope, problems)
    log = probes.log([part["log"] for part in parts if "log" in part], params, blocks)
    metrics = read_metrics([part["metrics"] for part in parts if "metrics" in part], params, probes)
    tunable = read_tunables(top.get("tunable", nothing), params, overrides, problems)
    problems.raise_any()

    assert rate is not None
    if hidden := add_freshness(blocks, rate):
        levels = order(blocks + hidden, problems)
        problems.raise_any()
    timing = (rate, ticks, seed)
    watched = (probes.all, log, metrics)
    origins = blocks[shared:], input_files()
    plan = Plan(document, overrides, rig, description, *timing, scope, blocks, levels, *watched, *origins, tunable)
    if plan.devices:
        cast(type[Device], plan.devices[0].declared.cls).check_rig(plan.devices, rate, problems)
        problems.raise_any()
    return plan


def _devices(blocks: list[Instance]) -> list[Instance]:
    return [block for block in blocks if issubclass(block.declared.cls, Device)]


def _read_rig(rigs: Node, name: str | None, scope: Scope, problems: Problems) -> tuple[str | None, dict[str, Node]]:
    """The name of the rig in use, and its entries."""
    before = len(problems)
    entries = dict[str, Node]()
    with problems.at(rigs.start, "rigs"):
        known = rigs.mapping("{sim: {blocks: ...}}")
        name = name or (DEFAULT_RIG if known else None)
        if name in known:
            entries = known[name].section(f"the rig {name}", RIG_KEYS, problems)
        elif known:
            raise Invalid(f"there is no rig {name!r}. Name one with --rig. {suggest(name or '', known)}")
        elif name not in (None, DEFAULT_RIG):
            raise Invalid(f"the graph has none, so there is no rig {name!r}. Leave out --rig.")
    scope.partial = len(problems) > before and "blocks" not in entries
    return name, entries


def rig_names(document: Node) -> list[str]:
    rigs = document.value.get("rigs")
    return list(rigs.value) if rigs and isinstance(rigs.value, dict) else []


def read_ticks(duration: Node, rate: float) -> float:
    if isinstance(duration.value, str) and duration.value.lower() == "forever":
        return math.inf
    seconds = measure(duration, "s")
    if not 0.5 < seconds * rate < limits.TICKS:
        cure = "For no end, write `forever`." if seconds * rate > 1 else "Give a time of at least one tick."
        raise Invalid(f"expected from 1 to 2^53 ticks of {1 / rate:g} s, found {seconds:g} s. {cure}")
    return round(seconds * rate)


def read_seed(seed: Node) -> int:
    value = seed.value
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0 or value % 1 != 0:
        raise Invalid(f"expected a whole number from 0 up, found {seed.shown()}.")
    return int(value)


def _read_rate(node: Node) -> float:
    rate = measure(node, "Hz")
    if not 1 / limits.RATE <= rate <= limits.RATE:
        raise Invalid(f"expected {1 / limits.RATE:g} Hz to {limits.RATE:,.0f} Hz, found {rate:g} Hz.")
    return rate
