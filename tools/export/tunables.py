"""Finds the tunable params that a controller takes as they are, so that C can change them with no set-up."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...runtime.document import Node, Points, param_nodes, read_measure
from ...runtime.engine import MemoryLayout, Retuner, Role, Structure
from ...runtime.plan import Plan, Tunable, fitting_reviser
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

    No param may alter a `frozen` word.
    """
    if not whole.tunable:
        return {}
    trials = _Trials(whole, controller, layout)
    running = {block.name for block in controller.plan.blocks if block not in controller.plan.idle}
    found: dict[str, list[Copy] | None] = dict.fromkeys(whole.tunable)
    for name, tunable in whole.tunable.items():
        alone = None if tunable.choices else trials.copies([name])
        is_free = alone and all(copy.address not in frozen for copy in alone[name])
        if alone and is_free and not _is_derived_from(name, whole, running):
            found[name] = alone[name]

    # Params that pass alone may not pass together: two limits may cross, or a `setup` may multiply two zeros.
    passed = [name for name, copies in found.items() if copies]
    if len(passed) > 1 and not trials.copies(passed):
        kept: list[str] = []
        for name in passed:
            if trials.copies([*kept, name]):
                kept.append(name)
            else:
                found[name] = None
    return found


def values_of(tunable: Tunable) -> tuple[float, ...]:
    """A param's numbers, in SI."""
    return tuple(read_measure(item, tunable.unit) for item in tunable.value.listed() or [tunable.value])


def _is_derived_from(name: str, whole: Plan, running: Collection[str]) -> bool:
    """Whether a formula or a user's `setup` makes numbers of a param. No trial can tell, as those may do anything."""
    value = _trial_values({name: whole.tunable[name]})[name][0]
    reviser = fitting_reviser(whole, Points.single({**whole.overrides, name: value}))
    return not reviser or any(each.derives_numbers() for each in reviser.template.blocks if each.block.name in running)


class _Trials:
    """Tries params at other values, and sees what becomes of the controller's constants."""

    def __init__(self, whole: Plan, controller: Controller, layout: MemoryLayout) -> None:
        structure = Structure(replace(whole, metrics=[]))  # a metric may refuse a value, such as a target of 0
        self._tunable = whole.tunable
        self._retuner = Retuner(structure)
        self._addresses: dict[int, int] = {}  # of each of the controller's constants, by its address in the whole graph
        for theirs, own in zip(whole.blocks, controller.plan.blocks, strict=True):
            for name, cell in layout.cells[own].items() if own not in controller.plan.idle else ():
                if cell.role is Role.CONSTANT and (theirs, name) in structure.layout.addresses:
                    words = structure.layout.words_of(theirs, name), layout.words_of(own, name)
                    self._addresses.update(zip(*words, strict=True))

    def copies(self, names: Sequence[str]) -> dict[str, list[Copy]] | None:
        """The words that some params set as they vary together, or None if any is more than a copy of one."""
        tunables = {name: self._tunable[name] for name in names}
        nodes = _trial_values(tunables)
        variations = self._retuner.variations(nodes)
        if not variations.fits.all():
            return None
        ways = _ways(tunables, nodes)
        copies: dict[str, list[Copy]] = {name: [] for name in names}
        for address, words in zip(variations.addresses.tolist(), variations.words.T, strict=True):
            if address in self._addresses:
                if not (way := ways.get(tuple(words.tolist()))):
                    return None
                name, element, sign = way
                copies[name].append(Copy(self._addresses[address], element, sign))
        return copies


def _trial_values(tunables: Mapping[str, Tunable]) -> dict[str, list[Node]]:
    """The value of each param in each trial: within its range, at 0, and with any two numbers at opposite ends."""
    sizes = [len(values_of(each)) for each in tunables.values()]
    low, high = np.repeat([(each.low, each.high) for each in tunables.values()], sizes, axis=0).T
    inner = np.random.default_rng(0).uniform(low, high, (INNER_TRIALS, len(low)))
    bits = np.arange(len(low)) >> np.arange(len(low).bit_length() + 1)[:, None] & 1  # any two indices differ in one
    rows = np.vstack([inner, np.clip(0, low, high), np.where(bits, low, high), np.where(bits, high, low)])
    tables = np.split(rows, np.cumsum(sizes)[:-1], axis=1)
    return {name: _nodes(name, tunables[name], table) for name, table in zip(tunables, tables, strict=True)}


def _nodes(name: str, tunable: Tunable, rows: np.ndarray) -> list[Node]:
    """Each row as the param would be written."""
    is_list = isinstance(tunable.value.value, list | np.ndarray)
    written = ([_written(tunable, number) for number in row] for row in rows)
    return [param_nodes({name: row if is_list else row[0]})[name] for row in written]


def _written(tunable: Tunable, number: float) -> float | str:
    """A number that is never an integer, so that all trials have one form and share a template."""
    written = tunable.written(tunable.in_unit(number))
    return written if isinstance(written, str) else float(written)


def _ways(
    tunables: Mapping[str, Tunable], nodes: Mapping[str, list[Node]]
) -> dict[tuple[float, ...], tuple[str, int, int]]:
    """By the values that a copy takes in the trials: its param, its element and its sign."""
    ways = {}
    for name, tunable in tunables.items():
        tried = np.array([values_of(tunable._replace(value=node)) for node in nodes[name]])
        for element, column in enumerate(tried.T):
            ways |= {tuple((sign * column).tolist()): (name, element, sign) for sign in (-1, 1)}
    return ways
