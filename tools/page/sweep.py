"""The report of a sweep: the diagram, each metric over the params, and the runs."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from ...runtime import Graph
from ...runtime.document import check_argument, path_argument
from ...runtime.files import check_output
from ...runtime.graph import check_graph
from ..printing import show_beside
from ..suffixes import HTML
from .graph import describe, without_folders
from .html_file import save
from .signals import Signals

if TYPE_CHECKING:  # the sweep's door loads its worker pool, which the report of a run does not need
    from ..sweep import Sweep, SweepAxis

MOST_RUNS = 20_000


def report_sweep(graph: Graph, result: Sweep, path: str | os.PathLike[str]) -> None:
    """Write the HTML report of the result of `sweep(graph, ...)`."""
    from ..sweep import Sweep

    check_graph(graph)
    check_argument("result", result, Sweep, "what `sweep` returns")
    path = path_argument("path", path)
    plan = graph.plan.with_params(result.grid.params(0))
    grid = result.grid
    check_output(path, HTML, plan.inputs)
    data = describe(plan, Signals({}))
    swept = {axis.name for axis in grid.axes}
    data["params"] = [param for param in data["params"] if param[0] not in swept]
    counts = {"done": result.done, "failed": result.failed, "broken": result.broken}
    data |= {name: int(runs.sum()) for name, runs in counts.items()}
    data["at"] = {name: np.ravel(runs.sum(-1)).tolist() for name, runs in counts.items()}
    data |= {"rate": plan.rate, "rig": plan.rig, "planned": grid.runs, "seeds": grid.seeds, "seconds": result.seconds}
    # Where there are too many, those that went wrong are the ones to keep.
    wrong = (result.failed | result.broken).ravel()
    listed = np.concatenate([np.flatnonzero(wrong), np.flatnonzero(result.done.ravel() & ~wrong)])[:MOST_RUNS]
    data["runs"] = [_run(graph, result, index) for index in sorted(listed.tolist())]
    data |= {"axes": list(map(_axis, grid.axes)), "metrics": [_metric(result, name) for name in result]}
    save(path, data, ("sweep_plot", "sweep_table", "sweep"))


def _axis(axis: SweepAxis) -> dict[str, Any]:
    found: dict[str, Any] = {"name": axis.name, "labels": list(map(without_folders, axis.labels))}
    if numbers := axis.numbers:
        found |= {"values": [value / numbers.scale for value in numbers.si], "unit": numbers.unit}
    return found


def _metric(result: Sweep, name: str) -> dict[str, Any]:
    """A metric's statistics and bounds at each point, in its own unit."""
    unit, scale = result.unit(name)
    above, below = result.bounds(name)
    arrays = {"mean": result.mean(name), "std": result.std(name), "above": above, "below": below}
    with np.errstate(over="ignore"):
        values = {key: np.ravel(array / scale).tolist() for key, array in arrays.items()}
    return {
        "name": name,
        "unit": unit,
        "lacking": np.ravel(result.done.sum(-1) - result.count(name)).tolist(),
        "broke": np.ravel(result.broke[name].sum(-1)).tolist() if name in result.broke else [],
        "shown": [_rounded(result, name, point, mean) for point, mean in enumerate(np.ravel(arrays["mean"]).tolist())],
        **values,
    }


def _rounded(result: Sweep, name: str, point: int, value: float) -> float:
    """A value in its metric's unit, rounded to the digits that tell it from the point's bounds."""
    return float(show_beside(value, result.bounds_at(name, point), result.unit(name)[1]))


def _run(graph: Graph, result: Sweep, index: int) -> dict[str, Any]:
    point, repeat = divmod(index, result.grid.seeds)
    run = result.run_at(index)
    return {
        "point": point,
        "seed": str(result.first_seeds[point] + repeat),
        "values": [float(array[run]) / result.unit(name)[1] for name, array in result.items()],
        "shown": [_rounded(result, name, point, float(array[run])) for name, array in result.items()],
        "broken": [name for name, broke in result.broke.items() if broke[run]],
        "fault": run in result.faults and without_folders(result.faults[run], graph.plan),
    }
