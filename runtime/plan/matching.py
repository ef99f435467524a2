"""Puts wires in the order in which a block names its inputs' elements, and adds the wires that run beside others."""

from __future__ import annotations

from ..errors import Problems
from ..netlist import Beside, Instance, Matched, has_beside, report_block_errors, signal_of
from .inference import infer_block
from .setup import bare_object, input_wires


def match_by_name(blocks: list[Instance], problems: Problems) -> None:
    """Before inference: have each input whose block names its elements take them from its wire by name."""
    for block in blocks:
        if block.broken or not block.declared.overrides("input_elements"):
            continue
        block.broken = True
        with problems.at(block.where, block.name), report_block_errors(block, "input_elements"):
            named = bare_object(block, dict.fromkeys(input_wires(block), (None,))).input_elements()
            for port, elements in named.items():
                for index, wire in enumerate(block.wires.get(port, ())):
                    source = Matched(wire.source, elements, f"{block.name}.{port}", wire.text)
                    block.wires[port][index] = wire._replace(source=source)
            block.broken = False


def connect_beside(blocks: list[Instance], problems: Problems) -> None:
    """After inference: wire each input that is declared `beside` another, if all that feeds that one has its like."""
    for block in blocks:
        for port, field in block.declared.inputs.items():
            if block.broken or field.beside not in block.wires or port in block.wires or port in block.given:
                continue
            [wire] = block.wires[field.beside]
            if signal_of(wire.source).size and all(has_beside(ref, port) for ref in wire.source.refs()):
                block.wires[port] = [wire._replace(source=Beside(wire.source, port))]
                with problems.at(block.where, block.name):
                    infer_block(block, False, problems)
