"""Turns the units that an FMU defines into SI."""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

from ...runtime import Invalid
from ...runtime.units import BASES, ONE, Unit, parse_unit

_ANGLE = BASES.index("rad")
_TEMPERATURES = {"degC": (1.0, 273.15), "°C": (1.0, 273.15), "degF": (5 / 9, 459.67 * 5 / 9)}


class Scale(NamedTuple):
    """A value in the unit `name` is factor * value + offset in SI. `si` is None if no wire can state it."""

    name: str = ""
    si: Unit | None = None
    factor: float = 1.0
    offset: float = 0.0

    @property
    def converts(self) -> bool:
        return (self.factor, self.offset) != (1, 0)


def scale_of(name: str, base: Any) -> Scale:
    """The scale of a unit, from FMPy's `BaseUnit`.

    Its name supplies what that leaves out, as some exporters give no angle, no offset or nothing at all.
    """
    named = _by_name(name)
    if base is None:
        return named
    if base.factor == 0 or not math.isfinite(base.factor + base.offset):
        raise ValueError(f"the unit {name} has the factor {base.factor:g} and the offset {base.offset:g}")
    si = None if base.mol or base.cd else tuple(getattr(base, each) for each in BASES)
    stated = Scale(name, si, base.factor, base.offset)
    if named.si is None:
        return stated
    if si not in (named.si, (*named.si[:_ANGLE], 0, *named.si[_ANGLE + 1 :])):
        return named if si == ONE and not stated.converts else stated
    if name in _TEMPERATURES or not stated.converts:
        return named
    return stated._replace(si=named.si)


def _by_name(name: str) -> Scale:
    if name in _TEMPERATURES:
        return Scale(name, parse_unit("K")[1], *_TEMPERATURES[name])
    try:
        factor, si = parse_unit(re.sub(r"(?<=[a-zA-Z])(-?\d)", r"^\1", name).replace(".", " "))  # Modelica's kg.m2
    except Invalid:
        return Scale(name)
    return Scale(name, si, factor)
