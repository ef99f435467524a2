"""Writes a kernel for several cases at once. What is the same in all of them stays as it was, and runs once.

Where cases part ways, each block of the region runs in turn, under a mask of the lanes that have come to it. That
breaks LLVM's rule that a value's block comes before all its uses, so values pass between blocks through variables.
The kernel fails as soon as any case does.
"""

from __future__ import annotations

import re

from ..assembly import ENTRY, EXIT, Blocks, Instruction, NotWidenable, Operand, parts_of
from .flow import Flow
from .operations import Parts, VectorWriter
from .variance import Variance

FAILED = "%failed"


def widened_body(blocks: Blocks, flow: Flow, variance: Variance, width: int) -> str:
    """The body of a function that returns a status, and takes the blocks' own slots."""
    return _Widener(blocks, flow, variance, width).body


class _Widener(VectorWriter):
    def __init__(self, blocks: Blocks, flow: Flow, variance: Variance, width: int) -> None:
        super().__init__(variance, width)
        self.blocks = blocks
        self.flow = flow
        self.home = {each.result: (label, each.type) for label in flow.order for each in blocks[label] if each.result}
        self.shared = self._used_elsewhere()
        self.variables = dict[str, str]()  # with the type of each
        self.label = ENTRY
        self.at_hand: dict[str, Parts] = {}  # the values of the present block
        self.lanes = ""  # its mask, if it is in a region
        for label in flow.order[:-1]:
            self._block(label)
        start = [f"{name} = alloca {type}" for name, type in self.variables.items()]
        start += (f"store {self.flags} zeroinitializer, ptr {name}" for name in self.variables if "waiting" in name)
        ends = f"{EXIT[1:]}:", "ret i32 0", f"{FAILED[1:]}:", "ret i32 1"
        self.body = "\n  ".join([self.lines[0], *start, *self.lines[1:], *ends])

    def parts(self, operand: Operand) -> Parts:
        if operand.value in self.variance.values:
            return self._fetch(operand.value)
        return self.broadcast(operand.type, self.scalar(operand.value))

    def scalar(self, value: str) -> str:
        return self._fetch(value)[0] if value in self.home else value

    def mask(self) -> str:
        return self.lanes or "splat (i1 true)"

    def _block(self, label: str) -> None:
        self.label = label
        self.at_hand = {}
        self.lanes = ""
        self._begin(label)
        masked = self.variance.is_masked(label)
        if masked:
            self.lanes = self._read(f"{label}.waiting", self.flags)
            self._write(f"{label}.waiting", self.flags, "zeroinitializer")
            self._branch_if_any(self.lanes, f"{label}.taken", f"{label}.passed")
            self._begin(f"{label}.taken")
        *instructions, branch = self.blocks[label]
        for instruction in instructions:
            self._instruction(instruction, masked)
        self._leave(branch, masked)
        if label in self.variance.regions:
            self._go_on_in_region()

    def _instruction(self, instruction: Instruction, masked: bool) -> None:
        result = instruction.result
        pointer = (
            instruction.operands[-1 if instruction.opcode == "store" else 0].value if instruction.operands else result
        )
        if instruction.detail.startswith("%") and (masked or result in self.variance.values):
            raise NotWidenable("a system is integrated in only some cases")
        if instruction.opcode == "phi":
            parts = [self._read(name, type) for name, type in self._places(result, "arriving")]
        elif result in self.variance.values:
            parts = self.widen(instruction)
        elif instruction.opcode == "store" and self.variance.is_wide(pointer):
            self.store(instruction, masked)
            return
        elif instruction.opcode == "getelementptr":
            parts = [self.value(self.address(instruction))]
        elif instruction.opcode == "alloca" and self.variance.is_wide(result):
            parts = [self.value(f"alloca [{self.width} x {instruction.detail}], align 64")]
        else:
            operation = instruction.text.removeprefix(f"{result} = ")
            operation = re.sub(r"%value\d+", lambda name: self.scalar(name[0]), operation)
            if not result:
                self.lines.append(operation)
                return
            parts = [self.value(operation)]
        self.at_hand[result] = parts
        if result in self.shared:
            for (name, type), part in zip(self._places(result, "kept"), parts, strict=True):
                self._write(name, type, part)

    def _leave(self, branch: Instruction, masked: bool) -> None:
        """Send each lane on along its edge, or fail if one would leave the flow."""
        apart = masked or any(each.value in self.variance.values for each in branch.operands)
        masks = [self.mask()]
        if branch.operands:
            (condition,) = self.parts(branch.operands[0])
            # A select, unlike `and`, lets nothing through from a lane that is not at work.
            taken = self.select(masks[0], "i1", condition, "zeroinitializer")
            masks = [taken, self.value(f"xor {self.flags} {masks[0]}, {taken}")]
        for target, mask in zip(branch.labels, masks, strict=True):
            if target in self.flow.graph:
                self._arrive(target, mask, blended=masked or self.label in self.variance.forks)
            elif apart:
                self._fail_if_any(mask)
        if self.label in self.variance.regions:
            return
        targets = [target if target in self.flow.graph else FAILED for target in branch.labels]
        if branch.operands and not apart:
            self.lines.append(f"br i1 {self.scalar(branch.operands[0].value)}, label {targets[0]}, label {targets[1]}")
        else:
            self.lines.append(f"br label {next(target for target in targets if target != FAILED)}")

    def _arrive(self, target: str, mask: str, blended: bool) -> None:
        for phi in (each for each in self.blocks[target] if each.opcode == "phi"):
            operand = phi.operands[phi.labels.index(self.label)]
            varies = phi.result in self.variance.values
            parts = self.parts(operand) if varies else [self.scalar(operand.value)]
            for (name, type), part in zip(self._places(phi.result, "arriving"), parts, strict=True):
                if varies and blended:
                    part = self.value(f"select {self.flags} {mask}, {type} {part}, {type} {self._read(name, type)}")
                self._write(name, type, part)
        if self.variance.is_masked(target):
            waiting = self._read(f"{target}.waiting", self.flags)
            self._write(f"{target}.waiting", self.flags, self.value(f"or {self.flags} {waiting}, {mask}"))

    def _go_on_in_region(self) -> None:
        """Go round a loop again while any lane does, and else to the region's next block."""
        label = self.label
        blocks, end = self.variance.regions[label]
        if label not in blocks:
            self.lines.append(f"br label {blocks[0]}")
            return
        self.lines.append(f"br label {label}.passed")
        self._begin(f"{label}.passed")
        for header in filter(self.variance.is_masked, self.flow.leads_back(label)):
            done = f"{label}.after.{header[1:]}"
            self._branch_if_any(self._read(f"{header}.waiting", self.flags), header, done)
            self._begin(done)
        self.lines.append(f"br label {[*blocks, end][blocks.index(label) + 1]}")

    def _fail_if_any(self, mask: str) -> None:
        well = f"%well{len(self.lines)}"
        self._branch_if_any(mask, FAILED, well, ', !prof !{!"branch_weights", i32 1, i32 2000}')
        self._begin(well)

    def _branch_if_any(self, mask: str, then: str, otherwise: str, hint: str = "") -> None:
        some = self.value(f"call i1 @llvm.vector.reduce.or({self.flags} {mask})")
        self.lines.append(f"br i1 {some}, label {then}, label {otherwise}{hint}")

    def _begin(self, label: str) -> None:
        self.lines.append(f"{label[1:]}:")

    def _fetch(self, value: str) -> Parts:
        if value not in self.at_hand:
            self.at_hand[value] = [self._read(name, type) for name, type in self._places(value, "kept")]
        return self.at_hand[value]

    def _places(self, value: str, purpose: str) -> list[tuple[str, str]]:
        """The name and type of the variable for each part of a value."""
        _, type = self.home[value]
        types = map(self.vector, parts_of(type)) if value in self.variance.values else [type]
        return [(f"{value}.{purpose}{index}", part) for index, part in enumerate(types)]

    def _read(self, variable: str, type: str) -> str:
        self.variables[variable] = type
        return self.value(f"load {type}, ptr {variable}")

    def _write(self, variable: str, type: str, value: str) -> None:
        self.variables[variable] = type
        self.lines.append(f"store {type} {value}, ptr {variable}")

    def _used_elsewhere(self) -> set[str]:
        """The values that a block other than their own uses. A phi's operand is used where it comes from."""
        used = set[str]()
        for label in self.flow.order:
            for each in self.blocks[label]:
                values = [*(operand.value for operand in each.operands), each.detail]
                places = each.labels if each.opcode == "phi" else [label] * len(values)
                pairs = zip(values, places, strict=False)
                used.update(value for value, place in pairs if value in self.home and self.home[value][0] != place)
        return used
