"""Turns the rows of a CSV file into numbers, with a point or a comma as the decimal mark."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import Invalid, Where
from ..units import parse_quantity
from .cells import Cells, Rows
from .header_units import in_si
from .layout import Column, CsvLayout
from .text import Chunk, chunks

THREADS = 2  # as many as the one that reads the file can keep busy

_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
_THOUSANDS = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_DURATION = re.compile(r"[-+]?\d{1,15}(\.\d{0,30})?(e[-+]?\d\d?)? ?(sec|[mu]?s|min)")
_TIME_OF_DAY = re.compile(r"(?:(\d{1,6}) days? )?(\d{1,6}):(\d\d):(\d\d)(?:(?:[.,]|:(?=\d{3}$))(\d+))?")


class Batch(NamedTuple):
    """Some rows of a file: where each is written, its values, and its label if there is a column of them."""

    lines: np.ndarray
    values: np.ndarray
    labels: list[str]


class NumberParser:
    """Reads cells as SI numbers. In the `sparse` columns an empty one is NaN, and `time` may hold times of day.

    Both a point and a comma are taken as decimal. `check_marks` then refuses a file that leaves 1,234 in doubt.
    """

    def __init__(
        self,
        layout: CsvLayout,
        scaled: list[tuple[Column, Decimal]],
        labels: Column | None = None,
        sparse: Sequence[Column] = (),
        time: Column | None = None,
    ) -> None:
        self.layout = layout
        self.columns = [column for column, _ in scaled]
        self.labels = labels
        used = [column for column, _ in scaled] + ([labels] if labels else [])
        self.least = max([layout.least, *(column.position + 1 for column in used)])  # cells in a row
        self.clock = time if time and time.position in layout.clocks else None
        self.numeric_at = np.flatnonzero([column != self.clock for column in self.columns])
        self.numeric = [self.columns[i] for i in self.numeric_at]
        self.positions = np.array([column.position for column in self.numeric], int)
        self.is_sparse = np.isin(self.positions, [column.position for column in sparse])
        self.by_scale = defaultdict[Decimal, list[int]](list)
        for i, (column, scale) in enumerate(scaled):
            if scale != 1 and column != self.clock:
                self.by_scale[scale].append(i)
        self.decimal = {mark for mark in ".," if _shows_decimal(mark, layout.numbers)}
        # By mark, the numeric columns in which one of its uses has to be decimal; and in the others, its first use.
        self.settled = {mark: np.zeros(len(self.numeric), bool) for mark in ".,"}
        self.doubts: dict[tuple[Column, str], tuple[str, Where]] = {}

    def batches(self, path: Path) -> Iterator[Batch]:
        """The rows under the heading, in order. Raises `Invalid` at a bad one."""
        ahead = deque[Future[tuple[Batch, Rows, str]]]()
        with closing(chunks(path, self.layout, self.least)) as source, ThreadPoolExecutor(THREADS) as pool:
            while True:
                ahead.extend(pool.submit(self._parse, chunk) for chunk in islice(source, THREADS + 1 - len(ahead)))
                if not ahead:
                    return
                batch, rows, marks = ahead.popleft().result()
                if len(batch.lines):
                    self._note_marks(rows, marks)
                    yield batch

    def check_marks(self) -> None:
        """Refuse a number like 1,234, unless the rest of the file shows that its mark is decimal."""
        for (column, mark), (cell, where) in self.doubts.items():
            if self._marks() != {mark}:
                found = f"{cell} in {column.name} may mean {cell.replace(mark, '')} or {cell.replace(mark, '.')}"
                raise Invalid(f"{found}. Remove thousands separators, or write {cell}0 if it is a decimal.", where)

    def _marks(self) -> set[str]:
        """The decimal marks that the file has shown so far, or else the usual one."""
        # A spreadsheet that separates with semicolons may group thousands with points.
        return self.decimal or (set() if self.layout.separator == ";" else {"."})

    def _note_marks(self, rows: Rows, marks: str) -> None:
        """Note which of their marks these rows show to be decimal, and which they leave in doubt."""
        for mark in marks:
            unsettled = np.flatnonzero(~self.settled[mark])
            cells = rows.columns(self.positions[unsettled])
            for i, row in cells.first_with(mark, len(rows.lines)):
                column = self.numeric[unsettled[i]]
                texts = cells[i * len(rows.lines) + row : (i + 1) * len(rows.lines)]
                (first,) = texts[:1].tolist()
                # The mark that the file is known to use needs no more proof.
                if _shows_decimal(mark, [first] if self._marks() == {mark} else texts.tolist()):
                    self.decimal.add(mark)
                    self.settled[mark][unsettled[i]] = True
                    self.doubts.pop((column, mark), None)
                else:
                    self.doubts.setdefault((column, mark), (first, self.layout.cell_of(column, int(rows.lines[row]))))

    def _parse(self, chunk: Chunk) -> tuple[Batch, Rows, str]:
        """A chunk's values, rows and marks. It alters nothing, so that threads can do it side by side."""
        rows = Rows(chunk, self.layout, self.least)
        cells = rows.columns(self.positions)
        values = np.empty((len(rows.lines), len(self.columns)))
        values.T[self.numeric_at] = cells.numbers().reshape(len(self.numeric), len(rows.lines))
        for scale, indices in self.by_scale.items():
            values[:, indices] = in_si(values[:, indices], scale)
        if self.clock:
            values.T[[column == self.clock for column in self.columns]] = self._seconds(rows, self.clock)
        if not np.isfinite(values).all():
            self._check_gaps(rows, cells, values)
        labels = rows.columns([self.labels.position]).tolist() if self.labels else []
        return Batch(rows.lines, values, labels), rows, "".join(filter(cells.holds, ".,"))

    def _check_gaps(self, rows: Rows, cells: Cells, values: np.ndarray) -> None:
        """Refuse a value that is not finite, unless its cell is empty and may be."""
        may_be_empty = np.repeat(self.is_sparse, len(values))
        bad = ~np.isfinite(values.T[self.numeric_at]).ravel() & (cells.filled | ~may_be_empty)
        if bad.any():
            at = int(bad.argmax())
            i, row = divmod(at, len(values))
            where = self.layout.cell_of(self.numeric[i], int(rows.lines[row]))
            raise Invalid(_no_number(self.numeric[i], *cells[at : at + 1].tolist()), where)

    def _seconds(self, rows: Rows, clock: Column) -> list[float]:
        seconds = list[float]()
        try:
            seconds.extend(map(_clock_seconds, rows.columns([clock.position]).tolist()))
        except Invalid as error:
            raise Invalid(str(error), self.layout.cell_of(clock, int(rows.lines[len(seconds)]))) from None
        return seconds


