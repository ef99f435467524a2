"""Couples simulated servos to the plant that they drive, where the graph has wired only one way."""

from __future__ import annotations

from ..netlist import Actuators, Bundle, Instance, Mechanism, OutputRef, Source, UnresolvedSource, Wire

# The inputs of the actuators, and the outputs of the mechanism that they read.
RETURNS = {"q": "position", "v": "velocity", "exerted": "effort"}


def couple(blocks: list[Instance]) -> None:
    """Have a mechanism that names actuators take their torque, and give its state to those that read none."""
    for plant in blocks:
        port = next(iter(plant.declared.inputs), "")
        if not issubclass(plant.declared.cls, Mechanism) or port not in plant.wires:
            continue
        [wire] = plant.wires[port]
        written = plant.unresolved[port]
        if len(written) > 1 and isinstance(wire.source, Bundle):
            source = wire.source._replace(parts=[*map(_as_torque, wire.source.parts, written)])
        else:
            source = _as_torque(wire.source, written[0])
        plant.wires[port] = [wire._replace(source=source)]
        for ref in source.refs():
            if _lacks_plant(ref.block) and ref.port in ("torque", "applied"):
                _wire_back(plant, ref.block, written[0])


def _lacks_plant(block: Instance) -> bool:
    return issubclass(block.declared.cls, Actuators) and "u" in block.unresolved and "q" not in block.unresolved


def _as_torque(source: Source, written: UnresolvedSource) -> Source:
    """The torque of actuators that are named without a port. Any other source stays as it is."""
    is_bare = isinstance(source, OutputRef) and not written.node.value.endswith(f".{source.port}")
    return source._replace(port="torque") if is_bare and _lacks_plant(source.block) else source  # pyright: ignore[reportAttributeAccessIssue]


def _wire_back(plant: Instance, actuators: Instance, written: UnresolvedSource) -> None:
    for port, output in RETURNS.items():
        if port not in actuators.unresolved and output in plant.declared.outputs:
            ref = OutputRef(plant, output)
            actuators.unresolved[port] = [written]
            actuators.wires[port] = [Wire(ref, str(ref), written.node.where)]
