"""Measures a plan's metrics on rows that were recorded earlier, with the kernels of a run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..plan import Meter, Plan
from .engine_kernels import COPY, RECORD
from .memory import TICK
from .schedule import Schedule
from .scores import read_meters
from .simulation import Simulation

WORTH_COMPILING = 10_000  # values to measure

_PLAY = COPY._replace(slots=(COPY.slots[0], COPY.slots[1]._replace(taped=True)))


class _PlaybackSchedule(Schedule):
    """The end of a tick in which no block runs. It takes the signals from the tape, where a run puts them on it."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        first = [step.kernel for step in self.steps].index(RECORD)
        del self.steps[:first], self.lanes[:first]
        for index, step in enumerate(self.steps):
            if step.kernel == RECORD:
                self.steps[index] = step._replace(kernel=_PLAY, starts=step.starts[::-1], strides=step.strides[::-1])


def play_back(plan: Plan, meters: Sequence[Meter], stretches: Iterable[tuple[int, np.ndarray]], ticks: int) -> None:
    """Give some meters their readings from `stretches` of a tick and the rows from then on, `ticks` rows in all.

    The plan is `watching_metrics`, and lays out the rows. Each meter's revisions apply from their ticks on.
    """
    if not meters:
        return
    plan = replace(plan.running_only((), ()), metrics=[meter.metric for meter in meters])
    values = ticks * sum(probe.signal.size for metric in plan.metrics for probe in metric.probes)
    revised_at = {tick for meter in meters for tick in meter.revised_at}
    with Simulation(plan, 0, values > WORTH_COMPILING, schedule=_PlaybackSchedule(plan)) as simulation:
        simulation.tape.silence()
        for tick, rows in stretches:
            end = tick + len(rows)
            cuts = {*range(tick, end, simulation.tape.length), *(at for at in revised_at if tick < at < end), end}
            for start, stop in pairwise(sorted(cuts)):
                _play(simulation, meters, start, rows[start - tick : stop - tick])
        read_meters(meters, simulation.structure.layout.metrics, simulation.memory)


def _play(simulation: Simulation, meters: Sequence[Meter], tick: int, rows: np.ndarray) -> None:
    """Measure rows that fit on the tape, and have no revision among them."""
    layout = simulation.structure.layout
    memory = simulation.memory
    for meter, own in zip(meters, layout.metrics, strict=True):
        addresses, values = own.words(meter.in_force(tick), only_revised=True)
        memory[addresses] = values
    tape = layout.tape_of(memory)
    tape[np.arange(tick, tick + len(rows)) % len(tape), : rows.shape[1]] = rows
    memory.view(np.int64)[TICK] = tick
    simulation.advance(len(rows))
