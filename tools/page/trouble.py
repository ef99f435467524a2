"""What went wrong in a run, as events that lead the reader to its time, its signal and its block."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ...runtime.netlist import OutputRef
from ...runtime.plan import Meter, Plan
from ...runtime.record import column_names
from .signals import Signals

# A recording keeps only a fault's text. There, the place is followed by the name of a block, or of a part of one.
_SUBJECT = re.compile(r": ([\w.-]+)")


def point_to_trouble(data: dict[str, Any], plan: Plan, signals: Signals, meters: Iterable[Meter]) -> None:
    """Add an event for each broken bound to a page's data, and put the signals of those and of a fault first."""
    faults = [event for event in data["events"] if event["kind"] == "fault"]
    for fault in faults:
        fault |= _blame(fault["text"], plan, signals)
    metrics = {metric["name"]: metric for metric in data["metrics"]}
    broken = []
    for meter in meters:
        if breach := meter.breach:
            metric = metrics[meter.metric.name]
            metric |= {"broken_at": breach.tick / plan.rate, "signal": _culprit(meter, breach.element, signals)}
            text = f"{metric['name']} is {metric['text']}, but {metric['demand']}"
            about = {"metric": metric["name"], "signal": metric["signal"]}
            broken.append({"tick": breach.tick, "kind": "broken", "text": text} | about)
    broken.sort(key=lambda event: event["tick"])
    data["events"] = sorted([*data["events"], *broken], key=lambda event: event["tick"])
    first = [event["signal"] for event in (*faults, *broken) if event.get("signal") is not None]
    data["shown"] = list(dict.fromkeys([*first, *data["shown"]]))


def _culprit(meter: Meter, element: int | None, signals: Signals) -> int | None:
    """The signal of the element that broke a bound, by itself, since its neighbours may dwarf or hide it."""
    probe = meter.metric.probes[0]
    if element is None:
        return signals.add(probe.label, probe.source)
    return signals.add_element(column_names(probe)[element], probe.source, element)


def _blame(text: str, plan: Plan, signals: Signals) -> dict[str, Any]:
    """The block that a fault names, and the signal to plot: the output that is named, or else the first input."""
    found = _SUBJECT.search(text)
    subject = f"{found[1]}." if found else ""
    block = next((block for block in plan.blocks if subject.startswith(f"{block.name}.")), None)
    if not block:
        return {}
    refs = (OutputRef(block, port) for port in block.signals)
    outputs = [(str(ref), ref) for ref in refs if subject.startswith(f"{ref}.")]
    inputs = [(wire.text, wire.source) for wires in block.wires.values() for wire in wires]
    if not outputs and not inputs:
        return {"block": block.name}
    label, source = (outputs or inputs)[0]
    names = [origin.name for origin in source.pick(OutputRef.origins)]
    words = set(text.split())
    element = next((index for index, name in enumerate(names) if name in words), None)
    signal = signals.add(label, source) if element is None else signals.add_element(names[element], source, element)
    return {"block": block.name, "signal": signal}
