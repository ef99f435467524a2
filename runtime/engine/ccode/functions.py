"""Writes a kernel's optimised module as static C functions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

import networkx as nx
import numpy as np

from ..assembly import Instruction, Operand
from ..compiler.kernel import Kernel
from .binding import MAIN, Function
from .dialect import CALLED, SHORT, Dialect, NotExportable, filled, indented, table
from .expressions import negation, unsupported
from .names import Namespace
from .pointers import Pointers, size_of
from .products import is_tile
from .values import ELEMENTS, Values, read_real

_TABLE = re.compile(
    r'^(@"[^"]*"|@[-\w$.]+) = [a-z_ ]*constant (\[\d+ x \w+\]|\w+) (.*?)(?:, align \d+)?$', re.MULTILINE
)


def write_kernel(
    name: str, kernel: Kernel, module: str, functions: Mapping[str, Function], dialect: Dialect, outer: Namespace
) -> str:
    """The C function `name`, with a pointer for each argument that it uses, after those that it calls.

    It gives 0 unless it fails, or nothing if it cannot. Raises `NotExportable`.
    """
    for instruction in (
        each for function in functions.values() for block in function.blocks.values() for each in block
    ):
        if instruction.opcode == "call" and "NRT_" in instruction.detail:
            raise unsupported(instruction)
    pointers = Pointers(functions, ["i64" if slot.integer else "double" for slot in kernel.arguments])
    names = {
        each: name if each == f"@{MAIN}" else outer.add(f"{name}_{'tile' if is_tile(each) else 'part'}")
        for each in functions
    }
    tables = {}
    for symbol, type, items in _TABLE.findall(module):
        slot = re.fullmatch(r"@slot(\d+)", symbol)
        names[symbol] = outer.add(f"{name}_{kernel.arguments[int(slot[1])].name if slot else 'table'}")
        tables[symbol] = type, items
    writers = [_Writer(each, functions[each], kernel, names, pointers, dialect) for each in functions]
    parts = [f"{writer.signature()};" for writer in writers if not writer.is_main]
    bodies = ["\n".join(writer.lines()) for writer in writers]
    used = set(re.findall(r"\w+", " ".join(bodies)))
    for symbol, (type, items) in tables.items():
        if names[symbol] in used:
            element = pointers.element("", symbol)
            parts += table(ELEMENTS[element], names[symbol], dialect.numbers(_numbers(type, items, element)))
    return "\n\n".join(filter(None, ["\n".join(parts), *bodies]))


def _numbers(type: str, items: str, element: str) -> np.ndarray:
    """The numbers of a constant, as the type that it is read as."""
    if element == "ptr":
        raise NotExportable("uses a table of addresses")
    if items == "zeroinitializer":
        data = bytes(size_of(type))
    elif items.startswith('c"'):
        data = re.sub(
            rb"\\(\\|..)",
            lambda found: found[1] if found[1] == b"\\" else bytes.fromhex(found[1].decode()),
            items[2:-1].encode(),
        )
    else:
        own = type.strip("]").split()[-1]
        texts = [item.split()[-1] for item in items.strip("[]").split(", ")]
        numbers = [read_real(text) if own == "double" or text in ("undef", "poison") else int(text) for text in texts]
        data = np.array(numbers, _dtype(own)).tobytes()
    return np.frombuffer(data, _dtype(element))


def _dtype(type: str) -> str:
    return "f8" if type == "double" else f"i{size_of(type)}"


class _Writer:
    """Writes one function. Its variables come first, so that no `goto` passes a declaration."""

    def __init__(
        self,
        symbol: str,
        function: Function,
        kernel: Kernel,
        names: Mapping[str, str],
        pointers: Pointers,
        dialect: Dialect,
    ) -> None:
        self.is_main = symbol == f"@{MAIN}"
        self._name = names[symbol]
        self._qualifiers = "APART static" if is_tile(symbol) else "static"
        self._function = function
        local = Namespace([*CALLED, *names.values()])
        self._parameters = {}
        for index, parameter in enumerate(function.parameters):
            if parameter.reads or parameter.writes or not self.is_main:
                text = kernel.arguments[index].name if self.is_main else f"a{index}"
                name = local.add(
                    f"{text}_field" if re.fullmatch(r"_*(v\d+|next\d+|at)_*", text) and self.is_main else text,
                    keep_case=True,
                )
                self._parameters[f"%slot{index}"] = name
        self._values = Values(symbol, function, {**names, **self._parameters}, pointers, dialect)
        self._order = _in_order(self._values.needed)
        self._returns = function.may_fail if self.is_main else function.returns != "void"
        self._targets = set[str]()

    def signature(self) -> str:
        declared = []
        for slot, name in self._parameters.items():
            type = self._values.type_of(Operand(self._function.parameters[int(slot[5:])].type, slot))
            declared.append(f"{type}{'restrict ' * self.is_main}{name}")
        returned = (
            "int " if self.is_main else self._returns and self._values.type_of(Operand(self._function.returns, "%"))
        )
        start = f"{self._qualifiers} {returned if self._returns else 'void '}{self._name}("
        return "\n".join(filled(start, declared or ["void"], ")"))

    def lines(self) -> list[str]:
        blocks = [list(self._block(*pair)) for pair in zip(self._order, [*self._order[1:], ""], strict=True)]
        body = list[str]()
        for label, statements in zip(self._order, blocks, strict=True):
            if label in self._targets:
                body.append(f"{self._label(label)}:{'' if statements else ' ;'}")
            body += indented(statements)
        if body[-1:] == ["    return;"] and not body[-2].endswith(":"):
            body.pop()
        used = set(re.findall(r"\w+", " ".join(body)))
        unused = [f"(void){name};" for name in self._parameters.values() if name not in used]
        return [self.signature(), "{", *indented([*self._declarations(), *unused]), *body, "}"]

    def _declarations(self) -> Iterator[str]:
        values = self._values
        by_type: dict[str, list[str]] = {}
        for instruction in (each for block in values.needed.values() for each in block):
            if name := values.variables.get(instruction.result):
                result = Operand(instruction.type, instruction.result)
                if instruction.opcode == "alloca":
                    element = values.element(result)
                    count = max(size_of(instruction.detail) // size_of(element), 1)
                    yield f"{ELEMENTS[element]} {name}[{count}] = {{0}};"
                elif instruction.type == "ptr":
                    yield f"{values.type_of(result)}{name};"
                elif not instruction.opcode:
                    raise unsupported(instruction)
                else:
                    by_type.setdefault(values.type_of(result), []).append(name)
        for type, names in by_type.items():
            yield from filled(type, names, ";")

    def _block(self, label: str, following: str) -> Iterator[str]:
        values = self._values
        for instruction in values.needed[label]:
            operands = instruction.operands
            name = values.variables.get(instruction.result)
            if instruction.opcode == "store":
                yield self._store(*operands)
            elif instruction.opcode == "br":
                yield from self._branch(label, instruction, following)
            elif instruction.opcode == "ret" or instruction.text == "unreachable":
                yield self._return(operands)
            elif instruction.detail.startswith("@llvm.mem"):
                yield self._bulk(instruction)
            elif name and instruction.opcode not in ("phi", "alloca"):
                yield f"{name} = {values.compute(instruction).text};"
            elif values.has_effect(instruction):
                yield f"{values.compute(instruction).text};"

    def _return(self, operands: tuple[Operand, ...]) -> str:
        if not self._returns:
            return "return;"
        value = self._values.read(operands[0]) if operands else None
        if value and self.is_main and value.text not in ("0", "1"):
            return f"return {value.inside()} != 0;"
        return f"return {value.text if value else 1};"

    def _store(self, value: Operand, pointer: Operand) -> str:
        values = self._values
        stored = values.read(value, as_real=values.element(pointer) == "double")
        return f"{values.place(pointer)} = {f'(void *){stored.inside()}' if value.type == 'ptr' else stored.text};"

    def _bulk(self, instruction: Instruction) -> str:
        """A loop for LLVM's `memcpy`, or for its `memset` to 0."""
        values = self._values
        to, source, size, _ = instruction.operands
        if "memmove" in instruction.detail or (source.type != "ptr" and source.value != "0"):
            raise unsupported(instruction)
        value = f"{values.read(source).inside()}[at]" if source.type == "ptr" else "0"
        count = values.count(size, values.element(to)).text
        return f"for ({SHORT} at = 0; at < {count}; at++) {values.read(to).inside()}[at] = {value};"

    def _branch(self, label: str, branch: Instruction, following: str) -> Iterator[str]:
        *taken, other = branch.labels
        if taken:
            condition = self._values.read(branch.operands[0])
            if taken[0] == following:
                condition = negation(condition)
                taken[0], other = other, following
            statements = self._jump(label, taken[0], "")
            if len(statements) == 1:
                yield f"if ({condition.text}) {statements[0]}"
            else:
                yield from [f"if ({condition.text}) {{", *indented(statements), "}"]
        yield from self._jump(label, other, following)

    def _jump(self, label: str, target: str, following: str) -> list[str]:
        """Give the target's phis their values, all at once, and go there."""
        values = self._values
        moves = []
        for phi in (each for each in values.needed[target] if each.opcode == "phi"):
            result = Operand(phi.type, phi.result)
            source = values.read(phi.operands[phi.labels.index(label)], as_real=values.is_real(result)).text
            if source != values.variables[phi.result]:
                moves.append((values.type_of(result), values.variables[phi.result], source))
        statements = [f"{name} = {source};" for _, name, source in moves]
        assigned = {name: index for index, (_, name, _) in enumerate(moves)}
        mentions = ((index, word) for index, move in enumerate(moves) for word in re.findall(r"\w+", move[2]))
        if any(assigned.get(word, index) < index for index, word in mentions):
            held = [f"{type}next{index} = {source};" for index, (type, _, source) in enumerate(moves)]
            statements = ["{", *indented([*held, *(f"{name} = next{index};" for name, index in assigned.items())]), "}"]
        if target != following:
            self._targets.add(target)
            statements.append(f"goto {self._label(target)};")
        return statements

    def _label(self, label: str) -> str:
        return f"part{self._order.index(label)}"


def _in_order(blocks: Mapping[str, list[Instruction]]) -> list[str]:
    """The blocks, each after those that lead to it, but for the way round a loop."""
    flow = nx.DiGraph()
    flow.add_nodes_from(blocks)
    for label, block in blocks.items():
        flow.add_edges_from((label, target) for target in reversed(block[-1].labels) if target in blocks)
    return list(nx.dfs_postorder_nodes(flow, next(iter(blocks))))[::-1]
