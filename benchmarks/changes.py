"""Times changes of params: `with_params`, `set`, and the set-up of a sweep's points, each beside a new plan."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from report import GRAPHS, row

from blockrun.runtime import load
from blockrun.runtime.document import NumberColumn, param_nodes
from blockrun.runtime.engine import Retuner, Structure

# A graph, a param, its value, and how many points to set up. The last two solve a Riccati equation at each.
CASES = [
    ("motor_pid", "kp", 30, 10_000),
    ("cbi_lift", "payload", 2.9, 10_000),
    ("quadrotor", "m", 1, 10_000),
    ("cbi_lift", "R", 3, 100),
    ("furuta", "m", 0.024, 100),
]


def measure(_: Path) -> None:
    for case in CASES:
        _changes(*case)


def _changes(name: str, param: str, value: float, points: int) -> None:
    graph = load(GRAPHS / f"{name}.yaml")
    structure = Structure(graph.plan)
    changes = [{param: number} for number in np.linspace(value, 1.1 * value, 50).tolist()]
    nodes = list(map(param_nodes, changes))

    def beside(what: str, revised: list[float], anew: list[float]) -> None:
        note = f"a new plan takes {min(anew) / min(revised):.1f} times as long; the first call {revised[0]:.2g} ms"
        row(f"{name}, {param}: {what}", min(revised), "ms", note=note)

    anew = _milliseconds(graph.plan.recipe.make, nodes)
    beside("with_params", _milliseconds(lambda change: graph.with_params(**change), changes), anew)
    anew = _milliseconds(lambda change: structure.change_to(graph.plan.recipe.make(change), change), nodes)
    with load(GRAPHS / f"{name}.yaml").start() as simulation:
        beside("set", _milliseconds(lambda change: simulation.set(**change), changes), anew)
    columns = {param: NumberColumn(np.linspace(value, 1.1 * value, points))}
    least = min(_milliseconds(Retuner(structure).variations, [columns] * 5))
    row(f"{name}, {param}: a point of {points:,}", 1000 * least / points, "µs")


def _milliseconds(function: Callable[[Any], object], arguments: Sequence[Any]) -> list[float]:
    """The CPU time of a call with each argument."""
    times = []
    for argument in arguments:
        started = time.process_time()
        function(argument)
        times.append(1000 * (time.process_time() - started))
    return times
