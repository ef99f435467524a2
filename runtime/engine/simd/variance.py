"""Finds what in a kernel differs from case to case, given the slots that do. All else is computed just once."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ..assembly import Blocks, Instruction, NotWidenable
from .flow import Flow, Region


class Variance:
    """What varies in the `blocks` of a kernel, whose arrays of variable length have their `headers` in some slots.

    Attributes
    ----------
    values
        The results that differ between cases.
    wide
        The slots and local arrays that hold a word for each case.
    forks
        The blocks whose branch may send cases different ways.
    regions
        What `Flow.regions` gives for those.
    """

    def __init__(self, blocks: Blocks, flow: Flow, wide: Collection[str], headers: Collection[str]) -> None:
        self.values = set[str]()
        self.wide = set(wide)
        self.forks = set[str]()
        self.regions: dict[str, Region] = {}
        self._flow = flow
        self._code = [(label, instruction) for label in flow.order for instruction in blocks[label]]
        self._deciders = {label: flow.deciders(label) for label, each in self._code if each.opcode == "phi"}
        self._roots: dict[str, set[str]] = {}
        self._find_roots()
        self._headers = {*headers, *(each.result for _, each in self._code if _is_length_in(each, headers))}

        found = -1
        while found < (found := len(self.values) + len(self.wide) + len(self.forks)):
            self.regions = flow.regions(self.forks)
            for label, instruction in self._code:
                self._spread(label, instruction)
        if any(root.startswith("@") for root in self.wide):
            raise NotWidenable("it chooses between a constant array and one that varies")

    def is_masked(self, label: str) -> bool:
        """Whether a block may run for only some of the cases."""
        return label in self.regions and label in self.regions[label].blocks

    def is_wide(self, pointer: str) -> bool:
        return not self.wide.isdisjoint(self._roots_of(pointer))

    def _spread(self, label: str, instruction: Instruction) -> None:
        operands = [operand.value for operand in instruction.operands]
        varies = not self.values.isdisjoint(operands)
        if instruction.opcode == "br":
            if varies and self._flow.graph.out_degree(label) > 1:
                self.forks.add(label)
        elif instruction.opcode == "store":
            if varies or self.is_masked(label):
                self.wide |= self._roots_of(operands[1])
        elif instruction.opcode == "load":
            varies |= self.is_wide(operands[0]) and operands[0] not in self._headers
        elif instruction.opcode == "phi":
            varies |= not self.forks.isdisjoint(self._deciders[label])
        if varies and instruction.result:
            self.values.add(instruction.result)
        # Pointers that are chosen between, or compared, must count their words alike.
        if any(map(self.is_wide, _pointers(instruction))):
            self.wide.update(*map(self._roots_of, _pointers(instruction)))

    def _find_roots(self) -> None:
        """For each pointer, the slots, local arrays and constants that it may point into."""
        made = [each for _, each in self._code if each.type == "ptr" and each.opcode != "alloca"]
        self._roots = {each.result: set() for each in made}
        found = -1
        while found < (found := sum(map(len, self._roots.values()))):
            for each in made:
                self._roots[each.result].update(*map(self._roots_of, _pointers(each)))

    def _roots_of(self, pointer: str) -> set[str]:
        return self._roots[pointer] if pointer in self._roots else set(re.findall(r"[%@][^ ,)]+", pointer))


def _pointers(instruction: Instruction) -> Iterator[str]:
    return (operand.value for operand in instruction.operands if operand.type == "ptr")


def _is_length_in(instruction: Instruction, headers: Collection[str]) -> bool:
    """Whether it gives the address of a header's second word. An array's own words lie at a distance that is data."""
    values = [operand.value for operand in instruction.operands]
    return instruction.opcode == "getelementptr" and values[0] in headers and values[1:] == ["8"]
