"""Reads a graph's `log` and `metrics` into the signals to record."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import Invalid, Problems, Reported
from ..file.node import Node, check_name
from ..file.numbers import measure, quantity
from ..instance import Feed, Instance, Scope, Source, Tap, known
from ..metrics import KINDS, Metric, Probe
from ..params import Param, Symmetric
from ..signal import show_shape
from ..units import Unit, pairs, parse_unit, show, show_all, times
from .wiring import follow

DEFAULT_LOG_COLUMNS = 256
_OPTIONS = {"cost": ("Q", "input", "R"), "settling_time": ("target", "within")}


class Probes:
    """Hands out the columns of a row: the log's first, then the metrics'."""

    def __init__(self, scope: Scope, problems: Problems) -> None:
        self.scope, self.problems = scope, problems
        self.all: list[Probe] = []

    def log(self, nodes: list[Node]) -> list[Probe]:
        for node in nodes:
            with self.problems.at(node.where, "log"):
                if node.value == "t":
                    if "t" in self.scope.entries:
                        raise Invalid("the name t is kept for time. Log this block as t.PORT.")
                elif not any(probe.label == node.value for probe in self.all):
                    self._add(node)
        return list(self.all)

    def default_log(self, blocks: list[Instance]) -> list[Probe]:
        """Every output, as far as a row has room: vectors before matrices, and outer blocks before inner ones."""
        taps = [Tap(block, port) for block in blocks for port, signal in block.signals.items() if signal.size]
        room, chosen = DEFAULT_LOG_COLUMNS, set[Tap]()
        for tap in sorted(taps, key=lambda tap: (len(known(tap).shape) > 1, tap.block.name.count("."))):
            if known(tap).size <= room:
                room -= known(tap).size
                chosen.add(tap)
        for tap in filter(chosen.__contains__, taps):
            alone = len(tap.block.signals) == 1 and tap.block.name != "t"
            self._place(tap.block.name if alone else str(tap), tap)
        return list(self.all)

    def metric(self, name: str, node: Node) -> Metric:
        kinds = [key for key in node.mapping() if key in KINDS]
        options = [option for kind in kinds for option in _OPTIONS.get(kind, ())]
        before = len(self.problems)
        spec = node.section(f"the metric {name}", [*KINDS, "below", "above", "from", "to", *options], self.problems)
        if len(kinds) != 1:
            if len(self.problems) > before:
                raise Reported
            raise Invalid(f"found {' and '.join(kinds) or 'no kind'}. Give one of {', '.join(KINDS)}.")
        kind = kinds[0]
        probes, extras = [self._add(spec[kind])], dict[str, Any]()
        signal = probes[0].signal
        if kind == "final" and signal.size != 1:
            raise Invalid(f"`final` takes one value, but {probes[0].label} has {signal.size}. Name an element.")
        if kind == "cost":
            if ("input" in spec) < ("R" in spec):
                raise Invalid("R weighs an input. Add `input: SOURCE`.", spec["R"].start)
            probes += [self._add(spec["input"])] if "input" in spec else []
            weights = zip("QR", probes, strict=False)
            extras["weights"] = tuple(_sized(Symmetric("n", default=1), spec.get(key), probe) for key, probe in weights)
        if kind == "settling_time":
            extras["target"] = target = _sized(Param("n", default=0), spec.get("target"), probes[0])
            if "within" not in spec and not target.all():
                raise Invalid("a target of 0 has no 2 % band. Add `within`.")
            band = Param("n", default=0.02 * np.abs(target), above=0)
            extras["within"] = _sized(band, spec.get("within"), probes[0])

        start, end = (measure(spec[key], "s") if key in spec else at for key, at in (("from", 0.0), ("to", math.inf)))
        if not 0 <= start < end:
            raise Invalid(f"the window from {start:g} s to {end:g} s is empty or starts before 0. Correct it.")
        unit = _unit_of(kind, probes[0])
        bounds, shown = dict[str, float](), show(unit) if unit and any(unit) else ""
        for key in filter(spec.__contains__, ("above", "below")):
            written = quantity(spec[key])[2]
            bounds[key], shown = measure(spec[key], show(unit) if unit else written), written or shown
        below, above = bounds.get("below"), bounds.get("above")
        scale = parse_unit(shown)[0]
        return Metric(
            check_name(name, node.start), kind, tuple(probes), start, end, below, above, shown, scale, **extras
        )

    def _add(self, node: Node) -> Probe:
        source = follow(Feed(self.scope, node)).source
        try:
            signal = source.signal()
        except Invalid as error:
            raise Invalid(f"{node.value}: {error}", node.where) from None
        if signal is None or any(tap.block.broken for tap in source.taps()):
            raise Reported
        if not signal.size:
            raise Invalid(f"{node.value} is empty, as the input it comes from is not wired. Wire it.", node.where)
        return self._place(node.value, source)

    def _place(self, label: str, source: Source) -> Probe:
        start = self.all[-1].columns.stop if self.all else 0
        self.all.append(Probe(label, source, known(source), slice(start, start + known(source).size)))
        return self.all[-1]


def _sized(param: Param, node: Node | None, probe: Probe) -> np.ndarray:
    """A metric's option, with a value for each element of its signal."""
    data, units = param.read(node) if node else param.fallback()
    shape = (probe.signal.size,) * len(param.shape)
    if node and np.shape(data) not in ((), shape):
        raise Invalid(
            f"found {show_shape(np.shape(data))}, but {probe.label} calls for {show_shape(shape)}.", node.where
        )
    if node and len(shape) == 1 and any(a and b and a != b for a, b in pairs(units, probe.signal.units)):
        raise Invalid(f"found {show_all(units)}, but {probe.label} is in {show_all(probe.signal.units)}.", node.where)
    return param.fit(data, shape)


def _unit_of(kind: str, probe: Probe) -> Unit | None:
    if kind == "settling_time":
        return parse_unit("s")[1]
    unit, *others = probe.signal.units
    if kind == "cost" or others or unit is None:
        return None
    return times(unit, unit) if kind == "mean_square" else unit
