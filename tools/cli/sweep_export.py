"""A sweep for other programs: CSV with a row per run, and JSON with an entry per point."""

from __future__ import annotations

import csv
import io
import math
from pathlib import Path

import numpy as np
import orjson

from ...runtime.files import atomic_write
from ..sweep import Sweep


def save_csv(path: Path, result: Sweep) -> None:
    with atomic_write(path) as file, io.TextIOWrapper(file, "utf-8", "replace", newline="") as text:
        writer = csv.writer(text)
        writer.writerow(map(_cell, _header(result)))
        for point, checked in enumerate(result.points):
            indices = result.grid.indices(point)
            params = result.grid.values(point).values()
            for repeat in map(int, np.flatnonzero(result.done[indices])):
                run = (*indices, repeat)
                broken = " ".join(name for name, broke in result.broke.items() if broke[run])
                status = "failed" if result.failed[run] else "broken" if broken else "ok"
                values = [float(array[run]) for array in result.values()]
                row = [*params, checked.seed + repeat, *values, status, result.faults.get(run, broken)]
                writer.writerow(map(_cell, row))


def to_json(result: Sweep, stopped: bool) -> str:
    counts = {"runs": result.done.sum(axis=-1), "failed": result.failures, "broken": result.broken.sum(axis=-1)}
    statistics = {
        name: {"mean": result.mean(name), "std": result.std(name), "count": result.count(name)} for name in result
    }

    def at(point: int, arrays: dict[str, np.ndarray]) -> dict[str, float]:
        return {key: array.item(point) for key, array in arrays.items()}

    points = [
        {"params": result.grid.values(point), **at(point, counts)}
        | {"metrics": {name: at(point, arrays) for name, arrays in statistics.items()}}
        for point in range(result.grid.points)
    ]
    totals = {key: int(array.sum()) for key, array in counts.items()}
    report = {"planned": result.grid.runs, **totals, "passed": result.passed and not stopped, "points": points}
    report |= {"seconds": result.seconds, "workers": result.workers, "in_python": result.in_python}
    report |= {"resumed": result.resumed}
    return orjson.dumps(report).decode()


def _header(result: Sweep) -> list[str]:
    """A param or metric whose name another column has too is told apart by a prefix."""
    params = [axis.name for axis in result.grid.axes]
    own = ["seed", "status", "message"]
    metrics = [f"metric.{name}" if name in params + own else name for name in result]
    return [*(f"param.{name}" if name in own else name for name in params), own[0], *metrics, *own[1:]]


def _cell(value: float | str) -> str:
    if isinstance(value, str):  # a spreadsheet would take these for the start of a formula
        return f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) else value
    return "" if math.isnan(value) else repr(value)
