"""A trial of a run's first tick, which tells whether params that are saved now would start another run."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...drivers.joints import Joints, show_outside
from ...runtime.engine import Simulation
from ...runtime.errors import Fault, GraphError, Invalid
from ...runtime.netlist import Instance, OutputRef
from ...runtime.plan import DEFAULT_RIG, Plan, PlanRecipe
from ...runtime.usercode import is_blockruns

ROUNDING = 1e-9  # rad


class _Joint(NamedTuple):
    position: float
    low: float
    high: float

    @property
    def excess(self) -> float:
        return max(self.low - self.position, self.position - self.high, 0.0)


class Trial:
    """Tries the first tick of a plan in simulation.

    A rig with devices is tried as `sim`, which is where its emulators start from. `in_python` names the blocks that the
    run has not compiled. If the first params fail the trial, as where there is no `sim`, it says nothing of any others.
    """

    def __init__(self, first: Plan, in_python: Collection[str]) -> None:
        self._in_python = in_python
        self._first: dict[str, _Joint] | None = None
        with suppress(GraphError, Invalid, Fault):
            self._first = self._first_tick(first)

    def check(self, plan: Plan) -> None:
        """Refuse a plan whose run would fault at once, or start with a joint past its min or max."""
        if self._first is None:
            return
        try:
            joints = self._first_tick(plan)
        except (GraphError, Fault) as error:
            raise Invalid(f"saved params would not start. A trial in simulation gave: {error}") from None
        # The margin beyond a limit is for overshoot: a joint that starts in it may sag out of it.
        for name, joint in joints.items():
            if joint.excess > self._first.get(name, joint).excess + ROUNDING:
                raise Invalid(f"saved params would start {name} at {show_outside(*joint)}. Keep within that.")

    def _first_tick(self, plan: Plan) -> dict[str, _Joint]:
        """Each driven joint after one tick. One that is a device's keeps that device's limits."""
        simulated = PlanRecipe(plan.document, plan.overrides, DEFAULT_RIG).make() if plan.devices else plan
        simulated = replace(
            simulated, detached=False, idle=frozenset(filter(self._may_reach_outside, simulated.blocks))
        )
        positions: dict[str, float] = {}
        with Simulation(simulated, simulated.seed, compiled=False) as simulation:
            simulation.step()
            for block, names, _ in _driven(simulated):
                addresses = simulation.addresses_of(OutputRef(block, "position"))
                positions.update(zip(names, simulation.memory[addresses], strict=True))
        return {
            name: _Joint(positions[name], low, high)
            for _, names, servos in _driven(plan)
            for name, low, high in zip(names, servos.min, servos.max, strict=True)
            if name in positions
        }

    def _may_reach_outside(self, block: Instance) -> bool:
        """Whether a block must be left out. Plain Python can do anything, unless it keeps to the phases of a tick."""
        declared = block.declared
        if declared.overrides("read") or declared.overrides("write"):
            return True
        if is_blockruns(declared.cls):
            return False
        return declared.overrides("reset") or (block.name in self._in_python and not declared.overrides("check"))


def _driven(plan: Plan) -> Iterator[tuple[Instance, list[str], Joints]]:
    """Each block of servos that takes commands, with its joints' full names."""
    for block in plan.blocks:
        servos = block.objects[0]
        if isinstance(servos, Joints) and servos.driven:
            yield block, [f"{block.name}.{joint}" for joint in servos.joints], servos
