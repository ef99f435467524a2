"""Reads an entry's `background`, and refuses it on a block that cannot run beside the loop."""

from __future__ import annotations

import math
import re

from ..authoring import Block, Output, Param
from ..document import Node, read_measure
from ..errors import Invalid
from .device import Device
from .endpoint import Endpoint
from .instance import EVERY_OUTPUT, Instance

FORM = "{latency: 8 ms, initial: ...}"


class Ready(Block):
    """Says whether a background block has given a result, since the start or since it last resumed."""

    y = Output(unit="1")
    lag = Param(integer=True)

    def output(self) -> None:
        self.y = self.tick >= self.lag


def read_background(node: Node) -> tuple[Node, dict[str, Node]]:
    """The latency, and what the outputs are until the first result."""
    keys = node.mapping() if isinstance(node.value, dict) else {"latency": node}
    if "latency" not in keys or keys.keys() - {"latency", "initial"}:
        raise Invalid(f"`background` has the keys {', '.join(keys) or 'of nothing'}. Write it like {FORM}.")
    if "initial" not in keys or keys["initial"].value is None:
        cure = f"Write `background: {FORM}`, with 0 if zero is safe, other numbers, or a source such as arm.position."
        raise Invalid(f"it must say what it gives until its first result. {cure}")
    initial = keys["initial"]
    return keys["latency"], initial.mapping() if isinstance(initial.value, dict) else {EVERY_OUTPUT: initial}


def is_source(node: Node) -> bool:
    """Whether an initial value is the name of a signal, and not numbers."""
    return isinstance(node.value, str) and bool(re.fullmatch(r"[A-Za-z_][\w.-]*", node.value))


def read_lag(node: Node, period: int, rate: float) -> int:
    """The ticks that a block which runs every `period` ticks is given for its result."""
    seconds = read_measure(node, "s")
    ticks = seconds * rate
    if ticks > period * (1 + 1e-9):
        found = f"its latency of {seconds:g} s is longer than its period of {period / rate:g} s"
        raise Invalid(f"{found}. Give it a lower `rate`, so that each run ends before the next.")
    if ticks < 0.5 or not math.isclose(ticks, round(ticks), rel_tol=1e-9):
        nearest = f"{math.ceil(max(ticks, 1)) / rate:.10g} s"
        raise Invalid(f"its latency of {seconds:g} s is not a whole number of ticks, from 1 up. Use {nearest}.")
    return round(ticks)


def check_background(block: Instance, in_rig: bool) -> None:
    """Refuse a block in the background that is no part of the controller's arithmetic."""
    if block.has_io or issubclass(block.declared.cls, Device | Endpoint):
        found = "it cannot run in the background, as it exchanges values with the world outside the graph"
        raise Invalid(f"{found}. Remove `background`, or do its slow work in a block of its own.")
    if in_rig:
        raise Invalid("only the controller's blocks can run in the background. Move it out of the rig.")
