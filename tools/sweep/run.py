"""A sweep from start to end: check every point, compile what they need, and make the runs."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runtime import Fault, Graph, Invalid
from ...runtime.document import check_argument, check_flags, param_nodes
from ...runtime.errors import count_of
from ...runtime.graph import check_graph
from ...runtime.system import optional
from .grid import Grid
from .identity import identity_of
from .inputs import Inputs
from .job_bundle import JobBundle
from .journal import Journal, discard
from .result import Sweep
from .runner import CheckedPoint, Job, Measure, Progress, Runner, RunResult
from .workers import Workers

if TYPE_CHECKING:
    from distributed import Client

    from .cluster import Cluster


class SweepInterrupted(KeyboardInterrupt):
    """A signal ended a sweep early. `result` holds the runs that had finished."""

    def __init__(self, result: Sweep, number: int) -> None:
        super().__init__(f"after {result.done.sum()} of {result.done.size} runs")
        self.result = result
        self.signal = number


def sweep(
    graph: Graph,
    over: Mapping[str, Iterable[Any]] = {},
    *,
    seeds: int = 1,
    seed: Any = None,
    workers: int | None = None,
    cluster: str | Client | None = None,
    duration: Any = None,
    measure: Measure | None = None,
    afresh: bool = False,
    keep_journal: bool = False,
    report: Progress = lambda *_: None,
    signals: Sequence[int] = (signal.SIGINT,),
) -> Sweep:
    """Run a graph at every combination of the values in `over`, once for each of `seeds` seeds.

    A run that faults is counted in the result. Bad input raises `GraphError` or `Invalid` before any run.
    A sweep that was interrupted goes on where it stopped, unless anything that it depends on has changed.

    Parameters
    ----------
    over
        The values of each param, as `load` takes them.
    seed
        The first seed; the graph's own if left out. Every point uses the same seeds.
    workers
        How many processes to use; one for each core if left out.
    cluster
        The address of a Dask scheduler, or a client of one, whose workers then make the runs.
    measure
        Given the `Result` of each run that did not fault, returns more named numbers. It may run in another process.
    afresh
        Throw away the runs of an interrupted sweep.
    keep_journal
        Leave the file `result.journal` in place, for the caller to delete once the result is saved.
    report
        Is told what is going on, how many parts of it are done, and how many there are.
    signals
        Those that end a run in this process cleanly, after a whole tick.
    """
    check_graph(graph)
    check_argument("over", over, Mapping, 'a mapping of params to their values, like {"kp": [1, 2]}')
    check_argument("measure", measure, Callable | None, "a function of a run's result")
    check_flags(afresh=afresh, keep_journal=keep_journal)
    plan = graph.plan
    grid = Grid(over, seeds)
    optional_params = {"seed": seed, "duration": duration}
    given = param_nodes({name: value for name, value in optional_params.items() if value is not None})
    job = Job(plan.recipe, grid, given.get("seed"), given.get("duration"), measure)
    with _connect(cluster, workers) as remote, closing(Workers(Runner(job, signals), workers)) as local:
        points = _check(local, report)
        inputs = Inputs.joined(point.inputs for point in points)
        identity = identity_of(job, inputs, plan)
        shapes = list({checked.structure: point for point, checked in enumerate(points)}.values())
        metrics = plan.with_params(grid.params(0)).metrics
        result = Sweep(grid, metrics, points, job.compile(shapes, report))
        journal = Journal(identity, result)
        if afresh:
            discard(result.journal)
        if remote:
            local.close()
            remote.send(grid, JobBundle.pack(job, inputs, identity.modules, shapes))
        _run(remote or local, journal, report)
    if not keep_journal:
        discard(result.journal)
        result.journal = None
    return result


def _connect(cluster: str | Client | None, workers: int | None) -> AbstractContextManager[Cluster | None]:
    if cluster is None:
        return nullcontext()
    if workers is not None:
        raise Invalid("both workers and a cluster are given, but a cluster has its own workers. Leave one out.")
    optional("distributed", "a sweep on a cluster", "dask[distributed]")
    from .cluster import connect

    return connect(cluster)


def _check(pool: Workers, report: Progress) -> list[CheckedPoint]:
    grid = pool.runner.job.grid
    points = {0: pool.runner.check(0)}  # here first, so that a plain mistake waits for no worker
    for batch in pool.map(Runner.check, grid.checking_order()[1:]):
        points |= {point: points[0] if checked == points[0] else checked for point, checked in batch}
        report("Checking", len(points), grid.points)
    return [points[point] for point in range(grid.points)]


def _run(pool: Workers | Cluster, journal: Journal, report: Progress) -> None:
    started = time.perf_counter()
    result = journal.result
    runs = result.grid.runs

    def run_again(index: int) -> RunResult:
        return dict(chain.from_iterable(pool.map(Runner.run, [index])))[index]

    try:
        journal.resume(run_again)
        done = result.resumed
        if done:
            taken = f"{done:,} of {count_of(runs, 'run')}"
            print(
                f"Resuming an interrupted sweep, with {taken} done. The option `afresh` starts again.", file=sys.stderr
            )
        report("Running", done, runs)
        for batch in pool.map(Runner.run, np.flatnonzero(~result.done) if done else range(runs)):
            journal.record(batch)
            done += len(batch)
            report("Running", done, runs)
    except KeyboardInterrupt as stop:
        raise SweepInterrupted(result, stop.args[0] if stop.args else signal.SIGINT) from None
    except Fault as fault:
        fault.result = result
        raise
    finally:
        result.workers = pool.used
        result.seconds = time.perf_counter() - started
