"""The `sim` rig's plant behind the emulated devices: they read its signals, and their torques drive it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Invalid, Simulation
from ...runtime.errors import Problems
from ...runtime.netlist import Beside, Instance, OutputRef, Source, has_beside, signal_of
from ...runtime.plan import DEFAULT_RIG, Plan, look_up, make_plan, rig_names
from ...runtime.signal import is_reordered
from ..driver import POSITION, VELOCITY
from ..joints import clip
from ..protocols.registers import loops
from ..rig import DeviceGroup, ServoGroup
from ..simulated import SimulatedServos
from .firmware import Drive, Motor

# In N m: stands for a drive with no limit of its own, so that limits can be averaged.
UNLIMITED = 1e9


class _Connections(NamedTuple):
    """The signals of `sim` that a block's devices measure, and the one that they drive."""

    measured: list[Source]
    torque: Source | None = None
    twin: Any = None


class _Outlets(NamedTuple):
    """The addresses at which the plant reads a block's motors. Those that it has no use for are empty."""

    torque: Any
    loop: Any
    applied: Any


class Physics:
    """Steps the `sim` rig's plant under the emulated motors.

    A tick's outputs are needed before its torque is known, so each is run twice: to measure, and then for real.
    """

    def __init__(self, plan: Plan, groups: Mapping[Instance, DeviceGroup], seed: int) -> None:
        if DEFAULT_RIG not in rig_names(plan.document):
            raise Invalid(f"the emulators take their physics from the rig {DEFAULT_RIG}, and there is none. Add one.")
        problems = Problems()
        sim = make_plan(plan.document, plan.overrides, DEFAULT_RIG, problems)
        connections = dict[DeviceGroup, _Connections]()
        self.motors = dict[DeviceGroup, list[Motor]]()
        for block, group in groups.items():
            with problems.at(block.given.get("emulate", block.where), block.name):
                connections[group] = _connect(block, group, sim)
                self.motors[group] = _motors(group, connections[group].twin)
        problems.raise_any()
        fed = {ref.block for each in connections.values() if each.torque for ref in each.torque.refs()}
        wanted = [ref for each in connections.values() for source in each.measured for ref in source.refs()]
        for ref in wanted:
            if ref.block in fed:
                raise Invalid(f"{ref} is read from the block whose torque is replaced. Name the plant's own signal.")
        plant = dataclasses.replace(sim, probes=[], log=[]).running_only(wanted, fed)
        self.simulation = simulation = Simulation(plant, seed, True, lambda *_: None)
        self.reversed: set[tuple[DeviceGroup, int]] = set()
        self._measured = {
            group: np.concatenate([*map(simulation.addresses_of, each.measured)]) for group, each in connections.items()
        }
        read = {ref for block in plant.blocks if block not in plant.idle for ref in block.refs()}
        self._driven = {
            group: _outlets(each.torque, read, simulation) for group, each in connections.items() if each.torque
        }
        self._impulse = {group: [0.0] * len(group.labels) for group in self._driven}
        self._loops = {group: np.zeros((len(group.labels), 4)) for group, each in self._driven.items() if each.loop}
        self._since = self._tick_began = 0.0
        self._measure()

    def begin(self, now: float) -> None:
        self._since = self._tick_began = now

    def accumulate_torque(self, now: float) -> None:
        """Add up each motor's torque and loop until now. Call it before any drive changes."""
        seconds = max(now - self._since, 0.0)
        self._since = max(now, self._since)
        for group, impulse in self._impulse.items():
            rows = []
            for i, motor in enumerate(self.motors[group]):
                backwards = (group, i) in self.reversed and not (motor.drive and motor.drive.shorted)
                impulse[i] += _torque(motor) * (-seconds if backwards else seconds)
                if group in self._loops:
                    rows.append((-_torque(motor), 0.0, 0.0, UNLIMITED) if backwards else _loop(motor))
            if rows:
                self._loops[group] += np.multiply(rows, seconds)

    def step(self, now: float) -> None:
        """Advance a tick under the mean torque, so that a command that came late counts for less."""
        self.accumulate_torque(now)
        self.simulation.restore(self._before)
        memory = self.simulation.memory
        seconds = now - self._tick_began
        for group, outlets in self._driven.items():
            impulse = self._impulse[group]
            memory[outlets.torque] = np.multiply(impulse, group.scales) / seconds
            impulse[:] = [0.0] * len(impulse)
            if outlets.loop:
                gears = np.abs(group.scales)
                scales = np.column_stack([group.scales, gears**2, gears**2, gears])
                memory[outlets.loop] = (self._loops[group] * scales / seconds).ravel()
                self._loops[group][:] = 0.0
            if outlets.applied:
                memory[outlets.applied] = [_goal(group, i, motor) for i, motor in enumerate(self.motors[group])]
        self.simulation.step()
        self._tick_began = now
        self._measure()

    def _measure(self) -> None:
        self.simulation.tape.draw_ahead(32)
        self._before = self.simulation.snapshot()
        self.simulation.step()
        for group, addresses in self._measured.items():
            values = self.simulation.memory[addresses].tolist()
            motors = self.motors[group]
            for i, motor in enumerate(motors):
                motor.sample = group.at_device(i, [*values[i :: len(motors)], 0.0, 0.0])
                if isinstance(group, ServoGroup):
                    motor.sample = (*motor.sample[:2], _torque(motor))


