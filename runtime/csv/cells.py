"""The cells of a CSV file's rows. NumPy finds them, and Apache Arrow reads them as numbers, both outside the GIL."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute

from ..errors import Invalid, Where, count_of
from .layout import CsvLayout
from .text import NEWLINE, QUOTE, Chunk

# It has no type annotations. Its `array`, `scalar` and `to_numpy` are avoided here, as they import pandas.
arrow: Any = pyarrow


class Cells:
    """The texts of some cells, as an Arrow array."""

    def __init__(self, array: Any) -> None:
        self.array = array
        _, offsets, data = array.buffers()
        self.offsets = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)  # of each text in `codes`
        self.codes = np.frombuffer(data, np.uint8)

    @property
    def filled(self) -> np.ndarray:
        return self.offsets[1:] > self.offsets[:-1]

    def take(self, indices: np.ndarray) -> Cells:
        chosen = arrow.Array.from_buffers(arrow.int64(), len(indices), [None, arrow.py_buffer(indices)])
        return Cells(arrow.compute.take(self.array, chosen, boundscheck=False))

    def __getitem__(self, part: slice) -> Cells:
        return Cells(self.array[part])

    def holds(self, mark: str) -> bool:
        return bool((self.codes == ord(mark)).any())

    def first_with(self, mark: str, height: int) -> Iterable[tuple[int, int]]:
        """Each column that has this character, and the first row in which it does. A column has `height` cells."""
        found = np.flatnonzero(self.codes[: self.offsets[-1]] == ord(mark))
        following = found.searchsorted(self.offsets[::height])
        firsts = found[following[:-1][np.diff(following) > 0]]
        return (divmod(cell, height) for cell in (self.offsets.searchsorted(firsts, "right") - 1).tolist())

    def tolist(self) -> list[str]:
        return [text.replace('""', '"') for text in self.array.to_pylist()]

    def numbers(self) -> np.ndarray:
        """The nearest double to each. It is NaN for an empty cell, and for all from the first that is no number on."""
        filled = self.filled
        texts = self if filled.all() else self.take(np.flatnonzero(filled))
        array = texts.array
        if (commas := texts.codes == ord(",")).any():
            points = texts.codes + commas.view(np.uint8) * (ord(".") - ord(","))
            array = _strings(points, texts.offsets)
        if texts.codes.max(initial=0) > 127:
            array = arrow.compute.replace_substring(array, "−", "-")
        read = _leading_doubles(array)
        if len(read) == len(filled):
            return read
        values = np.full(len(filled), np.nan)
        values[np.flatnonzero(filled)[: len(read)]] = read
        return values


class Rows:
    """A chunk's rows that are not empty. Raises `Invalid` if one has fewer than `least` cells, or unnamed ones."""

    def __init__(self, chunk: Chunk, layout: CsvLayout, least: int) -> None:
        self._cells, ends = _split(chunk.text, layout.separator)
        widths = np.diff(ends, prepend=0)
        self._firsts = ends - widths
        self.lines = chunk.lines
        filled = self._cells.filled[::2]
        kept = filled[self._firsts]
        used = widths
        if not kept.all() or widths.max() > layout.most:
            # The cells up to the last that is filled.
            used = np.maximum.reduceat(filled * np.arange(1, len(filled) + 1), self._firsts) - self._firsts
            # A lone "" is no empty row, but how a missing value is written in a file of one column.
            kept = (used > 0) | (widths == 1)
        misfits = kept & ((widths < least) | (used > layout.most))
        if misfits.any():
            row = int(misfits.argmax())
            cells = self._cells.take(2 * np.arange(self._firsts[row], ends[row])).tolist()
            raise _misfit(cells, int(self.lines[row]), layout)
        self._firsts = self._firsts[kept]
        self.lines = self.lines[kept]

    def columns(self, positions: Sequence[int] | np.ndarray) -> Cells:
        """The cells of these columns, one column after another."""
        return self._cells.take(np.add.outer(2 * np.array(positions, int), 2 * self._firsts).ravel())


def _split(text: bytes, separator: str) -> tuple[Cells, np.ndarray]:
    """The cells with no quotes or spaces around them, and how many there are up to the end of each row.

    Each cell is followed by what lies between it and the next, so that the text need not be copied.
    """
    if not separator.isascii():
        text = text.replace(separator.encode(), b"\x1f")
        separator = "\x1f"
    codes = _single_spaced(text) if separator == " " else np.frombuffer(text, np.uint8)
    is_end = (codes == ord(separator)) | (codes == NEWLINE)
    if QUOTE in text:
        marks = np.flatnonzero(is_end | (codes == QUOTE))
        is_quote = codes[marks] == QUOTE
        ends = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    else:
        ends = np.flatnonzero(is_end)
    offsets = np.zeros(2 * len(ends) + 1, np.int32)
    offsets[1::2] = ends
    offsets[2::2] = ends + 1
    if QUOTE in text:
        is_quoted = codes[offsets[:-1:2]] == QUOTE
        offsets[:-1:2] += is_quoted
        offsets[1::2] -= is_quoted
    array = _strings(codes, offsets)
    if not text.isascii() or any(space in text for space in b" \t\v\f" if space != ord(separator)):
        array = arrow.compute.utf8_trim_whitespace(array)
    return Cells(array), np.flatnonzero(codes[ends] == NEWLINE) + 1


def _single_spaced(text: bytes) -> np.ndarray:
    """Lines of aligned columns, with only the first of the spaces after each cell."""
    codes = np.frombuffer(b"\n" + text, np.uint8)
    is_space = codes == ord(" ")
    return codes[1:][~(is_space[1:] & (is_space | (codes == NEWLINE))[:-1])]


def _strings(codes: np.ndarray, offsets: np.ndarray) -> Any:
    return arrow.StringArray.from_buffers(len(offsets) - 1, arrow.py_buffer(offsets), arrow.py_buffer(codes))


def _leading_doubles(array: Any) -> np.ndarray:
    """The numbers before the first text that is none. Arrow does not say which that is, so it is found by halving."""
    try:
        return np.from_dlpack(array.cast(arrow.float64())) if len(array) else np.empty(0)
    except arrow.ArrowInvalid:
        half = len(array) // 2
        read = _leading_doubles(array[:half])
        return np.concatenate([read, _leading_doubles(array[half:])]) if 0 < half == len(read) else read


def _misfit(cells: list[str], line: int, layout: CsvLayout) -> Invalid:
    cure = "Complete the row or delete it."
    if len(cells) > layout.most:
        cure = "Name every column."
        if layout.separator == ",":
            cure += " If the commas are decimal, separate cells with ; and start the file with `sep=;`."
    found = f"{layout.separator.join(cells)[:60]!r} has {count_of(len(cells), 'cell')}"
    header = f"the header on line {layout.heading.line} has {layout.most}"
    return Invalid(f"{found}, but {header}. {cure}", Where(layout.file, line, min(len(cells), layout.most) + 1))
