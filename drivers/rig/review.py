"""What can be said of a rig's buses before any is opened."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ...runtime.errors import Problems
from ...runtime.netlist import Instance
from ...runtime.plan import Plan
from ..driver import DAMP, HOLD, RELEASE, Stop
from .device_group import DeviceGroup, ServoGroup
from .groups import by_port, device_groups, driven

# The share of its time that a bus may be busy. The rest is for turnaround, and for the tick's own work.
MOST_LOAD = 0.85
_AFTER = {
    (HOLD, False): "holds its position, also after blockrun has ended",
    (DAMP, False): "is damped, also after blockrun has ended, so a load sinks",
    (HOLD, True): "is held by the guardian process until it is released",
    (DAMP, True): "is damped by the guardian process until it is released, so a load sinks",
    (RELEASE, False): "goes limp, so a load drops",
}


def check_rig(devices: Sequence[Instance], rate: float, problems: Problems) -> None:
    """Report blocks that cannot share their port, and buses that cannot carry their traffic."""
    on_port: dict[str, dict[Instance, DeviceGroup]] = {}
    for block, group in device_groups(devices).items():
        on_port.setdefault(group.driver.port.name, {})[block] = group
    for sharing in on_port.values():
        if _can_share(sharing, rate, problems) and (load := _load(list(sharing.values()))) > MOST_LOAD:
            block, group = next(iter(sharing.items()))
            problems.add(block.where, f"{block.name}: {_too_busy(group, load)}")


def notes(plan: Plan, read_only: bool = False) -> list[str]:
    """What a user should know of a sound rig: the load on each bus, late feedback, hazards and stops."""
    groups = list(device_groups(plan.devices).values())
    lines = [f"{port} is {_load(sharing):.0%} busy." for port, sharing in by_port(groups).items() if _load(sharing)]
    for group in groups:
        if is_late(group, plan.rate):
            cure = "To match that in a `servos` block, set `late_feedback: true`."
            lines.append(f"{group.name}: its feedback is a tick old. {cure}")
    hazards = [f"{each.name}: {each.driver.reading_hazard}" for each in groups if each.driver.reading_hazard]
    if read_only:
        enabled = "no other device is enabled" if hazards else "nothing is enabled"
        return [*lines, *hazards, f"The run only reads: {enabled}, and no stop is sent."]
    lines += hazards
    for group in driven(groups):
        stops = {i: group.stop_of(i) for i in group.indices}
        lines += [f"At a stop, {line}" for line in stops_in_words(group, stops)]
        if {"limp", "kp"} & set(group.driver.inputs):
            lines.append(f"At a stop, a joint of {group.name} that is limp or only damped stays so.")
    return lines


def is_late(group: DeviceGroup, rate: float) -> bool:
    """Whether a group's feedback is a tick old. A slow block is not waited for: every other would then be late."""
    return group.driver.feedback == "replied" or (group.driver.feedback == "polled" and group.dt * rate > 1.5)


def stops_in_words(group: ServoGroup, stops: Mapping[int, Stop]) -> list[str]:
    """What the declared stops of these joints do, when they are taken in these ways."""
    alike: dict[str, list[str]] = {}
    for i, stop in stops.items():
        alike.setdefault(_AFTER[group.stops[i], stop.live], []).append(group.labels[i])
    return [
        f"{group.name}{'' if len(labels) == len(group.labels) else ' (' + ', '.join(labels) + ')'} {words}."
        for words, labels in alike.items()
    ]


def _can_share(sharing: dict[Instance, DeviceGroup], rate: float, problems: Problems) -> bool:
    first = next(iter(sharing.values()))
    owners = dict[object, DeviceGroup]()
    before = len(problems)
    for block, group in sharing.items():
        port = group.driver.port
        both = f"{block.name} and {first.name} share {port.name}"
        shares_serial = not port.can and group is not first
        if port != first.driver.port:
            problems.add(block.where, f"{both} at different speeds. Give them the same.")
        elif shares_serial and (type(group.driver), group.dt) != (type(first.driver), first.dt):
            cure = "Match them, or use another port."
            problems.add(block.where, f"{both}, so they need one protocol and one rate. {cure}")
        elif shares_serial and is_late(group, rate):
            cure = "Make them one block, or leave out their `rate`."
            problems.add(block.where, f"{both} below the graph's rate, so both would answer at once. {cure}")
        for address in group.driver.addresses():
            owner = owners.setdefault(address, group)
            common = type(owner.driver) is type(group.driver) and address in group.driver.shared
            if owner is not group and not (common and address in owner.driver.shared):
                message = f"{block.name} and {owner.name} both use {address} on {port.name}."
                problems.add(block.where, f"{message} Change one, or use another bus.")
                break
    return len(problems) == before


def _load(sharing: list[DeviceGroup]) -> float:
    return sum(each.driver.seconds_on_wire(each.dt, bool(each.stops)) / each.dt for each in sharing)


def _too_busy(group: DeviceGroup, load: float) -> str:
    port = group.driver.port
    excess = load / MOST_LOAD
    cures = [f"lower the rate to {math.floor(1 / group.dt / excess):,} Hz"]
    if faster := sorted(speed for speed in group.driver.speeds if speed >= port.speed * excess):
        cures.append(f"raise the {'bitrate' if port.can else 'baud'} to {faster[0]:,}")
    cures.append(f"spread the devices over {math.ceil(excess)} buses")
    found = f"{port} cannot carry {1 / group.dt:g} Hz: it would be {load:.0%} busy, and {MOST_LOAD:.0%} is the most"
    return f"{found}. Either {', or '.join(cures)}."
