"""Dry friction at rest: a state at 0 stays there if a jump in its rate, as that of sign(v), would push it back.

This is Filippov's solution. Each such state takes the share of its jump, from 0 to 1, that makes its rate 0. A jump
also acts on the other states, as through a mass matrix, so the shares are found together, by Gauss-Seidel sweeps.
"""

from __future__ import annotations

import math

import numpy as np

from .workspace import BESIDE, PLAIN, SHARE, SIDE, SLOPE, STAGES, TRIAL, Derivative, X, allowed

BESIDE_ZERO = 1e-100  # so that only a jump in the derivative tells it from 0
LEAST_JUMP = 1e-30
MOST_SWEEPS = 1000


def rate_with_sticking(derivative: Derivative, work: np.ndarray, jumps: np.ndarray, t: float) -> None:
    """Put the rate of the state in TRIAL into SLOPE. Row j of `jumps` takes the jump as state j leaves zero."""
    n = len(jumps)
    derivative(t, PLAIN)
    for i in range(n):
        work[SLOPE, i] = work[PLAIN, i]
        work[SHARE, i] = 0.0
        work[SIDE, i] = 0.0
    for _ in range(MOST_SWEEPS):
        change = 0.0
        for j in range(n):
            share = work[SHARE, j]
            push = work[SLOPE, j] - share * jumps[j, j] if share else work[SLOPE, j]  # its rate without its own jump
            if (work[TRIAL, j] != 0) | (push == share == 0):
                continue
            if push * work[SIDE, j] <= 0:  # the other side is left alone, as it may lie outside the derivative's domain
                work[SIDE, j] = math.copysign(1.0, push)
                work[TRIAL, j] = work[SIDE, j] * BESIDE_ZERO
                derivative(t, BESIDE)
                work[TRIAL, j] = 0.0
                for i in range(n):
                    work[SLOPE, i] -= share * jumps[j, i] if share else 0.0
                    jump = work[BESIDE, i] - work[PLAIN, i]
                    jumps[j, i] = 0.0 if abs(jump) < LEAST_JUMP else jump
                share = 0.0
            held = abs(push) < -work[SIDE, j] * jumps[j, j]
            work[SHARE, j] = -push / jumps[j, j] if held else 1.0
            for i in range(n):
                work[SLOPE, i] += (work[SHARE, j] - share) * jumps[j, i]
            change += abs(work[SHARE, j] - share)
        if not change > 1e-12:
            _hold(derivative, work, jumps, t)
            return


def _hold(derivative: Derivative, work: np.ndarray, jumps: np.ndarray, t: float) -> None:
    """Hold the states that their jumps can hold, unless they slip together, as on a plane with friction v / |v|."""
    n = work.shape[1]
    held = 0
    for j in range(n):
        if 0 < work[SHARE, j] < 1:
            work[SLOPE, j] = 0.0  # not even rounding may move it off zero
            held += 1
    if held < 2:
        return
    for j in range(n):
        if 0 < work[SHARE, j] < 1:
            work[TRIAL, j] = work[SIDE, j] * (abs(work[PLAIN, j]) + LEAST_JUMP) * BESIDE_ZERO
    derivative(t, BESIDE)
    for j in range(n):
        if 0 < work[SHARE, j] < 1:
            work[TRIAL, j] = 0.0
            separate = work[PLAIN, j]  # its rate if each jump acted by itself
            for other in range(n):
                separate += jumps[other, j] if 0 < work[SHARE, other] < 1 else 0.0
            shares_friction = abs(work[BESIDE, j] - separate) > 1e-6 * abs(jumps[j, j])
            if shares_friction & (work[BESIDE, j] * work[SIDE, j] > 0):
                work[SLOPE, j] = work[BESIDE, j]


def come_to_rest(
    derivative: Derivative, work: np.ndarray, jumps: np.ndarray, t: float, h: float, negligible: float
) -> bool:
    """Set each state in X to exactly 0 that is as good as there, about to cross, and would stick. True if any."""
    changed = False
    for i in range(len(jumps)):
        if _is_arriving(work, i, h, negligible):
            for j in range(len(jumps)):  # speeds on a plane stop together, or not at all
                work[TRIAL, j] = 0.0 if _is_arriving(work, j, h, negligible) else work[X, j]
            rate_with_sticking(derivative, work, jumps, t)
            if work[SLOPE, i] == 0:
                work[X, i] = 0.0
                changed = True
    return changed


def _is_arriving(work: np.ndarray, i: int, h: float, negligible: float) -> bool:
    x = work[X, i]
    return (abs(x) < allowed(work, i, x) + negligible) & (x * (x + h * work[STAGES, i]) < 0)
