"""The signals that a page can plot, each with the channels of its elements."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...runtime.netlist import OutputRef, Source, elements, signal_of
from ...runtime.units import Units, show_unit
from ..diagram import signal_if_checked
from .channels import OutputElement

MOST_ELEMENTS = 64


class Signals:
    """The list of a page's signals. Sources with the same elements share an entry, which has all their names."""

    def __init__(self, columns: Mapping[OutputElement, int], kept: Collection[int] = ()) -> None:
        self.channels = {element: column for element, column in columns.items() if column in kept}
        self.listed: list[dict[str, Any]] = []
        self._indices: dict[tuple[OutputElement, ...], int] = {}

    def add(self, label: str, source: Source) -> int | None:
        """Add a source, and return its index in the list, or None if it carries nothing."""
        signal = signal_if_checked(source)
        if not signal or not signal.size:
            return None
        aliases = [label, str(source)] if isinstance(source, OutputRef) else [label]
        return self._enter(aliases, tuple(elements(source)), signal.suffixes(), signal.element_units)

    def add_element(self, label: str, source: Source, element: int) -> int:
        """Add one element of a source as a signal by itself, and return its index."""
        return self._enter([label], (elements(source)[element],), [""], (signal_of(source).element_units[element],))

    def channels_of(self, source: Source) -> list[int | None]:
        return [self.channels.get(part) for part in elements(source)]

    def _enter(self, aliases: list[str], parts: tuple[OutputElement, ...], names: list[str], units: Units) -> int:
        if parts not in self._indices:
            channels = [self.channels.get(part) for part in parts]
            ref = parts[0][0]
            is_weights = ref.block.type_name == "responsibility" and list(parts) == elements(ref)
            self._indices[parts] = len(self.listed)
            stacked = is_weights and None not in channels and 1 < len(parts) <= MOST_ELEMENTS
            shown = [show_unit(unit) if unit else "" for unit in units]
            self.listed.append(entry(aliases[0], channels, names, shown) | {"stacked": stacked})
        listed = self.listed[self._indices[parts]]
        listed["aliases"] = list(dict.fromkeys([*listed["aliases"], *aliases]))
        return self._indices[parts]

    def plotted_by(self, index: int | None, others: Sequence[int | None]) -> int | None:
        """The first of `others` whose plot has every line of the signal at `index`, or else `index`."""
        if index is None or index in others or not (lines := self._lines(index)):
            return index
        return next((other for other in others if other is not None and lines <= self._lines(other)), index)

    def _lines(self, index: int) -> set[int]:
        return {element["channel"] for element in self.listed[index]["elements"]}


def entry(label: str, channels: Sequence[int | None], names: Sequence[str], units: Sequence[str]) -> dict[str, Any]:
    """A signal as the page takes it. An element that was not kept has no channel."""
    kept = [
        {"channel": channel, "name": name.removeprefix("."), "unit": "" if unit == "1" else unit}
        for channel, name, unit in zip(channels, names, units, strict=True)
        if channel is not None
    ]
    return {"label": label, "aliases": [label], "size": len(channels), "elements": kept[:MOST_ELEMENTS]}
