"""Reads chosen columns of a CSV file as SI numbers. In a message, a place is the line and the number of the cell."""

from __future__ import annotations

import os
from array import array
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import Invalid, Where, count_of, located, suggest
from ..files import REPLAYING, has_more_lines
from ..units import Unit
from .header_units import SECOND, column_conversion
from .layout import Column, cells_of, find_layout, key_and_unit
from .text import top_lines
from .time_column import (
    as_decimals,
    check_one_value_a_time,
    check_times,
    count_steps,
    find_time,
    is_log_time,
    is_rising,
    may_be_times,
    own_times,
    past_midnight,
    repeats_of,
    since_first,
    time_scale,
    time_unit,
)

MOST_LINES = 20_000_000
MOST_VALUES = 200_000_000  # lines times the columns that are read
TOP_LINES = 200  # the data must start within these


class CsvSamples(NamedTuple):
    """The rows that were read from a CSV file."""

    times: np.ndarray | None  # in seconds and never decreasing, if the file has a time column
    values: np.ndarray  # in SI, a row per sample; NaN where a file with times has an empty cell
    labels: list[str]  # a text per sample, if a column was named for them
    lines: np.ndarray  # where each sample is written


class CsvFile:
    """A CSV file and its columns, which are found from its top alone. `read` goes through the rest.

    `time` names the column of times, or is `none`. Left out, the header has to tell.
    """

    def __init__(self, path: Path, time: str | None = None) -> None:
        self.path = path
        self.file = os.path.normpath(path)
        self._layout = find_layout(top_lines(path, TOP_LINES), self.file)
        self.columns = self._layout.columns
        self._time_is_given = time is not None
        self._clock = None if self._time_is_given else self._layout.heading.clock
        if time is not None:
            self.time = self._given_time(time)
        else:
            self.time = None if self._clock else find_time(self._layout)
        self.timed = bool(self.time or self._clock)
        repeats = repeats_of(self.time, self._layout) if self.time else []
        others = {column.position for column in [self.time, *repeats, *self._layout.notes] if column}
        self.signals = [column for column in self.columns if column.position not in others]

    def column(self, key: str) -> Column:
        """The column with this header (with or without its unit) or name, which its real unit may follow: `q (deg)`."""
        if found := self._called(key):
            return found
        name, unit = key_and_unit(key)
        if unit and (found := self._called(name)):
            return found._replace(given=unit)
        known = [column.stem if column.header == column.stem else column.name for column in self.columns]
        raise Invalid(f"{self.path.name} has no column {key!r}. {suggest(key, known)}")

    def unit(self, column: Column) -> Unit | None:
        """The unit of the column's values as `read` gives them, if it is known."""
        return self._conversion(column)[1]

    def read(self, columns: Sequence[Column], labels: Column | None = None) -> CsvSamples:
        """Read these columns in SI, with the times and, if a column is named for them, the labels."""
        from .numbers import NumberParser  # Arrow is slow to import

        own = own_times(columns, self.time, self._layout) if self.time else {}
        scaled = [(column, self._conversion(column)[0]) for column in columns]
        if self.time:
            scaled += [(column, self._conversion(self.time)[0]) for column in [*own.values(), self.time]]
        numeric = [column for column, _ in scaled]
        self._check_length(len(numeric))
        sparse = [column for column in numeric if self.timed and column != self.time]
        parser = NumberParser(self._layout, scaled, labels, sparse, self.time)
        data = array("d")
        lines = array("q")
        texts = list[str]()
        for at, values, words in parser.batches(self.path):
            data.frombytes(values.reshape(-1).view(np.uint8).data)
            lines.frombytes(at.view(np.uint8).data)
            texts += words
        parser.check_marks()
        if not lines:
            raise Invalid("there is no whole row under the header. Add some.", self._layout.header_of(self.columns[0]))

        table = np.frombuffer(data).reshape(len(lines), len(numeric))
        for column, values in zip(columns, table.T, strict=False):
            if np.isnan(values[0]) and np.isnan(values).all():
                cure = "Fill it in, or choose only the other columns."
                raise Invalid(f"{column.name} is empty in every row. {cure}", self._layout.header_of(column))
        for (column, time), times in zip(own.items(), table.T[len(columns) :], strict=False):
            if (abs(times - table[:, -1]) > 0).any():
                cure = f"Read it apart from the others, with {time.name} as the time."
                raise Invalid(
                    f"{column.name} has its own times, in {time.name}. {cure}", self._layout.header_of(column)
                )
        # A recorded run has played the file already, and its replay cannot be told anything more.
        if not (self.timed or self._time_is_given or REPLAYING.get()):
            self._check_untimed()
        times = self._times(table[:, -1], lines)
        if times is not None and (times[1:] == times[:-1]).any() and not REPLAYING.get():
            for column, values in zip(columns, table.T, strict=False):
                with located(self._layout.header_of(column)):
                    check_one_value_a_time(times, values, column.name)
        return CsvSamples(times, table[:, : len(columns)], texts, np.asarray(lines))

    def lists_edges(self, values: np.ndarray) -> bool:
        """Whether these values of the file are a Saleae logic analyser's levels, which have a row at each change."""
        header = self.time.header if self.time else ""
        return header in ("Time [s]", "Time[s]") and len(values) > 2 and bool(np.isin(values, (0, 1)).all())

    def possible_times(self) -> list[Column]:
        """The columns that behave like times, whatever they are called."""
        from .numbers import NumberParser

        columns = may_be_times(self._layout)
        if clocks := [column for column in columns if column.position in self._layout.clocks]:
            return clocks
        parser = NumberParser(self._layout, [(column, Decimal(1)) for column in columns], sparse=columns)
        latest = np.empty((0, len(columns)))
        steps = np.zeros((3, len(columns)), dtype=int)
        rising = np.ones(len(columns), dtype=bool)
        with suppress(Invalid):  # then the rows before the bad one decide
            for _, values, _ in parser.batches(self.path) if columns else ():
                steps += count_steps(np.vstack([latest, values]))
                latest = values[-1:]
                rising = is_rising(steps, columns)
                if not rising.any():
                    break
        return [column for column, still in zip(columns, rising, strict=True) if still]

    def _given_time(self, key: str) -> Column | None:
        try:
            return None if key.lower() == "none" else self.column(key)
        except Invalid as error:
            raise Invalid(str(error), param="time") from None

    def _check_untimed(self) -> None:
        if columns := self.possible_times():
            found = f"no column is known to give the times, but {columns[0].name} rises from row to row as if it did"
            cure = f"Give `time: {columns[0].name}`, or with its unit `time: {columns[0].name} (ms)`"
            raise Invalid(f"{found}. {cure}, or `time: none` for a row each tick.", self._layout.header_of(columns[0]))

    def _times(self, times: np.ndarray, lines: Sequence[int]) -> np.ndarray | None:
        """The checked times, from the heading's clock or else from `times`, the last column that was read."""
        if self._clock:
            elapsed = self._clock.step * np.arange(len(lines))
            return as_decimals(self._clock.start + elapsed, abs(self._clock.start) + elapsed[-1])
        if not self.time:
            return None
        is_time_of_day = ":" in "".join(cells_of(self.time.position, self._layout.top[:1]))
        if is_time_of_day:
            times = past_midnight(times)
        goes_back = times[1:] < times[:-1]
        if goes_back.any():
            i = int(goes_back.argmax())
            found = f"the time goes back from {times[i]:.15g} s to {times[i + 1]:.15g} s"
            where = self._layout.cell_of(self.time, lines[i + 1])
            dates = " If a new day starts here, write the dates too. Otherwise sort" if is_time_of_day else " Sort"
            raise Invalid(f"{found}.{dates} the rows, or keep one recording to a file.", where)
        with located(self._layout.cell_of(self.time, lines[0])):
            has_unit = bool(self._time_unit(self.time)) or is_log_time(self.time, times, self._layout)
            check_times(times, self.time.name, has_unit)
        return since_first(times) if is_time_of_day else times

    def _called(self, key: str) -> Column | None:
        """The column with this header, name or stem. Letter case matters only in a tie."""
        for fold in (str, str.casefold):
            for form in ("header", "name", "stem"):
                found = [column for column in self.columns if fold(getattr(column, form)) == fold(key)]
                if len(found) > 1:
                    names = " or ".join(column.name for column in found[:12])
                    raise Invalid(f"{self.path.name} has {len(found)} columns called {key!r}. Write {names}.")
                if found:
                    return found[0]
        return None

    def _conversion(self, column: Column) -> tuple[Decimal, Unit | None]:
        with located(self._layout.header_of(column)):
            if column != self.time:
                return column_conversion(column.name, column.stem, column.remark, column.given)
            return time_scale(column.stem, self._time_unit(column)), SECOND

    def _time_unit(self, time: Column) -> str:
        return "s" if time.position in self._layout.clocks else time_unit(time.stem, time.given or time.remark)

    def _check_length(self, width: int) -> None:
        most = min(MOST_LINES, MOST_VALUES // max(width, 1))
        if has_more_lines(self.path, most):
            found = f"the file has more than {most:,} lines, the limit for reading {count_of(width, 'column')}"
            raise Invalid(f"{found}. Split it, or keep fewer rows or columns.", Where(self.file))
