"""Sets a block up for many values of the params that reach it, once for each that is distinct."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..authoring import Block, Equations, FormulaSetting, Param, Setting, Trace, Value
from ..document import Node, Points, Renumbering, distinct_rows, read_each_number, tracked_in
from ..errors import Invalid
from ..formula import Tracked
from ..netlist import Instance
from ..usercode import has_users_code, is_blockruns
from .footprint import Footprint
from .lockstep import in_lockstep
from .setup import Setups, convert_arrays
from .sizes import only_zero_spreads


class Variants(NamedTuple):
    """A block's distinct variants among some points. `which` has that of each point, and `fits` is by variant."""

    which: np.ndarray
    fits: np.ndarray
    objects: list[Block]  # if asked for, the lanes of one variant after another; for a misfit, the block's own
    changed: Mapping[str, Any]  # a column like `objects` for each attribute that may differ from the block's own
    whole: Instance | None = None  # the revised block, if it was asked for

    def lanes(self, variant: int) -> list[Block]:
        count = len(self.objects) // len(self.fits)
        return self.objects[variant * count : (variant + 1) * count]


class WorkedSheet(NamedTuple):
    """The `columns` of a worksheet that was done again for some points."""

    points: Points
    columns: list[list[Any]]

    def renumbering(self, point: int) -> Renumbering:
        return Renumbering(self.columns, point, self.points.leaves(point))

    def table(self, numbers: Sequence[float]) -> np.ndarray:
        """What some numbers, tracked or not, are at each point."""
        table = np.empty((len(self.points.rows), len(numbers)))
        for at, number in enumerate(numbers):
            table[:, at] = self.columns[number.index] if isinstance(number, Tracked) else number
        return table


def can_follow(setting: Setting | None) -> bool:
    """Whether other numbers in a parameter can be followed without a new plan."""
    return isinstance(setting, Param | FormulaSetting)


