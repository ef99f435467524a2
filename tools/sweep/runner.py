"""What one process does for a sweep: check a point, or make a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Fault, Graph, GraphError, Invalid, Result, Simulation
from ...runtime.document import Node
from ...runtime.engine import Change
from ...runtime.errors import Problem, Problems
from ...runtime.execute import RowBuffer, Sink, run_to_end
from ...runtime.files import digest
from ...runtime.plan import make_plan
from ...runtime.usercode import OpenedFiles, Reading
from .grid import Grid
from .inputs import Inputs
from .tuning import Tuner

Measure = Callable[[Result], Mapping[str, Any]]


class Job(NamedTuple):
    """All that a process needs. A plan holds classes from users' files, so each process makes its own."""

    document: Node
    overrides: dict[str, Node]
    rig: str | None
    grid: Grid
    seed: Node | None
    duration: Node | None
    measure: Measure | None

    def params(self, point: int) -> dict[str, Node]:
        return self.overrides | self.grid.params(point)

    def graph(self, point: int) -> Graph:
        return Graph(make_plan(self.document, self.params(point), self.rig, Problems()))

    def compile(self, point: int, report: Callable[[str, int, int], None] = lambda *_: None) -> dict[str, str]:
        """Puts the point's code in the cache, and gives the blocks that stay Python."""
        graph = self.graph(point)
        return _Unstarted(graph.plan, 0, graph.setup(None, compiled=True).compiled, report).in_python

    def first_seed(self, graph: Graph) -> int:
        return graph.setup(self.seed, compiled=True).seed


class _Unstarted(Simulation):
    def reset(self, seed: int | None = None) -> None:
        """What goes wrong in a block's reset() belongs to a run."""


class Checked(NamedTuple):
    """What params can change about a point. Points with the same `structure` share their compiled code."""

    structure: str
    seed: int
    bounds: dict[str, tuple[float | None, float | None]]  # above, below
    inputs: Inputs


class Run(NamedTuple):
    """A run that faulted has its message, and no values. `read` are the files that are new to its process."""

    values: dict[str, float | None]
    broken: list[str]
    fault: str
    read: Sequence[Reading] = ()


class _Loaded:
    """The graph at one point. It moves to any other that differs only in its blocks' numbers."""

    def __init__(self, job: Job, point: int) -> None:
        self.job = job
        self.point = point
        self.graph = job.graph(point)
        self.tuner = Tuner(self.graph.plan)
        self.simulation: Simulation | None = None

    def move(self, point: int) -> bool:
        """If it cannot, it is of no more use."""
        if point != self.point:
            if not self.tuner.tune(self.job.params(point)):
                return False
            self.point = point
            if self.simulation:
                self.simulation.apply(Change(self.graph.plan, self.tuner.schedule.memory.image()))
        return True

    @cached_property
    def ticks(self) -> float:
        return self.graph.ticks(self.job.duration)

    @cached_property
    def checked(self) -> Checked:
        plan, steps = self.graph.plan, self.tuner.schedule.steps
        self.graph.refuse_devices("Sweep a simulated rig.")
        if self.ticks == np.inf:
            where = (self.job.duration or self.job.document).where
            raise GraphError([Problem(where, "a sweep's runs have to end. Give a duration other than forever.")])
        structure = digest([(kernel.function.__qualname__, kernel.slots, *rest) for kernel, *rest in steps])
        bounds = {metric.name: (metric.above, metric.below) for metric in plan.metrics}
        return Checked(structure, self.job.first_seed(self.graph), bounds, Inputs.of(plan))


class Runner:
    """`signals` stop a run, which then raises `KeyboardInterrupt` with the number. `sinks` see every run's rows."""

    def __init__(self, job: Job, signals: Sequence[int] = ()) -> None:
        self.job = job
        self.signals = signals
        self.sinks = list[Sink]()
        self._held: _Loaded | None = None
        self._opened = OpenedFiles()

    def check(self, point: int) -> Checked:
        try:
            with self._opened.watching():
                return self._load(point).checked
        except GraphError as error:
            at = f" (at {self.job.grid.describe(point)})" if point else ""
            raise GraphError(Problem(where, message + at) for where, message in error.problems) from None

    def run(self, index: int) -> Run:
        with self._opened.watching():
            run = self._run(index)
        return run._replace(read=self._opened.take_new())

    def _run(self, index: int) -> Run:
        point, repeat = divmod(index, self.job.grid.seeds)
        try:
            loaded = self._load(point)
            graph, ticks = loaded.graph, loaded.ticks
            with self._start(loaded, self.job.first_seed(graph) + repeat) as simulation:
                keepers = [RowBuffer(graph.plan, ticks)] if self.job.measure else []
                outcome = run_to_end(simulation, ticks, [*keepers, *self.sinks], self.signals)
        except (Fault, GraphError) as fault:  # a block's reset() or close(), or a file changed since the check
            return Run({}, [], str(fault))
        if outcome.signal:
            raise KeyboardInterrupt(outcome.signal)
        if outcome.fault:
            return Run({}, [], str(outcome.fault))
        values = outcome.metrics
        if self.job.measure:
            result = Result(graph.plan, keepers[0].rows(outcome.ticks), outcome, simulation.in_python)
            values |= _measured(self.job.measure(result), values)
        return Run(values, [metric.name for metric, value in outcome.scores if not metric.holds(value)], "")

    def _load(self, point: int) -> _Loaded:
        held = self._held
        self._held = None
        if not (held and held.move(point)):
            held = _Loaded(self.job, point)
            for path in held.graph.plan.files.stamps:  # a C library may have read it, unseen
                self._opened.note(path)
        self._held = held
        return held

    def _start(self, loaded: _Loaded, seed: int) -> Simulation:
        self._held = None
        if loaded.simulation:
            loaded.simulation.reset(seed)
        else:
            compiled = loaded.graph.setup(None, compiled=True).compiled
            loaded.simulation = Simulation(loaded.graph.plan, seed, compiled, lambda *_: None)
        self._held = loaded
        return loaded.simulation


def _measured(given: object, metrics: Mapping[str, object]) -> dict[str, float | None]:
    if not isinstance(given, Mapping):
        raise Invalid(f"measure returned {given!r:.60}. Return a mapping like {{'delay': 0.2}}.")
    for name, value in given.items():
        if name in metrics:
            raise Invalid(f"measure returned {name}, which is one of the graph's metrics. Rename it.")
        if not (value is None or isinstance(value, Real | np.bool_)):
            raise Invalid(f"measure returned {value!r:.60} for {name}. Return one number, or None.")
    return {str(name): None if value is None else float(value) for name, value in given.items()}
