"""A sweep from start to end: check every point, compile what they need, and make the runs."""

from __future__ import annotations

import signal
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ...runtime import Fault, Graph
from ...runtime.document import check_argument, check_flags
from ...runtime.errors import count_of
from ...runtime.graph import check_graph
from .checked import CheckedPoints
from .evaluator import Evaluator, read_first_seed
from .grid import Grid
from .identity import identity_of
from .journal import Journal, discard_journal
from .loaded import Measure, Progress
from .result import Sweep
from .runs import Runs

if TYPE_CHECKING:
    from distributed import Client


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
        How many cores to use; all if left out.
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
    check_argument("over", over, Mapping, 'a mapping of params to their values, like {"kp": [1, 2]}')
    check_flags(afresh=afresh, keep_journal=keep_journal)
    check_graph(graph)
    grid = Grid(over, seeds, graph.plan)
    seed = read_first_seed(seed)
    with Evaluator(
        graph, workers=workers, cluster=cluster, duration=duration, measure=measure, report=report, signals=signals
    ) as evaluator:
        checked = _check(evaluator, grid, report)
        runs = [(axis.name, axis.identity) for axis in grid.axes], grid.seeds, seed
        identity = identity_of(evaluator.job, checked.inputs, graph.plan, runs)
        result = Sweep(grid, checked, seed)
        evaluator.prepare(checked, result)
        journal = Journal(identity, result)
        if afresh:
            discard_journal(result.journal)
        _run(evaluator, checked, journal, report)
    if not keep_journal:
        discard_journal(result.journal)
        result.journal = None
    return result


def _check(evaluator: Evaluator, grid: Grid, report: Progress) -> CheckedPoints:
    checked = CheckedPoints(grid.as_points())
    for done in evaluator.check(checked, grid.checking_order()):
        if checked.refused:
            point = min(checked.refused)
            error = checked.refused[point]
            raise grid.error_at(point, error) if point else error
        report("Checking", done, grid.points)
    return checked


def _run(evaluator: Evaluator, checked: CheckedPoints, journal: Journal, report: Progress) -> None:
    started = time.perf_counter()
    result = journal.result
    total = result.grid.runs

    def run_again(index: int) -> Runs:
        (run,) = evaluator.run_alone(checked, result, [index])
        return run

    try:
        journal.resume(run_again)
        done = result.resumed
        if done:
            taken = f"{done:,} of {count_of(total, 'run')}"
            print(
                f"Resuming an interrupted sweep, with {taken} done. The option `afresh` starts again.", file=sys.stderr
            )
        report("Running", done, total)
        for runs in evaluator.run(checked, result):
            journal.record(runs)
            done += len(runs.indices)
            report("Running", done, total)
    except KeyboardInterrupt as stop:
        raise SweepInterrupted(result, stop.args[0] if stop.args else signal.SIGINT) from None
    except Fault as fault:
        fault.result = result
        raise
    finally:
        result.workers = evaluator.used
        result.seconds = time.perf_counter() - started
