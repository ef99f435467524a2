"""Jacobians by central differences, with a step for each entry that stays clear of both limits and rounding."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .step_function import StepFunction

FIRST_STEP = 2.0**-13  # a power of two, so that it is added exactly
SHRINK = 16
GROW = 256
GROWTHS = 4
BLUR = 1e-5  # the share of a slope that may be rounding, at the very worst
LEAST_SLOPE = 1e-11  # that is looked for where a step shows none
ROUNDING = 100 * np.finfo(float).eps
AGREEMENT = (1e-7, *[1e-5] * 10)  # between one step and the next. The first, with least rounding, must be straight


class Jacobian(NamedTuple):
    """A matrix of slopes. `corners` marks those that differ on the two sides, and `jumps` entries that have none.

    `rounding` is how far rounding may have moved each entry, if the value of its row is 1.
    """

    matrix: np.ndarray
    corners: np.ndarray
    jumps: np.ndarray
    rounding: np.ndarray


def jacobian_at(function: StepFunction, point: np.ndarray) -> Jacobian:
    """The Jacobian at a point. All its columns are worked on together, each with a step of its own."""
    value = function(point)[:, None]
    shape = len(value), len(point)
    steps = FIRST_STEP * 2.0 ** np.ceil(np.log2(np.maximum(abs(point), 1)))
    found = Jacobian(np.zeros(shape), np.zeros(shape, bool), np.ones(shape, bool), np.full(shape, ROUNDING / steps))
    _shrink(function, point, value, steps, found)
    _grow(function, point, value, steps, found)
    return found


def clear_conserved(found: Jacobian, state: np.ndarray) -> None:
    """Make exact the rows of the states that only rounding changes, such as the length of a quaternion."""
    n = len(state)
    unchanged = np.eye(n, found.matrix.shape[1])
    rows = np.flatnonzero((abs(found.matrix[:n] - unchanged) <= found.rounding[:n] * abs(state)[:, None]).all(axis=1))
    found.matrix[rows] = unchanged[rows]
    # The last digit of an integrator would make it a lag, or a growth.
    last_digit = found.rounding.diagonal()[:n] * abs(state) / 50
    rows = np.flatnonzero(abs(found.matrix.diagonal()[:n] - 1) <= last_digit)
    found.matrix[rows, rows] = 1


def _shrink(function: StepFunction, point: np.ndarray, value: np.ndarray, steps: np.ndarray, found: Jacobian) -> None:
    """Fill the matrix. A step shrinks until two in a row give the same slope."""
    unsure = found.jumps
    noise = ROUNDING * np.maximum(abs(value), 1)
    least = ROUNDING * abs(point)
    slope, bend = _differences(function, point, value, steps, np.ones(len(point), bool))
    for agreement in AGREEMENT:
        steps = steps / SHRINK
        columns = unsure.any(axis=0) & (steps >= least)
        if not columns.any():
            break
        finer, finer_bend = _differences(function, point, value, steps, columns)
        tolerance = agreement * abs(finer) + noise / steps
        agreed = unsure & (abs(slope - finer) <= tolerance)
        found.matrix[agreed] = slope[agreed]
        # Curvature shrinks with the step, and a corner does not.
        found.corners[agreed & (finer_bend > 10 * tolerance) & (finer_bend > bend / 2)] = True
        unsure[agreed] = False
        slope = finer
        bend = finer_bend


def _grow(function: StepFunction, point: np.ndarray, value: np.ndarray, steps: np.ndarray, found: Jacobian) -> None:
    """Sharpen the entries that rounding blurs. A step grows for as long as the function is straight."""
    slope = found.matrix
    noise = ROUNDING * np.maximum(abs(value), 1)
    blurred = ~found.jumps
    for _ in range(GROWTHS):
        blur = noise / steps
        shown = abs(slope) > blur / 50  # more than the last bit of the value could give
        blurred &= blur > np.where(shown, BLUR * abs(slope), LEAST_SLOPE)
        if not blurred.any():
            break
        steps = steps * GROW
        # A long step may leave the range in which the graph works.
        wider, bend = _differences(function, point, value, steps, np.any(blurred, axis=0), may_fault=True)
        blurred &= (abs(wider - slope) <= blur) & (bend <= blur / GROW)
        sloping = (blurred & (wider != 0)).any(axis=0)
        if sloping.any():  # a dead band bends both sides alike
            halfway, _ = _differences(function, point, value, steps / 2, sloping, may_fault=True)
            blurred &= ~sloping | (abs(wider - halfway) <= blur / GROW)
        np.copyto(slope, wider, where=blurred)
        np.copyto(found.rounding, ROUNDING / steps, where=blurred)


def _differences(
    function: StepFunction,
    point: np.ndarray,
    value: np.ndarray,
    steps: np.ndarray,
    columns: np.ndarray,
    may_fault: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the slopes on the two sides, and their difference. Both are NaN outside the chosen `columns`."""
    moves = np.diag(steps)[columns]
    values = function.at_each(np.concatenate([point + moves, point - moves]), may_fault)
    sides = np.full((2, len(point), len(value)), np.nan)
    sides[:, columns] = values.reshape(2, len(moves), len(value))
    above = sides[0].T
    below = sides[1].T
    return (above - below) / (2 * steps), abs(above - 2 * value + below) / steps
