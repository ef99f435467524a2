"""Writes NAME.h, which is also the export's manual."""

from __future__ import annotations

import hashlib
import operator
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...runtime.engine import ccode
from ...runtime.plan import Plan
from ..printing import as_written
from .files import sealed
from .interface import NO_SAFETY, Export, Parameter, Port
from .source import setter_signature, step_signature, waiting_params

WIDTH = 114

_HEADER = """{about}
#ifndef {guard}
#define {guard}

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

typedef {real} {name}_real;
{width_check}
#define {upper}_PERIOD {period} /* s */

/* What the controller reads, as it is at the time of the step. Units are SI. */
{inputs}

/* What it commands. */
{outputs}

/* All that changes: {bytes:,} bytes. Its members are private. */
{state}

/* Go to the state before the first step, with the params as they were exported. */
void {name}_init({name}_state *s);

{stepping}
{step};
{setters}
#ifdef __cplusplus
}}
#endif

#endif
"""

_WIDTH_CHECK = """
/* Some compilers, such as AVR's, have a double of 32 bits. This code has not been tried in that precision. */
#if defined(__SIZEOF_DOUBLE__) && __SIZEOF_DOUBLE__ < 8
#error "double has only 32 bits here. Export again with --float32, which checks that those are enough."
#endif
typedef char {name}_needs_a_double_of_64_bits[sizeof(double) >= sizeof(int64_t) ? 1 : -1];
"""


def write_header(code: Export, plan: Plan, dialect: ccode.Dialect) -> str:
    name = code.name
    changing = code.internals.state
    state = [f"{'int64_t' if each.integer else f'{name}_real'} {each.name}[{len(each.words)}];" for each in changing]
    if waiting := waiting_params(code.inputs, code.params):
        count = sum(len(param.values) for param in waiting)
        state += [f"{name}_real waiting[{count}];", f"int32_t is_waiting[{len(waiting)}];"]
    setters = [f"{block_comment([_setting(param)])}\n{setter_signature(name, param)};" for param in code.params]
    if code.fixed_params:
        found = f"Not to be changed here, as they may need a set-up: {', '.join(code.fixed_params)}."
        setters.append(block_comment([f"{found} Export again with other values."]))
    text = _HEADER.format(
        about=block_comment(_about(code, plan)),
        name=name,
        upper=name.upper(),
        guard=f"BLOCKRUN_{name.upper()}_H",
        real=dialect.type,
        width_check="" if code.float32 else _WIDTH_CHECK.format(name=name),
        period=dialect.real(code.period),
        inputs=_struct(f"{name}_inputs", _members(name, code.inputs)),
        outputs=_struct(f"{name}_outputs", _members(name, code.outputs)),
        bytes=code.state_bytes,
        state=_struct(f"{name}_state", [*state, "int failed;", "int started;"]),
        stepping=block_comment(_stepping(code)),
        step=step_signature(name),
        setters="".join(f"\n{setter}\n" for setter in setters),
    )
    return sealed(text)


def _about(code: Export, plan: Plan) -> Iterator[str]:
    yield f"{code.name}: a controller, written by `blockrun export`. {plan.description}"
    yield ""
    if source := plan.document.source:
        yield f"Graph: {Path(plan.document.where.file).name}, SHA-256 {hashlib.sha256(source).hexdigest()}"
    if plan.rig:
        yield f"Rig: {plan.rig}"
    if plan.overrides:
        yield f"Params: {', '.join(f'{key} = {as_written(node)}' for key, node in sorted(plan.overrides.items()))}"
    yield f"Period: {code.period:g} s"
    yield f"Memory: {code.state_bytes:,} bytes of state, and the stack. It allocates nothing, and no global changes."
    yield ""
    yield f"{NO_SAFETY} The firmware must limit the commands, and stop the machine when a step fails or comes late."
    for note in code.comparison.notes if code.comparison else ():
        yield ""
        yield note


def _stepping(code: Export) -> Iterator[str]:
    yield "Call this once in each period. It returns 0, or the number of the block that failed: a value of it is not"
    yield f"finite, or its check has tripped. It then leaves `out` as it was, and fails again until {code.name}_init."
    yield ""
    yield from (f"{number}: {block}" for number, block in enumerate(code.blocks, 1))


def _setting(param: Parameter) -> str:
    first = ", ".join(f"{value:.9g}" for value in param.values)
    low, high = (
        repr(float(end)).removesuffix(".0") for end in (param.low, param.high)
    )  # rounded, one might be refused
    found = f"{param.name}, at first {first}, from {low} to {high} {param.unit}".strip()
    return f"Change {found}. Outside that, it changes nothing and returns 1."


def _members(name: str, ports: Sequence[Port]) -> Iterator[str]:
    if not ports:
        yield f"{name}_real unused; /* C has no empty struct */"
    for port in ports:
        when = " Give it as it was after the commands of the step BEFORE." * port.previous
        yield from block_comment([_meaning(port) + when]).splitlines()
        yield f"{name}_real {port.name}{f'[{port.size}]' if port.size > 1 else ''};"


def _meaning(port: Port) -> str:
    if port.stale:
        return f"0 where {port.signal} is a new sample, and 1 where it is an old one."
    units = [f" ({unit})" if unit else "" for unit in port.units]
    is_plain = len(set(units)) == 1 and all(key.replace(".", "").isdecimal() for key in port.elements if key)
    elements = units[0] if is_plain else ": " + ", ".join(map(operator.add, (key[1:] for key in port.elements), units))
    label = port.origin if port.origin.startswith(f"{port.signal}.") else port.signal
    return f"{label}{elements}. {port.doc if label == port.origin else ''}".strip()


def _struct(name: str, members: Iterable[str]) -> str:
    return "\n".join(["typedef struct {", *ccode.indented(members), f"}} {name};"])


def block_comment(paragraphs: Iterable[str]) -> str:
    lines = [line for text in paragraphs for line in textwrap.wrap(ccode.comment(text), WIDTH) or [""]]
    if len(lines) == 1:
        return f"/* {lines[0]} */"
    return "\n".join([f"/* {lines[0]}", *(f" * {line}".rstrip() for line in lines[1:]), " */"])
