"""Carries shapes, units and element names along the wires until they settle."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from typing import Any

from .. import limits
from ..authoring import Equations
from ..document import Node
from ..errors import Invalid, Problems, suggest
from ..netlist import Instance, report_block_errors
from ..signal import Signal, show_shape
from ..system import without_collector
from ..units import UNKNOWN, Units, clash, compact, compact_to, show_unit, show_units, si_unit, unit_pairs
from .covariances import check_covariances
from .digraph import digraph, postorder, strong_components
from .dimensions import Key, solve_units
from .growth import growing
from .setup import bare_object, input_wires
from .sizes import Sizes

MOST_REVISIONS = 64

Mistakes = dict[Instance, Problems]


@without_collector()
def infer(blocks: list[Instance], problems: Problems) -> None:
    """Fill every block's `signals`, `sizes` and `lanes`, and mark as broken those that cannot be set up.

    Below a mistake nothing is guessed, so it is reported once and not at every block that it feeds.
    """
    by_name = sorted(blocks, key=lambda block: block.name)  # so that the order in the file changes nothing
    wiring = digraph(((ref.block, block) for block in by_name for ref in block.refs()), by_name)
    rank = {block: -index for index, block in enumerate(postorder(wiring, wiring))}
    # Each group is a loop, or one block that is in none. Its first block ranks after those of the groups that feed it.
    groups = [sorted(group, key=rank.__getitem__) for group in strong_components(wiring)]
    for group in sorted(groups, key=lambda group: rank[group[0]]):
        widened = growing(group) if _is_sound_loop(group, wiring) else None
        if widened:
            cure = "Feed back only some elements, with `select`, or take the loop out of the mux."
            problems.add(widened.where, f"{widened.name}: its output grows on every pass round a loop. {cure}")
            for block in group:
                block.broken = True
        mistakes = _settle(group, wiring, may_guess=False)
        if not all(map(_has_all_outputs, group)) and _is_sound_loop(group, wiring):
            mistakes = _start_loop(group, wiring, mistakes)
        for block in group:
            problems.extend(mistakes.get(block, ()))
            block.broken |= block in mistakes or _lacks_wires(block) or not all(ref.signal() for ref in block.refs())


def check_sized(blocks: list[Instance], problems: Problems) -> None:
    """Refuse a block whose outputs have no size, unless another mistake, such as an algebraic loop, may be why."""
    unsized = [block for block in blocks if not _has_all_outputs(block)]
    if unsized and not problems:
        cure = "Give a block in its loop a parameter with one value per element."
        problems.add(unsized[-1].where, f"{unsized[-1].name}: nothing fixes the size of its outputs. {cure}")


def _has_all_outputs(block: Instance) -> bool:
    return len(block.signals) >= len(block.declared.outputs)


def _is_sound_loop(group: list[Instance], wiring: Any) -> bool:
    """Whether a group is a loop, with no mistake in its blocks or in what feeds them."""
    members = set(group)
    return (len(group) > 1 or group[0] in wiring[group[0]]) and all(
        not block.broken
        and not _lacks_wires(block)
        and all(ref.block in members or ref.signal() for ref in block.refs())
        for block in group
    )


def _start_loop(group: list[Instance], wiring: Any, certain: Mistakes) -> Mistakes:
    """Take the signals that nothing has sized to be single numbers, until something says otherwise."""
    before = [block.signals for block in group]
    mistakes = _settle(group, wiring, may_guess=True)
    if not mistakes:
        return {}
    for block, signals in zip(group, before, strict=True):
        block.signals = signals
        block.broken = True
    # Round a loop every mistake lies below every other, so only the first is sure to be a cause.
    causes = [block for block in certain if block in mistakes] or [*mistakes][:1]
    return {block: mistakes[block] for block in causes}


def _settle(group: list[Instance], wiring: Any, may_guess: bool) -> Mistakes:
    """Go over a group until no signal changes. The mistakes that remain are in the order they arose."""
    position = {block: index for index, block in enumerate(group) if not block.broken}
    waiting = list(position.values())
    queued = set(position)
    revisions = Counter[Instance]()
    mistakes = Mistakes()
    while waiting:
        block = group[heapq.heappop(waiting)]
        queued.remove(block)
        before = block.signals
        found = Problems()
        with found.at(block.where, block.name):
            infer_block(block, may_guess, found)
        if found:
            mistakes[block] = found
        else:
            mistakes.pop(block, None)
        if block.signals == before:
            continue
        revisions[block] += 1
        if revisions[block] > MOST_REVISIONS:
            cure = "Look for a mux, an integrator or a product whose output comes back to its own input."
            found.add(block.where, f"{block.name}: its size or unit changes on every pass round a loop. {cure}")
            return {block: found}
        for reader in wiring[block]:
            if reader in position and reader not in queued:
                queued.add(reader)
                heapq.heappush(waiting, position[reader])
    return mistakes


def _lacks_wires(block: Instance) -> bool:
    return any(
        port not in block.wires and (port in block.unresolved or port not in block.declared.settings)
        for port in block.declared.inputs
    )


def infer_block(block: Instance, may_guess: bool, problems: Problems) -> None:
    """Work out one block's outputs from its inputs. With `may_guess`, a size that is still open is taken to be 1."""
    wired = input_wires(block)
    inputs: dict[str, list[Signal | None]] = {port: [None] * len(wires) for port, wires in wired.items()}
    for port, wires in wired.items():
        for index, wire in enumerate(wires):
            with problems.at(wire.where):
                inputs[port][index] = wire.source.signal()
    sizes = Sizes(block, inputs, problems)
    block.sizes = sizes.settle()
    block.lanes = sizes.lanes
    _check_sizes(block)
    units = _units(block, inputs, problems)
    outputs = dict[str, Signal]()
    complete = not _lacks_wires(block) and all(None not in signals for signals in inputs.values())
    complete &= may_guess or not problems
    # One vector among an elementwise block's inputs fixes its size, but one number does not.
    if block.declared.elementwise and not (complete or may_guess or (math.prod(block.lanes) > 1 and not problems)):
        return
    for port in block.declared.outputs:
        if signal := sizes.output(port, block.sizes if complete else None):
            outputs[port] = Signal(signal.shape, compact_to(units[port], signal.size), signal.names)
    if block.declared.overrides("describe"):
        if issubclass(block.declared.cls, Equations):  # it gives the outputs that follow from the inputs known so far
            inputs = {port: signals for port, signals in inputs.items() if None not in signals}
        elif not complete and not block.declared.elementwise:
            return
        block.undescribed = outputs
        with report_block_errors(block):
            outputs = dict(bare_object(block, inputs).describe(dict(outputs)))
    before = len(problems)
    for key, node in block.labels.items():
        with problems.at(node.where, block.name):
            _label(block, outputs, key, node)
    if may_guess or len(problems) == before:
        block.signals = outputs
    if not problems:
        check_covariances(block, outputs, problems)


