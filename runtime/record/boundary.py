"""Where a controller meets the world: the sensors that a replay feeds, and the commands that it compares."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..netlist import BACKGROUND, WHILE, Beside, Instance, OutputRef, Sender, Source
from ..plan import Plan
from .robot_tracks import watching_robots


def external_blocks(plan: Plan) -> set[Instance]:
    """The blocks that a replay never runs: a simulated rig, and any that do input or output of their own."""
    with_io = {block for block in plan.blocks if block.declared.does_io}
    with_io |= {block for block in plan.endpoints if issubclass(block.declared.cls, Sender)}
    return with_io if plan.devices else with_io | set(plan.rig_blocks)


def is_sensor(ref: OutputRef, outside: set[Instance]) -> bool:
    """Whether a replay feeds this output from the recording. `outside` are the external blocks."""
    declared = ref.block.declared
    return ref.block in outside or declared.outputs[declared.port_of(ref.port)].external


def output_refs(blocks: Iterable[Instance]) -> Iterator[OutputRef]:
    """The outputs of some blocks, with their freshness flags."""
    return (OutputRef(block, port) for block in blocks for port in block.signals)


def command_sources(plan: Plan) -> dict[str, Source]:
    """The controller's commands, each named for the port that takes it, which an edit of it does not rename."""
    outside = external_blocks(plan)
    sent = (ref for ref in output_refs(plan.devices) if not is_sensor(ref, outside))
    found: dict[str, Source] = {str(ref): ref for ref in sent if not _is_unused(ref)}
    for block in filter(outside.__contains__, plan.blocks):
        for port in (*block.declared.inputs, WHILE, BACKGROUND):
            for index, wire in enumerate(block.wires.get(port, ())):
                is_command = not all(is_sensor(ref, outside) for ref in wire.source.refs())
                if is_command and not isinstance(wire.source, Beside):
                    found[f"{block.name}.{port}" + (f".{index}" if index else "")] = wire.source
    return found


def _is_unused(ref: OutputRef) -> bool:
    """Whether an output says that it follows from some inputs, none of which is wired."""
    needs = ref.block.declared.outputs[ref.block.declared.port_of(ref.port)].needs
    return bool(needs) and not any(ref.block.refs(needs))


def for_replay(plan: Plan) -> Plan:
    """The plan with a probe for each metric's signal, robot, sensor, command and freshness flag that lacks one."""
    plan = watching_robots(plan.watching_metrics())
    outside = external_blocks(plan)
    read = {ref for block in plan.blocks if block not in outside for ref in block.refs()}
    wanted = {ref for source in command_sources(plan).values() for ref in source.refs() if ref.block not in outside}
    sensors = (ref for ref in output_refs(plan.blocks) if is_sensor(ref, outside))
    for ref in sensors:
        if ref in read or ref.block not in outside or ref.port in ref.block.declared.fresh:
            wanted.add(ref)
    return plan.watching_unrecorded(filter(wanted.__contains__, output_refs(plan.blocks))).watching_freshness()
