"""Expands subgraphs and `each` into one flat list of blocks with dotted names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..block import Block
from ..declaration import declaration
from ..errors import GraphError, Invalid, Problem, Problems, Reported, count, nearest, suggest
from ..fields import REQUIRED
from ..instance import Entry, Feed, Instance, Repeat, Scope
from ..registry import find_block
from .document import read_file
from .node import Node, check_name, stray_key_cure
from .numbers import measure
from .params import Params, is_yaml_name
from .settings import read_settings

SUBGRAPH_KEYS = ("version", "description", "inputs", "outputs", "params", "blocks")


class Context(NamedTuple):
    """Where an entry stands: `files` are the subgraph files around it."""

    scope: Scope
    params: Params
    period: int = 1
    files: tuple[Path, ...] = ()


class _TooMany(Exception):
    pass


class Flattener:
    def __init__(self, rate: float | None, problems: Problems) -> None:
        """`rate` is None if the graph's is at fault; what does not depend on it is still checked."""
        self.rate, self.problems = rate, problems
        self.blocks: list[Instance] = []
        self.scopes: list[Scope] = []
        self.subgraphs: dict[Path, dict[str, Node]] = {}
        self.classes: dict[tuple[str, Path], type[Block]] = {}
        self.made = 0

    def flatten(self, blocks: Node, context: Context) -> None:
        try:
            self._fill(blocks, context)
        except _TooMany:
            message = f"the graph expands to more than {limits.BLOCKS:,} blocks. Use vectors in place of copies."
            raise GraphError([Problem(blocks.start, message)]) from None

    def _fill(self, blocks: Node, context: Context) -> None:
        scope = context.scope
        with self.problems.at(blocks.where, "blocks"):
            for name, node in blocks.mapping().items():
                if name in scope.entries or name in scope.inputs:
                    self.problems.add(node.start, f"the name {name} is already taken in this graph. Rename one.")
                    continue
                scope.entries[name] = None
                path = f"{scope.name}.{name}" if scope.name else name
                with self.problems.at(node.start, path):
                    check_name(name, node.start)
                    scope.entries[name] = self._entry(path, node, context)

    def _entry(self, name: str, node: Node, context: Context) -> Entry:
        spec: dict[str, Node] = {}
        for key, item in node.mapping().items():
            with self.problems.at(item.where, name):
                spec[key] = context.params.resolve(item)
        if (node.mapping().keys() - spec.keys()) & {"type", "each", "only", "in", "split"}:
            raise Reported
        if "type" not in spec:
            close = nearest("type", spec)
            raise Invalid(f"found {close!r} and no `type`. Respell it." if close else "has no `type`. Add one.")
        if "each" in spec:
            return self._repeat(name, node, spec, context)
        for key in spec.keys() & {"only", "split"}:
            raise Invalid(f"`{key}` applies to copies. Add `each`, or remove it.", spec[key].start)
        return self._single(name, node, spec, context)

    def _repeat(self, name: str, node: Node, spec: dict[str, Node], context: Context) -> Repeat:
        copies: dict[str, dict[str, Node]] = {}
        for key, values in spec["each"].mapping().items():
            items = context.params.opened(values)
            named = isinstance(items.value, dict)
            labels = items.names() if named else [str(i) for i in range(len(items.listed()))]
            copies = copies or {label: {} for label in labels}
            if len(labels) != len(copies) or (named and list(labels) != list(copies)):
                found = f"{key} has the entries {', '.join(labels[:9])}, but the copies are {', '.join([*copies][:9])}"
                raise Invalid(f"{found}. Give one for each, in that order.", values.start)
            if key in spec:
                raise Invalid(f"{key} is given both here and under `each`. Remove one.", spec[key].start)
            for copy, item in zip(copies.values(), items.value.values() if named else items.listed(), strict=True):
                copy[key] = item._replace(key=values.start)
        if "only" in spec:
            for label in spec["only"].names():
                if label not in copies:
                    raise Invalid(f"there is no copy named {label}. {suggest(label, copies)}", spec["only"].where)
            copies = {label: copies[label] for label in spec["only"].names()}
        if not copies:
            raise Invalid("there is nothing to repeat. Give at least one entry.", spec.get("only", spec["each"]).where)
        members = {
            label: self._single(f"{name}.{label}", node, spec | own, context, (row, len(copies)))
            for row, (label, own) in enumerate(copies.items())
        }
        return Repeat(name, members)

    def _single(
        self, name: str, node: Node, spec: dict[str, Node], context: Context, row: tuple[int, int] = (0, 0)
    ) -> Instance | Scope:
        self.made += 1
        if self.made > limits.BLOCKS:
            raise _TooMany
        unresolved = node.mapping().keys() - spec.keys()
        if "rate" in spec and self.rate:
            with self.problems.at(spec["rate"].where, name):
                context = context._replace(period=_period(measure(spec["rate"], "Hz"), self.rate))
        if is_yaml_name(spec["type"]):
            if unresolved:
                raise Reported
            scope = Scope(name, spec["type"].text(), node.start)
            self._subgraph(scope, spec, context)
            self._feed(scope, scope.inputs, scope.inputs, False, spec, context.scope, row)
            return scope

        kind = spec["type"].value
        try:
            declared = declaration(self._class(spec["type"]))
        except Invalid as error:
            raise Invalid(str(error), spec["type"].where) from None
        block = Instance(name, kind if isinstance(kind, str) else kind.__name__, declared, node.start, context.period)
        block.labels = {key: spec[key] for key in ("unit", "names") if key in spec}
        self.blocks.append(block)
        block.broken = bool(unresolved)
        if not unresolved:
            read_settings(block, spec, context.params, self.rate and context.period / self.rate, self.problems)
        ports = declared.inputs
        required = [port for port in ports if ports[port].default is REQUIRED]
        many = len(ports) == 1 and all(port.many for port in ports.values())
        self._feed(block, tuple(ports), required, many, spec, context.scope, row)
        return block

    def _class(self, kind: Node) -> type[Block]:
        if isinstance(kind.value, type) and issubclass(kind.value, Block):
            return kind.value
        key = kind.text(), kind.where.folder
        if key not in self.classes:
            self.classes[key] = find_block(*key)
        return self.classes[key]

    def _subgraph(self, scope: Scope, spec: dict[str, Node], context: Context) -> None:
        path, where = spec["type"].path(), spec["type"].where
        if path.resolve() in context.files:
            raise Invalid(f"{path.name} includes itself. Remove this use of it.", where)
        if len(context.files) >= limits.SUBGRAPH_DEPTH:
            raise Invalid(f"subgraphs are nested more than {limits.SUBGRAPH_DEPTH} deep. Flatten them.", where)
        if path not in self.subgraphs:
            try:
                self.subgraphs[path] = read_file(path, self.problems).section(
                    "a subgraph", SUBGRAPH_KEYS, self.problems
                )
            except Invalid as error:
                raise Invalid(str(error), error.where or where) from None
        file, empty = self.subgraphs[path], Node(None, where)
        scope.inputs = file.get("inputs", empty).names()
        scope.outputs = {
            check_name(key, item.start): item for key, item in file.get("outputs", empty).mapping().items()
        }

        declared, complete = file.get("params", empty).mapping(), True
        given = {key: item for key, item in spec.items() if key not in ("type", "in", "rate", "each", "only", "split")}
        for key, item in given.items():
            if key not in declared:
                self.problems.add(
                    item.start, f"{scope.type_name} has no param {key!r}. {stray_key_cure(key, item, declared)}"
                )
        for key, default in declared.items():
            if default.value is None and key not in given:
                self.problems.add(scope.where, f"{scope.name} ({scope.type_name}) needs the param {key}. Add it.")
                complete = False
        if not complete:
            raise Reported
        params = Params(context.params.models)
        params.define(file.get("params", empty), given, self.problems)
        self.scopes.append(scope)
        self._fill(file.get("blocks", empty), Context(scope, params, context.period, (*context.files, path.resolve())))

    def _feed(
        self,
        entry: Instance | Scope,
        ports: Sequence[str],
        required: Sequence[str],
        many: bool,
        spec: dict[str, Node],
        scope: Scope,
        row: tuple[int, int],
    ) -> None:
        """Match what `in` and `split` name to the entry's ports."""
        node = spec.get("in", Node(None, entry.where))
        if isinstance(node.value, dict):
            wired = node.value
        elif many:
            wired = {ports[0]: node}
        else:
            wired = dict(zip(ports, node.listed(), strict=False))
            if len(node.listed()) > len(ports):
                takes = count(len(ports), "input") + (f" ({', '.join(ports)})" if ports else "")
                cure = "Remove the extra ones, or join them with a mux." if ports else "Remove `in`."
                self.problems.add(node.where, f"{entry.name} has {takes}, but is given {len(node.listed())}. {cure}")
        split = spec["split"].mapping() if "split" in spec else {}
        misspelt = set[str | None]()
        for port, sources in [*wired.items(), *split.items()]:
            if port not in ports:
                self.problems.add(sources.start, f"{entry.name} has no input {port!r}. {suggest(port, ports)}")
                misspelt.add(nearest(port, ports))
            elif port in entry.feeds:
                self.problems.add(sources.start, f"{entry.name}.{port} is wired under both `in` and `split`. Keep one.")
            elif sources.listed():
                entry.feeds[port] = [Feed(scope, item, *(row if port in split else ())) for item in sources.listed()]
        for port in required:
            if port not in entry.feeds and port not in misspelt:
                self.problems.add(entry.where, f"{entry.name}.{port} is not wired. Add `in: {{{port}: SOURCE}}`.")


def _period(rate: float, graph_rate: float) -> int:
    ratio = graph_rate / rate if rate > 0 else math.inf
    if ratio > limits.TICKS:
        raise Invalid(f"a rate must be above 0, but is {rate:g} Hz.")
    if not math.isclose(ratio, round(ratio), rel_tol=1e-9):
        periods = sorted({max(1, math.floor(ratio)), math.ceil(ratio)})
        valid = " or ".join(f"{graph_rate / period:.10g} Hz" for period in periods)
        raise Invalid(f"its rate of {rate:g} Hz does not divide the graph's {graph_rate:g} Hz. Use {valid}.")
    return round(ratio)
