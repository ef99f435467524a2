"""A rig's devices in software: firmware on wires, with the physics behind them, as one queue of timed events."""

from __future__ import annotations

import heapq
import itertools
import math
import select
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

from ...runtime.plan import Plan
from ..links import Port
from ..rig import DeviceGroup, by_port, device_groups, driven
from .built_in import firmware_of
from .faults import BUS_RESTART, USB_LATENCY, Injection, read_injection
from .firmware import Firmware, Reply
from .physics import Physics
from .wires import CanWire, EmulatedPort

CYCLE = 0.001
# The physics steps this share of a tick ahead of the host, so that a tick's state is there when it is asked for.
LEAD = 0.15


class EmulatedRig:
    """The emulators of all a rig's devices, with their ports and their physics.

    The robot rests as on a stand until `go`. With `self_starting`, that is when a drive is first enabled.
    """

    def __init__(self, plan: Plan, seed: int = 0, inject: Sequence[str] = (), self_starting: bool = True) -> None:
        blocks = device_groups(plan.devices)
        self.groups = list(blocks.values())
        self.dt = 1 / plan.rate
        self._injections = [read_injection(text, self.groups) for text in inject]
        self.physics = Physics(plan, blocks, seed)
        self.firmware = {group: self._boot(group) for group in self.groups}  # of those that have power
        self._sharing = by_port(self.groups)
        self.wires = {port: CanWire(port) if port.can else EmulatedPort(port) for port in self._sharing}
        self.now = 0.0
        self.going = False
        self._self_starting = self_starting
        self._answered = False
        self._events: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._injected: dict[tuple[DeviceGroup, int], str] = {}

    def ports(self) -> dict[Port, Port]:
        return {port: wire.stand_in for port, wire in self.wires.items()}

    def power_up(self, now: float) -> None:
        self.now = now
        self._at(now, self._idle)
        for injection in self._injections:
            if injection.at is None:
                self.inject(injection)
        if self._self_starting and not driven(self.groups):
            self.go(now)

    def go(self, origin: float) -> None:
        """Take the robot off its stand, with its tick 0 at this time."""
        self.going = True
        self.physics.begin(origin - LEAD * self.dt)
        self._at(origin + (1 - LEAD) * self.dt, partial(self._step, origin, 1))
        for injection in self._injections:
            if injection.at is not None:
                self._at(origin + injection.at - LEAD * self.dt, partial(self.inject, injection))

    def inject(self, injection: Injection) -> None:
        group, devices, kind, _ = injection
        wire = self.wires[group.driver.port]
        self._accumulate_torque()
        if kind == "overload":
            self._overload(group, devices)
        elif kind == "reversed":
            self.physics.reversed.update((group, device) for device in devices)
        elif kind == "slow":
            wire.latency = USB_LATENCY
        elif kind == "unplug":
            wire.unplug()
        elif kind == "bus_off":
            wire.off_until = self.now + BUS_RESTART
        elif kind == "power_off":
            self._cut_power(group)
        elif kind == "power_on":
            self._restore_power(group, wire)
        else:
            self._injected.update({(group, device): kind for device in devices})

    def take_input(self) -> None:
        for wire in self.wires.values():
            for frame in wire.take():
                self._send(wire, frame)

    def run_until(self, until: float, or_answer: bool = False) -> None:
        """Run the events up to a time, or with `or_answer` only until something has gone to the host."""
        self._answered = False
        while self._events[0][0] <= until:
            at, _, action = heapq.heappop(self._events)
            self.now = max(self.now, at)
            action()
            if or_answer and self._answered:
                return
        self.now = max(self.now, until)

    def serve(self, done: Callable[[], object], also: Any = None) -> None:
        """Follow the wall clock until `done()`, or until there is something to read from `also`."""
        while not done():
            waited_on = [wire.descriptor for wire in self.wires.values() if wire.plugged] + ([also] if also else [])
            ready = select.select(waited_on, [], [], max(self._events[0][0] - time.perf_counter(), 0))[0]
            self.run_until(time.perf_counter())
            self.take_input()
            if also in ready:
                return

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for wire in self.wires.values():
            wire.unplug()
        self.physics.simulation.close()

    def _at(self, when: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._events, (when, next(self._order), action))

    def _boot(self, group: DeviceGroup) -> Firmware:
        return firmware_of(group.driver)(group.driver, self.physics.motors[group], group.dt)

    def _overload(self, group: DeviceGroup, devices: Sequence[int]) -> None:
        if group in self.firmware:
            for device in devices:
                self.firmware[group].overload(device)

    def _cut_power(self, group: DeviceGroup) -> None:
        self.firmware.pop(group, None)
        for motor in self.physics.motors[group]:
            motor.drive = None

    def _restore_power(self, group: DeviceGroup, wire: EmulatedPort) -> None:
        if group not in self.firmware:
            self.firmware[group] = self._boot(group)
            for frame in wire.queued:
                self._send(wire, frame)
            wire.queued.clear()

    def _send(self, wire: EmulatedPort, frame: Any) -> None:
        if self.now >= wire.off_until:
            self._at(wire.carry(frame, self.now), partial(self._deliver, wire, frame))

    def _idle(self) -> None:
        if not self.going:
            self._cycle()
        self._at(math.inf if self.going else self.now + CYCLE, self._idle)

    def _step(self, origin: float, tick: int) -> None:
        self.physics.step(self.now)
        self._cycle()
        cycles = max(1, round(self.dt / CYCLE))
        for cycle in range(1, cycles):
            self._at(self.now + cycle * self.dt / cycles, self._cycle)
        self._at(origin + (tick + 1 - LEAD) * self.dt, partial(self._step, origin, tick + 1))

    def _cycle(self) -> None:
        self._accumulate_torque()
        for group, firmware in self.firmware.items():
            self._answer(group, firmware.cycle(self.now))

    def _deliver(self, wire: EmulatedPort, frame: Any) -> None:
        wire.received.append((self.now, frame))
        self._accumulate_torque()
        powered = [group for group in self._sharing[wire.port] if group in self.firmware]
        if not powered:
            wire.keep_unheard(frame)
        for group in powered:
            self._answer(group, self.firmware[group].receive(frame, self.now))
        if self._self_starting and not self.going and any(each.is_driving() for each in self.firmware.values()):
            self.go(self.now + LEAD * self.dt)

    def _accumulate_torque(self) -> None:
        if self.going:
            self.physics.accumulate_torque(self.now)

    def _answer(self, group: DeviceGroup, replies: Iterable[Reply]) -> None:
        wire = self.wires[group.driver.port]
        for device, frame, pause in replies:
            fault = self._injected.get((group, device))
            if fault in ("drop", "corrupt"):
                del self._injected[group, device]
            if fault not in ("silent", "drop"):
                passed = wire.carry(frame, max(self.now, wire.busy_until) + pause) + wire.latency
                self._at(passed, partial(self._put, wire, wire.garbled(frame) if fault else frame))

    def _put(self, wire: EmulatedPort, frame: Any) -> None:
        if self.now >= wire.off_until:
            wire.put(frame)
            self._answered = True
