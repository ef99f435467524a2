"""Finds where a graph rests, by Newton's method, which needs no stability."""

from __future__ import annotations

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...runtime import Fault
from .jacobian import jacobian_at
from .step_function import StepFunction

STEPS = 40
TOLERANCE = 1e-11  # of a state's change in a step, relative to the terms that make it up
LEFT_OVER = 0.1  # the share of a residual that one step may leave to the next
LEAST_SCALE = 1e-3  # of a row. One that vanishes at rest, such as a conserved length's, must not steer the search
STRAIGHT = 1e-9  # the share of a residual by which a step may stray from the Jacobian, if that is to serve again
FREE_RUNS = (1.0, 10.0, 100.0)  # seconds
MOST_FREE_TICKS = 100_000


class Equilibrium(NamedTuple):
    """Where a search ended. It has succeeded if `worst` is None."""

    point: np.ndarray
    residuals: np.ndarray  # each state's change, then each held signal's error
    worst: int | None  # the index of the largest residual
    ran: bool = False  # whether the graph was run to get there


def equilibrium(function: StepFunction, start: np.ndarray, held: np.ndarray) -> Equilibrium:
    """Find a state that the function keeps, with inputs at which its outputs equal `held`.

    At a limit Newton's method has no slope to follow, but a stable graph leaves the limit if it is left to run.
    """
    if len(held):  # going there first spares Newton's method the hills on the way
        with suppress(Fault):
            gains = jacobian_at(function, start).matrix[function.size :]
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

    def residuals(at: np.ndarray) -> np.ndarray:
        return function(at) - np.concatenate([at[:n], held])

    residual = residuals(point)
    size = np.ones(n + len(held))
    solver = None
    for _ in range(STEPS):
        if (abs(residual) <= 1e-4 * TOLERANCE * size).all():
            break
        fresh = solver is None
        try:
            solver = solver or _NewtonSolver(function, point, residual)
        except Fault:  # the search has strayed to the edge of a joint's range, say
            break
        size = np.maximum(solver.sizes @ abs(point), 1)
        step = solver.step(residual)
        distance = solver.norm(residual)
        for halvings in range(20):
            share = 0.5**halvings
            with suppress(Fault):
                trial = residuals(point + share * step)
                if solver.norm(trial) < (1 - share / 10) * distance:
                    break
        else:
            if fresh or (abs(residual) <= TOLERANCE * size).all():
                break
            solver = None
            continue
        if solver.norm(trial - residual - solver.matrix @ step) > STRAIGHT * solver.first_distance:
            solver = None
        point = point + share * step
        residual = trial
    with suppress(Fault):  # what is left of a zero would clutter the model file
        tidy = np.where(abs(point) < 1e-13, 0, point)
        trial = residuals(tidy)
        if (abs(trial) <= abs(residual) + 1e-4 * TOLERANCE * size).all():
            point = tidy
            residual = trial
    relative = abs(residual) / size
    return Equilibrium(point, residual, int(relative.argmax()) if relative.max(initial=0) > TOLERANCE else None)


class _NewtonSolver:
    """The Jacobian of the residuals at a point, with its SVD. `sizes` are the magnitudes of the function's own."""

    def __init__(self, function: StepFunction, point: np.ndarray, residual: np.ndarray) -> None:
        n = function.size
        matrix, _, _, rounding = jacobian_at(function, point)
        self.sizes = abs(matrix)
        matrix[:n, :n] -= np.eye(n)
        matrix[abs(matrix) < rounding] = 0
        # A state that nothing changes, such as the integral of a PD controller, keeps its value unless it is held.
        constant = ~matrix[:n].any(axis=1) & ~matrix[n:, :n].any(axis=0) & (residual[:n] == 0)
        matrix[:, np.flatnonzero(constant)] = 0
        self.matrix = matrix
        scale = abs(matrix).max(axis=1, initial=0)
        self._scale = np.where(scale == 0, np.inf, np.maximum(scale, LEAST_SCALE))
        self._svd = np.linalg.svd(matrix / self._scale[:, None], full_matrices=False)
        self.first_distance = self.norm(residual)

    def norm(self, residual: np.ndarray) -> float:
        return math.hypot(*(residual / self._scale).tolist())

    def step(self, residual: np.ndarray) -> np.ndarray:
        """Newton's step, in as few of the strongest directions as remove most of the residual.

        A direction that is free at rest, such as a quaternion's length, is weak near it, and would be followed far.
        """
        left, singular_values, right = self._svd
        parts = left.T @ (residual / self._scale)
        usable = singular_values > 1e-11 * singular_values.max(initial=0)
        remaining = np.cumsum((parts * usable)[::-1] ** 2)[::-1]
        taken = usable & (remaining > LEFT_OVER**2 * remaining[0])
        return -right[taken].T @ (parts[taken] / singular_values[taken])
