"""What goes wrong, and where: problems in the input, and faults in a run."""

from __future__ import annotations

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

MOST_SHOWN = 50


class Where(NamedTuple):
    """A place in the input. Paths written there are relative to `folder`."""

    file: str
    line: int = 0
    column: int = 0
    folder: Path = Path()

    def __str__(self) -> str:
        return ":".join(str(part) for part in self[:3] if part)


class Problem(NamedTuple):
    where: Where
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


class Invalid(ValueError):
    """One mistake in the input. A block's `setup` raises it, with `param` naming the parameter to point at."""

    def __init__(self, message: str, where: Where | None = None, *, param: str = "") -> None:
        super().__init__(message)
        self.where, self.param = where, param


class GraphError(ValueError):
    """Every problem found in the input. Nothing has run."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(dict.fromkeys(problems), key=lambda problem: problem.where[:3])
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:MOST_SHOWN]]
        if len(self.problems) > MOST_SHOWN:
            lines.append(f"... and {len(self.problems) - MOST_SHOWN} more")
        return "\n".join(lines)


class Reported(Exception):
    """Gives up on something whose cause is among the problems already."""


class Fault(RuntimeError):
    """The run had to stop. When `Graph.run` raises it, `result` holds what was logged until then."""

    result: object = None


class Problems(list[Problem]):
    """Gathers mistakes, so that one refusal lists them all."""

    def add(self, where: Where, message: str) -> None:
        self.append(Problem(where, message))

    @contextmanager
    def at(self, where: Where, subject: str = "") -> Iterator[None]:
        """Note a mistake raised inside, and carry on after the `with`."""
        try:
            yield
        except Invalid as error:
            self.add(error.where or where, f"{subject}: {error}" if subject else str(error))
        except GraphError as error:
            self.extend(error.problems)
        except Reported:
            pass

    def raise_any(self) -> None:
        if self:
            raise GraphError(self)


def nearest(name: str, known: Iterable[str]) -> str | None:
    folded = {option.casefold(): option for option in known}
    close = difflib.get_close_matches(name.casefold(), folded, n=1, cutoff=0.6)
    return folded[close[0]] if close else None


def suggest(name: str, known: Iterable[str], most: int = 12) -> str:
    """The sentence that follows an unknown name."""
    known = list(known)
    if close := nearest(name, known):
        return f"Did you mean {close}?"
    if not known:
        return "There are none."
    return f"Choose from {', '.join(known[:most])}{', ...' if len(known) > most else '.'}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def raised(error: BaseException, file: str | None) -> str:
    """An exception from a user's code, with the last line it passed in `file`, in place of a traceback."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
