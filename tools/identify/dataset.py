"""Gathers the chosen columns of one or more data files into the arrays that `identify` takes."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.csv import hold_gaps, key_and_unit, last_sampled
from ...runtime.errors import Invalid, Where, located
from .arguments import valid_name
from .resampling import mean_inputs, sampled_state
from .sources import DataFile, McapData, open_source
from .timing import count_period, find_period


class Dataset(NamedTuple):
    """Evenly sampled states and inputs, with their names and units. `gaps` are the rows that follow a break."""

    x: np.ndarray
    u: np.ndarray
    dt: float
    condition: np.ndarray | None  # the labels or the schedule
    state: list[str]
    input: list[str]
    units: dict[str, str]
    gaps: list[int]


class _Pick(NamedTuple):
    """A chosen column, and two names for it."""

    column: int
    short: str
    long: str  # for use where the short name is taken


def read_dataset(
    paths: Sequence[Path],
    state: Sequence[str],
    input: Sequence[str],
    labels: str | None,
    schedule: str | None,
    time: str | None = None,
) -> Dataset:
    """Read data files and join them end to end.

    Each entry of `state` and `input` is a column or a signal, after `new=` if it is to be renamed.
    """
    parts = [_read(path, state, input, labels, schedule, time) for path in paths]
    first = parts[0]
    gaps = []
    rows = 0
    units = dict[str, str]()
    for path, part in zip(paths, parts, strict=True):
        units = part.units | units
        if difference := _difference(part, first, units):
            raise Invalid(f"{difference} in the files before it. Give files that match.", Where(str(path)))
        gaps += [rows + row for row in [0, *part.gaps] if rows + row]
        rows += len(part.x)
    x = np.concatenate([part.x for part in parts])
    u = np.concatenate([part.u for part in parts])
    conditions = [part.condition for part in parts if part.condition is not None]
    condition = np.concatenate(conditions) if conditions else None
    return first._replace(x=x, u=u, condition=condition, units=units, gaps=gaps)


def _difference(part: Dataset, first: Dataset, units: dict[str, str]) -> str:
    """How one file's data fails to match the first file's and the units so far, if it does."""
    if not math.isclose(part.dt, first.dt, rel_tol=1e-3):
        return f"dt is {part.dt:g} s, but {first.dt:g} s"
    if (part.state, part.input) != (first.state, first.input):
        return f"the columns are {part.state + part.input}, but {first.state + first.input}"
    return "" if part.units.items() <= units.items() else f"the units are {part.units}, but {units}"


def _read(
    path: Path, state: Sequence[str], input: Sequence[str], labels: str | None, schedule: str | None, time: str | None
) -> Dataset:
    source = open_source(path, time)
    keys = [entry.rpartition("=")[2].strip() for entry in state]
    states = [pick for entry in state for pick in _picks(source, entry)]
    inputs = [pick for entry in input for pick in _picks(source, entry)]
    columns = [pick.column for pick in states + inputs]
    for column in columns:
        if columns.count(column) > 1:
            raise Invalid(f"{source.names[column]} is given twice in --state and --input. Give it once.")
    state = _names(states, [])
    input = _names(inputs, state)
    units = {name: source.unit(column) for name, column in zip(state + input, columns, strict=True)}

    scheduling = [_one(source, schedule)] if schedule else []
    times, values, condition = source.read(columns + scheduling, _one(source, labels) if labels else None)
    x = values[:, : len(state)]
    u = values[:, len(state) : len(columns)]
    with located(Where(str(path))):
        if isinstance(source, McapData):
            kept, x = sampled_state(times, x, source.measured(keys))
            dt, gaps = count_period(source.recording.tick[kept], source.recording.rate)
        else:
            kept, x = sampled_state(times, x, _distinct_rows(times, values))
            dt, gaps = find_period(times[kept])
    u = mean_inputs(times, u, kept)
    if schedule and condition is None:
        condition = hold_gaps(values[:, -1])
    if condition is not None:
        condition = _conditions(condition, kept)
    units = {name: unit for name, unit in units.items() if unit}
    return Dataset(x=x, u=u, dt=dt, condition=condition, state=state, input=input, units=units, gaps=gaps.tolist())


def _distinct_rows(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows that do not repeat the one before, since a row written twice is one sample."""
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    return np.flatnonzero(np.append(True, (np.diff(times) != 0) | ~same.all(axis=1)))


def _conditions(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The labels of the kept rows. Labels that are on rows of their own last until the next."""
    if labels.dtype.kind == "U" and (labels[kept] == "").all():
        labels = labels[last_sampled(labels != "")]
    return labels[kept]


def _picks(source: DataFile, entry: str) -> list[_Pick]:
    """The columns that one entry of `state` or `input` stands for."""
    new, _, key = (part.strip() for part in entry.rpartition("="))
    columns = source.find(key)
    picks = []
    key = key if key in source.names else key_and_unit(key)[0]
    for column in columns:
        name = source.names[column]
        signal, element = re.split(r"\.(?=[^.]*$|[\d.]*$)", name, maxsplit=1) if "." in name else ("", name)
        if len(columns) > 1:
            long = f"{new or key}.{element}"
        else:
            long = new or (f"{key}.{element}" if signal and name != key else name)
        picks.append(_Pick(column, valid_name(long if new or element[:1].isdecimal() else element), valid_name(long)))
    return picks


def _names(picks: list[_Pick], taken: list[str]) -> list[str]:
    shorts = taken + [pick.short for pick in picks]
    return [pick.short if shorts.count(pick.short) == 1 else pick.long for pick in picks]


def _one(source: DataFile, key: str) -> int:
    """The column of a key that must stand for just one."""
    found = source.find(key)
    if len(found) > 1:
        raise Invalid(f"{key} has {len(found)} elements, but one is needed. Write it like {source.names[found[0]]}.")
    return found[0]
