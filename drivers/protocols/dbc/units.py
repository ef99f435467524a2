"""The unit strings of DBC files, which follow no standard."""

from __future__ import annotations

import re
from typing import NamedTuple

from ....runtime import Invalid
from ....runtime.units import Unit, parse_quantity

# By their lower-case form. A `g` or a `C` has two meanings, so neither is here.
_SPELLINGS = {
    spelling: quantity
    for quantity, spellings in {
        "1 deg/s": "dps degps",
        "1 rad/s": "radps",
        "1 rev": "revs revolution revolutions turn turns rot rotation rotations",
        "1 rev/s": "rps turn/s turns/s revs/s rot/s r/s",
        "1 rpm": "rpm 1/min min-1 min^-1 r/min u/min",
        "1 N m": "nm n.m n-m n_m newton-metre newton-meter",
        "1e-3 N m": "mnm mn.m mn·m mn-m mn*m",
        "1e-2 N m": "ncm",
        "1 A": "a amp amps ampere amperes arms",
        "1 V": "v volt volts",
        "1 m/s^2": "m/s2 m/sec2 mps2",
        "1 deg/s^2": "deg/s2 °/s2",
        "1 rad/s^2": "rad/s2",
        "1 km/h": "km/h kph kmh",
        "1e3 N": "kn",
        "1e3 W": "kw",
        "1e3 Pa": "kpa",
        "1e2 Pa": "hpa mbar",
        "1e5 Pa": "bar",
        "1e-6 kg/A/s^2": "ut µt μt",
        "1 %": "percent pct",
    }.items()
    for spelling in spellings.split()
}
_CELSIUS = {"°c", "degc", "deg_c", "celsius", "℃"}
_NONE = {"", "-", "none", "n/a"}
_AMBIGUOUS = re.compile(r"m?[gG]|nm")


class Conversion(NamedTuple):
    """si = size * value + zero. `unit` is None where the file states none."""

    size: float = 1.0
    unit: Unit | None = None
    zero: float = 0.0


def conversion(text: str) -> Conversion:
    """How to convert to SI from a unit as a DBC spells it, or from the quantity that one of them stands for."""
    text = text.strip(" []()").replace("\N{MASCULINE ORDINAL INDICATOR}", "°")
    folded = text.lower().replace(" ", "")
    if folded in _NONE:
        return Conversion()
    if folded in _CELSIUS:
        return Conversion(1.0, parse_quantity("1 K")[1], 273.15)
    if _AMBIGUOUS.fullmatch(text):
        raise Invalid(f"{text!r} has more than one meaning.")
    numbered = re.match(r"[-+.\d]", text) and not text.startswith("1/")
    size, unit, _ = parse_quantity(_SPELLINGS.get(folded) or (text if numbered else f"1 {text}"))
    if not 1e-30 < abs(size) < 1e30:
        raise Invalid(f"a unit cannot have the size {size:g}.")
    return Conversion(size, unit)
