"""Couples simulated servos to the plant that they drive, where the graph has wired only one way."""

from __future__ import annotations

from ..netlist import Actuators, Entry, Instance, Mechanism, Scope, UnresolvedSource

# The inputs of the actuators, and the outputs of the mechanism that they read.
RETURNS = {"q": "position", "v": "velocity", "exerted": "effort"}


def couple(scopes: list[Scope]) -> None:
    """Before wiring: a mechanism that names actuators beside it takes their torque, and they read its state."""
    for scope in scopes:
        for name, entry in scope.entries.items():
            if isinstance(entry, Instance) and issubclass(entry.declared.cls, Mechanism):
                _couple_plant(scope, name, entry)


def _couple_plant(scope: Scope, name: str, plant: Instance) -> None:
    sources = plant.unresolved.get(next(iter(plant.declared.inputs)), [])
    for index, written in enumerate(sources):
        driver, _, port = str(written.node.value).partition(".")
        actuators = scope.entries.get(driver)
        if port in ("", "torque", "applied") and _lacks_plant(actuators):
            assert isinstance(actuators, Instance)
            sources[index] = _reading(f"{driver}.{port or 'torque'}", written)
            for returned, output in RETURNS.items():
                if output in plant.declared.outputs:
                    actuators.unresolved.setdefault(returned, [_reading(f"{name}.{output}", written)])


def _lacks_plant(entry: Entry | None) -> bool:
    if not (isinstance(entry, Instance) and issubclass(entry.declared.cls, Actuators)):
        return False
    return "u" in entry.unresolved and "q" not in entry.unresolved


def _reading(source: str, written: UnresolvedSource) -> UnresolvedSource:
    """Another source, at the place of the one that was written."""
    return written._replace(node=written.node._replace(value=source))
