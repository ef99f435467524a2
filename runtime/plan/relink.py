"""Copies a plan with some blocks replaced, so that the wires, scopes and probes of the copy lead to its own blocks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar

from ..netlist import (
    Beside,
    Bundle,
    Element,
    FreshnessFlags,
    Instance,
    Matched,
    OutputRef,
    Repeat,
    Scope,
    UnresolvedSource,
    Wire,
)
from ..system import without_collector
from .metrics import Metric, Probe
from .plan import Plan
from .systems import System

T = TypeVar("T")

_LINKS = {
    Instance: ("condition", "conditions", "ready", "initial", "unresolved", "wires"),
    Scope: ("entries", "unresolved", "condition"),
    Repeat: ("entries",),
    Metric: ("probes",),
    Plan: ("scope", "blocks", "levels", "probes", "log", "metrics", "rig_blocks", "idle", "flags"),
}


@without_collector()
def relinked(plan: Plan, revised: Mapping[Instance, Instance], systems: list[System]) -> Plan:
    """The plan with the `revised` blocks, and its `systems`. It shares with the first only what `setup` made."""
    copier = _Copier(revised)
    made = copier.copy(plan)
    held = vars(made)
    for cached in held.keys() - {field.name for field in fields(Plan)}:
        del held[cached]
    held["systems"] = copier.copy(systems)
    copier.link()
    return made


class _Copier:
    """Copies what may lead to a block. An object's links wait for `link`, as a chain of blocks may be long."""

    def __init__(self, revised: Mapping[Instance, Instance]) -> None:
        self._revised: Mapping[Any, Any] = revised
        self._copies: dict[int, Any] = {}
        self._unlinked: list[Any] = []
        self._ways: dict[type, Callable[[Any], Any]] = {
            **dict.fromkeys(_LINKS, self._object),
            **dict.fromkeys((OutputRef, Element, Matched, Beside, Wire, UnresolvedSource), self._headed),
            **dict.fromkeys((tuple, FreshnessFlags, Probe, System), self._tuple),
            Bundle: self._bundle,
            list: lambda items: list(map(self.copy, items)),
            frozenset: lambda items: frozenset(map(self.copy, items)),
            dict: lambda items: {self.copy(key): self.copy(item) for key, item in items.items()},
        }

    def copy(self, value: T) -> T:
        way = self._ways.get(type(value))
        return way(value) if way else value

    def link(self) -> None:
        for made in self._unlinked:  # grows as it goes
            held = vars(made)
            for name in _LINKS[type(made)]:
                if held[name] or isinstance(held[name], dict):
                    held[name] = self.copy(held[name])

    def _object(self, value: Any) -> Any:
        made = self._copies.get(id(value))
        if made is None:
            made = self._copies[id(value)] = object.__new__(type(value))
            vars(made).update(vars(self._revised.get(value, value) if type(value) is Instance else value))
            self._unlinked.append(made)
        return made

    def _headed(self, value: Any) -> Any:
        """A tuple whose only link is its first item."""
        return tuple.__new__(type(value), (self.copy(value[0]), *value[1:]))

    def _tuple(self, value: Any) -> Any:
        return tuple.__new__(type(value), map(self.copy, value))

    def _bundle(self, value: Bundle) -> Bundle:
        """A bundle's one copy, as every reader of a stack of copies shares it."""
        if id(value) not in self._copies:
            self._copies[id(value)] = self._headed(value)
        return self._copies[id(value)]
