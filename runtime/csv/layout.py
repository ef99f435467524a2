"""Works out from the top of a CSV file how it is laid out: its separator, its header and its columns."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import median_low
from typing import NamedTuple

from ..errors import Invalid, Where, located
from .header_units import read_unit
from .instruments import Heading, check_is_table, instrument_heading

_NUMBER = re.compile(r"[-+−]?(?:\d+(?:,\d+|\.\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
# A time of day, perhaps after a date, or a duration as MATLAB and pandas write it.
_CLOCK_TEXT = re.compile(r"(?:\d.{4,20}[ T])?\d+:\d\d.{0,30}|[-+\d.e]+ ?(?:sec|[mu]?s|min)")
_HOLDS_DECIMAL = re.compile(r"(?<![\w.])\d+[.,]\d")
_MISSING = re.compile(r"[-+]?(?:nan|inf)|n/?a|null|none|#[a-z/0]+[!?]|#n/a|#{2,}", re.IGNORECASE)
# A spreadsheet's #N/A or #DIV/0! in the first column is a bad cell, and no comment.
_COMMENT = re.compile(r"\s*#(?!N/A|NV\b|[A-Z/0]+[!?]|#+[,;\t])")
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\w\n])"?[,;\s]*', re.IGNORECASE)
_BRACKETS = re.compile(r"(.*?) ?[(\[\uff08] ?([^()\[\]]*?) ?[)\]\uff09]")
_TIME = re.compile(
    r"(t|time|time[_ ]?stamp)(?:(?: in | ?/ ?|[_ ]|(?<=[ep])(?=..))"
    r"([mµμun]?s|[mun]?secs?|(?:milli|micro|nano)?seconds|millis|micros))?",
    re.IGNORECASE,
)
_TOOLS_TIMES = {"__time": "s", "%time": "ns"}  # PlotJuggler's and rostopic's
_BODY = 20  # so many of the sample's last rows stand for the data, as its first rows may be a preamble


class Row(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    """A column of the file. For the header `angle (deg)`, the stem is `angle` and the remark is `deg`."""

    position: int
    header: str
    stem: str
    remark: str
    name: str  # valid as a name, and distinct in its file
    given: str = ""  # the unit that it was chosen with, which overrules the remark


class CsvLayout(NamedTuple):
    """What the top of a file shows of its form."""

    file: str
    separator: str
    heading: Heading
    columns: list[Column]
    least: int  # a row has from this many cells
    most: int  # to this many, not counting empty ones at its end
    numbers: list[str]  # some from every column, as written
    notes: list[Column]  # those that hold words alone at the top of the file, and an unnamed first one
    clocks: set[int]  # the positions of those that hold times as text there, like 12:00:01
    top: list[Row]  # the first rows of data

    def header_of(self, column: Column) -> Where:
        return self.cell_of(column, self.heading.line)

    def cell_of(self, column: Column, line: int) -> Where:
        return Where(self.file, line, column.position + 1)


def is_skipped(line: str) -> bool:
    """Whether a line is empty or a comment."""
    return line.isspace() or bool(_COMMENT.match(line))


def split(lines: Iterable[str], separator: str, file: str, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is neither empty nor a comment. `lines` follow the line `after`."""
    for line, _, cells in records(("" if is_skipped(line) else line for line in lines), separator, file, after):
        # A lone "" is no empty row, but how a missing value is written in a file of one column.
        if len(cells) == 1 or "".join(cells).strip():
            yield line, cells


