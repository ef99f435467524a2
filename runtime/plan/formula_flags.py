"""The hidden block that gives each element of a formula's output the freshness of the input elements that it reads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

import numpy as np

from ..authoring import Block, Equations, Input, Output, State, Value
from ..netlist import OutputRef, Wire, signal_of


class FormulaFresh(Block):
    """The flags of a formula's output, each of which keeps pace with the slowest element that it reads.

    An element is new once all that it reads have been new since it last was.
    Link k says that element `reader[k]` of y reads element `source[k]` of u.
    Of the elements that read the same ones, only the first has links. It is the `twin` of them all.
    """

    u = Input("n", many=True)
    y = Output("size")
    unused = State("links", bookkeeping=True)  # whether a sample waits on each link
    reader: np.ndarray
    source: np.ndarray
    twin: np.ndarray

    def output(self) -> None:
        for i in range(len(self.y)):
            self.y[i] = 1.0
        for k in range(len(self.unused)):
            if not (self.unused[k] or self.u[self.source[k]]):
                self.y[self.reader[k]] = 0.0
        for i in range(len(self.y)):
            self.y[i] = self.y[self.twin[i]]

    def update(self) -> None:
        for k in range(len(self.unused)):
            self.unused[k] = 0.0 if self.y[self.reader[k]] else max(self.unused[k], self.u[self.source[k]])


def formula_links(ref: OutputRef, wires: Mapping[str, list[Wire]]) -> dict[str, Value]:
    """The arrays of the `FormulaFresh` for an output, whose u is these inputs end to end."""
    sizes = {port: sum(signal_of(wire.source).size for wire in each) for port, each in wires.items()}
    inputs = [(port, element) for port, size in sizes.items() for element in range(size)]
    masks = cast(Equations, ref.block.objects[0]).output_program().reads(ref.port, inputs)
    first: dict[int, int] = {}
    twin = [first.setdefault(mask, element) for element, mask in enumerate(masks)]
    sources = [_set_bits(mask) for mask in first]
    reader = np.repeat(list(first.values()), [len(each) for each in sources])
    return {"reader": Value(reader), "source": Value(np.concatenate(sources)), "twin": Value(np.array(twin))}


def _set_bits(mask: int) -> np.ndarray:
    packed = np.frombuffer(mask.to_bytes(mask.bit_length() // 8 + 1, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
