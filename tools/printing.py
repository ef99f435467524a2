"""Formats numbers, values and messages for people to read."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson

from ..runtime.document import Node
from ..runtime.errors import Invalid
from ..runtime.plan import UNSTABLE, Metric

if TYPE_CHECKING:
    from rich.console import Console, OverflowMethod
    from rich.table import Table

# The Python arguments that the library's messages name, and the command-line option for each.
OPTIONS = {
    "`rig=`": "--rig",
    "`log=`": "--log",
    "`save=`": "--save",
    "`realtime=True`": "--realtime",
    "`inject=`": "--inject",
    "`emulate=True`": "--emulate",
    "`lock_step=True`": "--lock-step",
    "`read_only=True`": "--read-only",
    "`clear_faults=True`": "--clear-faults",
    "`view=True`": "--view",
    "`yes=True`": "--yes",
    "`compiled=False`": "--no-compile",
    "`equilibrium=False`": "--no-equilibrium",
    '`modules="auto"`': "--modules auto",
    **{f"`{name}=`": f"--{name}" for name in ("state", "input", "output", "open", "loop", "hold", "time")},
    '`order="auto"`': "--order auto",
    **{f"`{name}=`": f"--{name}" for name in ("order", "window")},
    **{f"`{name}=`": f"--{name}" for name in ("known", "labels", "schedule", "modules", "vary", "over", "seeds")},
    "`modules=": "`--modules ",  # these two are followed by a value
    "`latency=": "`--latency ",
}


def as_options(message: str) -> str:
    """Reword a message for the command line, with an option in place of each Python argument."""
    for argument, option in OPTIONS.items():
        message = message.replace(argument, option)
    return message


def print_message(message: object) -> None:
    """Print an error, a fault or a note on standard error, worded for the command line."""
    print(as_options(str(message)), file=sys.stderr, flush=True)


def print_error(error: Invalid | OSError) -> None:
    """Print one mistake after its place in the input, or after the program's name if it has no place."""
    print_message(f"{getattr(error, 'where', None) or 'blockrun'}: {error}")


def print_json(report: object) -> None:
    """Print a command's result as one JSON object. An array becomes a list, and a complex number a pair."""
    print(as_options(orjson.dumps(report, default=_plain, option=orjson.OPT_NON_STR_KEYS).decode()))


def _plain(value: Any) -> object:
    return [value.real, value.imag] if isinstance(value, complex) else value.tolist()


def cannot_write(path: Path, error: OSError) -> str:
    return f"cannot write {path}: {error.strerror}. Make room, or choose another place."


def plain_console() -> Console:
    """A console that prints users' text as it is: no markup, emoji codes or coloured numbers."""
    from rich.console import Console  # slow to import, and `check` needs none

    return Console(highlight=False, markup=False, emoji=False)


def number_table(first: str, *others: str, overflow: OverflowMethod = "ellipsis") -> Table:
    """An empty table with these headers: names, then numbers, then text that has this `overflow`."""
    from rich.table import Column, Table

    numbers = (Column(header, justify="right") for header in others[:-1])
    return Table(Column(first, overflow="fold"), *numbers, Column(others[-1], overflow=overflow), box=None)


def print_unsqueezed(console: Console, table: Table) -> None:
    """Print a table after an empty line. One that is too wide runs past the edge, as squeezing cuts digits off."""
    table.width = console.measure(table, options=console.options.update_width(10**6)).maximum
    console.print("", table, sep="\n", crop=False)


def one_line(text: str, most: int | None = None) -> str:
    """Users' text without line breaks or control characters, which upset a terminal and which XML cannot hold."""
    text = " ".join("".join(char if char.isprintable() else " " for char in text).split())
    return text if most is None or len(text) <= most else text[: most - 3] + "..."


def print_written(*paths: Path | None) -> None:
    """Name the files that a command wrote. None stands for one that was not asked for."""
    if names := [str(path) for path in paths if path]:
        print(f"Wrote {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}")


def as_written(node: Node) -> str:
    """A value as it would be written on one line of a graph file."""
    value = node.value
    if isinstance(value, np.ndarray):
        return as_written(Node.of(value.tolist()))
    if isinstance(value, list):
        return f"[{', '.join(map(as_written, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {as_written(item)}" for key, item in value.items()) + "}"
    return node.shown() if isinstance(value, bool) else str(value)


def show_some(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def show_rate(rate: float) -> str:
    return f"{rate:.10g} Hz"


def show_bound(bound: float, scale: float) -> str:
    """A bound in the unit whose size is `scale`, without the rounding error that the change of unit leaves."""
    return f"{bound / scale:.15g}"


def show_beside(value: float, bounds: Iterable[float | None], scale: float) -> str:
    """A value with four digits, or as many more as show which side of each bound it is on."""
    shown = float(value / scale)
    if not math.isfinite(shown):
        return str(shown)
    sides = []
    for bound in bounds:
        if bound is None:
            continue
        level = float(show_bound(bound, scale))
        side = _side(value, bound)
        if _side(shown, level) != side:  # the change of unit has rounded it across
            shown = math.nextafter(level, side * math.inf) if side else level
        sides.append((level, side))
    texts = (f"{shown:.{digits}g}" for digits in range(4, 17))
    return next((text for text in texts if all(_side(float(text), at) == side for at, side in sides)), repr(shown))


def _side(value: float, bound: float) -> int:
    return int(value > bound) - int(value < bound)


def show_range(low: float, high: float) -> str:
    """A range with three digits at each end, or as many more as give two digits of its width."""
    size = max(abs(low), abs(high))
    width = high - low
    digits = min(2 + math.ceil(math.log10(size / width)), 12) if 0 < width < size else 3
    return f"{low:z.{digits}g} to {high:z.{digits}g}"


def show_score(metric: Metric, value: float | None) -> str:
    if metric.why == UNSTABLE.why:
        return "unstable"
    if metric.margin and value == math.inf:
        return "unlimited"
    if value is None:
        unfinished = {} if metric.why else {"settling_time": "not settled", "rise_time": "not risen"}
        return unfinished.get(metric.kind, "not measured")
    return f"{show_beside(value, (metric.above, metric.below), metric.scale)} {metric.unit}".strip()


def show_why(metric: Metric) -> str:
    """Why a metric could not be measured, and in which states of the machines a margin was taken, or nothing."""
    why = "" if metric.why == UNSTABLE.why else metric.why
    return f"{why} Taken {metric.margin.mode}.".strip() if metric.margin and metric.margin.mode else why


def show_demand(metric: Metric, value: float | None) -> str:
    """What a metric's bounds ask of it, or nothing if it has none."""
    bounds = {word: at for word, at in (("above", metric.above), ("below", metric.below)) if at is not None}
    limits = " and ".join(f"{word} {show_bound(at, metric.scale)} {metric.unit}".strip() for word, at in bounds.items())
    return limits and f"must be {limits}{', not equal' if value in bounds.values() else ''}"


def show_duration(seconds: float) -> str:
    unit, scale = next((pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]), ("ns", 1e-9))
    return f"{seconds / scale:,.{1 if seconds < 100 * scale else 0}f} {unit}"
