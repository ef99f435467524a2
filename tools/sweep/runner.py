"""What one process does with a batch: check its points, and make its runs.

Each task gives its results a few at a time and in order, so that its caller can stop when a slice of time is over.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from ...runtime import Fault, GraphError, Invalid, Result
from ...runtime.document import Node
from ...runtime.engine import Variations
from ...runtime.execute import RowBuffer, Sink, run_to_end
from ...runtime.plan import Margin
from ...runtime.usercode import OpenedFiles, Reading
from .checked import CheckResult, FittingPoints
from .chunker import Chunker
from .lanes import with_point_margins
from .loaded import Job, LoadedGraph, Origin, unvaried
from .points import Points
from .runs import Runs
from .word_table import WordTable

MOST_HELD = 8  # loaded graphs


class CheckRequest(NamedTuple):
    """Some points, and their `indices` in the batch."""

    points: Points
    indices: np.ndarray


class LaneInputs(NamedTuple):
    """What runs in lanes need: their origin, the `addresses` at which they differ, and each point's `words` there.

    Words that were too many to keep are None.
    """

    origin: Origin
    addresses: np.ndarray
    seeds_differ: bool
    words: np.ndarray | None = None


class RunRequest(NamedTuple):
    """Runs to make, each with its index in the batch, its row in `points`, and its place among the seeds."""

    points: Points
    indices: np.ndarray
    rows: np.ndarray
    repeats: np.ndarray
    seed: int | None  # the first, if not the graph's own
    shared: LaneInputs | None = None


class Runner:
    """Checks points and makes runs, with the graphs that it has loaded most lately.

    `signals` stop a run, which then raises `KeyboardInterrupt` with the number. `sinks` see every lone run's rows.
    Setting `stop` ends the runs in lanes.
    """

    def __init__(self, job: Job, signals: Sequence[int] = ()) -> None:
        self.job = job
        self.signals = signals
        self.sinks = list[Sink]()
        self.stop = threading.Event()
        self._held = list[LoadedGraph]()  # the latest first
        self._pinned = set[str]()
        self._opened = OpenedFiles()
        self._chunker = Chunker(16)
        self._lock = threading.Lock()  # for the threads that run lanes

    def load(self, origin: Origin) -> LoadedGraph:
        held = next((loaded for loaded in self._held if loaded.key == origin.key), None)
        with self._opened.watching():
            return self._hold(held or self._load(origin.params, origin.key))

    def check(self, work: CheckRequest) -> Iterator[CheckResult]:
        for chunk in self._chunker.chunks(work.points.size):
            with self._opened.watching():
                found = self._check(work, np.arange(chunk.start, chunk.stop))
            yield found

    def run_alone(self, work: RunRequest) -> Iterator[Runs]:
        params: dict[str, Node] = {}
        last_row = -1
        for index, row, repeat in zip(work.indices.tolist(), work.rows.tolist(), work.repeats.tolist(), strict=True):
            if row != last_row:
                params = work.points.params(row)
                last_row = row
            with self._opened.watching():
                run = self._run(index, params, work.seed, repeat)
            yield run._replace(read=self.take_new_readings())

    def run_in_lanes(self, work: RunRequest) -> Iterator[Runs]:
        """Make runs in lanes, on any number of threads. A run that does not finish is left out, to be made alone."""
        assert work.shared
        origin, addresses, seeds_differ, kept = work.shared
        with self._lock:
            loaded = self.load(origin)
            lanes = loaded.lanes(addresses, seeds_differ)
        if not lanes:
            yield Runs(len(work.indices), work.indices[:0], {})
            return
        first_seed = origin.seed if work.seed is None else work.seed

        def margins_at(row: int) -> Mapping[str, Margin]:
            return loaded.margins(work.points.params(row))

        for chunk in lanes.chunker.chunks(len(work.indices)):
            indices = work.indices[chunk]
            rows = work.rows[chunk]
            with self._lock:
                words = loaded.words(work.points, rows, addresses) if kept is None else kept[rows]
            seeds = first_seed + work.repeats[chunk].astype(object)  # a seed may have any number of digits
            runs = lanes.run(indices, words, seeds, origin.ticks, self.stop)
            with self._lock, self._opened.watching():
                if lanes.has_margins:
                    runs = with_point_margins(runs, rows[np.isin(indices, runs.indices)], margins_at)
                read = self.take_new_readings()
            yield runs._replace(read=read)

    def take_new_readings(self) -> list[Reading]:
        """Take the files that have been read since the last call."""
        return self._opened.take_new()

    def _check(self, work: CheckRequest, rows: np.ndarray) -> CheckResult:
        """Try the points on each graph that is held, and then load one for each point that is still left."""
        found = CheckResult(len(rows), [], {}, set())

        def place(loaded: LoadedGraph, rows: np.ndarray, variations: Variations) -> np.ndarray:
            if variations.fits.any():
                found.fits.append(_fit(loaded, work.indices[rows], variations))
                found.inputs.add(loaded.inputs)
                self._hold(loaded)
            return rows[~variations.fits]

        untried = list(self._held)
        while rows.size:
            if untried:
                loaded = untried.pop(0)
                rows = place(loaded, rows, loaded.variations(work.points.take(rows)))
                continue
            try:
                loaded = self._load(work.points.params(int(rows[0])))
                place(loaded, rows[:1], unvaried(1))
                untried.append(loaded)
            except GraphError as error:
                found.refused[int(work.indices[rows[0]])] = error
            rows = rows[1:]
        return found

    def _run(self, index: int, params: dict[str, Node], seed: int | None, repeat: int) -> Runs:
        try:
            loaded = self._move_to(params)
            with loaded.start((loaded.plan.seed if seed is None else seed) + repeat) as simulation:
                self._hold(loaded)
                buffers = [RowBuffer(loaded.plan, loaded.ticks)] if self.job.measure else []
                outcome = run_to_end(simulation, loaded.ticks, [*buffers, *self.sinks], self.signals)
        except (Fault, GraphError) as fault:  # a block's reset() or close(), or a file changed since the check
            return Runs(1, [index], {}, {index: str(fault)})
        if outcome.signal:
            raise KeyboardInterrupt(outcome.signal)
        if outcome.fault:
            return Runs(1, [index], {}, {index: str(outcome.fault)})
        scores = outcome.scores
        values = {metric.name: value for metric, value in scores}
        if self.job.measure:
            result = Result(simulation.plan, buffers[0].rows(outcome.ticks), outcome, simulation.in_python)
            values |= _measured(self.job.measure(result), values)
        columns = {name: [math.nan if value is None else value] for name, value in values.items()}
        reasons = {metric.name: {index: metric.why} for metric, _ in scores if metric.why}
        return Runs(1, [index], columns, {}, reasons)

    def _move_to(self, params: dict[str, Node]) -> LoadedGraph:
        """Move a held graph to a point, or load one. It is let go, so one whose reset() fails is not used again."""
        for at, loaded in enumerate(self._held):
            if loaded.move_to(params):
                return self._held.pop(at)
        return self._load(params)

    def _load(self, params: dict[str, Node], key: str = "") -> LoadedGraph:
        loaded = LoadedGraph(self.job, params, self._pinned, key)
        for path in loaded.plan.files.stamps:  # a C library may have read it, unseen
            self._opened.note(path)
        return loaded

    def _hold(self, loaded: LoadedGraph) -> LoadedGraph:
        self._held = [loaded, *(other for other in self._held if other is not loaded)][:MOST_HELD]
        return loaded


def _fit(loaded: LoadedGraph, points: np.ndarray, variations: Variations) -> FittingPoints:
    addresses, words, fits = variations
    table = WordTable(addresses, words[fits], loaded.image[addresses])
    return FittingPoints(loaded.origin, points[fits], table, loaded.bounds(table))


def _measured(returned: object, metrics: Mapping[str, object]) -> dict[str, float | None]:
    if not isinstance(returned, Mapping):
        raise Invalid(f"measure returned {returned!r:.60}. Return a mapping like {{'delay': 0.2}}.")
    for name, value in returned.items():
        if name in metrics:
            raise Invalid(f"measure returned {name}, which is one of the graph's metrics. Rename it.")
        if not (value is None or isinstance(value, Real | np.bool_)):
            raise Invalid(f"measure returned {value!r:.60} for {name}. Return one number, or None.")
    return {str(name): None if value is None else float(value) for name, value in returned.items()}
