"""The classical Runge-Kutta step, with a fifth stage that estimates its error (Zonneveld's pair of orders 4 and 3)."""

from __future__ import annotations

import numpy as np

from .workspace import ERROR, RESULT, STAGES, TRIAL, X, allowed, copy_row

NODES = (0.0, 0.5, 0.5, 1.0, 0.75)  # the stages' times, as shares of the step
K1, K2, K3, K4, K5 = range(STAGES, STAGES + 5)


def begin_stage(work: np.ndarray, stage: int, h: float) -> None:
    """Set TRIAL to the state at which a stage takes the rate."""
    if stage == 0:
        copy_row(work, TRIAL, X)
    elif stage < 4:
        reach = NODES[stage] * h
        rates = work[K1 + stage - 1]
        for i in range(work.shape[1]):
            work[TRIAL, i] = work[X, i] + reach * rates[i]
    else:
        for i in range(work.shape[1]):
            slope = 5 * work[K1, i] + 7 * work[K2, i] + 13 * work[K3, i] - work[K4, i]
            work[TRIAL, i] = work[X, i] + h / 32 * slope


def finish(work: np.ndarray, h: float) -> bool:
    """Set RESULT, and ERROR to that of the third-order rule. True if even that is allowed."""
    accurate = True
    for i in range(work.shape[1]):
        k1 = work[K1, i]
        k2 = work[K2, i]
        k3 = work[K3, i]
        k4 = work[K4, i]
        result = work[X, i] + 1 / 6 * h * k1 + 1 / 3 * h * k2 + 1 / 3 * h * k3 + 1 / 6 * h * k4
        error = h * abs(2 / 3 * k1 - 2 * (k2 + k3 + k4) + 16 / 3 * work[K5, i])
        error += h * _unseen_error(k1, k2, k3, k4)
        accurate &= error < allowed(work, i, result)
        work[RESULT, i] = result
        work[ERROR, i] = error
    return accurate


def _unseen_error(k1: float, k2: float, k3: float, k4: float) -> float:
    """The error, over h, of a mode whose time constant is about one step. The fifth stage is blind to just that mode.

    Its rates go as 1, 1/2, 3/4, 1/4, and the step leaves 3/8 of it where 1/e is right.
    """
    rebound = k3 - k2
    misfit = abs(k2 - k1 + 2 * rebound) + abs(k1 - k2 - k3 + k4)
    return 0.03 * abs(rebound) if misfit < abs(rebound) else 0.0


def is_smooth_enough(work: np.ndarray, h: float) -> bool:
    """Whether the step's own error, of fifth order, is allowed.

    Where the motion is smooth, each term of its series is smaller than the last by about the same ratio. So the ratio
    of ERROR to the term before it gives the next, with a margin. At a jump or a kink nothing is taken off.
    """
    accurate = True
    for i in range(work.shape[1]):
        error = work[ERROR, i]
        most = allowed(work, i, work[RESULT, i])
        term_before = h * abs(work[K1, i] - work[K2, i] - work[K3, i] + work[K4, i])
        accurate &= (error < most) | ((4 * error * error < most * term_before) & (error < 16 * most))
    return accurate


def is_unstable(work: np.ndarray) -> bool:
    """Whether some mode is too fast for the step just tried. Stages 2 and 3 differ by just that mode's response."""
    cause = effect = 0.0
    for i in range(work.shape[1]):
        most = allowed(work, i, work[X, i])
        cause += abs(work[K2, i] - work[K1, i]) / most
        effect += abs(work[K3, i] - work[K2, i]) / most
    return not effect <= 1.2 * cause  # effect / cause is h |eigenvalue| / 2, and the rule is stable up to 1.39
