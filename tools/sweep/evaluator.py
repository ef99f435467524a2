"""Runs batch after batch of points, with the workers and the compiled code held open between them."""

from __future__ import annotations

import math
import signal
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...runtime import Graph, Invalid
from ...runtime.document import check_argument, param_nodes, read_argument
from ...runtime.graph import check_graph
from ...runtime.plan import read_seed
from ...runtime.system import optional
from .checked import CheckedPoints, Group
from .grid import at_least_one
from .lane_costs import FEWEST_RUNS, LaneCosts
from .lanes import Lanes
from .loaded import Job, Measure, Origin, Progress
from .points import Points
from .result import Results
from .runner import CheckRequest, LaneInputs, Runner, RunRequest
from .runs import Runs
from .work_sharing import Items, Work
from .workers import WORTH_SHARING, Workers

if TYPE_CHECKING:
    from distributed import Client

    from .cluster import Cluster


class Evaluator:
    """Evaluates a graph at any points, times seeds. Use it in a `with`. The arguments are those of `sweep`."""

    def __init__(
        self,
        graph: Graph,
        *,
        workers: int | None = None,
        cluster: str | Client | None = None,
        duration: Any = None,
        measure: Measure | None = None,
        report: Progress = lambda *_: None,
        signals: Sequence[int] = (signal.SIGINT,),
    ) -> None:
        check_graph(graph)
        check_argument("measure", measure, Callable | None, "a function of a run's result")
        if cluster is not None and workers is not None:
            raise Invalid("both workers and a cluster are given, but a cluster has its own workers. Leave one out.")
        length = None if duration is None else param_nodes({"duration": duration})["duration"]
        self.job = Job(graph.plan.recipe, length, measure)
        self.in_python: dict[str, str] = {}
        self._plan = graph.plan
        self._report = report
        self._runner = Runner(self.job, signals)
        self._compiled: dict[str, Origin] = {}
        self._lane_costs: dict[str, LaneCosts] = {}  # for the code that may share lanes
        self._open = ExitStack()
        self._local = self._open.enter_context(closing(Workers(self._runner, workers)))
        self._remote = None if cluster is None else self._connect(cluster)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @property
    def used(self) -> int:
        """How many cores have made runs."""
        return (self._remote or self._local).used

    def evaluate(self, points: Mapping[str, Iterable[Any]], seeds: int = 1, seed: Any = None) -> Results:
        """Run each point once for each of `seeds` seeds, from `seed` or else the graph's own.

        `points` has a column of values for each param. A point that the graph refuses is in the results' `refused`.
        """
        seeds = at_least_one("seeds", seeds)
        seed = read_first_seed(seed)
        batch = Points.of(points)
        checked = CheckedPoints(batch)
        for _ in self.check(checked, range(batch.size)):
            pass
        results = Results(checked, (batch.size,), seeds, seed)
        self.prepare(checked, results)
        for runs in self.run(checked, results):
            results.record(runs)
        return results

    def check(self, checked: CheckedPoints, order: Items) -> Iterator[int]:
        """Check the points in this order, and say now and then how many are done."""
        done = 0
        work = Work(Runner.check, lambda rows: CheckRequest(checked.points.take(rows), rows), most=16_384)
        for findings in self._local.map(work, order, eager=False):
            checked.add(findings)
            done += sum(found.size for found in findings)
            yield done

    def prepare(self, checked: CheckedPoints, results: Results) -> None:
        """Compile what the runs need, into the cache that the workers read, and send a cluster the files."""
        for group in checked.groups.values():
            self._compile(group.origin)
        results.in_python = self.in_python
        if self._remote and checked.groups:
            self._remote.send(self.job, self._plan, checked.inputs, list(self._compiled.values()))

    def run(self, checked: CheckedPoints, results: Results) -> Iterator[Runs]:
        """Make the runs that the results lack. The caller records each lot before it takes the next."""
        for group in checked.groups.values():
            yield from self._run_in_lanes(checked, results, group)
        if checked.groups:
            points = np.concatenate([group.points for group in checked.groups.values()])
            yield from self.run_alone(checked, results, results.lacking(points))

    def run_alone(self, checked: CheckedPoints, results: Results, indices: Items) -> Iterator[Runs]:
        work = Work(Runner.run_alone, partial(_run_request, checked, results, None), most=2000)
        yield from map(Runs.joined, (self._remote or self._local).map(work, indices))

    def _run_in_lanes(self, checked: CheckedPoints, results: Results, group: Group) -> Iterator[Runs]:
        """Make as many of a group's runs as lanes can finish, if that is quicker."""
        indices = results.lacking(group.points)
        origin = group.origin
        pool = self._remote or self._local
        costs = self._lane_costs.get(origin.code_key)
        if not costs or len(indices) < FEWEST_RUNS:
            return
        takes_every_core = self._remote or costs.seconds_alone(origin, len(indices)) > WORTH_SHARING
        if takes_every_core and len(indices) < FEWEST_RUNS * pool.count:
            return

        def make(report: Progress) -> Lanes | None:
            return self._runner.load(origin).lanes(group.addresses, results.shape[-1] > 1, report)

        if not costs.choose(origin, len(indices), None if self._remote else make, self._compiling):
            return
        yield Runs(0, np.zeros(0, np.int64), {}, read=self._runner.take_new_readings())  # if it was loaded anew
        work = Work(Runner.run_in_lanes, partial(_run_request, checked, results, group), most=16_384)
        lanes = None if self._remote else make(self._compiling)
        if lanes and not lanes.has_margins:  # finding those holds the interpreter's lock
            parts = self._local.map_in_threads(work, indices, most=math.ceil(len(indices) / lanes.width))
        else:
            parts = pool.map(work, indices)
        yield from map(Runs.joined, parts)

    def _compile(self, origin: Origin) -> None:
        if origin.code_key not in self._compiled:
            loaded = self._runner.load(origin)
            self.in_python |= loaded.compile(self._compiling).in_python
            if loaded.may_share_lanes:
                self._lane_costs[origin.code_key] = LaneCosts(loaded)
            self._compiled[origin.code_key] = origin

    def _compiling(self, what: str, done: int, total: int) -> None:
        self._report(f"Compiling {what}", done, total)

    def _connect(self, cluster: str | Client) -> Cluster:
        optional("distributed", "a sweep on a cluster", "dask[distributed]")
        from .cluster import connect

        return self._open.enter_context(connect(cluster))


def _run_request(checked: CheckedPoints, results: Results, group: Group | None, indices: np.ndarray) -> RunRequest:
    """All that a worker needs for some runs. With a `group`, they are to share its lanes."""
    seeds = results.shape[-1]
    points, repeats = np.divmod(indices, seeds)
    distinct, rows = np.unique(points, return_inverse=True)
    shared = group and LaneInputs(group.origin, group.addresses, seeds > 1, group.words(distinct))
    return RunRequest(checked.points.take(distinct), indices, rows, repeats, results.seed, shared)


def read_first_seed(seed: Any) -> int | None:
    """Read the argument `seed`, where None stands for the graph's own."""
    return None if seed is None else read_argument("seed", seed, read_seed)
