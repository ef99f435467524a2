"""Checks what `identify` is given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ...runtime.document import Node, check_argument, read_argument, read_measure
from ...runtime.errors import Invalid, count_of, suggest
from ...runtime.units import show_unit, si_unit
from .conditions import MOST_MODULES
from .resampling import new_samples

MOST_UNKNOWNS = 3000  # in A, B and c, whose covariance is a full matrix
MOST_ORDER = 32
LARGEST = 1e100  # so that squares stay finite


def seconds(what: str, time: float | str) -> float:
    """A time like `0.005` or `"5 ms"`, in seconds."""
    return read_argument(what, time, lambda node: read_measure(node, "s"))


def name_list(what: str, names: Iterable[str]) -> list[str]:
    """Some names as a list. One text is one name."""
    check_argument(what, names, Iterable, "a name, or a list of them")
    return [names] if isinstance(names, str) else list(names)


def signals(
    x: ArrayLike, u: ArrayLike, state: Sequence[str] | None, input: Sequence[str] | None, gaps: Sequence[int]
) -> tuple[np.ndarray, np.ndarray, list[str], list[str]]:
    """x and u as tables, and the names of their columns."""
    x, state = _table("x", x, None if state is None else name_list("state", state))
    u, input = _table("u", u, None if input is None else name_list("input", input))
    if len(x) != len(u):
        raise Invalid(f"x has {count_of(len(x), 'row')}, but u has {len(u):,}. Give each a row per sample.")
    unknowns = len(state) * (len(state) + len(input) + 1)
    if unknowns > MOST_UNKNOWNS:
        raise Invalid(f"a module would have {unknowns:,} unknowns, but the most is {MOST_UNKNOWNS:,}. Fit it in parts.")
    if not all(0 < row < len(x) for row in gaps):
        raise Invalid(f"gaps must be rows from 1 to {len(x) - 1:,}.")
    Node.of(state + input).names()  # refuses a bad or repeated name
    return x, u, state, input


def per_sample(what: str, values: ArrayLike, samples: int, *, texts: bool = False) -> np.ndarray:
    """An argument as one number for each sample, or as one text if `texts` allows."""
    array = np.squeeze(np.asarray(values))
    if array.shape != (samples,):
        raise Invalid(f"{what} must hold one value for each of {samples:,} samples, but has the shape {array.shape}.")
    return array.astype(str) if texts and array.dtype.kind not in "biuf" else _table(what, array, [what])[0][:, 0]


def check_choices(
    dt: float, window: float | None, modules: object, names: Sequence[str] | None, labels: bool, schedule: bool
) -> None:
    """Refuse options that are out of range, or that contradict each other."""
    if dt <= 0:
        raise Invalid(f"dt must be above 0, but is {dt:g}.")
    if window is not None and not 2 * dt <= window <= 1e4 * dt:
        raise Invalid(f"the window must span 2 to 10,000 samples of {dt:g} s, but is {window:g} s.")
    if modules not in (None, "auto") and not (isinstance(modules, int) and 1 <= modules <= MOST_MODULES):
        raise Invalid(f"`modules=` takes auto or a whole number from 1 to {MOST_MODULES}, but is {modules!r}.")
    if labels and (schedule or modules == "auto"):
        extra = "`schedule=`" if schedule else '`modules="auto"`'
        raise Invalid(f"the labels settle the modules. Leave out {extra}.")
    if names is not None:
        Node.of(names).names()


def check_order(order: object, outputs: int, inputs: int, window: float | None) -> None:
    """Refuse a number of states that the measured ones rule out, or that is too large to fit."""
    if order is None:
        return
    if outputs + inputs > MOST_ORDER:
        found = f"there are {outputs + inputs} states and inputs, but with `order=` the most is {MOST_ORDER}"
        raise Invalid(f"{found}. Fit the plant in parts.")
    if order != "auto" and not (type(order) is int and outputs <= order <= MOST_ORDER):
        found = f"`order=` takes auto or a whole number from {outputs} to {MOST_ORDER}, but is {order!r}"
        raise Invalid(f"{found}. It counts the measured states too.")
    if window is not None:
        raise Invalid("a model with hidden states is fitted without smoothing. Leave out `window=` or `order=`.")


def check_free(added: Sequence[str], given: Sequence[str]) -> None:
    """Refuse a column that has the name of a state that the fit adds."""
    if taken := set(added) & set(given):
        raise Invalid(f"{min(taken)} is the name of a state that the fit adds. Rename that column.")


def check_not_held(x: np.ndarray, state: Sequence[str]) -> None:
    """Refuse a state that repeats its samples, as a slow sensor in a fast log does."""
    for name, column in zip(state, x.T, strict=True):
        rows = new_samples(column)
        if len(rows) < len(column):
            found = f"{name} is held, and new in only {len(rows):,} of {len(column):,} rows, which would bias the fit"
            raise Invalid(f"{found}. Keep the rows in which it is new, with their own dt and the inputs' means.")


def driven(input: list[str], known: Sequence[str]) -> np.ndarray:
    """A mask of the inputs that a controller drives: those that are not among the known ones."""
    for name in known:
        if name not in input:
            raise Invalid(f"{name} is called known, but is not among the inputs. {suggest(name, input)}")
    if set(input) <= set(known):
        raise Invalid("every input is called known, which leaves none to control with. Leave one out of `known=`.")
    return np.array([name not in known for name in input])


def known_units(units: Mapping[str, str] | None, names: list[str]) -> dict[str, str]:
    """The given units in their standard spelling, by name."""
    check_argument("units", units, Mapping | None, 'a mapping of names to units, like {"angle": "rad"}')
    for name in units or {}:
        if name not in names:
            raise Invalid(f"{name} has a unit, but is no state or input. {suggest(name, names)}")
    return {name: show_unit(si_unit(unit)) for name, unit in (units or {}).items() if unit}


def valid_name(text: str) -> str:
    """The words of a text, joined into a name that a graph accepts."""
    return "_".join(re.findall(r"\w[\w-]*", text))


def _table(what: str, values: ArrayLike, names: Sequence[str] | None) -> tuple[np.ndarray, list[str]]:
    try:
        table = np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise Invalid(f"{what} must be an array of numbers, with a row per sample.") from None
    if table.ndim not in (1, 2) or not table.size:
        raise Invalid(f"{what} must have a row per sample, but has the shape {table.shape}.")
    table = table.reshape(len(table), -1)
    width = table.shape[1]
    names = [f"{what}{i}" for i in range(width)] if names is None else list(names)
    if len(names) != width:
        found = f"{what} has {count_of(width, 'column')}, but {count_of(len(names), 'name')}"
        raise Invalid(f"{found}. Give a name for each.")
    wild = np.argwhere(~(np.abs(table) < LARGEST))
    if len(wild):
        row, column = wild[0]
        raise Invalid(f"{names[column]} is {table[row, column]:g} in row {row:,}. Remove that row, or correct it.")
    return table, names
