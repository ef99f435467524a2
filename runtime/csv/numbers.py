"""Turns the rows of a CSV file into numbers, with a point or a comma as the decimal mark."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np

from ..errors import Invalid, Where
from ..units import parse_quantity
from .layout import Column, CsvLayout

_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
_THOUSANDS = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")
_DURATION = re.compile(r"[-+]?\d{1,15}(\.\d{0,30})?(e[-+]?\d\d?)? ?(sec|[mu]?s|min)")
_TIME_OF_DAY = re.compile(r"(?:(\d{1,6}) days? )?(\d{1,6}):(\d\d):(\d\d)(?:(?:[.,]|:(?=\d{3}$))(\d+))?")
_LAST_DECIMALS = re.compile(r"\d\.(\d+)\s*$")
ALIKE = 20  # so many rows with the same number of decimals show that a program wrote them

Parsed = tuple[np.ndarray, Sequence[str]]  # a row of values, and a label if any, for each row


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
        self.scaled, self.labels = scaled, labels
        self.sparse = set(sparse)
        used = [column for column, _ in scaled] + ([labels] if labels else [])
        self.least = max([layout.least, *(column.position + 1 for column in used)])  # cells in a row
        self.clock = time if time and time.position in layout.clocks else None
        self.decimal = {mark for mark in ".," if _shows_decimal(mark, layout.numbers)}
        # By column and mark: its first use, or None once one of its uses has to be decimal.
        self.doubts: dict[tuple[Column, str], tuple[str, Where] | None] = {}

    def parse_plain(self, lines: list[str]) -> Parsed | None:
        """Read lines with NumPy, several times as fast as `parse`. None unless all are whole rows, free of doubt."""
        text = "".join(lines)
        marks = self._marks()
        separator = self.layout.separator.strip(" ") or None
        doubtful = {".", ","} - {separator, *(marks if len(marks) == 1 else ())}
        kinds = {column.position: "f8" for column, _ in self.scaled}
        width = len(lines[0].split(separator))
        whole_rows = width >= self.least and not text.isspace() and text[-1] == "\n"
        if self.clock or not whole_rows or any(odd in text for odd in ('"', "#", *doubtful)):
            return None
        if self.labels and kinds.setdefault(self.labels.position, "O") != "O":
            return None
        if separator != "," and "," in text:
            if self.labels:  # whose commas must stay
                return None
            lines = [line.replace(",", ".") for line in lines]
        try:
            fields = [(str(i), kinds.get(i, "O" if i >= self.layout.most else "U1")) for i in range(width)]
            rows = np.loadtxt(lines, fields, comments=None, delimiter=separator, ndmin=1)
        except ValueError:
            return None
        values = np.empty((len(rows), len(self.scaled)))
        for i, (column, scale) in enumerate(self.scaled):
            values[:, i] = in_si(rows[str(column.position)], scale)
        unnamed = any(any(rows[str(i)]) for i in range(self.layout.most, width))
        if len(rows) < len(lines) or unnamed or not np.isfinite(values).all():
            return None
        return values, rows[str(self.labels.position)].tolist() if self.labels else ()

    def parse(self, rows: Sequence[list[str]], lines: Sequence[int]) -> Parsed:
        """Read rows of cells, at these line numbers. Only this takes gaps and times of day, and finds a bad cell."""
        cells = list(zip(*rows, strict=False))
        values = np.empty((len(rows), len(self.scaled)))
        for i, (column, scale) in enumerate(self.scaled):
            values[:, i] = self._column(column, cells[column.position], lines, scale)
        return values, cells[self.labels.position] if self.labels else ()

    def _column(self, column: Column, cells: Sequence[str], lines: Sequence[int], scale: Decimal) -> np.ndarray:
        if column == self.clock:
            places = (self.layout.cell_of(column, line) for line in lines)
            return np.array(list(map(_clock_seconds, cells, places)))
        text = "".join(cells)
        for mark in ".,":
            if mark not in text:
                continue
            if _shows_decimal(mark, cells):
                self.decimal.add(mark)
                self.doubts[column, mark] = None
            elif (column, mark) not in self.doubts:
                i = next(i for i, cell in enumerate(cells) if mark in cell)
                self.doubts[column, mark] = cells[i].strip(), self.layout.cell_of(column, lines[i])
        values = _floats(cells, scale)
        if values is None and column in self.sparse and not all(map(str.strip, cells)):
            rows = [i for i, cell in enumerate(cells) if cell.strip()]
            values = np.full(len(cells), np.nan)
            if rows:
                values[rows] = self._column(column, [cells[i] for i in rows], [lines[i] for i in rows], scale)
        if values is None:
            i = next(i for i, cell in enumerate(cells) if _floats([cell], scale) is None)
            raise Invalid(_no_number(column, cells[i].strip()), self.layout.cell_of(column, lines[i]))
        return values

    def _marks(self) -> set[str]:
        """The decimal marks that the file has shown so far, or else the usual one."""
        # A spreadsheet that separates with semicolons may group thousands with points.
        return self.decimal or (set() if self.layout.separator == ";" else {"."})

    def check_marks(self) -> None:
        """Refuse a number like 1,234, unless the rest of the file shows that its mark is decimal."""
        for (column, mark), doubt in self.doubts.items():
            if doubt and self._marks() != {mark}:
                cell, where = doubt
                found = f"{cell} in {column.name} may mean {cell.replace(mark, '')} or {cell.replace(mark, '.')}"
                raise Invalid(f"{found}. Remove thousands separators, or write {cell}0 if it is a decimal.", where)


def is_cut_short(line: str, above: Collection[str]) -> bool:
    """Whether a line ends in a number with fewer decimals than end every one of the lines above."""
    *before, last = (len(match[1]) if (match := _LAST_DECIMALS.search(each[-100:])) else 0 for each in [*above, line])
    return len(before) >= ALIKE and len(set(before)) == 1 and last < before[0] and line[-1] in "0123456789."


def _shows_decimal(mark: str, cells: Sequence[str]) -> bool:
    return any(mark in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)


def _floats(cells: Sequence[str], scale: Decimal) -> np.ndarray | None:
    """The cells in SI, if every one is a finite number."""
    text = "\0".join(cells)
    try:
        values = np.array(text.replace(",", ".").replace("−", "-").split("\0"), dtype=float)
    except ValueError:
        return None
    values = in_si(values, scale)
    return values if len(values) == len(cells) and "_" not in text and np.isfinite(values).all() else None


def _clock_seconds(cell: str, where: Where) -> float:
    """The seconds in `1.5 sec` or `12:00:01.5`, or since 1970 in `2024-03-01 12:00:01.5`."""
    if match := _DURATION.fullmatch(cell.strip()):
        return parse_quantity(match[0])[0]
    if match := _TIME_OF_DAY.fullmatch(cell.strip()):
        days, hours, minutes, seconds, fraction = match.groups("0")
        return 86_400 * int(days) + 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
    try:
        moment = datetime.fromisoformat(cell.strip())
    except ValueError:
        cure = "Write it like 12:00:01.5 or 2024-03-01 12:00:01.5, or as the seconds since the start."
        raise Invalid(f"cannot read the time {cell.strip()[:60]!r}. {cure}", where) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def in_si(values: np.ndarray, scale: Decimal) -> np.ndarray:
    """The values times a unit's scale."""
    # Dividing by 1000 makes 9 ms the very time of a tick, where multiplying by 0.001 does not.
    with np.errstate(over="ignore"):
        return values / float(1 / scale) if float(1 / scale).is_integer() else values * float(scale)


def _no_number(column: Column, cell: str) -> str:
    cure = "Fill it in or delete the row."
    if _THOUSANDS.fullmatch(cell):
        cure = "Save the file without thousands separators."
    elif ":" in cell:
        cure = "Write plain numbers, with a time as the seconds since the start."
    elif cell:
        cure = "Correct it, delete the row, or choose only the columns that hold numbers."
    return f"expected a finite number for {column.name}, found {repr(cell[:60]) if cell else 'an empty cell'}. {cure}"
