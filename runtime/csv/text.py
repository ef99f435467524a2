"""The text of a CSV file: its top as lines, and the rest in chunks of whole rows."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from ..errors import Invalid, Where
from .layout import CsvLayout, is_skipped, records, split

MOST_BYTES = 5_000_000_000
LONGEST_LINE = 1_000_000
NEWLINE, QUOTE = b'\n"'
ALIKE = 20  # so many rows with the same number of decimals show that a program wrote them

# In characters. Chunks start small and double, so that the top of a file can be judged without the rest.
FIRST_CHUNK = 2**12
CHUNK = 2**19

_CUT_NUMBER = re.compile(r"\s*[-+−]?(?:[.,]|[\d.,]+[eE][-+]?)?")
_LAST_DECIMALS = re.compile(r"\d\.(\d+)\s*$")


class Chunk(NamedTuple):
    """Whole rows in UTF-8, and the line on which each starts. A cell that has a quote is quoted, as in RFC 4180."""

    text: bytes
    lines: np.ndarray


def top_lines(path: Path, count: int) -> list[str]:
    with _opened(path) as file:
        return list(islice(_lines(file), count))


def chunks(path: Path, layout: CsvLayout, least: int) -> Generator[Chunk, None, None]:
    """The rows under the heading. A last one that was cut off before it had `least` cells is left out."""
    done = layout.heading.end
    size = FIRST_CHUNK
    above = deque[str](maxlen=ALIKE)
    with _opened(path) as file:
        deque(islice(_lines(file), done), maxlen=0)
        while text := file.read(size) + next(_lines(file), ""):
            end = text.rfind("\n") + 1
            above += _last_lines(text, end)
            unended = iter([text[end:]] if end < len(text) else [])
            chunk, done = _find_rows(text[:end], done, chain(unended, _lines(file)), layout)
            if len(chunk.lines):
                yield chunk
            last = next(unended, "")
            if last and (cells := _last_row(last, done + 1, above, layout, least)):
                yield Chunk(_written(cells, layout.separator), np.array([done + 1]))
            size = min(2 * size, CHUNK)


def _find_rows(text: str, done: int, below: Iterator[str], layout: CsvLayout) -> tuple[Chunk, int]:
    """The rows in the lines after the line `done`, and the last line's number. An open quote takes lines `below`."""
    data = text.encode()
    codes = np.frombuffer(data, np.uint8)
    ends = np.flatnonzero(codes == NEWLINE) + 1
    starts = np.r_[0, ends][:-1]

    def line(i: int) -> str:
        return data[starts[i] : ends[i]].decode()

    for i in np.flatnonzero(ends - starts > LONGEST_LINE).tolist():
        _check_length(line(i), layout.file)
    is_untidy = (codes[starts] <= ord(" ")) & (codes[ends - 2] <= ord(" ")) | (ends - starts == 1)
    if b"#" in data:
        is_untidy[ends.searchsorted(np.flatnonzero(codes == ord("#")), "right")] = True
    if QUOTE in data:
        is_untidy |= _has_odd_quotes(codes, ends, layout.separator)

    is_row = np.ones(len(ends), bool)
    parts = list[bytes]()
    taken = copied = 0  # lines and bytes
    for i in np.flatnonzero(is_untidy).tolist():
        if i < taken:
            continue
        parts.append(data[copied : starts[i]])
        taken = i + 1
        if is_skipped(line(i)):
            is_row[i] = False
        else:
            lines = chain(map(line, range(i, len(ends))), below)
            _, last, cells = next(records(lines, layout.separator, layout.file, done + i))
            parts.append(_written(cells, layout.separator))
            taken = last - done
            is_row[i + 1 : taken] = False
        copied = ends[min(taken, len(ends)) - 1]
    return Chunk(b"".join([*parts, data[copied:]]), done + 1 + np.flatnonzero(is_row)), done + max(taken, len(ends))


def _has_odd_quotes(codes: np.ndarray, ends: np.ndarray, separator: str) -> np.ndarray:
    """For each line, whether it may have a quote that is not one of a pair around a whole cell."""
    quotes = np.flatnonzero(codes == QUOTE)
    through = quotes.searchsorted(ends)
    counts = np.diff(through, prepend=0)
    is_odd = counts % 2 == 1
    if is_odd.any():
        quotes = quotes[np.repeat(~is_odd, counts)]
    outside = codes[np.r_[quotes[::2] - 1, quotes[1::2] + 1]]
    astray = (outside != ord(separator)) & (outside != NEWLINE)
    if astray.any():
        is_odd[ends.searchsorted(np.r_[quotes[::2], quotes[1::2]][astray], "right")] = True
    return is_odd


def _written(cells: list[str], separator: str) -> bytes:
    """A row as a `Chunk` holds it."""
    return (separator.join('"' + cell.replace('"', '""') + '"' for cell in cells) + "\n").encode()


def _last_lines(text: str, end: int) -> list[str]:
    """The last few lines before `end` that are neither empty nor comments."""
    found = list[str]()
    while end and len(found) < ALIKE:
        start = text.rfind("\n", 0, end - 1) + 1
        if not is_skipped(text[start:end]):
            found.append(text[start:end])
        end = start
    return found[::-1]


def _last_row(last: str, line: int, above: deque[str], layout: CsvLayout, least: int) -> list[str]:
    """The cells of a last line with no line break; none if some are lost. Raises `Invalid` if a number is cut off."""
    _check_length(last, layout.file)
    _, cells = next(split([last], layout.separator, layout.file, line - 1), (line, []))
    if not cells or len(cells) - bool(_CUT_NUMBER.fullmatch(cells[-1][:100])) < least:
        return []
    *before, decimals = map(_last_decimals, chain(above, [last]))
    if len(before) == ALIKE and len(set(before)) == 1 and decimals < before[0] and last[-1] in "0123456789.":
        found = f"the file ends in {cells[-1].strip()!r}, with fewer decimals than the rows above"
        cure = "If it was cut off, delete the line. If it is whole, add a line break after it."
        raise Invalid(f"{found}. {cure}", Where(layout.file, line, len(cells)))
    return cells


def _last_decimals(line: str) -> int:
    match = _LAST_DECIMALS.search(line[-100:])
    return len(match[1]) if match else 0


def _lines(file: TextIO) -> Iterator[str]:
    while line := file.readline(LONGEST_LINE + 1):
        _check_length(line, os.path.normpath(file.name))
        yield line


def _check_length(line: str, file: str) -> None:
    if len(line) > LONGEST_LINE:
        raise Invalid(f"a line has more than {LONGEST_LINE:,} characters. Give each sample its own line.", Where(file))


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    """Open a file, and refuse what is no file of UTF-8 text."""
    name = os.path.normpath(path)
    try:
        if path.exists() and not path.is_file():
            raise Invalid(f"{name} is a folder, a pipe or a device. Name a saved CSV file.")
        if path.stat().st_size > MOST_BYTES:
            raise Invalid(f"the file is larger than {MOST_BYTES / 1e9:g} GB. Split it.", Where(name))
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise Invalid(f"cannot read {name}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        found = f"it has the byte 0x{error.object[error.start]:02X}"
        raise Invalid(f"this is not UTF-8 text: {found}. Save it as CSV UTF-8.", Where(name)) from None
