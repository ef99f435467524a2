"""Tells which column of a table gives the times, and in what unit."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ..errors import Invalid
from ..files import REPLAYING
from .header_units import SECOND, in_si, is_time_unit, read_unit, unit_in_name
from .layout import Column, CsvLayout, cells_of, is_time

LATEST_DATE = 1e11  # as seconds since 1970, this is the year 5138
GLITCHES = 0.02  # the share of rows in which a clock may fail to rise
COARSEST = 0.1  # and in which a coarse one must
# Times with no unit are in doubt if their steps are about 1 or more, unless the table is short enough to be typed in.
LONGEST_STEP, TYPED_ROWS, TYPED_SPAN = 0.9, 50, 1000
MOST_JUMPS = 20  # more repeated times than a person would type

_UNIT_FOR_A_NAME = re.compile(r"ms|millis|micros|(milli|micro)?sec(ond)?s?", re.IGNORECASE)
_ENDS_IN_SECONDS = re.compile(r"(?:^|[\W_]|(?<=[a-z])(?=S))(?i:s|sec(ond)?s?)$")
_STAMP = re.compile(r"(time[_ ]?)?stamp|elapsed([_ ]time)?", re.IGNORECASE)
DAY = 86_400  # seconds
MOST_DECIMALS = 22  # 10 to this power is the last that a double holds exactly


def find_time(layout: CsvLayout) -> Column | None:
    """The column that the header marks as the time: `t` or `time`, or else a first one in a unit of time."""
    columns = layout.columns
    times = [column for column in columns if is_time(column.stem)]
    times = [column for column in times if column.stem != "T"] or times  # beside a time, T is something else
    others = [column for column in times if column.header != times[0].header]
    if others:
        found = f"both {times[0].header!r} and {others[0].header!r} could give the times"
        raise Invalid(f"{found}. Rename one, or name one as the time.", layout.header_of(others[0]))
    if times or len(columns) < 2:
        return next(iter(times), None)
    for first in columns[: 1 if columns[0].header else 2]:
        if is_time_unit(first.remark or (first.stem if _UNIT_FOR_A_NAME.fullmatch(first.stem) else "")):
            return first
        if _STAMP.fullmatch(first.stem) and first.position in layout.clocks:
            return first
        if _STAMP.fullmatch(first.stem):
            cure = f"Name it as the time with one, like `{first.name} (s)`, or with ms, us or ns."
            raise Invalid(f"{first.header} seems to give the times, but has no unit. {cure}", layout.header_of(first))
    return None


def repeats_of(time: Column, layout: CsvLayout) -> list[Column]:
    """The columns that have the time's header, itself among them. Each gives the times of the columns after it."""
    return [column for column in layout.columns if column.header and column.header == time.header]


def own_times(columns: Sequence[Column], time: Column, layout: CsvLayout) -> dict[Column, Column]:
    """The columns that have a time column of their own (a repeat of the time's header), each with that column."""
    repeats = repeats_of(time, layout)
    before = {column: [each for each in repeats if each.position < column.position] for column in columns}
    return {column: own[-1] for column, own in before.items() if own and own[-1].position != time.position}


def in_seconds(counts: np.ndarray, name: str, unit: str, known_si: bool) -> np.ndarray:
    """Checked times from an array of this name. `unit` is the stated one, if any; `known_si` vouches for seconds."""
    unit = time_unit(name, unit)
    times = in_si(counts.astype(float), time_scale(name, unit))
    check_times(times, name, has_unit=bool(unit) or known_si)
    return times


def time_unit(name: str, stated: str) -> str:
    """The unit of a column of times: the stated one, or else the one in its name, or else nothing."""
    return stated or unit_in_name(name, ordinary=()) or ("s" if _ENDS_IN_SECONDS.search(name) else "")


def time_scale(name: str, unit: str) -> Decimal:
    """The seconds in one count of a column of times. With no `unit`, it is in seconds."""
    unit = unit or "s"
    known = read_unit(unit.lower())
    if not known or known[1] != SECOND:
        cure = "Write s, ms, us, ns, min or h, or name another column as the time, or none."
        raise Invalid(f"{name} gives the times, but {unit!r} is no unit of time. {cure}")
    return known[0]


def is_log_time(time: Column, times: np.ndarray, layout: CsvLayout) -> bool:
    """Whether these are the times of a run's own log, which are in seconds however slow its rate."""
    if (time.position, time.header) != (0, "t") or cells_of(0, layout.top[:1]) != ["0.0"]:
        return False
    return np.allclose(times, np.linspace(0, times[-1], len(times)), rtol=1e-12, atol=0)


