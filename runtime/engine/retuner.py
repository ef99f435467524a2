"""Works out what other params alter in a structure's memory, for one point or for many, with no new schedule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..document import Node, Points, points_by_form
from ..netlist import Instance
from ..plan import MOST_TEMPLATES, Reviser, Revision, fitting_reviser
from ..system import without_collector
from .cells import Cell, Role
from .memory import FIRST, MemoryLayout, lane_count
from .structure import Change, Structure

MOST_MISSES = 8  # templates that a call of `variations` makes in vain, as each costs as much as a plan
MOST_HELD = 2**22  # words in the objects that are set up at a time

Words = tuple[np.ndarray, np.ndarray]  # k addresses, and a row of k words for each variant or point, as integers


class Variations(NamedTuple):
    """How the memory images of n points differ from that of a structure."""

    addresses: np.ndarray  # (k,): the words that may differ
    words: np.ndarray  # (n, k): their values, or for integers their bits
    fits: np.ndarray  # (n,): False where a point has a mistake or needs a new plan


class _Fitted(NamedTuple):
    """A reviser of the structure's plan, the image of its template, and the words in which that differs."""

    reviser: Reviser
    image: np.ndarray
    words: Words


class Retuner:
    """Takes a structure to other params, as long as they alter only numbers. Threads may share `change_to`."""

    def __init__(self, structure: Structure) -> None:
        self._plan = structure.plan
        self._layout = structure.layout
        self._image = structure.layout.image().view(np.int64)
        self._fitted: dict[object, _Fitted] = {}
        self._latest = Change(self._plan, self._image.view(np.float64))

    def change_to(self, overrides: dict[str, Node]) -> Change | None:
        """The change to other overrides, or None if they have a mistake or need a new plan."""
        points = Points.single(overrides)
        fitted = self._fit(points)
        if not fitted or not (revision := fitted.reviser.revise(points, whole=True)).fits[0]:
            return None
        image = fitted.image.copy()
        for addresses, words in self._words(revision):
            image[addresses] = words[0]
        plan, revised = fitted.reviser.revised(revision, overrides)
        return Change(replace(plan, blocks=list(map(revised.get, plan.blocks, plan.blocks))), image.view(np.float64))

    def retune(self, overrides: dict[str, Node]) -> bool:
        """Go to other overrides. Returns False, and stays where it was, if `change_to` gives nothing."""
        change = self.change_to(overrides)
        self._latest = change or self._latest
        return change is not None

    def change(self) -> Change:
        """The change to the latest overrides. A simulation must be reset after it, as a block may open other things."""
        return self._latest

    def pinned(self) -> set[str]:
        """The plan's overrides of which any other value needs a new plan. This makes the template of their form."""
        fitted = self._fit(Points.single(self._plan.overrides))
        return set(fitted.reviser.template.sheet.pinned) if fitted else set()

    @without_collector()
    def variations(self, points: Mapping[str, Sequence[Node]], most_misses: int = MOST_MISSES) -> Variations:
        """The images of many points, given as a column of equal length for each param that varies."""
        count = len(next(iter(points.values())))
        fits = np.zeros(count, bool)
        found: list[tuple[np.ndarray, Words]] = []
        unvaried = {name: [node] for name, node in self._plan.overrides.items()}
        for fitted, some in self._in_parts({**unvaried, **points}, count, most_misses):
            revision = fitted.reviser.revise(some)
            fits[some.rows] = revision.fits
            if revision.fits.any():
                found += [(some.rows, words) for words in (fitted.words, *self._differing(revision, fitted))]
        addresses = np.array(sorted({address for _, (at, _) in found for address in at.tolist()}), np.intp)
        table = np.tile(self._image[addresses], (count, 1))
        for rows, (at, words) in found:
            table[np.ix_(rows, np.searchsorted(addresses, at))] = words
        table[~fits] = self._image[addresses]
        differing = (table != self._image[addresses]).any(axis=0)
        return Variations(addresses[differing], np.ascontiguousarray(table[:, differing]).view(np.float64), fits)

    def _in_parts(
        self, columns: Mapping[str, Sequence[Node]], count: int, most_misses: int
    ) -> Iterator[tuple[_Fitted, Points]]:
        """The points for which there is a template, in parts of one form that are small enough to set up at once."""
        misses = 0
        for points in points_by_form(columns, count) if count else ():
            fitted = self._fitted.get(points.form)
            while not fitted and len(points.rows) and misses < most_misses:
                fitted = self._fit(points)
                if not fitted:
                    misses += 1
                    points = points.take(slice(1, None))
            if fitted:
                size = max(MOST_HELD // fitted.reviser.template.size, 1)
                yield from ((fitted, points.take(slice(at, at + size))) for at in range(0, len(points.rows), size))

    def _fit(self, points: Points) -> _Fitted | None:
        """What serves the points of a form. If that is new, it is made from the first."""
        fitted = self._fitted.get(points.form)
        if not fitted and (reviser := fitting_reviser(self._plan, points)):
            image = self._layout.image(reviser.own, reviser.metrics).view(np.int64)
            addresses = np.flatnonzero(image != self._image)
            fitted = _Fitted(reviser, image, (addresses, image[None, addresses]))
            self._fitted = dict([*self._fitted.items(), (points.form, fitted)][-MOST_TEMPLATES:])
        return fitted

    def _differing(self, revision: Revision, fitted: _Fitted) -> Iterator[Words]:
        """The words of each point, without those that are the template's at all of them."""
        for addresses, words in self._words(revision):
            differing = (words != fitted.image[addresses]).any(axis=0)
            if differing.any():
                yield addresses[differing], words[:, differing]

    def _words(self, revision: Revision) -> Iterator[Words]:
        """The words of each point that may differ from the template's."""
        for block, variants in revision.blocks.items():
            for name, cell in self._layout.cells[block].items():
                column = variants.changed.get(name.removeprefix(FIRST))
                if column is not None and cell.role in (Role.OUTPUT, Role.STATE, Role.CONSTANT):
                    addresses, words = _cell_words(self._layout, block, name, cell, column)
                    yield addresses, words[variants.which] if len(words) > 1 else words
        for index, (metrics, which) in revision.metrics.items():
            addresses, words = zip(*map(self._layout.metrics[index].words, metrics), strict=True)
            yield np.array(addresses[0]), np.array(words).view(np.int64)[which]


def _cell_words(layout: MemoryLayout, block: Instance, name: str, cell: Cell, column: Any) -> Words:
    """The words of a cell in each variant, from a column with its value in the objects of one after another."""
    kind = np.int64 if cell.integer else np.float64
    objects = len(block.objects)
    variants = len(column) // objects
    lanes = lane_count(block)
    if cell.variable_length:
        starts = layout.variable_length[block, name][: lanes if cell.role is Role.STATE else objects]
        sizes = [np.size(value) for value in column[:objects]] * (len(starts) // objects)
        addresses = np.concatenate([np.arange(start, start + size) for start, size in zip(starts, sizes, strict=True)])
        values = np.concatenate(column, axis=None, dtype=kind, casting="unsafe").reshape(variants, sum(sizes[:objects]))
        return addresses, np.tile(values, len(starts) // objects).view(np.int64)
    start = layout.addresses[block, name]
    values = np.array(column, kind)
    if values.size != variants * lanes * cell.size:  # one object serves every lane, or one number a whole output
        padding = (1,) * (len(cell.shape) + 1 - values.ndim)
        values = values.reshape(variants, objects, *padding, *values.shape[1:])
        values = np.broadcast_to(values, (variants, lanes, *cell.shape)).copy()
    return np.arange(start, start + lanes * cell.size), values.reshape(variants, lanes * cell.size).view(np.int64)
