"""The units in a table's header, as instruments and people write them."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

import numpy as np

from ..errors import Invalid
from ..files import REPLAYING
from ..units import Unit, lookup, parse_unit, parse_unit_formula

SECOND = parse_unit("s")[1]

_PREFIXES = {"k": "1e3", "h": "1e2", "c": "1e-2", "m": "1e-3", "u": "1e-6", "µ": "1e-6"}
_PREFIXED = {"m", "rad", "deg", "dps", "A", "V", "W", "J", "N", "Nm", "Pa", "bar", "Hz", "T", "ohm", "Ω", "Ah", "Wh"}
_OTHERS = {
    "dps": ("1", "deg/s"),
    "rps": ("1", "rev/s"),
    "krpm": ("1e3", "rpm"),
    "turn turns revs revolution revolutions": ("1", "rev"),
    "arcmin": (1 / Decimal(60), "deg"),
    "arcsec": (1 / Decimal(3600), "deg"),
    "Ncm": ("1", "N cm"),
    "Nmm": ("1", "N mm"),
    "Ns": ("1", "N s"),
    "Nms": ("1", "N m s"),
    "kgf": ("9.80665", "N"),
    "lbf": ("4.4482216152605", "N"),
    "g_n": ("9.80665", "m/s^2"),
    "gram grams": ("1", "g"),
    "micron microns": ("1e-6", "m"),
    "inch inches": ("0.0254", "m"),
    "ft foot feet": ("0.3048", "m"),
    "kph kmh": ("1", "km/h"),
    "mph": ("1.609344", "km/h"),
    "MPa": ("1e6", "Pa"),
    "MHz": ("1e6", "Hz"),
    "bar": ("1e5", "Pa"),
    "psi": ("6894.757293168", "Pa"),
    "T tesla": ("1", "V s/m^2"),
    "gauss": ("1e-4", "V s/m^2"),
    "Ω": ("1", "ohm"),
    "Ah": ("1", "A h"),
    "Wh": ("1", "W h"),
    "amp amps": ("1", "A"),
    "watt watts": ("1", "W"),
    "percent pct": ("1", "%"),
}
_MEANINGS = {name: meaning for names, meaning in _OTHERS.items() for name in names.split()}
_WORDED_PREFIXES = {"kilo": "1e3", "centi": "1e-2", "milli": "1e-3", "micro": "1e-6"}
_LOOKALIKES = str.maketrans(
    {"\u03bc": "µ", "\u2126": "Ω", "º": "°", "˚": "°", "−": "-", "⁻": "-", "¹": "1", "⋅": " ", "∙": " "}
)
_TWO_MEANINGS = {
    r"g": "grams or gravities (g_n)",
    r"min": "minutes or a minimum",
    r"1 ?/ ?min|min ?\^?[-−⁻][1¹]": "turns a minute (rpm) or a frequency",
    r"kg[-.·* ]?[cm]?m": "a mass or a force (kgf cm) times a length",
    r"ms ?\^?[-−⁻].": "milliseconds or m/s",
}
_LIKELY = {"g": "g_n", "1/min": "rpm"}
# Any other short word in brackets is more likely a unit than a label.
_LABELS = re.compile(
    r"[xyztkr]|[fhrb][lr]|[lr][fh]|raw|ref|cmd|set|des|act|est|err|avg|std|rms|max|out|pos|vel|acc|arm|hip|leg|top"
    r"|ch|adc|pwm|lsb|db|lu?x|a\.u\.?|(°|deg) ?c|-"
)
_FOREIGN = re.compile(
    r"grad(os?|i|e)?|degrés?|degres?|pounds?|ounces?|knots?|miles?|yards?|torr|mmhg|fahrenheit|days?|\w+rpm|kgf?c?m|ozf?in|oz|lbs?|lbf?(in|ft)|(in|ft)lbf?s?"
)
# A factor, as in `0.1 A`, `A x100` or `1e-3 m`.
_FACTOR = re.compile(r"(?i)[x×*/] ?(10+\b|0[.,]\d)|\b10+ ?[x×*^]|\b1e[-+]?\d|^\d[\d.,/]* ?[a-z]{1,3}\b")
# In a name, these are more often something else: a mean, a minimum, a force-torque sensor, an angle.
_ORDINARY_WORDS = {"g", "h", "min", "rev", "turn", "bar", "ft", "psi", "foot", "feet", "gauss", "%"}


@lru_cache(maxsize=256)
def read_unit(text: str) -> tuple[Decimal, Unit] | None:
    """The scale to SI and the unit that a header's text stands for, or None. The 1 of `q[1]` is no unit."""
    text = text.translate(_LOOKALIKES).replace(" per ", "/")
    if not text or text.isdecimal() or "[" in text:
        return None
    text = re.sub(r"(?<=[^\W\d])[-.](?=[^\W\d])", " ", text)  # N-m, N.m
    text = re.sub(r"^(?:U|r|tr)/min$", "rpm", text)
    text = re.sub(r"(?<=s)-²", "-2", text)
    text = re.sub(r"(?<=s)(-?[123])\b", r"^\1", text)  # m/s2, rad s-1
    # In lower case, MA or MV would have a prefix that their writer may not have meant.
    for spelling, known in ((text, _lookup), (text.lower() if len(text) > 1 else text, lookup)):
        with suppress(Invalid):
            return parse_unit_formula(spelling, known)[:2]
    return None


