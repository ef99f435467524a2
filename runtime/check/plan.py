"""Takes a graph document through every check, to a plan that the engine can run."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from .. import limits
from ..errors import Invalid, Problems, suggest
from ..file.flatten import Context, Flattener
from ..file.node import Node
from ..file.numbers import measure
from ..file.params import Params
from ..instance import Instance, Scope
from ..metrics import Metric, Probe
from .freshness import add_freshness
from .infer import infer
from .order import order
from .probes import Probes
from .setup import set_up
from .wiring import connect

GRAPH_KEYS = ("version", "description", "rate", "duration", "seed", "params", "blocks", "rigs", "log", "metrics")
RIG_KEYS = ("blocks", "log", "metrics")
DEFAULT_RIG = "sim"


@dataclass(frozen=True, eq=False)
class Plan:
    """`levels` is the order of a tick, and also holds the hidden blocks that carry freshness."""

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

    @property
    def log_width(self) -> int:
        """The log takes this many columns, at the start of each recorded row."""
        return self.log[-1].columns.stop if self.log else 0

    @property
    def data_files(self) -> list[Path]:
        return [value.data for block in self.blocks for value in block.values.values() if isinstance(value.data, Path)]

    def with_params(self, params: dict[str, Node]) -> Plan:
        return make_plan(self.document, self.overrides | params, self.rig, Problems())


def make_plan(document: Node, overrides: dict[str, Node], rig: str | None, problems: Problems) -> Plan:
    """Raises `GraphError` with everything in `problems`, and all that it finds itself."""
    top = document.section("a graph", GRAPH_KEYS, problems)
    nothing = Node(None, document.where)
    params = Params({})
    params.define(top.get("params", nothing), overrides, problems)
    for name, node in overrides.items():
        if name not in params.values:
            problems.add(node.start, f"the graph has no param {name!r}. {suggest(name, params.values)}")

    rate, ticks, seed, description = None, None, 0, ""
    with problems.at(top.get("rate", nothing).where, "rate"):
        rate = _read_rate(params.resolve(top.get("rate", nothing)))
    if "duration" in top:
        with problems.at(top["duration"].where, "duration"):
            ticks = read_ticks(params.resolve(top["duration"]), rate or limits.RATE)
    if "seed" in top:
        with problems.at(top["seed"].where, "seed"):
            seed = read_seed(params.resolve(top["seed"]))
    if "description" in top:
        with problems.at(top["description"].where, "description"):
            description = top["description"].text().strip()

    rigs: dict[str, Node] = {}
    parts = [top]
    with problems.at(top.get("rigs", nothing).start):
        rigs = top.get("rigs", nothing).mapping()
        rig = rig or (DEFAULT_RIG if rigs else None)
        if rig in rigs:
            parts.append(rigs[rig].section(f"the rig {rig}", RIG_KEYS, problems))
        elif rigs or rig not in (None, DEFAULT_RIG):
            raise Invalid(f"there is no rig {rig!r}; pick one with --rig. {suggest(rig or '', rigs)}")
    if rigs and len(parts) == 1:
        problems.raise_any()

    scope, flattener = Scope("", document.where.file, document.where), Flattener(rate, problems)
    for part in parts:
        flattener.flatten(part.get("blocks", nothing), Context(scope, params))
    blocks = flattener.blocks
    if not blocks and not problems:
        problems.add(document.where, "the graph has no blocks. Add some under `blocks`.")
    connect(blocks, flattener.scopes, problems)
    infer(blocks, problems)
    for block in blocks:
        if rate and not block.broken:
            with problems.at(block.where, block.name):
                set_up(block, rate)
    levels = order(blocks, problems)
    probes = Probes(scope, problems)
    log, metrics = _read_log(parts, params, probes, blocks), _read_metrics(parts, params, probes)
    problems.raise_any()

    assert rate is not None
    if hidden := add_freshness(blocks, rate):
        levels = order(blocks + hidden, problems)
        problems.raise_any()
    return Plan(
        document,
        overrides,
        rig,
        description,
        rate,
        ticks,
        seed,
        scope,
        blocks,
        levels,
        probes.all,
        log,
        metrics,
    )


def rig_names(document: Node) -> list[str]:
    rigs = document.value.get("rigs")
    return list(rigs.value) if rigs and isinstance(rigs.value, dict) else []


def read_ticks(duration: Node, rate: float) -> float:
    if isinstance(duration.value, str) and duration.value.lower() == "forever":
        return math.inf
    seconds = measure(duration, "s")
    if not 0.5 < seconds * rate < limits.TICKS:
        raise Invalid(
            f"expected at least one tick of {1 / rate:g} s and at most 2^53, or `forever`; found {seconds:g} s."
        )
    return round(seconds * rate)


def read_seed(seed: Node) -> int:
    if isinstance(seed.value, bool) or not isinstance(seed.value, int) or seed.value < 0:
        raise Invalid(f"expected a whole number from 0 up, found {seed.shown()}.")
    return seed.value


def _read_rate(node: Node) -> float:
    if node.value is None:
        raise Invalid("the graph needs one. Add a line like `rate: 500 Hz`.")
    rate = measure(node, "Hz")
    if not 1 / limits.RATE <= rate <= limits.RATE:
        raise Invalid(f"expected {1 / limits.RATE:g} Hz to {limits.RATE:,.0f} Hz, found {rate:g} Hz.")
    return rate


def _read_log(parts: list[dict[str, Node]], params: Params, probes: Probes, blocks: list[Instance]) -> list[Probe]:
    lists = [part["log"] for part in parts if "log" in part and part["log"].value is not None]
    nodes: list[Node] = []
    for node in lists:
        with probes.problems.at(node.where, "log"):
            nodes += params.resolve(node).listed()
    return probes.log(nodes) if lists else probes.default_log(blocks)


def _read_metrics(parts: list[dict[str, Node]], params: Params, probes: Probes) -> list[Metric]:
    metrics: dict[str, Metric] = {}
    for section in (part["metrics"] for part in parts if "metrics" in part):
        with probes.problems.at(section.where, "metrics"):
            for name, node in section.mapping().items():
                with probes.problems.at(node.start, name):
                    metrics[name] = probes.metric(name, params.resolve(node))
    return list(metrics.values())
