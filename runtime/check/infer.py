"""Carries shapes, units and element names along the wires until they settle."""

from __future__ import annotations

import heapq
from collections import Counter

import networkx as nx

from .. import limits
from ..errors import Invalid, Problems, suggest
from ..file.node import Node
from ..instance import Instance
from ..signal import Signal, show_shape
from ..units import UNKNOWN, Units, compact, expand, show_all, si_unit
from .dimensions import Key, solve_units
from .setup import bare_object, users_code
from .sizes import Sizes

MOST_REVISIONS = 64


def infer(blocks: list[Instance], problems: Problems) -> None:
    """Fill every block's `signals`, `sizes` and `lanes`, and mark as broken those that cannot be set up."""
    wiring = nx.DiGraph()
    wiring.add_nodes_from(blocks)
    wiring.add_edges_from((tap.block, block) for block in blocks for tap in block.taps())
    # Below a mistake nothing is guessed, so that it is reported once and not at every block it feeds.
    faulty = [block for block in blocks if block.broken or _lacks_wires(block)]
    doubtful = {block for layer in nx.bfs_layers(wiring, faulty) for block in layer}

    ranked: list[Instance] = list(nx.dfs_postorder_nodes(wiring))[::-1]
    rank = {block: index for index, block in enumerate(ranked)}
    waiting = [rank[block] for block in ranked if not block.broken]
    queued, revisions = set(waiting), Counter[Instance]()
    found: dict[Instance, Problems] = {}
    while waiting:
        block = ranked[heapq.heappop(waiting)]
        queued.remove(rank[block])
        before, found[block] = block.signals, Problems()
        with found[block].at(block.where, block.name):
            _infer_block(block, block not in doubtful, found[block])
        if block.signals == before:
            continue
        revisions[block] += 1
        if revisions[block] > MOST_REVISIONS:
            cure = "Look for a mux, an integrator or a product whose output comes back to its own input."
            found[block].add(
                block.where, f"the size or unit of {block.name} changes on every pass round a loop. {cure}"
            )
            continue
        for reader in wiring.successors(block):
            if rank[reader] not in queued and not reader.broken:
                queued.add(rank[reader])
                heapq.heappush(waiting, rank[reader])

    for block, own in found.items():
        problems.extend(own)
        block.broken = bool(own) or _lacks_wires(block) or not all(tap.signal() for tap in block.taps())
    for block in blocks:
        if not problems and len(block.signals) < len(block.declared.outputs):
            cure = "Give a block in its loop a parameter with one value per element."
            problems.add(block.where, f"nothing fixes the size of {block.name}'s outputs. {cure}")


def _lacks_wires(block: Instance) -> bool:
    return any(
        port not in block.wires and (port in block.feeds or port not in block.declared.settings)
        for port in block.declared.inputs
    )


def _infer_block(block: Instance, may_guess: bool, problems: Problems) -> None:
    inputs: dict[str, list[Signal | None]] = {port: [None] * len(wires) for port, wires in block.wires.items()}
    for port, wires in block.wires.items():
        for index, wire in enumerate(wires):
            with problems.at(wire.where, wire.text):
                inputs[port][index] = wire.source.signal()
    complete = not _lacks_wires(block) and all(None not in signals for signals in inputs.values())
    sizes = Sizes(block, inputs, problems)
    block.sizes, block.lanes = sizes.settle(), sizes.lanes
    # To start a loop off, an elementwise block answers from what it knows so far.
    if not complete and block.declared.elementwise and not may_guess:
        return
    units, outputs = _units(block, inputs, problems), dict[str, Signal]()
    for port in block.declared.outputs:
        if signal := sizes.output(port, block.sizes if complete else None):
            if signal.size > limits.SIGNAL_SIZE:
                raise Invalid(f"{port} has more than {limits.SIGNAL_SIZE:,} values. Look for a loop through a mux.")
            outputs[port] = signal._replace(units=compact(expand(units[port], signal.size)))
    if block.declared.overrides("describe"):
        if not complete and not block.declared.elementwise:
            return
        with users_code(block):
            outputs = dict(bare_object(block, inputs).describe(outputs))
    for key, node in block.labels.items():
        with problems.at(node.where, block.name):
            _label(block, outputs, key, node)
    block.signals = outputs


def _units(block: Instance, inputs: dict[str, list[Signal | None]], problems: Problems) -> dict[str, Units]:
    stated: list[tuple[Key, Units]] = [
        ((port, index), signal.units)
        for port, signals in inputs.items()
        for index, signal in enumerate(signals)
        if signal
    ]
    # A model's names come first, so that a wrong wire is blamed and not the model.
    params = [((name, 0), value.units) for name, value in block.values.items() if name not in block.feeds]
    stated = [*params, *stated] if not block.declared.elementwise else [*stated, *params]
    units, clashes = solve_units(block.declared, tuple(item for item in stated if item[1] != UNKNOWN))
    for (name, index), found, expected in clashes:
        takes = f"{block.name}.{name} takes {show_all(expected)}"
        if name in inputs:
            wire = block.wires[name][index]
            problems.add(wire.where, f"{takes}, but {wire.text} is in {show_all(found)}. Convert it with a gain.")
        else:
            where = block.given.get(name, block.where)
            problems.add(where, f"{takes}, but is given in {show_all(found)}. Correct the unit.")
    return units


def _label(block: Instance, outputs: dict[str, Signal], key: str, node: Node) -> None:
    """Apply an entry's `unit` or `names`: to its first output, or as a mapping by port."""
    ports = block.declared.outputs
    for port, label in (node.value if isinstance(node.value, dict) else {next(iter(ports), "y"): node}).items():
        if port not in ports:
            raise Invalid(f"there is no output {port!r} to give `{key}` to. {suggest(port, ports)}", label.start)
        if port not in outputs:
            continue
        signal = outputs[port]
        if key == "names":
            names, shape = label.names(), signal.shape or (1,)
            if len(names) != shape[0]:
                raise Invalid(f"found {len(names)} names for {show_shape(shape)}. Give one for each.", label.where)
            outputs[port] = Signal(shape, signal.units, (names, *signal.names[1:]))
            continue
        units = tuple(si_unit(item.text()) for item in label.listed())
        if len(units) not in (1, signal.size):
            raise Invalid(f"found {len(units)} units for {show_shape(signal.shape)}. Give one, or one for each.")
        outputs[port] = signal._replace(units=compact(units))
        if any(
            old not in (None, new) for old, new in zip(signal.element_units, outputs[port].element_units, strict=True)
        ):
            raise Invalid(f"{port} is in {show_all(signal.units)}, not {show_all(units)}. Convert it with a gain.")
