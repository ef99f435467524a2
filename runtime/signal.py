"""The type of what a wire carries: shape, units and element names."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from .errors import Invalid, count_of, suggest
from .units import UNKNOWN, Units, compact, expand, show_units

Shape = tuple[int, ...]
Labels = tuple[str, ...]


class Signal(NamedTuple):
    """A signal's shape, units and element names.

    A single number has the shape (). `names` has an entry per axis, which may be missing or None.
    """

    shape: Shape
    units: Units = UNKNOWN
    names: tuple[Labels | None, ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def element_units(self) -> Units:
        return expand(self.units, self.size)

    def axis_names(self, axis: int) -> Labels | None:
        return self.names[axis] if axis < len(self.names) else None

    def index_of(self, key: str) -> int:
        """The index, along the first axis, of an element given by name or by number."""
        names = self.axis_names(0) or ()
        length = self.shape[0] if self.shape else 1
        if key in names:
            return names.index(key)
        if key.isdecimal() and len(key) < 10 and int(key) < length:
            return int(key)
        cure = suggest(key, names) if names and not key.isdecimal() else f"Use a number from 0 to {length - 1}."
        raise Invalid(f"there is no element {key} among its {length}. {cure}")

    def element(self, index: int) -> Signal:
        """The signal of one element, or of one row of a matrix."""
        size = math.prod(self.shape[1:])
        every = self.units if len(self.units) in (1, self.size) else self.element_units
        units = every if len(every) == 1 else compact(every[index * size : (index + 1) * size])
        return Signal(self.shape[1:], units, self.names[1:])

    def suffixes(self) -> list[str]:
        """What follows the signal's name for each element, matrices by rows: `.gyro`, `.0.1`."""
        if self.size == 1 and not any(self.names):
            return [""]
        axes = [self.axis_names(axis) or range(length) for axis, length in enumerate(self.shape)]
        return ["".join(f".{key}" for key in keys) for keys in itertools.product(*axes)]

    def __str__(self) -> str:
        size = "×".join(map(str, self.shape)) if self.size != 1 else ""
        return " ".join(filter(None, [size and f"[{size}]", show_units(self.units)]))


class Elements(NamedTuple):
    """The elements that an input takes, in its order, for a wire to be matched to by name.

    Attributes
    ----------
    among_others
        They may be picked out of a longer wire.
    foreign
        Names that mean something else to the block, such as the robot's other joints, so they cannot stand in.
    aliases
        Other names for some of the `names`.
    optional
        Those of the `names` that a wire may lack, if it goes by name. The input then has fewer elements.
    spread
        A wire of one value serves them all.
    advice
        What to do about a wire that cannot be matched.
    """

    names: Sequence[str]
    among_others: bool = False
    foreign: Collection[str] = ()
    aliases: Mapping[str, str] = {}
    optional: Collection[str] = ()
    spread: bool = False
    advice: str = "Pick its elements with `select`, or rename them with `names`."

    def on(self, signal: Signal) -> Elements:
        """The same, without the optional ones that a wire lacks."""
        if not self.optional:
            return self
        found = set(self._found_on(signal))
        kept = [name for name in self.names if name in found or name not in self.optional]
        by_position = signal.size == len(self.names) and not self.among_others
        return self if by_position or found.isdisjoint(kept) else self._replace(names=kept, optional=())

    def _found_on(self, signal: Signal) -> list[str]:
        own = set(self.names)
        return [name if name in own else self.aliases.get(name, name) for name in signal.axis_names(0) or ()]

    def places_in(self, signal: Signal) -> list[int] | None:
        """Where each element is on a wire, or None if it goes by position. Raises `Invalid` with what is amiss."""
        wired = signal.axis_names(0) or ()
        wanted = list(self.names)
        own = set(wanted)
        found = self._found_on(signal)
        place = {name: index for index, name in enumerate(found)}
        if own <= place.keys() and (self.among_others or len(found) == len(wanted)):
            return None if found == wanted else [place[name] for name in wanted]
        known = own.union(self.foreign)
        if self.spread and signal.size == 1 and known.isdisjoint(found):
            return [0] * len(wanted)
        in_place = all(name == there or name not in known for name, there in zip(found, wanted, strict=False))
        if known.isdisjoint(found) or (in_place and len(found) == len(wanted)):
            return None
        missing = [name for name in wanted if name not in place]
        spare = [wired[index] for index, name in enumerate(found) if name not in own or place[name] > index]
        faults = [f"lacks {show_names(missing)}"] if missing else []
        if spare and not self.among_others:
            faults.append(f"has {show_names(spare)} besides")
        raise Invalid(" and ".join(faults))


def show_names(names: Sequence[str]) -> str:
    return ", ".join(names[:12]) + (", ..." if len(names) > 12 else "")


def is_reordered(names: Labels, others: Labels) -> bool:
    """Whether one of the names stands in another position among the others. Wholly other names do not count."""
    vocabulary = set(names)
    return any(a != b and b in vocabulary for a, b in zip(names, others, strict=False))


def show_shape(shape: Shape) -> str:
    return f"{'×'.join(map(str, shape))} values" if len(shape) > 1 else count_of(math.prod(shape), "value")


def added_states(names: Sequence[str]) -> Labels:
    """The last of a model's states, as far as they have the names that `identify` gives to those that it adds."""
    added = itertools.takewhile(re.compile(r"hidden_\d+|.+_past_\d+").fullmatch, reversed(names[1:]))
    return tuple(added)[::-1]
