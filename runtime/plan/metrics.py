"""Metrics: the figures that a graph asks for, and their bounds."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ..netlist import Source
from ..signal import Signal

LEVELS = ("peak", "min", "max", "mean", "mean_abs", "rms", "final")  # these are in the unit of their signal
STEPS = ("overshoot", "rise_time")
MARGINS = ("phase_margin", "gain_margin")
KINDS = (*LEVELS, "mean_square", "cost", "settling_time", *STEPS, *MARGINS)


class Probe(NamedTuple):
    """A signal that is recorded every tick, in these columns of each row. A metric's own probe has no columns."""

    label: str
    source: Source
    signal: Signal
    columns: slice


class Loop(NamedTuple):
    """Where a margin is taken. The fields are the arguments of `linearize`, with `signal` as its `loop`."""

    signal: str
    open: tuple[str, ...]
    hold: tuple[tuple[str, tuple[float, ...]], ...]
    time: float | None


class Margin(NamedTuple):
    """A stability margin, or `why` there is none. `mode` names the states of the machines that it depends on."""

    value: float | None
    why: str = ""
    mode: str = ""


UNSTABLE = Margin(None, "the closed loop is not stable.")


class Obstacle(IntEnum):
    """What in a signal allows a step or a settling time no value."""

    NONE = 0
    WRAPS = 1
    NOT_BEGUN = 2


@dataclass(frozen=True)
class Metric:
    """A number to measure over a window of a run, and its bounds. It is shown in `unit`, which is `scale` in SI."""

    name: str
    kind: str
    probes: tuple[Probe, ...]
    start: float
    end: float
    below: float | None
    above: float | None
    unit: str
    scale: float
    weights: tuple[np.ndarray, ...] = ()  # of a cost, one per probe
    target: np.ndarray | float = 0.0
    within: np.ndarray | float = 0.0
    initial: float | None = None  # where a step starts, if not at the window's first value
    angles: np.ndarray | bool = False  # which elements are angles, and so may wrap
    loop: Loop | None = None
    margin: Margin | None = None  # of the loop, once `with_margins` has found it
    obstacle: str = ""  # in a `Meter`'s score: what in the signal allows no value

    @property
    def why(self) -> str:
        """Why the loop or the signal allows no value, or nothing."""
        return self.margin.why if self.margin else self.obstacle

    @property
    def is_relative(self) -> bool:
        """Whether an overshoot is a share of its step, and not a distance."""
        return self.unit == "%"

    def holds(self, value: float | None) -> bool:
        """Whether a value is within the bounds. A bound on something that could not be measured is broken."""
        if value is None:
            return self.below is None and self.above is None
        return (self.below is None or value < self.below) and (self.above is None or value > self.above)

    def explain(self, obstacle: int) -> str:
        """An `Obstacle` in words, with what to do about it."""
        label = self.probes[0].label
        wrapped_error = "measure its error, atan2(sin(x - goal), cos(x - goal)), with `target: 0`"
        if obstacle == Obstacle.WRAPS:
            return f"{label} jumps by a turn, which is no movement. For an angle that wraps, {wrapped_error}."
        if obstacle == Obstacle.NOT_BEGUN:
            for_angle = f" If it takes the short way round, {wrapped_error}." if np.any(self.angles) else ""
            return f"{label} never gets 10 % of the way to its target. Check `target` and the window.{for_angle}"
        return ""

    def is_revised_in(self, other: Metric) -> bool:
        """Whether the other is of the same kind, with another target, start, band, weights or margin."""
        mine = (self.target, self.within, *self.weights)
        theirs = (other.target, other.within, *other.weights)
        same = (self.margin, self.initial) == (other.margin, other.initial) and all(map(np.array_equal, mine, theirs))
        return self.kind == other.kind and not same
