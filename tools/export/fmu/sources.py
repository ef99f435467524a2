"""Writes the C that stands between an exported controller and the standard's functions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..interface import Export
from .variables import Variable, references

# The controller's files have a folder, where a graph called string.yaml cannot hide the header of that name.
_FOLDER = "controller"
_MODEL = """/* What wrapper.c needs to know of the controller. */
#include "{folder}/{name}.h"

#define MODEL(part) {name}_##part
#define TOKEN "{token}"
#define PERIOD {period!r}
#define FIRST_OUTPUT {first_output}
#define FIRST_PARAMETER {first_parameter}
#define VARIABLES {variables}

static const double START[VARIABLES] = {start};
static const char WAITS_FOR_INPUTS[] = {waits};
static const char *const BLOCKS[] = {blocks};

/* Give the controller the param that the variable `at` belongs to. Returns why it was refused, or NULL. */
static const char *take_parameter(MODEL(state) *s, const double *values, fmi3ValueReference at)
{{
    (void)s, (void)values, (void)at;
{setters}    return NULL;
}}
"""
_PROTOTYPE = re.compile(r"typedef\s+(fmi3Status|fmi3Instance)\s+(fmi3\w+)TYPE\s*\((.*?)\);", re.DOTALL)


def source_files(code: Export, variables: Sequence[Variable], token: str, headers: Path) -> dict[str, str]:
    """The text of each file under sources/. `headers` is the folder of the standard's, which an importer supplies."""
    wrapper = Path(__file__).with_name("wrapper.c").read_text(encoding="utf-8")
    types = (headers / "fmi3FunctionTypes.h").read_text(encoding="utf-8")
    return {
        f"{_FOLDER}/{code.name}.h": code.header,
        f"{_FOLDER}/{code.name}.c": code.source,
        "model.h": _model(code, variables, token),
        "wrapper.c": wrapper,
        "unsupported.c": "\n".join(_unsupported(types, wrapper)),
    }


def _model(code: Export, variables: Sequence[Variable], token: str) -> str:
    outputs = references(variables, "output")
    return _MODEL.format(
        folder=_FOLDER,
        name=code.name,
        token=token,
        period=code.period,
        first_output=outputs[0],
        first_parameter=outputs[-1] + 1,
        variables=len(variables),
        start=_array(repr(float(variable.start or 0)) for variable in variables),
        waits=_array(str(int(bool(variables[at].depends_on))) for at in outputs),
        blocks=_array(map(_string, code.blocks or [""])),
        setters="".join(f"    {line}\n" for line in _setters(code, outputs[-1] + 1)),
    )


def _setters(code: Export, start: int) -> Iterator[str]:
    for param in code.params:
        end = start + len(param.values)
        numbers = [f"(MODEL(real))values[{at}]" for at in range(start, end)]
        argument = "numbers" if len(numbers) > 1 else "numbers[0]"
        refusal = f"{param.name} must be from {param.low:g} to {param.high:g} {param.unit}".strip() + "."
        yield f"if (at < {end}) {{"
        yield f"    const MODEL(real) numbers[] = {{{', '.join(numbers)}}};"
        yield f"    return {param.setter}(s, {argument}) ? {_string(refusal)} : NULL;"
        yield "}"
        start = end


def _unsupported(types: str, wrapper: str) -> Iterator[str]:
    """A function that fails for each that the wrapper lacks, as an importer may expect them all."""
    yield '/* The functions that this FMU has no use for. */\n#include "fmi3Functions.h"\n'
    for result, function, listed in _PROTOTYPE.findall(types):
        if f" {function}(" not in wrapper:
            parameters = " ".join(listed.split())
            names = re.findall(r"(\w+)(?:\[\])?(?:,|$)", parameters)
            status = "nValueReferences ? fmi3Error : fmi3OK" if "nValueReferences" in names else "fmi3Error"
            yield f"{result} {function}({parameters})\n{{"
            yield f"    {', '.join(f'(void){name}' for name in names)};"
            yield f"    return {status if result == 'fmi3Status' else 'NULL'};\n}}\n"


def _array(items: Iterable[str]) -> str:
    return "{\n" + "".join(f"    {item},\n" for item in items) + "}"


def _string(text: str) -> str:
    """A literal, with an escape for each byte that could mean something to C."""
    escaped = re.sub(rb"[^\w .+^/-]", lambda sign: b"\\%03o" % sign[0][0], text.encode())
    return f'"{escaped.decode()}"'
