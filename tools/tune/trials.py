"""Runs candidates in every case, and scores them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...runtime import Fault
from ...runtime.files import size_and_mtime
from ..sweep import Evaluator, Results
from .score import Goal, Score
from .space import Candidate, Space


class Trials:
    """Makes the runs of a search, a batch at a time. `runs` counts them, and `inputs` must not change meanwhile."""

    def __init__(self, evaluator: Evaluator, space: Space, goal: Goal, inputs: Iterable[Path]) -> None:
        self.runs = 0
        self.in_python: dict[str, str] = {}
        self._evaluator = evaluator
        self._space = space
        self._goal = goal
        self._stamps = {path: size_and_mtime(path) for path in inputs}
        self._cases = [goal.cases.params(case) for case in range(goal.cases.points)]

    def run(self, candidates: Sequence[Candidate], seeds: range) -> list[Score]:
        varied = [self._space.params(candidate, to_run=True) for candidate in candidates]
        points = [params | case for params in varied for case in self._cases]
        columns = {name: [point[name] for point in points] for name in points[0]}
        results = self._evaluator.evaluate(columns, seeds=len(seeds), seed=seeds.start)
        for path, stamp in self._stamps.items():
            if size_and_mtime(path) != stamp:  # this batch may have read it again, and then cannot be compared
                raise Fault(f"{path} changed during the search. Start it again.")
        self.runs += int(results.done.sum())
        self.in_python |= results.in_python
        return self._scores(candidates, seeds, results)

    def _scores(self, candidates: Sequence[Candidate], seeds: range, results: Results) -> list[Score]:
        names = [metric.name for metric in self._goal.metrics]
        cases = len(self._cases)
        shape = len(names), len(candidates), cases, -1
        missing = np.full(results.shape, np.nan)  # if the graph refused every point
        values = np.reshape([results.get(name, missing) for name in names], shape)
        above, below = (np.reshape(side, shape) for side in zip(*map(results.bounds, names), strict=True))
        scores = [
            Score(self._goal, candidate, seeds, values[:, at], above[:, at], below[:, at])
            for at, candidate in enumerate(candidates)
        ]
        refused = {(point, repeat): error for point, error in results.refused.items() for repeat in range(len(seeds))}
        for (point, repeat), fault in (results.faults | refused).items():
            scores[point // cases].faults[point % cases, repeat] = str(fault)
        for index, name in enumerate(names):
            for point, why in results.reasons.get(name, {}).items():
                scores[point // cases].reasons[index, point % cases] = why
        return scores
