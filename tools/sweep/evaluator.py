"""Runs batch after batch of points, with the workers and the compiled code held open between them."""

from __future__ import annotations

import math
import signal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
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
from .lanes import FEWEST, LOAD_SECONDS, Lanes
from .loaded import Job, LoadedGraph, Measure, Origin, Progress
from .points import Points
from .result import Results
from .runner import Runner, Shared, ToCheck, ToRun
from .runs import Runs
from .work_sharing import Items, Work
from .workers import WORTH, Workers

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
        self._may_share = set[str]()  # these two go by the code's key, as that does
        self._seconds_alone = defaultdict[str, float](float)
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
        seed = first_seed(seed)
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
        work = Work(Runner.check, lambda rows: ToCheck(checked.points.take(rows), rows), most=16_384)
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
        work = Work(Runner.run_alone, partial(_to_run, checked, results, None), most=2000)
        yield from map(Runs.joined, (self._remote or self._local).map(work, indices))

    def _run_in_lanes(self, checked: CheckedPoints, results: Results, group: Group) -> Iterator[Runs]:
        """Make as many of a group's runs as lanes can finish, if that is quicker."""
        indices = results.lacking(group.points)
        if len(indices) < FEWEST or group.origin.code_key not in self._may_share:
            return
        loaded = self._runner.load(group.origin)
        make = partial(loaded.lanes, group.addresses, results.shape[-1] > 1)
        if not self._choose_lanes(loaded, len(indices), make):
            return
        yield Runs.joined([Runs(0, np.zeros(0, int), {}, read=self._runner.new_readings())])  # if it was loaded anew
        work = Work(Runner.run_in_lanes, partial(_to_run, checked, results, group), most=16_384)
        if self._remote or loaded.has_margins:  # finding margins holds the interpreter's lock
            parts = (self._remote or self._local).map(work, indices)
        else:
            lanes = make()
            assert lanes
            vectors = math.ceil(len(indices) / lanes.width)  # half a vector takes as long as a whole one
            parts = self._local.map_in_threads(work, indices, most=vectors)
        yield from map(Runs.joined, parts)

    def _choose_lanes(self, loaded: LoadedGraph, runs: int, make: Callable[[Progress], Lanes | None]) -> bool:
        """Whether lanes are quicker for so many runs. Earlier batches count too, so many small ones pay for them."""
        seconds = runs * loaded.seconds_alone
        if (self._remote or seconds > WORTH) and runs < FEWEST * (self._remote or self._local).count:
            return False
        self._seconds_alone[loaded.origin.code_key] += seconds
        saved = self._seconds_alone[loaded.origin.code_key]
        if saved > loaded.seconds_to_widen:
            return bool(self._remote or make(self._compiling))
        with suppress(_NotCached):
            return bool(not self._remote and saved > LOAD_SECONDS and make(_refuse_to_compile))
        return False

    def _compile(self, origin: Origin) -> None:
        if origin.code_key not in self._compiled:
            loaded = self._runner.load(origin)
            self.in_python |= loaded.compile(self._compiling).in_python
            if loaded.may_share_lanes:
                self._may_share.add(origin.code_key)
            self._compiled[origin.code_key] = origin

    def _compiling(self, what: str, done: int, total: int) -> None:
        self._report(f"Compiling {what}", done, total)

    def _connect(self, cluster: str | Client) -> Cluster:
        optional("distributed", "a sweep on a cluster", "dask[distributed]")
        from .cluster import connect

        return self._open.enter_context(connect(cluster))


class _NotCached(Exception):
    """Some code would have to be compiled."""


def _refuse_to_compile(what: str, done: int, total: int) -> None:
    raise _NotCached


def _to_run(checked: CheckedPoints, results: Results, group: Group | None, indices: np.ndarray) -> ToRun:
    """All that a worker needs for some runs. With a `group`, they are to share its lanes."""
    seeds = results.shape[-1]
    points, repeats = np.divmod(indices, seeds)
    distinct, rows = np.unique(points, return_inverse=True)
    shared = group and Shared(group.origin, group.addresses, seeds > 1, group.words(distinct))
    return ToRun(checked.points.take(distinct), indices, rows, repeats, results.seed, shared)


def first_seed(seed: Any) -> int | None:
    """Read the argument `seed`, where None stands for the graph's own."""
    return None if seed is None else read_argument("seed", seed, read_seed)
