"""What one process does with a batch: check its points, and make its runs.

Each task gives its results a few at a time and in order, so that its caller can stop when a slice of time is over.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np

from ...runtime import Fault, GraphError, Invalid, Result
from ...runtime.document import Node
from ...runtime.engine import Variations
from ...runtime.execute import RowBuffer, Sink, run_to_end
from ...runtime.usercode import OpenedFiles
from .checked import Findings, Fit
from .loaded import Job, LoadedGraph, Origin, unvaried
from .points import Points
from .runs import Runs

MOST_HELD = 8  # loaded graphs
BLOCK_SECONDS = 0.05


class ToCheck(NamedTuple):
    """Some points, and their `indices` in the batch."""

    points: Points
    indices: np.ndarray


class ToRun(NamedTuple):
    """Runs to make alone, each with its index in the batch, its row in `points`, and its place among the seeds."""

    points: Points
    indices: np.ndarray
    rows: np.ndarray
    repeats: np.ndarray
    seed: int | None  # the first, if not the graph's own


class Pace:
    """Cuts work into blocks that each take about BLOCK_SECONDS, and hold a multiple of `unit` items."""

    def __init__(self, unit: int) -> None:
        self._unit = unit
        self._size = unit

    def blocks(self, total: int) -> Iterator[slice]:
        start = 0
        while start < total:
            size = min(self._size, total - start)
            started = time.perf_counter()
            yield slice(start, start + size)
            fitting = size * BLOCK_SECONDS / max(time.perf_counter() - started, 1e-6)
            units = min(fitting, max(16 * size, self._size)) // self._unit
            self._size = self._unit * max(int(units), 1)
            start += size


class Runner:
    """Checks points and makes runs, with the graphs that it has loaded most lately.

    `signals` stop a run, which then raises `KeyboardInterrupt` with the number. `sinks` see every lone run's rows.
    """

    def __init__(self, job: Job, signals: Sequence[int] = ()) -> None:
        self.job = job
        self.signals = signals
        self.sinks = list[Sink]()
        self._held = list[LoadedGraph]()  # the latest first
        self._opened = OpenedFiles()
        self._pace = Pace(16)

    def load(self, origin: Origin) -> LoadedGraph:
        held = next((loaded for loaded in self._held if loaded.key == origin.key), None)
        with self._opened.watching():
            return self._hold(held or self._load(origin.params, origin.key))

    def check(self, work: ToCheck) -> Iterator[Findings]:
        for block in self._pace.blocks(work.points.size):
            with self._opened.watching():
                found = self._check(work, np.arange(block.start, block.stop))
            yield found

    def run_alone(self, work: ToRun) -> Iterator[Runs]:
        params: dict[str, Node] = {}
        last_row = -1
        for index, row, repeat in zip(work.indices.tolist(), work.rows.tolist(), work.repeats.tolist(), strict=True):
            if row != last_row:
                params = work.points.params(row)
                last_row = row
            with self._opened.watching():
                run = self._run(index, params, work.seed, repeat)
            yield run._replace(read=self._opened.take_new())

    def _check(self, work: ToCheck, rows: np.ndarray) -> Findings:
        """Try the points on each graph that is held, and then load one for each point that is still left."""
        found = Findings(len(rows), [], {}, set())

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
        """A graph at a point. It is not held meanwhile, so one whose reset() fails is not used again."""
        for at, loaded in enumerate(self._held):
            if loaded.move_to(params):
                return self._held.pop(at)
        return self._load(params)

    def _load(self, params: dict[str, Node], key: str = "") -> LoadedGraph:
        loaded = LoadedGraph(self.job, params, key)
        for path in loaded.plan.files.stamps:  # a C library may have read it, unseen
            self._opened.note(path)
        return loaded

    def _hold(self, loaded: LoadedGraph) -> LoadedGraph:
        self._held = [loaded, *(other for other in self._held if other is not loaded)][:MOST_HELD]
        return loaded


def _fit(loaded: LoadedGraph, points: np.ndarray, variations: Variations) -> Fit:
    fits = variations.fits
    bounds = {metric.name: np.array([metric.above, metric.below], float) for metric in loaded.plan.metrics}
    return Fit(
        loaded.origin, points[fits], Variations(variations.addresses, variations.words[fits], fits[fits]), bounds
    )


def _measured(returned: object, metrics: Mapping[str, object]) -> dict[str, float | None]:
    if not isinstance(returned, Mapping):
        raise Invalid(f"measure returned {returned!r:.60}. Return a mapping like {{'delay': 0.2}}.")
    for name, value in returned.items():
        if name in metrics:
            raise Invalid(f"measure returned {name}, which is one of the graph's metrics. Rename it.")
        if not (value is None or isinstance(value, Real | np.bool_)):
            raise Invalid(f"measure returned {value!r:.60} for {name}. Return one number, or None.")
    return {str(name): None if value is None else float(value) for name, value in returned.items()}
