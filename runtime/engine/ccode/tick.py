"""Writes the functions of a tick's kernels, and the statements that call them."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ...netlist import Instance
from .. import engine_kernels
from ..schedule import TickStep, even_steps
from .calls import UPDATE, Call, Calls, Form
from .dialect import HELPERS, SHORT, WIDTH, Dialect, NotExportable, comment, filled, indented, table
from .names import Namespace
from .variables import Variable, Variables

MOST_UNROLLED = 6  # assignments in a row. More are a loop
MOST_HELD = 8  # numbers. An update with more of them leaves no registers for those of the next


class TickCode:
    """The C of a tick. A statement that fails gives `s->failed` the number of its block, and returns that.

    `s` points at a `tick_state`. `numbers` has that number for each block.
    A block whose kernel has no C joins `calls.refused`.
    """

    def __init__(
        self, calls: Calls, variables: Variables, numbers: Mapping[Instance, int], dialect: Dialect, names: Namespace
    ) -> None:
        from .functions import write_kernel

        self._calls = calls
        self._outer = names
        self._variables = variables
        self._numbers = numbers
        self._dialect = dialect
        self._names: dict[Form, str] = {}
        self._functions: list[str] = []
        for form in dict.fromkeys(call.form for call in calls.live if not _is_copy(call)):
            blocks = [call.block for call in calls.live if call.form == form and call.block]
            owner = (
                re.sub(r"(?<=[a-z])(?=[A-Z])|Block$", "_", form.kernel.owner.__name__) if form.kernel.owner else "clock"
            )
            name = self._names[form] = names.add(f"{owner}_{form.kernel.function.__name__}")
            _, module, functions = calls.optimised[form]
            try:
                self._functions.append(write_kernel(name, form.kernel, module, functions, dialect, names))
            except NotExportable as error:
                if not blocks:
                    raise
                calls.refused |= dict.fromkeys(blocks, str(error))

    def definitions(self, statements: Iterable[str]) -> list[str]:
        """The helpers, tables and functions that the tick's statements need."""
        used = set(re.findall(r"\w+", "\n".join([*statements, *self._functions])))
        constants = (each for each in self._variables.all if not each.changes)
        tables = (
            table(each.type, each.name, self._dialect.numbers(each.values)) for each in constants if each.name in used
        )
        helpers = [text for name, text in HELPERS.items() if name in used]
        return [*helpers, *filter(None, ["\n".join(itertools.chain(*tables))]), *self._functions]

    def first_values(self) -> Iterator[str]:
        """The statements that put the whole state as it is before tick 0."""
        yield "for (uint32_t i = 0; i < sizeof *s; i++) ((unsigned char *)s)[i] = 0;"
        for variable in self._variables.all:
            if variable.changes and variable.values.view("i8").any():
                yield from self._first_values(variable)

    def stage(self, stage: int, takes: Callable[[Instance | None], bool] = lambda _: True) -> Iterator[str]:
        """The statements of one stage of the tick, for the blocks that it `takes`."""
        calls = (call for call in self._calls.live if call.stage == stage and takes(call.block))
        for gate, gated in itertools.groupby(calls, lambda call: call.gate * self._calls.changing[call.gate]):
            lines = [line for _, run in itertools.groupby(gated, self._arrays) for line in self._run(list(run))]
            yield from [f"if ({self._variables.element(gate)}) {{", *indented(lines), "}"] if gate else lines

    def finite_check(self, outputs: Iterable[tuple[Instance, range]], after: int | None = None) -> Iterator[str]:
        """The statements that stop at the first of some outputs that is not finite, as far as those are computed.

        `after` is the stage that has just given them, if any has.
        """
        from .finite import witnesses  # only now, as networkx would slow every start

        checked: list[tuple[int, list[int]]] = []
        for block, ports in itertools.groupby(outputs, lambda output: output[0]):
            words = (at for _, port in ports for at in port)
            checked.append(
                (self._numbers[block], [at for at in words if self._calls.changing[at] and self._variables.has(at)])
            )
        every = [at for _, words in checked for at in words]
        if not every:
            return
        name = self._outer.add("first_not_finite")
        body = indented([*self._by_block(checked, self._search), "return 0;"])
        self._functions.append("\n".join([f"SELDOM static int {name}(const tick_state *s)", "{", *body, "}"]))
        enough = set(every if after is None else witnesses(self._calls, after, every))
        sums = self._by_block([(0, [at for at in words if at in enough]) for _, words in checked], self._zeros)
        yield from ["{", *indented(["real zero = 0;", *sums, f"if (zero != 0) return s->failed = {name}(s);"]), "}"]
        if after is not None:
            yield "RELOAD;"

    def _by_block(
        self, blocks: list[tuple[int, list[int]]], write: Callable[[int, int, int, str], list[str]]
    ) -> Iterator[str]:
        """Statements for each span of some blocks' words, with a loop over like blocks.

        A block is its number and its words. `write` takes a span's address, stride and size, and that number.
        """
        found = ((number, self._spans(words)) for number, words in blocks if words)
        for shape, like in itertools.groupby(found, lambda block: [(name, len(span)) for name, span in block[1]]):
            rows = [(*(span.start for _, span in spans), number) for number, spans in like]
            for step, _ in even_steps(engine_kernels.COPY, 0, rows):
                spans = zip(step.starts, step.strides, (size for _, size in shape), strict=False)
                yield from _repeated(step, [line for span in spans for line in write(*span, _number(step))])

    def _spans(self, words: list[int]) -> list[tuple[str, range]]:
        """The runs of words that lie side by side, each with the name of its array."""
        keys = {at: (self._variables.find(at)[0].name, at - index) for index, at in enumerate(words)}
        runs = ((name, list(run)) for (name, _), run in itertools.groupby(words, keys.__getitem__))
        return [(name, range(run[0], run[-1] + 1)) for name, run in runs]

    def _search(self, address: int, stride: int, size: int, number: str) -> list[str]:
        return [f"if (!all_finite({self._pointer(address, stride)}, {size})) return {number};"]

    def _zeros(self, address: int, stride: int, size: int, _: str) -> list[str]:
        if size > MOST_UNROLLED:
            return [f"zero = plus_zeros(zero, {self._pointer(address, stride)}, {size});"]
        variable, first = self._variables.find(address)
        return [f"zero += 0 * {variable.path}[{_index(index, stride)}];" for index in range(first, first + size)]

    def _arrays(self, call: Call) -> tuple[Form, list[str]]:
        """What the calls of one loop share."""
        used = (words for _, words in self._calls.arguments(call))
        return call.form, [self._variables.find(words.start)[0].name if words else "" for words in used]

    def _run(self, calls: Sequence[Call]) -> Iterator[str]:
        first = calls[0]
        may_fail = self._calls.may_fail(first)
        rows = []
        for call in calls:
            number = self._numbers[call.block] if may_fail and call.block else len(self._numbers) + 1
            rows.append((*(words.start if words else 0 for _, words in self._calls.arguments(call)), number))
        for step, served in even_steps(first.form.kernel, 0, rows):
            places = list(zip(step.starts[:-1], step.strides, strict=False))
            if blocks := list(
                dict.fromkeys(call.block.name for call in calls[served] if call.block and not _is_copy(call))
            ):
                yield f"/* {comment(', '.join(blocks) if len(blocks) < 4 else f'{blocks[0]} to {blocks[-1]}')} */"
            if _is_copy(first):
                for part in _unrolled(step):
                    yield from _repeated(
                        part, [self._copy(first, list(zip(part.starts[:-1], part.strides, strict=False)))]
                    )
                continue
            if may_fail:
                pointers = list(itertools.starmap(self._pointer, places))
                lines = filled(
                    f"if ({self._names[first.form]}(", pointers or [""], f")) return s->failed = {_number(step)};"
                )
            else:
                lines = filled(f"{self._names[first.form]}(", list(itertools.starmap(self._pointer, places)), ");")
            yield from _repeated(step, lines)
            if first.stage == UPDATE and sum(len(words) for _, words in self._calls.arguments(first)) > MOST_HELD:
                yield "RELOAD;"

    def _copy(self, call: Call, places: list[tuple[int, int]]) -> str:
        to, *source = ((*self._variables.find(start), stride) for start, stride in places)
        if source:
            value = f"{source[0][0].path}[{_index(*source[0][1:])}]"
        else:
            values = self._calls.image[call.words[1]]
            [value] = self._dialect.numbers(values.view("i8") if to[0].integer else values)
        return f"{to[0].path}[{_index(*to[1:])}] = {value};"

    def _pointer(self, address: int, stride: int) -> str:
        if not address:  # an empty array
            return "0"
        variable, index = self._variables.find(address)
        return f"&{variable.path}[{_index(index, stride)}]" if index or stride else variable.path

    def _first_values(self, variable: Variable) -> list[str]:
        literals = self._dialect.numbers(variable.values)
        if len(literals) == 1:
            return [f"{variable.path}[0] = {literals[0]};"]
        loop = f"for ({SHORT} i = 0; i < {len(literals)}; i++) {variable.path}[i] ="
        [zero] = self._dialect.numbers(np.zeros_like(variable.values[:1]))
        usual = max(dict.fromkeys([zero, *literals[:2]]), key=literals.count)
        others = [f"{variable.path}[{index}] = {each};" for index, each in enumerate(literals) if each != usual]
        if len(others) <= len(literals) // 4:
            return others if usual == zero else [f"{loop} {usual};", *others]
        return ["{", *indented([*table(variable.type, "first", literals), f"{loop} first[i];"]), "}"]


