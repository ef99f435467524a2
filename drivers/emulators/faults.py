"""The faults that can be injected into emulated devices, written like `arm.elbow=silent@2s`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...runtime import Invalid
from ...runtime.document import Node, measure
from ...runtime.errors import Where, located, suggest
from ..rig import DeviceGroup

KINDS = ("silent", "drop", "corrupt", "overload", "reversed", "slow", "unplug", "power_off", "power_on", "bus_off")
# What a USB adapter adds to each answer as it comes from the factory, in seconds.
USB_LATENCY = 0.016
# How long a CAN interface stays bus-off, in seconds, with the `restart-ms` that mjbots advises.
BUS_RESTART = 1.0


class Injection(NamedTuple):
    """`at` counts from the start of the physics, and is None for a fault that is there from power-up."""

    group: DeviceGroup
    devices: Sequence[int]
    kind: str
    at: float | None


def read_injection(text: str, groups: Sequence[DeviceGroup]) -> Injection:
    targets = {group.name: (group, range(len(group.labels))) for group in groups}
    for group in groups:
        targets |= {f"{group.name}.{label}": (group, range(i, i + 1)) for i, label in enumerate(group.labels)}
    with located(where := Where("`inject=`")):
        match = re.fullmatch(r"\s*([^=\s]+)\s*=\s*(\w+)\s*(?:@(.+))?", text)
        if not match:
            raise Invalid(f"expected TARGET=FAULT@TIME, found {text[:60]!r}. Write it like {[*targets][-1]}=silent@2s.")
        target, kind, time = match.groups()
        if target not in targets:
            raise Invalid(f"the rig has no device {target[:60]!r}. {suggest(target, targets)}")
        if kind not in KINDS:
            raise Invalid(f"{kind[:60]!r} is not a fault. {suggest(kind, KINDS)}")
        if kind == "bus_off" and not targets[target][0].driver.port.can:
            raise Invalid(f"only a CAN bus can go bus-off, and {target} is on a serial port. Try unplug.")
        if kind.startswith("power_") and target != (block := targets[target][0].name):
            raise Invalid(f"the devices of a block share their power. Write it like {block}={kind}@2s.")
        return Injection(*targets[target], kind, measure(Node(time, where), "s") if time else None)
