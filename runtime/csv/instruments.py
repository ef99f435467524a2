"""The headings that LabVIEW and oscilloscopes write, and the serial logs that look like a table and are not."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import Invalid, Where

_NO_TABLES = {
    r"\d\d?:\d\d:\d\d([.:]\d+)? -> ": (
        "this line starts with a serial monitor's time stamp, which tells when the text arrived. "
        "Turn the stamps off, and print the time as a column."
    ),
    r">?[^\W\d][\w ()/]*[:=] *[-+]?\.?\d": (
        "each value here has its own label, as for a serial plotter. Print the labels once, as a header like `t,x,y`."
    ),
}


class SampleClock(NamedTuple):
    """Evenly spaced times, in seconds."""

    start: float
    step: float


class Heading(NamedTuple):
    """The names and units of the columns. The data follow the line `end`."""

    line: int
    end: int
    names: list[str]
    units: list[str]
    clock: SampleClock | None = None  # if no column holds the times
    skipped: int = 0  # so many of the first columns hold no samples


def instrument_heading(rows: Sequence[tuple[int, list[str]]]) -> Heading | None:
    """The heading of a file from LabVIEW or a Rigol or Tektronix scope, given the line and cells of its first rows."""
    return _labview(rows) or _rigol(rows) or _rigol_dho(rows) or _tektronix(rows)


def _labview(rows: Sequence[tuple[int, list[str]]]) -> Heading | None:
    """Read LabVIEW's heading: settings, with a value over each channel. Its column Comment is seldom in the rows."""
    settings: dict[str, list[str]] = {}
    for line, cells in rows:
        if cells[0] == "X_Value" and "***End_of_Header***" in settings:
            names = [*cells[:-1], ""] if cells[-1] == "Comment" else cells
            units = ["", *settings.get("Y_Unit_Label", [])]
            if settings.get("X_Dimension", ["Time"])[:1] != ["Time"]:
                return Heading(line, line, names, units)
            if settings.get("X_Columns") == ["No"]:
                clock = _clock(settings.get("X0"), settings.get("Delta_X"))
                return Heading(line, line, names, units, clock, skipped=1)
            return Heading(line, line, names, ["s", *units[1:]])
        settings[cells[0]] = cells[1:]
    return None


def _rigol(rows: Sequence[tuple[int, list[str]]]) -> Heading | None:
    """Read a Rigol's heading: `X,CH1,Start,Increment` over `Sequence,Volt,-0.06,2e-05`. X only counts samples."""
    if len(rows) < 2:
        return None
    (line, names), (end, units) = rows[:2]
    if names[-2:] != ["Start", "Increment"] or units[0] != "Sequence" or len(units) != len(names):
        return None
    return Heading(line, end, names[:-2], units[:-2], _clock(units[-2:-1], units[-1:]), skipped=1)


def _rigol_dho(rows: Sequence[tuple[int, list[str]]]) -> Heading | None:
    """Read a Rigol DHO's heading: `CH1(V),t0 = -5e-07s,tInc = 4e-10s`, with or without a column of times first."""
    line, names = rows[0]
    settings = re.fullmatch(r"t0 ?= ?(\S+?)s?,tInc ?= ?(\S+?)s?", ",".join(names[-2:]))
    if not settings:
        return None
    clock = None if names[0].startswith("Time") else _clock([settings[1]], [settings[2]])
    return Heading(line, line, names[:-2], [], clock)


def _tektronix(rows: Sequence[tuple[int, list[str]]]) -> Heading | None:
    """Read a Tektronix's heading: settings in the first three columns, beside the first times and values."""
    line, first = rows[0]
    if first[0] != "Record Length" or len(first) != 5 or first[3].isalpha():
        return None
    settings = {cells[0]: cells[1] for _, cells in rows if len(cells) > 1}
    names = ["", "", "", "time", settings.get("Source", "value")]
    units = ["", "", "", settings.get("Horizontal Units", "s"), settings.get("Vertical Units", "")]
    return Heading(line, line - 1, names, units, skipped=3)


def _clock(starts: list[str] | None, steps: list[str] | None) -> SampleClock:
    try:
        (start,) = {float(cell.replace(",", ".")) for cell in starts or ()}
        (step,) = {float(cell.replace(",", ".")) for cell in steps or ()}
    except ValueError:
        start = step = 0.0
    if not (step > 0 and abs(start) + step < 1e100):
        raise Invalid("expected one start and one time step for all the channels. Export a column of times too.")
    return SampleClock(start, step)


def check_is_table(lines: Sequence[str], file: str) -> None:
    """Refuse the text of a serial monitor or plotter. `lines` are the file's first ones."""
    written = [(number, line.strip()[:200]) for number, line in enumerate(lines, 1) if line.strip()]
    # Titles may look like such text too, so it is the last lines that count.
    if any(re.match(r"[-+]?[\d.]+(?![\d.:])", line) for _, line in written[-5:]):
        return
    for pattern, message in _NO_TABLES.items():
        if any(re.match(pattern, line) for _, line in written[-2:]):
            raise Invalid(message, Where(file, next(number for number, line in written if re.match(pattern, line))))
