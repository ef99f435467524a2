"""What a batch or a sweep gives back: a number per run for each metric, and their statistics over the seeds."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ...runtime.errors import suggest
from .checked import CheckedPoints
from .grid import Grid
from .runs import Runs


class Results(Mapping[str, np.ndarray]):
    """The runs of some points: `results["peak"]` is that metric in SI, shaped (points..., seeds), or NaN for none.

    Attributes
    ----------
    done, failed
        For each run, whether it ended, and whether it did so in a fault.
    broke
        For each of the graph's metrics and each run, whether the run went to its end and broke the bound.
    faults
        The message of each failed run, under its index in those arrays.
    reasons
        For each margin or step that lacks a value somewhere, why, under the flat index of each such point.
    refused
        The error of each point that the graph does not take, under its flat index. It has no runs.
    seed, first_seeds
        The first seed if one was given, and the first at each point, in flat order.
    in_python
        For each block that did not compile, the reason.
    """

    def __init__(self, checked: CheckedPoints, shape: tuple[int, ...], seeds: int, seed: int | None) -> None:
        self.shape = (*shape, seeds)
        self.refused = checked.refused
        self.seed = seed
        self.first_seeds = np.full(checked.points.size, seed, object)  # a seed may have any number of digits
        self.in_python: dict[str, str] = {}
        self._bounds = checked.bounds
        self._units: dict[str, tuple[str, float]] = {}
        for group in checked.groups.values():
            self._units |= {name: unit for name, unit in group.origin.units.items() if name not in self._units}
            if seed is None:
                self.first_seeds[group.points] = group.origin.seed
        self.done = np.zeros(self.shape, bool)
        self.failed = np.zeros(self.shape, bool)
        self.broke = {name: np.zeros(self.shape, bool) for name in self._units}
        self.faults: dict[tuple[int, ...], str] = {}
        self.reasons: dict[str, dict[int, str]] = {}
        self._values = {name: np.full(self.shape, np.nan) for name in self._units}

    def record(self, runs: Runs) -> None:
        indices = runs.indices
        seeds = self.shape[-1]
        for index, fault in runs.faults.items():
            self.faults[self.run_at(index)] = fault
            self.failed.flat[index] = True
        for name, values in runs.values.items():
            if name not in self._values:
                self._values[name] = np.full(self.shape, np.nan)
            self._values[name].put(indices, values)
            if name in self.broke:
                above, below = self._bounds[name].take(indices // seeds, axis=0).T
                holds = (np.isnan(above) | (values > above)) & (np.isnan(below) | (values < below))
                self.broke[name].put(indices, ~holds & ~self.failed.take(indices))
        for name, reasons in runs.reasons.items():
            self.reasons.setdefault(name, {}).update({index // seeds: why for index, why in reasons.items()})
        self.done.put(indices, True)

    def run_at(self, index: int) -> tuple[int, ...]:
        """A run's index in the arrays and in `faults`, from its flat index."""
        return tuple(map(int, np.unravel_index(index, self.shape)))

    def lacking(self, points: np.ndarray) -> range | np.ndarray:
        """The flat index of each run of these points that is not done."""
        seeds = self.shape[-1]
        lacks = ~self.done.reshape(-1, seeds)[points]
        if lacks.all() and (np.diff(points) == 1).all():  # which then takes no memory
            return range(points[0] * seeds, (points[-1] + 1) * seeds)
        rows, repeats = np.nonzero(lacks)
        return points[rows] * seeds + repeats

    def bounds(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """At each point, the value that a metric has to stay above, and that below; NaN where there is none."""
        pairs = self._bounds[name] if name in self._bounds else np.full((len(self.first_seeds), 2), np.nan)
        above, below = pairs.T.reshape(2, *self.shape[:-1])
        return above, below

    def bounds_at(self, name: str, point: int) -> list[float]:
        """Those of a metric's bounds that it has at the point with a flat index."""
        pair = self._bounds[name][point].tolist() if name in self._bounds else []
        return [bound for bound in pair if not math.isnan(bound)]

    def count(self, name: str) -> np.ndarray:
        """At each point, how many runs gave a value, and so are in the mean."""
        return np.sum(~np.isnan(self[name]), axis=-1)

    def mean(self, name: str) -> np.ndarray:
        """At each point, the mean over the runs that gave a value; NaN where none did."""
        # Measured from one of the values, so that equal runs give exactly their value, and no deviation.
        origin = np.nan_to_num(np.fmax.reduce(self[name], axis=-1), posinf=0, neginf=0)
        with np.errstate(all="ignore"):
            shares = (self[name] - origin[..., None]) / self.count(name)[..., None]
            return np.where(self.count(name), origin + np.nansum(shares, axis=-1), np.nan)[()]

    def std(self, name: str) -> np.ndarray:
        """The sample standard deviation, with n - 1; NaN where fewer than two runs gave a value."""
        with np.errstate(all="ignore"):
            mean = self.mean(name)[..., None]
            errors = np.where(np.isnan(self[name]) | (self[name] == mean), 0, self[name] - mean)  # it may be infinite
            spread = np.hypot.reduce(errors, axis=-1)  # squares would overflow in runs that diverge
            return np.where(self.count(name) > 1, spread / np.sqrt(self.count(name) - 1), np.nan)[()]

    @property
    def broken(self) -> np.ndarray:
        """For each run, whether it broke any bound."""
        return np.any([np.zeros(self.shape, bool), *self.broke.values()], axis=0)

    @property
    def failures(self) -> np.ndarray:
        """At each point, how many runs failed."""
        return self.failed.sum(axis=-1)

    @property
    def passed(self) -> bool:
        """Whether every run was made, and none failed or broke a bound."""
        return bool(self.done.all() and not self.failed.any() and not self.broken.any())

    def unit(self, name: str) -> tuple[str, float]:
        """The unit to show a metric in, and that unit in SI."""
        return self._units.get(name, ("", 1.0))

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._values:
            raise KeyError(f"no run measured {name}. {suggest(str(name), self)}")
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        # What `measure` names is sorted, since the order in which runs come in is chance.
        return iter([*self._units, *sorted(self._values.keys() - self._units.keys())])

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        counts = f"done={self.done.sum()}, failed={self.failed.sum()}, broken={self.broken.sum()}"
        return f"{type(self).__name__}(shape={self.shape}, metrics={list(self)}, {counts})"


class Sweep(Results):
    """The result of a sweep: `result["peak"]` is that metric in SI, shaped (grid..., seeds), NaN where it has none.

    Attributes
    ----------
    workers, seconds
        How many cores made the runs, and how long that took.
    resumed
        How many of the runs were taken from an interrupted sweep.
    journal
        The file that lets the sweep resume, for as long as there is one.

    It has those of `Results` too: `done`, `failed`, `broke`, `faults`, `reasons` and `in_python`.
    """

    def __init__(self, grid: Grid, checked: CheckedPoints, seed: int | None) -> None:
        super().__init__(checked, grid.shape, grid.seeds, seed)
        self.grid = grid
        self.workers = 1
        self.seconds = 0.0
        self.resumed = 0
        self.journal: Path | None = None
