"""The errors that blockrun raises, the gathering of mistakes in the input, and helpers that word them."""

from __future__ import annotations

import bisect
import difflib
import re
import traceback
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from . import limits

MOST_SHOWN = 50  # problems in one message
MOST_COMPARED = 100  # names that a misspelt one is compared with, at each of its ends
SURE_LIKENESS = 0.75  # at which a misspelt key is read as the right one

# The name that a message starts with, and any dotted name that is not a file's.
_BLOCK_NAMES = re.compile(r"^[\w.-]+|\b[^\W\d][\w-]*(\.[\w-]+)++(?!:\d)")


class Where(NamedTuple):
    """A place in the input. Paths written there are relative to `folder`."""

    file: str
    line: int = 0
    column: int = 0
    folder: Path = Path()

    def __str__(self) -> str:
        return ":".join(str(part) for part in self[:3] if part)


class Problem(NamedTuple):
    """One mistake in the input, and its place."""

    where: Where
    message: str

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"


class BlockrunError(Exception):
    """The base of every error that blockrun raises for bad input or a failed run."""


class Invalid(BlockrunError, ValueError):
    """One mistake in the input. A block's `setup` raises it, with `param` naming the parameter to point at."""

    def __init__(self, message: str, where: Where | None = None, *, param: str = "") -> None:
        super().__init__(message)
        self.where = where
        self.param = param


@contextmanager
def located(where: Where) -> Iterator[None]:
    """Give this place to an `Invalid` that is raised inside, unless it has a place already."""
    try:
        yield
    except Invalid as error:
        error.where = error.where or where
        raise


class GraphError(BlockrunError, ValueError):
    """Every problem found in the input, before anything has run. In `problems`, like ones are merged."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.unmerged = list(problems)
        self.problems = sorted(_merged(self.unmerged), key=lambda problem: problem.where[:3])
        super().__init__(self.problems)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems[:MOST_SHOWN]]
        if len(self.problems) > MOST_SHOWN:
            lines.append(f"... and {len(self.problems) - MOST_SHOWN} more")
        return "\n".join(lines)


def _merged(problems: Iterable[Problem]) -> list[Problem]:
    """Merge the problems that one line of a file causes in each of its copies or users."""
    alike: dict[tuple[Where, str], list[Problem]] = {}
    for problem in dict.fromkeys(problems):
        alike.setdefault((problem.where, _BLOCK_NAMES.sub("", problem.message)), []).append(problem)
    return [
        Problem(first.where, f"{first.message} (And {len(others):,} more like it.)") if others else first
        for first, *others in alike.values()
    ]


class _TooManyProblems(GraphError):
    """Ends the checks, where going on would only cost time."""

    def __str__(self) -> str:
        return f"{super().__str__()}, and checking stopped there."


class Reported(Exception):
    """Abandons a check whose failure follows from a problem that is reported already."""


class Fault(BlockrunError, RuntimeError):
    """The run had to stop. When `Graph.run` raises it, `result` holds what was logged until then."""

    result: object = None


class Problems(list[Problem]):
    """Gathers mistakes, so that one refusal lists them all."""

    def __init__(self) -> None:
        super().__init__()
        self._places: set[Where] = set()

    def add(self, where: Where, message: str) -> None:
        self.append(Problem(where, message))
        self._places.add(where)
        if len(self._places) >= limits.PROBLEMS:
            raise _TooManyProblems(self)

    def at(self, where: Where, subject: str = "") -> _Collector:
        """A context manager that adds any mistake raised inside to the problems, and carries on after it."""
        return _Collector(self, where, subject)

    def raise_any(self) -> None:
        if self:
            raise GraphError(self)


@dataclass
class _Collector(AbstractContextManager["_Collector"]):
    """What `Problems.at` returns. As a `contextmanager` it would cost a tenth of a large graph's load."""

    problems: Problems
    where: Where
    subject: str

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if error is None or isinstance(error, _TooManyProblems):
            return False
        if isinstance(error, Invalid):
            self.problems.add(error.where or self.where, f"{self.subject}: {error}" if self.subject else str(error))
        elif isinstance(error, GraphError):
            self.problems.extend(error.unmerged)
        return isinstance(error, Invalid | GraphError | Reported)


def closest_name(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """The known name that is most like a misspelt one, if any is like enough. Letter case is ignored."""
    folded = {option.casefold(): option for option in known}
    name = name[:100].casefold()
    options = list(folded)
    if len(options) > MOST_COMPARED:  # a slip leaves the start or the end of a name whole
        backwards = _neighbours(name[::-1], [option[::-1] for option in options])
        options = _neighbours(name, options) + [option[::-1] for option in backwards]
    close = difflib.get_close_matches(name, options, n=1, cutoff=likeness)
    return folded[close[0]] if close else None


def _neighbours(name: str, options: list[str]) -> list[str]:
    options = sorted(options)
    start = max(0, bisect.bisect(options, name) - MOST_COMPARED // 2)
    return options[start : start + MOST_COMPARED]


def suggest(name: str, known: Iterable[str], most: int = 12) -> str:
    """The advice that follows an unknown name: the likely one, or else the choices."""
    known = list(known)
    if close := closest_name(name, known):
        return f"Did you mean {close}?"
    if not known:
        return "There are none."
    return f"Choose from {', '.join(known[:most])}{', ...' if len(known) > most else '.'}"


def encodable(text: str) -> str:
    """Text that any library takes: the undecodable bytes of a file's name are replaced."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def count_of(number: int, noun: str) -> str:
    """A number with its noun, like `1 input` or `2,000 values`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_exception(error: BaseException, file: str | None) -> str:
    """One line for an exception from a user's code, with the last line it passed in `file`."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {error}{place}"
