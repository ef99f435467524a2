"""What a sweep prints at its end: a row per point, and what went wrong."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rich import box
from rich.table import Column, Table
from rich.text import Text

from ...runtime.errors import count_of
from ..printing import one_line, plain_console, print_written, show_beside
from ..sweep import Sweep

MOST_ROWS = 200
MOST_FAULTS = 3


def print_table(title: str, result: Sweep, stopped_by: str, written: list[Path]) -> None:
    console = plain_console()
    grid = result.grid
    size = f"{count_of(grid.points, 'point')} × {count_of(grid.seeds, 'seed')}"
    console.print(Text.assemble((title, "bold"), "  ", size, ", mean ± standard deviation" if grid.seeds > 1 else ""))
    table = _table(result)
    # A table that is too wide runs past the edge, since squeezing it would cut digits off.
    table.width = console.measure(table, options=console.options.update_width(10**6)).maximum
    console.print("", table, "", sep="\n", crop=False)
    for note, style in _notes(result, stopped_by):
        console.print(note, style=style, soft_wrap=True)
    print_written(*written)


def heading(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _table(result: Sweep) -> Table:
    axes = result.grid.axes
    runs = np.ravel(result.done.sum(axis=-1))
    shown = np.flatnonzero(runs)[:MOST_ROWS]
    columns = [
        (axis.name, [Text(one_line(result.grid.labels(point)[axis.name], 60)) for point in shown]) for axis in axes
    ]
    columns += [(heading(name, result.unit(name)[0]), _statistics(result, name, shown)) for name in result]
    columns.append(("runs", [Text(f"{runs[point]:,}") for point in shown]))
    for name, counts in (("broken", result.broken.sum(axis=-1)), ("failed", result.failures)):
        columns.append((name, [Text(f"{n:,}", "bold red" if n else "dim") for n in np.ravel(counts)[shown]]))
    headers = [Column(Text(name), justify="right", no_wrap=True) for name, _ in columns]
    table = Table(*headers, box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True, pad_edge=False)
    for row in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*row)
    return table


def _statistics(result: Sweep, name: str, shown: np.ndarray) -> list[Text]:
    scale = result.unit(name)[1]
    broke = result.broke.get(name, np.zeros(result.shape, bool)).any(axis=-1)
    arrays = result.mean(name), result.std(name), result.count(name), result.done.sum(axis=-1), broke
    cells = []
    for point in shown.tolist():
        mean, std, counted, runs, red = (np.asarray(array).item(point) for array in arrays)
        text = show_beside(mean, result.points[point].bounds.get(name, ()), scale) if counted else "none"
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
    if result.faults:
        yield f"{len(result.faults):,} of {count_of(done, 'run')} failed. A failed run is in no mean.", "red"
    for point in map(int, np.flatnonzero(result.failures)[:MOST_FAULTS]):
        repeat = int(result.failed[grid.indices(point)].argmax())
        which = ", ".join(filter(None, [grid.describe(point), f"seed {result.points[point].seed + repeat}"]))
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