def _torque(motor: Motor) -> float:
    demand, _, _, limit = _loop(motor)
    return clip(demand, -limit, limit)


def _loop(motor: Motor) -> tuple[float, float, float, float]:
    """A motor's row of `loop`, at its shaft: the torque before its limit, kp, kd and that limit."""
    if not motor.drive:
        return 0.0, 0.0, 0.0, 0.0
    position, velocity, kp, kd, torque, limit, _ = motor.drive
    demand = torque + kp * (position - motor.sample[0]) + kd * (velocity - motor.sample[1])
    return demand, kp, kd, min(limit, UNLIMITED)


def _goal(group: Any, i: int, motor: Motor) -> float:
    """What a motor follows, in the graph's terms, for a plant with servos of its own. One that is off asks nothing."""
    drive = motor.drive or Drive()
    scale = group.scales[i]
    if group.driver.mode == POSITION:
        return (drive.position if drive.kp else motor.sample[0]) / scale + group.offsets[i]
    return drive.velocity / scale if group.driver.mode == VELOCITY else _torque(motor) * scale


def _outlets(torque: Source, read: Set[OutputRef], simulation: Simulation) -> _Outlets:
    """Where to put a block's torque, and the loop and goals of its twin if the plant has `read` those."""
    refs = list(torque.refs())
    has_loop = all(has_beside(ref, "loop") and OutputRef(ref.block, "loop") in read for ref in refs)
    applied = OutputRef(refs[0].block, "applied")
    return _Outlets(
        simulation.addresses_of(torque),
        list(simulation.addresses_of(Beside(torque, "loop"))) if has_loop else [],
        list(simulation.addresses_of(applied)) if applied in read and isinstance(torque, OutputRef) else [],
    )


def _connect(block: Instance, group: DeviceGroup, sim: Plan) -> _Connections:
    size = len(group.labels)
    servo = isinstance(group, ServoGroup)
    names = block.values["emulate"].data
    twin = next((each for each in sim.blocks if each.name == block.name), None)
    if not names and servo and twin and issubclass(twin.declared.cls, SimulatedServos):
        torque = OutputRef(twin, "torque") if group.stops else None
        measured = [twin.wires[port][0].source for port in "qv" if port in twin.wires]
        connection = _Connections(measured, torque, twin.objects[0])
        if is_reordered(tuple(group.labels), connection.twin.joints):
            raise Invalid(f"its joints are in another order in the rig {DEFAULT_RIG}. Give both the same `joints`.")
    else:
        ports = ("position", "velocity", "torque") if group.stops else ("position", "velocity")
        like = f"`emulate: [{', '.join(ports).upper() if servo else 'SOURCE, ...'}]`"
        if names and servo and len(names) != len(ports):
            raise Invalid(f"expected {len(ports)} signals, found {len(names)}. Write {like}.")
        try:
            wanted = names or ([f"{block.name}.{port}" for port in ports] if servo else [block.name])
            sources = [look_up(sim.scope, name) for name in wanted]
        except KeyError as error:
            twin_kind = "a `servos` block" if servo else "a block"
            cure = f"Give the rig {DEFAULT_RIG} {twin_kind} of this name, or name its signals with {like}."
            raise Invalid(f"its emulator finds no physics in {error.args[0]} {cure}") from None
        connection = _Connections(sources[:2], *sources[2:]) if servo else _Connections(sources)
    sizes = [signal_of(source).size for source in [*connection.measured, *filter(None, [connection.torque])]]
    if set(sizes if servo else [sum(sizes)]) != {size}:
        found = f"has {size} elements, but its signals in the rig {DEFAULT_RIG} have {', '.join(map(str, sizes))}"
        raise Invalid(f"{found}. Make them agree.")
    return connection


def _motors(group: DeviceGroup, twin: Any) -> list[Motor]:
    """A group's motors. Their stored gains are the rig's `kp` and `kd`, or else those of its simulated twin.

    With only a kd, the stiffness is that of a velocity loop's integral, so that the drive can hold a load.
    """
    if not isinstance(group, ServoGroup):
        return [Motor() for _ in group.labels]
    motors = []
    for i, (axis, scale) in enumerate(zip(group.driver.axes, group.scales, strict=True)):
        kp, kd = (twin.max_kp[i] / scale**2, twin.max_kd[i] / scale**2) if twin else (0.0, 0.0)
        kp = kp if math.isnan(axis.kp) else axis.kp
        kd = kd if math.isnan(axis.kd) else axis.kd
        if not kd and _stops_by_own_loop(group, i):
            found = f"to {group.stops[i]} {group.labels[i]} at a stop, a real drive uses the gains that it stores"
            cure = f"Give `kp` and `kd` to this block, or to the simulated one in the rig {DEFAULT_RIG}."
            raise Invalid(f"{found}, and its emulator has none. {cure}")
        motors.append(Motor(kp=loops.integral_gain(kp, kd), kd=kd))
    return motors


def _stops_by_own_loop(group: ServoGroup, i: int) -> bool:
    """Whether a joint's stop is kept up by its drive's position or velocity loop."""
    return bool(group.stops) and group.stop_of(i).by in (POSITION, VELOCITY)
