"""Runs a graph's simulation with one form of its controller in the loop, and measures its bounds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....runtime.engine import read_meters
from ....runtime.errors import Fault
from ....runtime.netlist import OutputRef
from ....runtime.plan import Meter, Metric, Plan
from ..forms import BuiltForm, SimulatedForm
from ..interface import Export
from ..recorded import Recorded, Recorder, Step


class Run(NamedTuple):
    """The rows before a fault, that fault, and the value of each metric by its name."""

    rows: Recorded
    fault: Fault | None
    values: dict[str, float | None]


def run_simulation(code: Export, plan: Plan, ticks: int) -> Run:
    return _run(Recorder(plan, code), ticks)


class Loop:
    """A graph without its controller. Of its bounded metrics, the exported code has the signals of those `measured`."""

    def __init__(self, code: Export, plan: Plan) -> None:
        self._code = code
        self._plan = plan
        controller = code.internals.controller
        twins = zip(plan.blocks, controller.plan.blocks, strict=True)
        self._twins = {block: twin for block, twin in twins if twin in controller.blocks}
        self.bounded = [each for each in plan.metrics if not each.loop and not each.holds(None)]
        self.measured = [each for each in self.bounded if all(map(self._indices, self._needed(each)))]

    def run_built(self, form: BuiltForm, ticks: int) -> Run:
        """Run with the exported C, whose own signals go to the metrics."""
        recorder = Recorder(self._plan, self._code, self._twins, self.measured)
        refs = [ref for metric in self.measured for ref in self._needed(metric)]
        addresses = np.array([at for ref in refs for at in recorder.simulation.addresses_of(ref)], np.intp)
        indices = np.array([index for ref in refs for index in self._indices(ref)], np.intp)
        indices -= self._code.internals.whole

        def step(inputs: np.ndarray) -> np.ndarray:
            outputs = form.controller.step(inputs)
            recorder.simulation.memory[addresses] = form.reals[indices]
            return outputs

        form.reset()
        return _run(recorder, ticks, step)

    def run_nudged(self, noise: np.ndarray) -> Run:
        """Run in double precision, with a row of noise added to the commands of each tick."""
        form = SimulatedForm(self._code)
        recorder = Recorder(self._plan, self._code, self._twins, self.measured)

        def step(inputs: np.ndarray) -> np.ndarray:
            tick = recorder.simulation.tick
            return form.step_in_loop(inputs, is_first=not tick) + noise[tick]

        form.reset()
        return _run(recorder, len(noise), step)

    def _needed(self, metric: Metric) -> list[OutputRef]:
        """The controller's outputs that a metric reads, directly or through blocks that are not exported."""
        seen = dict[OutputRef, None]()
        waiting = [ref for probe in metric.probes for ref in probe.source.refs()]
        while waiting:
            ref = waiting.pop()
            if ref not in seen and ref.block not in self._twins and ref.block not in self._plan.rig_blocks:
                waiting += ref.block.refs()
            seen[ref] = None
        return [ref for ref in seen if ref.block in self._twins]

    def _indices(self, ref: OutputRef) -> list[int]:
        """Which words hold an output of the controller, or none if the exported code does not compute it."""
        internals = self._code.internals
        twin = OutputRef(self._twins[ref.block], ref.port)
        addresses = internals.schedule.memory.addresses_of(twin)
        indices = internals.indices(addresses)
        is_computed = twin.block not in internals.controller.late and internals.computed[list(addresses)].all()
        return indices.tolist() if is_computed else []


def _run(recorder: Recorder, ticks: int, step: Step | None = None) -> Run:
    with recorder.simulation as simulation:
        rows, fault = recorder.run(ticks, step)
        meters = [Meter(metric) for metric in simulation.plan.metrics]
        read_meters(meters, simulation.structure.layout.metrics, simulation.memory)
    return Run(rows, fault, {meter.metric.name: meter.value for meter in meters})