def check_times(times: np.ndarray, name: str, has_unit: bool) -> None:
    """Refuse times that stand still or may not be in seconds. `has_unit` is whether that is known."""
    if len(times) > 2 and times[0] == times[-1]:
        raise Invalid(f"{name} gives the times, but never advances. Name another column as the time, or none.")
    if (times[:1] > LATEST_DATE).any():
        found = f"the times start at {times[0]:.15g} s, which is a date in a smaller unit"
        raise Invalid(f"{found}. Name them as the time with their unit, like `{name} (ns)`, or with ms or us.")
    is_short = len(times) < 3 or (len(times) < TYPED_ROWS and times[-1] - times[0] < TYPED_SPAN)
    if has_unit or is_short or REPLAYING.get():
        return
    steps = np.diff(times)
    step = np.median(np.abs(steps[steps != 0]))
    if step >= LONGEST_STEP:
        found = f"{name} has no unit and rises by {step:g} at a time, so it may not be in seconds"
        raise Invalid(f"{found}. Name it as the time with its unit, like `{name} (ms)`, or with s, us or ns.")


def check_one_value_a_time(times: np.ndarray, values: np.ndarray, name: str) -> None:
    """Refuse a column that jumps at most of its times and also moves between them. NaN is no sample."""
    sampled = ~np.isnan(values)
    advances = np.diff(times[sampled]) > 0
    changes = np.diff(values[sampled]) != 0
    jumps = np.sum(changes & ~advances)
    slopes = np.sum(changes & advances)
    if jumps > MOST_JUMPS and min(jumps, slopes) >= advances.sum() / 2:
        found = f"most time stamps repeat, with another value of {name}"
        cause = "the clock is too coarse for the rows, or they come from several devices"
        cure = "Write finer times, or give each device its own column or file."
        raise Invalid(f"{found}: {cause}. {cure}")


def may_be_times(layout: CsvLayout) -> list[Column]:
    """The columns that hold times as text, or that rise at the top of the file and have no other unit."""
    if len(layout.columns) < 2:
        return []
    unitless = [column for column in layout.columns if is_time_unit(column.remark) or not read_unit(column.remark)]
    return [column for column in unitless if column.position in layout.clocks or _rises_at_top(column, layout)]


def _rises_at_top(column: Column, layout: CsvLayout) -> bool:
    cells = [cell.replace(",", ".").replace("−", "-") for cell in cells_of(column.position, layout.top)]
    try:
        # The last line may be cut off, and a file of more than these few is gone through afterwards.
        values = np.array(cells[:-1] if len(cells) > 2 else cells, dtype=float)
    except ValueError:
        return False
    return bool(is_rising(count_steps(values[:, None]), [column])[0])


def count_steps(values: np.ndarray) -> np.ndarray:
    """For each column, how often it rises, stays and falls from one row to the next."""
    later = values[1:]
    earlier = values[:-1]
    return np.sum([later > earlier, later == earlier, later < earlier], axis=1)


def is_rising(steps: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Whether each column rises in every row, but for a rare glitch. The first may be a coarse clock that repeats."""
    rises, _, falls = steps
    total = steps.sum(axis=0)
    is_first = np.array([column.position == 0 for column in columns])
    coarse = is_first & (rises >= np.maximum(2, COARSEST * total)) & (falls <= GLITCHES * total)
    return (rises >= np.maximum(1, (1 - GLITCHES) * total)) | coarse


def since_first(times: np.ndarray) -> np.ndarray:
    """Sorted times, counted from the first. 100.01 less 100 is the very double 0.01, and so the time of a tick."""
    return as_decimals(times - times[0], max(-times[0], times[-1])) if times[0] else times


def as_decimals(times: np.ndarray, largest: float) -> np.ndarray:
    """Times without the digits that are only rounding, from arithmetic on numbers up to `largest`."""
    return times.round(min(int(np.floor(-np.log10(4 * np.spacing(abs(largest))))), MOST_DECIMALS))


def past_midnight(times: np.ndarray) -> np.ndarray:
    """Times of day, with a day added each time that they fall from its last hour to its first."""
    falls = np.diff(times, prepend=times[0]) < 3600 - DAY
    return times + DAY * falls.cumsum() if times.max() < DAY else times
