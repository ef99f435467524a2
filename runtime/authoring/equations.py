"""`Equations`, the base of the blocks that are written in formulas, and whose ports the graph names."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..errors import Invalid
from ..formula import SECONDS, Expression, Namespace, Operand, Program, ProgramBuilder, Term
from ..signal import Signal
from .block import Block
from .declarations import declaration
from .fields import Input, Output, Routine
from .formula_params import CLOCK_NAMES, NamedFormulas

Needs = tuple[tuple[str, tuple[str, ...]], ...]  # each output, with the named inputs that it reads
# For each routine, the terms that it stores in each field.
Results = dict[str, Mapping[str, Sequence[Term]]]


class Trace(NamedTuple):
    """What tracing a block's formulas gives: each routine's program, and by field the constants that it worked out."""

    programs: dict[str, Program]
    constants: dict[str, Sequence[float]]


class Equations(Block):
    """A block whose inputs are the names under its `in`, and which has an output for each result under `let`.

    A subclass says what else its formulas give. `setup` traces them to programs, which the engine compiles.
    """

    let = NamedFormulas(default=None, doc="Named results, in order, for later formulas to read.")
    _write_outputs = Routine("_numbers", "t")
    _ports: ClassVar[Mapping[str, str]] = {}  # of each name under `in`. One that is a field's already gets a _
    ports_follow_parameters: ClassVar[bool] = True
    _lets_are_outputs: ClassVar[bool] = True
    _trace: Trace  # a revision gives it in advance, as other numbers alter only its constants

    @classmethod
    def with_ports(cls, inputs: Sequence[str], lets: Sequence[str]) -> type[Equations]:
        """The subclass with these ports. `variant` then works out which output waits for which input."""
        named = tuple(name for name in inputs if name not in declaration(cls).inputs)
        return _subclass(
            cls, named, tuple((name, ()) for name in lets if cls._lets_are_outputs and not _has(cls, name))
        )

    @classmethod
    def port_of(cls, name: str) -> str:
        return cls._ports.get(name, name)

    @classmethod
    def variant(cls, given: Mapping[str, Any]) -> type[Block]:
        base = cls.__mro__[1]
        own = cls._own_names(given)
        if both := [name for name in cls._ports if name in own]:
            raise Invalid(f"{both[0]} is both an input and one of the block's own values. Rename the input.")
        reads = {name: {name} for name in cls._ports} | {name: set() for name in (*own, *CLOCK_NAMES)}
        lets: Mapping[str, Expression] = given.get("let", {})
        too_early = dict.fromkeys(lets, "A result may read only those above it. Change their order.")
        for name, expression in lets.items():
            if name in reads or (cls._lets_are_outputs and cls._is_taken(name)):
                raise Invalid(f"the name {name} is taken already. Give this result another.", expression.where)
            reads[name] = _inputs_behind([expression], reads, too_early)
        needs = {port: _inputs_behind(formulas, reads, {}) for port, formulas in cls._formulas(given).items()}
        needs |= {name: reads[name] for name in lets if cls._lets_are_outputs}
        ordered = tuple((port, tuple(sorted(names))) for port, names in needs.items() if port)
        return _subclass(base, tuple(cls._ports), ordered)

    @classmethod
    def _is_taken(cls, name: str) -> bool:
        """Whether the block has a member of this name whatever the graph says."""
        return _has(cls.__mro__[1], name)

    @classmethod
    def _own_names(cls, given: Mapping[str, Any]) -> Collection[str]:
        """The names that the block itself gives its formulas."""
        return ()

    @classmethod
    def _formulas(cls, given: Mapping[str, Any]) -> dict[str, Collection[Expression]]:
        """The formulas behind each of the block's own outputs, and under "" those that no output waits for."""
        raise NotImplementedError

    def _own_values(self, builder: ProgramBuilder) -> dict[str, Operand]:
        """The values of its own names, while the outputs are computed."""
        return {}

    def _own_outputs(self, namespace: Namespace) -> dict[str, Operand]:
        """The block's own outputs, as far as the namespace has what they need."""
        raise NotImplementedError

    def _routines(self, builder: ProgramBuilder) -> Results:
        return {"_write_outputs": {port: result.flat for port, result in self._outputs(builder).items()}}

    def _namespace(self, builder: ProgramBuilder, own: Mapping[str, Operand], clock: str = "t") -> Namespace:
        """All that a formula may read. In a loop some inputs may be unknown yet, and so are the results from them."""
        values = dict(own)
        values["t"] = Operand.of(builder.load(clock, 0, SECONDS))
        values["dt"] = Operand.of(builder.constant(getattr(self, "dt", np.nan), SECONDS))  # `describe` is given no dt
        for name, port in self._ports.items():
            if port in self.wired:
                values[name] = Operand.loaded(builder, port, self.wired[port][0])
        namespace = Namespace(builder, values)
        for name, expression in self.let.items():
            if namespace.covers([expression]):
                values[name] = expression.trace(namespace)
        return namespace

    def _outputs(self, builder: ProgramBuilder) -> dict[str, Operand]:
        namespace = self._namespace(builder, self._own_values(builder))
        lets = {name: value for name, value in namespace.values.items() if name in self.let}
        return self._own_outputs(namespace) | lets

    def describe(self, outputs: Mapping[str, Signal]) -> Mapping[str, Signal]:
        return {port: result.signal for port, result in self._outputs(ProgramBuilder("_numbers")).items()}

    def setup(self) -> None:
        if "_trace" not in vars(self):
            builder = ProgramBuilder("_numbers")
            programs = {routine: builder.program(results) for routine, results in self._routines(builder).items()}
            self._trace = Trace(programs, self._constants(builder))
        vars(self).update(self._trace.programs)
        self._numbers = np.array(self._trace.constants["_numbers"])

    def _constants(self, builder: ProgramBuilder) -> dict[str, Sequence[float]]:
        """All that `setup` takes from the numbers in the formulas, once the routines are traced."""
        return {"_numbers": builder.numbers or [0.0]}

    def output_program(self) -> Program:
        """The program that `output` runs, once the block is set up."""
        return vars(self)["_write_outputs"]

    def output(self) -> None:
        self._write_outputs()