def _shows_decimal(mark: str, cells: Sequence[str]) -> bool:
    return any(mark in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)


def _clock_seconds(cell: str) -> float:
    """The seconds in `1.5 sec` or `12:00:01.5`, or since 1970 in `2024-03-01 12:00:01.5`."""
    if match := _DURATION.fullmatch(cell):
        return parse_quantity(match[0])[0]
    if match := _TIME_OF_DAY.fullmatch(cell):
        days, hours, minutes, seconds, fraction = match.groups("0")
        return 86_400 * int(days) + 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
    try:
        moment = datetime.fromisoformat(cell)
    except ValueError:
        cure = "Write it like 12:00:01.5 or 2024-03-01 12:00:01.5, or as the seconds since the start."
        raise Invalid(f"cannot read the time {cell[:60]!r}. {cure}") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _no_number(column: Column, cell: str) -> str:
    cure = "Fill it in or delete the row."
    if _THOUSANDS.fullmatch(cell):
        cure = "Save the file without thousands separators."
    elif ":" in cell:
        cure = "Write plain numbers, with a time as the seconds since the start."
    elif cell:
        cure = "Correct it, delete the row, or choose only the columns that hold numbers."
    return f"expected a finite number for {column.name}, found {repr(cell[:60]) if cell else 'an empty cell'}. {cure}"
