"""`Comparison`: what running a controller in float32 has shown."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ...runtime.errors import count_of
from ..printing import show_some


class Difference(NamedTuple):
    """How far an output is from the simulation's, in SI. `share` is the RMS, over that of the output's movement."""

    largest: float
    share: float
    unit: str


class Lifetime(NamedTuple):
    """How long after `init` a block keeps its precision, and what it has that grows."""

    seconds: float
    block: str
    cause: str


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A controller in float32, beside its simulation.

    Attributes
    ----------
    seconds
        How much was simulated. It is 0 if nothing could be.
    cut_short
        Why that is less than the graph's duration, or "".
    differences
        For each output, with the controller in the loop.
    excused
        The outputs that differ by more than is allowed, but only briefly or as they would after any small change.
    bounds, unchecked_bounds
        The metrics whose bounds it keeps, and those whose signals the exported code does not keep.
    unexcited
        The inputs, blocks and outputs that never changed, of which the run proves nothing.
    lifetimes
        The blocks that lose precision in a longer run, the soonest first.
    out_of_range
        The blocks with a constant that was moved to the end of a float's range.
    """

    seconds: float = 0
    cut_short: str = ""
    differences: Mapping[str, Difference] = field(default_factory=dict)
    excused: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    unchecked_bounds: tuple[str, ...] = ()
    unexcited: tuple[str, ...] = ()
    lifetimes: tuple[Lifetime, ...] = ()
    out_of_range: tuple[str, ...] = ()

    @property
    def notes(self) -> Iterator[str]:
        """What was run, and what that leaves open."""
        if self.seconds:
            cut = f" ({self.cut_short})" if self.cut_short else ""
            yield f"float32 was compared with {self.seconds:g} s of the simulation{cut}."
        else:
            yield f"float32 is UNTESTED: {self.cut_short}. Give the graph a rig `sim` that runs."
        if self.unexcited:
            found = f"float32 is UNTESTED for {show_some(self.unexcited)}, which that run never moves"
            yield f"{found}. Drive them in the simulation as they will be driven in use."
        if self.out_of_range:
            yield f"A constant of {show_some(self.out_of_range)} is beyond a float's range, and is taken as its end."
        for seconds in dict.fromkeys(show_time(each.seconds) for each in self.lifetimes):
            causes = [f"{each.block} {each.cause}" for each in self.lifetimes if show_time(each.seconds) == seconds]
            yield f"It is good for about {seconds} after init: {show_some(causes)}."

    def __str__(self) -> str:
        first, *others = self.notes
        lines = [first]
        for name, (largest, share, unit) in self.differences.items():
            most = f"{largest:.2g} {unit}".strip()
            percent = float(f"{100 * share:.2g}")
            lines.append(f"  {name} differs by at most {most}, and in RMS by {percent:g} % of its movement")
        if self.excused:
            why = "it is brief or a tick's shift, or a small noise does as much in double precision"
            lines.append(f"  The large difference in {show_some(self.excused)} passes: {why}")
        if self.bounds:
            lines.append(f"  It keeps {count_of(len(self.bounds), 'bound')}: {show_some(self.bounds)}")
        if self.unchecked_bounds:
            lines.append(f"  Not checked, as the C does not keep their signals: {show_some(self.unchecked_bounds)}")
        return "\n".join([*lines, *others])


def show_time(seconds: float) -> str:
    """A long time, with two digits."""
    units = (("days", 86_400), ("h", 3600), ("min", 60))
    unit, scale = next((pair for pair in units if seconds >= 2 * pair[1]), ("s", 1))
    return f"{float(f'{seconds / scale:.2g}'):g} {unit}"
