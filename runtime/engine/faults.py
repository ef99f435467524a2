"""Says why a tick failed: which block, which port, and when."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..errors import Fault, describe_exception
from ..netlist import Instance, OutputRef, signal_of
from .cells import kernel_of
from .interpret import Interpreter
from .memory import FAILED_CALL, TICK, TIME
from .schedule import Lane

_ONLY_COMPILED = (
    "its compiled code met a division by zero, an integer beyond 64 bits or to a negative power, or another value "
    "that it cannot be sure to treat as Python does. Run with `compiled=False` to see what Python makes of it"
)


def diagnose(interpreter: Interpreter, index: int, error: BaseException | None, levels: list[list[Instance]]) -> Fault:
    """The fault of a step that has just failed. A value that is not finite comes first, as the likely cause."""
    when = f"at tick {interpreter.integers[TICK]} (t = {interpreter.memory[TIME]:g} s)"
    if found := _first_not_finite(interpreter, levels):
        block, what = found
        return Fault(f"{block.where}: {what} {when}.")
    call = int(interpreter.integers[FAILED_CALL])
    function = interpreter.schedule.steps[index].kernel.function
    if error is None:  # compiled code keeps no message, so the same call is made again in Python
        try:
            function(interpreter.views(index)[call])
        except Exception as again:
            error = again
    block, lane = interpreter.schedule.lanes[index][call]
    cause = describe_exception(error, function.__code__.co_filename) if error else _ONLY_COMPILED
    if isinstance(error, Fault):
        cause = str(error) or _explanation(interpreter, (block, lane)) or "its check failed"
    fault = Fault(f"{block.where}: {block.name}{_lane_name(block, lane)} stopped the run {when}: {cause.rstrip('.')}.")
    fault.__cause__ = error
    return fault


def _first_not_finite(interpreter: Interpreter, levels: list[list[Instance]]) -> tuple[Instance, str] | None:
    layout = interpreter.schedule.memory
    if np.isfinite(interpreter.memory[layout.outputs]).all():
        return None
    # A block in a loop may stand in two levels. Its port counts once none of the inputs that it needs is bad.
    bad: dict[OutputRef, str] = {}
    for ref in (OutputRef(block, port) for level in levels for block in level for port in block.signals):
        values = interpreter.memory[np.array(layout.addresses_of(ref), dtype=int)]
        if not np.isfinite(values).all():
            element = np.isfinite(values).argmin()
            bad[ref] = f"{ref}{signal_of(ref).suffixes()[element]} became {str(values[element]).replace('nan', 'NaN')}"
    origins = (ref for ref in bad if bad.keys().isdisjoint(ref.block.refs(ref.block.needs(ref.port))))
    first = next(origins, next(iter(bad)))
    return first.block, bad[first]


def _explanation(interpreter: Interpreter, lane: Lane) -> str:
    block, index = lane
    schedule = interpreter.schedule
    kernel = kernel_of(block, schedule.memory.cells[block], "explain")
    with suppress(Exception):  # the fault matters more than a failure to describe it
        view = interpreter.view(kernel, schedule.rows(block, kernel)[index], lane)
        view.__dict__ = vars(view) | {"sources": block.sources(index)}  # a copy, as the block's own is shared
        return str(kernel.function(view))
    return ""


def _lane_name(block: Instance, lane: int) -> str:
    signals = [*block.signals.values(), *(signal_of(wire.source) for wires in block.wires.values() for wire in wires)]
    suffix = next((signal.suffixes()[lane] for signal in signals if signal.shape == block.lanes), "")
    return f" (element {suffix[1:]})" if suffix else ""
