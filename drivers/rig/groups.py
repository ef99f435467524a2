"""The groups of a rig, and the buses that they are on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from ...runtime.netlist import Instance
from ...runtime.system import Clock
from ..buses import Bus
from ..links import REPLY_ALLOWANCE, LinkFault, Port
from .device_group import DeviceGroup, ServoGroup


def device_groups(devices: Iterable[Instance]) -> dict[Instance, DeviceGroup]:
    """A new group, with a new driver, for each device block."""
    return {block: cast(Any, block.objects[0]).group(block.name) for block in devices}


def driven(groups: Iterable[DeviceGroup]) -> list[ServoGroup]:
    """The groups that are commanded, and not only read."""
    return [group for group in groups if isinstance(group, ServoGroup) and group.stops]


def by_port(groups: Iterable[DeviceGroup]) -> dict[Port, list[DeviceGroup]]:
    ports: dict[Port, list[DeviceGroup]] = {}
    for group in groups:
        ports.setdefault(group.driver.port, []).append(group)
    return ports


def open_bus(
    port: Port,
    groups: Sequence[DeviceGroup],
    clock: Clock,
    heartbeat: Callable[[], None] | None = None,
    or_failed: bool = False,
) -> Bus:
    """Open a port for these groups. With `or_failed`, a failure gives a failed bus, so others can still be stopped."""
    drivers = [group.driver for group in groups]
    try:
        return Bus(port, drivers, clock, heartbeat)
    except LinkFault as fault:
        if not or_failed:
            raise
        return Bus(port, drivers, clock, heartbeat, fault)


def read_fresh(group: DeviceGroup, seconds: float | None = None) -> None:
    """Collect a new sample from each device that gives one within `seconds`, or else within its `reply_timeout`."""
    driver = group.driver
    bus = driver.bus
    seconds = reply_timeout(group) if seconds is None else seconds
    bus.take_in()
    group.drop_samples()  # what was waiting in buffers is too old
    until = bus.clock.now() + seconds
    while True:
        driver.ask()
        if bus.wait(group.all_sampled, min(reply_timeout(group), seconds)) or bus.clock.now() >= until:
            break
    group.collect(bus.clock.now())


def reply_timeout(group: DeviceGroup) -> float:
    """How long to wait for a group's answer to one request."""
    if group.driver.feedback == "streamed":
        return REPLY_ALLOWANCE
    return REPLY_ALLOWANCE + group.driver.seconds_on_wire(group.dt, False)
