"""Simulates a graph, and notes what its controller takes and gives, in the form of an export's structs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...runtime import Graph
from ...runtime.engine import Simulation
from ...runtime.errors import Fault
from ...runtime.netlist import Instance, OutputRef
from ...runtime.plan import Metric, Plan, look_up
from .interface import Export

MOST_TICKS = 20_000  # of the simulation that an export runs by itself

Step = Callable[[np.ndarray], ArrayLike]


class Recorded(NamedTuple):
    """A row for each tick, of the numbers in the struct of inputs and in that of outputs."""

    inputs: np.ndarray
    outputs: np.ndarray


def record(graph: Graph, code: Export, ticks: int, step: Step | None = None) -> Recorded:
    """The first ticks of the simulation of a graph, for an export of it. Raises `Fault` if that stops.

    `step` takes the controller's place in the loop: it is given a row of inputs, and returns one of outputs.
    A controller that is unstable by itself needs that, as rounding alone takes it away from a recording.
    """
    plan = graph.plan
    recorder = Recorder(plan, code, set(plan.blocks).difference(plan.rig_blocks) if step else ())
    with recorder.simulation:
        rows, fault = recorder.run(ticks, step)
    if fault:
        raise fault
    return rows


def ticks_to_run(plan: Plan) -> int:
    return int(min(plan.ticks or MOST_TICKS, MOST_TICKS))


class Recorder:
    """A `simulation` to record, and then to close. If some blocks are `replaced`, they idle, and it has `metrics`."""

    def __init__(
        self, plan: Plan, code: Export, replaced: Collection[Instance] = (), metrics: Sequence[Metric] = ()
    ) -> None:
        plan.refuse_devices("Record the rig that simulates it.")
        logged = {probe.label: probe.source for probe in plan.log}
        ports = code.inputs + code.outputs
        sources = [(port, logged.get(port.signal) or look_up(plan.scope, port.signal)) for port in ports]
        flagged = {port: ref for port, source in sources if port.stale for ref in source.refs()}
        if flagged:
            plan = plan.watching(flagged.values()).watching_freshness()
        if replaced:
            wanted = [*(OutputRef(block, "") for block in plan.rig_blocks), *plan.flags.values()]
            wanted += (ref for metric in metrics for probe in metric.probes for ref in probe.source.refs())
            plan = replace(plan.running_only(wanted, replaced), metrics=list(metrics))
        flags = {port: plan.flags.get(ref) for port, ref in flagged.items()}
        sizes = [port.size for port in code.inputs]
        self._previous = np.repeat([port.previous for port in code.inputs], sizes).astype(bool)
        self._stale = np.repeat([port.stale for port in code.inputs], sizes).astype(bool)
        self._may_be_stale = np.repeat([bool(flags.get(port)) for port in code.inputs], sizes).astype(bool)
        self.simulation = Simulation(plan, plan.seed, compiled=True)
        words = [
            np.resize(self.simulation.addresses_of(flags.get(port) or source), port.size) for port, source in sources
        ]
        self._taken, self._given = np.split(np.concatenate(words), [sum(sizes)])

    def run(self, ticks: int, step: Step | None = None) -> tuple[Recorded, Fault | None]:
        """The rows of some ticks, or of those before a fault, and that fault."""
        simulation = self.simulation
        memory = simulation.memory
        taken = np.empty((ticks + 1, len(self._taken)))
        taken[0] = memory[self._taken]
        given = np.empty((ticks, len(self._given)))
        fault = None
        for tick in range(ticks):
            try:
                if step:
                    coming = simulation.preview(finite=False)[self._taken]
                    memory[self._given] = step(self._inputs(coming, taken[tick]))
                simulation.step()
            except Fault as error:
                ticks, fault = tick, error
                break
            taken[tick + 1] = memory[self._taken]
            given[tick] = memory[self._given]
        return Recorded(self._inputs(taken[1 : ticks + 1], taken[:ticks]), given[:ticks]), fault

    def _inputs(self, now: np.ndarray, before: np.ndarray) -> np.ndarray:
        values = np.where(self._previous, before, now)
        return np.where(self._stale, self._may_be_stale & (values == 0), values)
