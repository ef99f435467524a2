"""Finds named signals in a plan, and splices blocks into their wires through which to add to them or cut them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ...runtime import Block, Input, Invalid, Output, Signal
from ...runtime.authoring import declaration
from ...runtime.errors import Problems, suggest
from ...runtime.netlist import Bundle, Element, Instance, Matched, OutputRef, Source, Wire, elements, signal_of
from ...runtime.plan import Plan, look_up, order_blocks, set_up
from ...runtime.units import show_unit

OutputElement = tuple[OutputRef, int]


class SignalElement(NamedTuple):
    """One element of a signal, as `reader` and the blocks inside it see it; as all blocks do, if that is empty."""

    name: str
    unit: str
    ref: OutputRef
    at: int
    reader: str = ""

    @property
    def key(self) -> tuple[OutputRef, str, int]:
        """What it stands for, by whichever name it was found."""
        return self.ref, self.reader, self.at

    @property
    def from_source(self) -> bool:
        """Whether it comes from a block that reads nothing, so that no loop can pass through it."""
        return not self.ref.block.wires


class Replacement(Block):
    """Stands for a signal that is cut whole, so that what made it need not run."""

    y = Output()
    added = Output(external=True)
    cut = Output(external=True)

    def output(self) -> None:
        self.y = self.added


class Splice(Replacement):
    """Adds to a signal, or replaces the elements of it that are cut."""

    u = Input()

    def output(self) -> None:
        self.y = self.added if self.cut else self.u + self.added


def find_elements(plan: Plan, names: Iterable[str]) -> list[SignalElement]:
    """The elements of some signals, each written as `signal` or `signal@reader`."""
    found: list[SignalElement] = []
    for written in names:
        name, _, reader = written.partition("@")
        try:
            source = look_up(plan.scope, name)
        except KeyError as error:
            raise Invalid(error.args[0]) from None
        if not signal_of(source).size:
            raise Invalid(f"{name} is empty, as the input it comes from is not wired. Name another.")
        tail = f"@{reader}" if reader else ""
        for (label, unit), (ref, at) in zip(labels(name, signal_of(source)), elements(source), strict=True):
            if reader and not any(_within(block.name, reader) for block in readers(plan, ref)):
                cure = suggest(reader, [block.name for block in readers(plan, ref)])
                raise Invalid(f"no block in {reader} reads {name}. {cure}")
            found.append(SignalElement(label + tail, unit, ref, at, reader))
    return found


def labels(name: str, signal: Signal) -> list[tuple[str, str]]:
    """The name and unit of each element."""
    units = (show_unit(unit) if unit and any(unit) else "" for unit in signal.element_units)
    suffixes = signal.suffixes() if signal.size != 1 else [""]
    return [(name + suffix, unit) for suffix, unit in zip(suffixes, units, strict=True)]


def readers(plan: Plan, ref: OutputRef) -> list[Instance]:
    return [block for block in plan.blocks if ref in block.refs()]


def _inside_system(plan: Plan, element: SignalElement) -> bool:
    """Whether it is a wire between members of a system. A splice there joins the system, and adds no hold."""
    members = (block for system in plan.systems if element.ref.block in system.members for block in system.members)
    return any(element.ref in block.refs() and _within(block.name, element.reader) for block in members)


def _within(name: str, scope: str) -> bool:
    return not scope or f"{name}.".startswith(f"{scope}.")


class SplicedPlan:
    """A plan with a splice in each of some signals. It alters the plan's blocks, so it needs a plan of its own."""

    def __init__(self, plan: Plan, spliced: list[SignalElement], replaced: list[SignalElement]) -> None:
        self.splices: dict[tuple[OutputRef, str], Instance] = {}
        blocks = list(dict.fromkeys(block for level in plan.levels for block in level))
        gone = {element.key for element in replaced}
        inner = {each.key[:2] for each in spliced if _inside_system(plan, each)}
        # What all blocks see comes first, so that a splice for one reader follows it.
        for ref, reader in sorted(dict.fromkeys(each.key[:2] for each in spliced), key=lambda key: len(key[1])):
            before = self.seen(ref, reader)
            shape = signal_of(ref).shape
            whole = _all_in(ref, reader, gone)
            kind = declaration(Replacement if whole else Splice)
            splice = Instance(ref.block.name, "splice", kind, ref.block.where, lanes=shape)
            splice.signals = dict.fromkeys(kind.outputs, signal_of(ref))
            splice.wires = {} if whole else {"u": [Wire(before, "", splice.where)]}
            splice.period = ref.block.period if (ref, reader) in inner else 1
            set_up(splice, plan.rate)
            self.splices[ref, reader] = splice
            for block in blocks:
                if _within(block.name, reader):
                    _reroute(block, before, OutputRef(splice, "y"))
        levels = order_blocks([*blocks, *self.splices.values()], Problems())
        rig = [*plan.rig_blocks, *(splice for key, splice in self.splices.items() if key in inner)]
        self.plan = replace(plan, levels=levels, rig_blocks=rig, probes=[], log=[], metrics=[])

    def seen(self, ref: OutputRef, reader: str) -> OutputRef:
        """What a reader gets in place of an output."""
        for (spliced, scope), splice in reversed(self.splices.items()):
            if spliced == ref and _within(reader, scope):
                return OutputRef(splice, "y")
        return ref

    def cut_whole(self, cut: list[SignalElement]) -> set[Instance]:
        """The splices that let nothing through, when these elements are cut."""
        gone = {element.key for element in cut}
        return {splice for (ref, reader), splice in self.splices.items() if _all_in(ref, reader, gone)}

    def after(self, spliced: list[SignalElement]) -> list[OutputElement]:
        """What the readers of each element get."""
        return [(self.seen(each.ref, each.reader), each.at) for each in spliced]

    def before(self, spliced: list[SignalElement]) -> list[OutputElement]:
        """What arrives at the splice of each element."""
        return [(next(self.splices[each.ref, each.reader].refs()), each.at) for each in spliced]

    def ports(self, spliced: list[SignalElement], name: str) -> list[OutputElement]:
        """The port `added` or `cut` of the splice of each element."""
        return [(OutputRef(self.splices[each.ref, each.reader], name), each.at) for each in spliced]


def _all_in(ref: OutputRef, reader: str, keys: set[tuple[OutputRef, str, int]]) -> bool:
    return all((ref, reader, at) in keys for at in range(signal_of(ref).size))


def _reroute(block: Instance, old: OutputRef, new: OutputRef) -> None:
    block.wires = {
        port: [wire._replace(source=_rerouted(wire.source, old, new)) for wire in wires]
        for port, wires in block.wires.items()
    }


def _rerouted(source: Source, old: OutputRef, new: OutputRef) -> Source:
    """A source that reads `new` in place of `old`. Freshness flags keep their way, as a splice changes no age."""
    if isinstance(source, Element | Matched):
        return source._replace(source=_rerouted(source.source, old, new))
    if isinstance(source, Bundle):
        return source._replace(parts=[_rerouted(part, old, new) for part in source.parts])
    return new if source == old else source
