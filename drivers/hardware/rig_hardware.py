"""The devices of one run, from opening their ports to giving them up."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from ...runtime import Fault, Invalid, Simulation
from ...runtime.errors import count_of
from ...runtime.execute import DeviceOptions, Hardware, Stopped, installed_operator
from ...runtime.netlist import Instance, OutputRef
from ...runtime.plan import Plan
from ...runtime.system import Clock, ctrl_c_in_thread
from ..buses import Bus, check_free
from ..driver import HOLD, Terms
from ..rig import (
    DeviceGroup,
    ServoGroup,
    bring_up,
    by_port,
    device_groups,
    driven,
    open_bus,
    read_fresh,
    review,
)
from ..stop import Guardian, Stopping, declared_stops, release_hold, tell_safely


class _Binding(NamedTuple):
    """A group, and the addresses of its block's ports in the graph's memory."""

    group: DeviceGroup
    period: int
    late: bool
    readings: np.ndarray  # by device, then by what is read of it
    flags: np.ndarray  # by port, then by device
    skipped: np.ndarray
    applied: np.ndarray
    terms: np.ndarray  # by device, then by term
    effort_limit: np.ndarray


class RigHardware(Hardware):
    """Opens, reads, commands and stops a rig's devices, real or emulated."""

    notes = staticmethod(review.notes)

    def __init__(self, plan: Plan, device_options: DeviceOptions, seed: int) -> None:
        self.plan = plan
        self.device_options = device_options
        self.operator = device_options.operator or installed_operator()
        self.clock = Clock()
        self._blocks = device_groups(plan.devices)
        self.groups = list(self._blocks.values())
        self.driven = [] if device_options.read_only else driven(self.groups)
        self.timeout = min(group.timeout for group in self.driven or self.groups)
        self.buses: list[Bus] = []
        self.guardian: Guardian | None = None
        self._ports = {port: port for port in by_port(self.groups)}
        self._stopped: Stopped | None = None
        self._closing = ExitStack()
        self._found: list[DeviceGroup] = []  # those whose bus is this process's, and that have been sent something
        self._effort_limits: dict[DeviceGroup, list[float]] = {}  # as the graph last got them, at the devices
        self._emulator = None
        if device_options.emulate:
            from ..emulators import Emulator  # here, so that a real run does not load them

            self._emulator = Emulator(plan, device_options, seed)
            self._closing.callback(self._emulator.close)
        self.ctrl_c = self._closing.enter_context(ctrl_c_in_thread())

    def open(self, simulation: Simulation | None = None) -> None:
        if self._emulator:
            self._ports = self._emulator.ports()
            self.clock = self._emulator.clock
        check_free(self._ports.values())
        if self.driven and not self.device_options.lock_step:
            self._start_guardian()
        for port, sharing in by_port(self.groups).items():
            self.buses.append(self._closing.enter_context(open_bus(self._ports[port], sharing, self.clock, self.beat)))
        if hazardous := [group for group in self.groups if group.driver.reading_hazard]:
            only_read = any(group not in self.driven for group in hazardous)
            ask = not self.device_options.yes and (only_read or not self._emulator)
            bring_up.warn_of_reading(hazardous, self.operator, ask)
        for group in self.groups:
            self._found.append(group)
            bring_up.find(group, self.device_options.clear_faults)
        if simulation:
            self._connect(simulation)
        if self.driven:
            self.operator.show_table(bring_up.joint_table(self.driven))
            for group in self.driven:
                bring_up.check_ready(group)
            joints = count_of(sum(len(group.labels) for group in self.driven), "joint")
            if not (self.device_options.yes or self._emulator or self.operator.confirm(f"Enable {joints}?")):
                raise Invalid("nothing was enabled.")

    def start(self, interrupted: Callable[[], bool]) -> float:
        for group in self.driven:
            bring_up.configure(group)
        for queue in self._queues():
            bring_up.check_round_trip(queue)
        if self.guardian:
            self.guardian.wait_until_ready()
        for group in self.groups:
            if group not in self.driven:
                bring_up.check_sound(group)
        for group in self.driven:
            bring_up.check_ready(group)
        if self.guardian:
            self.guardian.arm()
        bring_up.enable(self.driven, self.clock, interrupted)
        for group in self.groups:
            group.received_at = [self.clock.now()] * len(group.labels)
            if group not in self.driven and review.is_late(group, self.plan.rate):
                group.driver.ask()
        self._read_at = self.clock.now()
        origin = self._read_at + min(1 / self.plan.rate, 0.01)
        if self._emulator:
            self._emulator.go(origin)
        return origin

    def beat(self) -> None:
        if self.guardian:
            self.guardian.beat()

    def read(self, tick: int) -> None:
        started = self._read_at = self._beat_and_check_stall()
        for bus in self.buses:
            bus.take_in()
            if bus.refused_since is not None and started - bus.refused_since > self.timeout / 2:
                found = f"{bus.port.name} takes no frames, and {bus.dropped:,} were dropped"
                raise Fault(f"{found}. Nothing acknowledges them: check the power, termination and bit rate.")
        for turn in self._turns:
            for group in turn:
                group.drop_samples()
                group.driver.ask()
            for group in turn:
                group.driver.bus.wait(group.all_sampled, started + bring_up.READING * group.dt - self.clock.now())
        now = self.clock.now()
        for binding in self._bindings:
            if tick % binding.period == 0:
                binding.group.collect(now)
                binding.group.count_missed(tick)
                if trouble := binding.group.trouble(now):
                    raise Fault(f"{trouble}.")
                self._feed(binding)
        if self.guardian and not self.guardian.state.guarded:
            raise Fault("the guardian process has gone, so nothing would stop the robot if this one died.")

    def skip(self, tick: int) -> None:
        self._beat_and_check_stall()
        for binding in self._bindings:
            if tick % binding.period == 0:
                self._feed(binding)
                self._memory[binding.flags] = 0
                self._memory[binding.skipped] = 1

    def write(self, tick: int) -> None:
        self._beat_and_check_stall()
        for binding in self._bindings:
            group, late = binding.group, binding.late
            if tick % binding.period == 0:
                if isinstance(group, ServoGroup) and group in self.driven:
                    self._command(group, binding)
                    late = late and group.driver.feedback == "polled"
                if late:
                    group.driver.ask()
        if self.guardian:
            self.guardian.note_aims()

    def stop(self) -> Stopped:
        if self._stopped is None:
            self._stopped = Stopped()
            enabled = [group for group in self.driven if group.driver.driving]
            for group in enabled:
                # After a stall, a hold at the last reading would haul a moving joint back.
                if HOLD in group.stops and self.clock.now() - group.collected_at > 2 * group.dt:
                    with suppress(Exception):  # the stop reports it
                        read_fresh(group)
            stopping = Stopping(declared_stops(enabled, self.clock), self.clock, self.operator)
            stopping.take()
            self._stopped = Stopped([*stopping.report(), *self._losses()], stopping.failures())
            if stopping.live and self.guardian and not self._emulator:
                self._stopped = self._hand_over(stopping, self.guardian, self._stopped)
            elif self.guardian:
                self.guardian.dismiss()
            # Said now, as a second Ctrl-C, a broken pipe or an exception may cut short all that follows.
            tell_safely(self.operator, [*self._stopped.report, *self._stopped.failures])
        return self._stopped

    def close(self) -> None:
        with self._closing:
            self.stop()
            tell_safely(self.operator, bring_up.leave(self._found))

    def _command(self, group: ServoGroup, binding: _Binding) -> None:
        if group.driver.inputs:
            before = group.firmest
            group.take_terms(self._memory[binding.terms].tolist())
            if self.guardian and group.firmest != before:  # it must know of a limp joint before the joint does
                self.guardian.note_aims()
        group.send(group.setpoints(self._memory[binding.applied].tolist()))

    def _start_guardian(self) -> Guardian:
        # It outlives this process and any operator that lives in it, so it reports to the installed one.
        self.guardian = Guardian(self.driven, self._ports, installed_operator())
        return self.guardian

    def _hand_over(self, stopping: Stopping, guardian: Guardian, stopped: Stopped) -> Stopped:
        """Give the guardian the stops that need a host, with their ports, and add its findings to `stopped`."""
        if guardian.child.process.poll() is not None:
            guardian.dismiss()
            guardian = self._start_guardian()
            stopping.keep(lambda: not guardian.state.guarded and guardian.child.process.poll() is None)
        live = stopping.live
        handed = {group.driver.bus for group in live}
        finished = [group for group in self._found if group.driver.bus in handed and group not in live]
        stopping.tell_meanwhile(bring_up.leave(finished))
        self._found = [group for group in self._found if group.driver.bus not in handed]
        for bus in handed:
            bus.close()
        try:
            failures = [*dict.fromkeys([*stopping.failures(leave_out=live), *guardian.hand_over(stopping.of(live))])]
            return stopped._replace(failures=failures, release=partial(release_hold, guardian.state))
        except Fault as fault:
            return stopped._replace(failures=[*stopped.failures, f"Nothing holds on: {fault}"])

    def _beat_and_check_stall(self) -> float:
        self.beat()
        now = self.clock.now()
        if now - self._read_at > max(self.timeout, 3 / self.plan.rate):
            raise Fault(f"the loop stalled for {now - self._read_at:.3g} s, longer than the devices' timeout.")
        return now

    def _connect(self, simulation: Simulation) -> None:
        def addresses(block: Instance, *ports: str) -> np.ndarray:
            refs = [OutputRef(block, port) for port in ports if port in block.signals]
            return np.array([simulation.addresses_of(ref) for ref in refs], np.intp)

        self._memory = simulation.memory
        self._bindings = list[_Binding]()
        for block, group in self._blocks.items():
            binding = _Binding(
                group,
                block.period,
                late=review.is_late(group, self.plan.rate),
                readings=addresses(block, "position", "velocity", "effort", "y").T.ravel(),
                flags=addresses(block, *block.declared.fresh),
                skipped=addresses(block, "skipped").ravel(),
                applied=addresses(block, "applied").ravel(),
                terms=addresses(block, "terms").reshape(-1, len(Terms._fields)),
                effort_limit=addresses(block, "effort_limit").ravel(),
            )
            self._bindings.append(binding)
            self._feed(binding)
            self._memory[addresses(block, "armed")] = group in self.driven
        self._turns = [[*filter(None, turn)] for turn in zip_longest(*self._queues())]

    def _queues(self) -> list[list[DeviceGroup]]:
        """The groups that a tick waits for. Buses are asked at once; on a serial line, each waits its turn."""
        polled = (group for group in self.groups if group.driver.feedback == "polled")
        buses = by_port(group for group in polled if not review.is_late(group, self.plan.rate)).items()
        return [queue for port, sharing in buses for queue in ([[each] for each in sharing] if port.can else [sharing])]

    def _feed(self, binding: _Binding) -> None:
        group = binding.group
        self._memory[binding.readings] = list(chain.from_iterable(filter(None, group.readings)))
        self._memory[binding.flags] = group.fresh
        self._memory[binding.skipped] = 0
        if not (isinstance(group, ServoGroup) and group.driver.driving):
            return
        if group.driver.effort_limits != self._effort_limits.get(group):
            self._effort_limits[group] = list(group.driver.effort_limits)
            self._memory[binding.effort_limit] = [group.effort_limit(i) for i in group.indices]

    def _losses(self) -> list[str]:
        full = (bus for bus in self.buses if bus.dropped)
        lines = [f"{bus.port.name} had no room for {count_of(bus.dropped, 'frame')}." for bus in full]
        for group in self.groups:
            lost = [f"{label} {missed:,}" for label, missed in zip(group.labels, group.missed, strict=True) if missed]
            if lost:
                lines.append(f"{group.name}: replies that were lost or late: {', '.join(lost)}.")
        return lines