def _lookup(name: str) -> tuple[Decimal, Unit]:
    """A graph's units, the others that logs use, and either with a prefix."""
    if meaning := _MEANINGS.get(name) or (len(name) > 2 and _MEANINGS.get(name.lower())):
        scale, unit, _ = parse_unit_formula(meaning[1])
        return Decimal(meaning[0]) * scale, unit
    with suppress(Invalid):
        return lookup(name)
    prefixes = _PREFIXES if name[1:] in _PREFIXED and name != "hm" else _WORDED_PREFIXES
    for prefix, size in prefixes.items():
        if name.startswith(prefix) and name != prefix:
            scale, unit = _lookup(name.removeprefix(prefix))
            return Decimal(size) * scale, unit
    return lookup(name)


def is_time_unit(text: str) -> bool:
    known = read_unit(text)
    return known is not None and known[1] == SECOND


def unit_in_name(name: str, ordinary: Collection[str] = _ORDINARY_WORDS) -> str:
    """The unit in a name, as in `angle_deg`, `rateDegPerSec`, `x/mm` or `rpm_left`, if it is not SI. Else nothing."""
    words = re.findall(r"[^\W_]+|°", name.translate(_LOOKALIKES)[-100:])
    if words and not read_unit(words[-1]):
        words[-1:] = re.findall(r"[A-Z]?[^A-Z]+|[A-Z]+(?![^A-Z])", words[-1])
    words = [word for word in words if word.lower() != "per"]
    if words[-1:] in (["g"], ["G"]) and re.match(r"(?i).*acc|a[xyz]", name):
        return "g_n"
    # Two letters at the start are more often an abbreviation, as in `cm_x`.
    inner = (words[:end] for end in reversed(range(1, len(words))) if end > 1 or len(words[0]) > 2)
    found = [_last_unit(words, ordinary), *(_last_unit(start, _ORDINARY_WORDS) for start in inner)]
    return next(filter(None, found), "")


def _last_unit(words: list[str], ordinary: Collection[str]) -> str:
    for ending in (words[-2:], words[-1:]):
        if len(ending) == 2 and not re.fullmatch(r"(?i)s2?|sec|min|h", ending[1]):
            continue
        text = "/".join(ending)
        known = read_unit(text)
        if known and known[0] != 1 and ending[0].lower() not in ordinary:
            return text
    return ""


def column_conversion(name: str, stem: str, remark: str, given: str) -> tuple[Decimal, Unit | None]:
    """The scale to SI of a column, and its unit if that is known. A `given` unit overrules the header."""
    if given and given != "1" and not read_unit(given):
        raise Invalid(f"cannot read the unit {given!r} that {name} was chosen with. Write it like deg or mm/s^2.")
    if not (given or REPLAYING.get()) and (doubt := _doubt(stem, remark)):
        example = _LIKELY.get(remark.lower()) or unit_in_name(stem) or "mm/s^2"
        cure = f"Choose the column with its unit, like `{name} ({example})`"
        raise Invalid(f"{doubt}. {cure}, or as `{name} (1)` to take the numbers as they are.")
    return read_unit(given or remark) or (Decimal(1), None)


def _doubt(stem: str, remark: str) -> str:
    """Why a column with this name and this text in its brackets may not be in SI once read. Nothing, if it will be."""
    for pattern, meanings in _TWO_MEANINGS.items():
        if re.fullmatch(pattern, remark.lower()):
            return f"the {remark} of {stem} may mean {meanings}"
    if read_unit(remark):
        return ""
    if not _is_label(remark):
        return f"cannot read the unit {remark!r} of {stem}"
    if unit := unit_in_name(stem):
        return f"the name {stem} suggests {unit}, but only a unit in brackets is converted"
    return ""


def _is_label(remark: str) -> bool:
    """Whether text in brackets is like `left`, `2` or `counts/s`, and not like `degs`, `oz-in` or `°F`."""
    if _LABELS.fullmatch(remark.lower()):
        return True
    if _FACTOR.search(remark):
        return False
    words = re.findall(r"[^\W\d_]+|[°%]", remark.translate(_LOOKALIKES))
    is_phrase = any(len(word) > 3 for word in words) and "/" not in remark
    for word in words:
        if known := read_unit(word) or read_unit(word.removesuffix("s")):
            if known[0] != 1:
                return False
        elif _FOREIGN.fullmatch(word.lower()) or not (len(word) > 3 or is_phrase or _LABELS.fullmatch(word.lower())):
            return False
    return True


def in_si(values: np.ndarray, scale: Decimal) -> np.ndarray:
    """The values times a unit's scale."""
    # Dividing by 1000 makes 9 ms the very time of a tick, where multiplying by 0.001 does not.
    with np.errstate(over="ignore"):
        return values / float(1 / scale) if float(1 / scale).is_integer() else values * float(scale)
