"""The parts of a flattened graph: blocks, the subgraphs and repeats they came from, and what their wires read."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from .. import limits
from ..authoring import Block, Declaration, Origin, Value
from ..document import Node
from ..errors import Invalid, Where, describe_exception
from ..signal import Elements, Labels, Shape, Signal, show_names, show_shape
from ..units import compact, show_unit
from ..usercode import is_blockruns

T = TypeVar("T")

WHILE = "while"  # the key of a condition, and the port of its wires
BACKGROUND = "background"  # the key of a latency, and the port of the wires that serve until the first result
READY = "ready"  # after a background block's name, the flag that says a result has come
EVERY_OUTPUT = ""  # in `Instance.initial`, in place of a port


class Spec(NamedTuple):
    """An entry's keys with their $names resolved, and those that could not be."""

    keys: dict[str, Node]
    unresolved: list[str]
    where: Where
    row: tuple[int, int] = (0, 0)  # under `each`: which copy it is, and of how many


class UnresolvedSource(NamedTuple):
    """A source as written, before its name is looked up. Under `split`, this copy takes `row` out of `rows`."""

    scope: Scope
    node: Node
    row: int = 0
    rows: int = 0


class Activation(NamedTuple):
    """When a block runs: every `period` ticks, counted from the last resume, while none of `conditions` is 0."""

    period: int = 1
    conditions: tuple[tuple[OutputRef, int], ...] = ()  # each is an output, and the index of an element of it


@dataclass(eq=False)
class Instance:
    """One block of a graph. The passes that make a plan fill its fields, in the order below."""

    # 1. `Flattener`, as it expands the entries.
    name: str
    type_name: str
    declared: Declaration  # pass 2 replaces it by that of the block's `variant`
    where: Where
    period: int = 1  # in ticks
    lag: int = 0  # under `background`, the ticks from each of its runs until other blocks see the result
    ready: Instance | None = None  # under `background`, the block that says whether a result has come
    initial: dict[str, UnresolvedSource | Instance] = field(default_factory=dict)  # its outputs until then
    keys: dict[str, Node] = field(default_factory=dict)  # of its entry, with their $names resolved
    labels: dict[str, Node] = field(default_factory=dict)  # its `unit` and `names`
    declared_by: Declaration | None = None  # what `declared` is a variant of
    condition: UnresolvedSource | None = None  # its own `while`
    conditions: tuple[UnresolvedSource, ...] = ()  # those of the subgraphs around it, and then its own
    restarts: bool = True  # whether it starts afresh when it resumes, as all but some hidden blocks do
    # 2. `read_settings` and `read_sources`.
    values: dict[str, Value] = field(default_factory=dict)  # of all its parameters
    given: dict[str, Where] = field(default_factory=dict)  # those that were not left to their defaults
    unresolved: dict[str, list[UnresolvedSource]] = field(default_factory=dict)
    broken: bool = False  # a problem is reported here or upstream, so later passes skip it. Pass 4 sets it too
    # 3. plan/wiring.py. Later, plan/conditions.py adds the wires of WHILE, plan/background.py those of BACKGROUND,
    # and plan/freshness.py those of `Fresh` fields, with their signals.
    wires: dict[str, list[Wire]] = field(default_factory=dict)
    # 4. plan/inference.py.
    signals: dict[str, Signal] = field(default_factory=dict)  # of its outputs
    undescribed: dict[str, Signal] = field(default_factory=dict)  # those that its `describe` was given
    sizes: dict[str, int] = field(default_factory=dict)  # of the named sizes in its fields' shapes
    lanes: Shape = ()  # the elements that it is applied to
    # 5. plan/setup.py.
    objects: list[Block] = field(default_factory=list)  # one per lane, or one for all
    # 6. plan/latency.py, which then sets the block up again.
    latencies: dict[str, list[tuple[float, ...]]] = field(default_factory=dict)  # of each `Latency` field, by lane

    def __repr__(self) -> str:
        """Its name alone. Its fields reach other blocks along every path, which would take for ever to print."""
        return f"<block {self.name}>"

    @property
    def activation(self) -> Activation:
        if WHILE not in self.wires:
            return Activation(self.period)
        conditions = (elements(wire.source)[0] for wire in self.wires[WHILE])
        return Activation(self.period, tuple(dict.fromkeys(conditions)))

    @property
    def has_unknown_ports(self) -> bool:
        """Whether its ports follow from formulas or from a file that could not be read."""
        return self.broken and getattr(self.declared.cls, "ports_follow_parameters", False)

    @property
    def has_state_in_python(self) -> bool:
        """Whether it may keep state outside its fields. A built-in block that does so has a `snapshot`."""
        return self.declared.overrides("snapshot") or not is_blockruns(self.declared.cls)

    @property
    def has_io(self) -> bool:
        """Whether it reads or writes outside the graph, or has an output that is written from there."""
        return self.declared.does_io or any(port.external for port in self.declared.outputs.values())

    def needs(self, output: str | None) -> tuple[str, ...]:
        """The inputs that an output, or with None any of them, depends on within a tick."""
        if self.lag:
            return ()
        return self.declared.needs(output) if output else self.declared.feedthrough

    def shape(self, name: str) -> Shape:
        """A field's shape, as the block's methods see it."""
        port = self.declared.port_of(name)
        if port in self.signals and not self.declared.elementwise:
            return self.signals[port].shape
        return tuple(dim if isinstance(dim, int) else self.sizes[dim] for dim in self.declared.fields[port].shape)

    def refs(self, ports: Sequence[str] | None = None) -> Iterator[OutputRef]:
        """The outputs that its inputs read."""
        for port in self.wires if ports is None else ports:
            for wire in self.wires.get(port, ()):
                yield from wire.source.refs()

    def sources(self, lane: int) -> dict[str, Origin]:
        """The value of `Block.sources` for one lane."""
        single = {port: wires[0].source for port, wires in self.wires.items() if len(wires) == 1}
        origins = {port: source.pick(OutputRef.origins) for port, source in single.items() if self.declared.elementwise}
        return {port: found[lane % len(found)] for port, found in origins.items()}


