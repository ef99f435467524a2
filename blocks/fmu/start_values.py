"""The values that a graph gives to an FMU's parameters and first states, checked and turned into the FMU's units."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...runtime import Invalid, Param
from ...runtime.authoring import Setting, Value
from ...runtime.document import Node
from ...runtime.errors import located, suggest
from ...runtime.signal import show_shape
from ...runtime.units import Unit, Units, expand, show_unit
from .archive import Archive
from .ports import Port, by_name
from .variables import Variable

Assignments = list[tuple[Variable, list[Any]]]


class Written(NamedTuple):
    """One entry of `start`. Only the FMU can tell whether a text is meant as one, so it is kept in both forms."""

    name: str
    text: str | None = None
    numbers: tuple[float, ...] = ()  # in SI
    shape: tuple[int, ...] = ()
    units: Units = ()
    mistake: str = ""  # why the text is no number


class StartValues(Setting):
    """A mapping from an FMU's variables to numbers, arrays, flags or texts."""

    def read(self, node: Node) -> Value:
        return Value(tuple(_written(name, item) for name, item in node.mapping("{VARIABLE: VALUE}").items()))


def _written(name: str, node: Node) -> Written:
    text = str(node.value) if isinstance(node.value, str) else None
    try:
        with located(node.where):
            data, units = Param(infinite=True).read(
                Node.of(float(node.value)) if isinstance(node.value, bool) else node
            )
    except Invalid as error:
        if text is None:
            raise
        return Written(name, text, mistake=str(error))
    return Written(name, text, tuple(np.ravel(data).tolist()), np.shape(data), units)


def assignments(archive: Archive, start: tuple[Written, ...]) -> Assignments:
    """Each variable that is given a start, with its values as the FMU takes them."""
    known = by_name(each for each in archive.variables.values() if each.takes_start) if start else {}
    found: Assignments = []
    for entry in start:
        try:
            if entry.name in known:
                found += _assign(known[entry.name], entry)
            elif entry.name in archive.variables:
                raise Invalid(f"{archive.name} fixes it or works it out. Set the parameters that it follows from.")
            else:
                raise Invalid(f"{archive.name} has no such variable. {suggest(entry.name, known)}")
        except Invalid as error:
            raise Invalid(f"{entry.name[:100]}: {error}", param="start") from None
    return found


def in_si(port: Port, start: Assignments) -> np.ndarray:
    """The start of an input, all of whose variables are given one."""
    given = dict(start)
    values = [each.scale.factor * value + each.scale.offset for each in port.variables for value in given[each]]
    return np.reshape(values, port.shape or (1,))


def _assign(port: Port, entry: Written) -> Assignments:
    first = port.variables[0]
    if first.type == "String" and not port.shape:
        if entry.text is None:
            raise Invalid("expected text, found a number. Put it in quotes.")
        return [(first, [entry.text])]
    if not all(variable.dtype for variable in port.variables):
        raise Invalid("only numbers, flags and single texts can be set. Export the model with this value.")
    if entry.mistake:
        items = dict(first.items)
        if entry.text not in items:
            raise Invalid(
                f"{entry.text!r} is not a choice. {suggest(entry.text or '', items)}" if items else entry.mistake
            )
        entry = entry._replace(numbers=(items[entry.text],), units=(None,))
    if entry.shape not in ((), port.shape, (port.size,)):
        raise Invalid(f"expected {show_shape(port.shape)}, found {show_shape(entry.shape)}. Correct it.")
    given = zip(np.broadcast_to(entry.numbers, port.size).tolist(), expand(entry.units, port.size), strict=True)
    return [(each, [_own_value(each, *next(given)) for _ in range(each.size)]) for each in port.variables]


def _own_value(variable: Variable, number: float, unit: Unit | None) -> float:
    """A number in SI as the FMU takes it."""
    scale = variable.scale
    if unit and scale.si and unit != scale.si:
        raise Invalid(f"takes {show_unit(scale.si)}, but is given in {show_unit(unit)}. Correct the unit.")
    if unit and scale.name and not scale.si:
        raise Invalid(f"is in {scale.name}, which cannot be matched to {show_unit(unit)}. Give a bare number.")
    if not unit and scale.si and scale.converts and (number or scale.offset):
        found = f"the FMU has it in {scale.name}, so a bare {number:g} could be that or {show_unit(scale.si)}"
        raise Invalid(f"{found}. Write its unit.")
    value = (number - scale.offset) / scale.factor
    low, high = variable.bounds
    if variable.dtype.startswith("float"):
        rounding = 1e-12 * abs(value) if scale.converts and np.isfinite(value) else 0
        if not low - rounding <= value <= high + rounding:
            raise Invalid(
                f"must be from {low:g} to {high:g} {scale.name}".rstrip() + f", but is {value:g}. Correct it."
            )
        return min(max(value, low), high)
    whole = np.iinfo(variable.dtype)
    low, high = (0, 1) if variable.type == "Boolean" else (max(low, whole.min), min(high, whole.max))
    if not low <= value <= high or value % 1:
        raise Invalid(f"must be a whole number from {low:g} to {high:g}, but is {value:g}. Correct it.")
    return int(value)
