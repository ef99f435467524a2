"""What each block of a graph costs in a tick.

Reading the clock takes longer than a small block does, so the tick is first timed as a whole. A second build, which
reads the clock after each step, gives the shares. Runs repeat exactly, so each stretch counts with its fastest repeat.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from rich.table import Column, Table

from ..runtime import Simulation
from ..runtime.engine import Schedule, TimedSchedule, engine_kernels, metric_kernels
from ..runtime.errors import count_of
from ..runtime.execute import RunOptions
from ..runtime.netlist import Instance
from ..runtime.plan import Plan
from .printing import plain_console, show_duration

REPEATS = 5
STRETCH = 0.5e-3  # seconds: short enough that most fit between two interruptions
MOST_TICKS = 2**17  # in a repeat
MOST_SECONDS = 0.3
LEAST_TIMED_ALONE = 50e-9  # seconds: quicker blocks of one type run as one loop, and share its time evenly
MOST_SHOWN = 25

DRAWS = "random draws"
ENGINE = {
    engine_kernels.RECORD: "log",
    engine_kernels.COPY: "gathering inputs",
    engine_kernels.ADVANCE: "clock",
    engine_kernels.DIVIDE: "clock",
}


class Profile(NamedTuple):
    """The mean seconds that each block and each job of the engine takes in a tick, over the run's first `ticks`."""

    ticks: int
    blocks: dict[Instance, float]
    engine: dict[str, float]
    in_python: Collection[str]

    @property
    def total(self) -> float:
        return sum(self.blocks.values()) + sum(self.engine.values())

    def as_json(self) -> dict[str, Any]:
        blocks = {block.name: seconds for block, seconds in self.blocks.items()}
        return {"ticks": self.ticks, "seconds_per_tick": self.total, "blocks": blocks, "engine": self.engine}

    def print(self) -> None:
        total = self.total
        rows = [
            (block.name, block.type_name + (", in Python" if block.name in self.in_python else ""), seconds)
            for block, seconds in self.blocks.items()
        ]
        if len(rows) > MOST_SHOWN + 1:
            rest = rows[MOST_SHOWN:]
            rows[MOST_SHOWN:] = [(f"{len(rest):,} more", "--json lists them", sum(seconds for *_, seconds in rest))]
        rows += [(name, "the engine", seconds) for name, seconds in self.engine.items()]
        numbers = (Column(justify="right", no_wrap=True) for _ in range(2))
        table = Table.grid(Column(overflow="fold"), Column(style="dim"), *numbers, padding=(0, 2), pad_edge=True)
        for name, kind, seconds in rows:
            table.add_row(name, kind, show_duration(seconds), f"{seconds / total:.1%}")
        heading = f"\nA tick takes {show_duration(total)}, over the first {count_of(self.ticks, 'tick')}:"
        plain_console().print(heading, table, sep="\n")


def measure(plan: Plan, settings: RunOptions, ticks: int) -> Profile:
    """Run the plan's first `ticks` several times, or as many of them as is quick, and time its steps."""

    def start(schedule: Schedule | None = None) -> Simulation:
        return Simulation(plan, settings.seed, settings.compiled, lambda *_: None, schedule)

    with start() as plain:
        ticks, stretch = _affordable(plain, min(ticks, MOST_TICKS))
        drawing, ticking = _least(plain, ticks, stretch, _seconds) / ticks

    def shared_out(schedule: TimedSchedule) -> np.ndarray:
        with start(schedule) as timed:
            counts = _least(timed, ticks, stretch, partial(_counts, schedule))
        net = np.maximum(counts[1:] - counts[0], 0) + 1e-9
        return ticking * net / net.sum()

    schedule = TimedSchedule(plan)
    seconds = shared_out(schedule)
    sharers = [len({block for block, _ in lanes}) for _, lanes in schedule.timed]
    to_split = {i for i, blocks in enumerate(sharers) if blocks > 1 and seconds[i] > blocks * LEAST_TIMED_ALONE}
    if to_split:
        schedule = TimedSchedule(plan, to_split)
        seconds = shared_out(schedule)

    blocks: Any = Counter(dict.fromkeys([*plan.blocks, *(system.block for system in plan.systems)], 0.0))
    engine: Any = Counter({DRAWS: float(drawing)} if schedule.memory.draws else {})
    for (step, lanes), spent in zip(schedule.timed, seconds.tolist(), strict=True):
        if step.kernel.function.__module__ == metric_kernels.__name__:
            engine["metrics"] += spent
        elif not lanes:
            engine[ENGINE.get(step.kernel, "finite check")] += spent
        for block, _ in lanes:
            if block in blocks:
                blocks[block] += spent / len(lanes)
            else:
                engine["freshness"] += spent / len(lanes)
    return Profile(ticks, dict(blocks.most_common()), dict(engine.most_common()), plain.in_python)


def _affordable(simulation: Simulation, ticks: int) -> tuple[int, int]:
    """How many of the ticks run in the time that a repeat may take, and how many in a stretch."""
    started = time.perf_counter()
    while simulation.tick < ticks and (not simulation.tick or time.perf_counter() < started + MOST_SECONDS):
        simulation.advance(min(ticks - simulation.tick, 1 + simulation.tick // 4))
    return simulation.tick, math.ceil(STRETCH * simulation.tick / (time.perf_counter() - started))


def _least(simulation: Simulation, ticks: int, stretch: int, cost: Callable[[Simulation, int], Any]) -> np.ndarray:
    """The sum over the stretches of each one's least cost."""
    repeats = []
    for _ in range(REPEATS):
        simulation.reset()
        stretches = []
        while simulation.tick < ticks:
            stretches.append(cost(simulation, min(ticks - simulation.tick, stretch)))
        repeats.append(stretches)
    return np.min(repeats, axis=0).sum(axis=0)


def _seconds(simulation: Simulation, ticks: int) -> tuple[float, float]:
    """How long the random draws of some ticks take, and how long the ticks take."""
    started = time.perf_counter()
    simulation.tape.draw_ahead(ticks)
    drawn = time.perf_counter()
    simulation.advance(ticks)
    return drawn - started, time.perf_counter() - drawn


def _counts(schedule: TimedSchedule, simulation: Simulation, ticks: int) -> np.ndarray:
    """How far each of the schedule's time counters advances in some ticks."""
    whole = simulation.memory.view(np.int64)
    whole[schedule.counters] = 0
    simulation.advance(ticks)
    return whole[schedule.counters]
