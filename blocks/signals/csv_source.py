"""Signals played from a CSV file."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...runtime import Block, File, Flag, Invalid, Output, Signal, Table, Text, Texts, units
from ...runtime.csv import Column, CsvFile, hold_gaps, interpolate_gaps, number_duplicates
from ..common import interpolate

LATEST_START = 1e6  # seconds; a later time is a date


class CsvSource(Block):
    """Plays the columns of a CSV file, interpolating linearly and holding its ends.

    y[k] = row[i] + (row[i+1] - row[i]) (t - time[i]) / (time[i+1] - time[i]),  time[i] <= t < time[i+1]
    y[k] = row[min(k, last)] if the file has no times, where k counts the block's own runs

    With `hold`, y[k] = row[i]. A column with empty cells is played from the rows in which it has a value.
    """

    y = Output("n", doc="The columns, named by their headers, and in SI where one gives a unit: `angle (deg)`.")
    file = File(doc="The CSV file. A `t` or `time` column gives the sample times, in seconds unless it has a unit.")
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

    def setup(self) -> None:
        table, columns = self.chosen()
        read = table.read(columns)
        self.timed = read.times is not None
        self.times = np.arange(len(read.values)) if read.times is None else read.times
        self.samples = read.values
        for column in self.samples.T:
            if np.isnan(column).any():
                column[:] = hold_gaps(column) if self.hold else interpolate_gaps(self.times, column)
        if self.hold or (self.hold is None and table.lists_edges(self.samples)):
            self.times = np.repeat(self.times, 2)[1:]
            self.samples = np.repeat(self.samples, 2, axis=0)[:-1]
        if self.from_first_row:
            self.times = self.times - self.times[0]
        elif self.times[0] > LATEST_START:
            found = f"the times in {self.file.name} start at {self.times[0]:.15g} s, so nothing would play until then"
            raise Invalid(f"{found}. Add `from_first_row: true`, and check their unit.", param="file")

    def output(self) -> None:
        interpolate(self.y, self.times, self.samples, self.t if self.timed else np.rint(self.t / self.dt))
