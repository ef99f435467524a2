"""What a search gives back: the best params, how they did before and after, and what to be wary of."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...runtime import Graph
from ...runtime.document import Node, path_argument
from ...runtime.errors import count_of
from ...runtime.netlist import find_block
from ..params_file import check_params_output, plain, save_params
from ..printing import as_written
from .score import Reading, Score
from .space import Dimension
from .varied import Varied

MUCH_WORSE = 0.2  # than the best of the search, as a share of it


class ParamChange(NamedTuple):
    """A varied param or element, as text: its value before and after, and what it was allowed."""

    name: str
    before: str
    after: str
    allowed: str


@dataclass(eq=False, repr=False)
class Tuning:
    """The result of `tune`. If nothing kept the bounds, it holds the candidate that came nearest.

    Attributes
    ----------
    before, after
        The `Score` of the graph's own values and of the winner, on the seeds of the search.
    checked
        That of the winner on other seeds. None if it did not pass on the first, or the search was stopped.
    candidates, runs, seconds, workers
        How many sets of values were tried, in how many runs, how long that took and on how many cores.
    in_python
        For each block that did not compile, the reason.
    """

    start: Graph
    duration: Any
    varied: Varied
    before: Score
    after: Score
    checked: Score | None = None
    best: Score | None = None  # in the search, which may have given way to a safer one
    without_effect: list[Dimension] = field(default_factory=list)
    candidates: int = 0
    runs: int = 0
    seconds: float = 0.0
    workers: int = 1
    in_python: dict[str, str] = field(default_factory=dict)

    @property
    def params(self) -> dict[str, Any]:
        """The winner's values, with their units, as `load` and `with_params` take them."""
        return {name: plain(node) for name, node in self.nodes.items()}

    @property
    def nodes(self) -> dict[str, Node]:
        return self.varied.space.params(self.after.candidate)

    @property
    def graph(self) -> Graph:
        """The graph with the winner's values."""
        return Graph(self.start.plan.with_params(self.nodes))

    @property
    def passed(self) -> bool:
        """Whether the winner kept every bound in every case, both in the search and on other seeds."""
        return bool(self.checked and self.checked.passed)

    @property
    def verdict(self) -> str:
        bounded = self.after.has_bounds
        kept = "Every bound is kept" if bounded else "Every run gave a value"
        if self.checked:
            others = count_of(len(self.checked.seeds), "other seed")
            if self.passed:
                return f"{kept}, also on {others}."
            return f"{kept} in the search, but not on {others}. Search with more, by `seeds=`."
        if self.after.passed:
            return f"{kept}, but the search was stopped before the check on other seeds."
        return f"No candidate {'kept every bound' if bounded else 'gave a value in every run'}. These came nearest."

    @property
    def problems(self) -> list[str]:
        """Each bound that the winner breaks, with the case and by how much."""
        return (self.checked or self.after).problems

    @property
    def warnings(self) -> list[str]:
        """What may make the winner other than what was wanted."""
        return [*self.varied.warnings, *self._warnings(), *self._about_time()]

    @property
    def changes(self) -> list[ParamChange]:
        return [
            ParamChange(each.name, as_written(each.own), as_written(each.node(value)), each.allowed)
            for each, value in zip(self.varied.space.dimensions, self.after.candidate, strict=True)
        ]

    @property
    def scores(self) -> dict[str, Score]:
        """Those to show side by side, by their headings."""
        scores = {"before": self.before, "after": self.after}
        return scores | {"other seeds": self.checked} if self.checked else scores

    @property
    def comparison(self) -> list[tuple[str, Sequence[Reading]]]:
        """A name and a reading of each of the `scores`: for the objective, and then for each metric."""
        goal = self.after.goal
        means = [score.mean for score in self.scores.values()]
        metrics = zip(*(score.readings for score in self.scores.values()), strict=True)
        rows = [(readings[0].metric.name, readings) for readings in metrics]
        if not rows[goal.index][1][1].demand:  # with no bound, it is the mean again
            del rows[goal.index]
        return [(f"{goal.metric.name}, mean", means), *rows]

    @property
    def left_alone(self) -> list[str]:
        """Why each tunable param that could have been varied was not."""
        return [f"{name} was not varied, as it {reason}." for name, reason in self.varied.left.items()]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a params file: the winner's values, and the others that the graph was given, but not the cases."""
        path = path_argument("path", path)
        plan = self.start.plan
        check_params_output(path, plan.inputs)
        cases = {axis.name for axis in self.after.goal.cases.axes}
        given = {name: node for name, node in plan.overrides.items() if name not in {*cases, *self.nodes}}
        found = f"{Path(plan.document.where.file).stem}, tuned for the {self.after.goal} ({self.after.mean})"
        found += f" over {', '.join(sorted(cases))}" * bool(cases) + f", in runs of {self._seconds:g} s."
        save_params(path, given | self.nodes, f"{found} {self.verdict.partition('. ')[0].rstrip('.')}.")

    @property
    def _seconds(self) -> float:
        return self.start.ticks(self.duration) / self.start.plan.rate

    def _about_time(self) -> Iterator[str]:
        plan = self.start.plan
        lasted = f"The runs lasted {self._seconds:g} s"
        if self.after.has_bounds and plan.ticks and self.start.ticks(self.duration) < plan.ticks < math.inf:
            yield f"{lasted}, so a run of the graph's own {plan.ticks / plan.rate:g} s may still break a bound."
        for block in plan.blocks:
            if issubclass(block.declared.cls, find_block("csv_source")):
                log: Any = block.objects[0]
                end = log.times[-1] * (1 if log.timed else log.dt)
                if end < 0.99 * self._seconds - log.dt:
                    yield f"{lasted}, but {block.name} holds its last row from {end:g} s on, which would spoil a fit."

    def _warnings(self) -> Iterator[str]:
        if self.best and abs(self.after.objective - self.best.objective) > MUCH_WORSE * abs(self.best.objective):
            found = f"The best of the search, {self.best.mean}, came too near a bound on other seeds"
            yield f"{found}, and gave way. Search with more, by `seeds=`."
        for dimension, value in zip(self.varied.space.dimensions, self.after.candidate, strict=True):
            name = dimension.name
            if not dimension.allows(dimension.start):
                yield f"{name} started outside its range, so the values from before could not win."
            if dimension in self.without_effect:
                yield f"{name} had no effect on any metric."
            # A gain or a weight of 0 is a natural end, with nothing beyond it.
            elif value and value in dimension.ends and not dimension.tunable.choices:
                end = "bottom" if value == dimension.ends[0] else "top"
                yield f"{name} is at the {end} of its range. A wider one may do better."

    def __repr__(self) -> str:
        return f"Tuning(params={self.params}, objective={self.after.objective:.6g}, passed={self.passed})"
