"""A block class's declarations, gathered once: the source of validation, scheduling and the docs."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import TypeVar

from ..errors import Invalid, suggest
from ..units import parse_unit_formula
from ..usercode import mentioned, reached
from .block import PHASES, Block
from .fields import REQUIRED, Field, Fresh, Handle, Input, Latency, Output, Random, Routine, State
from .params import Param, Setting

# Keys that any block in a graph file may carry, beside its parameters.
BLOCK_KEYS = ("type", "in", "rate", "while", "background", "each", "only", "split", "model", "unit", "names")

F = TypeVar("F", bound=Field)


class Declaration:
    """The fields and methods of a block class, sorted by kind and checked against one another."""

    def __init__(self, cls: type[Block]) -> None:
        self.cls = cls
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        self.fields = {name: member for name, member in members.items() if isinstance(member, Field)}
        self.inputs = self.of_kind(Input)
        self.outputs = self.of_kind(Output)
        self.fresh = self.of_kind(Fresh)
        self.routines = self.of_kind(Routine)
        self.attributes = {setting.key: name for name, setting in self.of_kind(Setting).items() if setting.key}
        self.settings = {setting.key or name: setting for name, setting in self.of_kind(Setting).items()} | {
            name: Param(*port.shape, default=port.default, unit=port.unit, spread=True, doc=port.doc)
            for name, port in self.inputs.items()
            if port.default is not REQUIRED
        }
        self.fixed_in_a_run = [name for handle in self.of_kind(Handle).values() for name in handle.made_from]
        self.elementwise = not any(port.shape for port in (self.inputs | self.outputs).values())
        self.methods = [name for name in PHASES if self.overrides(name)]
        self.does_io = "read" in self.methods or "write" in self.methods
        in_code = {name: self._names_used(name) for name in [*self.methods, "explain"]}
        self.routines_alone_use = {name: self._behind_routines(names) for name, names in in_code.items()}
        self.uses = {name: names + self.routines_alone_use[name] for name, names in in_code.items()}
        # A subclass may have other uses for the draws of a field that it inherits.
        self.draws_only_if = {name: field.only_if for name, field in self.of_kind(Random).items() if name in vars(cls)}
        held = [*self.outputs, *self.fresh, *self.of_kind(State)]
        used = (name for names in [*self.uses.values(), *self.draws_only_if.values()] for name in names)
        self.mentioned = list(dict.fromkeys([*held, *used]))
        self.feedthrough = tuple(filter(self._feeds_through, self.inputs))
        self._check()

    def of_kind(self, kind: type[F]) -> dict[str, F]:
        return {name: field for name, field in self.fields.items() if isinstance(field, kind)}

    def overrides(self, method: str) -> bool:
        return getattr(self.cls, method) is not getattr(Block, method)

    def port_of(self, name: str) -> str:
        """The port that a freshness flag goes with; any other name stands for itself."""
        return self.fresh[name].port if name in self.fresh else name

    def needs(self, output: str) -> tuple[str, ...]:
        """The inputs that an output depends on within a tick."""
        declared = self.outputs[self.port_of(output)].needs
        return self.feedthrough if declared is None else tuple(declared)

    def _names_used(self, method: str) -> list[str]:
        functions = reached(getattr(self.cls, method), self.cls)
        return sorted({name for function in functions for name in mentioned(function.__code__)})

    def _behind_routines(self, names: list[str]) -> list[str]:
        """The fields that the routines among these names use, and that are not among them."""
        used = (field for name in names if name in self.routines for field in self.routines[name].uses)
        return [field for field in dict.fromkeys(used) if field not in names]

    def _feeds_through(self, port: str) -> bool:
        declared = self.inputs[port].feedthrough
        return port in map(self.port_of, self.uses.get("output", ())) if declared is None else declared

    def _references(self, field: Field) -> list[tuple[str, Collection[str]]]:
        """Each name of another field that a field's declaration gives, with the names that it may be."""
        found: list[tuple[str, Collection[str]]] = [(name, self.fields) for name in parse_unit_formula(field.unit)[2]]
        if isinstance(field, Fresh):
            found.append((field.port, self.inputs | self.outputs))
        if isinstance(field, Latency):
            found += [(field.port, self.inputs if self.elementwise else ()), (field.since, self.outputs)]
        if isinstance(field, State) and isinstance(field.initial, str):
            found.append((field.initial, self.settings))
        if isinstance(field, State) and field.ring:
            found.append((field.ring, self.of_kind(State)))
        if isinstance(field, Handle):
            found += [(param, self.settings) for param in field.made_from]
        if isinstance(field, Random):
            found += [(param, self.of_kind(Param) | self.inputs) for param in field.only_if]
        if isinstance(field, Output):
            found += [(port, self.inputs) for port in field.needs or ()]
        if isinstance(field, Input | Output) and field.beside:
            found.append((field.beside, self.inputs if isinstance(field, Input) else self.outputs))
        return found

    def _check(self) -> None:
        block = self.cls.__name__
        outputting = {*self.uses.get("read", ()), *self.uses.get("output", ())}
        for name, field in self.fields.items():
            if name in vars(Block) or name in Block.__annotations__ or (name in BLOCK_KEYS and name in self.settings):
                raise Invalid(f"{block} declares {name!r}, a name that every block has. Rename it.")
            for other, known in self._references(field):
                if other not in known:
                    cure = suggest(other, known)
                    raise Invalid(f"{block}.{name} refers to {other!r}, which does not fit there. {cure}")
            if isinstance(field, Handle) and not self.overrides("reset"):
                raise Invalid(f"{block} never sets its handle {name}. Assign it in reset(self).")
            if isinstance(field, Output) and not field.external and name not in outputting:
                raise Invalid(f"{block} never writes its output {name}. Assign it in output(self).")
        states = list(self.of_kind(State))
        if states and not {"read", "write", "update"} & set(self.methods):
            raise Invalid(f"{block} never advances its state {states[0]}. Assign it in update(self).")


declaration = cache(Declaration)