def records(lines: Iterable[str], separator: str, file: str, after: int) -> Iterator[tuple[int, int, list[str]]]:
    """The first line, last line and cells of every row. Raises `Invalid` at a quote that is left open."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            # A cell may have several lines, but if they look like rows, a stray quote has swallowed them.
            if reader.line_num > start and any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error
            yield after + start, after + reader.line_num, cells
            start = reader.line_num + 1
    except csv.Error:
        message = "a cell that starts here takes in the rows below it, or is far too long. Close or remove its quote."
        raise Invalid(message, Where(file, after + start)) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(_NUMBER.fullmatch(part) for line in cell.split("\n")[1:] for part in line.split(separator)[:2])


def find_layout(lines: Sequence[str], file: str) -> CsvLayout:
    """Work out the layout from the file's first lines."""
    check_is_table(lines, file)
    separator = _separator(lines, file)
    lines = ["" if _SEPARATOR_LINE.fullmatch(line) else line for line in lines]
    rows = _rows(lines, separator, file)
    body = [(row, numeric) for row in rows[-_BODY:] if (numeric := _numeric(row))]
    if not body:
        found = f"this is {separator.join(rows[-1].cells)[:60]!r}" if rows else "the file is empty"
        where = Where(file, rows[-1].line if rows else 0)
        raise Invalid(f"expected a header like `t,angle` and then rows of numbers, but {found}. Check the file.", where)

    # An instrument's preamble has numbers too, but not in the places where the data have them.
    lead = min(numeric[0] for _, numeric in body)
    least = median_low(numeric[-1] + 1 for _, numeric in body)
    full = (i for i, row in enumerate(rows) if len(row.cells) >= least and lead in _numeric(row))
    first = next(full, rows.index(body[0][0]))
    with located(Where(file)):
        heading = instrument_heading(rows) or _heading(rows, first, least, lines, separator, file)
    top = [row for row in rows if row.line > heading.end]
    most = len(heading.names)

    # Between spaces a cell cannot be empty, so in a short row the others have moved.
    least = most if separator == " " else min(least, most)
    columns = _columns(heading, top, Where(file, heading.line))
    if not columns:
        raise Invalid("the header names no column of samples. Export the file again.", Where(file, heading.line))
    numbers = [row.cells[i] for row, numeric in body for i in numeric]
    notes = [column for column in columns if _holds_words(column, top) or not (column.header or column.position)]
    clocks = {i for i in range(most) if any(map(_CLOCK_TEXT.fullmatch, cells_of(i, top[:1])))}
    return CsvLayout(file, separator, heading, columns, least, most, numbers, notes, clocks, top)


def _heading(rows: list[Row], first: int, least: int, lines: Sequence[str], separator: str, file: str) -> Heading:
    """The header and its units, above the first row of numbers, which has the index `first`."""
    header, units = _header(rows[:first], least)
    if not header or len(header.cells) < least:  # numpy.savetxt writes its header as a comment
        bare = [line.lstrip("# ") if _COMMENT.match(line) else "" for line in lines[: rows[first].line]]
        comments = _rows(bare, separator, file)
        if comments and len(comments[-1].cells) == len(rows[first].cells) and _is_header(comments[-1]):
            header = comments[-1]
            units = None
    if not header:
        message = f"expected a header above these numbers. Add a line like `t{separator}angle` that names each column."
        raise Invalid(message, Where(file, rows[first].line))
    return Heading(header.line, (units or header).line, header.cells, units.cells if units else [])


def cells_of(position: int, rows: list[Row]) -> list[str]:
    """The cells of one column that are not empty."""
    return [cell for row in rows for cell in row.cells[position : position + 1] if cell]


def _holds_words(column: Column, rows: list[Row]) -> bool:
    cells = (cell for row in rows for cell in row.cells[column.position : column.position + 1] if cell)
    are_words = (cell[0].isalpha() and not _MISSING.fullmatch(cell) for cell in cells)
    return next(are_words, False) and all(are_words)


def _rows(lines: Sequence[str], separator: str, file: str) -> list[Row]:
    rows = [Row(line, list(map(" ".join, map(str.split, cells)))) for line, cells in split(lines, separator, file)]
    for row in rows:
        while row.cells and not row.cells[-1]:
            row.cells.pop()
    return [row for row in rows if row.cells]


def _numeric(row: Row) -> list[int]:
    return [i for i, cell in enumerate(row.cells) if _NUMBER.fullmatch(cell)]


def _separator(lines: Sequence[str], file: str) -> str:
    """The separator that is declared, or else the one that sets the most numbers apart. A comma loses a tie."""
    if declared := next(filter(None, map(_SEPARATOR_LINE.fullmatch, lines)), None):
        return declared[1]
    if declared := re.match(r"LabVIEW Measurement([\t,])", "".join(lines[:1])):
        return declared[1]
    last = [line[:2000] for line in lines if re.search(r"\d", line) and not _COMMENT.match(line)][-_BODY:]

    def numbers(separator: str) -> int:
        return sum(len(_numeric(row)) for line in last for row in _rows([line], separator, file))

    best = max("\t;,|", key=numbers)
    return best if numbers(best) or not numbers(" ") else " "


