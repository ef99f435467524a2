"""What `blockrun tune` gives: tables or JSON of the params and the metrics, before and after."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from ....runtime.errors import count_of
from ...printing import as_options, one_line, plain_console, print_unsqueezed
from ...tune import Reading, Score, Tuning

MOST_IN_PYTHON = 3


def print_report(title: str, result: Tuning, stopped_by: str) -> None:
    console = plain_console()
    goal = result.after.goal
    size = f"{count_of(goal.cases.points, 'case')} × {count_of(goal.cases.seeds, 'seed')}"
    console.print(Text.assemble((title, "bold"), f"  the {goal}, over {size}"))
    print_unsqueezed(console, _params(result))
    print_unsqueezed(console, _metrics(result))
    console.print()
    for note, style in _notes(result, stopped_by):
        console.print(as_options(note), style=style, soft_wrap=True)


def as_json(result: Tuning, stopped: bool) -> dict[str, Any]:
    scores = {"before": result.before, "after": result.after, "checked": result.checked}
    report = {"params": result.params, "passed": result.passed, "stopped": stopped}
    report |= {name: score and _score(score) for name, score in scores.items()}
    report |= {"left": result.varied.left}
    facts = ("warnings", "candidates", "runs", "seconds", "workers", "in_python")
    return report | {key: getattr(result, key) for key in facts}


def _score(score: Score) -> dict[str, Any]:
    facts = {key: getattr(score, key) for key in ("objective", "metrics", "passed", "problems")}
    return facts | {"seeds": len(score.seeds)}


def _table(first: str, numbers: list[str], last: str) -> Table:
    return Table(first, *(Column(header, justify="right") for header in numbers), last, box=None, header_style="dim")


def _params(result: Tuning) -> Table:
    table = _table("param", ["before", "after"], "range")
    for change in result.changes:
        table.add_row(*(Text(one_line(text, 60)) for text in change))
    return table


def _metrics(result: Tuning) -> Table:
    table = _table("metric", list(result.scores), "")
    for name, readings in result.comparison:
        table.add_row(Text(name), *map(_cell, readings), Text(readings[1].demand, "dim"))
    return table


def _cell(reading: Reading) -> Text:
    return Text(f"{reading}  ") if reading.holds else Text(f"{reading} ✗", "bold red")


def _notes(result: Tuning, stopped_by: str) -> Iterator[tuple[str, str]]:
    if stopped_by:
        yield f"Stopped by {stopped_by}. These are the best values so far.", "yellow"
    yield result.verdict, "green" if result.passed else "yellow" if stopped_by else "red"
    yield from ((f"  {problem}", "red") for problem in result.problems)
    yield from ((warning, "yellow") for warning in result.warnings)
    yield from ((note, "") for note in result.left_alone)
    for name, reason in list(result.in_python.items())[:MOST_IN_PYTHON]:
        yield f"{name} ran as Python, not compiled: {reason}", "yellow"
    effort = f"{count_of(result.candidates, 'candidate')} and {count_of(result.runs, 'run')}"
    yield f"{effort} in {result.seconds:,.1f} s on {count_of(result.workers, 'worker')}.", ""
