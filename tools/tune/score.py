"""How well a candidate did, and which of two is the better."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...runtime.plan import UNSTABLE, Metric
from ..printing import one_line, show_demand, show_score
from ..sweep import Grid
from .space import Candidate

ROOM = 3.0  # standard deviations over the seeds, between a metric's mean and its bound


@dataclass(frozen=True)
class Goal:
    """What a search is for: the least of one of the `metrics`, or with `sign` -1 the greatest, over some `cases`."""

    metrics: Sequence[Metric]
    index: int
    sign: int
    cases: Grid

    @property
    def metric(self) -> Metric:
        return self.metrics[self.index]

    def __str__(self) -> str:
        return f"{'least' if self.sign > 0 else 'greatest'} {self.metric.name}"


class Reading(NamedTuple):
    """A metric's value in SI, with the bounds that it had there. `why` says why it has no value."""

    metric: Metric
    value: float | None
    why: str = ""
    failed: bool = False

    @property
    def holds(self) -> bool:
        return self.metric.holds(self.value)

    @property
    def demand(self) -> str:
        return show_demand(self.metric, self.value)

    def __str__(self) -> str:
        if self.failed:
            return "run failed"
        return "unstable" if self.why == UNSTABLE.why else show_score(self.metric, self.value)


@dataclass(frozen=True, eq=False)
class Score:
    """The runs of one candidate.

    Attributes
    ----------
    seeds
        Those that each case was run with.
    values
        In SI, shaped (metrics, cases, seeds), and NaN where there is none.
    above, below
        The bounds, shaped (metrics, cases, 1), and NaN where there is none.
    faults
        The message of each run that failed or that the graph refused, under its case and the index of its seed.
    reasons
        Why a metric has no value, under its index and the case.
    """

    goal: Goal
    candidate: Candidate
    seeds: range
    values: np.ndarray
    above: np.ndarray
    below: np.ndarray
    faults: dict[tuple[int, int], str] = field(default_factory=dict)
    reasons: dict[tuple[int, int], str] = field(default_factory=dict)

    @cached_property
    def objective(self) -> float:
        """The mean of the goal's metric over all runs, or NaN if any has no value."""
        return self._mean(self.goal.index)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric in SI: in the run that is worst for its bounds, or its mean if it has none."""
        return {reading.metric.name: reading.value for reading in self.readings}

    @property
    def passed(self) -> bool:
        """Whether every run ended, kept every bound, and gave the goal's metric a value."""
        return not self.rank[0]

    @cached_property
    def rank(self) -> tuple[float, float]:
        """Less is better: how far it is from passing, and then the objective."""
        # A broken bound counts for less than 1 however far it is missed, a missing value for 1, and a fault for more.
        excess = np.log1p(np.clip(self._excess, 1e-12, 1e300))
        misses = np.where(np.isnan(self.values), 1.0, excess / (1 + excess))
        shortfall = misses[self._wrong].sum() + len(self.faults)
        return float(shortfall), math.inf if math.isnan(self.objective) else self.goal.sign * self.objective

    @property
    def cases_passed(self) -> np.ndarray:
        """The same for each case."""
        return np.logical_not((self._wrong | self._failed).any(axis=(0, 2)))

    @property
    def has_bounds(self) -> bool:
        return bool(self._bounded.any())

    @cached_property
    def exposure(self) -> np.ndarray:
        """For each metric and case, how far beyond its bounds an unlucky seed would take it; negative within them."""
        with np.errstate(all="ignore"):
            offsets = self._excess - self._excess[..., :1]  # so that equal runs have no spread at all
            return self._excess[..., 0] + offsets.mean(-1) + ROOM * offsets.std(-1)

    @property
    def has_room(self) -> bool:
        """Whether it passed, and by so much beside the spread over the seeds that others are likely to pass too."""
        return self.passed and not np.any(self.exposure > 0)

    @property
    def mean(self) -> Reading:
        """The objective, to show."""
        return self._mean_reading(self.goal.index)

    @property
    def readings(self) -> list[Reading]:
        """The `metrics`, to show."""
        return [
            self._reading(index, *self._worst_run(index)) if self._bounded[index].any() else self._mean_reading(index)
            for index in range(len(self.values))
        ]

    @property
    def problems(self) -> list[str]:
        """Why it did not pass: a fault, and each metric's worst run."""
        return list(self._problems())

    def _problems(self) -> Iterator[str]:
        if self.faults:
            run = min(self.faults)
            yield f"The run failed{self._at(*run, len(self.faults))}: {one_line(self.faults[run], 500)}"
        wrong = self._wrong & ~self._failed
        for index in np.flatnonzero(wrong.any(axis=(1, 2))).tolist():
            run = self._worst_run(index)
            reading = self._reading(index, *run)
            name = reading.metric.name
            at = self._at(*run, int(wrong[index].sum()))
            if reading.value is None:
                cure = " Check that its `from` lies within the run." if reading.metric.start else ""
                yield f"{name} has no value{at}: {one_line(reading.why, 500) or f'{reading}.{cure}'}"
                continue
            miss = self._distance[index, *run] / reading.metric.scale
            by = f"{miss:.3g} {reading.metric.unit}".strip()
            yield f"{name} misses by {by}{at}: it is {reading}, and {reading.demand}."

    def _at(self, case: int, repeat: int, count: int) -> str:
        seed = f"seed {self.seeds[repeat]}" if len(self.seeds) > 1 else ""
        which = ", ".join(filter(None, [one_line(self.goal.cases.describe(case), 200), seed]))
        return which and f" at {which} ({count:,} of {self._failed.size:,} runs)"

    def _worst_run(self, index: int) -> tuple[int, int]:
        """The case and seed of a metric's worst run among those that ended."""
        excess = np.where(np.isnan(self.values[index]), np.inf, np.nan_to_num(self._excess[index], nan=-np.inf))
        worst = np.where(self._failed, -np.inf, np.maximum(excess, -1e300)).argmax()
        return divmod(int(worst), len(self.seeds))

    def _reading(self, index: int, case: int, repeat: int) -> Reading:
        value, above, below = (
            None if math.isnan(number) else float(number)
            for number in (self.values[index, case, repeat], self.above[index, case, 0], self.below[index, case, 0])
        )
        metric = replace(self.goal.metrics[index], above=above, below=below)
        return self._without_value(metric, index, case, repeat) if value is None else Reading(metric, value)

    def _mean_reading(self, index: int) -> Reading:
        metric = replace(self.goal.metrics[index], above=None, below=None)
        mean = self._mean(index)
        if math.isnan(mean):
            return self._without_value(metric, index, *self._worst_run(index))
        return Reading(metric, mean)

    def _without_value(self, metric: Metric, index: int, case: int, repeat: int) -> Reading:
        why = self.faults.get((case, repeat)) or self.reasons.get((index, case), "")
        return Reading(replace(metric, obstacle=why), None, why, (case, repeat) in self.faults)

    def _mean(self, index: int) -> float:
        with np.errstate(all="ignore"):
            return float(self.values[index].mean())

    @cached_property
    def _failed(self) -> np.ndarray:
        failed = np.zeros(self.values.shape[1:], bool)
        for run in self.faults:
            failed[run] = True
        return failed

    @property
    def _bounded(self) -> np.ndarray:
        return ~(np.isnan(self.above) & np.isnan(self.below))

    @property
    def _distance(self) -> np.ndarray:
        """How far each value is beyond its bounds; negative within them."""
        with np.errstate(all="ignore"):
            return np.fmax(self.values - self.below, self.above - self.values)

    @cached_property
    def _excess(self) -> np.ndarray:
        """The distance as a share of the bound, or of the band between two, so that metrics can be added up."""
        size = np.fmin(np.fmin(np.abs(self.above), np.abs(self.below)), self.below - self.above)
        with np.errstate(all="ignore"):
            return self._distance / np.where(size > 0, size, 1.0)

    @property
    def _wrong(self) -> np.ndarray:
        """Where a bound is broken, or a value is missing that a bound or the goal needs. Bounds are strict."""
        needed = self._bounded
        needed[self.goal.index] = True
        return (self._distance >= 0) | (needed & np.isnan(self.values))
