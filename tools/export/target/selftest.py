"""Writes NAME_selftest.c and its header."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from ....runtime.engine import ccode
from ..files import sealed
from ..header import block_comment
from ..interface import Export, Port
from ..precision import columns_of
from .stretches import Stretch, Stretches

_HEADER = """{about}
#ifndef BLOCKRUN_{upper}_SELFTEST_H
#define BLOCKRUN_{upper}_SELFTEST_H

#include "{name}.h"

#ifdef __cplusplus
extern "C" {{
#endif

/* Returns 0 if it passes, or else the number of the first step that is wrong, from 1 to {steps}. It works in `s`, and
 * leaves that as {name}_init does. Call it before the machine is switched on: it commands nothing.
 */
int {name}_selftest({name}_state *s);

#ifdef __cplusplus
}}
#endif

#endif
"""

_SOURCE = """/* Written by `blockrun export`. {name}_selftest.h says how to use it. */
#include "{name}_selftest.h"

#include <math.h>

#if defined(__FLASH) && !defined(__STRICT_ANSI__) && !defined(__cplusplus)
#define STORED const __flash /* an AVR would copy other constants to its RAM */
#else
#define STORED const
#endif

typedef {name}_real real;

/* The row of a step has its inputs, and then its commands. */
{tables}

/* Whether a step is wrong. A NaN is. */
static int is_wrong({name}_state *s, STORED real *row, STORED real *tolerance, int is_compared)
{{
    {name}_inputs in;
    {name}_outputs out;
    STORED real *commands = row + {width};
    int right = 1;
{inputs}
    if ({name}_step(s, &in, &out)) return 1;
{outputs}
    return is_compared && !right;
}}

static int first_wrong_step({name}_state *s)
{{
{stretches}
    return 0;
}}

int {name}_selftest({name}_state *s)
{{
    int wrong = first_wrong_step(s);
    {name}_init(s);
    return wrong;
}}

"""


def write_selftest(code: Export, stretches: Stretches) -> dict[str, str]:
    """The two files' texts, by their names."""
    name = code.name
    tables = _Tables(code)
    statements = []
    steps = 0
    for stretch in stretches.all:
        statements += _statements(code, stretch, steps, tables)
        steps += len(stretch.inputs)
    fabs = tables.dialect.function("fabs")
    near = f"right &= {fabs}(out.{{member}} - commands[{{index}}]) <= tolerance[{{index}}];"
    source = _SOURCE.format(
        name=name,
        width=sum(port.size for port in code.inputs),
        tables="\n".join(tables.lines),
        inputs=_body(list(_each(code.inputs, "in.{member} = row[{index}];")) or ["in.unused = 0;"]),
        outputs=_body(list(_each(code.outputs, near))),
        stretches=_body(statements),
    )
    about = block_comment(_about(code, stretches, tables.bytes))
    header = _HEADER.format(about=about, name=name, upper=name.upper(), steps=steps)
    return {f"{name}_selftest.h": sealed(header), f"{name}_selftest.c": sealed(source)}


class _Tables:
    """The `lines` that define a self-test's constants, and their size in `bytes`."""

    def __init__(self, code: Export) -> None:
        self.dialect = ccode.Dialect(code.float32)
        self.lines: list[str] = []
        self.bytes = 0
        self._names: dict[tuple[str, bytes], str] = {}

    def add(self, name: str, values: np.ndarray) -> str:
        """Define a table, and return its name, or that of an earlier one with the same numbers."""
        first = self._names.setdefault((values.dtype.kind, values.tobytes()), name)
        if first != name:
            return first
        is_real = values.dtype.kind == "f"
        self.bytes += values.size * (self.dialect.dtype.itemsize if is_real else 8)
        self.lines.append(f"static STORED {'real' if is_real else 'int64_t'} {name}[{values.size}] = {{")
        for row in np.atleast_2d(values):
            self.lines += ccode.filled("    ", self.dialect.numbers(row), ",")
        self.lines.append("};")
        return name


def _statements(code: Export, stretch: Stretch, before: int, tables: _Tables) -> Iterator[str]:
    """The statements that put the state where a stretch starts, and take its steps."""
    tick = stretch.tick
    yield f"/* From {tick * code.period:g} s */"
    yield f"{code.name}_init(s);"
    if stretch.start is not None:
        yield from _loading(code, stretch.start, f"state_{tick}", tables)
    rows = np.hstack([stretch.inputs, stretch.outputs])
    table = tables.add(f"rows_{tick}", rows)
    tolerance = tables.add(f"tolerance_{tick}", stretch.tolerance)
    yield f"for (int i = 0; i < {len(rows)}; i++) {{"
    arguments = f"s, &{table}[{rows.shape[1]} * i], {tolerance}, i < {stretch.compared}"
    yield f"    if (is_wrong({arguments})) return {before + 1} + i;"
    yield "}"


def _loading(code: Export, words: np.ndarray, prefix: str, tables: _Tables) -> Iterator[str]:
    """The statements that set the members of the state that are no longer as `init` leaves them."""
    state = code.internals.state
    ends = np.cumsum([len(each.words) for each in state])
    for variable, part in zip(state, np.split(words, ends), strict=False):
        values = part.view(np.int64) if variable.integer else part
        if np.array_equal(values, variable.values):
            continue
        if len(values) == 1:
            yield f"{variable.path}[0] = {tables.dialect.numbers(values)[0]};"
        else:
            table = tables.add(f"{prefix}_{variable.name}", values)
            yield f"for (int32_t i = 0; i < {len(values)}; i++) {variable.path}[i] = {table}[i];"


def _each(ports: Sequence[Port], form: str) -> Iterator[str]:
    """Statements of some form, for each number of a struct and its index there."""
    done = 0
    for port in ports:
        if port.size == 1:
            yield form.format(member=port.name, index=done)
        else:
            statement = form.format(member=f"{port.name}[i]", index=f"{done} + i" if done else "i")
            yield f"for (int32_t i = 0; i < {port.size}; i++) {statement}"
        done += port.size


def _body(lines: list[str]) -> str:
    return "\n".join(ccode.indented(lines))


def _about(code: Export, stretches: Stretches, size: int) -> Iterator[str]:
    inputs = "inputs that are made up, as no simulation moves its commands" if stretches.made_up else "recorded inputs"
    spans = ", ".join(f"{each.compared} from {each.tick * code.period:g} s" for each in stretches.all)
    yield f"A self-test of {code.name}, to run on the target. It takes steps with {inputs}, and compares the commands."
    yield f"Steps that are compared: {spans}. Its tables take {size:,} bytes."
    yield ""
    yield "A command may be off by this much, in SI, which allows for another libm and for fused multiply-adds:"
    tolerance = np.max([each.tolerance for each in stretches.all], axis=0)
    for port, columns in columns_of(code.outputs).items():
        yield f"{port.name}: {tolerance[columns].max():.2g}"
    commands = np.vstack([each.outputs[: each.compared] for each in stretches.all])
    if (commands == commands[:1]).all():
        yield ""
        yield "The commands never change in these steps, so passing them proves little."
