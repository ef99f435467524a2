"""Chooses the ports that stand for an FMU's variables, and finds which outputs wait for which inputs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from ...runtime import Invalid, limits
from ...runtime.errors import suggest
from ...runtime.units import Unit
from .archive import Archive
from .variables import Variable

_ELEMENT = re.compile(r"(?P<start>.+)\[(?P<index>\d{1,9}(, ?\d{1,9})?)\](?P<end>\)?)")  # v[1], A[1,2], der(v[1])


class Port(NamedTuple):
    """A variable, or the elements of an array that an FMU lists one by one, by rows."""

    label: str
    shape: tuple[int, ...]
    variables: tuple[Variable, ...]

    @property
    def size(self) -> int:
        return sum(variable.size for variable in self.variables)

    @property
    def unit(self) -> Unit | None:
        return self.variables[0].scale.si

    def follows(self, source: Port, if_unsaid: bool) -> bool:
        """Whether the FMU says that this output depends at once on an input."""
        names = {variable.name for variable in source.variables}
        return any(if_unsaid if each.depends_on is None else each.depends_on & names for each in self.variables)


def choose_ports(archive: Archive, wanted: Sequence[str] | None) -> tuple[tuple[Port, ...], tuple[Port, ...]]:
    """The inputs, and the outputs: those that are `wanted`, or else the FMU's own."""
    numbers = [each for each in archive.variables.values() if each.dtype and each.size]
    inputs = grouped(each for each in numbers if each.causality == "input" and not each.is_alias)
    if wanted is None:
        outputs = grouped(each for each in numbers if each.causality == "output" and not each.is_alias)
    else:
        known = by_name(each for each in numbers if each.causality != "input")
        if unknown := [name for name in wanted if name not in known]:
            name = unknown[0]
            found = f"{archive.name} has no number {name[:100]!r} to give"
            raise Invalid(f"{found}. {suggest(name, known)}", param="outputs")
        outputs = [known[name] for name in dict.fromkeys(wanted)]
    if sum(port.size for port in (*inputs, *outputs)) > limits.FMU_VALUES:
        found = f"the ports of {archive.name} have more than {limits.FMU_VALUES:,} values"
        raise Invalid(f"{found}. Name fewer in `outputs`, or export it with fewer inputs.")
    return tuple(inputs), tuple(outputs)


def by_name(variables: Iterable[Variable]) -> dict[str, Port]:
    """Each variable under its own name, and each array under the name that its elements share."""
    variables = list(variables)
    return {port.label: port for port in (*grouped(variables), *map(_alone, variables))}


def grouped(variables: Iterable[Variable]) -> list[Port]:
    """A port for each whole array of one unit, and for each other variable."""
    groups: dict[tuple[str, bool], dict[tuple[int, ...], Variable]] = {}
    for variable in variables:
        if not variable.shape and (match := _ELEMENT.fullmatch(variable.name)):
            index = tuple(map(int, match["index"].split(",")))
            groups.setdefault((match["start"] + match["end"], True), {})[index] = variable
        else:
            groups[variable.name, False] = {(): variable}
    ports = []
    for (label, is_array), elements in groups.items():
        shape = _filled_shape(elements) if is_array else None
        if shape and len({each.scale.si for each in elements.values()}) == 1:
            ports.append(Port(label, shape, tuple(elements[index] for index in sorted(elements))))
        else:
            ports += map(_alone, elements.values())
    return ports


def _alone(variable: Variable) -> Port:
    return Port(variable.name, variable.shape if len(variable.shape) <= 2 else (variable.size,), (variable,))


def _filled_shape(indices: Collection[tuple[int, ...]]) -> tuple[int, ...] | None:
    """The shape of the array whose indices these are, counted from 0 or 1, or None if some are missing."""
    axes = [sorted(set(axis)) for axis in zip(*indices, strict=False)]
    is_gapless = all(axis[0] <= 1 and axis[-1] - axis[0] + 1 == len(axis) for axis in axes)
    is_full = (
        is_gapless and len(set(map(len, indices))) == 1 and all(map(indices.__contains__, itertools.product(*axes)))
    )
    return tuple(map(len, axes)) if is_full else None
