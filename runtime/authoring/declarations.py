"""A block class's declarations, gathered once: the source of validation, scheduling and the docs."""

from __future__ import annotations

from functools import cache
from typing import TypeVar

from ..errors import Invalid, suggest
from ..units import parse_formula
from ..usercode import mentioned, reached
from .block import PHASES, Block
from .fields import REQUIRED, Field, Fresh, Handle, Input, Latency, Output, State
from .params import Param, Setting

# Keys that any block in a graph file may carry, beside its parameters.
BLOCK_KEYS = ("type", "in", "rate", "each", "only", "split", "model", "unit", "names")

F = TypeVar("F", bound=Field)


class Declaration:
    def __init__(self, cls: type[Block]) -> None:
        self.cls = cls
        members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
        self.fields = {name: member for name, member in members.items() if isinstance(member, Field)}
        self.inputs, self.outputs, self.fresh = self.of_kind(Input), self.of_kind(Output), self.of_kind(Fresh)
        self.settings = self.of_kind(Setting) | {
            name: Param(*port.shape, default=port.default, unit=port.unit, spread=True, doc=port.doc)
            for name, port in self.inputs.items()
            if port.default is not REQUIRED
        }
        self.fixed_in_a_run = [name for handle in self.of_kind(Handle).values() for name in handle.made_from]
        self.elementwise = not any(port.shape for port in (self.inputs | self.outputs).values())
        self.methods = [name for name in PHASES if self.overrides(name)]
        self.uses = {name: self._names_used(name) for name in [*self.methods, "explain"]}
        held = [*self.outputs, *self.fresh, *self.of_kind(State)]
        self.mentioned = list(dict.fromkeys([*held, *(name for names in self.uses.values() for name in names)]))
        self.feedthrough = tuple(
            name
            for name, port in self.inputs.items()
            if port.feedthrough or (port.feedthrough is None and self._read_by_output(name))
        )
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

    def _read_by_output(self, port: str) -> bool:
        return any(self.port_of(name) == port for name in self.uses.get("output", ()))

    def _check(self) -> None:
        def expect(name: str, reference: str, known: dict[str, F]) -> None:
            if reference not in known:
                where = f"{self.cls.__name__}.{name}"
                raise Invalid(f"{where} refers to {reference!r}, which does not fit there. {suggest(reference, known)}")

        for name, field in self.fields.items():
            if name in vars(Block) or name in Block.__annotations__ or (name in BLOCK_KEYS and name in self.settings):
                raise Invalid(f"{self.cls.__name__} declares {name!r}, a name that every block has. Rename it.")
            for reference in parse_formula(field.unit)[2]:
                expect(name, reference, self.fields)
            if isinstance(field, Fresh):
                expect(name, field.port, self.inputs | self.outputs)
            if isinstance(field, Latency):
                expect(name, field.port, self.inputs if self.elementwise else {})
                expect(name, field.since, self.outputs)
            if isinstance(field, State) and isinstance(field.initial, str):
                expect(name, field.initial, self.settings)
            if isinstance(field, Handle):
                for param in field.made_from:
                    expect(name, param, self.settings)
                if not self.overrides("reset"):
                    raise Invalid(f"{self.cls.__name__} never sets its handle {name}. Assign it in reset(self).")
            if isinstance(field, State) and field.ring:
                expect(name, field.ring, self.of_kind(State))
            if isinstance(field, Output):
                for port in field.needs or ():
                    expect(name, port, self.inputs)
                written = any(name in self.uses.get(method, ()) for method in ("read", "output"))
                if not written and not field.external:
                    raise Invalid(f"{self.cls.__name__} never writes its output {name}. Assign it in output(self).")
        if (states := self.of_kind(State)) and not {"read", "write", "update"} & set(self.methods):
            name = next(iter(states))
            raise Invalid(f"{self.cls.__name__} never advances its state {name}. Assign it in update(self).")


@cache
def declaration(cls: type[Block]) -> Declaration:
    return Declaration(cls)