def _is_header(row: Row) -> bool:
    values = _numeric(row) or any(map(_MISSING.fullmatch, row.cells))
    return _names_time(row) or (not values and any(map(str.isalpha, "".join(row.cells))))


def _names_time(row: Row) -> bool:
    return any(is_time(_stem_and_remark(cell)[0]) for cell in row.cells)


def _header(above: list[Row], width: int) -> tuple[Row | None, Row | None]:
    """Among the rows above the numbers, the header and the row of units under it."""
    candidates = [i for i, row in enumerate(above) if _is_header(row)]
    wide = [i for i in candidates if len(above[i].cells) >= width]
    if not candidates:
        return None, None
    # `about 1.5` under a header is a spoilt first row, and not the header under a title.
    plain = [i for i in wide if _names_time(above[i]) or not any(map(_HOLDS_DECIMAL.search, above[i].cells))]
    at = (plain or wide or candidates)[-1]
    if at - 1 in wide and _is_units(above[at], above[at - 1]):
        at -= 1
    has_units = at + 1 < len(above) and _is_units(above[at + 1], above[at])
    return above[at], above[at + 1] if has_units else None


def _is_units(row: Row, header: Row) -> bool:
    cells = [cell for cell in row.cells if cell]
    if _names_time(row) or len(row.cells) > len(header.cells) or any(row.cells[i] != "1" for i in _numeric(row)):
        return False
    known = [cell for cell in cells if read_unit(cell) or cell[0] in "(["]
    # One letter is weak evidence: A and m are also what people call their columns.
    timed = _names_time(header) and (bool(known) or set(cells) == {"-"})
    return timed or known == cells or any(len(cell) > 1 for cell in known)


def _columns(heading: Heading, rows: list[Row], where: Where) -> list[Column]:
    columns: list[Column] = []
    for i, header in enumerate(heading.names):
        if i >= heading.skipped and (header or _holds_data(i, rows)):
            stem, remark = _stem_and_remark(header or f"column {i + 1}")
            if under := "".join(heading.units[i : i + 1]).strip("()[] -"):
                if not read_unit(remark):
                    stem = stem if remark == under or is_time(stem) else header or stem
                    remark = under
                elif read_unit(under) not in (None, read_unit(remark)):
                    message = f"{stem} is in {remark}, but the row under it says {under}. Remove one of the two."
                    raise Invalid(message, where._replace(column=i + 1))
            # A remark that is no unit stays in the name, which then shows that nothing was converted.
            name = stem if read_unit(remark) or is_time(stem) else f"{stem} {remark}"
            columns.append(Column(i, header, stem, remark, element_name(name)))
    names = number_duplicates([column.name for column in columns])
    return [column._replace(name=name) for column, name in zip(columns, names, strict=True)]


def _holds_data(position: int, rows: list[Row]) -> bool:
    """Whether a column with no header is neither empty nor the row numbers that pandas and R write first."""
    cells = cells_of(position, rows)
    if position == 0 and cells and cells[0] in ("0", "1"):
        return cells != [str(int(cells[0]) + i) for i in range(len(cells))]
    return bool(cells)


def _stem_and_remark(header: str) -> tuple[str, str]:
    if header in _TOOLS_TIMES:
        return "time", _TOOLS_TIMES[header]
    match = _TIME.fullmatch(header)
    return (match[1], match[2] or "") if match else key_and_unit(header)


def element_name(header: str) -> str:
    """A header as a valid name for an element: `kf.x.gyro` becomes `kf_x_gyro`."""
    return "_".join(re.findall(r"\w[\w-]*", header))[:90] or "column"


def key_and_unit(key: str) -> tuple[str, str]:
    """Split `q (deg)` into `q` and `deg`. With no brackets, the unit is empty."""
    match = len(key) < 200 and _BRACKETS.fullmatch(key)
    return (match[1], match[2]) if match else (key, "")


def is_time(stem: str) -> bool:
    return stem.lower() in ("t", "time")


def number_duplicates(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with those that repeat numbered: x_1, x_2."""
    counts = Counter(names)
    last = Counter[str]()
    made = list[str]()
    for name in names:
        new = name
        while counts[name] > 1 and new in counts:
            last[name] += 1
            new = f"{name}_{last[name]}"
        made.append(new)
    return tuple(made)
