"""Reads an entry's `background`, and refuses it on a block that cannot run beside the loop."""

from __future__ import annotations

import math

from ..document import Node, read_measure
from ..errors import Invalid
from .device import Device
from .endpoint import Endpoint
from .instance import Instance

BACKGROUND = "background"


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
    declared = block.declared
    exchanges = {"read", "write"} & set(declared.methods) or any(port.external for port in declared.outputs.values())
    if exchanges or issubclass(declared.cls, Device | Endpoint):
        found = "it cannot run in the background, as it exchanges values with the world outside the graph"
        raise Invalid(f"{found}. Remove `background`, or do its slow work in a block of its own.")
    if in_rig:
        raise Invalid("only the controller's blocks can run in the background. Move it out of the rig.")
