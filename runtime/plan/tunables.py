"""A graph's `tunable` key: the params that the live page and `tune` may change, and the values that each may take."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from ..document import Node, read_measure, read_quantity
from ..errors import Invalid, Problems, Reported, suggest
from ..netlist import Params
from ..units import parse_unit

_ROUNDING = 1e-11  # an end of a range is still within it when it is shown in another unit, to 12 digits


class Tunable(NamedTuple):
    """A param that may be tuned: among its `choices`, or else within a range in SI, written in `unit`."""

    value: Node
    choices: tuple[Node, ...] = ()
    low: float = 0.0
    high: float = 0.0
    unit: str = ""

    @property
    def scale(self) -> float:
        return parse_unit(self.unit)[0]

    def in_unit(self, number: float) -> float:
        """A number in SI as one in `unit`, without the rounding error of the change of unit."""
        return float(f"{number / self.scale:.12g}")

    def written(self, number: float) -> float | str:
        """A number in `unit` as a file would have it. A whole one stays so, for the settings that need that."""
        bare = int(number) if abs(number) < 1e15 and number % 1 == 0 else number
        return f"{bare} {self.unit}" if self.unit else bare

    def check(self, node: Node) -> None:
        """Refuse a value that is not allowed. The range holds for each number of a list."""
        if self.choices:
            if node.value not in [choice.value for choice in self.choices]:
                known = ", ".join(choice.shown() for choice in self.choices)
                raise Invalid(f"expected one of {known}, found {node.shown()}. Take one of those.")
            return
        least = self.low - _ROUNDING * abs(self.low)
        most = self.high + _ROUNDING * abs(self.high)
        for item in node.listed() or [node]:
            number = read_measure(item, self.unit)
            if not least <= number <= most:
                low, high, found = (f"{x / self.scale:.12g} {self.unit}".strip() for x in (self.low, self.high, number))
                raise Invalid(f"expected {low} to {high}, found {found}. Keep within that, or widen it in `tunable`.")


def read_tunables(node: Node, params: Params, overridden: Collection[str], problems: Problems) -> dict[str, Tunable]:
    """Read the `tunable` key. A range binds the file's own value and the live page, but not an override."""
    found: dict[str, Tunable] = {}
    with problems.at(node.where, "tunable"):
        for name, entry in node.mapping("{kp: [0, 100]}").items():
            with problems.at(entry.start, f"tunable.{name}"):
                if name not in params.values:
                    raise Invalid(f"the graph has no param {name[:60]!r}. {suggest(name, params.values)}")
                value = params.values[name]
                if value is None:
                    raise Reported
                found[name] = _read(params.resolve(entry), value)
                if name not in overridden:
                    _check_units(found[name])
                    found[name].check(value)
    return found


def _read(entry: Node, value: Node) -> Tunable:
    if isinstance(entry.value, dict) and list(entry.value) == ["choices"]:
        choices = entry.value["choices"].listed()
        if len(choices) < 2 or not all(isinstance(choice.value, str | int | float) for choice in choices):
            raise Invalid("expected two or more words or numbers as choices. Write {choices: [A, B]}.")
        return Tunable(value, tuple(choices))
    if not isinstance(entry.value, list) or len(entry.value) != 2:
        found = f"{len(entry.value)} values" if isinstance(entry.value, list) else entry.shown()
        raise Invalid(f"expected a range or choices, found {found}. Write [MIN, MAX] or {{choices: [A, B]}}.")
    ends = [read_quantity(end) for end in entry.value]
    unit = ends[1][2] or ends[0][2]
    if unit and any(number and not written for number, _, written in ends):
        raise Invalid(f"one end of the range is in {unit}, and the other has no unit. Give both one.")
    low, high = (read_measure(end, unit) for end in entry.value)
    if not 0 < high - low < math.inf:
        raise Invalid("expected the least value and then a greater one. Write [MIN, MAX].")
    return Tunable(value, low=low, high=high, unit=unit)


def _check_units(tunable: Tunable) -> None:
    """Refuse a bare range for a param with a unit: [-90, 90] beside `30 deg` would allow 90 rad."""
    if tunable.choices or tunable.unit:
        return
    for item in tunable.value.listed():
        if unit := read_quantity(item)[2]:
            raise Invalid(f"the param is in {unit}, but its range has no unit. Give both ends one.")
