"""Adds the hidden blocks that carry freshness from where samples are taken to inputs that ask, and to recordings.

A graph in which nothing asks, or nothing can be stale, gets none.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Iterable

import numpy as np

from ..authoring import Block, Equations, Input, Output, Param, State, Value, declaration
from ..netlist import WHILE, Activation, Bundle, FreshnessFlags, Instance, OutputRef, Source, Wire, signal_of
from ..signal import Shape, Signal
from .digraph import digraph, postorder, strong_components
from .formula_flags import FormulaFresh, formula_links
from .setup import set_up
from .starts import is_delay, start_ports


class Always(Block):
    """The flag of a signal that is new in every tick."""

    y = Output()

    def output(self) -> None:
        self.y = 1.0


class EachFresh(Block):
    """The flag of an element that is computed from others, which is new if all of those are."""

    u = Input(many=True)
    y = Output()

    def output(self) -> None:
        self.y = min(self.u)


class AllFresh(Block):
    """One flag for a whole output, which is new if every element of the inputs is."""

    u = Input("n", many=True)
    y = Output()

    def output(self) -> None:
        self.y = 1.0
        for flag in self.u:
            self.y = min(self.y, flag)


class Tally(Block):
    """Counts samples whenever their source runs, so that `Changed` can tell a reader that runs at other times."""

    u = Input()
    y = Output()
    total = State(bookkeeping=True)

    def output(self) -> None:
        count = self.total + self.u
        self.y = count if count < 2**24 else 0.0  # beyond that, a float32 export would stop counting

    def update(self) -> None:
        self.total = self.y


class Changed(Block):
    """Says whether a `Tally` has counted a sample since this block last ran."""

    u = Input()
    y = Output()
    seen = State(bookkeeping=True)

    def output(self) -> None:
        self.y = self.u != self.seen

    def update(self) -> None:
        self.seen = self.u


class Released(Block):
    """The flag of a background block's outputs, which are new `lag` ticks after each of its runs."""

    y = Output()
    period, lag = Param(integer=True), Param(integer=True)

    def output(self) -> None:
        self.y = self.tick >= self.lag and (self.tick - self.lag) % self.period == 0


def add_freshness(blocks: list[Instance], rate: float) -> list[Instance]:
    """Wire the blocks' `Fresh` inputs, and return the hidden blocks that feed them."""
    asking = []
    starting = []
    for block in blocks:
        for name, flag in block.declared.fresh.items():
            if flag.port in block.signals:
                block.signals[name] = Signal(block.signals[flag.port].shape)
            elif flag.port in block.wires:
                readers = starting if flag.port in start_ports(block) else asking
                readers.append((block, name, block.wires[flag.port]))
    return _route(asking, blocks, rate) + _route(starting, blocks, rate, filter(is_delay, blocks))


def _route(
    asking: list[tuple[Instance, str, list[Wire]]], blocks: list[Instance], rate: float, late: Iterable[Instance] = ()
) -> list[Instance]:
    if not asking:
        return []
    router = _Router(blocks, late)
    for block, name, wires in asking:
        if any(router.flag(ref, block) for wire in wires for ref in wire.source.refs()):
            block.wires[name] = router.flag_wires(wires, block)
    return router.finish(rate)


def flags_of(
    refs: Iterable[OutputRef], blocks: list[Instance], rate: float
) -> tuple[dict[OutputRef, OutputRef], list[Instance]]:
    """The flags that a reader in every tick sees, of the outputs that can be stale, and the blocks behind them."""
    router = _Router(blocks)
    flags = {ref: router.flag(ref, None) for ref in refs if ref.port in ref.block.declared.outputs}
    return {ref: flag for ref, flag in flags.items() if flag}, router.finish(rate)


def _activation(block: Instance | None) -> Activation:
    return block.activation if block else Activation()


def _inherits(ref: OutputRef) -> Iterable[str]:
    """The inputs whose freshness an output takes on. What comes from a state is new on every run."""
    declared = ref.block.declared
    if ref.block.lag:
        return ()
    if declared.cls.moves_samples:
        return declared.inputs
    return () if "update" in declared.methods else declared.needs(ref.port)


def _condition_wires(block: Instance | None) -> dict[str, list[Wire]]:
    return {WHILE: block.wires[WHILE]} if block and WHILE in block.wires else {}


def _declared_flag(ref: OutputRef) -> OutputRef | None:
    flags = ref.block.declared.fresh
    return next((OutputRef(ref.block, name) for name, flag in flags.items() if flag.port == ref.port), None)


