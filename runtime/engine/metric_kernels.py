"""The kernels that keep the metrics' totals. Each takes one element of a signal, as `x`, in each tick of the window.

They only select and add, so that they round alike compiled, in Python and in vector lanes. Ticks are held as floats.
"""

from __future__ import annotations

import math
from typing import Any

from .compiler.kernel import Kernel, Slot

RISE_FROM = 0.1  # of the step
RISE_TO = 0.9
MOST_MOVE = 0.1 * math.tau  # of an angle, in the tick in which it wraps


def _select(condition: bool, if_so: float, otherwise: float) -> float:
    """One of two values. Both are read first, so it compiles to one instruction and no branch."""
    return if_so if condition else otherwise


def _window(self: Any) -> None:
    """Say whether the other kernels are `due`. They see how many `ticks` were measured, and the `last` of those."""
    self.due = (self.first <= self.tick) & (self.tick < self.end)
    if self.due:
        self.ticks += 1
        self.last = self.tick


def _keep_largest(self: Any, value: float) -> None:
    """Keep the largest value. `crossing` follows the ticks until that reaches the limit, and stays there."""
    self.crossing = _select(self.largest < self.limit, self.last, self.crossing)
    self.largest = max(self.largest, value)


def _add(self: Any, value: float) -> None:
    """Add to a sum, and keep what rounding has `lost` of it, so that the error does not grow with the run."""
    total = self.total + value
    self.lost += value - (total - self.total)
    self.total = total


def _peak(self: Any) -> None:
    _keep_largest(self, abs(self.x))


def _max(self: Any) -> None:
    _keep_largest(self, self.x)


def _min(self: Any) -> None:
    _keep_largest(self, -self.x)


def _final(self: Any) -> None:
    self.latest = self.x


def _mean(self: Any) -> None:
    _add(self, self.x)


def _mean_abs(self: Any) -> None:
    _add(self, abs(self.x))


def _mean_square(self: Any) -> None:
    _add(self, self.x * self.x)


def _cost(self: Any) -> None:
    """Add this element's row of x' Q x, where `vector` is the whole of x."""
    weights = self.weights
    vector = self.vector
    weighted = weights[0] * vector[0]
    for j in range(1, len(vector)):
        weighted += weights[j] * vector[j]
    _add(self, self.x * weighted)


def _settling_time(self: Any) -> None:
    """The largest is the number of ticks up to the last one outside the band."""
    _keep_largest(self, _select(abs(self.x - self.target) > self.within, self.ticks, -math.inf))


def _progress(self: Any) -> float:
    """How far x has come, from 0 where its step starts to 1 at the target. A new target starts a new step."""
    if self.target != self.goal:
        self.start = _select((self.ticks > 1) | math.isnan(self.initial), self.x, self.initial)
        self.goal = self.target
        self.span = _select(self.goal == self.start, math.inf, self.goal - self.start)  # infinite if there is no step
        self.furthest = -math.inf
    return (self.x - self.start) / self.span


def _overshoot(self: Any) -> None:
    progress = _progress(self)
    self.furthest = max(self.furthest, progress)
    _keep_largest(self, (progress - 1) * _select(self.is_relative != 0, 1.0, abs(self.span)))


def _rise_time(self: Any) -> None:
    """The largest is the longest rise, in ticks. Each level is met on the line from the sample before to this one."""
    progress = _progress(self)
    if self.furthest < RISE_TO:
        pace = (self.last - self.tick_before) / (progress - self.progress_before)
        pace = _select(self.furthest > -math.inf, pace, 0.0)  # the step's first sample has none before it
        begins = (self.furthest < RISE_FROM) & (progress >= RISE_FROM)
        self.rising_since = _select(begins, self.last - (progress - RISE_FROM) * pace, self.rising_since)
        rise = self.last - (progress - RISE_TO) * pace - self.rising_since
        self.largest = max(self.largest, _select(progress >= RISE_TO, rise, -math.inf))
    self.furthest = max(self.furthest, progress)
    self.progress_before = progress
    self.tick_before = self.last


def _wrap(self: Any) -> None:
    """Note whether an angle has jumped by a turn, and whether it has since been a turn away from its band."""
    if self.is_angle:
        jumps = abs(abs(self.x - self.x_before) - math.tau) < MOST_MOVE
        in_one_turn = max(abs(self.x), abs(self.x_before)) <= math.tau  # which a fast shaft's angle is not
        self.wrapped = _select(jumps & in_one_turn, 1.0, self.wrapped)
        self.x_before = self.x
        distance = abs(self.x - self.target)
        a_turn_off = (distance > self.within) & (abs(distance - math.tau) <= self.within)
        self.band_is_cut = _select(a_turn_off, self.wrapped, self.band_is_cut)


# What the kernels write, with its value before tick 0.
FIRST_VALUES = {
    **dict.fromkeys(("due", "ticks", "last", "crossing", "total", "lost", "latest", "wrapped", "band_is_cut"), 0.0),
    **dict.fromkeys(("start", "rising_since", "progress_before", "tick_before"), 0.0),
    **dict.fromkeys(("largest", "furthest"), -math.inf),
    **dict.fromkeys(("goal", "span", "x_before"), math.inf),
}


def _kernel(function: Any, writes: str, reads: str) -> Kernel:
    written = (Slot(name, writable=True, integer=name == "due") for name in writes.split())
    return Kernel(function, (*written, *(Slot(name, integer=name == "tick") for name in reads.split())))


def cost(size: int) -> Kernel:
    """The kernel of a cost, for a signal of this size."""
    kernel = _kernel(_cost, "total lost", "x")
    return kernel._replace(slots=(*kernel.slots, Slot("weights", (size,)), Slot("vector", (size,))))


_STEP = "start goal span furthest largest"
_WRAP = _kernel(_wrap, "wrapped band_is_cut x_before", "x target within is_angle")
_SQUARES = _kernel(_mean_square, "total lost", "x")

WINDOW = _kernel(_window, "due ticks last", "tick first end")
# A margin comes from analysis, and has none.
KERNELS: dict[str, tuple[Kernel, ...]] = {
    "peak": (_kernel(_peak, "largest crossing", "x last limit"),),
    "max": (_kernel(_max, "largest crossing", "x last limit"),),
    "min": (_kernel(_min, "largest crossing", "x last limit"),),
    "final": (_kernel(_final, "latest", "x"),),
    "mean": (_kernel(_mean, "total lost", "x"),),
    "mean_abs": (_kernel(_mean_abs, "total lost", "x"),),
    "mean_square": (_SQUARES,),
    "rms": (_SQUARES,),
    "settling_time": (_kernel(_settling_time, "largest crossing", "x last limit ticks target within"), _WRAP),
    "overshoot": (_kernel(_overshoot, f"{_STEP} crossing", "x last limit ticks target initial is_relative"), _WRAP),
    "rise_time": (
        _kernel(_rise_time, f"{_STEP} rising_since progress_before tick_before", "x last ticks target initial"),
        _WRAP,
    ),
}
