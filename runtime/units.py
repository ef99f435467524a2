"""Units as powers of the base dimensions, with angle as one of them, so that Hz and rad/s differ."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from decimal import Context, Decimal
from functools import lru_cache

from .errors import Invalid, suggest

Unit = tuple[int, ...]  # the power of each of the BASES
# A signal's units, repeated along its elements. None is a unit that nobody has stated.
Units = tuple[Unit | None, ...]

BASES = ("kg", "m", "rad", "A", "K", "s")
ONE: Unit = (0,) * len(BASES)
UNKNOWN: Units = (None,)

_PI = Decimal(math.pi)
_DERIVED: dict[str, tuple[Decimal | str, str]] = {
    "Hz": ("1", "1/s"),
    "N": ("1", "kg m/s^2"),
    "Nm": ("1", "N m"),
    "J": ("1", "N m"),
    "W": ("1", "J/s"),
    "V": ("1", "W/A"),
    "ohm": ("1", "V/A"),
    "H": ("1", "V s/A"),
    "Pa": ("1", "N/m^2"),
    "kHz": ("1e3", "Hz"),
    "h": ("3600", "s"),
    "min": ("60", "s"),
    "sec": ("1", "s"),
    "ms": ("1e-3", "s"),
    "us": ("1e-6", "s"),
    "µs": ("1e-6", "s"),
    "\N{GREEK SMALL LETTER MU}s": ("1e-6", "s"),
    "ns": ("1e-9", "s"),
    "deg": (_PI / 180, "rad"),
    "°": (_PI / 180, "rad"),
    "mrad": ("1e-3", "rad"),
    "rev": (2 * _PI, "rad"),
    "rpm": (_PI / 30, "rad/s"),
    "km": ("1e3", "m"),
    "cm": ("1e-2", "m"),
    "mm": ("1e-3", "m"),
    "g": ("1e-3", "kg"),
    "mA": ("1e-3", "A"),
    "mV": ("1e-3", "V"),
    "mH": ("1e-3", "H"),
    "uH": ("1e-6", "H"),
    "mNm": ("1e-3", "Nm"),
    "%": ("1e-2", "1"),
}
_WORDS = {
    "deg": "degree",
    "rad": "radian",
    "h": "hour",
    "min": "minute",
    "s": "second sec",
    "ms": "millisecond msec",
    "us": "microsecond usec",
    "ns": "nanosecond nsec",
    "m": "metre meter",
    "cm": "centimetre centimeter",
    "mm": "millimetre millimeter",
    "N": "newton",
    "V": "volt",
    "A": "ampere",
}
_SPELLINGS = {name.lower(): name for name in ("Hz", "kHz", "deg", "rad", "rpm", "rev", "kg", "min")} | {
    spelling: name for name, words in _WORDS.items() for word in words.split() for spelling in (word, word + "s")
}
_SPELLINGS |= {"millis": "ms", "micros": "us"}  # as Arduino has them
NAMES = (*BASES, *_DERIVED)
_SHOWN = (
    "Hz",
    "N",
    "N m",
    "W",
    "V",
    "N/m",
    "N s/m",
    "N m/rad",
    "N m s/rad",
    "N m s",
    "N m/s",
    "N s",
    "V s",
    "V/s",
    "H",
)

_FACTOR = re.compile(r"\s*([*/·]?)\s*(\[\w+\]|[^\W\d²³]+|[°%]|^1)(?:\^(-?\d\d?)|([²³]))?")
_QUANTITY = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,4})?)\s*((?:[^\W\d_]|[°%]|1?/(?!\s*\d)).*?)?\s*")
_HINTS = {
    r"\d,\d": "Use a decimal point, not a comma; a list needs [brackets].",
    r"(?i)^[-+]?inf(inity)?$": "Write infinity as .inf.",
    r"\d\s+[-+]?\d": "Leave out spaces within a number, and put commas between numbers.",
    "": "Write it like 0.5, 1e-3 or 20 ms.",
}
_EXACT = Context(prec=34, traps=[])


def multiply_unit(a: Unit, b: Unit, power: int = 1) -> Unit:
    """The unit a b^power."""
    return tuple(x + power * y for x, y in zip(a, b, strict=True))


@lru_cache(maxsize=1024)
def parse_unit_formula(
    text: str, known: Callable[[str], tuple[Decimal, Unit]] | None = None
) -> tuple[Decimal, Unit, dict[str, int]]:
    """Read a formula like `[u]/ms` into its scale to SI, its unit, and the power of each `[field]`.

    A `/` divides by the next factor alone. `known` looks up each name, in place of `lookup`.
    """
    scale = Decimal(1)
    unit = ONE
    fields = dict[str, int]()
    text = text.strip()
    position = 0
    while position < len(text):
        factor = _FACTOR.match(text, position)
        if not factor or len(text) > 100:
            raise Invalid(f"cannot read the unit {text[:100]!r}. Write it like rad/s, N m or kg m^2.")
        operator, name, digit, superscript = factor.groups()
        power = int(digit or {"²": 2, "³": 3}.get(superscript, 1)) * (-1 if operator == "/" else 1)
        if name.startswith("["):
            fields[name[1:-1]] = power
        elif name != "1":
            size, base = (known or lookup)(name)
            scale = _EXACT.multiply(scale, _EXACT.power(size, power))
            unit = multiply_unit(unit, base, power)
        position = factor.end()
    return scale, unit, fields


def lookup(name: str) -> tuple[Decimal, Unit]:
    """The scale to SI and the unit of one name."""
    name = _SPELLINGS.get(name.lower(), name)
    if name in BASES:
        return Decimal(1), tuple(int(base == name) for base in BASES)
    if name not in _DERIVED:
        is_celsius = name in ("C", "degC", "celsius")
        cure = "Write a temperature in K, or as a bare number." if is_celsius else suggest(name, NAMES, most=50)
        raise Invalid(f"{name!r} is not a unit. {cure}")
    size, formula = _DERIVED[name]
    scale, unit, _ = parse_unit_formula(formula)
    return Decimal(size) * scale, unit


def parse_unit(text: str) -> tuple[float, Unit]:
    """The factor that turns a value in this unit into SI, and the unit."""
    scale, unit, fields = parse_unit_formula(text)
    if fields:
        raise Invalid(f"cannot read the unit {text!r}. Write it like rad/s, N m or kg m^2.")
    return float(scale), unit


def si_unit(text: str) -> Unit:
    """Read the unit of a signal, and refuse one that is not SI."""
    scale, unit = parse_unit(text)
    if scale != 1:
        raise Invalid(f"signals are in SI units, so write {show_unit(unit)} and not {text}. A gain can convert values.")
    return unit


def parse_quantity(text: str) -> tuple[float, Unit | None, str]:
    """Read a quantity like `20 ms` into its SI value, its unit, and the unit as written."""
    match = _QUANTITY.fullmatch(text.replace("−", "-")) if len(text) < 200 else None
    if not match:
        hint = next(hint for pattern, hint in _HINTS.items() if re.search(pattern, text[:200]))
        raise Invalid(f"expected a number, found {text[:60]!r}. {hint}")
    if not match[2]:
        return float(match[1]), None, ""
    unit = parse_unit(match[2])[1]
    # Decimal arithmetic makes 0.1 ms the same float as 0.0001.
    return float(_EXACT.multiply(Decimal(match[1]), parse_unit_formula(match[2])[0])), unit, match[2]


@lru_cache(maxsize=256)
def show_unit(unit: Unit) -> str:
    """A unit as text, by its usual name if it has one."""
    for name in _SHOWN:
        if parse_unit(name)[1] == unit:
            return name
    powers = [(base if abs(p) == 1 else f"{base}^{abs(p)}", p) for base, p in zip(BASES, unit, strict=True)]
    above = " ".join(text for text, power in powers if power > 0)
    return "/".join([above or "1", *(text for text, power in powers if power < 0)])


def show_units(units: Units) -> str:
    """The distinct units of a signal, or nothing where none is known."""
    return ", ".join(dict.fromkeys(show_unit(unit) for unit in units if unit is not None))


def compact(units: Units) -> Units:
    """Units with one entry, if all elements have the same."""
    return units[:1] if len(set(units)) == 1 else units or UNKNOWN


def expand(units: Units, size: int) -> Units:
    """One unit per element, where the pattern fits that many elements."""
    if size and size % len(units) == 0:
        return units * (size // len(units))
    if size and units == units[:size] * (len(units) // size):
        return units[:size]
    return UNKNOWN * size


def compact_to(units: Units, size: int) -> Units:
    """The shortest form of the units of this many elements."""
    return units if len(units) == 1 and size else compact(expand(units, size))


def unit_pairs(a: Units, b: Units) -> list[tuple[Unit | None, Unit | None]]:
    """The units of two signals side by side, element by element."""
    size = max(len(a), len(b))
    return list(zip(expand(a, size), expand(b, size), strict=True))


def clash(a: Units, b: Units) -> bool:
    """Whether some element has a stated unit in both, and they differ."""
    return any(x is not None and y is not None and x != y for x, y in unit_pairs(a, b))


def product(a: Units, b: Units, power: int = 1) -> Units:
    """The units of a b^power, element by element."""
    return compact(tuple(None if x is None or y is None else multiply_unit(x, y, power) for x, y in unit_pairs(a, b)))
