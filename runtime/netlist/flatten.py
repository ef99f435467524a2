"""Expands subgraphs and `each` into one flat list of blocks with dotted names."""

from __future__ import annotations

import math
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..authoring import Block, declaration
from ..document import Node, check_name, read_measure, unknown_key_cure
from ..errors import GraphError, Invalid, Problem, Problems, Reported, Where, closest_name, located
from .background import Ready, is_source, read_background, read_lag
from .conditions import check_pausable, read_condition, with_ports_only
from .copies import read_copies
from .instance import BACKGROUND, READY, Entry, Instance, Repeat, Scope, Spec, UnresolvedSource
from .params import Params
from .registry import find_block
from .settings import check_keys, read_settings
from .sources import read_sources
from .subgraphs import Subgraphs

UNSET = "unset"  # a key with this value counts as not written, so that a subgraph can pass on "no value"
_SHAPING_KEYS = {"type", "each", "only", "in", "split", "model"}


class Context(NamedTuple):
    """The surroundings of an entry: its scope, the params in its reach, and what it inherits from outer entries."""

    scope: Scope
    params: Params
    period: int = 1
    files: tuple[Path, ...] = ()  # the subgraph files around it
    times: int = 1  # how many copies of it `each` makes
    conditions: tuple[UnresolvedSource, ...] = ()  # the `while` of each subgraph around it


class _UnreadBlock(NamedTuple):
    """A block whose parameters are still to be read."""

    block: Instance
    spec: Spec
    around: Context


class _TooLarge(Exception):
    """Ends the expansion of a graph that is past a limit. `Problems.at` does not catch it."""


