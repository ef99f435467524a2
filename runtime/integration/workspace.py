"""The integrator's working space, an array with a column for each state, and the error that each state is allowed."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

# The rows of the array. The rates of a step's six stages start at STAGES.
X, TRIAL, RESULT, ERROR, TOLERANCE, ALLOWANCE, SLOPE, KNOWN, RESIDUAL, PLAIN, BESIDE, SHARE, SIDE, STAGES = range(14)
# The rows for sliding.py. REACH holds one number: the length of the step while sliding, and otherwise 0.
ASKED, POINT, ALONG, ONE_SIDE, JUMP, REACH, ROWS = range(STAGES + 6, STAGES + 13)

# derivative(t, row) puts the rate of the state in TRIAL, at the time t, into that row.
Derivative = Callable[[float, int], None]

# What rounding leaves of a state: this much of its size, and this much besides.
RELATIVE_FLOOR = 1e-13
ABSOLUTE_FLOOR = 1e-14
# A state's size is its recent peak, so that passing through zero asks for no more steps. It fades so much in a tick.
FADING = 0.95


def faded(allowance: float, now: float) -> float:
    """The tolerance times a state's size, from what that was a tick ago and what it would be with no memory."""
    allowance *= FADING
    return allowance if (allowance > now) & (allowance > ABSOLUTE_FLOOR) else now


def allowed(work: np.ndarray, i: int, value: float) -> float:
    """The error allowed in state i, by a step that takes it to this value."""
    own = work[TOLERANCE, i] * abs(value)
    recent = work[ALLOWANCE, i]
    return (own if own > recent else recent) + ABSOLUTE_FLOOR


def copy_row(work: np.ndarray, to: int, source: int) -> None:
    for i in range(work.shape[1]):
        work[to, i] = work[source, i]