class VariedBlock:
    """A block of a template, with the `nodes` of those of its parameters that hold tracked numbers."""

    def __init__(self, block: Instance, nodes: dict[str, Node], rate: float, delays_count: bool) -> None:
        self.block = block
        self._rate = rate
        self._nodes = nodes
        self._footprint = Footprint(block, delays_count)
        self._tracked = list({each.index: each for node in nodes.values() for each in tracked_in(node)}.values())
        self._own = np.array(self._tracked).tobytes()
        self._latest: tuple[bytes, Variants] | None = None
        settings = block.declared.settings
        self._plain = {
            name: read_each_number(node, frequency=settings[name].unit == "Hz")
            for name, node in nodes.items()
            if type(settings[name]).read is Param.read
        }
        self._formulas = [name for name in nodes if isinstance(settings[name], FormulaSetting)]
        self._in_formulas = [each for name in self._formulas for each in tracked_in(nodes[name], follow=False)]
        self._given = {name: block.values[name].data for name in block.given}
        self._is_traced = issubclass(block.declared.cls, Equations)
        are_floats = all(name in self._plain and not self._plain[name].shape for name in nodes)
        # Users' code might tell a `Lockstep` from a float, or have a side effect.
        is_plain = not (self._is_traced or has_users_code(block.declared.cls))
        self._may_lockstep = are_floats and is_plain and len(block.objects) == 1
        self._described = self._describe(Setups(block, rate), 0) if self._describes else None

    @property
    def _describes(self) -> bool:
        """Whether its outputs may depend on its numbers. Those of formulas do so only through a decision."""
        return self.block.declared.overrides("describe") and not self._is_traced

    def derives_numbers(self) -> bool:
        """Whether a formula computes with its tracked numbers, or a `setup` that is not blockrun's reads them."""
        block = self.block
        numbers = [each for node in self._nodes.values() for each in tracked_in(node, follow=False)]
        if self._is_traced:
            constants = vars(block.objects[0])["_trace"].constants.values()
            numbers += (each for field in constants for each in field if isinstance(each, Tracked))
        if not all(each.sheet.is_given_or_negated(each) for each in numbers):
            return True
        if is_blockruns(block.declared.cls.setup):
            return False
        read = Setups(block, self._rate).attributes_read()
        return any(block.declared.attributes.get(name, name) in read for name in self._nodes)

    def vary(self, worked: WorkedSheet, whole: bool, with_objects: bool) -> Variants | None:
        """The block's variants, or None if it stays as it is. With `whole` there is one point, which is to run."""
        table = worked.table(self._tracked)
        key = table.tobytes()
        if key == self._own * len(table):
            return None
        if not whole:
            firsts, which = distinct_rows(table)
            together = self._may_lockstep and not with_objects and self._in_lockstep(worked, firsts, which)
            return together or self._variants(worked, firsts, which, whole)
        latest = self._latest
        if not latest or latest[0] != key:
            only = np.zeros(1, np.intp)
            latest = self._latest = key, self._variants(worked, only, only, whole)
        return latest[1]

    def _in_lockstep(self, worked: WorkedSheet, firsts: np.ndarray, which: np.ndarray) -> Variants | None:
        """The variants without objects, from one `setup` for all that take the same branches in it, if that works."""

        def set_up(numbers: dict[str, Any]) -> Block | None:
            data = {name: [number] for name, number in numbers.items()}
            fit = np.ones(1, bool)
            objects = self._set_up(data, Setups(self.block, self._rate, data), fit)
            self._footprint.compare(objects, fit)
            return objects[0] if fit[0] else None

        fits = np.ones(len(firsts), bool)
        columns = {name: np.array(self._read_plain(name, worked, firsts, fits)) for name in self._plain}
        groups = in_lockstep(set_up, columns)
        return Variants(which, fits, [], self._footprint.columns(groups)) if groups else None

    def _variants(self, worked: WorkedSheet, firsts: np.ndarray, which: np.ndarray, whole: bool) -> Variants:
        block = self.block
        fits = np.ones(len(firsts), bool)
        data = {name: self._read_plain(name, worked, firsts, fits) for name in self._plain}
        others = [name for name in self._nodes if name not in data and (whole or name not in self._formulas)]
        renumberings = [worked.renumbering(point) for point in firsts.tolist()] if others else []
        data |= {name: self._read_each(name, renumberings, fits) for name in others}
        if self._in_formulas:  # a first value must be finite
            fits &= (np.isfinite(worked.table(self._in_formulas)[firsts]) == np.isfinite(self._in_formulas)).all(axis=1)
        traces = {"_trace": self._traces(worked, firsts)} if self._is_traced else {}
        objects = self._set_up(data, Setups(block, self._rate, data | traces, len(fits)), fits)
        changed = self._footprint.compare(objects, fits)
        if not (whole and fits[0]):
            return Variants(which, fits, objects, changed)
        revised = copy.copy(block)
        revised.values = block.values | {name: Value(each, block.values[name].units) for name, (each,) in data.items()}
        revised.objects = convert_arrays(block, objects)
        return Variants(which, fits, objects, changed, revised)

    def _read_plain(self, name: str, worked: WorkedSheet, firsts: np.ndarray, fits: np.ndarray) -> list[Any]:
        """The values of a `Param`, which are checked as a whole column unless one is at fault."""
        setting: Any = self.block.declared.settings[name]
        own = self.block.values[name].data
        numbers, shape, _ = self._plain[name]
        table = worked.table(numbers)[firsts].reshape(-1, *shape)
        column = list(table) if shape else table.tolist()
        if not _is_allowed(setting, table, self._nodes[name]):
            fits &= [_is_allowed(setting, data, self._nodes[name]) for data in column]
        if not shape and only_zero_spreads(setting):
            fits &= (table == 0) == (own == 0)
        return column if fits.all() else [data if fit else own for data, fit in zip(column, fits, strict=True)]

    def _read_each(self, name: str, renumberings: list[Renumbering], fits: np.ndarray) -> list[Any]:
        """The values of any other parameter."""
        own = self.block.values[name]
        column = [own.data] * len(fits)
        for variant, renumbering in enumerate(renumberings):
            try:
                value = self.block.declared.settings[name].read(renumbering.of(self._nodes[name]))
            except Invalid:
                value = None
            if value and _value_form(value) == _value_form(own):
                column[variant] = value.data
            else:
                fits[variant] = False
        return column

    def _traces(self, worked: WorkedSheet, firsts: np.ndarray) -> list[Trace]:
        """The trace of a block of formulas, with the constants of each variant."""
        own = vars(self.block.objects[0])["_trace"]
        tables = [worked.table(numbers)[firsts] for numbers in own.constants.values()]
        constants = (dict(zip(own.constants, rows, strict=True)) for rows in zip(*tables, strict=True))
        return [Trace(own.programs, each) for each in constants]

    def _set_up(self, data: dict[str, list[Any]], setups: Setups, fits: np.ndarray) -> list[Block]:
        block = self.block
        entry = block.declared_by or block.declared
        may_change_class = entry.overrides("variant") and not self._is_traced
        describes = self._describes
        given = dict(self._given)
        objects: list[Block] = []
        for variant, (fit, *values) in enumerate(zip(fits.tolist(), *data.values(), strict=True)):
            try:
                if fit and may_change_class:
                    given.update(zip(data, values, strict=True))
                    fit = entry.cls.variant(given) is block.declared.cls
                if fit and describes:
                    fit = self._describe(setups, variant) == self._described
                if fit:
                    objects += setups.run(variant)
                    continue
            except Exception:  # a new plan will word it
                pass
            fits[variant] = False
            objects += block.objects
        return objects

    def _describe(self, setups: Setups, variant: int) -> object:
        return dict(setups.bare(variant).describe(dict(self.block.undescribed)))


def _is_allowed(setting: Param, data: Any, node: Node) -> bool:
    try:
        setting.check(data, node)
    except Invalid:
        return False
    return True


def _value_form(value: Value) -> object:
    """What the graph's shapes and units are inferred from. A 0 may stand for an array of any size."""
    data, units = value
    return type(data), getattr(data, "shape", ()), units, isinstance(data, float) and data == 0
