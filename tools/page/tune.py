"""The report of a search: the params, the metrics and the responses, before and after."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runtime import Fault, Graph, GraphError
from ...runtime.document import check_argument, path_argument
from ...runtime.execute import run_to_end
from ...runtime.files import check_output
from ...runtime.plan import Plan
from ..printing import as_options
from ..suffixes import HTML
from ..trace import Trace
from .graph import describe, without_folders
from .html_file import pack, save
from .signals import Signals

if TYPE_CHECKING:  # its door loads the worker pool, which the report of a run does not need
    from ..tune import Tuning

MOST_CASES = 8
MOST_CURVES = 12


def report_tuning(result: Tuning, path: str | os.PathLike[str]) -> None:
    """Write the HTML report of what `tune` returned. A few cases are run again, for their signals."""
    from ..tune import Tuning

    check_argument("result", result, Tuning, "what `tune` returns")
    path = path_argument("path", path)
    cases = result.after.goal.cases
    plan = result.start.plan.with_params(cases.params(0))
    check_output(path, HTML, plan.inputs)
    with suppress(GraphError):  # the graph may have refused every candidate
        plan = plan.with_params(result.nodes)

    def worded(texts: list[str]) -> list[str]:
        return [without_folders(as_options(text), plan) for text in texts]

    data = describe(plan, Signals({}))
    shown_elsewhere = {*result.nodes, *(axis.name for axis in cases.axes)}
    data["params"] = [param for param in data["params"] if param[0] not in shown_elsewhere]
    data |= {"rate": plan.rate, "rig": plan.rig, "goal": str(result.after.goal), "seeds": cases.seeds}
    data |= {name: getattr(result, name) for name in ("passed", "candidates", "runs", "seconds")}
    data |= {"found": result.after.passed, "checked": bool(result.checked), "columns": list(result.scores)}
    data |= {"notes": worded([result.verdict, *result.problems, *result.warnings, *result.left_alone])}
    data["changes"] = [worded(list(change)) for change in result.changes]
    data["metrics"] = [
        {"name": name, "cells": [(str(each), each.holds) for each in readings], "demand": readings[1].demand}
        for name, readings in result.comparison
    ]
    data["caseCount"] = cases.points
    failing_first = np.argsort(result.after.cases_passed, kind="stable").tolist()
    data["cases"] = [_case(result, case) for case in failing_first[:MOST_CASES]]
    save(path, data, ("tune",))


def _case(result: Tuning, case: int) -> dict[str, Any]:
    cases = result.after.goal.cases
    responses = {}
    for name, params in (("before", {}), ("after", result.nodes)):
        with suppress(Fault, GraphError):  # the notes tell of these
            responses[name] = _curves(result, result.start.plan.with_params(cases.params(case) | params))
    return {"name": without_folders(cases.describe(case)), **responses}


def _curves(result: Tuning, plan: Plan) -> list[dict[str, Any]]:
    """The key signals on the search's first seed, up to any fault. Each point gives its least and greatest value."""
    plan.refuse_devices("Tune on a simulated rig.")
    plan = plan.adapted(Plan.watching_metrics)
    graph = Graph(plan)
    trace = Trace(plan)
    with graph.start(seed=result.after.seeds.start) as simulation:
        run_to_end(simulation, graph.ticks(result.duration), [trace], ())
    times = trace.times()
    step = float(times[1]) if len(times) > 1 else 1 / plan.rate
    return [
        {"name": curve.name, "unit": curve.unit, "step": step, "values": pack(np.column_stack([curve.low, curve.high]))}
        for curve in (trace.curves()[:MOST_CURVES] if len(times) else [])
    ]