@dataclass(eq=False)
class Scope:
    """The graph file, or one use of a subgraph file. An entry is None where it could not be made."""

    name: str
    type_name: str
    where: Where
    entries: dict[str, Entry | None] = field(default_factory=dict)
    inputs: Labels = ()
    optional: Labels = ()  # those of the inputs that may be left unwired
    outputs: dict[str, Node] = field(default_factory=dict)
    unresolved: dict[str, list[UnresolvedSource]] = field(default_factory=dict)
    partial: bool = False  # some of its blocks could not be read, so an unknown name may be one of them
    condition: UnresolvedSource | None = None  # its `while`
    keys: dict[str, Node] = field(default_factory=dict)  # of its entry, with their $names resolved

    def lacks(self, source: Node) -> bool:
        """Whether a source is an optional input of the subgraph that this use of it has left unwired."""
        name = isinstance(source.value, str) and source.value.partition(".")[0]
        return name in self.optional and name not in self.unresolved


@dataclass(eq=False)
class Repeat:
    """The copies that `each` makes."""

    name: str
    entries: dict[str, Instance | Scope]


Entry = Instance | Scope | Repeat


def nested_entries(entry: Entry | None) -> Iterator[Entry]:
    """An entry and all those inside it, each before its own."""
    if entry:
        yield entry
    if isinstance(entry, Scope | Repeat):
        for inner in entry.entries.values():
            yield from nested_entries(inner)


class OutputRef(NamedTuple):
    """One output of one block.

    Every source has these methods. `signal` is None until it is known. `pick` selects, from something that `of`
    gives for each element of an output, those of the source's own elements.
    """

    block: Instance
    port: str

    def signal(self) -> Signal | None:
        return self.block.signals.get(self.port)

    def refs(self) -> Iterator[OutputRef]:
        yield self

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        return of(self)

    def origins(self) -> list[Origin]:
        signal = signal_of(self)
        units = [show_unit(unit) if unit and any(unit) else "" for unit in signal.element_units]
        return [Origin(f"{self}{suffix}", unit) for suffix, unit in zip(signal.suffixes(), units, strict=True)]

    def __str__(self) -> str:
        return f"{self.block.name}.{self.port}"


class Element(NamedTuple):
    """One element or row of a source. Under `split`, the source must have `rows` of them."""

    source: Source
    key: str
    written: Node
    rows: int = 0

    def signal(self) -> Signal | None:
        whole = self.source.signal()
        return whole.element(self._index(whole)) if whole else None

    def refs(self) -> Iterator[OutputRef]:
        return self.source.refs()

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        whole = signal_of(self.source)
        index = self._index(whole)
        size = whole.element(index).size
        return self.source.pick(of)[index * size : (index + 1) * size]

    def _index(self, whole: Signal) -> int:
        try:
            if not self.rows:
                return whole.index_of(self.key)
            if (whole.shape or (1,))[0] != self.rows:
                raise Invalid(f"cannot split {show_shape(whole.shape)} among {self.rows} copies. Give each one a row.")
        except Invalid as error:
            raise Invalid(f"{self.written.value}: {error}", self.written.where) from None
        return int(self.key)


class Bundle(NamedTuple):
    """Several named sources: stacked as rows, or else joined end to end."""

    parts: Sequence[Source]
    names: Labels
    stacked: bool

    def signal(self) -> Signal | None:
        signals = [signal for part in self.parts if (signal := part.signal())]
        if len(signals) < len(self.parts):
            return None
        size = sum(signal.size for signal in signals)
        if size > limits.SIGNAL_SIZE:
            cure = "Use fewer, or look for a loop through a mux."
            raise Invalid(f"together these sources have more than {limits.SIGNAL_SIZE:,} values. {cure}")
        units = signals[0].units
        if len(units) > 1 or any(signal.units != units for signal in signals):
            units = compact(tuple(unit for signal in signals for unit in signal.element_units))
        if not self.stacked:
            return Signal((size,), units, (self._joined_names(signals),))
        first = signals[0]
        for name, signal in zip(self.names, signals, strict=True):
            if signal.shape != first.shape and not signal.size == first.size == 1:
                found = f"{name} gives {show_shape(signal.shape)} and {self.names[0]} gives {show_shape(first.shape)}"
                raise Invalid(f"{found}. They become rows of one array, so give them the same shape.")
        return Signal((len(signals), *first.shape), units, (_distinct(self.names), *first.names))

    def refs(self) -> Iterator[OutputRef]:
        for part in self.parts:
            yield from part.refs()

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        return [item for part in self.parts for item in part.pick(of)]

    def _joined_names(self, signals: list[Signal]) -> Labels | None:
        names: list[str] = []
        for name, signal in zip(self.names, signals, strict=True):
            own = signal.axis_names(0) if len(signal.shape) == 1 else None
            if not own and signal.size != 1:
                return None
            names += own or [name]
        return _distinct(names)


