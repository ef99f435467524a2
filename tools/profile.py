"""What each block of a graph costs in a tick.

A stamp takes longer than a small block does, so the whole tick is timed without any. A second build, with a stamp
after each step, gives the shares. Runs repeat exactly, so each stretch counts with its least disturbed repeat.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from rich.table import Column, Table

from ..runtime import Simulation
from ..runtime.engine import Schedule, TimedSchedule, engine_kernels
from ..runtime.errors import count
from ..runtime.execute import Outcome, RunOptions, Session
from ..runtime.netlist import Instance
from ..runtime.plan import Plan
from .printing import plain_console, show_duration

REPEATS = 5
STRETCH = 0.5e-3  # seconds: short enough that most fit between two interruptions
MOST_TICKS, MOST_SECONDS = 2**17, 0.3  # in a repeat
TIMED_APART = 50e-9  # like blocks that each take less run as one loop, and share its time evenly
MOST_SHOWN = 25

DRAWS = "random draws"
ENGINE = {
    engine_kernels.RECORD: "log",
    engine_kernels.COPY: "gathering inputs",
    engine_kernels.ADVANCE: "clock",
    engine_kernels.DIVIDE: "clock",
}


class Profile(NamedTuple):
    """Mean seconds a tick, over the run's first `ticks`."""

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


def after_run(session: Session, outcome: Outcome) -> Profile | None:
    """The profile of the ticks that have just run. A run that went wrong has none."""
    return measure(session.plan, session.options, outcome.ticks) if outcome.ticks and not outcome.fault else None


def measure(plan: Plan, setup: RunOptions, ticks: int) -> Profile:
    def start(schedule: Schedule | None = None) -> Simulation:
        return Simulation(plan, setup.seed, setup.compiled, lambda *_: None, schedule)

    with start() as plain:
        ticks, stretch = _affordable(plain, min(ticks, MOST_TICKS))
        drawing, ticking = _least(plain, ticks, stretch, _seconds) / ticks

    def shared_out(schedule: TimedSchedule) -> np.ndarray:
        with start(schedule) as timed:
            counts = _least(timed, ticks, stretch, lambda *arguments: _counts(schedule, *arguments))
        net = np.maximum(counts[1:] - counts[0], 0) + 1e-9
        return ticking * net / net.sum()

    seconds = shared_out(schedule := TimedSchedule(plan))
    sharers = [len({block for block, _ in lanes}) for _, lanes in schedule.timed]
    if apart := {i for i, blocks in enumerate(sharers) if blocks > 1 and seconds[i] > blocks * TIMED_APART}:
        seconds = shared_out(schedule := TimedSchedule(plan, apart))

    blocks: Any = Counter(dict.fromkeys(plan.blocks, 0.0))
    engine: Any = Counter({DRAWS: float(drawing)} if schedule.memory.draws else {})
    listed = set(plan.blocks)
    for (step, lanes), spent in zip(schedule.timed, seconds.tolist(), strict=True):
        if not lanes:
            engine[ENGINE.get(step.kernel, "finite check")] += spent
        for block, _ in lanes:
            owners, name = (blocks, block) if block in listed else (engine, "freshness")
            owners[name] += spent / len(lanes)
    return Profile(ticks, dict(blocks.most_common()), dict(engine.most_common()), plain.in_python)


def print_profile(profile: Profile) -> None:
    console = plain_console()
    total = profile.total
    rows = [
        (block.name, block.type_name + ", in Python" * (block.name in profile.in_python), seconds)
        for block, seconds in profile.blocks.items()
    ]
    if len(rows) > MOST_SHOWN + 1:
        rest = rows[MOST_SHOWN:]
        rows[MOST_SHOWN:] = [(f"{len(rest):,} more", "--json lists them", sum(seconds for *_, seconds in rest))]
    rows += [(name, "the engine", seconds) for name, seconds in profile.engine.items()]
    numbers = (Column(justify="right", no_wrap=True) for _ in range(2))
    table = Table.grid(Column(overflow="fold"), Column(style="dim"), *numbers, padding=(0, 2), pad_edge=True)
    for name, kind, seconds in rows:
        table.add_row(name, kind, show_duration(seconds), f"{seconds / total:.1%}")
    console.print(
        f"\nA tick takes {show_duration(total)}, over the first {count(profile.ticks, 'tick')}:", table, sep="\n"
    )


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
        repeats.append(stretches := [])
        while simulation.tick < ticks:
            stretches.append(cost(simulation, min(ticks - simulation.tick, stretch)))
    return np.min(repeats, axis=0).sum(axis=0)


def _seconds(simulation: Simulation, ticks: int) -> tuple[float, float]:
    started = time.perf_counter()
    simulation.tape.draw_ahead(ticks)
    drawn = time.perf_counter()
    simulation.advance(ticks)
    return drawn - started, time.perf_counter() - drawn


def _counts(schedule: TimedSchedule, simulation: Simulation, ticks: int) -> np.ndarray:
    whole = simulation.memory.view(np.int64)
    whole[schedule.counters] = 0
    simulation.advance(ticks)
    return whole[schedule.counters]