class Flattener:
    """Turns a graph's `blocks` into instances and scopes. `rate` is None if the graph's own is at fault."""

    def __init__(self, rate: float | None, problems: Problems) -> None:
        self.rate = rate
        self.problems = problems
        self._subgraphs = Subgraphs(problems)
        self._classes: dict[tuple[str, Path], type[Block]] = {}
        self._expanded: list[_UnreadBlock] = []
        self.blocks: list[Instance] = []
        self.scopes: list[Scope] = []
        self._entries = 0
        self._values = 0

    def flatten(self, blocks: Node, context: Context) -> None:
        """Expand the entries, and only then read them, so that a graph past a limit is refused early."""
        for block, spec, around in self._lay_out(blocks, context):
            excused = check_keys(block, spec, self.problems)
            dt = self.rate and block.period / self.rate
            read_settings(block, spec.keys, excused, around.params, dt, self.problems)
            read_sources(block, with_ports_only(spec), excused, around.scope, self.problems)
            if block.conditions:
                with self.problems.at(block.where, block.name):
                    check_pausable(block)

    def _lay_out(self, blocks: Node, context: Context) -> list[_UnreadBlock]:
        """Expand subgraphs and copies, without reading the parameters or sources of any block."""
        self._expanded = []
        try:
            self._check_room(self._entries + self._subgraphs.least_blocks(blocks), blocks.start)
            self._fill(blocks, context)
        except _TooLarge as error:
            raise GraphError([*self.problems, Problem(*error.args)]) from None
        return self._expanded

    def _check_room(self, entries: int, where: Where) -> None:
        if entries > limits.BLOCKS:
            cure = "Use vectors in place of copies."
            raise _TooLarge(where, f"the graph expands to more than {limits.BLOCKS:,} blocks. {cure}")
        if self._values > limits.GRAPH_VALUES:
            cure = "Use fewer or smaller arrays."
            raise _TooLarge(where, f"the blocks' parameters hold more than {limits.GRAPH_VALUES:,} values. {cure}")

    def _fill(self, blocks: Node, context: Context) -> None:
        scope = context.scope
        scope.partial |= not isinstance(blocks.value, dict | None)
        with self.problems.at(blocks.where, "blocks"):
            for name, node in blocks.mapping("{NAME: {type: ...}}").items():
                if name in scope.entries or name in scope.inputs:
                    holder = "an input" if name in scope.inputs else "a block outside the rig"
                    self.problems.add(node.start, f"the name {name} is already taken by {holder}. Rename one.")
                    continue
                scope.entries[name] = None
                path = f"{scope.name}.{name}" if scope.name else name
                with self.problems.at(node.start, path):
                    check_name(name, node.start)
                    scope.entries[name] = self._entry(path, node, context)

    def _entry(self, name: str, node: Node, context: Context) -> Entry:
        written = node.mapping("{type: gain, k: 2, in: SOURCE}")
        keys = dict[str, Node]()
        for key, item in written.items():
            with self.problems.at(item.where):
                keys[key] = context.params.resolve(item)
        unresolved = [key for key in written if key not in keys]
        keys = {key: item for key, item in keys.items() if not _is_unset(item)}
        if _SHAPING_KEYS.intersection(unresolved):
            raise Reported
        spec = Spec(keys, unresolved, node.start)
        if "each" in keys:
            return self._repeat(name, spec, context)
        for key in ("only", "split"):
            if key in keys:
                raise Invalid(f"`{key}` applies to copies. Add `each`, or remove it.", keys[key].start)
        return self._single(name, spec, context)

    def _repeat(self, name: str, spec: Spec, context: Context) -> Repeat:
        copies = read_copies(spec.keys, context.params)
        if "split" in spec.keys:
            spec.keys["split"].mapping("{PORT: SOURCE}")
        context = context._replace(times=context.times * len(copies))
        self._check_room(context.times, spec.where)
        shared = {key: item for key, item in spec.keys.items() if key not in ("each", "only")}
        members: dict[str, Instance | Scope] = {}
        for row, (label, own) in enumerate(copies.items()):
            copy = Spec(shared | own, spec.unresolved, spec.where, (row, len(copies)))
            members[label] = self._single(f"{name}.{label}", copy, context)
        return Repeat(name, members)

    def _single(self, name: str, spec: Spec, context: Context) -> Instance | Scope:
        keys = spec.keys
        self._entries += 1
        self._values += sum(item.size for item in keys.values())
        self._check_room(self._entries, spec.where)
        if "type" not in keys:
            if close := closest_name("type", keys):
                raise Invalid(f"found {close!r} and no `type`. {unknown_key_cure(close, keys[close], ['type'])}")
            raise Invalid("has no `type`. Add one.")
        if "rate" in keys and self.rate:
            with self.problems.at(keys["rate"].where, name):
                context = context._replace(period=_period(read_measure(keys["rate"], "Hz"), self.rate))
        condition = read_condition(spec, context.scope)
        if condition:
            context = context._replace(conditions=(*context.conditions, condition))
        make = self._subgraph if keys["type"].names_yaml() else self._block
        entry = make(name, spec, context)
        entry.condition = condition
        entry.keys = keys
        return entry

    def _block(self, name: str, spec: Spec, context: Context) -> Instance:
        keys = spec.keys
        kind = keys["type"].value
        with located(keys["type"].where):
            declared = declaration(self._class(keys["type"]))
        block = Instance(name, kind if isinstance(kind, str) else kind.__name__, declared, spec.where, context.period)
        block.labels = {key: keys[key] for key in ("unit", "names") if key in keys}
        block.conditions = context.conditions
        self.blocks.append(block)
        self._expanded.append(_UnreadBlock(block, spec, context))
        if BACKGROUND in keys and self.rate:
            with self.problems.at(keys[BACKGROUND].where, name):
                self._background(block, keys[BACKGROUND], context._replace(period=1), self.rate)
        return block

    def _background(self, block: Instance, node: Node, context: Context, rate: float) -> None:
        """Give a block its lag, and the blocks that serve until its first result. A latency of `unset` is no lag."""
        block.lag = 1  # so that a mistake does not show as an algebraic loop too
        latency, initial = read_background(node)
        block.lag = 0 if _is_unset(latency) else read_lag(latency, block.period, rate)

        def add(name: str, kind: str | type[Block], around: Context, **keys: Node) -> Instance:
            spec = Spec({"type": Node.of(kind, node.where), **keys}, [], node.where)
            added = self._block(f"{block.name}.{name}".rstrip("."), spec, around)
            added.keys = spec.keys
            return added

        block.ready = add(READY, Ready, context, lag=Node.of(block.lag, node.where))
        if not block.lag:
            return
        for port, value in initial.items():
            block.initial[port] = (
                UnresolvedSource(context.scope, value)
                if is_source(value)
                else add(f"initial.{port}", "constant", context._replace(conditions=()), value=value)
            )

    def _class(self, kind: Node) -> type[Block]:
        if isinstance(kind.value, type) and issubclass(kind.value, Block):
            return kind.value
        key = kind.text(), kind.where.folder
        if key not in self._classes:
            self._classes[key] = find_block(*key)
        return self._classes[key]

    def _subgraph(self, name: str, spec: Spec, context: Context) -> Scope:
        kind = spec.keys["type"]
        subgraph = self._subgraphs.named_by(kind)
        if subgraph.path in context.files:
            raise Invalid(f"{subgraph.path.name} includes itself. Remove this use of it.", kind.where)
        if len(context.files) >= limits.SUBGRAPH_DEPTH:
            raise Invalid(f"subgraphs are nested more than {limits.SUBGRAPH_DEPTH} deep. Flatten them.", kind.where)
        self._check_room(context.times * (1 + self._subgraphs.least_inside(subgraph)), spec.where)

        scope = Scope(
            name, kind.value, spec.where, inputs=subgraph.inputs, optional=subgraph.optional, outputs=subgraph.outputs
        )
        params = Params(context.params.models)
        params.define(subgraph.params, subgraph.given(scope, spec, self.problems), self.problems)
        self.scopes.append(scope)
        read_sources(scope, with_ports_only(spec), set(), context.scope, self.problems)
        self._fill(subgraph.blocks, context._replace(scope=scope, params=params, files=(*context.files, subgraph.path)))
        return scope


def _is_unset(node: Node) -> bool:
    return isinstance(node.value, str) and node.value == UNSET


def _period(rate: float, graph_rate: float) -> int:
    """The ticks between two runs of a block with its own rate."""
    ratio = graph_rate / rate if rate > 0 else math.inf
    if ratio > limits.TICKS:
        raise Invalid(f"a rate of {rate:g} Hz would never run. Give one that divides the graph's {graph_rate:g} Hz.")
    if round(ratio) < 1 or not math.isclose(ratio, round(ratio), rel_tol=1e-9):
        periods = sorted({max(1, math.floor(ratio)), max(1, math.ceil(ratio))})
        valid = " or ".join(f"{graph_rate / period:.10g} Hz" for period in periods)
        raise Invalid(f"its rate of {rate:g} Hz does not divide the graph's {graph_rate:g} Hz. Use {valid}.")
    return round(ratio)
