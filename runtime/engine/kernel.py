"""A kernel: one function, and the form of the values it is given. It is the unit of compiling and of caching."""

from __future__ import annotations

from types import FunctionType
from typing import Any, NamedTuple

from ..authoring import Block
from ..signal import Shape
from ..usercode import is_blockruns, methods, reached


class Slot(NamedTuple):
    """One value that a kernel reaches as `self.<name>`, through an address in the graph's memory."""

    name: str
    shape: Shape = ()
    writable: bool = False
    integer: bool = False
    variable_length: bool = (
        False  # the address holds the distance to the array and its length, and `shape` is that of a row
    )
    many: int = 0  # if not 0, this many addresses, seen as a tuple of numbers
    taped: bool = False  # the address moves down the tape, a row per tick


class Kernel(NamedTuple):
    function: Any  # a plain function of `self`
    slots: tuple[Slot, ...]
    owner: type[Block] | None = None

    @property
    def is_built_in(self) -> bool:
        return is_blockruns(self.owner or self.function)

    @property
    def arguments(self) -> list[Slot]:
        """The slot of each address that a call passes."""
        return [slot for slot in self.slots for _ in range(slot.many or 1)]

    def methods(self) -> dict[str, FunctionType]:
        """The block's other methods that it may call, by name."""
        return methods(reached(self.function, self.owner), self.owner)
