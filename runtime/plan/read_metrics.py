"""Reads a graph's `metrics`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import limits
from ..authoring import Param, Symmetric
from ..document import Node, check_name, read_measure, read_quantity
from ..errors import Invalid, Reported, located
from ..netlist import Params
from ..signal import show_shape
from ..units import Unit, clash, multiply_unit, parse_unit, show_unit, show_units
from .metrics import KINDS, Metric, Probe
from .probes import Probes

SETTLING_BAND = 0.02
OPTIONS = {"cost": ("Q", "input", "R"), "settling_time": ("target", "within")}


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
    options = [option for kind in named or KINDS for option in OPTIONS.get(kind, ())]
    before = len(probes.problems)
    spec = node.section(f"the metric {name}", [*KINDS, "below", "above", "from", "to", *options], probes.problems)
    if len(named) != 1:
        if len(probes.problems) > before:
            raise Reported
        raise Invalid(f"found {' and '.join(named) or 'no kind'}. Give one of {', '.join(KINDS)}.")
    kind = named[0]
    start, end = _window(spec)
    probe = probes.add(spec[kind])
    if kind == "final" and probe.signal.size != 1:
        found = f"`final` takes one value, but {probe.label} has {probe.signal.size}"
        raise Invalid(f"{found}. Name an element.", spec[kind].where)
    measured = (probe, probes.add(spec["input"])) if "input" in spec else (probe,)
    extras: dict[str, Any] = {}
    if kind == "cost":
        extras["weights"] = _weights(spec, measured)
    if kind == "settling_time":
        extras["target"], extras["within"] = _band(spec, probe)
    below, above, shown = _bounds(spec, _unit_of(kind, probe))
    scale = parse_unit(shown)[0]
    return Metric(name, kind, measured, start, end, below=below, above=above, unit=shown, scale=scale, **extras)


def _window(spec: dict[str, Node]) -> tuple[float, float]:
    start = read_measure(spec["from"], "s") if "from" in spec else 0.0
    end = read_measure(spec["to"], "s") if "to" in spec else math.inf
    if start < 0:
        raise Invalid(f"`from` is {start:g} s, but a run starts at 0. Correct it.", spec["from"].where)
    if end <= start:
        raise Invalid(f"the window from {start:g} s to {end:g} s is empty. Make `to` later.", spec["to"].where)
    return start, end


def _bounds(spec: dict[str, Node], unit: Unit | None) -> tuple[float | None, float | None, str]:
    """Read a metric's `below` and `above`, and the unit to show the value in."""
    bounds = dict[str, float]()
    shown = show_unit(unit) if unit and any(unit) else ""
    for key in filter(spec.__contains__, ("above", "below")):
        written = read_quantity(spec[key])[2]
        bounds[key] = read_measure(spec[key], show_unit(unit) if unit else written)
        shown = written or shown
    if bounds.get("above", -math.inf) >= bounds.get("below", math.inf):
        found = f"no value is both above {spec['above'].value} and below {spec['below'].value}"
        raise Invalid(f"{found}. Swap or widen them.", spec["above"].where)
    return bounds.get("below"), bounds.get("above"), shown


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
    if kind == "settling_time":
        return parse_unit("s")[1]
    unit, *others = probe.signal.units
    if kind == "cost" or others or unit is None:
        return None
    return multiply_unit(unit, unit) if kind == "mean_square" else unit
