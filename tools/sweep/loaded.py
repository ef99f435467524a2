"""A graph that is loaded at one point, and serves every other point of the same structure."""

from __future__ import annotations

import math
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...runtime import Fault, Graph, GraphError, Result, Simulation
from ...runtime.document import Node, Parts
from ...runtime.engine import Change, PreparedPlans, Retuner, SimdRunner, Variations, pauses
from ...runtime.errors import Problem
from ...runtime.graph import run_options
from ...runtime.plan import Margin, MarginFinder, PlanRecipe, with_margins
from .inputs import Inputs
from .lanes import Lanes
from .points import Points, may_equal
from .word_table import WordTable

SAMPLE_SECONDS = 1e-3

Measure = Callable[[Result], Mapping[str, Any]]
# Called with what is going on, how many parts of it are done, and how many there are.
Progress = Callable[[str, int, int], None]


class Job(NamedTuple):
    """What every run has in common."""

    recipe: PlanRecipe
    duration: Node | None
    measure: Measure | None


class Origin(NamedTuple):
    """The point at which a structure was loaded, and what holds for all the points that fit it."""

    key: str
    params: dict[str, Node]
    code_key: str  # equal for origins that share their compiled code
    seed: int
    ticks: int
    units: dict[str, tuple[str, float]]  # for each metric, the one to show it in, and that in SI


