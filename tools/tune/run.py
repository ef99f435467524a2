"""A search from start to end: check what is asked, score the graph as it stands, search, and check the winner."""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime import Fault, Graph, GraphError, Invalid
from ...runtime.document import check_argument
from ...runtime.errors import suggest
from ...runtime.graph import check_graph, run_options
from ...runtime.plan import Plan, revised_plan
from ..sweep import Evaluator, Grid, at_least_one
from .other_seeds import confirm
from .result import Tuning
from .score import Goal, Score
from .search import Search
from .space import Candidate
from .trials import Trials
from .varied import choose

if TYPE_CHECKING:
    from distributed import Client

MOST_CASES = 1_000
MOST_RUNS = 100_000  # of one candidate


class TuneInterrupted(KeyboardInterrupt):
    """A signal ended a search early. `result` holds the best so far."""

    def __init__(self, result: Tuning, number: int) -> None:
        super().__init__(f"after {result.candidates} candidates")
        self.result = result
        self.signal = number


def tune(
    graph: Graph,
    minimise: str | None = None,
    *,
    maximise: str | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    vary: str | Sequence[str] | None = None,
    fixed: Collection[str] = (),
    over: Mapping[str, Iterable[Any]] = {},
    seeds: int = 1,
    seed: Any = None,
    candidates: int | None = None,
    workers: int | None = None,
    cluster: str | Client | None = None,
    duration: Any = None,
    report: Callable[[str, int, int], None] = lambda *_: None,
    signals: Sequence[int] = (signal.SIGINT,),
) -> Tuning:
    """Search the `tunable` ranges for the best mean of a metric over some cases, with every bound kept in each.

    Bad input raises `GraphError` or `Invalid` before any run. If nothing keeps the bounds, the result has not `passed`.

    Parameters
    ----------
    minimise, maximise
        The name of a metric. Give one of them, in either spelling.
    vary
        The params to search, or elements like "Q.1". If left out, the controller's tunable ones that are not `fixed`.
    over, seeds
        The cases, as in `sweep`. Every candidate is run in all of them.
    seed
        The first seed, and that of the search itself; the graph's own if left out.
    candidates
        About how many sets of values to try; if left out, 160 for each varied number, and at least 800.
    workers, cluster, duration, report, signals
        As in `sweep`.
    """
    started = time.perf_counter()
    check_graph(graph)
    check_argument("over", over, Mapping, 'a mapping of params to their values, like {"load": [1, 2]}')
    cases = Grid(over, seeds)
    inputs = _check_cases(graph.plan, cases)
    plan = graph.plan.with_params(cases.params(0))
    if Graph(plan).ticks(duration) == math.inf:
        raise Invalid("the runs of a search have to end. Give a duration other than forever.")
    goal = _goal(plan, cases, [(minimise, 1), (minimize, 1), (maximise, -1), (maximize, -1)])
    varied = choose(plan, None if vary is None else _names("vary", vary), over, _names("fixed", fixed))
    space = varied.space
    budget = None if candidates is None else at_least_one("candidates", candidates)
    first = run_options(plan, seed).seed
    settings = {"workers": workers, "cluster": cluster, "duration": duration, "report": report}

    with Evaluator(Graph(plan), **settings, signals=signals) as evaluator:
        trials = Trials(evaluator, space, goal, inputs)

        def run(batch: list[Candidate]) -> list[Score]:
            report(_standing(search.best), min(search.spent, search.budget), search.budget)
            return trials.run(batch, range(first, first + cases.seeds))

        def run_again(candidate: Candidate, others: range) -> Score:
            report("Checking on other seeds", search.budget, search.budget)
            return trials.run([candidate], others)[0]

        search = Search(space, run, budget, first)
        (before,) = search.score([space.start])
        result = Tuning(graph, duration, varied, before, before)
        try:
            search.explore()
            result.without_effect = search.finish()
            if passing := [score for score in search.ranked() if score.passed]:
                result.after, result.checked = confirm(passing, space.start, run_again)
                result.best = passing[0]
        except KeyboardInterrupt as stop:
            raise TuneInterrupted(result, stop.args[0] if stop.args else signal.SIGINT) from None
        except Fault as fault:  # a worker or the cluster is lost, or an input has changed
            fault.result = result
            raise
        finally:
            if not result.checked:
                result.after = search.best or before
            result.candidates = len(search.scores)
            result.runs = trials.runs
            result.in_python = trials.in_python
            result.workers = evaluator.used
            result.seconds = time.perf_counter() - started
    return result


def _names(argument: str, names: Any) -> list[str]:
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    for name in listed:
        check_argument(argument, name, str, 'the names of params, like ["kp", "ki"]')
    return listed


def _check_cases(plan: Plan, cases: Grid) -> set[Path]:
    """Refuse a case that would fail every candidate. Returns the files that the runs may read again."""
    if cases.points > MOST_CASES or cases.runs > MOST_RUNS:
        found = f"each candidate would have {cases.points:,} cases and {cases.runs:,} runs"
        raise Invalid(f"{found}, and the limits are {MOST_CASES:,} and {MOST_RUNS:,}. Use fewer values or seeds.")
    inputs = set[Path]()
    for case in range(cases.points):
        try:
            found = revised_plan(plan, cases.params(case))
        except GraphError as error:
            raise cases.error_at(case, error) if cases.axes else error from None
        found.refuse_devices("Tune on a simulated rig.")
        inputs.update(found.inputs)
    return inputs - {Path(plan.document.where.file)}


def _goal(plan: Plan, cases: Grid, asked: list[tuple[str | None, int]]) -> Goal:
    given = [(name, sign) for name, sign in asked if name is not None]
    names = [metric.name for metric in plan.metrics]
    if not names:
        raise Invalid("the graph has no metrics, so there is nothing to tune for. Add some under `metrics`.")
    if len(given) != 1:
        raise Invalid(f"expected one metric to minimise or to maximise, found {len(given)}. {suggest('', names)}")
    name, sign = given[0]
    check_argument("minimise" if sign > 0 else "maximise", name, str, "the name of a metric")
    if name not in names:
        raise Invalid(f"the graph has no metric {name[:60]!r}. {suggest(name, names)}")
    return Goal(plan.metrics, names.index(name), sign, cases)


def _standing(best: Score | None) -> str:
    if best and best.passed:
        return f"Searching, {best.goal} {best.mean}"
    return "Searching for values that keep the bounds"
