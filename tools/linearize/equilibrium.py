"""Finds where a graph rests, by Newton's method, which needs no stability."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...runtime import Fault
from .slopes import slopes
from .step_function import StepFunction

STEPS = 40
TOLERANCE = 1e-11  # of a state's change in a step, relative to the terms that make it up
LEFT_OVER = 0.1  # the share of a miss that one step may leave to the next
LEAST_SCALE = 1e-3  # of a row. One that vanishes at rest, such as a conserved length's, must not steer the search
STRAIGHT = 1e-9  # the share of a miss by which a step may stray from its slopes, if those are to serve again
FREE_RUNS = (1.0, 10.0, 100.0)  # seconds
MOST_FREE_TICKS = 100_000


class Equilibrium(NamedTuple):
    """Where a search ended. It has succeeded if `worst` is None."""

    point: np.ndarray
    misses: np.ndarray  # each state's change, then each held signal's error
    worst: int | None  # the index of the largest miss
    ran: bool = False  # whether the graph was run to get there


def equilibrium(function: StepFunction, start: np.ndarray, held: np.ndarray) -> Equilibrium:
    """Find a state that the function keeps, with inputs at which its outputs equal `held`.

    At a limit Newton's method has no slope to follow, but a stable graph leaves the limit if it is left to run.
    """
    if len(held):  # going there first spares Newton's method the hills on the way
        with suppress(Fault):
            gains = slopes(function, start).matrix[function.size :]
            towards = np.linalg.lstsq(gains, held - function(start)[function.size :])[0]
            rest = _newton(function, start + towards, held)
            if rest.worst is None:
                return rest
    first = _newton(function, start, held)
    if first.worst is None:
        return first
    point = start.copy()
    with suppress(Fault):
        for seconds in FREE_RUNS:
            earlier = point.copy()
            for _ in range(min(round(seconds / function.dt), MOST_FREE_TICKS // function.ticks)):
                point[: function.size] = function(point)[: function.size]
            if abs(point).max(initial=0) > 1e6 * max(abs(start).max(initial=0), 1):
                break
            rest = _newton(function, point, held)
            if rest.worst is None:
                return rest._replace(ran=True)
            if np.allclose(point, earlier):
                break
    return first


def _newton(function: StepFunction, point: np.ndarray, held: np.ndarray) -> Equilibrium:
    n = function.size

    def misses(at: np.ndarray) -> np.ndarray:
        return function(at) - np.concatenate([at[:n], held])

    miss = misses(point)
    size = np.ones(n + len(held))
    tangent = None
    for _ in range(STEPS):
        if (abs(miss) <= 1e-4 * TOLERANCE * size).all():
            break
        fresh = tangent is None
        try:
            tangent = tangent or _Tangent(function, point, miss)
        except Fault:  # the search has strayed to the edge of a joint's range, say
            break
        size = np.maximum(tangent.sizes @ abs(point), 1)
        step = tangent.step(miss)
        distance = tangent.norm(miss)
        for halvings in range(20):
            share = 0.5**halvings
            with suppress(Fault):
                trial = misses(point + share * step)
                if tangent.norm(trial) < (1 - share / 10) * distance:
                    break
        else:
            if fresh or (abs(miss) <= TOLERANCE * size).all():
                break
            tangent = None
            continue
        if tangent.norm(trial - miss - tangent.matrix @ step) > STRAIGHT * tangent.first_distance:
            tangent = None
        point = point + share * step
        miss = trial
    with suppress(Fault):  # what is left of a zero would clutter the model file
        tidy = np.where(abs(point) < 1e-13, 0, point)
        trial = misses(tidy)
        if (abs(trial) <= abs(miss) + 1e-4 * TOLERANCE * size).all():
            point = tidy
            miss = trial
    relative = abs(miss) / size
    return Equilibrium(point, miss, int(relative.argmax()) if relative.max(initial=0) > TOLERANCE else None)


class _Tangent:
    """The slopes of the misses at a point. `sizes` are the magnitudes of the function's own."""

    def __init__(self, function: StepFunction, point: np.ndarray, miss: np.ndarray) -> None:
        n = function.size
        matrix, _, _, rounding = slopes(function, point)
        self.sizes = abs(matrix)
        matrix[:n, :n] -= np.eye(n)
        matrix[abs(matrix) < rounding] = 0
        # A state that nothing changes, such as the integral of a PD controller, keeps its value unless it is held.
        constant = ~matrix[:n].any(axis=1) & ~matrix[n:, :n].any(axis=0) & (miss[:n] == 0)
        matrix[:, np.flatnonzero(constant)] = 0
        self.matrix = matrix
        scale = abs(matrix).max(axis=1, initial=0)
        self._scale = np.where(scale == 0, np.inf, np.maximum(scale, LEAST_SCALE))
        self._directions = np.linalg.svd(matrix / self._scale[:, None], full_matrices=False)
        self.first_distance = self.norm(miss)

    def norm(self, miss: np.ndarray) -> float:
        return math.hypot(*(miss / self._scale).tolist())

    def step(self, miss: np.ndarray) -> np.ndarray:
        """Newton's step, in as few of the strongest directions as remove most of the miss.

        A direction that is free at rest, such as a quaternion's length, is weak near it, and would be followed far.
        """
        left, strengths, right = self._directions
        parts = left.T @ (miss / self._scale)
        usable = strengths > 1e-11 * strengths.max(initial=0)
        remaining = np.cumsum((parts * usable)[::-1] ** 2)[::-1]
        taken = usable & (remaining > LEFT_OVER**2 * remaining[0])
        return -right[taken].T @ (parts[taken] / strengths[taken])
