"""A sweep from start to end: check every point, compile what they need, and make the runs."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ...runtime import Fault, Graph
from ...runtime.file.node import given_params
from .grid import Grid
from .result import Sweep
from .runner import Checked, Job, Measure, Runner
from .workers import Workers

# Called with what is going on, how many parts of it are done, and how many there are.
Report = Callable[[str, int, int], None]


class SweepInterrupted(KeyboardInterrupt):
    """A signal ended a sweep early. `result` holds the runs that had finished."""

    def __init__(self, result: Sweep, number: int) -> None:
        super().__init__(f"after {result.done.sum()} of {result.done.size} runs")
        self.result, self.signal = result, number


def sweep(
    graph: Graph,
    over: Mapping[str, Iterable[Any]] = {},
    *,
    seeds: int = 1,
    seed: Any = None,
    workers: int | None = None,
    duration: Any = None,
    measure: Measure | None = None,
    report: Report = lambda *_: None,
    signals: Sequence[int] = (signal.SIGINT,),
) -> Sweep:
    """Run a graph at every combination of the values in `over`, once for each of `seeds` seeds.

    A run that faults is counted in the result. Bad input raises `GraphError` or `Invalid` before any run.

    Parameters
    ----------
    over
        The values of each param, as `load` takes them.
    seed
        The first seed; the graph's own if left out. Every point uses the same seeds.
    workers
        How many processes to use; one for each core if left out.
    measure
        Given the `Result` of each run that did not fault, returns more named numbers. It may run in another process.
    report
        Is told what is going on, how many parts of it are done, and how many there are.
    signals
        Those that end a run in this process cleanly, after a whole tick.
    """
    plan, grid = graph.plan, Grid(over, seeds)
    given = given_params(
        {name: value for name, value in {"seed": seed, "duration": duration}.items() if value is not None}
    )
    job = Job(plan.document, plan.overrides, plan.rig, grid, given.get("seed"), given.get("duration"), measure)
    with Workers(Runner(job, signals), workers) as pool:
        points = _check(pool, report)
        result = Sweep(grid, job.graph(0).plan.metrics, points, _compile(job, points, report))
        started = time.perf_counter()
        try:
            report("Running", 0, grid.runs)
            for done, (index, run) in enumerate(pool.map(Runner.run, range(grid.runs)), 1):
                result.record(index, run)
                report("Running", done, grid.runs)
        except KeyboardInterrupt as stop:
            raise SweepInterrupted(result, stop.args[0] if stop.args else signal.SIGINT) from None
        except Fault as fault:
            fault.result = result
            raise
        finally:
            result.workers, result.seconds = pool.used, time.perf_counter() - started
    return result


def _check(pool: Workers, report: Report) -> list[Checked]:
    grid = pool.runner.job.grid
    points = {0: pool.runner.check(0)}  # here first, so that a plain mistake waits for no worker
    for point, checked in pool.map(Runner.check, grid.checking_order()[1:]):
        points[point] = points[0] if checked == points[0] else checked
        report("Checking", len(points), grid.points)
    return [points[point] for point in range(grid.points)]


def _compile(job: Job, points: list[Checked], report: Report) -> dict[str, str]:
    """Compiles each structure once, into the cache that the workers read, and gives the blocks that stay Python."""
    in_python: dict[str, str] = {}
    for point in {checked.structure: point for point, checked in enumerate(points)}.values():
        try:
            with job.graph(point).start(report=lambda what, *parts: report(f"Compiling {what}", *parts)) as simulation:
                in_python |= simulation.in_python
        except Fault:  # a block's reset() failed, after compiling; each run will say so
            continue
    return in_python
