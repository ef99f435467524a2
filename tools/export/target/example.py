"""Writes an example of a firmware's loop, as an Arduino sketch."""

from __future__ import annotations

from collections.abc import Iterator

from ....runtime.engine import ccode
from ..files import sealed
from ..interface import Export, Port

_SKETCH = """/* A loop for {name}, to copy into a sketch beside the export's .c and .h files.
 * As it stands it reads no sensor and moves no motor. Fill in the first three functions.
 */
#include <Arduino.h>

#include "{name}.h"
#include "{name}_selftest.h"

/* Make the machine safe: switch the drives off, or brake. */
static void stop_motors(void)
{{
}}

/* Set every input, in SI units, and return true. Return false if a sensor fails. */
static bool read_sensors({name}_inputs *in)
{{
{inputs}
    return false;
}}

/* Limit every command, and then send it. The rig's limits are not in the exported code. */
static void drive_motors(const {name}_outputs *out)
{{
    (void)out;
{outputs}
}}

static const uint32_t period_us = {whole}UL;
static const uint32_t period_rest_ps = {rest}UL; /* what that leaves out, which adds up */

static {name}_state controller;
static bool running;
static uint32_t last_due_us;
static uint32_t rest_ps;

void setup()
{{
    stop_motors();
    running = {name}_selftest(&controller) == 0; /* which also leaves it at its start */
    last_due_us = (uint32_t)micros();
}}

/* The time since the last step was due. Unsigned subtraction stays right when micros() wraps, after 71 minutes. */
static uint32_t elapsed_us(void)
{{
    return (uint32_t)micros() - last_due_us;
}}

void loop()
{{
    if (!running) {{
        stop_motors(); /* until a reset. Let a watchdog do the same if this loop hangs */
        return;
    }}
    if (elapsed_us() < period_us + (rest_ps + period_rest_ps) / 1000000UL) return;
    rest_ps += period_rest_ps;
    last_due_us += period_us + rest_ps / 1000000UL;
    rest_ps %= 1000000UL;

    {name}_inputs in = {{}};
    {name}_outputs out;
    running = read_sensors(&in) && {name}_step(&controller, &in, &out) == 0;
    if (elapsed_us() >= period_us) running = false; /* too late: the next step is due already */
    if (running) drive_motors(&out);
    else stop_motors();
}}

"""


def write_example(code: Export) -> str:
    whole, rest = divmod(round(code.period * 1e12), 10**6)
    inputs = [line for port in code.inputs for line in _input(port)] or ["(void)in;"]
    outputs = [f"/* out->{port.name}{_brackets(port)}: {_described(port)} */" for port in code.outputs]
    text = _SKETCH.format(
        name=code.name,
        whole=whole,
        rest=rest,
        inputs="\n".join(ccode.indented(inputs)),
        outputs="\n".join(ccode.indented(outputs)),
    )
    return sealed(text)


def _input(port: Port) -> Iterator[str]:
    loop = f"for (int i = 0; i < {port.size}; i++) " * (port.size > 1)
    yield f"{loop}in->{port.name}{'[i]' * (port.size > 1)} = 0; /* {_described(port)} */"


def _brackets(port: Port) -> str:
    return f"[0 to {port.size - 1}]" if port.size > 1 else ""


def _described(port: Port) -> str:
    if port.stale:
        return "1 if there is no new sample"
    units = ", ".join(filter(None, dict.fromkeys(port.units)))
    return ccode.comment(port.signal + f" ({units})" * bool(units) + ", after the last command" * port.previous)
