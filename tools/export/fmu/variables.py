"""The FMU's variables: one for each number of the controller's inputs, outputs and params, in that order."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ....runtime.netlist import OutputRef, Source
from ..controller import needed_in_tick
from ..interface import Export, Port


class Variable(NamedTuple):
    """One number. Its value reference is its place in the list, and so are those that it `depends_on`."""

    name: str
    causality: str
    unit: str = ""
    start: float | None = None
    description: str = ""
    bounds: tuple[float, float] | None = None
    depends_on: tuple[int, ...] = ()  # the inputs that an output follows within a tick


def list_variables(code: Export) -> list[Variable]:
    controller = code.internals.controller
    layout = code.internals.schedule.memory
    image = layout.image()
    taken = {"time"}
    variables = [Variable("time", "independent", "s")]
    owners: dict[int, Port] = {}
    for port in code.inputs:
        first = image[list(layout.addresses_of(controller.inputs[port.signal]))]
        names = _names(port.signal + "_stale" * port.stale, port.elements, taken)
        for name, unit, start in zip(names, port.units, first, strict=True):
            owners[len(variables)] = port
            variables.append(Variable(name, "input", unit, 0.0 if port.stale else float(start), _meaning(port)))
    for port in code.outputs:
        reached = _needed_at_once(controller.outputs[port.signal])
        # A step begins by advancing the state with the `previous` inputs, so those may reach any output.
        inputs = tuple(at for at, each in owners.items() if each.previous or controller.inputs[each.signal] in reached)
        for name, unit in zip(_names(port.signal, port.elements, taken), port.units, strict=True):
            variables.append(Variable(name, "output", unit, depends_on=inputs))
    for param in code.params:
        elements = [f".{index}" for index in range(len(param.values))] if len(param.values) > 1 else [""]
        for name, start in zip(_names(param.name, elements, taken), param.values, strict=True):
            variables.append(Variable(name, "parameter", param.unit, start, bounds=(param.low, param.high)))
    return variables


def references(variables: Sequence[Variable], causality: str) -> list[int]:
    return [at for at, variable in enumerate(variables) if variable.causality == causality]


def _meaning(port: Port) -> str:
    flag = [f"0 where {port.signal} is a new sample, and 1 where it is an old one."] * port.stale
    return " ".join(flag + ["As it was after the commands of the tick before."] * port.previous)


def _needed_at_once(source: Source) -> Collection[OutputRef]:
    """The outputs that a source depends on within a tick, with its own."""
    found = set(source.refs())
    waiting = list(found)
    while waiting:
        needed = set(needed_in_tick(*waiting.pop())) - found
        found |= needed
        waiting += needed
    return found


def _names(signal: str, elements: Sequence[str], taken: set[str]) -> list[str]:
    """The names of a signal's elements, which are added to those `taken`."""
    while not taken.isdisjoint(names := ["".join(_structured(signal + element)) for element in elements]):
        signal += "_"
    taken.update(names)
    return names


def _structured(name: str) -> Iterator[str]:
    """The parts of a name in FMI's structured form, where indices count from 1: arm.q.0 is arm.q[1]."""
    for at, match in enumerate(re.finditer(r"((?:\.\d+(?=\.|$))+)|\.?([^.]+)", name, flags=re.ASCII)):
        if match[1]:
            yield f"[{','.join(str(int(index) + 1) for index in match[1].split('.')[1:])}]"
        else:
            word = re.sub(r"[^\w -]", lambda sign: f"u{ord(sign[0]):04x}", match[2], flags=re.ASCII)
            yield "." * bool(at) + (word if word.isidentifier() else f"'{word}'")
