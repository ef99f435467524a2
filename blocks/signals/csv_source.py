"""Signals played from a CSV, MAT or NPZ file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ...runtime import Block, File, Flag, Invalid, Output, Signal, Table, Text, Texts, units
from ...runtime.csv import (
    ARRAY_SUFFIXES,
    ArrayFile,
    Column,
    CsvFile,
    element_name,
    hold_gaps,
    interpolate_gaps,
    number_duplicates,
    since_first,
)
from ..common import interpolate

LATEST_START = 1e6  # seconds; a later time is a date


class CsvSource(Block):
    """Plays the columns of a CSV, MAT or NPZ file, interpolating linearly and holding its ends.

    y[k] = row[i] + (row[i+1] - row[i]) (t - time[i]) / (time[i+1] - time[i]),  time[i] <= t < time[i+1]
    y[k] = row[min(k, last)] if the file has no times, where k counts the block's own runs

    With `hold`, y[k] = row[i]. A column with empty cells is played from the rows in which it has a value.
    """

    y = Output("n", doc="The columns, named by their headers, and in SI where one gives a unit: `angle (deg)`.")
    file = File(doc="The file. A `t` or `time` column gives the sample times, in seconds unless it has a unit.")
    columns = Texts(
        default=None,
        doc="The headers of the columns to play, each perhaps with its unit: `q (deg)`. "
        "Left out, all but the time and notes.",
    )
    time = Text(
        default=None,
        doc="The column of times, like `stamp (ms)`, or `none` for a row each tick. Left out, found by its header.",
    )
    from_first_row = Flag(default=False, doc="Count the times from the first row, if the clock was already running.")
    hold = Flag(default=None, doc="Hold each value until the next. Left out, only for a Saleae file of edges.")
    times = Table()
    samples = Table()

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        return ArraySource if given["file"].suffix.lower() in ARRAY_SUFFIXES else cls

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        table, columns = self.chosen()
        names = number_duplicates([column.name for column in columns])
        return {"y": Signal((len(columns),), units.compact(tuple(map(table.unit, columns))), (names,))}

    def chosen(self) -> tuple[CsvFile, list[Column]]:
        """The file and the columns to play. Only the header is read, so that only `setup` pays for the rows."""
        try:
            table = CsvFile(self.file, self.time)
        except Invalid as error:
            raise Invalid(str(error), error.where, param=error.param or "file") from None
        try:
            columns = [table.column(key) for key in self.columns or ()]
        except Invalid as error:
            raise Invalid(str(error), param="columns") from None
        columns = columns or table.signals
        if not columns:
            raise Invalid(f"{self.file.name} has only a time column or notes. Add a column of values.", param="file")
        return table, columns

    def load(self) -> tuple[np.ndarray | None, np.ndarray, bool]:
        """The times if there are any, a row of values for each, and whether the file asks for them to be held."""
        table, columns = self.chosen()
        times, values, *_ = table.read(columns)
        for column in values.T:
            if times is not None and np.isnan(column).any():
                column[:] = hold_gaps(column) if self.hold else interpolate_gaps(times, column)
        return times, values, self.hold is None and table.lists_edges(values)

    def setup(self) -> None:
        times, self.samples, lists_edges = self.load()
        self.timed = times is not None
        self.times = np.arange(len(self.samples)) if times is None else times
        if self.hold or lists_edges:
            self.times = np.repeat(self.times, 2)[1:]
            self.samples = np.repeat(self.samples, 2, axis=0)[:-1]
        if self.from_first_row:
            self.times = since_first(self.times)
        elif self.times[0] > LATEST_START:
            found = f"the times in {self.file.name} start at {self.times[0]:.15g} s, so nothing would play until then"
            raise Invalid(f"{found}. Add `from_first_row: true`, and check their unit.", param="file")

    def output(self) -> None:
        interpolate(self.y, self.times, self.samples, self.t if self.timed else np.rint(self.t / self.dt))


class ArraySource(CsvSource):
    """The variant of `csv_source` for a MAT or NPZ file."""

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        file, indices = self.opened()
        names = number_duplicates([element_name(file.names[i]) for i in indices])
        known = tuple(units.si_unit(file.units[i]) if file.units[i] else None for i in indices)
        return {"y": Signal((len(indices),), units.compact(known), (names,))}

    def opened(self) -> tuple[ArrayFile, list[int]]:
        """The file and the columns to play."""
        file = ArrayFile(self.file, self.time)
        if file.times is None and self.time != "none":
            name = next(iter(file.possible_times()), "NAME")
            cure = f"Add `time: {name}`, or `time: none` for a row each tick."
            raise Invalid(f"{self.file.name} has no array called t, time or tout. {cure}", param="file")
        if file.misfits and not self.columns:
            name, length = next(iter(file.misfits.items()))
            found = f"{name} in {self.file.name} has {length:,} values, which is not one for each time"
            raise Invalid(f"{found}. Pad or cut it, or choose the others with `columns`.", param="file")
        indices = [index for key in self.columns or file.signals for index in file.find(key)]
        if not indices:
            raise Invalid(f"{self.file.name} has no array with a value for each time. Add one.", param="file")
        return file, indices

    def load(self) -> tuple[np.ndarray | None, np.ndarray, bool]:
        file, indices = self.opened()
        return file.times, file.read(indices), False
