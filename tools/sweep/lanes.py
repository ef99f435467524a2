"""Makes the runs of one structure side by side in vector lanes."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping

import numpy as np

from ...runtime import Fault, GraphError
from ...runtime.engine import Scorer, SimdRunner, Structure
from ...runtime.plan import Margin
from .chunker import Chunker
from .runs import Runs


class Lanes:
    """A structure's lanes, and the metrics of the runs that they make. Several threads may use it at once."""

    def __init__(self, runner: SimdRunner, structure: Structure) -> None:
        self.width = runner.width
        self.chunker = Chunker(runner.width)
        self.has_margins = any(metric.loop for metric in structure.plan.metrics)
        self._runner = runner
        self._scorer = Scorer(structure.layout.metrics)
        self._metrics = structure.plan.metrics

    def run(self, indices: np.ndarray, words: np.ndarray, seeds: np.ndarray, ticks: int, stop: threading.Event) -> Runs:
        """Try a run for each index, row of words and seed. Those that do not finish are left out, as are margins."""
        ended, finished = self._runner.run(words, seeds, ticks, self._scorer.addresses, stop)
        scores = self._scorer.scores(ended[finished])
        indices = indices[finished]
        values = {metric.name: column for metric, column in zip(self._metrics, scores.values.T, strict=True)}
        reasons = dict[str, dict[int, str]]()
        for row, column in np.argwhere(scores.obstacles).tolist():
            metric = self._metrics[column]
            reasons.setdefault(metric.name, {})[int(indices[row])] = metric.explain(scores.obstacles[row, column])
        return Runs(len(finished), indices, values, {}, reasons)


def with_point_margins(runs: Runs, rows: np.ndarray, margins_at: Callable[[int], Mapping[str, Margin]]) -> Runs:
    """The runs with the margins of their points, which are in these `rows`. It leaves out those that have an error."""
    values = {name: column.copy() for name, column in runs.values.items()}
    reasons = {name: dict(texts) for name, texts in runs.reasons.items()}
    kept = np.ones(len(rows), bool)
    for row in dict.fromkeys(rows.tolist()):
        own = rows == row
        try:
            margins = margins_at(row)
        except (Fault, GraphError):
            kept[own] = False
            continue
        for name, margin in margins.items():
            values[name][own] = np.nan if margin.value is None else margin.value
            if margin.why:
                reasons.setdefault(name, {}).update(dict.fromkeys(runs.indices[own].tolist(), margin.why))
    return Runs(runs.size, runs.indices[kept], {name: each[kept] for name, each in values.items()}, {}, reasons)
