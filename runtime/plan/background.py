"""Wires each background block to what it gives until its first result."""

from __future__ import annotations

from ..errors import Invalid, Problems, suggest
from ..netlist import BACKGROUND, EVERY_OUTPUT, Instance, OutputRef, UnresolvedSource, Wire
from ..signal import Signal, show_names, show_shape
from ..units import show_unit
from .wiring import follow


def connect_initials(blocks: list[Instance], problems: Problems) -> None:
    """After inference: give each the wires of BACKGROUND, which are its `ready` and then one for each output."""
    for block in blocks:
        if block.lag and block.ready and not block.broken:
            with problems.at(block.ready.where, block.name):
                ports = block.declared.outputs
                for port in block.initial:
                    if port != EVERY_OUTPUT and port not in ports:
                        raise Invalid(f"`initial` names {port}, which is no output. {suggest(port, list(ports))}")
                block.wires[BACKGROUND] = [_wire(block.ready), *(_initial(block, port) for port in ports)]


def _wire(source: UnresolvedSource | Instance) -> Wire:
    return Wire(OutputRef(source, "y"), source.name, source.where) if isinstance(source, Instance) else follow(source)


def _initial(block: Instance, port: str) -> Wire:
    source = block.initial.get(port) or block.initial.get(EVERY_OUTPUT)
    if not source:
        raise Invalid(f"`initial` does not say what {port} is until the first result. Add it.")
    wire = _wire(source)
    given, output = wire.source.signal(), block.signals.get(port)
    if given and output and (misfit := _misfit(given, output)):
        cure = "Make them agree" + (", or give each output its own, as {PORT: ...}" if len(block.signals) > 1 else "")
        raise Invalid(f"`initial` {misfit[0]}, but {port} {misfit[1]}. {cure}.", wire.where)
    return wire


def _misfit(given: Signal, output: Signal) -> tuple[str, str] | None:
    """How a signal differs from the output that it stands for. One number stands for all elements."""
    if given.size != 1 and given.shape != output.shape:
        return f"gives {show_shape(given.shape)}", f"gives {show_shape(output.shape)}"
    units = list(given.element_units) * (output.size if given.size == 1 else 1)
    for unit, wanted in zip(units, output.element_units, strict=True):
        if unit is not None and wanted is not None and unit != wanted:
            return f"is in {show_unit(unit)}", f"is in {show_unit(wanted)}"
    names, own = given.axis_names(0) or (), output.axis_names(0) or ()
    if any(name in own and own.index(name) != index for index, name in enumerate(names)):
        return f"has the elements {show_names(names)}", f"has {show_names(own)}"
    return None