class LoadedGraph:
    """The plan at some params, with its simulation, which can move to any point that differs only in numbers.

    Trying a point in vain can cost a plan. So a job's graphs share the set of params that any has found `pinned`, and
    each tries only the points that agree with it in those, and in any param that is not numbers.
    """

    def __init__(self, job: Job, params: dict[str, Node], pinned: set[str], key: str = "") -> None:
        self.job = job
        self.params = params
        self.key = key or uuid.uuid4().hex
        self.plan = job.recipe.make(params)
        self.options = run_options(self.plan)
        self._kept = PreparedPlans()
        self._prepared = self._kept.of(self.plan)
        self._structure = self._prepared.structure
        self._simulation: Simulation | None = None
        self._pinned = pinned
        self._non_numeric = {name for name, node in params.items() if not Parts.of(node).only_numbers}
        self._lanes: dict[tuple[bytes, bool], Lanes | None] = {}
        self._margin_finder = MarginFinder(self.plan, compiled=False)
        self._wanted = params
        self._change: Change | None = None
        self._simulated: dict[str, Node] | None = None

    @cached_property
    def ticks(self) -> float:
        return Graph(self.plan).ticks(self.job.duration)

    @cached_property
    def origin(self) -> Origin:
        """What holds for every point that fits this graph. Raises `GraphError` if it cannot be swept."""
        self.plan.refuse_devices("Sweep a simulated rig.")
        if self.ticks == math.inf:
            where = (self.job.duration or self.plan.document).where
            raise GraphError([Problem(where, "a sweep's runs have to end. Give a duration other than forever.")])
        units = {metric.name: (metric.unit, metric.scale) for metric in self.plan.metrics}
        return Origin(self.key, self.params, self._structure.code_key, self.plan.seed, int(self.ticks), units)

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.plan)

    @cached_property
    def image(self) -> np.ndarray:
        return self._structure.layout.image()

    def variations(self, points: Points) -> Variations:
        if not points.columns:
            return unvaried(points.size, fits=not self.params)
        if not points.columns.keys() >= self.params.keys():  # it holds a param of an earlier batch
            return unvaried(points.size, fits=False)
        agreeing = np.ones(points.size, bool)
        for name in (self._pinned | self._non_numeric) & self.params.keys():
            agreeing &= may_equal(points.columns[name], self.params[name])
        if not agreeing.any():
            return unvaried(points.size, fits=False)
        some = points if agreeing.all() else points.take(np.flatnonzero(agreeing))
        addresses, words, fits = self._retuner.variations(some.columns, most_misses=1)
        found = Variations(addresses, np.tile(self.image[addresses], (points.size, 1)), np.zeros(points.size, bool))
        found.words[agreeing] = words
        found.fits[agreeing] = fits
        return found

    def words(self, points: Points, rows: np.ndarray, addresses: np.ndarray) -> np.ndarray:
        """The words that some points have at some addresses. Each has to fit, or be this graph's own."""
        distinct, which = np.unique(rows, return_inverse=True)
        varied, words, _ = self.variations(points.take(distinct))
        return WordTable(varied, words, self.image[varied]).at(addresses, self.image[addresses])[which]

    def bounds(self, table: WordTable) -> dict[str, np.ndarray]:
        """For each metric, a row for each point with its above and below, or NaN for none."""
        bounds = {}
        for layout in self._structure.layout.metrics:
            addresses = np.array([layout.addresses[side].start for side in ("above", "below")])
            bounds[layout.metric.name] = table.at(addresses, self.image[addresses])
        return bounds

    def margins(self, params: dict[str, Node]) -> dict[str, Margin]:
        return self._margin_finder.margins(self.plan.metrics, self.job.recipe.overrides | params)

    def lanes(self, addresses: np.ndarray, seeds_differ: bool, report: Progress = lambda *_: None) -> Lanes | None:
        """The lanes for runs that differ at some addresses, and perhaps in their seeds, if they can share any."""
        key = addresses.tobytes(), seeds_differ
        if key not in self._lanes:
            runner = SimdRunner.of(self._structure, addresses, seeds_differ, report)
            self._lanes[key] = runner and Lanes(runner, self._structure)
        return self._lanes[key]

    @property
    def may_share_lanes(self) -> bool:
        """Whether nothing plainly keeps its runs out of lanes. Only `lanes` can tell for certain."""
        if self.job.measure or not self.options.compiled:  # a measure needs the log, which lanes do not keep
            return False
        return not self._structure.schedule.holders and not self.compile().in_python

    def seconds_a_tick(self) -> float:
        """About how long a tick takes, going by the first millisecond of a run."""
        with self.compile() as simulation:
            simulation.reset()
            started = time.perf_counter() - pauses.seconds
            seconds = 0.0
            with suppress(Fault):
                while simulation.tick < self.ticks and seconds < SAMPLE_SECONDS:
                    simulation.advance(int(min(1 + 3 * simulation.tick, self.ticks - simulation.tick)))
                    seconds = time.perf_counter() - pauses.seconds - started
            return seconds / max(simulation.tick, 1)

    @property
    def code_size(self) -> int:
        """How many characters its kernels' code has."""
        return sum(len(code.text) for code in self._prepared.tick(lambda *_: None).codes.values())

    def compile(self, report: Progress = lambda *_: None) -> Simulation:
        """Make the simulation, once. It starts closed, since what goes wrong in a block's reset() belongs to a run."""
        if not self._simulation:
            self._simulation = Simulation(
                self.plan, 0, self.options.compiled, report, defer=True, closed=True, kept=self._kept
            )
        return self._simulation

    def move_to(self, params: dict[str, Node]) -> bool:
        """Make a point the one that `start` starts. Returns False if it needs a new plan."""
        if params is not self._wanted:
            for name in (self._pinned | self._non_numeric) & self.params.keys():
                if name not in params or not may_equal([params[name]], self.params[name]).all():
                    return False
            change = self._retuner.change_to(self.job.recipe.overrides | params)
            if not change:
                return False
            self._wanted = params
            self._change = change
        return True

    def start(self, seed: int) -> Simulation:
        """The simulation of the present point, ready for tick 0."""
        simulation = self.compile()
        if self._simulated is not self._wanted:
            change = self._change or Change(self.plan, self.image)
            simulation.apply(change._replace(plan=with_margins(change.plan, self._margin_finder)))
            self._simulated = self._wanted
        simulation.reset(seed)
        return simulation

    @cached_property
    def _retuner(self) -> Retuner:
        retuner = Retuner(self._structure)
        self._pinned |= retuner.pinned()
        return retuner


def unvaried(size: int, fits: bool = True) -> Variations:
    """The variations of points that differ in nothing from their origin."""
    return Variations(np.empty(0, np.intp), np.empty((size, 0)), np.full(size, fits))
