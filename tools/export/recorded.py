"""Simulates a graph, and notes what its controller takes and gives, in the form of an export's structs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...runtime import Graph
from ...runtime.engine import Simulation
from ...runtime.netlist import OutputRef
from ...runtime.plan import look_up
from .interface import Export


class Recorded(NamedTuple):
    """A row for each tick, of the numbers in the struct of inputs and in that of outputs."""

    inputs: np.ndarray
    outputs: np.ndarray


def record(graph: Graph, code: Export, ticks: int, step: Callable[[np.ndarray], ArrayLike] | None = None) -> Recorded:
    """The first ticks of the simulation of a graph, for an export of it. Raises `Fault` if that stops.

    `step` takes the controller's place in the loop: it is given a row of inputs, and returns one of outputs.
    A controller that is unstable by itself needs that, as rounding alone takes it away from a recording.
    """
    plan = graph.plan
    plan.refuse_devices("Record the rig that simulates it.")
    logged = {probe.label: probe.source for probe in plan.log}
    sources = {port: logged.get(port.signal) or look_up(plan.scope, port.signal) for port in code.inputs + code.outputs}
    if flagged := [ref for port in code.inputs if port.stale for ref in sources[port].refs()]:
        plan = plan.watching(flagged).watching_freshness()
    if step:
        rig = [OutputRef(block, "") for block in plan.rig_blocks]
        plan = plan.running_only([*rig, *plan.flags.values()], set(plan.blocks).difference(plan.rig_blocks))
    flags = {port: plan.flags.get(ref) for port in code.inputs if port.stale for ref in sources[port].refs()}
    sizes = [port.size for port in code.inputs]
    previous = np.repeat([port.previous for port in code.inputs], sizes).astype(bool)
    stale = np.repeat([port.stale for port in code.inputs], sizes).astype(bool)
    may_be_stale = np.repeat([bool(flags.get(port)) for port in code.inputs], sizes).astype(bool)
    with Simulation(plan, plan.seed, compiled=True) as simulation:
        words = [
            np.resize(simulation.addresses_of(flags.get(port) or source), port.size) for port, source in sources.items()
        ]
        taken, given = np.split(np.concatenate(words), [sum(sizes)])

        def inputs(memory: np.ndarray, before: np.ndarray) -> np.ndarray:
            values = np.where(previous, before, memory[taken])
            return np.where(stale, may_be_stale & (values == 0), values)

        rows = Recorded(np.empty((ticks, len(taken))), np.empty((ticks, len(given))))
        for tick in range(ticks):
            before = simulation.memory[taken]
            if step:
                simulation.memory[given] = step(inputs(simulation.preview(finite=False), before))
            simulation.step()
            rows.inputs[tick] = inputs(simulation.memory, before)
            rows.outputs[tick] = simulation.memory[given]
    return rows