def _inputs_behind(formulas: Collection[Expression], reads: dict[str, set[str]], hints: dict[str, str]) -> set[str]:
    """The inputs that some formulas read, where `reads` has those behind each name. Refuses any other name."""
    for formula in formulas:
        formula.check_names(reads, hints)
    return {name for formula in formulas for used in formula.names for name in reads[used]}


def _has(cls: type, name: str) -> bool:
    return hasattr(cls, name) or name in Block.__annotations__ or name == "_numbers"


@cache
def _subclass(base: type[Equations], names: tuple[str, ...], needs: Needs) -> type[Equations]:
    declared = declaration(base)
    taken = {port for port, _ in needs}
    ports: dict[str, str] = {}
    for name in names:
        port = name
        while _has(base, port) or port in taken or (port != name and port in names):
            port += "_"
        ports[name] = port
        taken.add(port)
    waited_for = {name for _, used in needs for name in used}
    members: dict[str, Any] = {"_ports": ports, "__module__": base.__module__, "__doc__": base.__doc__}
    for name, port in ports.items():
        members[port] = Input(f"rows_of_{port}", f"columns_of_{port}", feedthrough=name in waited_for)
    for port, used in needs:
        own = declared.outputs.get(port, Output("size", needs=list(declared.inputs)))
        members[port] = Output(*own.shape, needs=[*(own.needs or ()), *map(ports.__getitem__, used)], doc=own.doc)
    lets = [port for port, _ in needs if port not in declared.outputs]
    for name, routine in declared.routines.items():
        members[name] = Routine(*routine.uses, *ports.values(), *(lets if name == "_write_outputs" else ()))
    return type(base.__name__, (base,), members)
