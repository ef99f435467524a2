"""Writes NAME.c: the tick's functions, and around them `init`, `step` and a setter for each param."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...runtime.engine import ccode
from ...runtime.netlist import Instance
from .files import sealed
from .interface import Export, Parameter, Port
from .tunables import Copy

LOCALS = ("s", "in", "out", "i", "value", "first", "zero", "tick_state", "failed", "started")
LOCALS += ("waiting", "is_waiting")

_PREAMBLE = """/* Written by `blockrun export`. {name}.h says how to use it. */
#include "{name}.h"

#include <math.h>

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffast-math and -ffinite-math-only would remove the checks for NaN. Build this file without them."
#endif
#if defined(__GNUC__) && !defined(__clang__) && defined(__arm__)
/* The first would hold more numbers than there are registers. The second would copy them a few bytes at a time. */
#pragma GCC optimize("no-schedule-insns", "no-tree-loop-distribute-patterns")
#endif
#ifdef __cplusplus
#define restrict __restrict
#endif

typedef {name}_real real;
typedef {name}_state tick_state;"""


class Member(NamedTuple):
    """A port, with the address of each of its numbers, and the block that gives it."""

    port: Port
    addresses: list[int]
    block: Instance

    @property
    def spans(self) -> list[range]:
        """The addresses, in runs."""
        runs: list[range] = []
        for address in self.addresses:
            start = runs.pop().start if runs and runs[-1].stop == address else address
            runs.append(range(start, address + 1))
        return runs


def waiting_params(inputs: Iterable[Port], params: Iterable[Parameter]) -> list[Parameter]:
    """The params whose new values wait in the state, because a step begins by finishing the one before."""
    return list(params) if any(port.previous for port in inputs) else []


def state_bytes(variables: ccode.Variables, dialect: ccode.Dialect, waiting: Sequence[Parameter]) -> int:
    """The size of the state on a processor that aligns each number to its own size."""
    sizes = [(8 if each.integer else dialect.dtype.itemsize, len(each.words)) for each in variables.all if each.changes]
    sizes += [size for param in waiting for size in ((dialect.dtype.itemsize, len(param.values)), (4, 1))]
    alignment = max((size for size, _ in sizes), default=4)
    total = 8 + sum(size * count for size, count in sizes)
    return total + -total % alignment


def setter_signature(name: str, param: Parameter) -> str:
    size = len(param.values)
    value = f"{name}_real value" if size == 1 else f"const {name}_real value[{size}]"
    return f"int {param.setter}({name}_state *s, {value})"


def step_signature(name: str) -> str:
    return f"int {name}_step({name}_state *s, const {name}_inputs *in, {name}_outputs *out)"


class SourceFile:
    """Writes the source of an export. The `late` blocks run again, and are checked, once the rig has answered."""

    def __init__(
        self,
        code: Export,
        tick: ccode.TickCode,
        variables: ccode.Variables,
        dialect: ccode.Dialect,
        late: Collection[Instance],
    ) -> None:
        self._late = late
        self._name = code.name
        self._tick = tick
        self._variables = variables
        self._dialect = dialect
        self._waiting = waiting_params(code.inputs, code.params)

    def text(
        self,
        inputs: Sequence[Member],
        outputs: Sequence[Member],
        computed: Iterable[tuple[Instance, range]],
        params: Mapping[Parameter, list[Copy]],
    ) -> str:
        """The whole file. `computed` are the outputs of the blocks, in the order of a tick."""
        name = self._name
        step = list(self._step(inputs, outputs, computed, params))
        parts = [
            _PREAMBLE.format(name=name),
            *self._tick.definitions(step),
            _function(f"void {name}_init({name}_state *s)", self._tick.first_values()),
            _function(step_signature(name), step),
            *(_function(setter_signature(name, param), self._setter(param, found)) for param, found in params.items()),
        ]
        return sealed("\n\n".join(parts) + "\n\n")

    def _step(
        self,
        inputs: Sequence[Member],
        outputs: Sequence[Member],
        computed: Iterable[tuple[Instance, range]],
        params: Mapping[Parameter, list[Copy]],
    ) -> Iterator[str]:
        tick = self._tick
        previous = [member for member in inputs if member.port.previous]
        update = list(tick.stage(ccode.UPDATE))
        checks = tick.stage(ccode.CHECK, lambda block: block not in self._late)
        yield "if (s->failed) return s->failed;"
        if not inputs:
            yield "(void)in;"
        if previous:
            yield from _section("The state after the last step, now that the rig has answered its commands")
            late = [
                *tick.stage(ccode.OUTPUT, self._late.__contains__),
                *tick.stage(ccode.CHECK, self._late.__contains__),
            ]
            rest = [*self._taken(previous), *late, *update]
            yield from ["if (s->started) {", *ccode.indented(rest), "}", "s->started = 1;"]
        yield from _section("Params that have been set since", self._taken_params(params))
        yield from _section("Inputs", self._taken([member for member in inputs if not member.port.previous]))
        yield from _section("The blocks' outputs", tick.stage(ccode.OUTPUT))
        yield from _section("Checks", [*tick.finite_check(computed, after=ccode.OUTPUT), *checks])
        yield from _section("The state for the next step", [] if previous else update)
        given = (line for member in outputs for line in self._copies(member, "out->{field} = {word};"))
        yield from _section("Commands", [*given, "return 0;"])

    def _taken(self, inputs: Sequence[Member]) -> Iterator[str]:
        for member in inputs:
            yield from self._copies(
                member, "{word} = in->{field} == 0;" if member.port.stale else "{word} = in->{field};"
            )
        yield from self._tick.finite_check(
            (each.block, span) for each in inputs if not each.port.stale for span in each.spans
        )

    def _copies(self, member: Member, form: str) -> Iterator[str]:
        """Statements of some form, for each number of a port and its word."""
        done = 0
        for span in member.spans:
            variable, start = self._variables.find(span.start)
            if len(span) <= ccode.MOST_UNROLLED:
                for offset in range(len(span)):
                    field = member.port.name + (f"[{done + offset}]" if member.port.size > 1 else "")
                    yield form.format(field=field, word=f"{variable.path}[{start + offset}]")
            else:
                field, word = (f"{f'{offset} + ' if offset else ''}i" for offset in (done, start))
                statement = form.format(field=f"{member.port.name}[{field}]", word=f"{variable.path}[{word}]")
                yield f"for (int32_t i = 0; i < {len(span)}; i++) {statement}"
            done += len(span)

    def _setter(self, param: Parameter, copies: list[Copy]) -> Iterator[str]:
        size = len(param.values)
        values = ["value"] if size == 1 else [f"value[{index}]" for index in range(size)]
        low, high = map(self._dialect.real, (param.low, param.high))
        yield from (f"if (!({value} >= {low} && {value} <= {high})) return 1;" for value in values)
        if param in self._waiting:
            flag, places = self._waiting_place(param)
            yield from (f"{place} = {value};" for place, value in zip(places, values, strict=True))
            yield f"{flag} = 1;"
        else:
            yield from self._assigned(copies, values)
        yield "return 0;"

    def _taken_params(self, params: Mapping[Parameter, list[Copy]]) -> Iterator[str]:
        for param in self._waiting:
            flag, places = self._waiting_place(param)
            yield from [
                f"if ({flag}) {{",
                *ccode.indented([*self._assigned(params[param], places), f"{flag} = 0;"]),
                "}",
            ]

    def _waiting_place(self, param: Parameter) -> tuple[str, list[str]]:
        """The flag of a waiting param, and where each of its numbers waits."""
        index = self._waiting.index(param)
        first = sum(len(each.values) for each in self._waiting[:index])
        return f"s->is_waiting[{index}]", [f"s->waiting[{first + at}]" for at in range(len(param.values))]

    def _assigned(self, copies: list[Copy], values: Sequence[str]) -> Iterator[str]:
        for address, element, sign in copies:
            yield f"{self._variables.element(address)} = {'-' * (sign < 0)}{values[element]};"


def _section(title: str, statements: Iterable[str] | None = None) -> list[str]:
    lines = [] if statements is None else list(statements)
    return ["", f"/* ---- {title} ---- */", *lines] if lines or statements is None else []


def _function(signature: str, body: Iterable[str]) -> str:
    return "\n".join([signature, "{", *ccode.indented(body), "}"])
