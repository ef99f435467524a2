"""`Export`: a controller's C text, and a description of what it takes and gives."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...runtime.document import path_argument
from ...runtime.errors import count_of
from .comparison import Comparison
from .files import write_files
from .internals import Internals

NO_SAFETY = "The rig's limits and its safe stop are not in this code."


class Port(NamedTuple):
    """A member of the struct of inputs or of outputs. It is one number, or else an array, with a matrix by rows."""

    name: str  # in C
    signal: str  # in the graph, as a log would name it
    elements: tuple[str, ...]  # what follows `signal` for each number, like ".gyro"
    units: tuple[str, ...]  # of each number, in SI, or "" if it has none
    stale: bool = False  # it holds flags: 0 where `signal` has a new sample, and 1 where it has not
    previous: bool = False  # it answers a command in the same tick, so a step takes that of the step before
    origin: str = ""  # the block and the port that give it
    doc: str = ""  # what that block says of the port

    @property
    def size(self) -> int:
        return len(self.elements)


class Parameter(NamedTuple):
    """A tunable param that the C function `setter` changes. Its numbers are in SI."""

    name: str
    setter: str
    values: tuple[float, ...]  # the first ones. The setter takes a number if there is one, and else an array
    low: float
    high: float
    unit: str


@dataclass(frozen=True, kw_only=True)
class Export:
    """A controller as C, as `export` returns it.

    Attributes
    ----------
    name
        What the files are called, and what every name in the header starts with.
    header, source
        The text of NAME.h and of NAME.c.
    period
        The time between two steps, in seconds.
    inputs, outputs
        The members of the two structs, in order. All are of `dtype`, so each struct is laid out as one array.
    params, fixed_params
        The tunable params that can be changed, and the names of those that need a set-up and so cannot.
    blocks
        The names of the blocks. A step that fails returns 1 + the index of one.
    timed
        The names of the blocks that read the time.
    state_bytes
        The size of the state.
    comparison
        With `float32`, how it differed from the simulation, and how long it is good for.
    """

    name: str
    header: str
    source: str
    float32: bool
    period: float
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    params: tuple[Parameter, ...]
    fixed_params: tuple[str, ...]
    blocks: tuple[str, ...]
    timed: tuple[str, ...]
    state_bytes: int
    internals: Internals = field(compare=False)
    comparison: Comparison | None = field(default=None, compare=False)

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.float32 if self.float32 else np.float64)

    @property
    def files(self) -> Mapping[str, str]:
        """The text of each file, by its name."""
        return {f"{self.name}.h": self.header, f"{self.name}.c": self.source}

    def write(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the files, and return their paths. It replaces only those of an export that nobody has edited."""
        return write_files(path_argument("folder", folder), self.files)

    def __repr__(self) -> str:
        counts = (count_of(len(ports), kind) for ports, kind in ((self.inputs, "input"), (self.outputs, "output")))
        sizes = f"{', '.join(counts)} and {self.state_bytes:,} bytes of state"
        summary = f"{self.name}: a step every {self.period:g} s, with {sizes}. {NO_SAFETY}"
        return f"{summary}\n{self.comparison}" if self.comparison else summary