def _check_sizes(block: Instance) -> None:
    for name, field in block.declared.fields.items():
        shape = [block.sizes[dim] if isinstance(dim, str) else dim for dim in field.shape]
        if not field.variable_length and math.prod([*shape, *block.lanes]) > limits.SIGNAL_SIZE:
            raise Invalid(f"{name} would have more than {limits.SIGNAL_SIZE:,} values. Use smaller signals.")


def _units(block: Instance, inputs: dict[str, list[Signal | None]], problems: Problems) -> dict[str, Units]:
    stated: list[tuple[Key, Units]] = [
        ((port, index), signal.units)
        for port, signals in inputs.items()
        for index, signal in enumerate(signals)
        if signal
    ]
    # A model's names come first, so that a wrong wire is blamed and not the model.
    params = [((name, 0), value.units) for name, value in block.values.items() if name not in block.unresolved]
    stated = [*params, *stated] if not block.declared.elementwise else [*stated, *params]
    units, clashes = solve_units(block.declared, tuple(item for item in stated if item[1] != UNKNOWN))
    for (name, index), found, expected in clashes:
        wanted, found = _difference(expected, found)
        takes = f"{block.name}.{name} takes {wanted}"
        if name in inputs:
            wire = block.wires[name][index]
            problems.add(wire.where, f"{takes}, but {wire.text} is in {found}. Check the wire, or convert with a gain.")
        else:
            where = block.given.get(name, block.where)
            problems.add(where, f"{takes}, but is given in {found}. Correct the unit.")
    return units


def _difference(expected: Units, found: Units) -> tuple[str, str]:
    """Two signals' units at the first element where they clash."""
    both = unit_pairs(expected, found)
    index, a, b = next((i, a, b) for i, (a, b) in enumerate(both) if a is not None and b is not None and a != b)
    return show_unit(a) + (f" at element {index}" if len(both) > 1 else ""), show_unit(b)


def _label(block: Instance, outputs: dict[str, Signal], key: str, node: Node) -> None:
    """Apply an entry's `unit` or `names`: to its first output, or as a mapping by port."""
    ports = block.declared.outputs
    labels = node.value if isinstance(node.value, dict) else {next(iter(ports), "y"): node}
    for port, label in labels.items():
        if not ports:
            raise Invalid(f"has no outputs. Remove `{key}`.", label.start)
        if port not in ports:
            raise Invalid(f"there is no output {port!r} to give `{key}` to. {suggest(port, ports)}", label.start)
        if port not in outputs:
            continue
        signal = outputs[port]
        if key == "names":
            names = label.names()
            shape = signal.shape or (1,)
            if len(names) != shape[0]:
                raise Invalid(f"found {len(names)} names for {show_shape(shape)}. Give one for each.", label.where)
            outputs[port] = Signal(shape, signal.units, (names, *signal.names[1:]))
            continue
        units = tuple(si_unit(item.text()) for item in label.listed())
        if len(units) not in (1, signal.size):
            raise Invalid(f"found {len(units)} units for {show_shape(signal.shape)}. Give one, or one for each.")
        outputs[port] = signal._replace(units=compact(units))
        if clash(signal.units, units):
            raise Invalid(f"{port} is in {show_units(signal.units)}, not {show_units(units)}. Convert it with a gain.")
