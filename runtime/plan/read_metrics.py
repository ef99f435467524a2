"""Reads a graph's `metrics`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import limits
from ..authoring import Param, Symmetric
from ..document import Node, check_name, read_measure
from ..errors import Invalid, Reported, located, suggest
from ..netlist import Instance, Params, nested_entries
from ..signal import show_shape
from ..units import Unit, clash, expand, multiply_unit, parse_unit, show_units
from .metrics import KINDS, MARGINS, STEPS, Loop, Metric, Probe
from .probes import Probes
from .read_bounds import read_bounds, read_gain_bounds, read_overshoot_bounds, read_phase_bounds

SETTLING_BAND = 0.02
OPTIONS = {
    "cost": ("Q", "input", "R"),
    "settling_time": ("target", "within"),
    **dict.fromkeys(STEPS, ("target", "initial")),
    **dict.fromkeys(MARGINS, ("open", "hold", "time")),
}


def read_metrics(sections: list[Node], params: Params, probes: Probes) -> list[Metric]:
    """The metrics of the graph and of its rig. The rig's takes the place of the graph's of the same name."""
    written: dict[str, Node] = {}
    for section in sections:
        with probes.problems.at(section.where, "metrics"):
            written |= section.mapping("{NAME: {peak: SOURCE}}")
    metrics: list[Metric] = []
    for name, node in written.items():
        with probes.problems.at(node.start, f"the metric {name}"):
            metrics.append(_metric(check_name(name, node.start), params.resolve(node), probes))
    return metrics


def _metric(name: str, node: Node, probes: Probes) -> Metric:
    named = [key for key in node.mapping("{peak: SOURCE, below: 1}") if key in KINDS]
    options = dict.fromkeys(option for kind in named or KINDS for option in OPTIONS.get(kind, ()))
    before = len(probes.problems)
    spec = node.section(f"the metric {name}", [*KINDS, "below", "above", "from", "to", *options], probes.problems)
    if len(named) != 1:
        if len(probes.problems) > before:
            raise Reported
        raise Invalid(f"found {' and '.join(named) or 'no kind'}. Give one of {', '.join(KINDS)}.")
    kind = named[0]
    if kind in MARGINS:
        return _margin(name, kind, spec, probes)
    start, end = _window(spec)
    probe = probes.find(spec[kind])
    if kind in ("final", *STEPS) and probe.signal.size != 1:
        found = f"`{kind}` takes one value, but {probe.label} has {probe.signal.size}"
        raise Invalid(f"{found}. Name an element.", spec[kind].where)
    measured = (probe, probes.find(spec["input"])) if "input" in spec else (probe,)
    extras: dict[str, Any] = {}
    if kind == "cost":
        extras["weights"] = _weights(spec, measured)
    if kind == "settling_time":
        extras["target"], extras["within"] = _band(spec, probe)
    if kind in STEPS:
        extras["target"], extras["initial"] = _step(kind, spec, probe)
    if "target" in extras:
        extras["angles"] = _angles(spec, probe)
    unit = _unit_of(kind, probe)
    below, above, shown = read_overshoot_bounds(spec, unit) if kind == "overshoot" else read_bounds(spec, unit)
    scale = parse_unit(shown)[0]
    return Metric(name, kind, measured, start, end, below=below, above=above, unit=shown, scale=scale, **extras)


def _margin(name: str, kind: str, spec: dict[str, Node], probes: Probes) -> Metric:
    if key := next(filter(spec.__contains__, ("from", "to")), None):
        found = f"a margin belongs to the loop and not to a part of a run, so it has no `{key}`"
        raise Invalid(f"{found}. Remove it; `time` chooses the operating point.", spec[key].start)
    probe = probes.find(_loop_signal(spec[kind], probes))
    opened = spec["open"].listed() if "open" in spec else []
    for node in opened:
        _loop_signal(node, probes)
    held = spec["hold"].mapping("{SOURCE: VALUE}") if "hold" in spec else {}
    hold = tuple(
        (label, tuple(_sized(Param("n"), node, probes.find(_loop_signal(Node(label, node.start), probes))).tolist()))
        for label, node in held.items()
    )
    time = read_measure(spec["time"], "s") if "time" in spec else None
    if time is not None and time < 0:
        raise Invalid(f"`time` is {time:g} s, but a run starts at 0. Correct it.", spec["time"].where)
    loop = Loop(spec[kind].text(), tuple(node.text() for node in opened), hold, time)
    below, above, shown = read_phase_bounds(spec) if kind == "phase_margin" else read_gain_bounds(spec)
    scale = 1.0 if shown == "dB" else parse_unit(shown)[0]
    return Metric(name, kind, (probe,), 0.0, math.inf, below=below, above=above, unit=shown, scale=scale, loop=loop)


def _loop_signal(node: Node, probes: Probes) -> Node:
    """Check a name that is written as `signal` or `signal@reader`, and return the signal's."""
    name, at, reader = node.text().partition("@")
    signal = Node(name, node.where)
    refs = set(probes.find(signal).source.refs())
    blocks = (entry for entry in nested_entries(probes.scope) if isinstance(entry, Instance))
    readers = [block.name for block in blocks if not refs.isdisjoint(block.refs())]
    if at and not probes.problems and not any(f"{each}.".startswith(f"{reader}.") for each in readers):
        raise Invalid(f"no block in {reader} reads {name}. {suggest(reader, readers)}", node.where)
    return signal


