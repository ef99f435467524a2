"""Simulates a graph, and notes what its controller takes and gives, in the form of an export's structs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...runtime import Graph
from ...runtime.engine import Simulation
from ...runtime.netlist import OutputRef
from ...runtime.plan import look_up
from .interface import Export


class Recorded(NamedTuple):
    """A row for each tick, of the numbers in the struct of inputs and in that of outputs."""

    inputs: np.ndarray
    outputs: np.ndarray


def record(graph: Graph, code: Export, ticks: int) -> Recorded:
    """The first ticks of the simulation of a graph, for an export of it. Raises `Fault` if that stops."""
    plan = graph.plan
    plan.refuse_devices("Record the rig that simulates it.")
    ports = (*code.inputs, *code.outputs)
    logged = {probe.label: probe.source for probe in plan.log}
    sources = {port: logged.get(port.signal) or look_up(plan.scope, port.signal) for port in ports}
    if flagged := [ref for port in ports if port.stale for ref in sources[port].refs()]:
        plan = plan.watching(flagged).watching_freshness()
    with Simulation(plan, plan.seed, compiled=True) as simulation:
        addresses = []
        for port, source in zip(ports, map(sources.__getitem__, ports), strict=True):
            flags = plan.flags.get(source) if port.stale and isinstance(source, OutputRef) else None
            addresses.append(np.resize(simulation.addresses_of(flags or source), port.size))
        every = np.concatenate(addresses)
        rows = np.empty((ticks, len(every)))
        for row in rows:
            simulation.step()
            row[:] = simulation.memory[every]
    columns = np.split(rows, np.cumsum([port.size for port in ports])[:-1], axis=1)
    for port, values in zip(ports, columns, strict=True):
        if port.stale:
            values[:] = values == 0 if sources[port] in plan.flags else 0
        if port.previous:
            values[:] = np.vstack([np.zeros(port.size), values[:-1]])
    return Recorded(*np.hsplit(rows, [sum(port.size for port in code.inputs)]))
