"""From open ports to enabled actuators. Any doubt ends it, and until `enable` nothing can move."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from ...runtime import Fault, Invalid
from ...runtime.execute import Operator
from ...runtime.system import Clock
from ..driver import Drives, Refusal
from .device_group import DeviceGroup, ServoGroup
from .groups import read_fresh

# In seconds. A microcontroller may restart as its port opens, and says nothing until it has.
FINDING, STARTING_UP, ENABLING = 0.5, 3.0, 1.0
# The share of a tick in which polled devices must answer.
READING = 0.75
# How far a joint at rest may seem to move as its device is set up.
SHIFT = math.radians(2)
_ROUND_TRIPS = 20


def warn_of_reading(groups: Sequence[DeviceGroup], operator: Operator, ask: bool) -> None:
    """Say how reading these devices could move a load, and with `ask` go on only if the operator agrees."""
    operator.tell([f"{group.name}: {group.driver.reading_hazard}" for group in groups])
    if ask and not operator.confirm(f"Read {' and '.join(group.name for group in groups)}?"):
        raise Invalid("nothing was sent.")


def find(group: DeviceGroup, clear_faults: bool) -> None:
    """Wait until every device answers, then inspect them, and clear their faults if that was asked for."""
    _read_all(group, STARTING_UP if group.driver.feedback == "streamed" else group.driver.answers_within)
    with _naming(group):
        group.driver.inspect()
        if clear_faults and any(group.driver.faults) and isinstance(group.driver, Drives):
            group.driver.clear_faults()
    _read_all(group, STARTING_UP)


def check_sound(group: DeviceGroup) -> None:
    """Read each device afresh, and refuse one that is silent or faulted."""
    _read_all(group)
    if any(group.driver.faults):
        raise Fault(f"{group.trouble(group.driver.bus.clock.now())}.")


def check_ready(group: ServoGroup) -> None:
    """Read each joint afresh, and refuse one that is faulted or that would trip at once."""
    check_sound(group)
    for i in group.indices:
        if outside := group.outside(i):
            cure = "Move it inside by hand, or correct its sign, offset or limits"
            raise Fault(f"{group.named([i])} is at {outside}. {cure}; `read_only=True` shows what it reads.")


def joint_table(groups: Sequence[ServoGroup]) -> list[tuple[str, ...]]:
    """Each joint's position, limits, mode and stop, for the operator to agree to."""
    rows: list[tuple[str, ...]] = [("joint", "now, deg", "min", "max", "deg/s", "N m", "mode", "stop")]
    for group in groups:
        for i, (label, limits) in enumerate(zip(group.labels, group.limits, strict=True)):
            low, high, speed, effort = limits
            angles = (f"{math.degrees(angle):.1f}" for angle in (group.position(i), low, high, speed))
            rows.append((f"{group.name}.{label}", *angles, f"{effort:.3g}", group.driver.mode, group.stops[i]))
    return rows


def configure(group: ServoGroup) -> None:
    """Set the devices up, and refuse one whose reading shifts: so would the limits that the operator agreed to."""
    _read_all(group)
    before = list(group.readings)
    started = group.driver.bus.clock.now()
    with _naming(group):
        group.driver.configure()
    _read_all(group)
    seconds = group.driver.bus.clock.now() - started
    for i, (old, new) in enumerate(zip(before, group.readings, strict=True)):
        if old and new and abs(new[0] - old[0]) > SHIFT + seconds * max(abs(old[1]), abs(new[1])):
            found = f"read {math.degrees(old[0]):.1f} deg, and {math.degrees(new[0]):.1f} once it was set up"
            cure = "If it has not moved, its zero has: check its offset under `read_only=True`, and run again."
            raise Fault(f"{group.named([i])} {found}, so nothing was enabled. {cure}")


def check_round_trip(queue: Sequence[DeviceGroup]) -> None:
    """Refuse groups that, read in turn, answer too slowly for their tick.

    The wire's own time is checked at load; this finds what adapters and devices add to it.
    """
    bus = queue[0].driver.bus
    dt = queue[0].dt
    took = math.inf
    for _ in range(_ROUND_TRIPS):
        started = bus.clock.now()
        for group in queue:
            read_fresh(group)
        took = min(took, bus.clock.now() - started)
        if took <= READING * dt:
            return
    causes = [*dict.fromkeys(group.driver.delays() for group in queue)]
    if not bus.port.can and took > 0.01:
        causes.append("A USB adapter's latency timer is 16 ms unless it is set to 1: docs/hardware.md shows how.")
    who = f"{' and '.join(group.name for group in queue)} {'take' if queue[1:] else 'takes'}"
    found = f"{who} {took * 1e3:.1f} ms to answer, but {1 / dt:g} Hz leaves {READING * dt * 1e3:.1f} ms"
    cure = f"{'Or lower' if any(causes) else 'Lower'} the rate to {math.floor(READING / took)} Hz."
    raise Fault(" ".join(filter(None, [f"{found}.", *causes, cure])))


def enable(groups: Sequence[ServoGroup], clock: Clock, interrupted: Callable[[], bool]) -> None:
    """Enable every drive at rest. Commands flow throughout, so that no watchdog fires while another device is slow."""
    started: list[ServoGroup] = []
    for group in groups:
        if interrupted():
            return
        group.driver.driving = True
        group.sent = group.at_rest()
        with _naming(group):
            group.driver.enable(group.sent)
        started.append(group)
        for each in started:
            each.send(each.sent)
    until = clock.now() + ENABLING
    while not interrupted():
        due = clock.now() + min([0.01, *(group.dt for group in groups)])
        for group in groups:
            group.driver.bus.listen(0)
            if fault := group.reported_fault():
                raise Fault(f"{fault} as it is enabled.")
            group.send(group.sent)
        off = [each.named(i for i, on in enumerate(each.driver.enabled) if on is False) for each in groups]
        if not any(off):
            for group in groups:
                group.driver.went_off.clear()  # enabling may pass through off
            return
        if clock.now() > until:
            raise Fault(f"{', '.join(filter(None, off))} did not enable. Check its supply and its calibration.")
        clock.sleep_until(due)
        for group in groups:
            if group.driver.feedback == "polled":
                read_fresh(group)


def leave(groups: Iterable[DeviceGroup]) -> list[str]:
    """Have the drivers put back their devices' settings. Returns what went wrong, which fails no run."""
    problems = []
    for group in groups:
        try:
            with _naming(group):
                if not group.driver.bus.failed:
                    group.driver.leave()
        except Fault as fault:
            problems.append(str(fault))
    return problems


def _read_all(group: DeviceGroup, seconds: float = FINDING) -> None:
    read_fresh(group, seconds)
    if not all(group.fresh):
        bus = group.driver.bus
        missing = group.named(i for i, fresh in enumerate(group.fresh) if not fresh)
        speed = "the termination, the bit rate" if bus.port.can else "the baud"
        cure = f"Check the power, {speed} and the ids; `blockrun scan {bus.port.name}` lists what is there."
        if not isinstance(group.driver, Drives):
            cure = f"Check the power, {speed} and that it is sending."
        raise Fault(f"no answer from {missing} on {bus.port}. {cure}")


@contextmanager
def _naming(group: DeviceGroup) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Fault(f"{group.named([refusal.index])} {refusal}") from None
