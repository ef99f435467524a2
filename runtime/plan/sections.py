"""Reads the top level of a graph: its settings, its params and the rig in use."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

from .. import limits
from ..document import Node, read_measure, top_level
from ..errors import Invalid, Problems, suggest
from ..netlist import Context, Params, Scope

RIG_KEYS = ("blocks", "log", "metrics")
DEFAULT_RIG = "sim"

T = TypeVar("T")


class Sections:
    """The top-level entries of a graph and of the rig in use, whose name is `rig`."""

    def __init__(self, document: Node, rig: str | None, problems: Problems) -> None:
        self.where = document.where
        self.problems = problems
        self.of_graph = top_level(document, "a graph", problems)
        self.of_rig: dict[str, Node] = {}
        self.rig = rig
        before = len(problems)
        with problems.at(self.get("rigs").start, "rigs"):
            self._choose_rig()
        self._lacks_blocks = len(problems) > before and "blocks" not in self.of_rig

    def get(self, key: str) -> Node:
        """The graph's own entry, which is null if it is left out."""
        return self.of_graph.get(key, Node(None, self.where))

    def both(self, key: str) -> list[Node]:
        """The graph's entry and then the rig's, as far as they are given."""
        return [entries[key] for entries in (self.of_graph, self.of_rig) if key in entries]

    def setting(self, key: str, params: Params, read: Callable[[Node], T]) -> T | None:
        """The value of one of the graph's keys; None if it is left out or at fault."""
        if key in self.of_graph:
            with self.problems.at(self.of_graph[key].where, key):
                return read(params.resolve(self.of_graph[key]))
        return None

    def description(self) -> str:
        written = self.get("description")
        if written.value is not None:
            with self.problems.at(written.where, "description"):
                return written.text().strip()
        return ""

    def context(self, overrides: dict[str, Node]) -> Context:
        """An empty scope for the graph's blocks, and its params."""
        params = Params({})
        params.define(self.get("params"), overrides, self.problems)
        for name, node in overrides.items():
            if name not in params.values:
                self.problems.add(node.start, f"the graph has no param {name!r}. {suggest(name, params.values)}")
        return Context(Scope("", self.where.file, self.where, partial=self._lacks_blocks), params)

    def _choose_rig(self) -> None:
        known = self.get("rigs").mapping("{sim: {blocks: ...}}")
        name = self.rig = self.rig or (DEFAULT_RIG if known else None)
        if name in known:
            self.of_rig = known[name].section(f"the rig {name}", RIG_KEYS, self.problems)
        elif known:
            raise Invalid(f"there is no rig {name!r}. Name one with `rig=`. {suggest(name or '', known)}")
        elif name not in (None, DEFAULT_RIG):
            raise Invalid(f"the graph has none, so there is no rig {name!r}. Leave out `rig=`.")


def rig_names(document: Node) -> list[str]:
    rigs = document.value.get("rigs")
    return list(rigs.value) if rigs and isinstance(rigs.value, dict) else []


def read_rate(node: Node) -> float:
    rate = read_measure(node, "Hz")
    if not 1 / limits.RATE <= rate <= limits.RATE:
        raise Invalid(f"expected {1 / limits.RATE:g} Hz to {limits.RATE:,.0f} Hz, found {rate:g} Hz.")
    return rate


def read_ticks(duration: Node, rate: float) -> float:
    """The number of ticks in a duration, which is infinite for `forever`."""
    if isinstance(duration.value, str) and duration.value.lower() == "forever":
        return math.inf
    seconds = read_measure(duration, "s")
    if not 0.5 < seconds * rate < limits.TICKS:
        cure = "For no end, write `forever`." if seconds * rate > 1 else "Give a time of at least one tick."
        raise Invalid(f"expected from 1 to 2^53 ticks of {1 / rate:g} s, found {seconds:g} s. {cure}")
    return round(seconds * rate)


def read_seed(seed: Node) -> int:
    value = seed.value
    if isinstance(value, bool) or not isinstance(value, int | float) or value < 0 or value % 1 != 0:
        raise Invalid(f"expected a whole number from 0 up, found {seed.shown()}.")
    return int(value)
