"""Reads chosen columns of a CSV file as SI numbers. In a message, a place is the line and the number of the cell."""

from __future__ import annotations

import os
import re
from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import Invalid, Where, count, suggest
from ..units import Unit, parse_unit
from .table_layout import Column, find_layout, is_time, read_unit, split

MOST_BYTES = 5_000_000_000
MOST_LINES = 20_000_000
MOST_VALUES = 200_000_000  # lines times the columns that are read
LONGEST_LINE = 1_000_000
TOP_LINES = 200  # the data must start within these

_BATCH = 500  # rows, few enough for their text to stay in the processor's cache
_SECOND = parse_unit("s")[1]
_TWO_MEANINGS = {"g": "grams or gravities", "min": "minutes or a minimum"}
_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
_THOUSANDS = re.compile(r"[-+−]?\d{1,3}([.,'\s]\d{3})+([.,]\d+)?")


class Samples(NamedTuple):
    times: np.ndarray | None  # in seconds and never decreasing, if the file has a time column
    values: np.ndarray  # finite, in SI, a row per sample
    labels: list[str]  # a text per sample, if a column was named for them
    lines: np.ndarray  # where each sample is written


class CsvFile:
    """Making one reads only the top of the file, which settles the columns. `read` goes through the rest."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, os.path.normpath(path)
        self._ends_in_mid_line = False
        with closing(self._lines()) as lines:
            self._layout = find_layout(list(islice(lines, TOP_LINES)), self.file)
        self.columns = self._layout.columns
        times = [column for column in self.columns if is_time(column.stem)]
        times = [column for column in times if column.stem != "T"] or times  # beside a time, T is something else
        if len(times) > 1:
            message = f"both {times[0].header!r} and {times[1].header!r} could give the times. Rename one."
            raise Invalid(message, self._at_header(times[1]))
        self.time = times[0] if times else None

    def column(self, key: str) -> Column:
        """The column with this header (with or without its unit) or name. Letter case matters only in a tie."""
        for fold in (str, str.casefold):
            for form in ("header", "name", "stem"):
                found = [column for column in self.columns if fold(getattr(column, form)) == fold(key)]
                if len(found) == 1:
                    return found[0]
                if found:
                    names = " or ".join(column.name for column in found[:12])
                    raise Invalid(f"{self.path.name} has {len(found)} columns called {key!r}. Write {names}.")
        known = [column.stem if column.header == column.stem else column.name for column in self.columns]
        raise Invalid(f"{self.path.name} has no column {key!r}. {suggest(key, known)}")

    def unit(self, column: Column) -> Unit | None:
        """The unit of the column's values as `read` gives them, if it is known."""
        return self._conversion(column)[1]

    def read(self, columns: Sequence[Column], labels: Column | None = None) -> Samples:
        numeric = [*columns, self.time] if self.time else list(columns)
        scales = [self._conversion(column)[0] for column in numeric]
        self._check_length(len(numeric))
        least = max([self._layout.least, *(column.position + 1 for column in [*numeric, labels] if column)])
        parser = _NumberParser(self.file, self._layout.separator, self._layout.numbers)
        data, lines, texts = array("d"), array("q"), list[str]()
        rows = self._rows(least)
        while batch := list(islice(rows, _BATCH)):
            at, written = zip(*batch, strict=True)
            cells = list(zip(*written, strict=False))
            parsed = np.empty((len(at), len(numeric)))
            for i, column in enumerate(numeric):
                parsed[:, i] = parser.parse(column, cells[column.position], at, scales[i])
            data.frombytes(parsed.tobytes())
            lines.extend(at)
            texts += map(str.strip, cells[labels.position]) if labels else ()
        parser.check_marks()
        if not lines:
            raise Invalid("there is no whole row under the header. Add some.", self._at_header(self.columns[0]))

        table = np.frombuffer(data).reshape(len(lines), len(numeric))
        if self.time:
            times = table[:, -1]
            for i in np.flatnonzero(times[1:] < times[:-1])[:1]:
                found = f"the time goes back from {times[i]:.15g} s to {times[i + 1]:.15g} s"
                where = Where(self.file, lines[i + 1], self.time.position + 1)
                raise Invalid(f"{found}. Sort the rows, or keep one recording to a file.", where)
        return Samples(table[:, -1] if self.time else None, table[:, : len(columns)], texts, np.asarray(lines))

    def _at_header(self, column: Column) -> Where:
        return Where(self.file, self._layout.header_line, column.position + 1)

    def _conversion(self, column: Column) -> tuple[Decimal, Unit | None]:
        remark, where = column.remark, self._at_header(column)
        if column == self.time:
            known = read_unit(remark.lower() or "s")
            if not known or known[1] != _SECOND:
                cure = "Write s, ms, us, ns, min or h, or rename the column if it is not the time."
                raise Invalid(f"{column.stem} gives the times, but {remark!r} is no unit of time. {cure}", where)
            return known
        cure = "take it out of the header, and scale the numbers with a gain"
        if remark.lower() in _TWO_MEANINGS:
            found = f"the {remark} of {column.stem} may mean {_TWO_MEANINGS[remark.lower()]}"
            raise Invalid(f"{found}. {cure.capitalize()}.", where)
        if known := read_unit(remark):
            return known
        # Whoever wrote degs or mm/s2 expects a conversion. Degrees Celsius are no angle.
        for word in re.findall(r"[^\W\d]{2,}|°", "" if remark.endswith(("C", "F")) else remark):
            if (part := read_unit(word) or read_unit(word.removesuffix("s"))) and part[0] != 1:
                found = f"cannot read the unit {remark!r} of {column.stem}"
                raise Invalid(f"{found}. Write it like deg or mm/s^2, or {cure}.", where)
        return Decimal(1), None

    def _lines(self) -> Generator[str, None, None]:
        try:
            if self.path.exists() and not self.path.is_file():
                raise Invalid(f"{self.file} is a folder, a pipe or a device. Name a saved CSV file.")
            if self.path.stat().st_size > MOST_BYTES:
                raise Invalid(f"the file is larger than {MOST_BYTES / 1e9:g} GB. Split it.", Where(self.file))
            with self.path.open(encoding="utf-8-sig") as file:
                while line := file.readline(LONGEST_LINE + 1):
                    if len(line) > LONGEST_LINE:
                        message = f"a line has more than {LONGEST_LINE:,} characters. Give each sample its own line."
                        raise Invalid(message, Where(self.file))
                    self._ends_in_mid_line = line[-1] != "\n"
                    yield line
        except OSError as error:
            raise Invalid(f"cannot read {self.file}: {error.strerror}. Check the path.") from error
        except UnicodeDecodeError as error:
            found = f"it has the byte 0x{error.object[error.start]:02X}"
            raise Invalid(f"this is not UTF-8 text: {found}. Save it as CSV UTF-8.", Where(self.file)) from None

    def _check_length(self, width: int) -> None:
        """Counting lines is far quicker than parsing them, so a file that is too long is refused at once."""
        most, lines = min(MOST_LINES, MOST_VALUES // max(width, 1)), 0
        with self.path.open("rb") as file:
            while data := file.read(2**20):
                lines += data.count(b"\n") or data.count(b"\r")
                if lines > most:
                    found = f"the file has more than {most:,} lines, the limit for reading {count(width, 'column')}"
                    raise Invalid(f"{found}. Split it, or keep fewer rows or columns.", Where(self.file))

    def _rows(self, least: int) -> Iterator[tuple[int, list[str]]]:
        separator, most, after = self._layout.separator, self._layout.most, self._layout.body_line
        for line, cells in split(self._lines(), separator, self.file):
            if line <= after:
                continue
            if len(cells) < least and self._ends_in_mid_line:
                return  # the recording was cut off here
            if len(cells) < least or (len(cells) > most and "".join(cells[most:]).strip()):
                cure = "Complete the row or delete it."
                if len(cells) > most:
                    cure = "Name every column."
                    if separator == ",":
                        cure += " If the commas are decimal, separate cells with ; and start the file with `sep=;`."
                found = f"{separator.join(cells)[:60]!r} has {count(len(cells), 'cell')}"
                header = f"the header on line {self._layout.header_line} has {most}"
                raise Invalid(f"{found}, but {header}. {cure}", Where(self.file, line, min(len(cells), most) + 1))
            yield line, cells


class _NumberParser:
    """Takes both a point and a comma as decimal, then checks that the file bears this out where 1,234 is in doubt."""

    def __init__(self, file: str, separator: str, sample: Sequence[str]) -> None:
        self.file, self.separator = file, separator
        self.decimal = {mark for mark in ".," if _shows_decimal(mark, sample)}
        # By column and mark: its first use, or None once one of its uses has to be decimal.
        self.doubts: dict[tuple[Column, str], tuple[str, Where] | None] = {}

    def parse(self, column: Column, cells: Sequence[str], lines: Sequence[int], scale: Decimal) -> np.ndarray:
        text = "".join(cells)
        for mark in (mark for mark in ".," if mark in text):
            if _shows_decimal(mark, cells):
                self.decimal.add(mark)
                self.doubts[column, mark] = None
            elif (column, mark) not in self.doubts:
                i = next(i for i, cell in enumerate(cells) if mark in cell)
                self.doubts[column, mark] = cells[i].strip(), Where(self.file, lines[i], column.position + 1)
        values = _floats(cells, scale)
        if values is None:
            i = next(i for i, cell in enumerate(cells) if _floats([cell], scale) is None)
            raise Invalid(_no_number(column, cells[i].strip()), Where(self.file, lines[i], column.position + 1))
        return values

    def check_marks(self) -> None:
        # A spreadsheet that separates with semicolons may group thousands with points.
        decimal = self.decimal or (set() if self.separator == ";" else {"."})
        for (column, mark), doubt in self.doubts.items():
            if doubt and decimal != {mark}:
                cell, where = doubt
                found = f"{cell} in {column.name} may mean {cell.replace(mark, '')} or {cell.replace(mark, '.')}"
                raise Invalid(f"{found}. Remove thousands separators, or write {cell}0 if it is a decimal.", where)


def _shows_decimal(mark: str, cells: Sequence[str]) -> bool:
    return any(mark in cell and not _MAYBE_THOUSANDS.fullmatch(cell) for cell in cells)


def _floats(cells: Sequence[str], scale: Decimal) -> np.ndarray | None:
    """The cells in SI, if every one is a finite number."""
    text = "\0".join(cells)
    try:
        values = np.array(text.replace(",", ".").replace("−", "-").split("\0"), dtype=float)
    except ValueError:
        return None
    # Dividing by 1000 makes 9 ms the very time of a tick, where multiplying by 0.001 does not.
    with np.errstate(over="ignore"):
        values = values / float(1 / scale) if float(1 / scale).is_integer() else values * float(scale)
    return values if len(values) == len(cells) and "_" not in text and np.isfinite(values).all() else None


def _no_number(column: Column, cell: str) -> str:
    cure = "Fill it in or delete the row."
    if _THOUSANDS.fullmatch(cell):
        cure = "Save the file without thousands separators."
    elif ":" in cell:
        cure = "Write plain numbers, with a time as the seconds since the start."
    elif cell:
        cure = "Correct it, delete the row, or choose only the columns that hold numbers."
    return f"expected a finite number for {column.name}, found {repr(cell[:60]) if cell else 'an empty cell'}. {cure}"
