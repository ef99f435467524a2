"""Pairs a plan's outputs with a recording's columns: those to feed, and those to compare."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import GraphError, Invalid, Problem, count_of
from ..netlist import OutputRef, elements, signal_of
from ..plan import Plan
from ..record import UNRECORDED, RecordedRun, command_sources, external_blocks, is_sensor, output_refs, recorded_signal


class ColumnPair(NamedTuple):
    """An element of an output, and the column that recorded it."""

    ref: OutputRef
    element: int
    column: int


def command_pairs(recording: RecordedRun, plan: Plan) -> tuple[list[ColumnPair], list[str]]:
    """The commands to compare, and the names of the recorded ones that the plan does not give."""
    recorded = recording.manifest["commands"]
    given = command_sources(plan)
    outside = external_blocks(plan)
    pairs = []
    for name in (name for name in recorded if name in given):
        now = elements(given[name])
        columns = recorded[name]
        if len(now) != len(columns):
            found = f"the command {name} has {count_of(len(now), 'value')}, but {len(columns)} were recorded"
            raise Invalid(f"{found}. Replay a graph for the same robot.")
        pairs += [ColumnPair(*element, column) for element, column in zip(now, columns, strict=True)]
    missing = [name for name in recorded if name not in given]
    if missing and not pairs:
        found = f"the graph gives none of the recorded commands ({', '.join(missing[:5])})"
        raise Invalid(f"{found}. Keep the rig's names.")
    return [pair for pair in pairs if pair.column != UNRECORDED and not is_sensor(pair.ref, outside)], missing


def signal_pairs(recording: RecordedRun, plan: Plan) -> list[ColumnPair]:
    """The controller's own outputs that were recorded, in the order of a tick, so that a cause precedes its effects."""
    outside = external_blocks(plan)
    ordered = filter(set(plan.blocks).__contains__, plan.in_order)  # without the hidden blocks
    refs = (ref for ref in output_refs(ordered) if not is_sensor(ref, outside))
    return [ColumnPair(ref, element, column) for ref in refs for element, column in _columns(recording, ref).items()]


def sensor_pairs(recording: RecordedRun, plan: Plan) -> list[ColumnPair]:
    """All that the plan's running blocks take from the world."""
    outside = external_blocks(plan)
    pairs = dict[ColumnPair, None]()
    problems = list[Problem]()
    columns: dict[OutputRef, dict[int, int]] = {}
    for block in (block for block in plan.in_order if block not in plan.idle):
        sources = [(wire.source, wire.where) for wires in block.wires.values() for wire in wires]
        # A device may have gained an output since the recording, which then stays 0.
        own = [ref for ref in output_refs([block]) if str(ref) in recording.manifest["outputs"]] or output_refs([block])
        for source, where in [*sources, *((ref, block.where) for ref in own)]:
            if not any(is_sensor(ref, outside) for ref in source.refs()):
                continue
            for ref, element in (each for each in elements(source) if is_sensor(each[0], outside)):
                if ref not in columns:
                    columns[ref] = _columns(recording, ref)
                if element in columns[ref]:
                    pairs[ColumnPair(ref, element, columns[ref][element])] = None
                else:
                    problems.append(Problem(where, f"{block.name} reads {ref}, {_unrecorded(recording, ref)}"))
    if problems:
        raise GraphError(problems)
    return list(pairs)


def _columns(recording: RecordedRun, ref: OutputRef) -> dict[int, int]:
    """The column of each recorded element of an output; none if it has kept its name but holds other elements."""
    columns = recording.manifest["outputs"].get(str(ref))
    if not columns:
        return {}
    then = recorded_signal(recording.manifest["signals"][str(ref)])
    now = signal_of(ref)
    renamed = any(then.names) and any(now.names) and then.suffixes() != now.suffixes()
    if then.size != now.size or renamed:
        return {}
    return {element: column for element, column in enumerate(columns) if column != UNRECORDED}


def _unrecorded(recording: RecordedRun, ref: OutputRef) -> str:
    if str(ref) in recording.manifest["outputs"]:
        return "which was recorded with other elements. Keep the rig as it was, or record again."
    return "which was not recorded. Use a recorded signal, or add this one to `log` and record again."
