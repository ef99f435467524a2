"""What a block declares: its ports, state and working values. Parameters are in params.py.

The positional arguments of a field are its shape: numbers, or names such as "n" that must agree across the block.
With none, the field is one number. `unit` is an SI unit or a formula over other fields' units, such as "[u]/s".
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Final

from ..errors import Invalid
from ..units import parse_unit_formula, show_unit

Dims = tuple[str | int, ...]


class Marker(Enum):
    """Special defaults, compared with `is`. As members of an enum they stay themselves in another process."""

    REQUIRED = auto()
    IDENTITY = auto()


REQUIRED: Final[Any] = Marker.REQUIRED


class Field:
    """Anything that a block declares in its class body."""

    variable_length = False  # its length is data, so that changing it compiles nothing

    def __init__(self, *shape: str | int, unit: str = "", doc: str = "") -> None:
        scale, base, _ = parse_unit_formula(unit)
        if scale != 1:
            raise Invalid(f"fields hold SI values, so declare the unit {show_unit(base)} and not {unit}.")
        if not all(isinstance(dim, int) or (isinstance(dim, str) and dim.isidentifier()) for dim in shape):
            raise Invalid(f"a shape is whole numbers or names, not {shape}. Give a default as default=... .")
        self.shape: Dims = shape
        self.unit = unit
        self.doc = doc

    if TYPE_CHECKING:  # inside a block's methods a field is its value

        def __get__(self, block: object, owner: type | None = None) -> Any: ...
        def __set__(self, block: object, value: object) -> None: ...


class Input(Field):
    """A port that a wire feeds.

    Parameters
    ----------
    default
        Makes the port optional. Unwired, it holds this value, or the one given under its name like a parameter.
    many
        Takes any number of sources: as a tuple if the port is one number, else joined end to end.
    feedthrough
        Whether this tick's outputs depend on it. Left out, that is whether `output` reads it.
    beside
        Another input. Left unwired, this one reads the output of its own name that is beside that input's source.
    """

    def __init__(
        self,
        *shape: str | int,
        unit: str = "",
        default: Any = REQUIRED,
        many: bool = False,
        feedthrough: bool | None = None,
        beside: str = "",
        doc: str = "",
    ) -> None:
        super().__init__(*shape, unit=unit, doc=doc)
        self.default = default
        self.many = many
        self.feedthrough = feedthrough
        self.beside = beside


class Output(Field):
    """A port that `output` writes.

    Parameters
    ----------
    needs
        The inputs it depends on within a tick, where that is not every feedthrough input.
    external
        The program that steps the graph writes it.
    beside
        Another output, for each of whose elements this one has a row. See `Input`.
    """

    def __init__(
        self,
        *shape: str | int,
        unit: str = "",
        needs: Sequence[str] | None = None,
        external: bool = False,
        beside: str = "",
        doc: str = "",
    ) -> None:
        super().__init__(*shape, unit=unit, doc=doc)
        self.needs = needs
        self.external = external
        self.beside = beside


class Fresh(Field):
    """A port's freshness flags: per element, 1 if it holds a new sample and 0 if it holds an old one."""

    def __init__(self, port: str) -> None:
        super().__init__()
        self.port = port


class State(Field):
    """A value that `update` carries to the next tick. `setup` may assign its first value and its shape.

    Parameters
    ----------
    initial
        A number, or the name of a parameter.
    bookkeeping
        Not part of the dynamics: a covariance, a counter.
    integer
        Holds whole numbers, for use as an index.
    long
        Its length is data, so that changing it compiles nothing: a delay line.
    ring
        For a ring buffer, the integer state that holds the index of its oldest value. `linearize` needs to know.
    """

    def __init__(
        self,
        *shape: str | int,
        initial: float | str = 0.0,
        bookkeeping: bool = False,
        integer: bool = False,
        long: bool = False,
        ring: str = "",
        doc: str = "",
    ) -> None:
        super().__init__(*shape, doc=doc)
        self.initial = initial
        self.bookkeeping = bookkeeping
        self.integer = integer
        self.variable_length = long
        self.ring = ring


class Table(Field):
    """An array that `setup` assigns, whose length is data: the samples of a file."""

    variable_length = True


class Latency(Table):
    """The delay, in the block's own runs, from its output `since` round the wires to its input `port`.

    Where every port is one number, `setup` finds it as a tuple: (0,) if nothing comes back. Behind a slower block it
    differs from run to run, and then has an entry for each run, from tick 0 until the pattern repeats.
    A delay that falls between ticks gives a fraction.
    """

    def __init__(self, port: str, *, since: str) -> None:
        super().__init__()
        self.port = port
        self.since = since


class Scratch(Field):
    """Working space for one call of a method. An array that `setup` assigns to it gives it that shape."""


class Handle(Field):
    """A whole number that `reset` assigns, and that holds until the next one: an address in a C library.

    Parameters
    ----------
    made_from
        The parameters that `reset` made the thing from, which therefore cannot change during a run.
    """

    def __init__(self, *, made_from: Sequence[str] = (), doc: str = "") -> None:
        super().__init__(doc=doc)
        self.made_from = made_from


class Routine(Field):
    """A method whose code is a `Program` that `setup` assigns. It takes no argument, and `uses` these fields."""

    def __init__(self, *uses: str) -> None:
        super().__init__()
        self.uses = uses


class Random(Field):
    """New draws every tick, from a stream that depends only on the seed and on the block's and field's names.

    Parameters
    ----------
    only_if
        The parameter, or parameters, without which the draws do not matter. While all are 0, it may hold its mean.
    """

    draw: str  # the method of NumPy's generator
    mean: float

    def __init__(self, *shape: str | int, unit: str = "", only_if: str | Sequence[str] = (), doc: str = "") -> None:
        super().__init__(*shape, unit=unit, doc=doc)
        self.only_if = (only_if,) if isinstance(only_if, str) else tuple(only_if)


class Gaussian(Random):
    """Standard normal draws."""

    draw = "standard_normal"
    mean = 0.0


class Uniform(Random):
    """Uniform draws from [0, 1)."""

    draw = "random"
    mean = 0.5
