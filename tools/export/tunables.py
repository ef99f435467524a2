"""Finds the tunable params that a controller takes as they are, so that C can change them with no set-up."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...runtime.document import param_nodes, read_measure
from ...runtime.engine import MemoryLayout, Retuner, Role, Structure
from ...runtime.plan import Plan, Tunable
from .controller import Controller

INNER_TRIALS = 6


class Copy(NamedTuple):
    """A word of memory that is an element of a param, or with a `sign` of -1 its negative."""

    address: int
    element: int
    sign: int


def find_copies(
    whole: Plan, controller: Controller, layout: MemoryLayout, frozen: Collection[int]
) -> dict[str, list[Copy] | None]:
    """For each tunable param that may reach the controller, the words that it sets, or None if it needs a set-up.

    Each is tried at the ends of its range and at values between. No param may alter a `frozen` word.
    """
    if not whole.tunable:
        return {}
    structure = Structure(whole)
    addresses: dict[int, int] = {}  # of each of the controller's constants, by its address in the whole graph
    for theirs, own in zip(whole.blocks, controller.plan.blocks, strict=True):
        for name, cell in layout.cells[own].items() if own not in controller.plan.idle else ():
            if cell.role is Role.CONSTANT and (theirs, name) in structure.layout.addresses:
                addresses.update(zip(structure.layout.words_of(theirs, name), layout.words_of(own, name), strict=True))
    retuner = Retuner(structure)
    found = {name: _copies(name, tunable, retuner, addresses) for name, tunable in whole.tunable.items()}
    return {
        name: None if copies is None or any(copy.address in frozen for copy in copies) else copies
        for name, copies in found.items()
    }


def values_of(tunable: Tunable) -> tuple[float, ...]:
    """A param's numbers, in SI."""
    return tuple(read_measure(item, tunable.unit) for item in tunable.value.listed() or [tunable.value])


def _copies(name: str, tunable: Tunable, retuner: Retuner, addresses: dict[int, int]) -> list[Copy] | None:
    is_list = isinstance(tunable.value.value, list | np.ndarray)
    if tunable.choices:
        return None
    size = len(values_of(tunable))
    inner = np.random.default_rng(0).uniform(tunable.low, tunable.high, (INNER_TRIALS, size))
    trials = np.vstack([inner, np.full(size, tunable.low), np.full(size, tunable.high)])
    written = [[tunable.written(tunable.in_unit(number)) for number in trial] for trial in trials]
    nodes = [param_nodes({name: trial if is_list else trial[0]})[name] for trial in written]
    tried = np.array([values_of(tunable._replace(value=node)) for node in nodes])
    variations = retuner.variations({name: nodes})
    if not variations.fits.all():
        return None
    copies = []
    for address, words in zip(variations.addresses.tolist(), variations.words.T, strict=True):
        if address in addresses:
            ways = ((element, sign) for element in range(size) for sign in (1, -1))
            way = next((way for way in ways if np.array_equal(words, way[1] * tried[:, way[0]])), None)
            if not way:
                return None
            copies.append(Copy(addresses[address], *way))
    return copies
