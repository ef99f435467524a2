"""Checks that the objects which `setup` made from other numbers keep the structure that a block's own gave it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, repeat
from typing import Any

import numpy as np

from ..authoring import Block, Handle, Output, Random, Scratch, State, Table
from ..continuous import ContinuousLinear
from ..netlist import Instance
from .lockstep import Lockstep
from .setup import is_numeric

_ARRAY_FORM = operator.attrgetter("shape", "dtype")
_FAILED = object()


class Footprint:
    """What a block's objects bring to the structure: the forms of their numbers, and how the plan is to treat them.

    `delays_count` says that a latency or a start may have been traced through the block.
    """

    def __init__(self, block: Instance, delays_count: bool) -> None:
        declared = block.declared
        self._lanes = block.objects
        self._values: dict[str, tuple[list[Any], Callable[[Any], object], list[object]]] = {}
        for name in _held_names(block):
            values = [getattr(lane, name, None) for lane in block.objects]
            is_converted = isinstance(declared.fields.get(name), State | Table | Output | Scratch)
            form = _shape if is_converted else _form
            self._values[name] = values, form, list(map(form, values))
        traits: list[Callable[[Any], object]] = [operator.attrgetter(name) for name in declared.routines]
        if declared.overrides("feeds_through"):
            traits += [partial(_feeds_through, port) for port in declared.inputs]
        if delays_count and declared.overrides("delays"):
            traits += [operator.methodcaller("delays", port) for port in declared.outputs]
        if issubclass(declared.cls, ContinuousLinear):
            traits.append(_has_continuous_state)
        self._traits = [(trait, _each(trait, block.objects)) for trait in traits]

    def compare(self, objects: Sequence[Block], fits: np.ndarray) -> dict[str, list[Any]]:
        """Clear `fits` for each variant that differs in more than numbers.

        `objects` has the lanes of one variant after another. Returns such a column for each attribute that may differ,
        with the block's own value for a misfit.
        """
        changed: dict[str, list[Any]] = {}
        for trait, own in self._traits:
            self._clear(fits, _each(trait, objects), own)
        for name, (own, form, own_forms) in self._values.items():
            column = list(map(getattr, objects, repeat(name), repeat(None)))
            if not all(map(operator.is_, column, cycle(own))):
                changed[name] = column
                forms = [form(column[0])] * len(column) if _is_uniform(column) else list(map(form, column))
                self._clear(fits, forms, own_forms)
        lanes = len(self._lanes)
        for variant in np.flatnonzero(~fits).tolist():
            for name, column in changed.items():
                column[variant * lanes : (variant + 1) * lanes] = self._values[name][0]
        return changed

    def columns(self, groups: Sequence[tuple[np.ndarray, Block]]) -> dict[str, np.ndarray]:
        """The columns of the attributes that differ, from one object for each group of rows that was in lockstep."""
        order = np.argsort(np.concatenate([rows for rows, _ in groups]), kind="stable")
        changed: dict[str, np.ndarray] = {}
        for name, ((own,), _, (form,)) in self._values.items():
            found = [(len(rows), getattr(lane, name, None)) for rows, lane in groups]
            if form is not None and not all(_is_same(value, own) for _, value in found):
                changed[name] = np.concatenate([_rows(value, count) for count, value in found])[order]
        return changed

    def _clear(self, fits: np.ndarray, found: list[Any], own: list[Any]) -> None:
        wanted = own * len(fits)
        if found != wanted:
            fits &= np.reshape(list(map(operator.eq, found, wanted)), (len(fits), -1)).all(axis=1)


def _held_names(block: Instance) -> list[str]:
    """The names in a block's methods that may be numbers from `setup`."""
    declared = block.declared
    return [
        name
        for name in declared.mentioned
        if name not in block.wires
        and not isinstance(declared.fields.get(name), Random | Handle)
        and not isinstance(getattr(declared.cls, name, None), property)
        and (name in vars(block.objects[0]) or not callable(getattr(declared.cls, name, None)))
    ]


def _is_same(value: Any, own: Any) -> bool:
    return type(value) is not Lockstep and np.asarray(value, float).tobytes() == np.asarray(own, float).tobytes()


def _rows(value: Any, count: int) -> np.ndarray:
    return value.values if type(value) is Lockstep else np.broadcast_to(value, (count, *np.shape(value)))


def _is_uniform(column: list[Any]) -> bool:
    """Whether the values are sure to have one form."""
    if len(column) == 1:
        return True
    kind, *others = set(map(type, column))
    if others:
        return False
    return len(set(map(_ARRAY_FORM, column))) == 1 if kind is np.ndarray else issubclass(kind, float | int | np.number)


def _form(value: Any) -> object:
    """A constant's shape and whether it is whole, or None if it is no number."""
    if type(value) in (float, Lockstep):
        return (), False
    if not is_numeric(value):
        return None
    array = np.asarray(value)
    return array.shape, array.dtype.kind != "f"


def _shape(value: Any) -> object:
    """The shape of a field whose kind of number is declared, or None if it is given no numbers."""
    if type(value) is Lockstep:
        return ()
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return array.shape if array.dtype.kind in "fiub" else None


def _each(trait: Callable[[Any], object], objects: Sequence[Block]) -> list[object]:
    """A trait of each object. What it raises is for a new plan to report."""
    try:
        return list(map(trait, objects))
    except Exception:
        return [_FAILED] if len(objects) == 1 else [_each(trait, [lane])[0] for lane in objects]


def _feeds_through(port: str, lane: Block) -> bool:
    return bool(lane.feeds_through(port))


def _has_continuous_state(lane: ContinuousLinear) -> bool | None:
    return lane.equations and len(lane.equations.A) > 0