class FreshnessFlags(NamedTuple):
    """The freshness of a source: the same elements, taken from the flags of each output it reads."""

    source: Source
    flags: dict[OutputRef, OutputRef]

    def signal(self) -> Signal | None:
        return self.source.signal()

    def refs(self) -> Iterator[OutputRef]:
        return iter(self.flags.values())

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        def flags_of(ref: OutputRef) -> Sequence[T]:
            flags = of(self.flags[ref])
            return flags if len(flags) > 1 else list(flags) * signal_of(ref).size

        return self.source.pick(flags_of)


class Matched(NamedTuple):
    """A source with its elements, or rows, in the order of the input `port`. `text` is the source as written."""

    source: Source
    elements: Elements
    port: str
    text: str

    def signal(self) -> Signal | None:
        whole = self.source.signal()
        places = self._places(whole) if whole else None
        if not whole or places is None:
            return whole
        units = compact(tuple(unit for place in places for unit in whole.element(place).element_units))
        return Signal((len(places), *whole.shape[1:]), units, (tuple(self.elements.on(whole).names), *whole.names[1:]))

    def refs(self) -> Iterator[OutputRef]:
        return self.source.refs()

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        whole = signal_of(self.source)
        items = self.source.pick(of)
        places = self._places(whole)
        if places is None:
            return items
        size = whole.element(0).size
        return [item for place in places for item in items[place * size : (place + 1) * size]]

    def _places(self, whole: Signal) -> list[int] | None:
        elements = self.elements.on(whole)
        try:
            return elements.places_in(whole)
        except Invalid as fault:
            found = f"{self.port} takes {show_names(elements.names)} by name, but {self.text} {fault}"
            raise Invalid(f"{found}. {elements.advice}") from None


class Beside(NamedTuple):
    """For each element of a source, its row of the output called `port` that goes beside the one it is read from."""

    source: Source
    port: str

    def signal(self) -> Signal | None:
        return Signal((signal_of(self.source).size, *signal_of(next(self.refs())).shape[1:]))

    def refs(self) -> Iterator[OutputRef]:
        return (OutputRef(ref.block, self.port) for ref in self.source.refs())

    def pick(self, of: Callable[[OutputRef], Sequence[T]]) -> Sequence[T]:
        def rows(ref: OutputRef) -> list[Sequence[T]]:
            items = of(OutputRef(ref.block, self.port))
            width = len(items) // signal_of(ref).size
            return [items[start : start + width] for start in range(0, len(items), width)]

        return [item for row in self.source.pick(rows) for item in row]


def has_beside(ref: OutputRef, port: str) -> bool:
    """Whether the block has an output called `port` that is declared beside this one."""
    output = ref.block.declared.outputs.get(port)
    return output is not None and output.beside == ref.port


Source = OutputRef | Element | Bundle | FreshnessFlags | Matched | Beside


class Wire(NamedTuple):
    """One source of an input, with its text and place. `via` lists where it passes a subgraph's port."""

    source: Source
    text: str
    where: Where
    via: tuple[Where, ...] = ()


def signal_of(source: Source) -> Signal:
    """The signal of a source in a graph that has passed its checks."""
    signal = source.signal()
    assert signal is not None
    return signal


def elements(source: Source) -> list[tuple[OutputRef, int]]:
    """For each element of a source, the output that it comes from and its index there."""
    return list(source.pick(lambda ref: [(ref, index) for index in range(signal_of(ref).size)]))


def _distinct(names: Sequence[str]) -> Labels | None:
    usable = len(set(names)) == len(names) and not any(name.isdecimal() for name in names)
    return tuple(names) if usable else None


@contextmanager
def report_block_errors(block: Instance, method: str = "describe") -> Iterator[None]:
    """Turn whatever a block's own code raises into a mistake at the block, or at the parameter it names."""
    try:
        yield
    except Invalid as error:
        raise Invalid(str(error), error.where or block.given.get(error.param)) from error
    except OverflowError as error:
        raise Invalid(f"a number overflows in its {method}. Check its parameters for a stray exponent.") from error
    except Exception as error:
        code = getattr(getattr(block.declared.cls, method), "__code__", None)
        raise Invalid(f"{method} failed: {describe_exception(error, code.co_filename if code else None)}") from error
