"""What the BVH and AMC readers share: a file's lines, rows of numbers, and the limits on both."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime import Invalid
from ...runtime.errors import Where, count_of
from ...runtime.files import has_more_lines

MOST_BYTES = 2_000_000_000
MOST_CHANNELS = 10_000
MOST_VALUES = 50_000_000  # frames times the channels that are read
LONGEST_LINE = 1_000_000
LARGEST_NUMBER = 1e12
_BATCH = 500  # rows

Line = tuple[int, str]  # its number and its text


class Channel(NamedTuple):
    name: str
    is_angle: bool


class NotANumber(Invalid):
    """A word where a number should be."""


class MotionText:
    """The text of a motion file, read by lines or as rows of numbers. Its errors name the line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = os.path.normpath(path)

    def error_at(self, line: int, message: str) -> Invalid:
        return Invalid(message, Where(self.file, line))

    def lines(self) -> Iterator[Line]:
        """The stripped lines with their numbers, without blank lines and comments."""
        try:
            if self.path.exists() and not self.path.is_file():
                raise Invalid(f"{self.file} is a folder, a pipe or a device. Name a saved recording.", param="file")
            if self.path.stat().st_size > MOST_BYTES:
                raise self.error_at(0, f"the file is larger than {MOST_BYTES / 1e9:g} GB. Split it.")
            with self.path.open(encoding="utf-8-sig", errors="replace") as file:
                for number, line in enumerate(iter(lambda: file.readline(LONGEST_LINE + 1), ""), 1):
                    if len(line) > LONGEST_LINE:
                        found = f"the line has more than {LONGEST_LINE:,} characters"
                        raise self.error_at(number, f"{found}. Give each frame its own line.")
                    text = line.strip()
                    if text and text[0] not in "#\x1a":  # DOS ends a file with the latter
                        yield number, text
        except OSError as error:
            raise Invalid(f"cannot read {self.file}: {error.strerror}. Check the path.", param="file") from error

    def numbers(self, line: int, words: Iterable[str], finite: bool = True) -> list[float]:
        """The words of a line as numbers, which may have a decimal comma."""
        values = []
        for word in words:
            try:
                values.append(float(word.replace(",", ".").replace("_", "?")))
            except ValueError:
                where = Where(self.file, line)
                raise NotANumber(f"expected a number, found {shown(word)}. Correct it.", where) from None
            if finite and not abs(values[-1]) <= LARGEST_NUMBER:
                expected = "expected a finite number of a likely size"
                raise self.error_at(line, f"{expected}, found {shown(word)}. Correct it.")
        return values

    def table(
        self, rows: Iterator[Line], channels: Sequence[Channel], columns: Sequence[int], lines_a_frame: int = 1
    ) -> np.ndarray:
        """The chosen columns of rows that hold a number for each channel. Only those are kept in memory."""
        if has_more_lines(self.path, MOST_VALUES // max(len(columns), 1) * lines_a_frame):
            found = f"there are more than {MOST_VALUES:,} values to read"
            raise self.error_at(0, f"{found}. Split the file, or choose fewer channels.")
        parts = [np.empty((0, len(columns)))]
        while batch := list(islice(rows, _BATCH)):
            part = self._parsed(batch, len(channels), columns)
            wild = np.argwhere(~(abs(part) <= LARGEST_NUMBER))
            if len(wild):
                row, column = wild[0]
                found = f"{channels[columns[column]].name} is {part[row, column]:g} in this frame"
                raise self.error_at(batch[row][0], f"{found}. Fill the gap, or choose other channels.")
            parts.append(part)
        return np.concatenate(parts)

    def _parsed(self, batch: list[Line], width: int, columns: Sequence[int]) -> np.ndarray:
        """The chosen columns of a batch of rows. Conversion takes most of the time, so the others are only counted."""
        wanted = set(columns)
        fields = [(str(i), "f8" if i in wanted else "U1") for i in range(width)]
        with suppress(ValueError):  # then go through it slowly, to say where
            rows = np.loadtxt([text.replace(",", ".") for _, text in batch], fields, comments=None, ndmin=1)
            return np.transpose([rows[str(i)] for i in columns]).reshape(len(batch), len(columns))
        return np.array([self._row(line, text.split(), width, columns) for line, text in batch])

    def _row(self, line: int, words: list[str], width: int, columns: Sequence[int]) -> list[float]:
        if len(words) != width:
            found = f"this frame has {count_of(len(words), 'value')}, but there are {width:,} channels"
            raise self.error_at(line, f"{found}. Mend it, or delete it if the file was cut off here.")
        return self.numbers(line, [words[i] for i in columns], finite=False)


def shown(text: str) -> str:
    """Text quoted for a message, and cut short if it is long."""
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