def _step(kind: str, spec: dict[str, Node], probe: Probe) -> tuple[float, float | None]:
    """Where a step is to end, and where it starts if that is given."""
    if "target" not in spec:
        raise Invalid(f"`{kind}` needs to know where the step ends. Add `target: VALUE`.")
    target = _sized(Param("n"), spec["target"], probe).item()
    initial = _sized(Param("n"), spec["initial"], probe).item() if "initial" in spec else None
    if initial == target:
        raise Invalid("`initial` equals `target`, so there is no step. Correct one.", spec["initial"].where)
    return target, initial


def _angles(spec: dict[str, Node], probe: Probe) -> np.ndarray:
    """Which elements are angles, by their own unit or else by that of the target or the band."""
    written = [Param("n").read(spec[key]).units for key in ("target", "within") if key in spec]
    radian = parse_unit("rad")[1]
    stated = [expand(units, probe.signal.size) for units in (probe.signal.units, *written)]
    return np.array([radian in units for units in zip(*stated, strict=True)])


def _window(spec: dict[str, Node]) -> tuple[float, float]:
    start = read_measure(spec["from"], "s") if "from" in spec else 0.0
    end = read_measure(spec["to"], "s") if "to" in spec else math.inf
    if start < 0:
        raise Invalid(f"`from` is {start:g} s, but a run starts at 0. Correct it.", spec["from"].where)
    if end <= start:
        raise Invalid(f"the window from {start:g} s to {end:g} s is empty. Make `to` later.", spec["to"].where)
    return start, end


def _weights(spec: dict[str, Node], probes: tuple[Probe, ...]) -> tuple[np.ndarray, ...]:
    if "R" in spec and "input" not in spec:
        raise Invalid("R weighs an input. Add `input: SOURCE`.", spec["R"].start)
    for probe in probes:
        if probe.signal.size**2 > limits.SIGNAL_SIZE:
            raise Invalid(f"{probe.label} has too many values for a matrix of weights. Use mean_square.")
    weight = Symmetric("n", default=1)
    return tuple(_sized(weight, spec.get(key), probe) for key, probe in zip("QR", probes, strict=False))


def _band(spec: dict[str, Node], probe: Probe) -> tuple[np.ndarray, np.ndarray]:
    """A settling time's target, and how near to it counts. A percentage is of the target."""
    target = _sized(Param("n", default=0), spec.get("target"), probe)
    within = spec.get("within")
    if within and not (isinstance(within.value, str) and within.value.rstrip().endswith("%")):
        return target, _sized(Param("n", above=0), within, probe)
    share = SETTLING_BAND
    if within:
        with located(within.where):
            share = Param(above=0).read(within).data
    if not target.all():
        raise Invalid(f"{100 * share:g} % of a target of 0 is no band. Give `within` in the signal's own unit.")
    return target, share * np.abs(target)


def _sized(param: Param, node: Node | None, probe: Probe) -> np.ndarray:
    """A metric's option, with a value for each element of its signal."""
    shape = (probe.signal.size,) * len(param.shape)
    if not node:
        return param.fit(param.fallback().data, shape)
    with located(node.where):
        data, units = param.read(node)
        if np.shape(data) not in ((), shape):
            found = f"found {show_shape(np.shape(data))}, but {probe.label} calls for {show_shape(shape)}"
            raise Invalid(f"{found}. Give that many, or one number.")
        if len(shape) == 1 and clash(units, probe.signal.units):
            found = f"found {show_units(units)}, but {probe.label} is in {show_units(probe.signal.units)}"
            raise Invalid(f"{found}. Correct the unit.")
    return param.fit(data, shape)


def _unit_of(kind: str, probe: Probe) -> Unit | None:
    if kind in ("settling_time", "rise_time"):
        return parse_unit("s")[1]
    unit, *others = probe.signal.units
    if kind == "cost" or others or unit is None:
        return None
    return multiply_unit(unit, unit) if kind == "mean_square" else unit