def _is_copy(call: Call) -> bool:
    """Whether a call is the engine's copy of one word, which reads better as an assignment."""
    return call.form.kernel.function is engine_kernels.COPY.function and call.form.lengths == (None, None)


def _index(start: int, stride: int) -> str:
    if not stride:
        return str(start)
    turn = "i" if abs(stride) == 1 else f"{abs(stride)} * i"
    return turn if stride > 0 and not start else f"{start} {'+' if stride > 0 else '-'} {turn}"


def _number(step: TickStep) -> str:
    """The number of the block that a call serves, which is the last in its row."""
    number = _index(step.starts[-1], step.strides[-1])
    return f"(int)({number})" if step.strides[-1] else number


def _unrolled(step: TickStep) -> list[TickStep]:
    """A step as its single calls, if they are so few that a loop would cost more than they do."""
    if step.calls > MOST_UNROLLED:
        return [step]
    still = (0,) * len(step.strides)
    return [step._replace(calls=1, starts=tuple(step.addresses(turn)), strides=still) for turn in range(step.calls)]


def _repeated(step: TickStep, lines: list[str]) -> list[str]:
    if step.calls == 1:
        return lines
    loop = f"for ({SHORT} i = 0; i < {step.calls}; i++)"
    is_short = len(lines) == 1 and len(loop + lines[0]) < WIDTH
    return [f"{loop} {lines[0]}"] if is_short else [f"{loop} {{", *indented(lines), "}"]
