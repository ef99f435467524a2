"""The faults that can be injected into emulated devices, written like `arm.elbow=silent@2s`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...runtime import Invalid
from ...runtime.document import Node, read_measure
from ...runtime.errors import Where, located, suggest
from ..rig import DeviceGroup

KINDS = ("silent", "drop", "corrupt", "overload", "reversed", "slow", "unplug", "power_off", "power_on", "bus_off")
# What a USB adapter adds to each answer as it comes from the factory, in seconds.
USB_LATENCY = 0.016
# How long a CAN interface stays bus-off, in seconds, with the `restart-ms` that mjbots advises.
BUS_RESTART = 1.0


class Injection(NamedTuple):
    """A fault for some devices. `at` counts from the start of the physics, and is None for a fault from power-up."""

    group: DeviceGroup
    devices: Sequence[int]
    kind: str
    at: float | None


def read_injection(text: str, groups: Sequence[DeviceGroup]) -> Injection:
    targets = {group.name: (group, group.indices) for group in groups}
    for group in groups:
        targets |= {f"{group.name}.{label}": (group, range(i, i + 1)) for i, label in enumerate(group.labels)}
    where = Where("`inject=`")
    with located(where):
        match = re.fullmatch(r"\s*([^=\s]+)\s*=\s*(\w+)\s*(?:@(.+))?", text)
        if not match:
            raise Invalid(f"expected TARGET=FAULT@TIME, found {text[:60]!r}. Write it like {[*targets][-1]}=silent@2s.")
        target, kind, time = match.groups()
        if target not in targets:
            raise Invalid(f"the rig has no device {target[:60]!r}. {suggest(target, targets)}")
        if kind not in KINDS:
            raise Invalid(f"{kind[:60]!r} is not a fault. {suggest(kind, KINDS)}")
        group, devices = targets[target]
        if kind == "bus_off" and not group.driver.port.can:
            raise Invalid(f"only a CAN bus can go bus-off, and {target} is on a serial port. Try unplug.")
        if kind.startswith("power_") and target != group.name:
            raise Invalid(f"the devices of a block share their power. Write it like {group.name}={kind}@2s.")
        return Injection(group, devices, kind, read_measure(Node(time, where), "s") if time else None)
