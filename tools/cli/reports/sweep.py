"""What `blockrun sweep` gives: a table or JSON with an entry per point, and CSV with a row per run."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.table import Column, Table
from rich.text import Text

from ....runtime.errors import count_of
from ....runtime.files import atomic_write
from ....runtime.plan import UNSTABLE
from ...printing import as_options, one_line, plain_console, print_unsqueezed, show_beside
from ...sweep import Sweep

MOST_ROWS = 200
MOST_FAULTS = 3
ROWS_AT_ONCE = 4096  # of a CSV file


def print_report(title: str, result: Sweep, stopped_by: str) -> None:
    console = plain_console()
    grid = result.grid
    size = f"{count_of(grid.points, 'point')} × {count_of(grid.seeds, 'seed')}"
    console.print(Text.assemble((title, "bold"), "  ", size, ", mean ± standard deviation" if grid.seeds > 1 else ""))
    print_unsqueezed(console, _table(result))
    console.print()
    for note, style in _notes(result, stopped_by):
        console.print(note, style=style, soft_wrap=True)


def heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def broke_at(result: Sweep, name: str) -> np.ndarray:
    """At each point, whether any run broke the bound of this metric."""
    return np.asarray(result.broke.get(name, np.zeros(result.shape, bool)).any(axis=-1))


def _counts(result: Sweep) -> dict[str, np.ndarray]:
    return {"runs": result.done.sum(axis=-1), "failed": result.failures, "broken": result.broken.sum(axis=-1)}


def _table(result: Sweep) -> Table:
    axes = result.grid.axes
    counts = _counts(result)
    shown = np.flatnonzero(counts["runs"])[:MOST_ROWS]
    columns = [
        (axis.name, [Text(one_line(axis.labels[at], 60)) for at in indices[shown]])
        for axis, indices in zip(axes, result.grid.along_axes(), strict=True)
    ]
    columns += [(heading(name, result.unit(name)[0]), _statistics(result, name, shown)) for name in result]
    columns.append(("runs", [Text(f"{n:,}") for n in np.ravel(counts["runs"])[shown]]))
    for name in ("broken", "failed"):
        columns.append((name, [Text(f"{n:,}", "bold red" if n else "dim") for n in np.ravel(counts[name])[shown]]))
    headers = [Column(Text(name), justify="right", no_wrap=True) for name, _ in columns]
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    return table


def _statistics(result: Sweep, name: str, shown: np.ndarray) -> list[Text]:
    scale = result.unit(name)[1]
    arrays = result.mean(name), result.std(name), result.count(name), result.done.sum(axis=-1), broke_at(result, name)
    cells = []
    for point in shown.tolist():
        mean, std, counted, runs, red = (np.asarray(array).item(point) for array in arrays)
        missing = "unstable" if result.reasons.get(name, {}).get(point) == UNSTABLE.why else "none"
        text = show_beside(mean, result.bounds_at(name, point), scale) if counted else missing
        if counted > 1:
            text += f" ± {std / scale:.2g}"
        left_out = f" ({counted:,} of {runs:,})" if 0 < counted < runs else ""
        cells.append(Text.assemble((text, "red" if red else ""), (left_out, "yellow")))
    return cells


def _notes(result: Sweep, stopped_by: str) -> Iterator[tuple[str, str]]:
    grid = result.grid
    done = int(result.done.sum())
    rows = int(result.done.any(axis=-1).sum())
    if rows > MOST_ROWS:
        yield f"{rows - MOST_ROWS:,} more points are not shown; -o and --json give them all.", "dim"
    for name, broke in result.broke.items():
        if broke.any():
            yield f"{name} broke its bound in {broke.sum():,} of {count_of(done, 'run')}.", "red"
    yield from ((note, "yellow") for note in _unmeasured(result))
    if result.faults:
        yield f"{len(result.faults):,} of {count_of(done, 'run')} failed. A failed run is in no mean.", "red"
    for point in map(int, np.flatnonzero(result.failures)[:MOST_FAULTS]):
        repeat = int(result.failed[grid.indices(point)].argmax())
        which = ", ".join(filter(None, [grid.describe(point), f"seed {result.first_seeds[point] + repeat}"]))
        yield f"  {one_line(which, 200)}: {one_line(result.faults[*grid.indices(point), repeat], 500)}", ""
    for name, reason in list(result.in_python.items())[:MOST_FAULTS]:
        yield f"{name} ran as Python, not compiled: {reason}", "yellow"
    if stopped_by:
        yield f"Stopped by {stopped_by} after {done:,} of {count_of(grid.runs, 'run')}.", "yellow"
    if stopped_by and done and result.journal:
        yield "The same command goes on from there.", "yellow"
    pace = f"in {result.seconds:,.2f} s on {count_of(result.workers, 'worker')}"
    earlier = f", and {result.resumed:,} from the interrupted sweep" if result.resumed else ""
    yield f"{count_of(done - result.resumed, 'run')} {pace}{earlier}.", ""


def _unmeasured(result: Sweep) -> Iterator[str]:
    """Why each margin or step has no value, at the first point where the table does not say."""
    for name, reasons in sorted(result.reasons.items()):
        if points := [point for point, why in reasons.items() if why != UNSTABLE.why]:
            first = min(points)
            where = one_line(result.grid.describe(first), 200) or "this point"
            yield f"{name} has no value at {where}. {as_options(one_line(reasons[first], 500))}"


def save_csv(path: Path, result: Sweep) -> None:
    axes = result.grid.axes
    params = [np.array(_cells(axis.values), object) for axis in axes]
    broken = result.broken
    with atomic_write(path) as file, io.TextIOWrapper(file, "utf-8", "replace", newline="") as text:
        text.write(_line(_cells(_header(result))))
        for start in range(0, result.grid.runs, ROWS_AT_ONCE):
            runs = start + np.flatnonzero(result.done.ravel()[start : start + ROWS_AT_ONCE])
            *indices, repeats = np.unravel_index(runs, result.shape)
            columns = [cells[at].tolist() for cells, at in zip(params, indices, strict=True)]
            columns.append(list(map(str, result.first_seeds[runs // result.grid.seeds] + repeats.astype(object))))
            columns += [_cells(array.take(runs).tolist()) for array in result.values()]
            columns.append(
                np.select([result.failed.take(runs), broken.take(runs)], ["failed", "broken"], "ok").tolist()
            )
            columns.append(_messages(result, runs))
            text.writelines(map(_line, zip(*columns, strict=True)))


def _messages(result: Sweep, runs: np.ndarray) -> list[str]:
    """For each run, the cell with its fault, or with the metrics that broke their bounds."""
    messages = np.full(len(runs), "", object)
    for name, broke in result.broke.items():
        messages[broke.take(runs)] += f" {name}"
    texts = [message[1:] for message in messages]
    for row in np.flatnonzero(result.failed.take(runs)):
        texts[row] = result.faults[result.run_at(runs[row])]
    cells = {text: _text_cell(text) for text in set(texts)}
    return [cells[text] for text in texts]


def as_json(result: Sweep, stopped: bool) -> dict[str, Any]:
    grid = result.grid
    counts = _counts(result)

    def records(columns: dict[str, Any]) -> list[dict[str, Any]]:
        """A mapping for each point, from a list or an array for each key."""
        lists = [column if isinstance(column, list) else np.ravel(column).tolist() for column in columns.values()]
        rows = zip(*lists, strict=True) if lists else [()] * grid.points
        return [dict(zip(columns, row, strict=True)) for row in rows]

    pairs = zip(grid.axes, grid.along_axes(), strict=True)
    params = {axis.name: np.array(axis.values, object)[indices] for axis, indices in pairs}
    metrics = {
        name: records({"mean": result.mean(name), "std": result.std(name), "count": result.count(name)})
        for name in result
    }
    points = records({"params": records(params), **counts, "metrics": records(metrics)})
    totals = {key: int(array.sum()) for key, array in counts.items()}
    report = {"planned": grid.runs, **totals, "passed": result.passed and not stopped, "points": points}
    return report | {key: getattr(result, key) for key in ("seconds", "workers", "in_python", "resumed")}


def _header(result: Sweep) -> list[str]:
    """The names of the CSV columns. A param or metric that shares its name with another gets a prefix."""
    params = [axis.name for axis in result.grid.axes]
    own = ["seed", "status", "message"]
    metrics = [f"metric.{name}" if name in params + own else name for name in result]
    return [*(f"param.{name}" if name in own else name for name in params), own[0], *metrics, *own[1:]]


def _cells(column: list[float] | list[str]) -> list[str]:
    if column and isinstance(column[0], str):
        return [_text_cell(str(text)) for text in column]
    return [cell if cell != "nan" else "" for cell in map(repr, column)]


def _text_cell(text: str) -> str:
    if text.lstrip().startswith(("=", "+", "-", "@")):  # a spreadsheet would take these for the start of a formula
        text = f"'{text}"
    return '"{}"'.format(text.replace('"', '""')) if re.search('[",\r\n]', text) else text


def _line(cells: Iterable[str]) -> str:
    return ",".join(cells) + "\r\n"
