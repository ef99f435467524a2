"""Solves one block's unit formulas, such as y = "[k]*[u]", in both directions."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..authoring import Declaration
from ..units import ONE, UNKNOWN, Units, clash, compact, parse_unit_formula, product, unit_pairs

# A field, and which of its sources where it takes many.
Key = tuple[str, int]


class Clash(NamedTuple):
    """A field whose units contradict the block's formulas."""

    key: Key
    found: Units
    expected: Units


@lru_cache(maxsize=4096)
def solve_units(declared: Declaration, stated: tuple[tuple[Key, Units], ...]) -> tuple[dict[str, Units], list[Clash]]:
    """Every field's units, and the stated ones that contradict those stated before them."""
    known: dict[Key, Units] = {}
    clashes: list[Clash] = []
    keys = list(dict.fromkeys([*((name, 0) for name in declared.fields), *(key for key, _ in stated)]))
    _spread(declared, keys, known)
    for key, units in stated:
        if key[1]:
            _spread(declared, [key], known)
        expected = known.get(key, UNKNOWN)
        if clash(expected, units):
            clashes.append(Clash(key, units, expected))
        elif _learn(known, key, units):
            _spread(declared, keys, known)
    return {name: known.get((name, 0), UNKNOWN) for name in declared.fields}, clashes


def _spread(declared: Declaration, keys: list[Key], known: dict[Key, Units]) -> None:
    """Add to `known` all that follows from it by the formulas of these fields."""
    changed = True
    while changed:
        changed = False
        for key in keys:
            if formula := declared.fields[key[0]].unit:
                _, factor, powers = parse_unit_formula(formula)
                # The formula as one product that equals 1, solved for each of its terms.
                terms = {key: -1} | {(name, 0): power for name, power in powers.items()}
                for target, power in terms.items():
                    rest: Units = (factor,)
                    for other in terms.keys() - {target}:
                        rest = product(rest, known.get(other, UNKNOWN), terms[other])
                    if abs(power) == 1:
                        changed |= _learn(known, target, product((ONE,), rest, -power))


def _learn(known: dict[Key, Units], key: Key, units: Units) -> bool:
    """Fill in a field's unknown units. Returns whether any was new."""
    old = known.get(key, UNKNOWN)
    if len(units) % len(old) and len(old) % len(units):
        return False
    known[key] = compact(tuple(b if a is None else a for a, b in unit_pairs(old, units)))
    return any(a is None and b is not None for a, b in unit_pairs(old, units))