class _Router:
    """Makes, on demand, the hidden blocks that compute each output's flags. A reader of None runs in every tick.

    The delays in `late` begin stale even if their input never is.
    """

    def __init__(self, blocks: list[Instance], late: Iterable[Instance] = ()) -> None:
        outputs = [OutputRef(block, port) for block in blocks for port in block.declared.outputs]
        edges = [(source, ref) for ref in outputs for source in ref.block.refs(list(_inherits(ref)))]
        # A delay in a loop is a filter's state. Were it to carry flags, its first, stale, one would go round for ever.
        loops = [loop for loop in strong_components(digraph(edges)) if len(loop) > 1]
        self.states = {ref for loop in loops for ref in loop if "update" in ref.block.declared.methods}
        flow = digraph(((source, ref) for source, ref in edges if ref not in self.states), outputs)
        samplers = [ref for ref in outputs if ref.block.period > 1 or ref.block.conditions or _declared_flag(ref)]
        samplers += [ref for ref in outputs if ref.block.lag]
        self.late = {OutputRef(block, port) for block in late for port in block.declared.outputs} - self.states
        self.may_be_stale = set(postorder(flow, [*samplers, *self.late]))
        self.hidden: list[Instance] = []
        self.unwired: list[tuple[Instance, dict[str, list[Wire]]]] = []
        self.flags: dict[tuple[OutputRef, Activation], OutputRef | None] = {}
        self.always: OutputRef | None = None
        self.releases: dict[Instance, OutputRef] = {}

    def finish(self, rate: float) -> list[Instance]:
        """Wire and set up the hidden blocks behind the flags that were asked for, and return them."""
        for hidden, wires in self.unwired:  # grows as it goes, which keeps a long chain from recursing
            hidden.wires |= {port: self.flag_wires(originals, hidden) for port, originals in wires.items()}
        for hidden in self.hidden:
            if not hidden.objects:
                set_up(hidden, rate)
        return self.hidden

    def flag_wires(self, wires: list[Wire], reader: Instance) -> list[Wire]:
        def flags(source: Source) -> FreshnessFlags:
            return FreshnessFlags(
                source, {ref: self.flag(ref, reader) or self._always(ref.block) for ref in source.refs()}
            )

        return [wire._replace(source=flags(wire.source)) for wire in wires]

    def flag(self, ref: OutputRef, reader: Instance | None) -> OutputRef | None:
        """An output's flags as a reader sees them; None if it is always new."""
        when = _activation(reader)
        if ref.block.lag:
            ref = self._release(ref.block)
        if (ref, when) not in self.flags:
            self.flags[ref, when] = self._own(ref) if when == ref.block.activation else self._counted(ref, reader)
        return self.flags[ref, when]

    def _release(self, block: Instance) -> OutputRef:
        """What stands for the outputs of a background block. It runs in every tick, and is its own flag."""
        if block not in self.releases:
            flag = self.releases[block] = self._add(Released, block, block, ())
            flag.block.period = 1
            flag.block.values = {"period": Value(block.period), "lag": Value(block.lag)}
            self.flags[flag, flag.block.activation] = flag
        return self.releases[block]

    def _counted(self, ref: OutputRef, reader: Instance | None) -> OutputRef | None:
        own = self.flag(ref, ref.block)
        writing = ref.block.activation
        reading = _activation(reader)
        if own is None and writing.period <= reading.period and set(writing.conditions) <= set(reading.conditions):
            return None
        own = own or self._always(ref.block)
        tally = self._add(Tally, ref.block, ref.block, signal_of(own).shape, own)
        changed = self._add(Changed, ref.block, reader, signal_of(own).shape, tally)
        tally.block.restarts = changed.block.restarts = False  # the two counts must stay comparable across a pause
        return changed

    def _own(self, ref: OutputRef) -> OutputRef | None:
        block = ref.block
        wires = {port: block.wires[port] for port in _inherits(ref) if port in block.wires and ref not in self.states}
        flag = _declared_flag(ref)
        if flag or (ref not in self.late and self.may_be_stale.isdisjoint(block.refs(list(wires)))):
            return flag
        every = [wire for port_wires in wires.values() for wire in port_wires]
        if block.declared.cls.moves_samples:
            flag = OutputRef(self._shadow(block), ref.port)
        elif block.declared.elementwise:
            flag = self._add(EachFresh, block, block, block.lanes)
            wires = {"u": every}
        else:
            joined = Bundle([wire.source for wire in every], ("",) * len(every), False)
            flag = self._formula(ref, wires) or self._add(AllFresh, block, block, ())
            wires = {"u": [every[0]._replace(source=joined)]}
            flag.block.sizes["n"] = signal_of(joined).size
        self.unwired.append((flag.block, wires))
        return flag

    def _formula(self, ref: OutputRef, wires: dict[str, list[Wire]]) -> OutputRef | None:
        """The flags of an output, if it is a formula's."""
        if not issubclass(ref.block.declared.cls, Equations):
            return None
        flag = self._add(FormulaFresh, ref.block, ref.block, ())
        hidden = flag.block
        hidden.values = formula_links(ref, wires)
        hidden.sizes = {"size": signal_of(ref).size, "links": len(hidden.values["source"].data)}
        hidden.signals = {"y": Signal((signal_of(ref).size,))}
        return flag

    def _shadow(self, block: Instance) -> Instance:
        """The same block again, to move flags. Its first state is no sample."""
        objects = [copy.copy(lane) for lane in block.objects]
        for lane in objects:
            vars(lane).update({name: np.zeros_like(vars(lane)[name]) for name in block.declared.of_kind(State)})
        self.hidden.append(dataclasses.replace(block, objects=objects, wires=_condition_wires(block)))
        return self.hidden[-1]

    def _always(self, near: Instance) -> OutputRef:
        self.always = self.always or self._add(Always, near, None, ())
        return self.always

    def _add(
        self,
        cls: type[Block],
        near: Instance,
        runs_with: Instance | None,
        shape: Shape,
        source: OutputRef | None = None,
    ) -> OutputRef:
        period = _activation(runs_with).period
        hidden = Instance(near.name, cls.__name__, declaration(cls), near.where, period, lanes=shape)
        hidden.signals = {"y": Signal(shape)}
        hidden.wires = {"u": [Wire(source, "", near.where)]} if source else {}
        hidden.wires |= _condition_wires(runs_with)
        self.hidden.append(hidden)
        return OutputRef(hidden, "y")
